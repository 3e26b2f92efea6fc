// Validates a pasted or uploaded TOML filter file, and installs it.

import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { button, card, confirmed, field, form, notice, oneAtATime, output, showIn, textarea } from "./widgets.js";

const MOST_BYTES = 1 << 20;
const PLACEHOLDER = `schema_version = 1

[filters.my-build]
match_command = "^my-build"
strip_lines_matching = ["^compiling "]`;

export function importer(onInstalled) {
  const report = h("div.stack.tight");
  const toml = textarea({ rows: 12, required: true, placeholder: PLACEHOLDER, oninput: edited });
  const file = h("input", { type: "file", accept: ".toml", onchange: () => showIn(report, () => upload()) });
  const send = (action, content, overwrite = false) =>
    api("/context/rtk/import", "POST", { action, content, overwrite });
  const validate = async () => reported(await send("validate", toml.value));

  function edited() {
    toml.toggleAttribute("data-draft", toml.value !== "");
    fill(report);
  }
  async function upload() {
    const [chosen] = file.files;
    file.value = ""; // so that the same file can be chosen again after an edit
    toml.value = await textOf(chosen);
    edited();
    return validate();
  }
  const install = oneAtATime(async () => {
    const content = toml.value;
    const checked = await send("validate", content);
    if (!checked.passed) return reported(checked);
    const installed = await send("add", content).catch(async (error) => {
      if (error.status !== 409) throw error;
      const consequence =
        "One of these has the id of another that is installed. The old file is kept as `filters.toml.bak`.";
      return (await confirmed("Replace the installed filter?", consequence, "Replace")) && send("add", content, true);
    });
    if (!installed) return notice("warn", "Nothing was changed: the installed filter stays.");
    toml.removeAttribute("data-draft");
    await onInstalled();
    return reported(installed);
  });

  const installer = button("Install", () => toml.reportValidity() && showIn(report, () => install()), "primary");
  const fields = [
    field("Paste TOML", toml),
    field("Or upload a file", file),
    h("div.row", h("button", "Validate"), installer),
  ];
  return card("Add your own", null, h("div.stack", form(report, validate, fields), report));
}

async function textOf(file) {
  if (file.size > MOST_BYTES) throw new Error(`${file.name}: a filter file may hold 1 MiB at most.`);
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name}: the file is not UTF-8.`);
  }
}

function reported({ passed, filters, outcomes, warnings, filtersWithoutTests, installedPath }) {
  const failing = outcomes.filter((outcome) => !outcome.passed);
  const tally = `${counted(filters.length, "filter")}, ${outcomes.length - failing.length} of ${counted(outcomes.length, "test")} passed.`;
  const verdict = installedPath ? "Installed" : passed ? "Valid" : "Cannot be installed";
  return [
    notice(passed ? "good" : "bad", h("strong", `${verdict}: `), tally),
    failing.map(({ filterId, testName, expected, actual }) => [
      h("h3", `${filterId}: ${testName}`),
      Object.entries({ Expected: expected, Actual: actual }).map(([label, text]) => [
        h("p.hint", label),
        output(label, text),
      ]),
    ]),
    warnings.map((warning) => notice("warn", warning)),
    filtersWithoutTests.length > 0 && notice("warn", `Without tests: ${filtersWithoutTests.join(", ")}`),
  ];
}
