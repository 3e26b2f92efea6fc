// Figures as text.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;

export const number = formatter({});
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const percent = (value) => `${value.toFixed(1)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const date = (seconds, options) =>
  new Date(seconds * 1000).toLocaleString("en-US", { hourCycle: "h23", ...options });

export const moment = (seconds) =>
  date(seconds, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const named = (name) => name || "(unknown)";
export const sum = (amounts) => Object.values(amounts).reduce((total, amount) => total + amount, 0);

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const cents = formatter({ style: "currency", currency: "USD" });
const smallChange = formatter({ style: "currency", currency: "USD", minimumFractionDigits: 4 });
export const dollars = (amount) =>
  amount === null ? "unknown" : (amount && Math.abs(amount) < 0.1 ? smallChange : cents)(amount);

/** `maxLinesPerResult` as "Max lines per result". */
export function title(name) {
  const words = name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`).replace("json", "JSON");
  return words[0].toUpperCase() + words.slice(1);
}
