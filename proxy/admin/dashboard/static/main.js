// Signs in, and shows the view that the fragment names.

import { isSignedIn, signInWithTicket, signOut } from "./api.js";
import { combos } from "./combos.js";
import { fill, h } from "./dom.js";
import { filters } from "./filters.js";
import { title } from "./format.js";
import { playground } from "./playground.js";
import { requests } from "./requests.js";
import { savings } from "./savings.js";
import { settings } from "./settings.js";
import { signIn } from "./sign-in.js";
import { showIn } from "./widgets.js";

const VIEWS = { savings, requests, playground, filters, settings, combos };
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
  const wanted = location.hash.slice(1);
  await show(Object.hasOwn(VIEWS, wanted) ? wanted : "savings");
}

async function show(name) {
  const isFirst = !shown.size;
  document.title = `${title(name)} · tersely`;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  await showIn(main, async () => {
    // A view that holds unsaved typing is kept; any other is loaded anew.
    if (!shown.get(name)?.querySelector("[data-draft]")) shown.set(name, await VIEWS[name]());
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
  signOut();
});
addEventListener("signedout", (event) => route(event.detail));
addEventListener("hashchange", () => route());
route();
