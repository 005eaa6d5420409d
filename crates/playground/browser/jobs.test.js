// What people come to the playground to do.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inflateSync } from "node:zlib";

import { assertFitsItsWindow, INCIDENTS, keepPicture, open, pictures, scratch } from "../../report/browser/support.js";
import { drop, inProject, openPlayground, saved, settled, write } from "./support.js";

const labels = (page) => page.locator(".run .about h3").allTextContents();
const longestStall = async (page) => parseFloat(await page.textContent(".tiles dd"));
const command = (page, name) => page.getByRole("button", { name, exact: true }).click();
const APPLICATION = `spring:
  kafka:
    properties:
      sasl.jaas.config: org.apache.kafka.common.security.plain.PlainLoginModule required password="hunter2";
    consumer:
      group-id: orders
      max-poll-records: 123
`;

async function openAlone(t, example) {
  const page = await openPlayground(t);
  await page.selectOption("#example", example);
  await settled(page);
  return page;
}

test("it opens on the 12 x 96 comparison, already run, with the form, the text and both pictures in view", async (t) => {
  const page = await openPlayground(t);
  assert.deepEqual(await labels(page), ["range", "cooperative-sticky"]);
  assert.match(await page.inputValue("#text"), /partitions = 96/);
  assert.equal(await page.getByLabel("Members", { exact: true }).inputValue(), "12");
  for (const part of await page.locator("#dials, #text, .panel.partitions").all()) {
    const { y, height } = await part.boundingBox();
    assert.ok(y + height < 900);
  }
  await keepPicture(page, "playground");
  await page.$eval("#spreads", (spreads) => spreads.scrollIntoView());
  assert.ok((await page.locator("#dials").boundingBox()).y > 0);
  await keepPicture(page, "playground-scrolled");
});

test("dragging a timeout redraws the stalls as it moves, and Undo takes the whole drag back", async (t) => {
  const page = await openAlone(t, "crash");
  const [before, stall] = [await page.inputValue("#text"), await longestStall(page)];
  const { x, y, width, height } = await page.getByLabel("session.timeout.ms slider").boundingBox();
  await page.mouse.move(x + width / 2, y + height / 2);
  await page.mouse.down();
  const drawn = new Set();
  for (const share of [0.4, 0.3, 0.2, 0]) {
    const picture = await page.$eval(".partitions canvas", (canvas) => canvas.toDataURL());
    await page.mouse.move(x + width * share, y + height / 2, { steps: 3 });
    await page.waitForFunction((old) => document.querySelector(".partitions canvas").toDataURL() !== old, picture);
    drawn.add((await pictures(page, ".partitions"))[0]);
  }
  await page.mouse.up();
  await settled(page);
  assert.equal(drawn.size, 4);
  assert.ok(stall > 40 && (await longestStall(page)) < 9);
  assert.match(await page.inputValue("#text"), /"session.timeout.ms" = 6000\n"heartbeat.interval.ms" = 2000/);
  await page.click("#undo");
  assert.equal(await page.inputValue("#text"), before);
});

test("a slider mends the error that it made, and its box follows it after a change of mind", async (t) => {
  const page = await openAlone(t, "crash");
  const [box, slider] = ["Members", "Members slider"].map((label) => page.getByLabel(label, { exact: true }));
  await box.pressSequentially("0");
  await box.press("Backspace");
  await slider.press("Home");
  await page.getByLabel("Records a second slider").press("ArrowRight");
  await settled(page);
  assert.match(await page.textContent("#failure"), /worker-2/);
  await slider.press("End");
  await settled(page);
  assert.deepEqual([await box.inputValue(), await page.isHidden("#failure")], ["200", true]);
});

test("Undo keeps a pin and can be redone, and an assignor that the client lacks is told of at the top", async (t) => {
  const page = await openPlayground(t);
  await page.selectOption("#client", "aiokafka");
  await settled(page);
  assert.match(await page.innerText("#remark"), /not shown beside cooperative-sticky/);
  await page.click("#pin");
  await page.selectOption("#client", "kafka-python");
  await settled(page);
  await page.click("#undo");
  assert.match(await page.inputValue("#text"), /aiokafka/);
  assert.equal(await page.inputValue("#beside"), "pinned");
  await page.click("#redo");
  assert.match(await page.inputValue("#text"), /kafka-python/);
});

