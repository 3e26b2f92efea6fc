// A bar chart in plain elements, so that it follows the page's width and colours. Bars may go below zero.

import { fill, h } from "./dom.js";

const MOST_LABELS = 6;

/** Each point is `{label, value, whole?, description}`; `whole` is drawn pale behind `value`. */
export function barChart(label, points, formatTick) {
  const ticks = ticksFor(points.flatMap((point) => [point.value, point.whole ?? 0]));
  const height = (value) => `${(100 * value) / (ticks.at(-1) - ticks[0])}%`;
  const level = (value) => height(value - ticks[0]);
  const bar = (kind, value) =>
    value ? h(`div.${kind}`, { style: { bottom: level(Math.min(value, 0)), height: height(Math.abs(value)) } }) : null;
  const labelEvery = Math.ceil(points.length / MOST_LABELS);
  const columns = points.map((point, at) =>
    h(
      "div.column",
      { onpointerenter: () => choose(at) },
      bar("whole", point.whole),
      bar(point.value < 0 ? "loss" : "gain", point.value),
      at % labelEvery === Math.floor(labelEvery / 2) && h("span", point.label),
    ),
  );

  const readout = h("p.readout", { "aria-live": "polite" });
  let chosen = 0;
  function choose(at) {
    columns[chosen].classList.remove("chosen");
    chosen = Math.max(0, Math.min(at, points.length - 1));
    columns[chosen].classList.add("chosen");
    fill(readout, h("strong", points[chosen].label), " ", points[chosen].description);
  }
  function onkeydown(event) {
    const at = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: points.length - 1 }[event.key];
    if (at === undefined) return;
    event.preventDefault();
    choose(at);
  }
  choose(points.findLastIndex((point) => point.value || point.whole));

  const lines = ticks.map((tick) => h("div.tick", { style: { bottom: level(tick) } }, h("span", formatTick(tick))));
  const attributes = { tabindex: 0, role: "group", "aria-label": `${label}; arrow keys move through it`, onkeydown };
  return [readout, h("div.chart", attributes, h("div.plot", { "aria-hidden": "true" }, lines, columns))];
}

/** Round values that take in zero and all of `values`. */
function ticksFor(values) {
  const low = Math.min(0, ...values);
  const high = Math.max(0, ...values) || (low ? 0 : 4);
  const rough = (high - low) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((multiple) => multiple * unit >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, at) => (first + at) * step);
}
