// Conversations, the latest or the dearest first.

import { query } from "./api.js";
import { conversation, conversationTable } from "./conversation.js";
import { h } from "./dom.js";
import { counted, named, title } from "./format.js";
import { live } from "./live.js";
import { inPeriod, periodChoice } from "./periods.js";
import { noTraffic, proxyUrl } from "./report.js";
import { badge, card, empty, link, page, pager, segments } from "./widgets.js";

const ORDERS = { recent: "Latest", spent: "Dearest" };
const FILTERS = ["project", "agent", "model", "key", "kind"];
const PAGE = 50;
let order = "recent";

export async function conversations({ id, given }) {
  if (id) return conversation(id);
  const filters = Object.fromEntries([...given].filter(([name]) => FILTERS.includes(name)));
  const trail = [];

  async function read() {
    const offset = trail.at(-1) ?? 0;
    const found = await inPeriod("/analytics/conversations", { ...filters, order, offset, limit: PAGE });
    return { ...found, offset, url: !found.total && (await proxyUrl()) };
  }
  function draw({ conversations: listed, total, offset, url }) {
    if (!total && given.size) return empty("No conversation matches", "Choose a longer period, or show all.");
    if (!total) return noTraffic("No conversations in this period", url);
    const narrowed = (name, value, text) => link(text, `#conversations${query({ ...filters, [name]: value })}`);
    const pages = pager(trail, offset + PAGE < total ? offset + PAGE : null, ["Previous", "Next"], () => reload());
    return card(counted(total, "conversation"), null, conversationTable(listed, narrowed), pages);
  }
  function restart() {
    trail.length = 0;
    reload();
  }
  const [content, reload] = await live(read, draw);
  const orders = segments("Order", ORDERS, order, (value) => {
    order = value;
    restart();
  });
  const chosen = Object.entries(filters).map(([name, value]) => badge(`${title(name)}: ${named(value)}`));
  const narrowing = chosen.length > 0 && h("div.row", chosen, link("Show all", "#conversations"));
  const lead = "Open one to see its cost turn by turn. The figures cover its whole life.";
  return page("Conversations", lead, [orders, periodChoice(restart)], narrowing, content);
}
