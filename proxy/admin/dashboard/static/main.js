// Signs in, and shows the view that the fragment names: `#view`, `#view/id` or `#view?query`.

import { isSignedIn, signInWithTicket, signOut } from "./api.js";
import { combos } from "./combos.js";
import { conversations } from "./conversations.js";
import { fill, h } from "./dom.js";
import { filters } from "./filters.js";
import { title } from "./format.js";
import { keys } from "./keys.js";
import { watchProxy } from "./live.js";
import { playground } from "./playground.js";
import { requests } from "./requests.js";
import { savings } from "./savings.js";
import { settings } from "./settings.js";
import { signIn } from "./sign-in.js";
import { spend } from "./spend.js";
import { tools } from "./tools.js";
import { showIn } from "./widgets.js";

const VIEWS = { spend, savings, conversations, requests, tools, keys, playground, filters, settings, combos };
const [main, nav, leave] = ["main", "nav", "#sign-out"].map((selector) => document.querySelector(selector));
const shown = new Map();

async function route(problem = "") {
  const ticket = location.hash.match(/^#ticket=([\w.]*)/)?.[1];
  if (ticket !== undefined) {
    history.replaceState(null, "", location.pathname);
    await signInWithTicket(ticket).catch((error) => (problem = error.message));
  }
  document.querySelector("dialog")?.close();
  nav.hidden = leave.hidden = !isSignedIn();
  if (!isSignedIn()) {
    document.title = "Sign in · tersely";
    await showIn(main, () => signIn(problem, route));
    main.querySelector("input")?.focus();
    return;
  }
  const [, name, id, search] = location.hash.match(/^#?(\w*)\/?(\w*)(.*)/);
  await show(Object.hasOwn(VIEWS, name) ? name : "spend", { id, given: new URLSearchParams(search) });
}

async function show(name, address) {
  const isFirst = !shown.size;
  document.title = `${title(name)} · tersely`;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  await showIn(main, async () => {
    // A view that holds unsaved typing is kept; any other is loaded anew.
    if (shown.get(name)?.querySelector("[data-draft]")) shown.get(name).dispatchEvent(new Event("return"));
    else shown.set(name, await VIEWS[name](address));
    return shown.get(name);
  });
  if (!isFirst) main.querySelector("h1")?.focus();
}

fill(
  nav,
  Object.keys(VIEWS).map((name) => h("a", { href: `#${name}` }, title(name))),
);
leave.addEventListener("click", () => {
  shown.clear();
  sessionStorage.clear();
  signOut();
});
addEventListener("signedout", (event) => route(event.detail));
addEventListener("hashchange", () => route());
route().then(() => watchProxy(() => main.querySelector(".page") || route()));
