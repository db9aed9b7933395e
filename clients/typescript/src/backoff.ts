import { setTimeout } from "node:timers/promises";

import { status } from "@grpc/grpc-js";

import { RetakeError } from "./errors.js";

const TRANSIENT = [status.UNAVAILABLE, status.ABORTED];
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2_000;

/** Paces the attempts at one call, until its failures have lasted `patienceMs`. */
export class Backoff {
  private deadline?: number;
  private pause = FIRST_PAUSE_MS;

  constructor(
    private readonly patienceMs: number,
    private readonly signal?: AbortSignal,
  ) {}

  reset(): void {
    this.deadline = undefined;
    this.pause = FIRST_PAUSE_MS;
  }

  /** Waits until the next attempt is due. Throws if there is to be none. */
  async after(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    this.deadline ??= performance.now() + this.patienceMs;
    const transient = error instanceof RetakeError && TRANSIENT.includes(error.code);
    if (!transient || performance.now() >= this.deadline) throw error;
    await setTimeout((this.pause * (1 + Math.random())) / 2, undefined, { signal: this.signal });
    this.pause = Math.min(2 * this.pause, LONGEST_PAUSE_MS);
  }
}
