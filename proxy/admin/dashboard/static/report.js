// The frame of the two views of the analytics report, and what they say when it has no figures.

import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, moment, number } from "./format.js";
import { live } from "./live.js";
import { inPeriod, periodChoice } from "./periods.js";
import { button, card, empty, link, notice, page, segments } from "./widgets.js";

const FAILURES = { 0: "no reply", broken: "cut off", 401: "401, the key was refused", 429: "429, a rate limit" };

export async function reportPage(heading, lead, draw) {
  const [content, reload] = await live(read, ({ report, latest, url }) => {
    if (!latest && !report.totalRequests) return noTraffic("No requests yet", url);
    if (!report.totalRequests) return empty("No requests in this period", `The latest was on ${moment(latest.at)}.`);
    if (report.failedRequests === report.totalRequests && !report.money) return allFailed(report, latest);
    return draw(report);
  });
  return page(heading, lead, [periodChoice(reload), button("Refresh", reload)], content);
}

async function read() {
  const report = await inPeriod("/analytics/compression");
  if (report.totalRequests > report.failedRequests) return { report };
  const [latest] = (await api("/analytics/requests?limit=1")).requests;
  return { report, latest, url: await proxyUrl() };
}

let knownUrl;

/** This page's origin, unless it is `tersely dashboard` that serves it, which relays nothing. */
export async function proxyUrl() {
  const { url } = await api("/status");
  return (knownUrl ??= (await fetch("/healthz")).ok ? location.origin : url);
}

export const noTraffic = (heading, url) =>
  empty(
    heading,
    "Run an agent as in `tersely wrap claude`. Or, with `tersely serve` running, set " +
      `\`OPENAI_BASE_URL=${url}/v1\` or \`ANTHROPIC_BASE_URL=${url}\`.`,
  );

function allFailed({ byStatus, totalRequests }, latest) {
  const causes = Object.entries(byStatus).map(([status, count]) => `${number(count)} × ${FAILURES[status] ?? status}`);
  return notice(
    "bad",
    h("strong", `${totalRequests > 1 ? `All ${counted(totalRequests, "request")}` : "The one request"} failed: `),
    `${causes.join("; ")}. `,
    latest?.problem && `The latest: ${latest.problem}. `,
    link("See the requests", "#requests"),
  );
}

const choices = new Map();

/** A card whose content `draw` makes for the option that is chosen. The choice outlasts a reload of the figures. */
export function switchingCard(heading, options, draw) {
  const chosen = choices.get(heading) ?? Object.keys(options)[0];
  const content = h("div", draw(chosen));
  const choose = (value) => {
    choices.set(heading, value);
    fill(content, draw(value));
  };
  return card(heading, segments(heading, options, chosen, choose), content);
}
