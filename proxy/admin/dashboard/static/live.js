// Keeps figures fresh while the page is open, and says so while the proxy does not answer.

import { api, isSignedIn } from "./api.js";
import { fill, h } from "./dom.js";
import { notice, oneAtATime, prose } from "./widgets.js";

const [POLL_SECONDS, PATIENCE_SECONDS] = [2, 5];
const IDLE_SHARE = 5; // so that an open tab keeps the store busy for a sixth of the time at most
const banner = document.querySelector("#connection");
const reloads = new WeakMap();

/** `[element, reload]` for what `draw` makes of what `read` returns. After a failure, the last figures stay. */
export async function live(read, draw) {
  const [problem, content] = [h("div.stack"), h("div.stack")];
  const element = h("div.stack.live", problem, content);
  let latest, drawn;
  async function reload() {
    const reading = (latest = read());
    try {
      const data = await reading;
      if (latest !== reading) return;
      fill(problem);
      if (drawn !== (drawn = JSON.stringify(data))) keepingFocus(content, () => fill(content, draw(data)));
    } catch (error) {
      if (latest !== reading) return;
      if (error.status) fill(problem, notice("bad", prose(error.message)));
      else if (error.isSilence) announce(error);
      else throw error;
    }
  }
  reloads.set(element, reload);
  await reload();
  return [element, reload];
}

/** On the same element if it is still there, or else on the one in its place. */
function keepingFocus(content, redraw) {
  const controls = () => [...content.querySelectorAll("a, button, input, select, summary, [tabindex]")];
  const focused = document.activeElement;
  const place = controls().indexOf(focused);
  redraw();
  if (place >= 0) (focused.isConnected ? focused : controls()[place])?.focus({ preventScroll: true });
}

function announce(error) {
  const text = `${error.message} The figures may be out of date.`;
  if (banner.textContent !== text) fill(banner, notice("bad", text));
}

export function watchProxy(onBack) {
  let seen;
  const check = oneAtATime(async () => {
    if (!isSignedIn()) return fill(banner);
    if (document.hidden) return;
    try {
      const { traffic } = await api("/status", "GET", undefined, PATIENCE_SECONDS);
      const [wasAway, state] = [banner.hasChildNodes(), `${traffic} ${new Date().getHours()}`];
      fill(banner);
      if (wasAway) await onBack();
      if (!wasAway && (state === seen || isBeingRead())) return;
      seen = state;
      await reloads.get(document.querySelector(".live"))?.();
    } catch (error) {
      if (error.status !== 401) announce(error);
    }
  });
  async function poll() {
    const began = performance.now();
    await check();
    const rest = banner.hasChildNodes() ? 0 : IDLE_SHARE * (performance.now() - began);
    setTimeout(poll, Math.max(POLL_SECONDS * 1000, rest));
  }
  addEventListener("focus", check);
  setTimeout(poll, POLL_SECONDS * 1000);
}

const isBeingRead = () => document.querySelector("dialog") || !getSelection().isCollapsed;
