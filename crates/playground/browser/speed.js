// Times the playground beside the binary in REBALANCE_SIM: `node crates/playground/browser/speed.js`. It is no test.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { binary, scratch } from "../../report/browser/support.js";
import { engineOf, inProject, openPlayground } from "./support.js";

const ROUNDS = 5;
const JOBS = [
  ...["hour-12", "hour-tail", "hour-1000", "deploy-1000"].map((name) => ["summary", name]),
  ...["run", "compare", "drill", "tune"].map((command) => [command, "payments"]),
  ...["run", "compare"].map((command) => [command, "clicks"]),
];

function native(words, threads) {
  const began = performance.now();
  spawnSync(binary, words, { env: { ...process.env, RAYON_NUM_THREADS: threads } });
  return performance.now() - began;
}

test("the best of five, in milliseconds: the playground, and the binary on one core and on two", async (t) => {
  const ask = await engineOf(await openPlayground(t));
  for (const [command, name] of JOBS) {
    const file = inProject(`benches/workloads/${name}.toml`);
    const source = { name, text: readFileSync(file, "utf8") };
    const [job, words] =
      command === "summary"
        ? [{ kind: command, source }, ["run", file, "--json", "--no-files"]]
        : [{ kind: "play", source, command, quick: false }, [command, file, "--out", `${scratch}/${command}-${name}`]];
    const times = [];
    for (let round = 0; round < ROUNDS; round++) times.push([(await ask(job)).ms, native(words, 1), native(words, 2)]);
    console.log(command, name, ...[0, 1, 2].map((side) => Math.round(Math.min(...times.map((all) => all[side])))));
  }
});
