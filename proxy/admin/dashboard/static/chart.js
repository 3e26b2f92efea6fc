// A bar chart in plain elements, so that it follows the page's width and colours. Bars may go below zero.

import { fill, h } from "./dom.js";
import { sum } from "./format.js";

const MOST_LABELS = 6;

/** Each point is `{label, parts, description}`. `kinds` names the parts, from the bottom up, by their CSS class. */
export function barChart(label, kinds, points, formatTick) {
  const ends = (point, side) => sum(Object.values(point.parts).map((value) => side(value, 0)));
  const ticks = ticksFor(points.flatMap((point) => [ends(point, Math.max), ends(point, Math.min)]));
  const height = (value) => `${(100 * value) / (ticks.at(-1) - ticks[0])}%`;
  const level = (value) => height(value - ticks[0]);
  function bars({ parts }) {
    let top = 0;
    return Object.keys(kinds)
      .filter((kind) => parts[kind])
      .map((kind) => {
        const bottom = parts[kind] < 0 ? parts[kind] : top;
        top += Math.max(parts[kind], 0);
        return h(`div.${kind}`, { style: { bottom: level(bottom), height: height(Math.abs(parts[kind])) } });
      });
  }
  const labelEvery = Math.ceil(points.length / MOST_LABELS);
  const columns = points.map((point, at) =>
    h(
      "div.column",
      { onpointerenter: () => choose(at) },
      bars(point),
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
  choose(points.findLastIndex((point) => Object.values(point.parts).some(Boolean)));

  const lines = ticks.map((tick) => h("div.tick", { style: { bottom: level(tick) } }, h("span", formatTick(tick))));
  const attributes = { tabindex: 0, role: "group", "aria-label": `${label}; arrow keys move through it`, onkeydown };
  const shown = Object.entries(kinds).filter(([kind]) => points.some((point) => point.parts[kind]));
  const legend = shown.map(([kind, text]) => h("span", h(`i.${kind}`), text));
  const plot = h("div.chart", attributes, h("div.plot", { "aria-hidden": "true" }, lines, columns));
  return h("div.charted", h("p.legend", legend), readout, plot);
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
