// The engine, in workers, so that the page never waits for it.

/** @type {Bundle} */
export const bundle = JSON.parse(document.getElementById("bundle")?.textContent ?? "");

/** @param {string} base64 @param {CompressionFormat} format */
export function unpacked(base64, format) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length).map((_, index) => letters.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format)));
}

const engine = unpacked(document.getElementById("engine")?.textContent ?? "", "gzip")
  .arrayBuffer()
  .then((bytes) => WebAssembly.compile(bytes));
const workerUrl = URL.createObjectURL(new Blob([bundle.worker], { type: "text/javascript" }));

/** One worker, with one job at a time. */
export class Lane {
  /** @type {Worker | undefined} */
  worker;
  /** Ends the job in hand. @type {((answer?: Answer) => void) | undefined} */
  finish;
  /** @type {Promise<unknown>} */
  queue = engine;
  /** How often it was stopped. */
  stops = 0;

  /**
   * Gives nothing if the lane is stopped first.
   * @param {object} job @param {File[]} files @param {(finished: number, planned: number) => void} [progress]
   * @returns {Promise<Answer | undefined>}
   */
  ask(job, files = [], progress) {
    const { stops } = this;
    const start = async () => {
      const module = await engine;
      if (stops !== this.stops) return undefined;
      if (!this.worker) (this.worker = new Worker(workerUrl)).postMessage({ module });
      const { worker } = this;
      return new Promise((finish) => {
        this.finish = finish;
        /** @param {string} why */
        const fail = (why) => {
          // Its memory may be in any state.
          this.endWorker();
          finish({ problems: [{ line: null, text: `The simulator stopped, perhaps for want of memory (${why}).` }] });
        };
        worker.onerror = ({ message }) => fail(message);
        worker.onmessage = ({ data: { answer, failure, finished, planned } }) => {
          if (failure) fail(failure);
          else if (answer) finish(answer);
          else progress?.(finished, planned);
        };
        worker.postMessage({ job, files });
      }).finally(() => (this.finish = undefined));
    };
    const answer = this.queue.then(start);
    this.queue = answer;
    return answer;
  }

  /** Drops the job in hand and those that wait. */
  stop() {
    this.stops++;
    if (this.finish) this.endWorker();
    this.finish?.();
  }

  endWorker() {
    this.worker?.terminate();
    this.worker = undefined;
  }
}

/** For jobs that take no time, which must not wait behind a study. */
export const clerk = new Lane();
