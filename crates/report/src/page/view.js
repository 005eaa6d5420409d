// The zoom and the cursor, which all timelines share.

import { data } from "./data.js";

const NARROWEST_MS = 10;
const end = Math.max(0, ...data.runs.map((run) => run.axis));

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** It tells its listeners of each `zoom` and each move of the `cursor`. */
class View extends EventTarget {
  /** Nothing while each run shows its whole axis. @type {Span | undefined} */
  zoomed;
  cursor = 0;

  /** @param {Layout} [run] @returns {Span} */
  span(run) {
    return this.zoomed ?? [0, run?.axis ?? end];
  }

  /** @param {Layout} [run] */
  width(run) {
    const [from, to] = this.span(run);
    return to - from;
  }

  /** Shows that stretch, or the nearest that lies within the runs. @param {number} from @param {number} to */
  zoom(from, to) {
    const width = Math.round(clamp(to - from, NARROWEST_MS, end));
    const start = Math.round(clamp((from + to - width) / 2, 0, end - width));
    this.zoomed = width < end ? [start, start + width] : undefined;
    this.dispatchEvent(new Event("zoom"));
    this.point(this.cursor);
  }

  reset() {
    this.zoom(0, end);
  }

  /** Widens the view by a factor, around the cursor. @param {number} factor */
  scale(factor) {
    const half = (this.width() * factor) / 2;
    this.zoom(this.cursor - half, this.cursor + half);
  }

  /** @param {number} ms */
  pan(ms) {
    const [from, to] = this.span();
    this.zoom(from + ms, to + ms);
  }

  /** Moves the cursor, within the view. @param {number} at */
  point(at) {
    this.cursor = Math.round(clamp(at, ...this.span()));
    this.dispatchEvent(new Event("cursor"));
  }

  /** Moves the cursor, and the view too if it must. @param {number} at */
  reach(at) {
    const [from, to] = this.span();
    if (at < from || at > to) this.pan(at - (from + to) / 2);
    this.point(at);
  }
}

export const view = new View();
