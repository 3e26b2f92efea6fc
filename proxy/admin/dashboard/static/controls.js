// A form control for a value of any JSON Schema type: `{element, read}`.

import { h } from "./dom.js";
import { title } from "./format.js";
import { parsedJson, select, textarea } from "./widgets.js";

export function controlFor(schema, value, path) {
  if (schema.type === "boolean") return toggle(value);
  if (schema.enum) return plain(select(schema.enum, value));
  if (schema.type === "integer" || schema.type === "number") return numeric(schema, value);
  if (schema.type === "string") return plain(h("input", { value }));
  if (schema.items?.enum) return several(schema.items.enum, value, title(path.at(-1)));
  if (schema.items?.type === "string") return lines(value);
  return json(value, path.join("."));
}

/** What a control holds as it was typed, valid or not. */
export const stateOf = (element) => inputsOf(element).map((input) => input[heldIn(input)]);

export function restore(element, state) {
  inputsOf(element).forEach((input, at) => (input[heldIn(input)] = state[at]));
}

const inputsOf = (element) => (element.matches("div") ? [...element.querySelectorAll("input")] : [element]);
const heldIn = (input) => (input.type === "checkbox" ? "checked" : "value");

const plain = (element) => ({ element, read: () => element.value });

function toggle(checked) {
  const element = h("input.switch", { type: "checkbox", role: "switch", checked });
  return { element, read: () => element.checked };
}

function numeric({ type, minimum: min, maximum: max }, value) {
  const element = h("input", { type: "number", required: true, min, max, step: type === "integer" ? 1 : "any", value });
  return { element, read: () => element.valueAsNumber };
}

function several(options, chosen, label) {
  const boxes = options.map((option) => h("input", { type: "checkbox", checked: chosen.includes(option) }));
  const element = h(
    "div.row",
    { role: "group", "aria-label": label },
    boxes.map((box, at) => h("label.check", box, options[at])),
  );
  return { element, read: () => options.filter((_, at) => boxes[at].checked) };
}

function lines(items) {
  const element = textarea({
    rows: Math.max(2, items.length),
    placeholder: "One on each line",
    value: items.join("\n"),
  });
  return {
    element,
    read: () =>
      element.value
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
  };
}

function json(value = null, name) {
  const text = Array.isArray(value)
    ? `[\n${value.map((item) => `  ${JSON.stringify(item)}`).join(",\n")}\n]`
    : JSON.stringify(value, null, 2);
  const element = textarea({ rows: text.split("\n").length, value: text });
  element.classList.add("json");
  return { element, read: () => parsedJson(element.value, name) };
}
