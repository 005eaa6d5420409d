import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";

import { assertFitsItsWindow, drag, INCIDENTS, open, pictures, pointAt, report } from "./support.js";

const PHONE = { viewport: { width: 360, height: 740 }, colorScheme: "dark" };

test("a comparison shows the spread over seeds, and its runs zoom together", async (t) => {
  const page = await open(t, report("compare", INCIDENTS, ["--assignors", "range,uniform", "--seeds", "3"]));
  assert.deepEqual(await page.locator(".run .about h3").allTextContents(), ["range", "uniform"]);
  assert.match(await page.innerText("#spreads"), /Spread over 3 seeds.*Longest stall\s+range.*uniform/s);
  assert.match(await page.innerText("footer"), /group\.protocol\s+consumer\s+in uniform\s+given/);

  await drag(page.locator(".lag-chart").first(), 15, 40);
  const axes = await pictures(page, ".axis");
  assert.equal(new Set(axes).size, 1);
  await page.click("#whole");
  assert.notEqual((await pictures(page, ".axis")).at(-1), axes[0]);
});

test("a drill has a timeline for each incident", async (t) => {
  const page = await open(t, report("drill", INCIDENTS, ["--seeds", "2"]), PHONE);
  const incidents = await page.locator(".run").count();
  assert.ok(incidents >= 7);
  assert.equal(await page.locator(".panel.partitions").count(), incidents);
  await assertFitsItsWindow(page);
});

test("a sweep has its plots, in the page's theme", async (t) => {
  const vary = ["--vary", "session.timeout.ms=6000,20000", "--vary", "heartbeat.interval.ms=1000,7000"];
  const page = await open(t, report("sweep", INCIDENTS, [...vary, "--seeds", "2"]), PHONE);
  assert.match(await page.getByRole("img", { name: "Longest stall" }).textContent(), /refused.*heartbeat\.interval/s);
  assert.match(await page.innerText("footer"), /session\.timeout\.ms\s+6000, 20000\s+varied/);
  const paper = await page.$eval(".plot rect", (background) => getComputedStyle(background).fill);
  assert.equal(paper, "rgb(20, 23, 28)");
  await assertFitsItsWindow(page);
});

test("a tuning gives the properties to paste, and the runs before and after", async (t) => {
  const goal = "[goal]\nlongest_stall_ms = { max = 10_000 }\n";
  const page = await open(t, report("tune", INCIDENTS + goal), PHONE);
  assert.match(await page.textContent("main pre"), /\.ms=\d+/);
  assert.equal(await page.locator(".run").count(), 2);
  await assertFitsItsWindow(page);
});

test("names and descriptions full of markup stay text", async (t) => {
  const markup = `</script></title></text><img src=x onerror=console.log(1)><!-- <b>"it's" &amp; {{ 7*7 }}`;
  const name = `<i id=planted>&lt;"a"`;
  const scenario = INCIDENTS.replace('"A hang and a crash"', `'''${markup}'''`).replace(
    '"{member}"',
    `'''${markup}{member}'''`,
  );
  const commands = [
    ["run"],
    ["compare", "--assignors", "range,sticky"],
    ["sweep", "--vary", `client.id=${name},b`, "--seeds", "1"],
  ];
  for (const [command, ...options] of commands) {
    const page = await open(t, report(command, scenario, options, name));
    assert.ok((await page.textContent("h1")).includes(name), command);
    assert.ok((await page.textContent("footer")).includes(markup), command);
    if (command === "run") assert.equal(await page.textContent(".description"), markup);
    assert.equal(await page.locator("img, b, #planted").count(), 0);
    assert.equal(await page.locator("script").count(), 2);
  }
});

test("a day of 10,000 partitions is under 5 MB and still shows one stall of two seconds", async (t) => {
  const path = report(
    "run",
    `duration = "24h"
    topics.orders = { partitions = 10_000 }
    consumers.worker = { count = 20, commit = "sync", poll_timeout = "4m" }
    config = { "session.timeout.ms" = 900_000, "heartbeat.interval.ms" = 240_000 }
    events = [{ at = "12h", action = "gc_pause", target = "worker-19", for = "2s" }]`,
    ["--seeds", "1"],
  );
  assert.ok(statSync(path).size < 5e6);
  const page = await open(t, path);
  assert.match(await page.textContent(".heading"), /10,000 partitions, 50 to a row/);
  await page.mouse.move(...(await pointAt(page.locator(".panel.partitions"), 12 * 3600, 0.99)));
  assert.match(await page.innerText("#tip"), /^orders-\d+ stalled for 2 s\nCause: holder paused \(worker-19\)/);
});
