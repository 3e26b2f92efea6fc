// Calls the management API. The key lives in sessionStorage: unlike a cookie, other ports of this host never see it.

const STORED_KEY = "tersely-admin-key";
const PATIENCE_SECONDS = 60;

export const isSignedIn = () => sessionStorage.getItem(STORED_KEY) !== null;

export function signOut(reason = "") {
  sessionStorage.removeItem(STORED_KEY);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

export async function signInWithKey(key) {
  await send("/api/settings/compression", { headers: bearer(key) });
  sessionStorage.setItem(STORED_KEY, key);
}

export async function signInWithTicket(ticket) {
  const { key } = await send("/dashboard/session", { method: "POST", headers: { "x-tersely-ticket": ticket } });
  sessionStorage.setItem(STORED_KEY, key);
}

export async function api(path, method = "GET", body = undefined, seconds = PATIENCE_SECONDS) {
  const headers = { ...bearer(sessionStorage.getItem(STORED_KEY)), "Content-Type": "application/json" };
  try {
    return await send(`/api${path}`, { method, headers, body: JSON.stringify(body) }, seconds);
  } catch (error) {
    if (error.status === 401) signOut("The proxy no longer accepts this admin key.");
    throw error;
  }
}

/** A query string, without the values that are not given. */
export const query = (values) => `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null))}`;

/** The settings' JSON Schema, with its references filled in. */
export async function settingsSchema() {
  const { paths, components } = await api("/openapi.json");
  const resolved = ({ $ref, ...own }) => {
    const schema = { ...components.schemas[$ref?.split("/").pop()], ...own };
    if (!schema.properties) return schema;
    const properties = Object.entries(schema.properties).map(([name, inner]) => [name, resolved(inner)]);
    return { ...schema, properties: Object.fromEntries(properties) };
  };
  return resolved(paths["/api/settings/compression"].put.requestBody.content["application/json"].schema);
}

// fetch sends one byte for each character of a header, and the proxy reads UTF-8.
const bearer = (key) => ({ Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` });

async function send(url, options, seconds = PATIENCE_SECONDS) {
  let reply, body;
  try {
    reply = await fetch(url, { ...options, signal: AbortSignal.timeout(seconds * 1000) });
    body = await (reply.headers.get("Content-Type")?.includes("json") ? reply.json() : reply.text());
  } catch {
    const message = "tersely does not answer. Start the proxy, or run “tersely dashboard” again.";
    throw Object.assign(new Error(message), { isSilence: true });
  }
  if (reply.ok) return body;
  throw Object.assign(new Error(body.error?.message ?? `The proxy answered ${reply.status}.`), {
    status: reply.status,
  });
}
