// Who is signed in. The key lives in sessionStorage, so it is gone when the tab closes.

const KEY = "palmid-key";
const KIOSK_KEY = "palmid-kiosk-key";

/** Fires `signedout`, with the reason as its detail. */
export const session = Object.assign(new EventTarget(), { caller: null });

export const currentKey = () => sessionStorage.getItem(KEY);

export const may = (scope) =>
  session.caller.scopes.some(
    (held) => held === scope || held === "admin" || (held === "manage" && scope === "read"),
  );

export function begin(key, caller) {
  sessionStorage.setItem(KEY, key);
  session.caller = caller;
}

/** A kiosk's key outlasts the browser, so that it comes back by itself after a power cut. */
export const kioskKey = () => localStorage.getItem(KIOSK_KEY);

export const becomeKiosk = () => localStorage.setItem(KIOSK_KEY, currentKey());

export const isKiosk = () => currentKey() === kioskKey();

export function signOut(reason) {
  if (isKiosk()) localStorage.removeItem(KIOSK_KEY);
  sessionStorage.removeItem(KEY);
  session.dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}
