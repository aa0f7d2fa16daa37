// Repeats a read for as long as its page is open and in view.

import { ApiError } from "./api.js";

const LONGEST_BACKOFF = 15_000;

/**
 * Announces `offline-reads` and `online-reads` on the window as the server goes and comes back.
 * @param {AbortSignal} signal
 * @param {() => Promise<number | null>} step Gives the milliseconds until the next step, or null to stop.
 * @param {number} [firstPause]
 * @returns {() => void} Takes the next step now.
 */
export function poll(signal, step, firstPause = 0) {
  let resume = () => {};
  let isDue = false;
  const wake = () => {
    isDue = true;
    resume();
  };
  // A hidden tab would otherwise hold one of the browser's few connections, and a function on AWS.
  document.addEventListener("visibilitychange", wake, { signal });
  addEventListener("token-replaced", wake, { signal });
  signal.addEventListener("abort", wake);

  /** @param {number} [milliseconds] Until woken, when left out. */
  const sleep = (milliseconds) =>
    new Promise((resolve) => {
      resume = () => resolve(null);
      if (milliseconds !== undefined) setTimeout(resolve, milliseconds);
    });

  (async () => {
    /** @type {number | null} */
    let pause = firstPause;
    for (let failures = 0; pause !== null; ) {
      if (pause && !isDue) await sleep(pause);
      while (document.hidden && !signal.aborted) await sleep();
      if (signal.aborted) return;
      isDue = false;
      try {
        pause = await step();
        failures = 0;
        dispatchEvent(new Event("online-reads"));
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof ApiError)) throw error;
        if (!error.mayPass) return;
        if (error.status === 401) {
          if (!isDue) await sleep();
          continue;
        }
        dispatchEvent(new Event("offline-reads"));
        pause = Math.min(500 * 2 ** failures++, LONGEST_BACKOFF);
      }
    }
  })();
  return wake;
}
