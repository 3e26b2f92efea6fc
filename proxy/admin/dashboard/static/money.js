// Money as every view shows it, and the words for its causes and levers.

import { dollars, percent } from "./format.js";
import { figure } from "./widgets.js";

export const CAUSES = {
  history: ["History", "Earlier messages, sent again each turn"],
  newText: ["New text", "Messages and results, the first time"],
  promptAndTools: ["Prompt and tools", "The system prompt and tool definitions"],
  output: ["Output", "The model's replies"],
  expiredCache: ["Expired cache", "Written again after a pause"],
  brokenCache: ["Broken cache", "Written again after a change"],
  refreshes: ["Refreshes", "tersely's own, to keep the cache warm"],
};

export const LEVERS = {
  text: ["Shorter text", "Tool results in fewer tokens"],
  tools: ["Hidden tools", "Definitions that were left out"],
  marks: ["Cache marks", "For clients that send none"],
  lifetime: ["Longer lifetime", "An hour's cache, where pauses pay for it"],
  refreshes: ["Refreshes", "A cache kept warm through a pause"],
};

const MISSES = {
  pause: ["A pause", "The cache entry lapsed"],
  tools: ["Changed tools", "Connect MCP servers before you begin"],
  "system-prompt": ["A changed system prompt", "Keep changing text out of it"],
  model: ["Another model", "Switch between conversations"],
  "edited-message": ["An edited message", "The client changed or cleared earlier text"],
  compaction: ["A compaction", "A summary replaced the history"],
  tersely: ["A change by tersely", "New settings, or a checkpoint"],
  unknown: ["An unknown cause", "Nothing changed that tersely can see"],
};

export const missWords = (cause) => MISSES[cause] ?? [cause, ""];

export const MONEY_HEADINGS = [">Spent", ">Saved", ">Of invoice"];
export const moneyCells = (money) =>
  money ? [dollars(money.spent), dollars(money.saved), percent(money.savedPct)] : ["unknown", "–", "–"];

/** `leftOut` says which requests the figures lack. */
export function moneyFigures(money, leftOut = "") {
  const prices = money?.atListPrices ? "At list prices: a subscription paid some or all of it. " : "";
  const spent = figure(
    "Spent",
    dollars(money?.spent ?? null),
    "",
    prices + leftOut || "As the provider stated its usage.",
  );
  if (!money) return [spent];
  const after =
    money.saved < 0 ? "tersely cost more than it saved." : "Against going direct, after tersely's own costs.";
  return [spent, figure("Saved", dollars(money.saved), `${percent(money.savedPct)} of the invoice`, after)];
}
