// The way in for a browser that came without a ticket.

import { signInWithKey } from "./api.js";
import { h } from "./dom.js";
import { field, form, notice, prose } from "./widgets.js";

export function signIn(problem, onSignedIn) {
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  const status = h("div", problem && notice("bad", problem));

  async function submit() {
    await signInWithKey(key.value.trim()).catch((error) => {
      throw error.status === 401 ? new Error("That is not this proxy's admin key.") : error;
    });
    await onSignedIn();
  }

  const where = "The value of `TERSELY_ADMIN_KEY`, or else the file `admin-key` in tersely's data folder.";
  return h(
    "div.card.sign-in.stack",
    h("h1", "Sign in"),
    h("p", prose("Run `tersely dashboard` for a link that signs you in, or paste the admin key.")),
    status,
    form(status, submit, field("Admin key", key, where), h("button.primary", "Sign in")),
  );
}
