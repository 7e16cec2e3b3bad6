// The HTTP API. The key lives in sessionStorage: it is gone when the tab closes.

const KEY = "palmid-key";
let scopes = [];

export const hasKey = () => KEY in sessionStorage;

export const may = (scope) => scopes.includes("admin") || scopes.includes(scope);

export const subjectPath = (id) => `subjects/${encodeURIComponent(id)}`;

export async function signIn(key = sessionStorage[KEY]) {
  if (!/^[ -~]+$/.test(key)) throw new Error("That is not a key: it holds characters that no key has.");
  const caller = await call("GET", "whoami", { key });
  sessionStorage[KEY] = key;
  scopes = caller.scopes;
  return caller;
}

export function signOut(reason) {
  sessionStorage.removeItem(KEY);
  scopes = [];
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

/** Resolve to the reply's JSON, or its bytes. Throw the server's problem, with its `code` and `image`. */
export async function call(method, path, { query = {}, json, form, signal, key = sessionStorage[KEY] } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = { Authorization: `Bearer ${key}`, ...(json && { "Content-Type": "application/json" }) };
  const body = json ? JSON.stringify(json) : form;
  const reply = await fetch(`${path}?${search}`, { method, headers, body, signal, cache: "no-store" }).catch(
    (error) => {
      throw signal?.aborted ? error : new Error("The server cannot be reached. Try again in a moment.");
    },
  );
  const isJson = reply.status !== 204 && reply.headers.get("Content-Type")?.includes("json");
  const content = await (isJson ? reply.json() : reply.blob());
  if (reply.ok) return content;
  if (reply.status === 401 && hasKey()) signOut("The key is no longer valid. Sign in with another.");
  const problem = new Error(content.detail ?? `The server answered ${reply.status}.`);
  throw Object.assign(problem, { code: content.code, image: content.image });
}

export function imageForm(image) {
  const form = new FormData();
  form.append("image", image);
  return form;
}
