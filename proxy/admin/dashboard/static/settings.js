// The compression settings, in a form made from their schema. Only what was changed is sent.

import { api, settingsSchema } from "./api.js";
import { controlFor } from "./controls.js";
import { fill, h } from "./dom.js";
import { counted, title } from "./format.js";
import { button, card, field, form, notice, page } from "./widgets.js";

const ROUTE = "/settings/compression";

export async function settings() {
  const [schema, loaded] = await Promise.all([settingsSchema(), api(ROUTE)]);
  const [groups, status] = [h("div.stack"), h("div.status")];
  let saved, entries;

  function draw(values) {
    const sections = sectionsOf(schema, values, []);
    [saved, entries] = [values, sections.flatMap((section) => section.entries)];
    fill(
      groups,
      sections.map((section) =>
        card(
          section.heading,
          null,
          section.entries.map((entry) => entry.row),
        ),
      ),
    );
    markChanges();
  }
  function markChanges() {
    const count = entries.filter((entry) => entry.row.toggleAttribute("data-draft", isChanged(entry))).length;
    fill(status, h("p.hint", count ? counted(count, "unsaved change") : "No unsaved changes"));
  }
  async function save() {
    const changed = entries.filter(isChanged);
    if (!changed.length) return h("p.hint", { role: "status" }, "Nothing to save");
    const focused = entries.findIndex((entry) => entry.row.contains(document.activeElement));
    try {
      draw(await api(ROUTE, "PUT", nested(changed)));
    } catch (error) {
      changed.find((entry) => error.message.startsWith(entry.path.join(".")))?.element.focus();
      throw error;
    }
    entries[focused]?.element.focus();
    return notice("good", `Saved ${counted(changed.length, "change")}.`);
  }

  draw(loaded);
  groups.addEventListener("input", markChanges);
  const bar = h(
    "div.save-bar",
    status,
    button("Discard", () => draw(saved)),
    h("button.primary", "Save"),
  );
  const lead = "Saved changes apply at once, and lie on top of the config file and the environment.";
  return page("Settings", lead, null, h("div.settings", form(status, save, groups, bar)));
}

/** One section for the plain values of `schema`, then those of the objects in it. */
function sectionsOf(schema, values, path) {
  const properties = Object.entries(schema.properties);
  const entries = properties
    .filter(([, inner]) => !inner.properties)
    .map(([name, inner]) => entryFor(inner, values[name], [...path, name]));
  const below = properties
    .filter(([, inner]) => inner.properties)
    .flatMap(([name, inner]) => sectionsOf(inner, values[name], [...path, name]));
  return [{ heading: path.at(-1)?.replace(/Config$/, " engine") ?? "General", entries }, ...below];
}

function entryFor(schema, value, path) {
  const { element, read } = controlFor(schema, value, path);
  const usual = typeof schema.default === "boolean" ? (schema.default ? "on" : "off") : schema.default;
  const isCustom = typeof usual !== "object" && usual !== undefined && value !== schema.default;
  const hint = `${schema.description ?? ""}${isCustom ? ` Default: \`${usual}\`.` : ""}`;
  element.setAttribute("name", path.join("."));
  return { path, element, read, initial: JSON.stringify(read()), row: field(title(path.at(-1)), element, hint) };
}

function isChanged({ read, initial }) {
  try {
    return JSON.stringify(read()) !== initial;
  } catch {
    return true; // JSON that is still being typed
  }
}

function nested(entries) {
  const changes = {};
  for (const { path, read } of entries) {
    path.slice(0, -1).reduce((object, name) => (object[name] ??= {}), changes)[path.at(-1)] = read();
  }
  return changes;
}
