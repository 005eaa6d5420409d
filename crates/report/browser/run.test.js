import assert from "node:assert/strict";
import { test } from "node:test";

import { assertFitsItsWindow, assertNear, drag, INCIDENTS, open, pictures, pointAt, report, shown } from "./support.js";

const path = report("run", INCIDENTS, ["--seed", "7"]);

test("the verdict, figures and story come first, and what repeats the run last", async (t) => {
  const page = await open(t, path);
  assert.match(await page.textContent(".verdict"), /^Partitions stalled .* Healthy again/);
  assert.match(await page.innerText(".tiles"), /Evictions\s+1\b/);
  assert.match(await page.innerText("main > .story"), /worker-2 crashed/);
  const settings = await page.innerText("footer");
  assert.match(settings, /session\.timeout\.ms\s+10000\s+given/);
  assert.match(settings, /max\.poll\.records\s+500\s+default/);
  assert.match(settings, /rebalance-sim \d+\.\d+\.\d+, seed 7/);
  assert.match(await page.textContent("#command"), /^rebalance-sim run .*--seed 7/);
  assert.match(await page.textContent("#accuracy"), /real Kafka/);
});

test("a drag zooms every panel, and a double click goes back", async (t) => {
  const page = await open(t, path);
  const whole = await pictures(page, ".run");
  await drag(page.locator(".lag-chart"), 15, 40);
  const [from, to] = await shown(page);
  assertNear(from, 15, 0.2);
  assertNear(to, 40, 0.2);
  (await pictures(page, ".run")).forEach((picture, index) => assert.notEqual(picture, whole[index]));

  await page.dblclick(".lag-chart");
  assert.deepEqual(await shown(page), [0, 60]);
  assert.deepEqual(await pictures(page, ".run"), whole);
});

test("pointing at a stall gives its partition, length and cause", async (t) => {
  const page = await open(t, path);
  const partitions = page.locator(".panel.partitions");
  await page.mouse.move(...(await pointAt(partitions, 6.5, 2.5 / 6)));
  assert.match(await page.innerText("#tip"), /^orders-2 stalled for 3 s\nCause: handler blocked \(worker-1\)/);
  await page.mouse.move(...(await pointAt(partitions, 6.5, 0.5 / 6)));
  assert.equal(await page.innerText("#tip"), "orders-0 is held by worker-0");
  await page.mouse.move(...(await pointAt(page.locator(".panel.members"), 6.5)));
  assert.match(await page.innerText("#tip"), /^worker-1: hung for 3 s/);
  await page.mouse.move(0, 0);
  assert.ok(await page.isHidden("#tip"));
});

test("a broker that died has a row under the coordinator, and its stall has no holder to blame", async (t) => {
  const death = '[[events]]\nat = "40s"\naction = "broker_restart"\nbroker = 1\nunclean = true\nfor = "15s"\n';
  const page = await open(t, report("run", INCIDENTS + death));
  await page.mouse.move(...(await pointAt(page.locator(".panel.coordinator"), 45, 0.75)));
  assert.match(await page.innerText("#tip"), /^broker 1: away for 15 s/);
  await page.mouse.move(...(await pointAt(page.locator(".panel.partitions"), 45, 1.5 / 6)));
  assert.match(await page.innerText("#tip"), /^orders-1 stalled for .*\nCause: broker away\n/);
});

test("the cursor shows who holds what", async (t) => {
  const page = await open(t, path);
  const holdings = async (seconds) => {
    await page.mouse.click(...(await pointAt(page.locator(".lag-chart"), seconds)));
    return (await page.innerText(".holdings dl")).replaceAll(/\s+/g, " ");
  };
  assert.equal(
    await holdings(6),
    "worker-0 polling orders: 0–1 worker-1 hung orders: 2–3 worker-2 polling orders: 4–5",
  );
  assert.equal(await holdings(55), "worker-0 polling orders: 0–2 worker-1 polling orders: 3–5");
});

