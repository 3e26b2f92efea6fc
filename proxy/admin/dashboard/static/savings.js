// What was saved: three figures that are never mixed, over time and broken down.

import { api } from "./api.js";
import { barChart } from "./chart.js";
import { fill, h } from "./dom.js";
import { compact, counted, date, dollars, number, percent, title } from "./format.js";
import { button, card, noTraffic, page, prose, segments, showIn, table } from "./widgets.js";

const PERIODS = { "24h": "24 hours", "7d": "7 days", "30d": "30 days", all: "All time" };
const BUCKETS = { "24h": 24, "7d": 7, "30d": 30, all: 7 };
const MEASURES = { tokens: "Tokens", money: "Money" };
const BREAKDOWNS = { model: "Model", mode: "Mode", combo: "Combo", engine: "Engine", filter: "Filter", time: "Time" };
const chosen = { since: "24h", measure: "tokens", breakdown: "model" };

export async function savings() {
  const content = h("div.stack");
  const load = () => showIn(content, async () => shown(await api(`/analytics/compression?since=${chosen.since}`)));
  await load();
  const actions = [choice("Period", PERIODS, "since", load), button("Refresh", load)];
  return page("Savings", "What tersely removed, what the provider reported, and what that is worth.", actions, content);
}

function choice(label, options, key, redraw) {
  return segments(label, options, chosen[key], (value) => {
    chosen[key] = value;
    redraw();
  });
}

function switchingCard(heading, options, key, draw) {
  const content = h("div", draw());
  return card(
    heading,
    choice(heading, options, key, () => fill(content, draw())),
    content,
  );
}

function shown(report) {
  if (!report.totalRequests)
    return noTraffic(report.since === "all" ? "No requests yet" : "No requests in this period; try a longer one");
  return [
    h("div.figures", figures(report)),
    switchingCard("Savings over time", MEASURES, "measure", () => chart(report)),
    switchingCard("Breakdown", BREAKDOWNS, "breakdown", () => breakdown(report)),
    h("div.pair", askedAgain(report), unfiltered(report)),
    h(
      "p.hint",
      `${counted(report.totalRequests, "request")}, ${number(report.failedRequests)} failed. `,
      `Compression added ${report.avgDurationMs.toFixed(1)} ms on average.`,
    ),
  ];
}

function figure(heading, value, aside, explanation) {
  const headline = h("p.headline", h("strong", value), " ", aside);
  return h("section.card", { "aria-label": heading }, h("h2", heading), headline, h("p.hint", explanation));
}

function figures({ realUsage: usage, estimatedUsdSaved: money, unpricedModels, ...report }) {
  const removed = `Of ${number(report.totalOriginalTokens)}, each resend counted.`;
  const billed = `${percent(usage.cacheHitPct)} cache hit rate; ${number(usage.outputTokens)} output tokens.`;
  const priced = [
    money < 0 && "Cache misses cost more than was saved. ",
    money !== null && "At cache-aware list prices. ",
    unpricedModels.length > 0 && `No price is known for ${unpricedModels.map(named).join(", ")}.`,
  ];
  return [
    figure("Tokens removed", number(report.totalTokensSaved), percent(report.avgSavingsPct), removed),
    usage.requests
      ? figure("Provider usage", number(usage.inputTokens), "input tokens", billed)
      : figure("Provider usage", "unknown", "", "No reply stated its usage."),
    figure("Estimated money saved", dollars(money), "", priced),
  ];
}

const named = (name) => name || "(unnamed)";

function bucketLabel(start, { bucketSeconds, since }) {
  if (bucketSeconds < 86400) return date(start, { hour: "2-digit", minute: "2-digit" });
  return date(start, {
    month: "short",
    day: "numeric",
    year: since === "all" ? "numeric" : undefined,
    timeZone: "UTC",
  });
}

/** The start of every bucket in the period; the report leaves out those with no requests. */
function bucketStarts({ byTime, bucketSeconds: step, since }) {
  const last = Math.max(Math.floor(Date.now() / 1000 / step) * step, byTime.at(-1)?.start ?? 0);
  const first = Math.min(last - (BUCKETS[since] - 1) * step, byTime[0]?.start ?? last);
  return Array.from({ length: (last - first) / step + 1 }, (_, at) => first + at * step);
}

function chart(report) {
  const inMoney = chosen.measure === "money";
  if (inMoney && report.estimatedUsdSaved === null) return h("p.nothing", "No price is known for these requests.");
  const buckets = new Map(report.byTime.map((bucket) => [bucket.start, bucket]));
  const points = bucketStarts(report).map((start) => {
    const [label, bucket] = [bucketLabel(start, report), buckets.get(start)];
    if (!bucket) return { label, value: 0, description: "No requests" };
    const { tokensSaved, originalTokens, estimatedUsdSaved, requests } = bucket;
    const tokens = `${number(tokensSaved)} of ${number(originalTokens)} tokens removed`;
    const description = `${inMoney ? `Estimate: ${dollars(estimatedUsdSaved)}` : tokens} in ${counted(requests, "request")}`;
    return {
      label,
      description,
      ...(inMoney ? { value: estimatedUsdSaved } : { value: tokensSaved, whole: originalTokens }),
    };
  });
  const key = (kind, text) => h("span", h(`i.${kind}`), text);
  const keys = inMoney ? [key("gain", "Saved"), key("loss", "Lost")] : [key("gain", "Removed"), key("whole", "Sent")];
  return h("div.charted", h("p.legend", keys), barChart(MEASURES[chosen.measure], points, inMoney ? dollars : compact));
}

function breakdown(report) {
  const by = chosen.breakdown;
  const shares =
    by === "time"
      ? report.byTime.map((bucket) => [bucketLabel(bucket.start, report), bucket]).reverse()
      : Object.entries(report[`by${title(by)}`]);
  if (!shares.length) return h("p.nothing", `No ${by} was used in this period.`);
  const most = Math.max(1, ...shares.map(([, share]) => share.tokensSaved));
  const rows = shares.map(([name, share]) => [
    named(name),
    h("div.meter", h("div", { style: { width: `${(100 * Math.max(share.tokensSaved, 0)) / most}%` } })),
    number(share.tokensSaved),
    number(share.requests),
    dollars(share.estimatedUsdSaved),
  ]);
  return table(
    `By ${by}`,
    [title(by), "", ">Tokens removed", by === "filter" ? ">Results" : ">Requests", ">Estimate"],
    rows,
  );
}

function listCard(heading, advice, whenEmpty, headings, rows) {
  const content = rows.length ? table(heading, headings, rows) : h("p.nothing", whenEmpty);
  return card(heading, null, h("p.hint", prose(advice)), content);
}

function askedAgain(report) {
  const counts = Object.entries(report.askedAgain).sort((a, b) => b[1] - a[1]);
  return listCard(
    "Asked for again",
    "The agent repeated a call straight after a shortened result. If one name keeps rising, turn it off in Settings.",
    "No shortened result was asked for again.",
    ["Shortened by", ">Times"],
    counts.map(([filter, times]) => [filter, number(times)]),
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
