// The time axis, and the scenario's events along it.

import { data, drawing } from "./data.js";
import { count, lasting, moment, tick } from "./format.js";
import { clipped, textWidth } from "./surface.js";

const LANE = 16;

/** @returns {Panel} */
export function axisPanel() {
  return {
    kind: "axis",
    height: 22,
    draw(surface) {
      const { from, to, left, right } = surface;
      const step = drawing.time_steps.find((step) => (step * (right - left)) / 72 >= to - from) ?? to - from;
      let free = 0;
      for (let at = Math.ceil(from / step) * step; at <= to; at += step) {
        const [x, label] = [Math.round(surface.x(at)), tick(at, step, to)];
        const half = textWidth(label) / 2;
        const middle = Math.min(x, right - half);
        surface.fill([x, x + 1], [0, 5], data.colours.faint);
        if (middle - half >= free) surface.text(label, middle, 13, "center");
        free = middle + half + 4;
      }
    },
  };
}

/** @param {Layout} run @returns {Panel} */
export function eventsPanel(run) {
  // All runs get the same lanes, so that their panels line up.
  const lanes = Math.min(3, Math.max(...data.runs.map(({ events }) => events.length)));
  const height = lanes * LANE + 8;
  const { ink, paper, muted } = data.colours;
  return {
    kind: "events",
    height,
    draw(surface) {
      const shown = run.events.filter(({ from, to }) => surface.shows(from, to));
      /** @type {Map<string, number>} */
      const times = new Map();
      for (const event of shown) times.set(event.label, (times.get(event.label) ?? 0) + event.count);
      const free = Array(lanes).fill(-1);
      const labels = [];
      for (const { from, to, label } of shown) {
        const [x, end] = surface.extent(from, to);
        surface.fill([x, end], [height - 4, height - 1], muted, 0.6);
        surface.fill([x, x + 1], [height - 8, height], ink);
        const repeats = shown.length <= drawing.few_events ? 1 : times.get(label);
        times.delete(label);
        if (!repeats) continue;
        const text = clipped(label, (surface.right - surface.left) * 0.7) + (repeats > 1 ? ` ×${count(repeats)}` : "");
        const width = textWidth(text);
        const left = x + 5 + width <= surface.right ? x + 5 : Math.max(0, x - 4 - width);
        const lane = free.findIndex((end) => end <= left);
        if (lane < 0) continue;
        free[lane] = left + width + 12;
        labels.push({ text, x, left, width, lane });
      }
      // The lanes that are used lie next to the rows.
      const unused = free.filter((end) => end < 0).length;
      const placed = labels.map((label) => ({ ...label, y: (label.lane + unused + 0.5) * LANE }));
      for (const { x, y } of placed) surface.fill([x, x + 1], [y - 6, height], ink);
      for (const { text, left, width, y } of placed) {
        surface.fill([left - 1, left + width + 1], [y - 7, y + 7], paper);
        surface.text(text, left, y, "left", ink);
      }
    },
    describe(surface, x) {
      const near = run.events.filter(({ from, to }) => surface.x(from) - 5 <= x && x <= surface.x(to) + 5);
      const lines = near.slice(-8).map(({ from, to, label, count: joined }) => {
        const extent = joined > 1 ? `, and ${count(joined - 1)} more` : to > from ? `, for ${lasting(to - from)}` : "";
        return `${label} at ${moment(from, 1e5)}${extent}`;
      });
      return lines.length ? lines : undefined;
    },
  };
}
