// The parts that several views share.

import { fill, h, newId } from "./dom.js";

/** Our own sentences, in which backticks mark code. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const button = (text, onclick, tone = "plain") => h(`button.${tone}`, { type: "button", onclick }, text);
export const output = (label, ...text) => h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);
export const notice = (tone, ...text) => h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, text);
export const empty = (heading, advice) => h("div.empty", h("h2", heading), h("p", prose(advice)));

export const noTraffic = (heading) =>
  empty(
    heading,
    "Run an agent through tersely, as in `tersely wrap claude`, or point its base URL at `tersely serve`.",
  );

export function page(heading, lead, actions, ...content) {
  const titles = h("div", h("h1", { tabindex: -1 }, heading), h("p", prose(lead)));
  return h("div.page", h("div.page-head", titles, h("div.row", actions)), content);
}

export function card(heading, actions, ...content) {
  return h("section.card", { "aria-label": heading }, h("div.card-head", h("h2", heading), actions), content);
}

export function field(label, control, hint = "") {
  control.id = newId();
  const help = hint && h("p.hint", { id: newId() }, prose(hint));
  if (help) control.setAttribute("aria-describedby", help.id);
  const named = control.matches("[role=group]") ? h("span.label", label) : h("label", { for: control.id }, label);
  return h("div.field", h("div", named, help), control);
}

/** `options` is a list of values, or of [value, label]. */
export function select(options, chosen) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

export const textarea = (attributes) => h("textarea", { spellcheck: "false", wrap: "off", ...attributes });

export function parsedJson(text, what) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${what}: not valid JSON: ${error.message}`);
  }
}

/** Radio buttons that look like tabs, and so come with arrow keys. */
export function segments(label, options, chosen, onchange) {
  const name = newId();
  const radio = (value) =>
    h("input", { type: "radio", name, checked: value === chosen, onchange: () => onchange(value) });
  const choices = Object.entries(options).map(([value, text]) => h("label", radio(value), h("span", text)));
  return h("div.segments", { role: "radiogroup", "aria-label": label }, choices);
}

/** A heading that starts with ">" marks a column of figures. A row is a list of cells, or a finished `tr`. */
export function table(label, headings, rows) {
  const cell = (tag, at) => (headings[at].startsWith(">") ? `${tag}.figure` : tag);
  const head = headings.map((text, at) => h(cell("th", at), { scope: "col" }, text.replace(">", "")));
  const body = rows.map((row) =>
    Array.isArray(row)
      ? h(
          "tr",
          row.map((part, at) => h(cell("td", at), part)),
        )
      : row,
  );
  return h("div.scroll", h("table", { "aria-label": label }, h("thead", h("tr", head)), h("tbody", body)));
}

const latest = new WeakMap();

/** Put what `work` returns, or its error, into `place`. A slow answer never replaces a later one. */
export async function showIn(place, work) {
  latest.set(place, work);
  place.setAttribute("aria-busy", "true");
  const content = await (async () => work())().catch((error) => notice("bad", error.message));
  if (latest.get(place) !== work) return;
  place.removeAttribute("aria-busy");
  fill(place, content);
}

/** A form that reports in `place`. */
export function form(place, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    showIn(place, () => submit());
  };
  return h("form", { onsubmit }, content);
}

export function modal(heading, ...content) {
  const dialog = h("dialog", { "aria-label": heading, onclose: () => dialog.remove() }, h("h2", heading), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function confirmed(question, consequence, verb) {
  const choices = [button("Cancel", () => dialog.close()), button(verb, () => dialog.close("yes"), "danger")];
  const dialog = modal(question, h("p", prose(consequence)), h("div.row.end", choices));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
