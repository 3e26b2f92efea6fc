// The latest requests. Each opens to show what became of its new tool results.

import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, date, number, percent } from "./format.js";
import { reason, resultsTable, wasFiltered } from "./results.js";
import { badge, button, noTraffic, notice, page, segments, showIn, table } from "./widgets.js";

const HEADINGS = ["Time", "Model", "Mode", "New results", ">Tokens", ">Removed", ">Status"];
const MOST_NAMED = 3;
const SOURCES = {
  off: "the master switch",
  "request-header": "the request's header",
  combo: "its combo",
  "auto-trigger": "the trigger",
  default: "the default",
};

export async function requests() {
  const content = h("div");
  let limit = "50";
  const load = () => showIn(content, async () => listed((await api(`/analytics/requests?limit=${limit}`)).requests));
  await load();
  const limits = segments("How many", { 50: "Last 50", 500: "Last 500" }, limit, (value) => {
    limit = value;
    load();
  });
  const lead = "Open a request to see what became of each tool result, and why.";
  return page("Requests", lead, [limits, button("Refresh", load)], content);
}

function listed(rows) {
  if (!rows.length) return noTraffic("No requests yet");
  return h("div.card.requests", table("Requests", HEADINGS, rows.flatMap(expandable)));
}

function expandable(request) {
  const { stats, status } = request;
  const when = date(request.at, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
  });
  const opener = h("button.opener", { "aria-expanded": "false" }, when);
  const detail = h("tr.detail", { hidden: true });
  function toggle() {
    detail.hidden = !detail.hidden;
    opener.ariaExpanded = String(!detail.hidden);
    fill(detail, !detail.hidden && h("td", { colspan: HEADINGS.length }, details(request)));
  }
  const tone = status < 200 || status >= 300 ? "bad" : request.problem ? "warn" : "plain";
  const summary = h(
    "tr.summary",
    { onclick: toggle },
    h("td", opener),
    h("td", request.model || "–", " ", request.combo && badge(request.combo)),
    h("td", stats?.mode ?? "–"),
    h("td", h("div.row", resultNames(stats?.newResults ?? []))),
    h("td.figure", stats ? number(stats.originalTokens) : "–"),
    h("td.figure", stats ? percent(stats.savingsPercent) : "–"),
    h("td.figure", badge(status || "no reply", tone)),
  );
  return [summary, detail];
}

function resultNames(results) {
  const named = (each) =>
    badge(wasFiltered(each) ? each.filter : each.program || each.tool || "unknown", each.skipped ? "plain" : "good");
  return [results.slice(0, MOST_NAMED).map(named), results.length > MOST_NAMED && `+${results.length - MOST_NAMED}`];
}

function details({ stats, usage, problem, ...request }) {
  const facts = [
    ["Request", `${request.method} /v1/${request.route}, ${request.seconds} s`],
    stats && ["Mode", `${stats.mode}, chosen by ${SOURCES[request.source] ?? request.source}`],
    stats && [
      "Tokens",
      `${number(stats.originalTokens)} → ${number(stats.compressedTokens)} in ${stats.durationMs.toFixed(1)} ms`,
    ],
    [
      "Provider usage",
      usage ? `${number(usage.inputTokens)} in, ${number(usage.cacheReadTokens)} of them cached` : "not stated",
    ],
  ];
  return h(
    "div.stack",
    problem && notice("warn", problem),
    stats?.stageFailures > 0 && notice("warn", `${counted(stats.stageFailures, "stage")} failed; see the proxy's log.`),
    h(
      "dl",
      facts.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value))),
    ),
    stats?.newResults.length ? resultsTable(stats.newResults) : h("p.hint", "This request brought no new tool result."),
    stats?.skippedReasons["signed-history-not-aged"] > 0 && h("p.hint", reason("signed-history-not-aged")),
  );
}
