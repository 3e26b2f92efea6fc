// Requests, the newest first. Each opens to show what became of its new tool results.

import { api, query } from "./api.js";
import { compareButton } from "./comparison.js";
import { cacheBadges } from "./conversation.js";
import { fill, h } from "./dom.js";
import { counted, dollars, moment, number, percent, sum } from "./format.js";
import { live } from "./live.js";
import { originalButtons } from "./originals.js";
import { noTraffic, proxyUrl } from "./report.js";
import { reason, resultsTable, wasFiltered } from "./results.js";
import { badge, button, facts, hint, link, notice, page, pager, segments, table, tableRow } from "./widgets.js";

const HEADINGS = ["Time", "Model", "Mode", "New results", ">Tokens", ">Removed", ">Spent", ">Status"];
const SIZES = { 50: "50 a page", 500: "500 a page" };
const MOST_NAMED = 3;
const SOURCES = {
  off: "the master switch",
  "request-header": "the request's header",
  combo: "its combo",
  "auto-trigger": "the trigger",
  default: "the default",
};

export async function requests() {
  const trail = [];
  let limit = "50";
  let rows = new Map(); // a request never changes, so its row is kept, open or not

  async function read() {
    const found = await api(`/analytics/requests${query({ limit, before: trail.at(-1) })}`);
    return { ...found, url: !found.requests.length && (await proxyUrl()) };
  }
  function draw({ requests: listed, next, url }) {
    if (!listed.length && !trail.length) return noTraffic("No requests yet", url);
    rows = new Map(listed.map((request) => [request.id, rows.get(request.id) ?? expandable(request)]));
    const pages = pager(trail, next, ["Newer", "Older"], () => reload());
    return [h("div.card.requests", table("Requests", HEADINGS, [...rows.values()].flat())), pages];
  }
  const [content, reload] = await live(read, draw);
  const sizes = segments("How many", SIZES, limit, (value) => {
    [limit, trail.length] = [value, 0];
    reload();
  });
  const lead = "Open a request to see what became of each tool result, and why.";
  return page("Requests", lead, [sizes, button("Refresh", reload)], content);
}

function expandable(request) {
  const { stats, status, cost } = request;
  const opener = h("button.opener", { "aria-expanded": "false" }, moment(request.at));
  const detail = h("tr.detail", { hidden: true });
  const tone = status < 200 || status >= 300 ? "bad" : request.problem ? "warn" : "plain";
  const cells = [
    opener,
    [request.model || "–", " ", request.combo && badge(request.combo)],
    stats?.mode ?? "–",
    h("div.row", resultNames(stats?.newResults ?? []), cacheBadges(request)),
    stats ? number(stats.originalTokens) : "–",
    stats ? percent(stats.savingsPercent) : "–",
    cost ? dollars(sum(cost.spent)) : "–",
    badge(status || "no reply", tone),
  ];
  const summary = tableRow(HEADINGS, cells, "tr.summary");
  summary.addEventListener("click", () => {
    detail.hidden = !detail.hidden;
    opener.ariaExpanded = String(!detail.hidden);
    fill(detail, !detail.hidden && h("td", { colspan: HEADINGS.length }, details(request)));
  });
  return [summary, detail];
}

function resultNames(results) {
  const named = (each) =>
    badge(wasFiltered(each) ? each.filter : each.program || each.tool || "unknown", each.skipped ? "plain" : "good");
  return [results.slice(0, MOST_NAMED).map(named), results.length > MOST_NAMED && `+${results.length - MOST_NAMED}`];
}

function details(request) {
  const { stats, usage, problem, route, conversation } = request;
  const tokens = stats && `${number(stats.originalTokens)} → ${number(stats.compressedTokens)}`;
  const billed = usage && `${number(usage.inputTokens)} in, ${number(usage.cacheReadTokens)} of them cached`;
  return h(
    "div.stack",
    problem && notice("warn", problem),
    stats?.stageFailures > 0 && notice("warn", `${counted(stats.stageFailures, "stage")} failed; see the proxy's log.`),
    facts([
      ["Request", `${request.method} ${route.startsWith("/") ? "" : "/v1/"}${route}, ${request.seconds} s`],
      stats && ["Mode", `${stats.mode}, chosen by ${SOURCES[request.source] ?? request.source}`],
      stats && ["Tokens", `${tokens} in ${stats.durationMs.toFixed(1)} ms`],
      ["Provider usage", billed ?? "not stated"],
      conversation && ["Conversation", link(conversation, `#conversations/${conversation}`)],
    ]),
    request.isRefresh ? hint("tersely sent this, to keep a cache entry alive.") : stats && results(request),
  );
}

function results(request) {
  const { newResults, mode, engineBreakdown, skippedReasons } = request.stats;
  const outlined = engineBreakdown.aging;
  return [
    newResults.length
      ? resultsTable(newResults, mode, (result, at) => [
          compareButton(request, result, at),
          originalButtons(request, result),
        ])
      : hint("This request brought no new tool result."),
    outlined > 0 && hint(`Results of earlier turns went out as outlines, which removed ${counted(outlined, "token")}.`),
    mode === "aggressive" && !outlined && hint("A later request may send these results as outlines."),
    skippedReasons["signed-history-not-aged"] > 0 && hint(reason("signed-history-not-aged")),
  ];
}
