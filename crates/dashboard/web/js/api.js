// Calling the server, and going on calling it.

import { keep, redraw } from "./dom.js";

const SECRET = "retake-secret";
/** No answer at all, or a gateway's word that there is none. */
const AWAY = [0, 502, 503, 504];
/** The thing is gone, or is not this viewer's. */
const GONE = [401, 403, 404];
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
  history.replaceState(history.state, "", location.pathname + location.search);
  access.isDenied = false;
}

/** @param {string} name @param {object} request @param {AbortSignal} [signal] */
async function post(name, request, signal) {
  const headers = { "content-type": "application/json", [SECRET]: localStorage.getItem(SECRET) ?? "" };
  const limit = AbortSignal.any([AbortSignal.timeout(PATIENCE), ...(signal ? [signal] : [])]);
  const options = { method: "POST", headers, body: JSON.stringify(request), signal: limit };
  const away = () => Promise.reject(new Refusal(0, "the dashboard does not answer"));
  const reply = await fetch(`/api/${name}`, options).catch(away);
  const body = await reply.blob().catch(away);
  if (reply.ok) return body;
  if (reply.status === 401) access.isDenied = true;
  throw new Refusal(reply.status, await body.slice(0, 2000).text());
}

/**
 * @template {keyof Replies} Name
 * @param {Name} name @param {object} request @param {AbortSignal} [signal]
 * @returns {Promise<Replies[Name]>}
 */
export async function call(name, request, signal) {
  return JSON.parse(await (await post(name, request, signal)).text());
}

/** A whole log, as it was printed. @param {LogSource} source */
export function logFile(source) {
  return post("log-file", source);
}

/** A message of the server's, as a sentence. @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

/** @type {Set<Poller>} */
const pollers = new Set();

/** Who does not answer, if what the page shows may be out of date. */
export function absentee() {
  return [...pollers].find((poller) => poller.absentee)?.absentee;
}

/** Has everything that is shown looked up again. */
export function refresh() {
  pollers.forEach((poller) => poller.wake());
}

/** Repeats a step while its signal lives and the page can be seen, through any failure. */
export class Poller {
  /** Why the server refused the last step. */
  error = "";
  /** Whether that refusal means that what it had fetched must no longer be shown. */
  isGone = false;
  /** @type {"dashboard" | "server" | undefined} */
  absentee;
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
      [this.error, this.isGone, this.absentee] = ["", false, undefined];
      return pause;
    } catch (error) {
      const status = error instanceof Refusal ? error.status : 500;
      const isAway = AWAY.includes(status);
      this.absentee = isAway ? (status ? "server" : "dashboard") : undefined;
      this.isGone ||= GONE.includes(status);
      // An outage does not undo a refusal.
      if (!isAway) this.error = explain(error);
      return isAway ? 1000 : 3000;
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
  return { value: state.poller.isGone ? undefined : state.held.value, error: state.poller.error };
}
