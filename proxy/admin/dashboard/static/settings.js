// The compression settings, in a form made from their schema. Only what was changed is sent.

import { api, settingsSchema } from "./api.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { Setting } from "./setting.js";
import { button, card, form, hint, notice, oneAtATime, page, showIn } from "./widgets.js";

const ROUTE = "/settings/compression";
const DRAFTS = "tersely-settings-drafts"; // in sessionStorage, so that they outlast a reload
const HEADINGS = { cacheConfig: "Prompt cache", toolsConfig: "Tool definitions" };

const read = async () => ({ values: await api(ROUTE), ...(await api("/settings/layers")) });

export async function settings() {
  const [schema, layers] = await Promise.all([settingsSchema(), read()]);
  const status = h("div.status");
  const reset = (setting) => showIn(status, () => send([setting], () => null));
  const sections = sectionsOf(schema, [], (inner, path) => new Setting(inner, path, layers, reset));
  const all = sections.flatMap((section) => section.settings);
  const changed = () => all.filter((setting) => setting.isChanged);

  function noteChanges() {
    for (const setting of all) setting.mark();
    sessionStorage.setItem(DRAFTS, JSON.stringify(Object.fromEntries(changed().map((it) => [it.name, it.state]))));
    return changed().length ? `${counted(changed().length, "unsaved change")}.` : "";
  }
  const showChanges = () => fill(status, hint(noteChanges() || "No unsaved changes"));

  /** The form stays as it is meanwhile, and keeps whatever is typed. */
  async function send(sent, valueOf) {
    const states = new Map(sent.map((setting) => [setting, setting.state]));
    try {
      await api(ROUTE, "PUT", nested(sent, valueOf));
    } catch (error) {
      const culprit = sent.find((setting) => error.message.startsWith(setting.name));
      if (!culprit) throw error;
      culprit.refuse(error.message);
      return notice("bad", `Not saved: see ${culprit.label}.`);
    }
    const fresh = await read();
    for (const setting of all) setting.adopt(fresh, states.get(setting));
    return notice("good", `Saved ${counted(sent.length, "change")}. ${noteChanges()}`.trim());
  }
  const save = oneAtATime(() =>
    changed().length
      ? send(changed(), (setting) => setting.change)
      : h("p.hint", { role: "status" }, "Nothing to save"),
  );
  function discard() {
    for (const setting of all) setting.discard();
    showChanges();
  }

  const drafts = JSON.parse(sessionStorage.getItem(DRAFTS) ?? "{}");
  for (const setting of all) setting.state = drafts[setting.name] ?? setting.state;
  showChanges();
  const cards = sections.map(({ heading, settings: its }) =>
    card(
      heading,
      null,
      its.map((setting) => setting.row),
    ),
  );
  const bar = h("div.save-bar", status, button("Discard", discard), h("button.primary", "Save"));
  const content = form(status, save, h("div.stack", { oninput: showChanges }, cards), bar);
  const ignored = layers.ignored.map((problem) => notice("warn", problem));
  const lead = "Saved changes apply at once, and lie on top of the config file and the environment.";
  return page("Settings", lead, null, ignored, h("div.settings", content));
}

/** One section for the plain values of `schema`, then those of the objects in it. */
function sectionsOf(schema, path, make) {
  const { plain = [], objects = [] } = Object.groupBy(Object.entries(schema.properties), ([, inner]) =>
    inner.properties ? "objects" : "plain",
  );
  const heading = HEADINGS[path.at(-1)] ?? path.at(-1)?.replace(/Config$/, " engine") ?? "General";
  return [
    { heading, settings: plain.map(([name, inner]) => make(inner, [...path, name])) },
    ...objects.flatMap(([name, inner]) => sectionsOf(inner, [...path, name], make)),
  ];
}

function nested(sent, valueOf) {
  const changes = {};
  for (const setting of sent) {
    const { path } = setting;
    path.slice(0, -1).reduce((object, name) => (object[name] ??= {}), changes)[path.at(-1)] = valueOf(setting);
  }
  return changes;
}
