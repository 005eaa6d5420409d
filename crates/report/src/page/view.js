// The zoom and the cursor, which all timelines share.

import { data } from "./data.js";

const NARROWEST_MS = 10;

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** It tells its listeners of each `zoom`, and each move of the `cursor` and the `crosshair`. */
class View extends EventTarget {
  /** Nothing while each run shows its whole axis. @type {Span | undefined} */
  zoomed;
  cursor = 0;
  /** The moment under the pointer. @type {number | undefined} */
  crosshair;
  end = Math.max(0, ...data.runs.map((run) => run.axis));
  /** The top of each chart's axis, which all runs share. @type {Map<string, number>} */
  tops = new Map();

  /** A run that is shorter than the view keeps its own axis. @param {Layout} [run] @returns {Span} */
  span(run) {
    const axis = run?.axis ?? this.end;
    return this.zoomed && this.zoomed[1] - this.zoomed[0] < axis ? this.zoomed : [0, axis];
  }

  /** @param {Layout} [run] */
  width(run) {
    const [from, to] = this.span(run);
    return to - from;
  }

  /** Shows that stretch, or the nearest that lies within the runs. @param {number} from @param {number} to */
  zoom(from, to) {
    const { end } = this;
    const width = Math.round(clamp(to - from, NARROWEST_MS, end));
    const start = Math.round(clamp((from + to - width) / 2, 0, end - width));
    this.zoomed = width < end ? [start, start + width] : undefined;
    this.tops.clear();
    this.dispatchEvent(new Event("zoom"));
    this.point(this.cursor);
  }

  reset() {
    this.zoom(0, this.end);
  }

  /** Widens the view by a factor, around the cursor. @param {number} factor @param {Layout} [run] */
  scale(factor, run) {
    // Zooming in has to show in the shortest run too.
    const widths = factor < 1 ? (run ? [run] : data.runs).map((one) => this.width(one)) : [this.width()];
    const half = (Math.min(...widths) * factor) / 2;
    const middle = factor < 1 && !this.zoomed ? Math.min(this.cursor, Math.min(...widths) - half) : this.cursor;
    this.zoom(middle - half, middle + half);
  }

  /** @param {number} [at] */
  cross(at) {
    this.crosshair = at;
    this.dispatchEvent(new Event("crosshair"));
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

/** That of the report that is shown. @type {View} */
export let view;

export const newView = () => (view = new View());
