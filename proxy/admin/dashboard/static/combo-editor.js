// The dialog that creates or changes a combo.

import { api, query } from "./api.js";
import { fill, h } from "./dom.js";
import { button, field, formDialog, parsedJson, select, textarea } from "./widgets.js";

const INHERITED = ["", "As in Settings"];

export function editCombo(existing, { upstreams, revisions }, schema, reload) {
  const name = h("input", { required: true, readonly: Boolean(existing), spellcheck: "false", value: existing?.combo });
  const compression = compressionEditor(existing?.compression, schema);
  const routing = routingEditor(existing?.routing?.targets ?? [], upstreams);

  async function save(close) {
    const combo = { combo: name.value.trim(), compression: compression.read(), routing: routing.read() };
    try {
      await (existing ? api(comboPath(combo.combo, revisions), "PUT", combo) : api("/combos", "POST", combo));
    } catch (error) {
      if (error.status !== 409) throw error;
      await reload();
      throw new Error(`Not saved: someone changed ${combo.combo} after this page read it. Cancel, and edit it again.`);
    }
    close();
    await reload(`Saved ${combo.combo}.`);
  }
  const fields = [field("Name", name, "Letters, digits and `._:-`"), compression.element, routing.element];
  formDialog(existing ? "Edit combo" : "New combo", save, fields);
}

export const comboPath = (name, revisions) =>
  `/combos/${encodeURIComponent(name)}${query({ revision: revisions[name] })}`;

function compressionEditor(given, schema) {
  const kinds = [
    INHERITED,
    ["rtk", "rtk alone"],
    ["caveman", "caveman alone"],
    ["fold", "fold alone"],
    ["json", "Own settings"],
  ];
  const kind = select(kinds, given ? (given.engine ?? "json") : "");
  const own = textarea({
    rows: 6,
    value: JSON.stringify(given && !given.engine ? given : { defaultMode: "stacked" }, null, 2),
  });
  const retention = given?.rawOutput ? String(given.rawOutput.enabled !== false) : "";
  const raw = select([INHERITED, ["true", "Keep"], ["false", "Do not keep"]], retention);
  const details = h("div.pair");
  let intensity;

  function draw() {
    const levels = schema.properties[`${kind.value}Config`]?.properties.intensity?.enum;
    intensity = levels && select([INHERITED, ...levels], given?.intensity);
    const forEngine = kind.value && [intensity && field("Intensity", intensity), field("Raw output", raw)];
    fill(details, kind.value === "json" ? field("Settings", own, "Any part of the settings, as JSON.") : forEngine);
  }
  function read() {
    if (kind.value === "json") return parsedJson(own.value, "compression");
    const rawOutput = raw.value ? { ...given?.rawOutput, enabled: raw.value === "true" } : undefined;
    const { toolsConfig } = given ?? {}; // the Tools page sets it
    if (!kind.value) return toolsConfig ? { toolsConfig } : null;
    return { engine: kind.value, intensity: intensity?.value || undefined, rawOutput, toolsConfig };
  }
  kind.addEventListener("change", draw);
  draw();
  return { element: [field("Compression", kind), details], read };
}

function routingEditor(given, upstreams) {
  const list = h("div.stack.tight");

  function addTarget(target) {
    const upstream = select(
      [["", "Default"], ...new Set([...upstreams, target.upstream].filter(Boolean))],
      target.upstream,
    );
    const model = h("input", { placeholder: "As requested", spellcheck: "false", value: target.model });
    const remove = button("Remove", () => {
      row.remove();
      add.focus();
    });
    const row = h("div.target", field("Upstream", upstream), field("Model", model), remove);
    list.append(row);
    return upstream;
  }
  function read() {
    const targets = [...list.children].map((row) => ({
      upstream: row.querySelector("select").value || undefined,
      model: row.querySelector("input").value.trim() || undefined,
    }));
    return targets.length ? { targets } : null;
  }
  const add = button("Add a target", () => addTarget({}).focus(), "small");
  given.forEach(addTarget);
  const hint = h("p.hint", "Targets are tried in order. Upstreams get their names in the config file.");
  return { element: h("div.stack.tight", h("div", h("h3", "Route"), hint), list, h("div", add)), read };
}
