// What a reader does with a page besides reading it: scrolling, sorting, linking and printing.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { assertFitsItsWindow, assertNear, INCIDENTS, keepPicture, open, pointAt, report, shown } from "./support.js";

const DESKTOP = { viewport: { width: 1440, height: 900 } };
const LIMITS = "[goal]\npeak_lag = { max = 1500 }\n[expect]\nlongest_stall_ms = { max = 5000 }\n";
const bundled = (name) => readFileSync(new URL(`../../../scenarios/${name}.toml`, import.meta.url), "utf8");
const missed = report("run", INCIDENTS + LIMITS);
const fortyPods = report("run", bundled("forty-pods"));
const compared = report("compare", INCIDENTS, ["--seeds", "3"]);

test("on a desktop, the holdings stop above the rebalances however far the page is scrolled", async (t) => {
  const page = await open(t, fortyPods, DESKTOP);
  for (const selector of [".lag-chart", ".rebalances", ".diagram"]) {
    await page.$eval(selector, (element) => element.scrollIntoView());
    const [holdings, list] = await Promise.all(
      [".holdings", ".rebalances"].map((one) => page.locator(one).boundingBox()),
    );
    assert.ok(holdings.x > 1000 && holdings.y + holdings.height <= list.y, selector);
    await keepPicture(page, `scrolled-to-${selector.slice(1)}`);
  }
});

test("each of forty pods' eighty rebalances has its messages", async (t) => {
  const page = await open(t, fortyPods);
  const drawn = await page.$$eval(".list td button", (buttons) =>
    buttons.map((button) => (button.click(), document.querySelectorAll(".diagram .message").length)),
  );
  assert.equal(drawn.filter((messages) => messages > 3).length, 80);
});

test("a run that misses a limit says so first, in red, and has its spread and its goal lines", async (t) => {
  const page = await open(t, missed, DESKTOP);
  assert.match(
    await page.textContent(".verdict.bad"),
    /^Failed\. .*\[expect\] missed \(longest_stall_ms at most 5 s\)/,
  );
  assert.match(
    await page.innerText(".tiles"),
    /^Longest stall\s+[\d.]+ s\s+[\d.]+ s to [\d.]+ s\s+Missed: at most 5 s/,
  );
  assert.match(await page.innerText(".timeline"), /passes the goal of 5 s.*goal: at most 1,500/s);
  await keepPicture(page, "missed");
});

test("a study that fails does not look like one that passes", async (t) => {
  const [hard, easy] = [1, 999_000].map((ms) => `longest_stall_ms = { max = ${ms} }\n`);
  const studies = [["tune"], ["compare"], ["sweep", "--vary", "count=3,4"], ["drill"]];
  for (const [command, ...options] of studies) {
    const table = command === "drill" ? "[drill]\n" : "[goal]\n";
    for (const limit of [hard, easy]) {
      const page = await open(t, report(command, INCIDENTS + table + limit, [...options, "--seeds", "1"]));
      assert.equal(await page.locator(".verdict.bad").count(), Number(limit === hard), `${command} ${limit}`);
    }
  }
});

test("one crosshair runs over every panel of every run", async (t) => {
  const page = await open(t, compared, DESKTOP);
  const [x, y] = await pointAt(page.locator(".lag-chart").first(), 30);
  await page.mouse.move(x, y);
  const lines = await page.$$eval(".crosshair:not([hidden])", (all) =>
    all.map((line) => [line.offsetLeft, line.offsetHeight - line.parentElement.offsetHeight].join()),
  );
  assert.deepEqual([lines.length, new Set(lines).size], [6, 1]);
  assertNear((await page.locator(".crosshair").first().boundingBox()).x, x, 1.5);
  await keepPicture(page, "crosshair");
  await page.mouse.move(0, 0);
  assert.equal(await page.locator(".crosshair:visible").count(), 0);
});

test("a typed range zooms, a wrong one is refused, and a copied link shows the same view", async (t) => {
  const page = await open(t, missed, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.fill("#from", "15");
  await page.fill("#to", "0.5m 2500ms");
  await page.keyboard.press("Enter");
  assert.deepEqual(await shown(page), [15, 32.5]);
  await page.fill("#to", "soon");
  await page.keyboard.press("Enter");
  assert.match(await page.$eval("#to", (end) => end.validationMessage), /such as 90/);
  await page.uncheck("#breakdowns");
  await page.click("#copy-view");
  const link = await page.evaluate(() => navigator.clipboard.readText());
  await page.waitForURL(link);

  const again = await open(t, missed, { fragment: new URL(link).hash });
  assert.deepEqual(await shown(again), [15, 32.5]);
  assert.equal(await again.textContent("#moment"), await page.textContent("#moment"));
  assert.ok(await again.isHidden(".lag-by-member-chart"));
  await page.click("#command + button");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^rebalance-sim run test.toml/);
});

test("lag by partition and by member points at the one that crashed", async (t) => {
  const page = await open(t, missed, DESKTOP);
  await page.mouse.move(...(await pointAt(page.locator(".lag-by-partition-chart"), 25)));
  assert.match(
    await page.innerText("#tip"),
    /^Lag by partition at .*\norders-[45]: (49|50)\d\norders-[45]: (49|50)\d\n/,
  );
  await page.mouse.move(...(await pointAt(page.locator(".lag-by-member-chart"), 25)));
  assert.match(await page.innerText("#tip"), /\nworker-2: (9[89]\d|1,0[01]\d)\n/);
  await keepPicture(page, "breakdowns");
});

