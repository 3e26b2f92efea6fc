// Lists combos, and deletes them.

import { api, settingsSchema } from "./api.js";
import { editCombo } from "./combo-editor.js";
import { fill, h } from "./dom.js";
import { button, card, confirmed, empty, notice, page, showIn } from "./widgets.js";

export async function combos() {
  const [list, status] = [h("div"), h("div.stack")];
  let [known, schema] = await Promise.all([api("/combos"), settingsSchema()]);

  async function reload(news) {
    known = await api("/combos");
    draw();
    create.focus();
    return notice("good", news);
  }
  function edit(combo) {
    editCombo(combo, known.upstreams, schema, (name) => showIn(status, () => reload(`Saved ${name}.`)));
  }
  async function remove({ combo: name }) {
    if (!(await confirmed(`Delete ${name}?`, "Clients that still name it will get errors.", "Delete"))) return;
    showIn(status, async () => {
      await api(`/combos/${encodeURIComponent(name)}`, "DELETE");
      const remains = (await api("/combos")).combos.some((combo) => combo.combo === name);
      return reload(remains ? `${name} is back to what the config file says.` : `Deleted ${name}.`);
    });
  }
  function draw() {
    const actions = (combo) =>
      h(
        "div.row",
        button("Edit", () => edit(combo), "small"),
        button("Delete", () => remove(combo), "small"),
      );
    const cards = known.combos.map((combo) => card(combo.combo, actions(combo), described(combo)));
    const advice = "Press New combo to give one agent or project its own compression, or a fallback upstream.";
    fill(list, cards.length ? h("div.pair", cards) : empty("No combos yet", advice));
  }

  const create = button("New combo", () => edit(null), "primary");
  draw();
  return page(
    "Combos",
    "A name under which a request gets its own compression and, if you want, its own route.",
    create,
    status,
    list,
  );
}

function described({ combo: name, compression, routing }) {
  const target = ({ upstream, model }) => `${upstream ?? "default upstream"}${model ? ` (${model})` : ""}`;
  const facts = {
    Compression: compressionText(compression),
    Route: (routing?.targets ?? [{}]).map(target).join(", then "),
    "Chosen by": ["the base URL ", h("code", `/c/${name}/v1`), " or the model ", h("code", name)],
  };
  return h(
    "dl.listed",
    Object.entries(facts).map(([term, value]) => h("div", h("dt", term), h("dd", value))),
  );
}

function compressionText(compression) {
  if (!compression) return "as in Settings";
  if (!compression.engine) return h("code", JSON.stringify(compression));
  const { engine, intensity, rawOutput } = compression;
  return [engine, intensity, rawOutput && rawOutput.enabled !== false && "raw output kept"].filter(Boolean).join(", ");
}
