// Waiting, and the calendar days of the browser's time zone.

/** Resolve after `seconds`, or reject as soon as `signal` fires. */
export const pause = (seconds, signal) =>
  new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = () => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", stop);
      resolve();
    }, seconds * 1000);
    signal?.addEventListener("abort", stop, { once: true });
  });

export const now = () => performance.now() / 1000;

export const isPast = (time) => time != null && new Date(time) <= new Date();

function midnight(day, daysLater) {
  if (!day) return null;
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toISOString();
}

/** These take the value of a date input. An operator's "until Friday" includes Friday. */
export const startOf = (day) => midnight(day, 0);
export const endOf = (day) => midnight(day, 1);

/** The last day before `time`, as the value of a date input: the inverse of `endOf`. */
export function lastDay(time) {
  if (!time) return "";
  const moment = new Date(new Date(time) - 1);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