test("a protocol that refuses a setting drops it only while it is chosen", async (t) => {
  const page = await openPlayground(t);
  await page.selectOption("#assignor", "uniform");
  await settled(page);
  assert.deepEqual(await labels(page), ["uniform", "cooperative-sticky"]);
  assert.equal(await page.getByLabel("group.consumer.session.timeout.ms", { exact: true }).inputValue(), "45000");
  assert.doesNotMatch(await page.inputValue("#text"), /= 1400/);
  await page.selectOption("#assignor", "sticky");
  await settled(page);
  assert.match(await page.inputValue("#text"), /"heartbeat.interval.ms" = 1400/);
});

test("a newcomer fills in the form, pins the run, and sees what a change does", async (t) => {
  const page = await openAlone(t, "my-group");
  const type = async (field, text) => {
    await field.fill(text);
    await field.press("Enter");
    await settled(page);
  };
  await type(page.getByLabel("Partitions", { exact: true }), "8");
  await type(page.getByLabel("Records a second", { exact: true }), "1,200");
  await page.getByLabel("Remove incident 1").click();
  await page.selectOption("#add-event", "gc_pause");
  await type(page.getByRole("group", { name: "GC pause" }).getByLabel("for"), "7s");
  assert.equal(await longestStall(page), 7);
  assert.match(await page.inputValue("#text"), /partitions = 8\nrate = 1200\n/);

  await page.click("#pin");
  await type(page.getByRole("group", { name: "GC pause" }).getByLabel("for"), "2s");
  assert.deepEqual(await labels(page), ["the pinned run", "this run"]);
  assert.match(await page.innerText("#spreads"), /Longest stall\s+the pinned run\s+7 s\s+this run\s+2 s/);
});

test("a finding is applied with a click, and gives the figure that it promised", async (t) => {
  const page = await openAlone(t, "crash");
  const [, promised] = (await page.innerText(".offer")).match(/→ ([\d.]+ s)/);
  await keepPicture(page, "playground-run");
  await page.getByRole("button", { name: "Apply" }).first().click();
  await settled(page);
  assert.deepEqual(await labels(page), ["the pinned run", "this run"]);
  await keepPicture(page, "playground-applied");
  await page.selectOption("#beside", "");
  await settled(page);
  assert.equal(await page.textContent(".tiles dd"), promised);
});

test("a typo is shown at its line, and neither it nor a reload loses anything", async (t) => {
  const page = await openPlayground(t);
  await write(page, INCIDENTS);
  const typo = INCIDENTS.replace("session.timeout", "sesion.timeout");
  await write(page, typo);
  assert.match(await page.innerText("#problems"), /^Line 16.*did you mean `session.timeout.ms`/s);
  assert.equal(await page.textContent("#gutter mark"), "16");
  assert.equal(await page.locator("#report.stale .run").count(), 2);
  await keepPicture(page, "playground-typo");
  await page.reload();
  await page.waitForSelector("#gutter mark");
  assert.equal(await page.inputValue("#text"), typo);
  await page.click("#undo");
  assert.match(await page.inputValue("#text"), /partitions = 96/);
});

test("dropped files are imported and drilled, and no secret reaches the text, the link or the storage", async (t) => {
  const page = await openPlayground(t);
  await drop(page, { "application.yml": APPLICATION });
  await drop(page, { "deployment.yaml": readFileSync(inProject("docs/examples/deployment.yaml"), "utf8") });
  assert.match(await page.innerText("#notice"), /^Imported application.yml, deployment.yaml\..*set them yourself/s);
  assert.match(await page.inputValue("#text"), /kubernetes.*"max.poll.records" = 123/s);
  await keepPicture(page, "playground-imported");
  await command(page, "Drill");
  await settled(page);
  assert.ok((await labels(page)).includes("rollout"));
  await keepPicture(page, "playground-drilled");
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage) + document.body.innerText), /hunter2/);

  await write(page, `${INCIDENTS.replace("[config]", '[config]\n"sasl.password" = "hunter2" # hunter2')}`);
  await page.click("#share");
  await page.getByRole("button", { name: "Copied" }).waitFor();
  const { hash } = new URL(await page.evaluate(() => navigator.clipboard.readText()));
  const held = String(inflateSync(Buffer.from(new URLSearchParams(hash.slice(1)).get("scenario"), "base64url")));
  assert.match(held, /worker-2/);
  assert.doesNotMatch(held, /hunter2/);
  const other = await openPlayground(t, { fragment: hash });
  assert.equal(await other.textContent(".verdict"), await page.textContent(".verdict"));
});

