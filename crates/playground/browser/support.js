import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { open } from "../../report/browser/support.js";

export const inProject = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const playground = process.env.PLAYGROUND ?? inProject("results/playground.html");

/** Waits until the text as it stands has its whole answer, or its error. */
export async function settled(page) {
  // A change reaches the engine a moment after its event.
  await page.waitForTimeout(150);
  await page.waitForSelector("#busy:not(.working)", { state: "attached", timeout: 120_000 });
}

export async function openPlayground(test, options = {}) {
  const viewport = { width: 1440, height: 900 };
  const page = await open(test, playground, {
    viewport,
    permissions: ["clipboard-read", "clipboard-write"],
    ...options,
  });
  await page.waitForSelector("#report .verdict");
  await settled(page);
  return page;
}

export async function write(page, text) {
  await page.fill("#text", text);
  await settled(page);
}

/** The text of the file that a button saves. */
export async function saved(page, button) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click(button)]);
  return readFileSync(await download.path(), "utf8");
}

/** Drops files, each a name and a text, on the page. */
export async function drop(page, files) {
  await page.evaluate((files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, Object.entries(files));
  await page.waitForSelector("#notice");
  await settled(page);
}

/** The page's engine, to be given jobs with no page around it. Each answer comes with its time in milliseconds. */
export async function engineOf(page) {
  await page.evaluate(async () => {
    const packed = Uint8Array.from(atob(document.getElementById("engine").textContent), (it) => it.charCodeAt(0));
    const bytes = new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip")));
    const { worker } = JSON.parse(document.getElementById("bundle").textContent);
    window.bare = new Worker(URL.createObjectURL(new Blob([worker])));
    window.bare.postMessage({ module: await WebAssembly.compile(await bytes.arrayBuffer()) });
  });
  const ask = (job) =>
    new Promise((answered) => {
      const began = performance.now();
      window.bare.onmessage = ({ data }) =>
        data.finished ?? answered({ ...data.answer, ms: performance.now() - began });
      window.bare.postMessage({ job, files: [] });
    });
  return (job) => page.evaluate(ask, job);
}
