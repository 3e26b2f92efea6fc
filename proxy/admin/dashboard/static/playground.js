// Tries a mode on pasted text, and shows before and after side by side.

import { api, settingsSchema } from "./api.js";
import { h } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { resultsTable, techniques } from "./results.js";
import { button, card, empty, field, form, output, page, parsedJson, select, textarea } from "./widgets.js";

const KINDS = { output: "A command's output", reply: "An assistant's reply", messages: "Chat messages (JSON)" };
const EXAMPLE = [
  "===================== test session starts ======================",
  "collected 25 items",
  "",
  ...Array.from(
    { length: 24 },
    (_, at) => `${`tests/test_cart.py::test_total[${at}] PASSED`.padEnd(48)}[${`${4 * at + 4}`.padStart(3)}%]`,
  ),
  "tests/test_cart.py::test_discount FAILED        [100%]",
  "",
  "=========================== FAILURES ===========================",
  "________________________ test_discount _________________________",
  ">       assert total([50, 50], discount=0.1) == 90",
  "E       assert 100 == 90",
  "",
  "tests/test_cart.py:31: AssertionError",
  "================= 1 failed, 24 passed in 0.08s =================",
].join("\n");

export async function playground() {
  const kind = select(Object.entries(KINDS));
  const command = h("input.mono", { placeholder: "pytest -v", spellcheck: "false" });
  const mode = select((await settingsSchema()).properties.defaultMode.enum, "stacked");
  const text = textarea({
    rows: 8,
    required: true,
    oninput: () => text.toggleAttribute("data-draft", text.value !== ""),
  });
  const result = h(
    "div.stack",
    empty("Nothing tried yet", "Paste some output and press Compress, or try the example."),
  );
  kind.addEventListener("change", () => (command.disabled = kind.value !== "output"));

  async function compress() {
    const messages = messagesOf(kind.value, command.value.trim(), text.value);
    const isOneResult = kind.value === "output";
    const preview = await api("/compression/preview", "POST", { mode: mode.value, messages });
    // The preview's own totals include the call that we made up.
    return compared(preview, (isOneResult && preview.newResults[0]) || preview);
  }
  function tryExample() {
    [kind.value, command.value, command.disabled, text.value] = ["output", "pytest -v", false, EXAMPLE];
    text.toggleAttribute("data-draft", true);
    inputs.requestSubmit();
  }
  const inputs = form(
    result,
    compress,
    h("div.trial", field("Kind", kind), field("Command", command), field("Mode", mode)),
    field("Text", text),
    h("div.row", h("button.primary", "Compress"), button("Try an example", tryExample)),
  );
  const lead = "See what your settings and filters make of a text. Nothing goes to a provider.";
  return page("Playground", lead, null, h("div.card", inputs), result);
}

function messagesOf(kind, command, content) {
  if (kind === "reply") return [{ role: "assistant", content }];
  if (kind === "messages") {
    const body = parsedJson(content, "messages");
    return body?.messages ?? body;
  }
  const call = { id: "trial", type: "function", function: { name: "bash", arguments: JSON.stringify({ command }) } };
  const result = { role: "tool", tool_call_id: call.id, content };
  return command ? [{ role: "assistant", tool_calls: [call] }, result] : [result];
}

function compared(preview, { originalTokens, compressedTokens }) {
  const { original, compressed, tokensSaved, newResults } = preview;
  const side = (heading, tokens, lines) =>
    card(heading, h("span.hint", counted(tokens, "token")), output(heading, lines));
  const verdict = tokensSaved
    ? `${number(tokensSaved)} tokens removed (${percent((100 * tokensSaved) / originalTokens)})`
    : "Nothing was removed";
  return [
    h(
      "div.card",
      h("h2", { role: "status" }, verdict),
      newResults.length ? resultsTable(newResults) : h("p.hint", techniques(preview.techniquesUsed)),
    ),
    h(
      "div.pair",
      side("Before", originalTokens, marked(original, compressed, "del")),
      side("After", compressedTokens, marked(compressed, original, "ins")),
    ),
  ];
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
