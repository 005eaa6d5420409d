// The playground against the command line.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { test } from "node:test";

import { binary, INCIDENTS, report } from "../../report/browser/support.js";
import { engineOf, inProject, openPlayground, playground } from "./support.js";

test("the file is under 5 MB", () => assert.ok(statSync(playground).size < 5e6));

test("every bundled scenario gives the command line's summary, byte for byte, also from its link", async (t) => {
  const ask = await engineOf(await openPlayground(t));
  const files = readdirSync(inProject("scenarios")).filter((file) => file.endsWith(".toml"));
  assert.ok(files.length > 80);
  for (const file of files) {
    const [name, text] = [file.replace(".toml", ""), readFileSync(inProject(`scenarios/${file}`), "utf8")];
    const wanted = String(spawnSync(binary, ["run", name, "--json", "--no-files"]).stdout);
    assert.equal((await ask({ kind: "summary", source: { name, text } })).text, wanted, name);
    const shared = await ask({ kind: "share", source: { name, text } });
    assert.equal((await ask({ kind: "summary", source: { name, text: shared.text } })).text, wanted, name);
  }
});

test("each command gives the command line's page", async (t) => {
  const ask = await engineOf(await openPlayground(t));
  const text = `${INCIDENTS}[goal]\nlongest_stall_ms = { max = 9000 }\n`;
  for (const command of ["run", "compare", "drill", "tune"]) {
    const { html } = await ask({ kind: "play", source: { name: "test", text }, command, quick: false });
    assert.ok(html === readFileSync(report(command, text), "utf8").replace(" --out out", ""), command);
  }
});

test("each incident of the form can be added to a plain group, and played", async (t) => {
  const page = await openPlayground(t);
  const ask = await engineOf(page);
  const actions = await page.$$eval("#add-event option", (options) => options.slice(1).map(({ value }) => value));
  assert.ok(actions.length >= 8);
  for (const action of actions) {
    const { text, events } = await ask({
      kind: "edit",
      source: { name: "a", text: INCIDENTS },
      change: { add_event: action },
    });
    assert.deepEqual(events.at(-1)[1], ["action", action]);
    assert.equal((await ask({ kind: "summary", source: { name: "a", text } })).problems, undefined, action);
  }
});
