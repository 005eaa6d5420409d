// KafkaJS, with `eachMessage`. It has no rebalance callbacks, so its events and its log show what it reads.

import { createRequire } from "node:module";
import { connect } from "node:net";
import { env, stderr } from "node:process";

import { now, sleepUntil } from "./host.js";
import { Member } from "./member.js";
import { options } from "./options.js";

// `import` would not look in NODE_PATH, which names the cache.
const load = createRequire(import.meta.url);
/** @type {typeof import("kafkajs")} */
const { Kafka, logLevel } = load("kafkajs");
/** @type {{ errorCodes: { type: string, message: string }[] }} */
const { errorCodes } = load("kafkajs/src/protocol/error.js");
/** @type {string} */
export const VERSION = load("kafkajs/package.json").version;

// A consumer that is stopped just as it loses a broker starts its fetchers again, and they spin without ever giving the
// event loop a turn. That would halt every consumer of this process. No other stop comes to such a fetch.
const runner = load("kafkajs/src/consumer/runner.js").prototype;
const fetchFrom = runner.fetch;
runner.fetch = function (/** @type {number} */ broker) {
  if (!this.running) this.fetchManager.stop();
  return fetchFrom.call(this, broker);
};

export class KafkajsLoop extends Member {
  #options = options(this.app.config);
  #consumer = this.#makeConsumer();
  /** @type {import("node:net").Socket[]} */
  #sockets = [];
  /** @type {string[]} */
  #held = [];
  #handling = Promise.resolve();
  #lastHandled = 0;
  /** When it was told to stop, or the coordinator first refused it. */
  #interrupted = Infinity;
  #stopping = false;
  #closed = false;

  /** @param {import("./member.js").Order} order */
  obey(order) {
    if (order.order === "start") this.#start();
    else if (order.order === "stop") this.#stop();
    else super.obey(order);
  }

  async #start() {
    const [consumer, { topics, matcher }] = [this.#consumer, this.app];
    await sleepUntil(now() + this.draw("startup"));
    this.#listen();
    try {
      await consumer.connect();
      this.report("consuming");
      // Other scenarios' topics share the cluster, so this lists the names that its own pattern matches.
      const pattern = new RegExp(`^(${topics.join("|").replaceAll(".", "\\.")})$`);
      await consumer.subscribe({ ...this.#options.subscription, topics: matcher ? [pattern] : topics });
      await consumer.run({
        ...this.#options.run,
        eachMessage: async ({ topic, partition, message }) => {
          await (this.#handling = this.handle(`${topic}:${partition}`, message));
          this.#lastHandled = now();
        },
      });
    } catch (error) {
      this.#fail(/** @type {Error} */ (error));
    }
  }

  async #stop() {
    if (this.#stopping) return;
    this.#stopping = true;
    const shutdown = this.draw("shutdown");
    if (shutdown > 0 && this.#held.length > 0) {
      this.#consumer.pause(this.app.topics.map((topic) => ({ topic })));
      await this.#handling;
    }
    this.report("closing");
    await sleepUntil(now() + shutdown);
    this.#interrupt();
    await this.#consumer.disconnect().catch((error) => stderr.write(`${error}\n`));
    // A real process would exit here. Without that, a consumer that was still starting would go on to join.
    this.#closed = true;
    this.#sockets.forEach((socket) => socket.destroy());
    this.report("closed");
  }

  /** @param {Error} error */
  #fail(error) {
    if (!this.#stopping) this.report(`fatal ${errorName(error.message)}`);
  }

  #makeConsumer() {
    const { client, retry, consumer } = this.#options;
    return new Kafka({
      ...client,
      retry,
      logLevel: env.LOG_LEVEL === "INFO" ? logLevel.INFO : logLevel.WARN,
      logCreator: () => (entry) => this.#log(entry),
      socketFactory: ({ host, port, onConnect }) => {
        if (this.#closed) throw new Error("The process has exited");
        const socket = connect({ host, port }, onConnect);
        this.#sockets = [...this.#sockets.filter((one) => !one.destroyed), socket];
        return socket;
      },
    }).consumer({ ...consumer, retry: { restartOnFailure: async () => !this.#stopping } });
  }

  #listen() {
    const [consumer, { events }] = [this.#consumer, this.#consumer];
    consumer.on(events.FETCH_START, () => this.polled());
    consumer.on(events.START_BATCH_PROCESS, () => this.beginBatch());
    consumer.on(events.HEARTBEAT, () => this.#stopping || (this.#interrupted = Infinity));
    consumer.on(events.REBALANCING, () => this.#release("revoke"));
    consumer.on(events.STOP, () => this.#release("revoke"));
    consumer.on(events.CRASH, ({ payload }) => payload.restart || this.#fail(payload.error));
    consumer.on(events.GROUP_JOIN, ({ payload: { memberId, memberAssignment } }) => {
      // One fetcher can rejoin by itself, for new partitions or a new leader, and no event says so.
      this.#release("revoke");
      this.#interrupted = this.#stopping ? now() : Infinity;
      this.#held = Object.entries(memberAssignment).flatMap(([topic, all]) => all.map((one) => `${topic}:${one}`));
      this.report(`member ${memberId}`);
      this.#callback("assign", now());
    });
  }

  /** @param {import("kafkajs").LogEntry} entry */
  #log({ namespace, label, log: { timestamp, message, error } }) {
    if (this.#closed) return;
    stderr.write(`${timestamp} ${label} ${this.app.name} ${namespace}: ${message} ${error ?? ""}\n`);
    if (/^Response (Heartbeat|OffsetCommit)|resync group$/.test(message)) this.#interrupt();
    if (message.startsWith("Response OffsetCommit")) this.report(`commit_failed ${errorName(error)}`);
    if (namespace === "Runner" && message.startsWith("The coordinator is not aware")) this.#release("lost");
  }

  #interrupt() {
    this.#interrupted = Math.min(this.#interrupted, now());
  }

  /**
   * KafkaJS says so only once every fetcher has stopped, which can be seconds after it stopped reading.
   * @param {"revoke" | "lost"} callback
   */
  #release(callback) {
    if (this.#held.length === 0) return;
    this.#callback(callback, Math.min(now(), Math.max(this.#interrupted, this.#lastHandled)));
    this.#held = [];
  }

  /**
   * @param {string} name
   * @param {number} began
   */
  #callback(name, began) {
    const what = [name, ...this.#held].join(" ");
    this.report(`began ${what}`, began);
    this.report(`ended ${what}`);
  }
}

/**
 * Kafka's name for the error with this message. Any other is a broker that did not answer.
 * @param {string} message
 */
function errorName(message) {
  return errorCodes.find((code) => message.includes(code.message))?.type ?? "timeout";
}