test("choosing a rebalance shows its phases and messages", async (t) => {
  const join = '[[events]]\nat = "45s"\naction = "scale"\ntarget = "worker"\ncount = 8\n';
  const page = await open(t, report("run", INCIDENTS + join));
  await page.getByRole("button", { name: "Rebalance 2" }).click();
  assert.match(await page.textContent(".chosen h3"), /^Rebalance 2: worker-\d joined/);
  assert.match(await page.innerText(".chosen .legend"), /detection.*barrier.*sync.*callbacks.*first fetch/s);
  const messages = await page.textContent(".diagram");
  for (const message of ["JoinGroup: generation", "SyncGroup", "coordinator", "leader"]) {
    assert.ok(messages.includes(message), message);
  }
  const few = await page.locator(".diagram .message").count();
  await page.getByLabel(/Show all/).check();
  assert.ok((await page.locator(".diagram .message").count()) > few);
  assert.match(await page.textContent(".diagram"), /Heartbeat: REBALANCE_IN_PROGRESS/);

  const start = parseFloat(await page.textContent(".list tbody tr:first-child td:nth-child(2)"));
  await page.mouse.click(...(await pointAt(page.locator(".panel.coordinator"), start + 0.1)));
  assert.equal(await page.textContent(".chosen h3"), "Rebalance 1: worker-2's session timed out");
  await page.getByRole("button", { name: "Zoom to it" }).click();
  const [from, to] = await shown(page);
  assert.ok(15 < from && from < 20 && start < to && to < 40, `${from} to ${to}`);
});

test("the keyboard reaches stalls, zoom, the cursor and rebalances", async (t) => {
  const page = await open(t, path);
  await page.fill("#cursor", "0");
  await page.keyboard.press("ArrowRight");
  assert.equal(await page.textContent("#moment"), "0.6 s");
  await page.keyboard.press("Tab");
  await page.keyboard.press("n");
  assert.match(await page.innerText("#tip"), /stalled for 3 s/);
  await page.keyboard.press("+");
  assert.deepEqual(await shown(page), [0, 30]);
  await page.keyboard.press("Shift+ArrowRight");
  assert.deepEqual(await shown(page), [7.5, 37.5]);
  await page.keyboard.press("0");
  assert.deepEqual(await shown(page), [0, 60]);
  for (let presses = 0; presses < 12 && !(await page.isVisible(".list td button:focus")); presses++) {
    await page.keyboard.press("Tab");
  }
  assert.ok(await page.isVisible(".list td button:focus"));
});

test("what was observed is drawn over the run, also when zoomed, and a poor fit comes first", async (t) => {
  const lag = '[["5s", 900], ["20s", 900], ["30s", 30000], ["40s", 12000], ["50s", 900]]';
  const page = await open(t, report("run", `${INCIDENTS}[observed]\ncommitted_lag = ${lag}\nmembers = 3\n`));
  assert.match(await page.textContent(".fit.poor:has(+ .verdict)"), /^Poor fit.* against 30,000 observed/);
  assert.match(await page.innerText(".heading:has(+ .committed-lag-chart)"), /observed\s+simulated/);
  const panel = page.locator(".committed-lag-chart");
  await page.mouse.move(...(await pointAt(panel, 1)));
  assert.doesNotMatch(await page.innerText("#tip"), /observed/);
  await page.mouse.move(...(await pointAt(page.locator(".group-size-chart"), 45)));
  assert.match(await page.innerText("#tip"), /observed: 3\nsimulated: 2/);
  await drag(panel, 15, 40);
  await page.mouse.move(...(await pointAt(panel, 32)));
  assert.match(await page.innerText("#tip"), /observed: 30,000 at 30\.0+ s\nsimulated: /);
});

test("a button zooms a long run to the observed episode", async (t) => {
  const lag = '[["5s", 900], ["20s", 900], ["30s", 9000], ["40s", 900], ["30m", 900]]';
  const page = await open(
    t,
    report("run", `${INCIDENTS.replace('"60s"', '"1h"')}[observed]\ncommitted_lag = ${lag}\n`),
  );
  await page.getByRole("button", { name: "Observed episode" }).click();
  const [from, to] = await shown(page);
  assert.ok(10 < from && from < 20 && 35 < to && to < 60, `${from} to ${to}`);
});

test("it follows the system's theme, and a button turns it", async (t) => {
  const page = await open(t, path, { colorScheme: "dark" });
  const paper = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  assert.equal(await paper(), "rgb(20, 23, 28)");
  const dark = await pictures(page, ".partitions");
  await page.click("#theme");
  assert.equal(await paper(), "rgb(255, 255, 255)");
  assert.notDeepEqual(await pictures(page, ".partitions"), dark);
});

test("on a phone nothing sticks out, and a tap tells of a stall", async (t) => {
  const page = await open(t, path, { viewport: { width: 360, height: 740 }, hasTouch: true });
  await assertFitsItsWindow(page);
  await page.touchscreen.tap(...(await pointAt(page.locator(".panel.partitions"), 24, 5.5 / 6)));
  assert.match(await page.innerText("#tip"), /^orders-5 stalled.*\nCause: holder dead \(worker-2\)/);
});
