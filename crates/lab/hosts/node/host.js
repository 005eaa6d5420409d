// The clock and the output of the host. See src/message.rs.
// Times are microseconds of the wall clock, which the driver reads too.

import { performance } from "node:perf_hooks";
import { stdout } from "node:process";
import { setTimeout } from "node:timers/promises";

export function now() {
  return Math.round((performance.timeOrigin + performance.now()) * 1000);
}

/** @param {number} due */
export async function sleepUntil(due) {
  while (due > now()) {
    await setTimeout(Math.min((due - now()) / 1000, 1000));
  }
}

/**
 * @param {string} subject
 * @param {string} what
 * @param {number} [at]
 */
export function report(subject, what, at = now()) {
  stdout.write(`${at} ${subject} ${what}\n`);
}
