// Makes pages with the real binary and opens them in headless Chromium.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import { watchLabels } from "./labels.js";

const target = process.env.CARGO_TARGET_DIR ?? fileURLToPath(new URL("../../../target", import.meta.url));
export const binary = resolve(process.env.REBALANCE_SIM ?? join(target, "debug/rebalance-sim"));
const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
assert.ok(executablePath, "put chromium on PATH, or its path in CHROMIUM");

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
export const scratch = mkdtempSync(join(tmpdir(), "rebalance-sim-page-"));
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** Runs a command on a scenario, and returns the path of its page. */
export function report(command, scenario, options = [], name = "test") {
  const cwd = mkdtempSync(join(scratch, "run-"));
  writeFileSync(join(cwd, `${name}.toml`), scenario);
  const { status, stderr } = spawnSync(binary, [command, `${name}.toml`, ...options, "--out", "out"], { cwd });
  // A limit that is missed still gives a page.
  assert.ok(status === 0 || status === 1, String(stderr));
  return join(cwd, "out/report.html");
}

/**
 * Opens a page for one test, which fails if the page logs anything, throws, asks for anything but itself, or draws a
 * label that cannot be read.
 */
export async function open(test, path, { fragment = "", ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1600 }, offline: true, ...options });
  const url = pathToFileURL(path).href;
  const faults = [];
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.stack}`));
  page.on(
    "request",
    (request) =>
      [url, "blob:"].some((own) => request.url().startsWith(own)) || faults.push(`request: ${request.url()}`),
  );
  test.after(async () => {
    faults.push(...(await page.evaluate(() => window.labelFaults)));
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.addInitScript(watchLabels);
  await page.goto(url + fragment);
  return page;
}

/** The stretch of time in view, in seconds. */
export async function shown(page) {
  return [parseFloat(await page.inputValue("#from")), parseFloat(await page.inputValue("#to"))];
}

/** The point of the window that lies at a moment on a panel, some share of the way down. */
export async function pointAt(panel, seconds, down = 0.5) {
  await panel.scrollIntoViewIfNeeded();
  const box = await panel.boundingBox();
  const [from, to] = await shown(panel.page());
  // The cursor's line is at a known moment, and the axis ends two pixels from the edge.
  const cursor = await panel.evaluate((element) => parseFloat(getComputedStyle(element, "::after").left) + 0.5);
  const at = (await panel.page().inputValue("#cursor")) / 1000;
  assert.ok(from <= at && at < to);
  const perSecond = (box.width - 2 - cursor) / (to - at);
  return [box.x + cursor + (seconds - at) * perSecond, box.y + box.height * down];
}

export async function drag(panel, from, to) {
  const { mouse } = panel.page();
  const [start, end] = [await pointAt(panel, from), await pointAt(panel, to)];
  await mouse.move(...start);
  await mouse.down();
  await mouse.move(...end, { steps: 3 });
  await mouse.up();
}

/** What each canvas under a selector shows. */
export function pictures(page, selector) {
  return page.$$eval(`${selector} canvas`, (canvases) => canvases.map((canvas) => canvas.toDataURL()));
}

export function assertNear(actual, expected, within) {
  assert.ok(Math.abs(actual - expected) <= within, `${actual} is not within ${within} of ${expected}`);
}

export async function assertFitsItsWindow(page) {
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= document.documentElement.clientWidth));
}

/** Keeps a picture of the window, or with `pdf` of the paper, if SCREENSHOTS names a folder. */
export async function keepPicture(page, name, pdf) {
  const path = join(process.env.SCREENSHOTS ?? scratch, name);
  if (pdf) writeFileSync(`${path}.pdf`, pdf);
  else if (process.env.SCREENSHOTS) await page.screenshot({ path: `${path}.png` });
}

/** Three members on six partitions. worker-1 hangs from 5 s to 8 s, and worker-2 crashes at 20 s. */
export const INCIDENTS = `
description = "A hang and a crash"
duration = "60s"

[topics.orders]
partitions = 6
rate = 600

[consumers.worker]
count = 3
process_time = "1ms"

[config]
"client.id" = "{member}"
"partition.assignment.strategy" = "range"
"session.timeout.ms" = 10000

[[events]]
at = "5s"
action = "block"
target = "worker-1"
for = "3s"

[[events]]
at = "20s"
action = "crash"
target = "worker-2"
`;
