// What tool definitions cost, and hiding those that go uncalled.

import { api, query } from "./api.js";
import { h } from "./dom.js";
import { counted, date, dollars, named, number, sum } from "./format.js";
import { live } from "./live.js";
import { badge, button, card, empty, field, hint, nothing, notice, page, select, showIn, table } from "./widgets.js";

const HEADINGS = [">Tokens", ">Cost so far", ">Calls", ">Last called", ""];
const SUGGESTION_HEADINGS = ["Uncalled", ">Tools", ">Tokens", ">Conversations", ">Days", ">Cost since", ""];
const opened = new Set(); // the agents whose servers' tools are listed

export async function tools() {
  const [{ combos }, { paths }] = await Promise.all([api("/combos"), api("/openapi.json")]);
  const limits = paths["/api/analytics/tools"].get.parameters.filter(({ schema }) => schema.type === "integer");
  const [conversations, days] = limits.map(({ schema: { default: value, minimum: min } }) =>
    h("input", { type: "number", min, value }),
  );
  const combo = select([["", "Every request"], ...combos.map((each) => [each.combo, `The combo ${each.combo}`])]);
  const scope = () => ({ combo: combo.value || undefined });
  const status = h("div.stack");

  const action = (text, verb, globs, tone = "small") =>
    button(text, () => showIn(status, () => change(verb, globs)), tone);
  async function change(verb, globs) {
    await api(`/tools/${verb}`, "POST", { globs, ...scope() });
    await reload();
    return notice("good", `New conversations ${verb === "hide" ? "leave out" : "get back"} ${globs.join(", ")}.`);
  }
  const asked = () => ({ conversations: conversations.value || undefined, days: days.value || undefined, ...scope() });
  const [content, reload] = await live(
    () => api(`/analytics/tools${query(asked())}`),
    (report) => [
      report.agents.length
        ? suggestions(report.suggestions, action)
        : empty("No tools yet", "They appear once an agent has sent some, as in `tersely wrap claude`."),
      hidden(report.hide, action),
      report.agents.map((agent) => agentCard(agent, report, action)),
    ],
  );
  const choices = [
    field("Uncalled in conversations", conversations),
    field("Over days", days),
    field("Hide for", combo),
  ];
  const lead = "Every request carries every tool's definition. Hide those that you do not use.";
  return page("Tools", lead, null, h("div.card.choices", { oninput: reload }, choices), status, content);
}

function suggestions(found, action) {
  if (!found.length) return card("Suggestions", null, nothing("No tool went uncalled for so long."));
  const [tokens, cost] = ["tokens", "cost"].map((name) => sum(found.map((each) => each[name])));
  const rows = found.map((each) => [
    h("code", each.glob),
    ...[each.tools.length, each.tokens, each.conversations, each.days].map((count) => number(count)),
    dollars(each.cost),
    h("div.row.end", action("Hide", "hide", [each.glob])),
  ]);
  const globs = found.map((each) => each.glob);
  return card(
    "Suggestions",
    action("Hide all of these", "hide", globs, "primary"),
    hint(`These ${number(tokens)} tokens have cost ${dollars(cost)} for nothing.`),
    table("Suggestions", SUGGESTION_HEADINGS, rows),
  );
}

function hidden(globs, action) {
  const rows = globs.map((glob) => [h("code", glob), h("div.row.end", action("Show", "show", [glob]))]);
  return globs.length > 0 && card("Hidden", null, table("Hidden", ["Name or glob", ""], rows));
}

function agentCard({ agent, tools: count, tokens, hiddenTokens, cost, deferral }, report, action) {
  const row = (name, each, isHidden, aside) => [
    h("div.row", h("code", name), aside, isHidden && badge("hidden", "warn")),
    number(each.tokens),
    dollars(each.cost),
    number(each.calls),
    each.calledAt ? date(each.calledAt, { month: "short", day: "numeric" }) : "never",
    h("div.row.end", isHidden ? action("Show", "show", [each.glob]) : action("Hide", "hide", [each.glob])),
  ];
  const its = (list) => list.filter((each) => each.agent === agent);
  const rowsOf = (list) => list.map((tool) => row(tool.name, tool, tool.hidden));
  const servers = its(report.servers).map((each) =>
    row(each.server, each, each.hiddenTools === each.tools, badge(`MCP, ${counted(each.tools, "tool")}`)),
  );
  const { own = [], served = [] } = Object.groupBy(its(report.tools), (tool) => (tool.server ? "served" : "own"));
  const ontoggle = ({ target }) => opened[target.open ? "add" : "delete"](agent);
  const left = hiddenTokens ? `, ${number(hiddenTokens)} of them hidden` : "";
  return card(
    named(agent),
    h("span.hint", `${counted(count, "tool")}, ${number(tokens)} tokens a request${left}; ${dollars(cost)} so far`),
    deferral && hint(deferral),
    table(`Tools of ${named(agent)}`, ["Server or tool", ...HEADINGS], [...servers, ...rowsOf(own)]),
    served.length > 0 &&
      h(
        "details",
        { open: opened.has(agent), ontoggle },
        h("summary", "The servers' tools, one by one"),
        table(`MCP tools of ${named(agent)}`, ["Tool", ...HEADINGS], rowsOf(served)),
      ),
  );
}
