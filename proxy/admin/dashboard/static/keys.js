// Who spent what, by key. A key that is typed here is sent once, to be hashed.

import { api, query } from "./api.js";
import { h } from "./dom.js";
import { dollars, number } from "./format.js";
import { live } from "./live.js";
import { LEVERS, MONEY_HEADINGS, moneyCells } from "./money.js";
import { inPeriod, periodChoice } from "./periods.js";
import { badge, button, empty, field, formDialog, hint, infoDialog, link, page, table } from "./widgets.js";

export async function keys() {
  const row = (key) => [
    h(
      "div.row",
      key.name && h("strong", key.name),
      link(h("code", key.id), `#conversations${query({ key: key.id })}`),
      key.money?.atListPrices && badge("list prices"),
    ),
    number(key.requests),
    ...(key.money || key.requests ? moneyCells(key.money) : ["–", "–", "–"]),
    dollars(key.balance),
    h(
      "div.row.end",
      button("Ledger", () => ledger(key), "small"),
      button("Rename", () => rename(key, reload), "small"),
    ),
  ];
  const [content, reload] = await live(
    () => inPeriod("/keys"),
    ({ keys: listed }) =>
      listed.length
        ? h("div.card", table("Keys", ["Key", ">Requests", ...MONEY_HEADINGS, ">Balance", ""], listed.map(row)))
        : empty("No keys yet", "Each key that pays for a request appears here. You can name one beforehand."),
  );
  const actions = [periodChoice(reload), button("Name a key", () => nameNew(reload))];
  return page("Keys", "Who spent what. tersely stores a salted hash of each key, never the key.", actions, content);
}

function ledger({ id, name, ledger: levers, balance }) {
  const rows = Object.entries(levers).map(([lever, { saved, cost }]) => [
    LEVERS[lever][0],
    ...[saved, cost, saved - cost].map(dollars),
  ]);
  infoDialog(
    `Ledger of ${name || id}`,
    table("Ledger", ["Lever", ">Saved", ">Cost", ">Net"], rows),
    h("p", h("strong", `Balance: ${dollars(balance)}`)),
    hint(
      "Since the key was first seen. The balance is what tersely may still stake on the cache. " +
        "It holds back 5% of what text and tools saved.",
    ),
  );
}

function rename({ id, name }, reload) {
  const typed = h("input", { value: name, maxlength: 60 });
  async function save(close) {
    if (typed.value.trim()) await api(`/keys/${id}`, "PUT", { name: typed.value });
    else if (name) await api(`/keys/${id}`, "DELETE");
    close();
    await reload();
  }
  formDialog(`Rename ${name || id}`, save, field("Name", typed, "Leave it empty for no name."));
}

function nameNew(reload) {
  const name = h("input", { required: true, maxlength: 60 });
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  async function save(close) {
    await api("/keys", "POST", { name: name.value, key: key.value });
    close();
    await reload();
  }
  formDialog("Name a key", save, field("Name", name), field("Provider's key", key, "Only its hash is stored."));
}
