// What was saved: by which lever, and the tokens behind it.

import { h } from "./dom.js";
import { compact, counted, dollars, named, number, percent, title } from "./format.js";
import { LEVERS, moneyFigures } from "./money.js";
import { bucketLabel, timeChart, zoneNote } from "./periods.js";
import { reportPage, switchingCard } from "./report.js";
import { leftOut } from "./spend.js";
import { card, explained, figure, hint, meter, nothing, table } from "./widgets.js";

const BREAKDOWNS = { model: "Model", mode: "Mode", combo: "Combo", engine: "Engine", filter: "Filter", time: "Time" };
const KINDS = { gain: "Removed", whole: "Sent" };

export const savings = () =>
  reportPage("Savings", "What tersely removed, what the provider reported, and what that is worth.", (report) => [
    h("div.figures", moneyFigures(report.money, leftOut(report)).at(-1), tokenFigures(report)),
    card("Tokens over time", h("span.hint", zoneNote(report)), timeChart("Tokens", KINDS, report, point, compact)),
    report.money && levers(report),
    switchingCard("Breakdown", BREAKDOWNS, (by) => breakdown(report, by)),
    h("div.pair", askedAgain(report), unfiltered(report)),
    hint(
      `${counted(report.totalRequests, "request")}, ${number(report.failedRequests)} failed. ` +
        `Compression added ${report.avgDurationMs.toFixed(1)} ms on average.`,
    ),
  ]);

function tokenFigures({ realUsage: usage, totalTokensSaved, totalOriginalTokens }) {
  const billed = `${percent(usage.cacheHitPct)} cache hit rate; ${number(usage.outputTokens)} output tokens.`;
  return [
    figure("Tokens removed", number(totalTokensSaved), "", `Of ${number(totalOriginalTokens)}, each resend counted.`),
    usage.requests
      ? figure("Provider usage", number(usage.inputTokens), "input tokens", billed)
      : figure("Provider usage", "unknown", "", "No reply stated its usage."),
  ];
}

const point = ({ tokensSaved, originalTokens, requests }) => ({
  parts: { gain: tokensSaved, whole: originalTokens - tokensSaved },
  description: `${number(tokensSaved)} of ${number(originalTokens)} tokens removed in ${counted(requests, "request")}`,
});

function levers({ savedByLever }) {
  const most = Math.max(...Object.values(savedByLever));
  const rows = Object.entries(savedByLever)
    .filter(([, amount]) => amount)
    .map(([lever, amount]) => [explained(...LEVERS[lever]), meter(amount, most), dollars(amount)]);
  return rows.length > 0 && card("Saved by", null, table("Levers", ["Lever", "", ">Saved, after its cost"], rows));
}

function breakdown(report, by) {
  const parts =
    by === "time"
      ? report.byTime.map((bucket) => [bucketLabel(bucket.start, report), bucket]).reverse()
      : Object.entries(report[`by${title(by)}`]).sort((a, b) => b[1].tokensSaved - a[1].tokensSaved);
  if (!parts.length) return nothing(`No ${by} was used in this period.`);
  const most = Math.max(...parts.map(([, part]) => part.tokensSaved));
  const rows = parts.map(([name, part]) => [
    named(name),
    meter(part.tokensSaved, most),
    number(part.tokensSaved),
    number(part.requests),
    dollars(part.estimatedUsdSaved),
  ]);
  const counts = by === "filter" ? ">Results" : ">Requests";
  return table(`By ${by}`, [title(by), "", ">Tokens removed", counts, ">Saved"], rows);
}

function listCard(heading, advice, whenEmpty, headings, rows) {
  return card(heading, null, hint(advice), rows.length ? table(heading, headings, rows) : nothing(whenEmpty));
}

function askedAgain(report) {
  return listCard(
    "Asked for again",
    "The agent repeated a call straight after a shortened result. If one name keeps rising, turn it off in Settings.",
    "No shortened result was asked for again.",
    ["Shortened by", ">Times"],
    Object.entries(report.askedAgain).map(([filter, times]) => [filter, number(times)]),
  );
}

function unfiltered(report) {
  return listCard(
    "Programs without a filter",
    "No filter knew their output. Those at the top would gain most from one of your own, added under Filters.",
    "No program's output went unrecognised.",
    ["Program", ">Results", ">Tokens sent"],
    report.unfilteredPrograms.map((each) => [h("code", each.program), number(each.results), number(each.tokens)]),
  );
}