test("files that leave a choice ask, and a file of no known kind changes nothing", async (t) => {
  const page = await openPlayground(t);
  const before = await page.inputValue("#text");
  await drop(page, { "notes.txt": "Buy milk" });
  assert.match(await page.innerText("#notice.bad"), /notes.txt is of no known kind/);
  assert.equal(await page.inputValue("#text"), before);
  await drop(page, {
    "a.properties": "group.id=alpha\nmax.poll.records=1",
    "b.properties": "group.id=beta\nmax.poll.records=2",
  });
  await command(page, "beta");
  await page.getByText("Imported a.properties").waitFor();
  assert.match(await page.inputValue("#text"), /"max.poll.records" = 2/);
});

test("dated tables of --describe are replayed against what they show", async (t) => {
  const page = await openPlayground(t);
  const read = (name) => [name, readFileSync(inProject(`crates/import/tests/real/billing/${name}`), "utf8")];
  await drop(page, Object.fromEntries(["describe.txt", "consumer.properties"].map(read)));
  assert.match(await page.innerText(".heading:has(+ .committed-lag-chart)"), /observed\s+simulated/);
});

test("compare and tune are there, and tune's answer can be applied", async (t) => {
  const page = await openAlone(t, "crash");
  await command(page, "Compare");
  await settled(page);
  assert.equal((await labels(page)).length, 6);
  await command(page, "Tune");
  await settled(page);
  assert.match(await page.textContent("#failure"), /needs a goal/);
  await page.getByLabel("Longest stall, at most").fill("20");
  await page.keyboard.press("Enter");
  await settled(page);
  assert.match(await page.textContent(".verdict"), /meets? the goal/);
  await keepPicture(page, "playground-tuned");
  await page.getByRole("button", { name: "Apply" }).first().click();
  await settled(page);
  assert.match(await page.innerText("#report"), /The \[goal\] is met.* by this run\./);
});

test("long work shows its progress, leaves the page alive, and can be stopped", async (t) => {
  const page = await openPlayground(t);
  await command(page, "Drill");
  const slow = `resolution = "0ms"\n${INCIDENTS.replace("count = 3", "count = 300").replace("= 6\n", "= 900\n")}`;
  await page.fill("#text", slow);
  await page.locator("#busy.working output", { hasText: /\d runs?/ }).waitFor();
  await page.click("#stop");
  assert.match(await page.textContent("#failure"), /^Stopped/);
  assert.ok(await page.isHidden("#stop"));
  await write(page, INCIDENTS);
  assert.ok((await labels(page)).includes("crash") && (await page.isHidden("#failure")));
});

test("the scenario and the report are saved, and users' text stays text", async (t) => {
  const page = await openPlayground(t);
  const markup = `</script><img src=x onerror=console.log(1)>`;
  const text = INCIDENTS.replace("A hang and a crash", markup).replace("{member}", `${markup}{member}`);
  await write(page, text);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await saved(page, "#save-scenario"), text);
  assert.equal(JSON.parse(await saved(page, "#save-summary")).evictions, 1);
  const path = join(scratch, "saved.html");
  writeFileSync(path, await saved(page, "#save-report"));
  assert.equal(await (await open(t, path)).textContent(".description"), markup);
});

test("at 390 px the sliders stand above the picture, and on paper there is only the report", async (t) => {
  const page = await openPlayground(t, { viewport: { width: 390, height: 844 }, hasTouch: true, colorScheme: "dark" });
  await assertFitsItsWindow(page);
  await keepPicture(page, "playground-phone-top");
  await page.$eval(".partitions", (picture) => picture.scrollIntoView({ block: "end" }));
  const [sliders, picture] = await Promise.all(
    ["#dials", ".partitions"].map((one) => page.locator(one).first().boundingBox()),
  );
  assert.ok(0 < sliders.y && sliders.y + sliders.height < picture.y && picture.y + picture.height <= 845);
  await keepPicture(page, "playground-phone");
  await keepPicture(page, "playground-print", await page.pdf({ format: "A4", margin: { left: "1cm", right: "1cm" } }));
  await page.emulateMedia({ media: "print" });
  assert.ok((await page.isHidden("#text")) && (await page.isVisible("h1")));
});
