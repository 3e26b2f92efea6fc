// What became of tool results, in plain words. A code that is not listed is shown as it is.

import { h } from "./dom.js";
import { number } from "./format.js";
import { badge, table } from "./widgets.js";

const UNFILTERED_MODES = ["lite", "standard"];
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
  unrecognised: "No filter knew the output.",
  "too-large": "It is too large to rewrite.",
  "for-program": "A program reads it, and not the model.",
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
  "rtk-tracebacks": "repeated tracebacks stated once",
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

/** `actions` gives the buttons of the result at a position. */
export function resultsTable(results, mode, actions = () => null) {
  const rows = results.map((result, at) => [
    h("code", result.program || result.tool || "unknown"),
    h("div.row", outcome(result, mode), actions(result, at)),
    number(result.originalTokens),
    number(result.compressedTokens),
  ]);
  return table("Tool results", ["Result of", "What happened", ">Tokens before", ">After"], rows);
}

function outcome(result, mode) {
  if (result.skipped) return [badge("Sent whole"), h("span", whyWhole(result, mode))];
  const what = techniques(result.techniques) || "as it was sent before";
  return [wasFiltered(result) ? badge(result.filter, "good") : badge("Shortened", "good"), h("span", what)];
}

/** Where filters ran, even output that none knew has the fallback's name. */
function whyWhole({ skipped, filter }, mode) {
  if (skipped !== "unrecognised" || filter) return reason(skipped);
  const cause = UNFILTERED_MODES.includes(mode) ? `The mode ${mode} runs no filter` : "No filter ran on it";
  return `${cause}, and nothing in it could be said in fewer tokens.`;
}
