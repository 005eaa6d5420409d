// One consumer's application: its orders, costs, faults and retries. See src/host/order.rs.

import { writeSync } from "node:fs";

import { now, report, sleepUntil } from "./host.js";

/**
 * @typedef {object} App
 * @property {string} id
 * @property {string} name
 * @property {string[]} topics
 * @property {string | null} matcher
 * @property {{ records: Record<string, number[]>, routine: boolean, attempts: number, backoffs: number[] }} errors
 * @property {Record<string, string>} config
 * @property {number} work_from
 * @property {Record<string, number[]>} costs
 * @property {number} call_timeout
 * @property {boolean} report_polls
 */

/**
 * @typedef {{ id: string } & (
 *   | ({ order: "start" } & App)
 *   | { order: "begin", work_from: number }
 *   | { order: "stop" }
 *   | { order: "block", micros: number }
 *   | { order: "slow", factor: number }
 *   | { order: "fail", share: number }
 * )} Order
 */

export class Member {
  #processed;
  #workFrom;
  #failing;
  #factor = 1;
  #failingShare = 0;
  #lastPollReport = 0;
  /** Each attempt's end is counted from the last one's, so that oversleeping does not add up. */
  #due = 0;
  /** @type {number[]} */
  #blocks = [];
  /** @type {Record<string, number>} */
  #draws = {};

  /**
   * @param {App} app
   * @param {number} processed The file of processed records.
   */
  constructor(app, processed) {
    this.app = app;
    this.#processed = processed;
    this.#workFrom = app.work_from;
    this.#failing = new Map(Object.entries(app.errors.records).map(([name, offsets]) => [name, new Set(offsets)]));
  }

  /** @param {Order} order */
  obey(order) {
    if (order.order === "begin") this.#workFrom = order.work_from;
    else if (order.order === "block") this.#blocks.push(order.micros);
    else if (order.order === "slow") this.#factor = order.factor;
    else if (order.order === "fail") this.#failingShare = order.share;
  }

  polled() {
    if (this.app.report_polls && now() - this.#lastPollReport > 50_000) {
      this.#lastPollReport = now();
      this.report("polled");
    }
  }

  /** Its cost is spent with the first record. */
  beginBatch() {
    this.#due = now() + this.draw("batch") * this.#factor;
  }

  /**
   * Retries a record in place until it succeeds or is skipped.
   * @param {string} partition As `topic:partition`.
   * @param {import("kafkajs").KafkaMessage} record
   */
  async handle(partition, { offset, value }) {
    const errors = this.app.errors;
    // A poison record carries its cost, or a negative one if it fails.
    const poison = value && value.length >= 8 ? Number(value.readBigInt64BE()) : 0;
    const byRate = this.#failing.get(partition)?.has(Number(offset)) ?? false;
    const isShown = !(byRate && poison >= 0 && errors.routine);
    for (let attempt = 1; ; attempt++) {
      await sleepUntil(this.#due);
      const block = this.#blocks.shift();
      if (block !== undefined) await this.#hang("blocked", block);
      const fails = poison < 0 || byRate || Math.random() < this.#failingShare;
      const isLast = !fails || attempt === errors.attempts;
      if (isShown && isLast !== (attempt === 1)) {
        this.report(`retries ${isLast ? "ended" : "began"} ${partition}`);
        this.report(`${isLast ? "resumed" : "hung"} retrying`);
      }
      await (poison > 0 ? this.#hang("poisoned", poison) : this.#spend(this.draw("record") * this.#factor));
      if (fails) this.report(isLast ? "gave_up" : "attempt_failed");
      if (isLast) break;
      this.#due += errors.backoffs[Math.min(attempt, errors.backoffs.length) - 1];
    }
    writeSync(this.#processed, `${now()} ${this.app.id} ${partition} ${offset}\n`);
  }

  /** @param {number} micros */
  async #spend(micros) {
    this.#due = (now() - this.#due > 50_000 ? now() : this.#due) + Math.min(micros, this.app.call_timeout);
    await sleepUntil(this.#due);
  }

  /**
   * @param {string} fault
   * @param {number} micros
   */
  async #hang(fault, micros) {
    this.report(`hung ${fault}`);
    this.#due = now() + Math.min(micros, this.app.call_timeout);
    await sleepUntil(this.#due);
    this.report(`resumed ${fault}`);
  }

  /**
   * The next of the costs that the driver drew. Nothing costs anything while the group forms.
   * @param {string} cost
   */
  draw(cost) {
    if (now() < this.#workFrom) return 0;
    const [costs, drawn] = [this.app.costs[cost], this.#draws[cost] ?? 0];
    this.#draws[cost] = drawn + 1;
    return costs[drawn % costs.length];
  }

  /**
   * @param {string} what
   * @param {number} [at]
   */
  report(what, at) {
    report(this.app.id, what, at);
  }
}
