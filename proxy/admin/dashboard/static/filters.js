// The filter catalogue, and what is wrong with the filters that did not load.

import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { importer } from "./filter-import.js";
import { counted } from "./format.js";
import { badge, button, card, confirmed, notice, page, showIn, table } from "./widgets.js";

export async function filters() {
  const [status, problems, catalogue] = [h("div.stack"), h("div.stack"), h("div")];
  const load = () =>
    showIn(catalogue, async () => {
      const [found, config] = await Promise.all([api("/context/rtk/filters"), api("/context/rtk/config")]);
      fill(problems, found.diagnostics.length > 0 && diagnostics(found.diagnostics));
      return searchable(found, config, remove);
    });
  async function remove(id) {
    const consequence = "It is taken out of your `filters.toml`. The old file is kept as `filters.toml.bak`.";
    if (!(await confirmed(`Remove ${id}?`, consequence, "Remove"))) return;
    showIn(status, async () => {
      await api(`/context/rtk/filters/${encodeURIComponent(id)}`, "DELETE");
      await load();
      return notice("good", `Removed ${id}.`);
    });
  }
  await load();
  const lead = "A filter drops the noise from one kind of command output. Yours come before the built-in ones.";
  return page("Filters", lead, null, status, problems, h("div.beside", catalogue, importer(load)));
}

function diagnostics(found) {
  const line = ({ level, path, message }) => notice(level === "error" ? "bad" : "warn", h("code", path), ` ${message}`);
  return card("Diagnostics", null, h("div.stack.tight", found.map(line)));
}

function searchable({ filters: all, installed }, { enabledFilters: allowed, disabledFilters: disabled }, remove) {
  const isOff = ({ id }) => disabled.includes(id) || (allowed.length > 0 && !allowed.includes(id));
  const isOwn = ({ source }) => !source.startsWith("built");
  const row = (filter) => [
    [h("div.row", h("strong", filter.id), isOff(filter) && badge("disabled", "warn")), h("p.hint", filter.description)],
    filter.category,
    h(
      "div.row",
      badge(filter.source, isOwn(filter) ? "good" : "plain"),
      installed.includes(filter.id) && button("Remove", () => remove(filter.id), "small"),
    ),
  ];
  const sorted = all.toSorted((a, b) => isOwn(b) - isOwn(a) || a.id.localeCompare(b.id));
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search filters", oninput: draw });
  const list = h("div");
  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const words = ({ id, name, description, category, source }) => [id, name, description, category, source].join(" ");
    const matching = sorted.filter((filter) => words(filter).toLowerCase().includes(wanted));
    fill(
      list,
      h("p.hint", { role: "status" }, `${matching.length} of ${counted(all.length, "filter")}`),
      matching.length
        ? table("Filters", ["Filter", "Category", "Source"], matching.map(row))
        : h("p.nothing", "No filter matches. Try another word, or add one of your own."),
    );
  }
  draw();
  return card("Catalogue", search, list);
}
