// One setting's row: its control, what is in force, and what lies below a saved value.

import { controlFor, restore, stateOf } from "./controls.js";
import { fill, h } from "./dom.js";
import { title } from "./format.js";
import { button, field, notice, prose } from "./widgets.js";

const LONGEST_SHOWN = 40;
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const isObject = (value) => value?.constructor === Object;

export class Setting {
  #schema;
  #control;
  #layers;
  #origin = h("div.row.hint.origin");
  #problem = h("div.problem");
  #reset;

  /** `layers` holds the `values` in force, the `saved` part of them, and the `unsaved` ones below that. */
  constructor(schema, path, layers, onReset) {
    [this.#schema, this.path, this.#layers] = [schema, path, layers];
    [this.name, this.label] = [path.join("."), title(path.at(-1))];
    this.#control = controlFor(schema, this.#in("values"), path);
    this.#control.element.setAttribute("name", this.name);
    this.#reset = button("Reset", () => onReset(this), "small");
    this.row = field(this.label, this.#control.element, schema.description);
    this.row.firstChild.append(this.#origin);
    this.row.append(this.#problem);
    this.row.addEventListener("input", () => fill(this.#problem));
    this.#showOrigin();
  }

  get state() {
    return stateOf(this.#control.element);
  }

  set state(state) {
    restore(this.#control.element, state);
  }

  get isChanged() {
    try {
      return !same(this.#control.read(), this.#controlOf("values").read());
    } catch {
      return true; // JSON that is still being typed
    }
  }

  /** What to send. A value that needs no saving is a null, so that the config file applies again. */
  get change() {
    const value = this.#control.read();
    return same(value, this.#controlOf("unsaved").read()) ? null : withRemovals(value, this.#in("saved"));
  }

  mark() {
    this.row.toggleAttribute("data-changed", this.isChanged);
  }

  discard() {
    this.state = stateOf(this.#controlOf("values").element);
    fill(this.#problem);
  }

  /** Shows the new value in force, unless the control holds typing that was not part of `sentState`. */
  adopt(layers, sentState) {
    const isSettled = sentState ? same(this.state, sentState) : !this.isChanged;
    this.#layers = layers;
    if (isSettled) this.discard();
    this.#showOrigin();
  }

  refuse(message) {
    const sentence = message.replace(/^\S+?(?:\.(\d+)\S*)?: /, (_, at) => (at ? `Entry ${Number(at) + 1}: ` : ""));
    fill(this.#problem, notice("bad", prose(sentence[0].toUpperCase() + sentence.slice(1))));
    this.#control.element.focus({ preventScroll: true });
    this.row.scrollIntoView({ block: "center" });
  }

  #in(layer) {
    return this.path.reduce((object, name) => object?.[name], this.#layers[layer]);
  }

  #controlOf(layer) {
    return controlFor(this.#schema, this.#in(layer), this.path);
  }

  #showOrigin() {
    const below = this.#in("unsaved");
    const text =
      typeof below === "object" ? JSON.stringify(below) : ({ true: "on", false: "off" }[below] ?? `${below}`);
    const without = text.length <= LONGEST_SHOWN && ["; without that it is ", h("code", text)];
    if (this.#reset === document.activeElement) this.#control.element.focus();
    fill(this.#origin, this.#in("saved") !== undefined && [h("span", "Saved here", without, "."), this.#reset]);
  }
}

/** Objects merge, so a key that was deleted needs a null. */
function withRemovals(value, saved) {
  if (!isObject(value) || !isObject(saved)) return value;
  const names = Object.keys({ ...saved, ...value });
  return Object.fromEntries(names.map((name) => [name, name in value ? withRemovals(value[name], saved[name]) : null]));
}
