// Tries a mode on pasted text, and shows before and after side by side.

import { api, settingsSchema } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { sideBySide } from "./comparison.js";
import { resultsTable, techniques } from "./results.js";
import { button, empty, field, form, notice, page, parsedJson, select, showIn, textarea } from "./widgets.js";

const KINDS = { output: "A command's output", reply: "An assistant's reply", messages: "A request, in any API (JSON)" };
const AS_IN_SETTINGS = "auto";
const LIKE_A_REQUEST = /^\s*[[{].*"role"\s*:/s;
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
  const modes = (await settingsSchema()).properties.defaultMode.enum;
  const mode = select([[AS_IN_SETTINGS, "As in Settings"], ...modes], "stacked");
  const text = textarea({ rows: 8, required: true, oninput: pasted });
  const advice = "Paste some output or a request and press Compress, or try the example.";
  const [result, staleness] = [h("div.stack", empty("Nothing tried yet", advice)), h("div.stack")];
  let [wasTried, modeWasChosen] = [false, false];

  function pasted() {
    const isRequest = kind.value === "output" && !command.value && LIKE_A_REQUEST.test(text.value.slice(0, 1e5));
    if (isRequest) kind.value = "messages";
    if (isRequest) kindChanged();
    text.toggleAttribute("data-draft", text.value !== "");
  }
  function kindChanged() {
    command.disabled = kind.value !== "output";
    if (!modeWasChosen) mode.value = kind.value === "messages" ? AS_IN_SETTINGS : "stacked";
  }
  async function compress() {
    wasTried = true;
    fill(staleness);
    const [messages, isOneResult] = [messagesOf(kind.value, command.value.trim(), text.value), kind.value === "output"];
    const tried = (mode) => api("/compression/preview", "POST", { mode, messages });
    const [preview, asProxy, { enabled }] = await Promise.all([
      tried(mode.value),
      mode.value !== AS_IN_SETTINGS && tried(AS_IN_SETTINGS),
      api("/settings/compression"),
    ]);
    // The preview's own totals include the call that we made up.
    return [unlikeProxy(preview, asProxy, enabled), compared(preview, (isOneResult && preview.results[0]) || preview)];
  }
  function tryExample() {
    [kind.value, command.value, text.value] = ["output", "pytest -v", EXAMPLE];
    kindChanged();
    pasted();
    inputs.requestSubmit();
  }
  const again = () => wasTried && text.value && showIn(result, () => compress());
  const inputs = form(
    result,
    compress,
    h("div.trial", field("Kind", kind), field("Command", command), field("Mode", mode)),
    field("Text", text),
    h("div.row", h("button.primary", "Compress"), button("Try an example", tryExample)),
  );
  kind.addEventListener("change", kindChanged);
  mode.addEventListener("change", () => {
    modeWasChosen = true;
    again();
  });
  inputs.addEventListener("input", () =>
    fill(staleness, wasTried && notice("warn", "The result below is from before this change. Press Compress.")),
  );
  const lead = "See what your settings and filters make of a text. Nothing goes to a provider.";
  const view = page("Playground", lead, null, h("div.card", inputs), staleness, result);
  view.addEventListener("return", again); // the settings may have changed
  return view;
}

function unlikeProxy(preview, asProxy, enabled) {
  if (!enabled) return notice("warn", "Compression is off in Settings, so the proxy would remove nothing.");
  if (!asProxy || asProxy.tokensSaved === preview.tokensSaved) return null;
  const removed = counted(asProxy.tokensSaved, "token");
  return notice(
    "plain",
    `As a whole request, your settings would give this the mode ${asProxy.mode} and remove ${removed}.`,
  );
}

function messagesOf(kind, command, content) {
  if (kind === "reply") return [{ role: "assistant", content }];
  if (kind === "messages") return parsedJson(content, "Text");
  const call = { id: "trial", type: "function", function: { name: "bash", arguments: JSON.stringify({ command }) } };
  const result = { role: "tool", tool_call_id: call.id, content };
  return command ? [{ role: "assistant", tool_calls: [call] }, result] : [result];
}

function compared(preview, counts) {
  const { original, compressed, tokensSaved, results, mode } = preview;
  const verdict = tokensSaved
    ? `${number(tokensSaved)} tokens removed (${percent((100 * tokensSaved) / counts.originalTokens)})`
    : "Nothing was removed";
  return [
    h(
      "div.card",
      h("h2", { role: "status" }, verdict),
      results.length ? resultsTable(results, mode) : h("p.hint", techniques(preview.techniquesUsed)),
    ),
    sideBySide(original, compressed, counts),
  ];
}