test("a table sorts by what its cells mean, and goes back", async (t) => {
  const vary = ["--vary", "events.0.for=900ms,20s,3s,20m", "--set", "duration=30m", "--set", "events.1.at=29m59.5s"];
  const page = await open(t, report("sweep", INCIDENTS, [...vary, "--set", "max.poll.interval.ms=3600000"]));
  const column = () => page.locator(".scroll tbody td:first-child").allTextContents();
  const orders = [];
  for (let clicks = 0; clicks < 3; clicks++) {
    await page.getByRole("button", { name: "Longest stall" }).click();
    orders.push((await column()).join());
  }
  assert.deepEqual(orders, ["900ms,3s,20s,20m", "20m,20s,3s,900ms", "900ms,20s,3s,20m"]);
});

test("a sweep over assignors lists each one's protocol", async (t) => {
  const page = await open(t, report("sweep", INCIDENTS, ["--vary", "assignor=range,uniform", "--seeds", "2"]));
  const settings = await page.innerText("footer");
  assert.match(settings, /group\.protocol\s+classic\s+in range/);
  assert.match(settings, /group\.protocol\s+consumer\s+in uniform/);
  await keepPicture(page, "sweep-assignors");
});

test("a large sweep gives every cell's value, and marks the best", async (t) => {
  const vary = ["--vary", "session.timeout.ms=6000..25000:1000", "--vary", "heartbeat.interval.ms=100..2000:100"];
  const page = await open(t, report("sweep", INCIDENTS, [...vary, "--seeds", "2"]), DESKTOP);
  assert.equal(await page.locator(".scroll tbody tr").count(), 400);
  const [session, heartbeat] = await page.locator(".scroll tbody tr:first-child td").allTextContents();
  const plot = page.getByRole("img", { name: "Longest stall" });
  await plot
    .locator(".tips path")
    .nth((session / 1000 - 6) * 20 + heartbeat / 100 - 1)
    .hover();
  assert.match(await page.innerText("#tip"), RegExp(`^\\d.* s.*, the best cell\nsession.timeout.ms = ${session}\n`));
  assert.match(await plot.textContent(), /Framed: the best cell/);
  await keepPicture(page, "sweep-large");
});

test("in a large run, sampled partitions are listed one by one, and members keep their state", async (t) => {
  const scenario = `duration = "20m"
    topics.orders = { partitions = 4000, rate = 100 }
    consumers.worker = { count = 200 }
    config = { "partition.assignment.strategy" = "range" }
    events = [
      { at = "10s", action = "stop", target = "worker-1", for = "10s", every = "30s", until = "18m" },
      { at = "19m", action = "gc_pause", target = "worker-7", for = "20s" },
    ]`;
  const page = await open(t, report("run", scenario, ["--seeds", "1"]), { fragment: "#at=1150" });
  const holdings = await page.innerText(".holdings");
  assert.match(holdings, /one partition in \d+ is listed/);
  assert.doesNotMatch(holdings, /–/);
  assert.match(holdings, /worker-7\s+paused/);
  assert.equal(holdings.match(/polling/g).length, 99);
});

test("on a drill's page, zooming in narrows every run", async (t) => {
  const page = await open(t, report("drill", INCIDENTS, ["--seeds", "1"]));
  const axes = await page.$eval("#data", (data) => JSON.parse(data.textContent).runs.map(({ axis }) => axis / 1000));
  assert.ok(Math.max(...axes) > 4 * Math.min(...axes));
  await page.click("#zoom-in");
  const [from, to] = await shown(page);
  assertNear(to - from, Math.min(...axes) / 2, 0.1);
  assert.ok(to <= Math.min(...axes));
});

test("at 390 px nothing sticks out", async (t) => {
  for (const [name, path] of Object.entries({ missed, compared })) {
    const page = await open(t, path, { viewport: { width: 390, height: 844 }, hasTouch: true });
    await assertFitsItsWindow(page);
    await page.$eval(".run", (run) => run.scrollIntoView());
    await keepPicture(page, `phone-${name}`);
  }
});

test("on paper nothing is cut, and a dark page is light with its legends' colours", async (t) => {
  for (const [name, path] of Object.entries({ fortyPods, compared })) {
    const page = await open(t, path, { ...DESKTOP, colorScheme: "dark" });
    await keepPicture(page, `print-${name}`, await page.pdf({ format: "A4", margin: { left: "1cm", right: "1cm" } }));

    await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
    await page.emulateMedia({ media: "print" });
    await page.setViewportSize({ width: 718, height: 1000 });
    await assertFitsItsWindow(page);
    const seen = await page.evaluate(() => {
      const all = [...document.querySelectorAll("body *")];
      const canvas = document.querySelector(".partitions canvas").getContext("2d");
      const [red, green, blue] = canvas.getImageData(canvas.canvas.width - 8, 5, 1, 1).data;
      return {
        scrolling: all.filter((one) => one.checkVisibility() && /auto|scroll/.test(getComputedStyle(one).overflow))
          .length,
        paper: getComputedStyle(document.documentElement).backgroundColor,
        legend: getComputedStyle(document.querySelector(".key i")).printColorAdjust,
        isPale: red + green + blue > 500,
      };
    });
    assert.deepEqual(seen, { scrolling: 0, paper: "rgb(255, 255, 255)", legend: "exact", isPale: true });
  }
});
