// The HTTP API. Every request has a time limit, and a read outlasts a server that is away.

import { begin, currentKey, signOut } from "./session.js";
import { pause } from "./time.js";

const LIMIT_SECONDS = 15;
const UPLOAD_BYTES_PER_SECOND = 100_000; // A poor phone connection.
const DOWNLOAD_SECONDS = 600;
const PROBE_SECONDS = 1.5;

/** A refusal, with the fields of the server's problem. The code `away` means that nothing useful answered. */
export class Problem extends Error {
  constructor(fields) {
    super(fields.detail);
    Object.assign(this, fields);
  }

  /** Whether the same request may well succeed later. */
  get passing() {
    return ["away", "overloaded", "rate_limited", "slowed_down"].includes(this.code);
  }
}

/** Fires `change` when `away` does. */
export const server = Object.assign(new EventTarget(), { away: false });

function setAway(away) {
  server.away = away;
  server.dispatchEvent(new Event("change"));
}

async function watchForReturn() {
  if (server.away) return;
  setAway(true);
  const isReady = () =>
    fetch("health/ready", { cache: "no-store", signal: AbortSignal.timeout(LIMIT_SECONDS * 1000) }).then(
      (reply) => reply.ok,
      () => false,
    );
  do await pause(PROBE_SECONDS);
  while (!(await isReady()));
  setAway(false);
}

/** Wait until a request that met a passing problem is worth making again. */
export async function outlast(problem, signal) {
  await pause(problem.retryAfter ?? 0, signal);
  while (server.away) await pause(0.1, signal);
}

/**
 * Resolve to the reply's JSON, or its bytes. A GET is repeated until it gets through, unless `once` is set.
 * Nothing else is, since a write may have been done.
 */
export async function call(method, path, options = {}) {
  for (;;) {
    try {
      return await attempt(method, path, options);
    } catch (problem) {
      if (method !== "GET" || options.once || !problem.passing) throw problem;
      await outlast(problem, options.signal);
    }
  }
}

async function attempt(method, path, { query = {}, json, form, signal, seconds, key = currentKey() }) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = { Authorization: `Bearer ${key}`, ...(json && { "Content-Type": "application/json" }) };
  const body = json ? JSON.stringify(json) : form;
  const bytes = [...(form?.values() ?? [])].reduce((sum, part) => sum + (part.size ?? 0), 0);
  const limit = AbortSignal.timeout(
    1000 * Math.ceil(seconds ?? LIMIT_SECONDS + bytes / UPLOAD_BYTES_PER_SECOND),
  );
  const either = signal ? AbortSignal.any([signal, limit]) : limit;
  let reply, content;
  try {
    reply = await fetch(`${path}?${search}`, { method, headers, body, signal: either, cache: "no-store" });
    const isJson = reply.status !== 204 && reply.headers.get("Content-Type")?.includes("json");
    content = isJson ? JSON.parse(await reply.text(), keepLongNumbers) : await reply.blob();
  } catch {
    signal?.throwIfAborted();
    reply = null;
  }
  if (reply?.ok) return content;
  if (!reply || isOutage(reply.status, content.code)) {
    watchForReturn();
    throw new Problem({ code: "away" });
  }
  if (reply.status === 401 && key === currentKey())
    signOut("The key is no longer valid. Sign in with another.");
  const retryAfter = Number(reply.headers.get("Retry-After")) || 1;
  throw new Problem({ detail: `The server answered ${reply.status}.`, ...content, retryAfter });
}

/** A proxy answers for a server that is down, and gives no code. */
const isOutage = (status, code) =>
  code ? ["starting", "database_unavailable"].includes(code) : [502, 503, 504].includes(status);

/** A 20-digit card number in someone's metadata must not be rounded on its way back to the server. */
const keepLongNumbers = (_, value, context) =>
  context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;

export async function whoIs(key, signal) {
  if (!/^[ -~]+$/.test(key)) throw new Error("That is not a key: it holds characters that no key has.");
  return call("GET", "whoami", { key, signal });
}

export const signIn = async (key, signal) => begin(key, await whoIs(key, signal));

/** A list becomes a repeated field, and an empty value is left out. */
export function formOf(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields))
    for (const value of [values].flat()) if (value) form.append(name, value);
  return form;
}

export const subjectPath = (id) => `subjects/${encodeURIComponent(id)}`;

/** Resolve to null where the answer is that no such thing exists. */
export const orNone = (request) =>
  request.catch((problem) => {
    if (problem.status !== 404) throw problem;
    return null;
  });

export const readPerson = (id, options) => call("GET", subjectPath(id), options);

export const findPerson = (id, signal) => orNone(readPerson(id, { signal }));

/** Save a reply as a file. A plain link could not carry the key. */
export async function download(path, query, name, signal) {
  const href = URL.createObjectURL(await call("GET", path, { query, signal, seconds: DOWNLOAD_SECONDS }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
