// Figures as text.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;

export const number = formatter({});
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const percent = (value) => `${value.toFixed(1)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const date = (seconds, options) =>
  new Date(seconds * 1000).toLocaleString("en-US", { hourCycle: "h23", ...options });

const cents = formatter({ style: "currency", currency: "USD" });
const smallChange = formatter({ style: "currency", currency: "USD", maximumFractionDigits: 4 });
export const dollars = (amount) =>
  amount === null ? "unknown" : (Math.abs(amount) < 0.1 ? smallChange : cents)(amount);

/** `maxLinesPerResult` as "Max lines per result". */
export function title(name) {
  const words = name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`).replace("json", "JSON");
  return words[0].toUpperCase() + words.slice(1);
}
