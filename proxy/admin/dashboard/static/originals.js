// The retained original of a result.

import { api } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { button, hint, infoDialog, notice, output, showIn } from "./widgets.js";

const LONGEST_CHARACTER = 4; // bytes; a cut never splits one

export const originalButtons = (request, result) =>
  result.rawOutputIds.map((id) => button("Raw output", () => showRaw(id, request), "small"));

function showRaw(id, request) {
  const text = h("div.stack");
  const advice = hint(`The original, with secrets redacted. In a terminal: \`tersely raw ${id}\``);
  infoDialog("Raw output", advice, text).classList.add("wide");
  showIn(text, async () => {
    const [original, limit] = await Promise.all([api(`/context/rtk/raw-output/${id}`), limitFor(request)]);
    const { bytes } = request.stats.rtkRawOutputPointers.find((pointer) => pointer.id === id);
    const isCut = bytes <= limit && bytes > limit - LONGEST_CHARACTER;
    const cut = `This is only its start: retention stops at ${counted(limit, "byte")}.`;
    return [isCut && notice("warn", cut), output("Original", original)];
  });
}

async function limitFor({ combo }) {
  const [config, { combos }] = await Promise.all([api("/context/rtk/config"), api("/combos")]);
  const own = combos.find((each) => each.combo === combo)?.compression;
  return own?.rawOutput?.maxBytes ?? own?.rtkConfig?.rawOutputMaxBytes ?? config.rawOutputMaxBytes;
}
