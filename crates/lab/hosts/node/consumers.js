// Runs KafkaJS consumers that do as the driver says. They share one event loop, since all their work is awaited.

import { openSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

import { now, report, sleepUntil } from "./host.js";
import { KafkajsLoop, VERSION } from "./kafkajs-loop.js";

async function watchWakeUps() {
  for (;;) {
    const due = now() + 20_000;
    await sleepUntil(due);
    if (now() - due > 10_000) report("-", `late ${now() - due}`);
  }
}

/**
 * @param {string} subject
 * @param {unknown} error
 */
function fail(subject, error) {
  report(subject, `failed ${String(error).replaceAll("\n", " ")}`);
}

process.on("uncaughtException", (error) => fail("-", error));
const processed = openSync(process.argv[2], "w");
/** @type {Map<string, KafkajsLoop>} */
const members = new Map();
watchWakeUps();
report("-", `ready ${VERSION}`);
for await (const line of createInterface(process.stdin)) {
  /** @type {import("./member.js").Order} */
  const order = JSON.parse(line);
  try {
    if (order.order === "start") members.set(order.id, new KafkajsLoop(order, processed));
  } catch (error) {
    // Such as a setting that KafkaJS refuses. The process may serve other scenarios.
    fail(order.id, error);
  }
  members.get(order.id)?.obey(order);
}
process.exit(0);
