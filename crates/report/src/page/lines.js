// The panels that have lines: throughput, lag, stalled partitions, replicas and what was observed.

import { canvasColour, cssColour, data, drawing } from "./data.js";
import { heading, html } from "./dom.js";
import { brief, count, moment, roundTop } from "./format.js";
import { view } from "./view.js";

/** Room for half a label above the top and below zero. */
const MARGIN = 7;
/** A legend or a tooltip names no more lines than this. */
const MOST_NAMED = 6;

/** @param {Point[]} points @param {number} at */
function valueAt(points, at) {
  const next = points.findIndex(([time]) => time > at);
  if (next <= 0) return points.at(next)?.[1] ?? 0;
  const [[from, before], [to, after]] = [points[next - 1], points[next]];
  return before + ((after - before) * (at - from)) / (to - from);
}

/** The part of a line that lies within a stretch of time. @param {Point[]} points @param {Span} span @returns {Point[]} */
function within(points, [start, to]) {
  const from = Math.max(start, points.at(0)?.[0] ?? 0);
  const last = Math.min(to, points.at(-1)?.[0] ?? -1);
  if (last < from) return [];
  const inner = points.filter(([at]) => from < at && at <= last);
  return [[from, valueAt(points, from)], ...inner, [last, valueAt(points, last)]];
}

/** The top of the axis that all runs share for this chart: round, and just above what is in view. @param {string} title */
function sharedTop(title) {
  const charts = data.runs.flatMap((run) => run.charts.filter((chart) => chart.title === title));
  const shown = charts.flatMap(({ lines }) => lines.flatMap(({ points }) => within(points, view.span())));
  const highest = shown.reduce((highest, [, value]) => Math.max(highest, value), 0);
  const top = Math.min(highest, Math.max(...charts.map(({ ceiling }) => ceiling)));
  // A goal far above the lines would flatten them.
  const goals = charts.flatMap(({ lines }) => lines.map(({ goal }) => (goal && goal <= 4 * top ? goal : 0)));
  return roundTop(Math.max(top, ...goals));
}

/** @param {Layout} run @param {Chart} chart @param {boolean} small @returns {Panel} */
export function linesPanel(run, chart, small) {
  const height = (small ? 70 : 96) * (chart.lines.some(({ dotted }) => dotted) ? 2 : 1);
  const listed = chart.lines.toReversed();
  const isBreakdown = chart.breakdown !== null;
  const named = listed.length > 1 || listed[0]?.filled || isBreakdown ? listed.slice(0, MOST_NAMED) : [];
  const title = heading(chart.title + (chart.breakdown ? `, ${chart.breakdown}` : ""), named);
  for (const { goal, colour } of listed) {
    if (goal === null) continue;
    const dashes = html("i", { class: "dashes", style: `color: ${cssColour(colour)}` });
    title.append(html("span", { class: "key" }, dashes, `goal: at most ${count(goal)}`));
  }
  title.classList.toggle("breakdown", isBreakdown);
  return {
    kind: `${chart.title.toLowerCase().replaceAll(" ", "-")}-chart${isBreakdown ? " breakdown" : ""}`,
    heading: title,
    height,
    draw(surface) {
      const { context, left, right } = surface;
      const top = view.tops.get(chart.title) ?? sharedTop(chart.title);
      view.tops.set(chart.title, top);
      /** @param {number} value */
      const y = (value) => height - MARGIN - (value / top) * (height - 2 * MARGIN);
      for (const value of [0, top / 2, top]) {
        surface.fill([left, right], [y(value), y(value) + 1], value ? data.colours.grid : data.colours.faint);
        surface.label(brief(value), y(value));
      }
      surface.drawGuides(run);

      context.save();
      context.rect(left, MARGIN - 1, right - left, height);
      context.clip();
      context.lineWidth = 1.5;
      context.lineJoin = "round";
      let peak = 0;
      for (const { points, colour, filled, dotted, goal } of chart.lines) {
        const shown = within(points, [surface.from, surface.to]);
        const path = new Path2D();
        for (const [at, value] of shown) {
          path.lineTo(surface.x(at), y(value));
          peak = Math.max(peak, value);
        }
        context.strokeStyle = context.fillStyle = canvasColour(colour);
        context.stroke(path);
        for (let x = left; goal !== null && x < right; x += 10) {
          context.fillRect(x, Math.round(y(goal)) - 1, 6, 2);
        }
        const readings = dotted ? points.filter(([at]) => surface.shows(at, at)) : [];
        for (const [at, value] of readings.length * drawing.dot_room <= right - left ? readings : []) {
          context.beginPath();
          context.arc(surface.x(at), y(value), 2.5, 0, 2 * Math.PI);
          context.fill();
        }
        if (!filled) continue;
        path.lineTo(surface.x(shown.at(-1)?.[0] ?? surface.from), y(0));
        path.lineTo(left, y(0));
        context.globalAlpha = 0.14;
        context.fill(path);
        context.globalAlpha = 1;
      }
      context.restore();
      this.heading?.querySelector(".peak")?.remove();
      if (peak > top)
        this.heading?.append(html("span", { class: "key peak" }, `(${listed[0].name} peaks at ${brief(peak)})`));
    },
    describe(surface, x) {
      const at = surface.time(x);
      if (at > run.duration) return undefined;
      const width = surface.to - surface.from;
      const known = listed.filter(({ points }) => within(points, [at, at]).length);
      if (isBreakdown) known.sort((one, other) => valueAt(other.points, at) - valueAt(one.points, at));
      const values = known.slice(0, MOST_NAMED).map(({ name, points, dotted }) => {
        if (!dotted) return `${name}: ${count(isBreakdown ? Math.round(valueAt(points, at)) : valueAt(points, at))}`;
        const [read, value] = points.reduce((best, one) =>
          Math.abs(one[0] - at) < Math.abs(best[0] - at) ? one : best,
        );
        return `${name}: ${count(value)} at ${moment(read, width)}`;
      });
      return [`${chart.title} at ${moment(at, width)}`, ...values];
    },
  };
}
