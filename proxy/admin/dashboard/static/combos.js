// Lists combos, says how a client picks each, and deletes them.

import { api, settingsSchema } from "./api.js";
import { comboPath, editCombo } from "./combo-editor.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { proxyUrl } from "./report.js";
import { button, card, confirmed, empty, facts, notice, page, showIn } from "./widgets.js";

export async function combos() {
  const [list, status] = [h("div"), h("div.stack")];
  let [known, schema, url] = await Promise.all([api("/combos"), settingsSchema(), proxyUrl()]);

  async function reload(news) {
    known = await api("/combos");
    draw();
    if (news) create.focus();
    return news && notice("good", news);
  }
  const edit = (combo) => editCombo(combo, known, schema, (news) => showIn(status, () => reload(news)));
  async function remove({ combo: name }) {
    if (!(await confirmed(`Delete ${name}?`, "Clients that still name it will get errors.", "Delete"))) return;
    showIn(status, async () => {
      await api(comboPath(name, known.revisions), "DELETE").catch(async (error) => {
        await reload();
        throw error;
      });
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
    const cards = known.combos.map((combo) => card(combo.combo, actions(combo), described(combo, url)));
    const advice = "Press New combo to give one agent or project its own compression, or a fallback upstream.";
    fill(list, cards.length ? h("div.pair", cards) : empty("No combos yet", advice));
  }

  const create = button("New combo", () => edit(null), "primary");
  draw();
  const lead = "A name under which a request gets its own compression and, if you want, its own route.";
  return page("Combos", lead, create, status, list);
}

function described({ combo: name, compression, routing }, url) {
  const targets = routing?.targets ?? [{}];
  const target = ({ upstream, model }) => `${upstream ?? "default upstream"}${model ? ` (${model})` : ""}`;
  const pairs = [
    ["Compression", compressionText(compression)],
    ["Route", targets.map(target).join(", then ")],
    ["OpenAI base URL", h("code", `${url}/c/${name}/v1`)],
    ["Anthropic or Gemini base URL", h("code", `${url}/c/${name}`)],
    // A target without a model would be asked for the combo's name.
    targets.every(({ model }) => model) && ["Or as the model", h("code", name)],
    ["Or in a terminal", h("code", `tersely wrap --combo ${name} AGENT`)],
  ];
  return facts(pairs, "dl.listed");
}

function compressionText(compression) {
  if (!compression) return "as in Settings";
  if (!compression.engine) return h("code", JSON.stringify(compression));
  const { engine, intensity, rawOutput, toolsConfig } = compression;
  const hidden = toolsConfig?.hide?.length > 0 && `hides ${counted(toolsConfig.hide.length, "name")} of tools`;
  const kept = rawOutput && rawOutput.enabled !== false && "raw output kept";
  return [engine, intensity, kept, hidden].filter(Boolean).join(", ");
}
