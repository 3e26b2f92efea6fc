// The parts that several views share.

import { fill, h, newId } from "./dom.js";

const MOST_NARROW_COLUMNS = 4;
const LONG_WORD = /\S{24}/; // it may break anywhere, so that it pushes no column out of sight

/** Our own sentences, in which backticks mark code. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const button = (text, onclick, tone = "plain") => h(`button.${tone}`, { type: "button", onclick }, text);
export const output = (label, ...text) => h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);
export const notice = (tone, ...text) => h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, text);
export const empty = (heading, advice) => h("div.empty", h("h2", heading), h("p", prose(advice)));

export const link = (text, href) => h("a", { href }, text);
export const nothing = (text) => h("p.nothing", prose(text));
export const hint = (text) => h("p.hint", prose(text));
export const explained = (name, explanation) => [name, h("p.hint", explanation)];
export const meter = (part, whole, kind = "gain") =>
  h("div.meter", h(`div.${kind}`, { style: { width: `${(100 * Math.max(part, 0)) / (whole || 1)}%` } }));

/** `pairs` holds [term, value]; falsy entries are left out. */
export const facts = (pairs, selector = "dl") =>
  h(
    selector,
    pairs.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value))),
  );

export function figure(heading, value, aside, explanation) {
  const headline = h("p.headline", h("strong", value), " ", aside);
  return h("section.card", { "aria-label": heading }, h("h2", heading), headline, h("p.hint", explanation));
}

export function page(heading, lead, actions, ...content) {
  const titles = h("div", h("h1", { tabindex: -1 }, heading), h("p", prose(lead)));
  return h("div.page", h("div.page-head", titles, h("div.row", actions)), content);
}

export function card(heading, actions, ...content) {
  return h("section.card", { "aria-label": heading }, h("div.card-head", h("h2", heading), actions), content);
}

export function field(label, control, advice = "") {
  control.id = newId();
  const help = advice && h("p.hint", { id: newId() }, prose(advice));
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

/** A heading that starts with ">" marks a column of figures. */
export function tableRow(headings, parts, selector = "tr") {
  function cell(part, at) {
    const made = h(headings[at][0] === ">" ? "td.figure" : "td", { "data-label": headings[at].replace(">", "") }, part);
    made.classList.toggle("long", LONG_WORD.test(made.textContent));
    return made;
  }
  return h(selector, parts.map(cell));
}

/** A row is a list of cells, or a finished `tr`. On a narrow screen, a row of many columns wraps, with labels. */
export function table(label, headings, rows) {
  const head = headings.map((text) => h(text[0] === ">" ? "th.figure" : "th", { scope: "col" }, text.replace(">", "")));
  const body = rows.map((row) => (Array.isArray(row) ? tableRow(headings, row) : row));
  const selector = headings.filter(Boolean).length > MOST_NARROW_COLUMNS ? "table.wrapping" : "table";
  return h("div.scroll", h(selector, { "aria-label": label }, h("thead", h("tr", head)), h("tbody", body)));
}

/** Steps through pages. `trail` holds the cursors that led here, and `next` is null on the last page. */
export function pager(trail, next, [back, forth], reload) {
  if (!trail.length && next === null) return null;
  const step = (text, isOpen, move) =>
    h("button.small", { type: "button", disabled: !isOpen, onclick: () => reload(move()) }, text);
  const { length } = trail;
  return h(
    "div.row.end.pager",
    h("span.hint", `Page ${length + 1}`),
    step(back, length > 0, () => (trail.length = length - 1)),
    step(forth, next !== null, () => (trail[length] = next)),
  );
}

const latest = new WeakMap();

/** Put what `work` returns, or its error, into `place`. A slow answer never replaces a later one. */
export async function showIn(place, work) {
  latest.set(place, work);
  place.setAttribute("aria-busy", "true");
  const content = await (async () => work())().catch((error) => notice("bad", prose(error.message)));
  if (latest.get(place) !== work) return;
  place.removeAttribute("aria-busy");
  fill(place, content);
}

/** `work`, made to ignore calls while one is under way, as on a double click. */
export function oneAtATime(work) {
  let running;
  return (...given) => (running ??= Promise.resolve(work(...given)).finally(() => (running = undefined)));
}

/** A form that reports in `place`. */
export function form(place, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    showIn(place, () => submit());
  };
  return h("form", { onsubmit }, content);
}

/** A dialog that closes once `save` has succeeded. */
export function formDialog(heading, save, ...fields) {
  const status = h("div.stack");
  const actions = [button("Cancel", () => dialog.close()), h("button.primary", "Save")];
  const submit = oneAtATime(() => save(() => dialog.close()));
  const dialog = modal(heading, form(status, submit, fields, status, h("div.row.end", actions)));
}

function modal(heading, ...content) {
  const dialog = h("dialog", { "aria-label": heading, onclose: () => dialog.remove() }, h("h2", heading), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function infoDialog(heading, ...content) {
  const close = button("Close", () => dialog.close());
  const dialog = modal(heading, content, h("div.row.end", close));
  return dialog;
}

export function confirmed(question, consequence, verb) {
  const choices = [button("Cancel", () => dialog.close()), button(verb, () => dialog.close("yes"), "danger")];
  const dialog = modal(question, h("p", prose(consequence)), h("div.row.end", choices));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
