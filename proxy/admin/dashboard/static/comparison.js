// A text beside what was made of it, and the retained texts of a request's results.

import { api } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { button, card, hint, infoDialog, notice, output, showIn } from "./widgets.js";

export const compareButton = (request, result, at) =>
  !result.skipped && button("Compare", () => compare(request, result, at), "small");

function compare(request, result, at) {
  const texts = h("div.stack");
  infoDialog("As it came, and as it was sent", hint("Secrets are redacted."), texts).classList.add("wide");
  showIn(texts, async () => {
    const { original, sent, isCut } = await api(`/analytics/requests/${request.id}/results/${at}`);
    const cut = isCut && notice("warn", "This is only its start: retention stopped at rawOutputMaxBytes.");
    return [cut, sideBySide(original, sent, result)];
  });
}

export function sideBySide(before, after, { originalTokens, compressedTokens }) {
  const side = (heading, tokens, lines) =>
    card(heading, h("span.hint", counted(tokens, "token")), output(heading, lines));
  return h(
    "div.pair",
    side("Before", originalTokens, marked(before, after, "del")),
    side("After", compressedTokens, marked(after, before, "ins")),
  );
}

/** `text` in runs of lines, with those that `other` lacks in a `tag`. Counting lines keeps this linear. */
function marked(text, other, tag) {
  const unmatched = new Map();
  for (const line of other.split("\n")) unmatched.set(line, (unmatched.get(line) ?? 0) + 1);
  const runs = [];
  for (const line of text.split("\n")) {
    const isShared = unmatched.get(line) > 0;
    if (isShared) unmatched.set(line, unmatched.get(line) - 1);
    if (runs.at(-1)?.isShared !== isShared) runs.push({ isShared, lines: [] });
    runs.at(-1).lines.push(line);
  }
  return h(
    "div.lines",
    runs.map((run) => h(run.isShared ? "span" : tag, `${run.lines.join("\n")}\n`)),
  );
}
