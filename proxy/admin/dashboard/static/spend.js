// What was spent: on what, after which misses, when, and by whom.

import { query } from "./api.js";
import { h } from "./dom.js";
import { counted, dollars, named, number, percent, title } from "./format.js";
import { CAUSES, MONEY_HEADINGS, missWords, moneyCells, moneyFigures } from "./money.js";
import { bucketLabel, timeChart, zoneNote } from "./periods.js";
import { reportPage, switchingCard } from "./report.js";
import { card, explained, figure, link, meter, nothing, table } from "./widgets.js";

const SPENDERS = { model: "Model", project: "Project", agent: "Agent", key: "Key", combo: "Combo", time: "Time" };
const KINDS = { spent: "Spent", gain: "Saved", loss: "Lost" };

export const spend = () =>
  reportPage("Spend", "What you paid, on what, and what tersely saved of it.", (report) => [
    h("div.figures", moneyFigures(report.money, leftOut(report)), traffic(report)),
    report.money && [
      card("Spend over time", h("span.hint", zoneNote(report)), timeChart("Spend", KINDS, report, point, dollars)),
      h("div.pair", causes(report), misses(report)),
    ],
    switchingCard("Who spent it", SPENDERS, (by) => spenders(report, by)),
  ]);

export function leftOut({ unpricedRequests: count, unpricedModels: models }) {
  const cause = models.length
    ? `No price is known for ${models.map(named).join(", ")}; set one in Settings, under Prices.`
    : "No usage was stated, or no price was known at the time.";
  return count ? `Without ${counted(count, "request")}. ${cause}` : "";
}

function traffic({ totalRequests, failedRequests, refreshes }) {
  const failed = failedRequests > 0 && `${number(failedRequests)} failed`;
  return figure("Requests", number(totalRequests), failed, `Cache refreshes that tersely added: ${number(refreshes)}.`);
}

function point({ money, requests }) {
  const count = counted(requests, "request");
  if (!money) return { parts: {}, description: `${count} of unknown cost` };
  return {
    parts: { spent: money.spent, [money.saved < 0 ? "loss" : "gain"]: money.saved },
    description: `${dollars(money.spent)} spent and ${dollars(money.saved)} saved in ${count}`,
  };
}

function causes({ spentByCause, money }) {
  const rows = Object.entries(spentByCause)
    .filter(([, amount]) => amount)
    .sort((a, b) => b[1] - a[1])
    .map(([cause, amount]) => [
      explained(...CAUSES[cause]),
      meter(amount, money.spent, "spent"),
      dollars(amount),
      percent((100 * amount) / money.spent),
    ]);
  return card("Spent on", null, table("Causes", ["Cause", "", ">Spent", ">Share"], rows));
}

function misses({ missesByCause }) {
  const rows = Object.entries(missesByCause).map(([cause, each]) => [
    explained(...missWords(cause)),
    number(each.misses),
    dollars(each.spent),
  ]);
  const none = nothing("No cached text was billed again.");
  return card("Cache misses", null, rows.length ? table("Misses", ["After", ">Misses", ">Spent"], rows) : none);
}

function spenders(report, by) {
  const label = (name) => {
    const text = (by === "key" && report.keyNames[name]) || named(name);
    return by === "combo" ? text : link(text, `#conversations${query({ [by]: name })}`);
  };
  const parts =
    by === "time"
      ? report.byTime.map((bucket) => [bucketLabel(bucket.start, report), bucket]).reverse()
      : Object.entries(report[`by${title(by)}`])
          .sort((a, b) => spent(b) - spent(a))
          .map(([name, part]) => [label(name), part]);
  if (!parts.length) return nothing(`No ${by} was used in this period.`);
  const most = Math.max(...parts.map(spent));
  const rows = parts.map(([name, part]) => [
    name,
    meter(part.money?.spent ?? 0, most, "spent"),
    number(part.requests),
    ...moneyCells(part.money),
  ]);
  return table(`By ${by}`, [title(by), "", ">Requests", ...MONEY_HEADINGS], rows);
}

const spent = ([, part]) => part.money?.spent ?? 0;
