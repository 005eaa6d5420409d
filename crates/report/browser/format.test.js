// Holds the page's number formats to the vectors that src/plot/tests.rs holds the plots' to.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { report } from "./support.js";

const IDLE = `
duration = "1s"
topics.orders = { partitions = 1, rate = 1 }
consumers.worker = { count = 1, process_time = "1ms" }`;

test("numbers read as they do in the plots", async () => {
  // The formats take their constants from a real page's data.
  const [, textContent] = readFileSync(report("run", IDLE), "utf8").match(/application\/json">(.*)<\/script>/);
  Object.assign(globalThis, { document: { getElementById: () => ({ textContent }) }, matchMedia: () => ({}) });
  (await import("../src/page/data.js")).readData();
  const formats = await import("../src/page/format.js");

  for (const [format, inputs, wanted] of JSON.parse(readFileSync(new URL("../src/formats.json", import.meta.url)))) {
    assert.equal(String(formats[format](...inputs)), wanted, `${format} of ${inputs}`);
  }
});
