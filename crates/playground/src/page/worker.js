// Runs in a worker, after the script that wasm-bindgen writes. The first message brings the engine, the rest jobs.

/* global wasm_bindgen */

let toldAt = 0;
Object.assign(self, {
  /** @param {number} finished @param {number} planned */
  tellProgress(finished, planned) {
    if (performance.now() - toldAt < 100) return;
    toldAt = performance.now();
    postMessage({ finished, planned });
  },
});

addEventListener("message", async ({ data: { module, job, files } }) => {
  if (module) return wasm_bindgen.initSync({ module });
  try {
    const bytes = new Uint8Array(files.length ? await new Blob(files).arrayBuffer() : new ArrayBuffer(0));
    postMessage({ answer: JSON.parse(wasm_bindgen.answer(JSON.stringify(job), bytes)) });
  } catch (error) {
    postMessage({ failure: String(error) });
  }
});
