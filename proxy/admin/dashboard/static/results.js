// What became of tool results, in plain words. A code that is not listed is shown as it is.

import { api } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { badge, button, modal, output, showIn, table } from "./widgets.js";

const REASONS = {
  "mode-off": "Compression was off.",
  excluded: "The settings exclude this tool or command.",
  "raw-requested": "The command asked for raw output.",
  "asked-again": "The agent asked again after a shortened result, so it got all of it.",
  instructions: "These are instructions, which are never changed.",
  "too-large": "It is too large to be rewritten.",
  "for-program": "A program reads it, and not the model.",
  "too-short": "It is too short to gain anything.",
  "source-kept-exact": "Source code and diffs stay exact.",
  "no-gain": "Nothing in it could be dropped or said in fewer tokens.",
  unrecognised: "No filter of this mode knew the output.",
  "stage-failed": "A stage failed, so the original was sent.",
  "signed-history": "Signed reasoning follows it, so it must stay as it was first sent.",
  "signed-history-not-aged": "Older results were not outlined, because signed reasoning follows them.",
};

const TECHNIQUES = {
  "rtk-filter": "noise dropped",
  "rtk-dedup": "repeated lines folded",
  "rtk-grouping": "similar lines grouped",
  "rtk-truncate": "capped in length",
  "rtk-code-strip": "comments removed",
  "rtk-gutter": "line numbers thinned",
  "fold-numbers": "line numbers thinned",
  caveman: "prose condensed",
  aging: "replaced by an outline",
  "fold-envelope": "wrapper unescaped",
  "fold-terminal": "terminal codes removed",
  "fold-json": "JSON minified",
  "fold-gutter": "line numbers unpadded",
  "fold-reference": "lines already sent replaced by a reference",
  "fold-table": "table unpadded",
  "fold-search": "search hits grouped by file",
  "fold-paths": "paths grouped by folder",
  "fold-prefix": "shared prefix stated once",
};

export const reason = (code) => REASONS[code] ?? code;
export const techniques = (codes) => codes.map((code) => TECHNIQUES[code] ?? code).join(", ");
export const wasFiltered = (result) => result.filter && result.techniques.some((code) => code.startsWith("rtk"));

export function resultsTable(results) {
  const rows = results.map((result) => [
    h("code", result.program || result.tool || "unknown"),
    h(
      "div.row",
      outcome(result),
      result.rawOutputIds.map((id) => button("Raw output", () => showRaw(id), "small")),
    ),
    number(result.originalTokens),
    number(result.compressedTokens),
  ]);
  return table("Tool results", ["Result of", "What happened", ">Tokens before", ">After"], rows);
}

function outcome(result) {
  if (result.skipped) return [badge("Left alone"), h("span", reason(result.skipped))];
  const what = techniques(result.techniques) || "as it was sent before";
  return [wasFiltered(result) ? badge(result.filter, "good") : badge("Shortened", "good"), h("span", what)];
}

function showRaw(id) {
  const text = h("div");
  const hint = h("p.hint", "The original, with secrets redacted. In a terminal: ", h("code", `tersely raw ${id}`));
  const dialog = modal(
    "Raw output",
    hint,
    text,
    h(
      "div.row.end",
      button("Close", () => dialog.close()),
    ),
  );
  dialog.classList.add("wide");
  showIn(text, async () => output("Original", await api(`/context/rtk/raw-output/${id}`)));
}
