// The period that the reports share, in this browser's hours and days.

import { api, query } from "./api.js";
import { barChart } from "./chart.js";
import { date } from "./format.js";
import { segments } from "./widgets.js";

const PERIODS = { today: "Today", "24h": "24 hours", "7d": "7 days", "30d": "30 days", all: "All time" };
const [HOUR, DAY] = [3600, 86400];
const LEAST_DAYS = 7;
let since = "24h";
let zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function periodChoice(reload) {
  return segments("Period", PERIODS, since, (value) => {
    since = value;
    reload();
  });
}

/** Browsers use old names for some zones, which the proxy's system may lack. The present offset then stands in. */
export async function inPeriod(path, values = {}) {
  const ask = () => api(path + query({ since, timeZone: zone, ...values }));
  return ask().catch((error) => {
    if (!error.message.startsWith("timeZone")) throw error;
    zone = date(Date.now() / 1000, { timeZoneName: "longOffset" }).match(/[+-][\d:]+$/)?.[0] ?? "UTC";
    return ask();
  });
}

export const zoneNote = ({ bucketSeconds }) => `${bucketSeconds < DAY ? "Hours" : "Days"} in ${zone}`;

export function bucketLabel(start, { bucketSeconds, since }) {
  if (bucketSeconds < DAY) return date(start, { hour: "2-digit", minute: "2-digit" });
  return date(start, { month: "short", day: "numeric", year: since === "all" ? "numeric" : undefined });
}

/** `pointOf` gives a bucket's `{parts, description}`. The report leaves out the buckets with no requests. */
export function timeChart(label, kinds, report, pointOf, formatTick) {
  const { byTime, bucketSeconds: step } = report;
  const now = Math.max(Date.now() / 1000, byTime.at(-1)?.start ?? 0);
  const first = report.start || Math.min(midnight(now - (LEAST_DAYS - 1) * DAY), byTime[0]?.start ?? now);
  const placeOf = (start) => Math.round((start - first) / step); // a day may be an hour longer or shorter
  const buckets = new Map(byTime.map((bucket) => [placeOf(bucket.start), bucket]));
  const last = step < DAY ? Math.floor((now - first) / HOUR) : placeOf(midnight(now));
  const points = Array.from({ length: last + 1 }, (_, at) => ({
    label: bucketLabel(first + at * step + (step < DAY ? 0 : DAY / 2), report),
    ...(buckets.has(at) ? pointOf(buckets.get(at)) : { parts: {}, description: "No requests" }),
  }));
  return barChart(label, kinds, points, formatTick);
}

const midnight = (seconds) => new Date(seconds * 1000).setHours(0, 0, 0, 0) / 1000;
