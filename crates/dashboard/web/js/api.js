// Calling the server, and going on calling it.

import { keep, redraw } from "./dom.js";

const SECRET = "retake-secret";
/** No answer at all, or a gateway's word that there is none. */
const AWAY = [0, 502, 503, 504];
/** Longer than the server lets any call take. */
const PATIENCE = 50_000;

class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Whether the server has said that it does not know the viewer. */
export const access = { isDenied: false };

// Another tab may have been given a new secret.
addEventListener("storage", () => (access.isDenied = false));

/** Takes the secret out of the address, so that a copied link does not hold it. */
export function rememberSecret() {
  const secret = /^#secret=(\w+)$/.exec(location.hash)?.[1];
  if (!secret) return;
  localStorage.setItem(SECRET, secret);
  history.replaceState(null, "", location.pathname + location.search);
  access.isDenied = false;
}

/**
 * @template {keyof Replies} Name
 * @param {Name} name @param {object} request @param {AbortSignal} [signal]
 * @returns {Promise<Replies[Name]>}
 */
export async function call(name, request, signal) {
  const headers = { "content-type": "application/json", [SECRET]: localStorage.getItem(SECRET) ?? "" };
  const limit = AbortSignal.any([AbortSignal.timeout(PATIENCE), ...(signal ? [signal] : [])]);
  const options = { method: "POST", headers, body: JSON.stringify(request), signal: limit };
  const away = () => Promise.reject(new Refusal(0, "the dashboard does not answer"));
  const reply = await fetch(`/api/${name}`, options).catch(away);
  const text = await reply.text().catch(away);
  if (reply.ok) return JSON.parse(text);
  if (reply.status === 401) access.isDenied = true;
  throw new Refusal(reply.status, text.slice(0, 2000));
}

/** A message of the server's, as a sentence. @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

/** @type {Set<Poller>} */
const pollers = new Set();

/** Whether what the page shows may be out of date. */
export function isAway() {
  return [...pollers].some((poller) => poller.isAway);
}

/** Has everything that is shown looked up again. */
export function refresh() {
  pollers.forEach((poller) => poller.wake());
}

/** Repeats a step while its signal lives and the page can be seen, through any failure. */
export class Poller {
  /** Why the server refused the last step. */
  error = "";
  isAway = false;
  wake = () => {};

  /**
   * @param {AbortSignal} signal
   * @param {() => Promise<number>} step Returns the milliseconds until the next.
   */
  constructor(signal, step) {
    pollers.add(this);
    signal.addEventListener("abort", () => pollers.delete(this));
    queueMicrotask(() => this.#run(signal, step));
  }

  /** @param {AbortSignal} signal @param {() => Promise<number>} step */
  async #run(signal, step) {
    while (!signal.aborted) {
      const woken = new Promise((resolve) => (this.wake = () => resolve(undefined)));
      const pause = document.hidden ? 1000 : await this.#attempt(step);
      await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pause))]);
    }
  }

  /** @param {() => Promise<number>} step */
  async #attempt(step) {
    try {
      const pause = await step();
      [this.error, this.isAway] = ["", false];
      return pause;
    } catch (error) {
      this.isAway = error instanceof Refusal && AWAY.includes(error.status);
      this.error = this.isAway ? "" : explain(error);
      return this.isAway ? 1000 : 3000;
    } finally {
      redraw();
    }
  }
}

/**
 * A value that is kept fresh while it is shown.
 * @template T
 * @param {string} key
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {number} every In milliseconds.
 * @param {unknown} [stamp] When this changes, so has the value.
 * @returns {{ value: T | undefined, error: string }}
 */
export function live(key, load, every, stamp) {
  const state = keep(key, (signal) => {
    const held = { stamp, load, value: /** @type {T | undefined} */ (undefined) };
    const poller = new Poller(signal, async () => {
      held.value = await held.load(signal);
      return every;
    });
    return { held, poller };
  });
  if (state.held.stamp !== stamp) state.poller.wake();
  Object.assign(state.held, { stamp, load });
  return { value: state.held.value, error: state.poller.error };
}
