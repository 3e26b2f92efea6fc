// One conversation's cost, turn by turn.

import { api, query } from "./api.js";
import { barChart } from "./chart.js";
import { h } from "./dom.js";
import { counted, dollars, duration, moment, named, number, percent, sum } from "./format.js";
import { live } from "./live.js";
import { MONEY_HEADINGS, missWords, moneyCells, moneyFigures } from "./money.js";
import { badge, card, facts, figure, link, nothing, page, pager, table } from "./widgets.js";

const KINDS = { spent: "Spent", missed: "Spent on a miss", refreshed: "Refresh" };
const TURN_HEADINGS = ["Time", ">Pause", ">Tokens in", ">Cached", ">Spent", ">Saved", ""];
const PAGE = 200;

export async function conversation(id) {
  const trail = [];
  const read = () => api(`/analytics/conversations/${id}${query({ limit: PAGE, after: trail.at(-1) })}`);
  const [content, reload] = await live(read, (found) => [
    h("div.figures", moneyFigures(found.money), traffic(found)),
    h("div.card", about(found)),
    turns(
      found.turns,
      pager(trail, found.next, ["Earlier", "Later"], () => reload()),
    ),
    found.children.length > 0 && card("Came from it", null, conversationTable(found.children)),
  ]);
  return page("Conversation", `\`${id}\``, link("All conversations", "#conversations"), content);
}

/** `narrowed` makes a link to the conversations that share a value. */
export function conversationTable(listed, narrowed = (name, value, text) => text) {
  const rows = listed.map((each) => [
    h("div.row", link(moment(each.usedAt), `#conversations/${each.id}`), each.kind !== "main" && badge(each.kind)),
    ...["project", "agent", "model"].map((name) => narrowed(name, each[name], named(each[name]))),
    narrowed("key", each.key, each.keyName || each.key.slice(0, 6)),
    number(each.requests),
    number(each.misses),
    ...moneyCells(each.money).slice(0, 2),
  ]);
  const headings = ["Last used", "Project", "Agent", "Model", "Key", ">Requests", ">Misses", ...MONEY_HEADINGS];
  return table("Conversations", headings.slice(0, -1), rows);
}

const traffic = ({ requests, misses, refreshes }) =>
  figure("Requests", number(requests), "", `Cache misses: ${number(misses)}. Refreshes: ${number(refreshes)}.`);

const about = ({ project, agent, model, key, keyName, startedAt, kind, parent }) =>
  facts([
    ["Project", named(project)],
    ["Agent", named(agent)],
    ["Model", named(model)],
    ["Key", keyName || key],
    ["Began", moment(startedAt)],
    parent && ["Came from", [link(parent, `#conversations/${parent}`), " ", badge(kind)]],
  ]);

function turns(listed, pages) {
  if (!listed.length) return card("Turn by turn", null, nothing("Its requests are no longer kept."));
  const chart = listed.some((turn) => turn.cost) && barChart("Cost of each turn", KINDS, listed.map(point), dollars);
  return card("Turn by turn", null, chart, table("Turns", TURN_HEADINGS, listed.map(turnRow)), pages);
}

function point({ at, cost, miss, isRefresh, pauseSeconds }) {
  const total = cost ? sum(cost.spent) : 0;
  const missed = cost ? cost.spent.expiredCache + cost.spent.brokenCache : 0;
  const words = [
    cost ? dollars(total) : "Cost unknown",
    isRefresh && "a refresh",
    pauseSeconds >= 60 && `${duration(pauseSeconds)} after the last`,
    miss && `${counted(miss.tokens, "token")} billed again after ${missWords(miss.cause)[0].toLowerCase()}`,
  ];
  const parts = isRefresh ? { refreshed: total } : { spent: total - missed, missed };
  return { label: moment(at).slice(-8, -3), parts, description: words.filter(Boolean).join(", ") };
}

function turnRow(turn) {
  const { usage, cost, pauseSeconds } = turn;
  return [
    moment(turn.at),
    pauseSeconds === null ? "–" : duration(pauseSeconds),
    usage ? number(usage.inputTokens) : "–",
    usage?.inputTokens ? percent((100 * usage.cacheReadTokens) / usage.inputTokens) : "–",
    cost ? dollars(sum(cost.spent)) : "–",
    cost ? dollars(sum(cost.saved)) : "–",
    h(
      "div.row",
      cacheBadges(turn),
      (turn.status < 200 || turn.status >= 300) && badge(turn.status || "no reply", "bad"),
    ),
  ];
}

export const cacheBadges = ({ isRefresh, miss }) => [
  isRefresh && badge("Refresh"),
  miss && badge(`Miss: ${missWords(miss.cause)[0].toLowerCase()}`, "warn"),
];
