// The panels that have rows: partitions, members and the coordinator.

import { canvasColour, data, drawing, partitionName, tintOf } from "./data.js";
import { heading, html } from "./dom.js";
import { count, counted, lasting, moment } from "./format.js";
import { LINE_HEIGHT, textWidth } from "./surface.js";
import { clamp } from "./view.js";

/** @import { Surface } from "./surface.js" */

/** How far from a mark the pointer may be. */
const REACH = 3;
/** Room for half a label above the first row and below the last. */
const PADDING = 3;

class Rows {
  /** @param {Layout} run @param {Track} track @param {number} room @param {number} tallest */
  constructor(run, track, room, tallest) {
    this.run = run;
    this.track = track;
    this.pitch = Math.max(1, Math.min(tallest, Math.floor(room / track.rows.names.length)));
    this.height = this.pitch * track.rows.names.length + 2 * PADDING;
  }

  /** @param {number} row @returns {Span} */
  down(row, rows = 1) {
    return [PADDING + row * this.pitch, PADDING + (row + rows) * this.pitch];
  }

  /** @param {number} y */
  rowAt(y) {
    return Math.floor((y - PADDING) / this.pitch);
  }

  usedKeys() {
    const used = new Set(this.track.marks.map(({ key }) => key));
    return this.track.keys.filter((_, key) => used.has(key));
  }

  /** @param {Surface} surface @param {() => void} [beneath] draws what lies under the marks */
  draw(surface, beneath) {
    const { rows, keys, marks, crowded } = this.track;
    const { paper, panel } = data.colours;
    if (surface.shows(0, this.run.duration)) {
      surface.fill(surface.extent(0, this.run.duration), this.down(0, rows.names.length), panel);
    }
    beneath?.();
    for (const { row, key, from, to, rows: height, percent } of marks) {
      if (!surface.shows(from, to)) continue;
      const [left, right] = surface.extent(from, to);
      // A mark of many short spans is as pale as they are sparse, but never too pale to see.
      // A thin mark stays strong, unless it is one of a crowd.
      const filled = Math.min(1, (surface.x(to) - surface.x(from)) / drawing.thinnest);
      const strength = crowded ? (percent / 100) * filled : percent / 100 + (2 * drawing.thinnest) / (right - left);
      const opacity = clamp(strength, drawing.palest, 1);
      surface.fill([left, right], this.down(row, height), keys[key].colour, opacity);
    }
    /** @param {number} row @param {number} opacity */
    const rule = (row, opacity) => {
      const [y] = this.down(row);
      if (row > 0) surface.fill([surface.left, surface.right], [y, y + 1], paper, opacity);
    };
    if (this.pitch >= 4) rows.names.forEach((_, row) => rule(row, 0.25));
    let free = -1;
    for (const label of rows.labels) {
      const [top, bottom] = this.down(label.row, label.rows);
      const y = (top + bottom) / 2;
      if (bottom - top >= drawing.ruled_height) rule(label.row, 1);
      if (y - LINE_HEIGHT / 2 < free || y + LINE_HEIGHT / 2 > this.height + 1) continue;
      surface.label(label.text, y);
      free = y + LINE_HEIGHT / 2 + (bottom - top < LINE_HEIGHT ? 10 : 0);
    }
    surface.drawGuides(this.run);
  }

  /** The top mark at a point, or else the nearest within reach. @param {Surface} surface @param {number} x @param {number} y */
  markAt(surface, x, y) {
    let found;
    let nearest = REACH;
    for (const mark of this.track.marks) {
      const { row, key, from, to, rows: height } = mark;
      const [top, bottom] = this.down(row, height);
      if (y < top - REACH || y > bottom + REACH || !surface.shows(from, to)) continue;
      const [left, right] = surface.extent(from, to);
      const away = Math.max(0, left - x, x - right, top - y, y - bottom + 0.01);
      const quiet = this.track.keys[key].quiet;
      if (away <= (quiet ? 0 : nearest)) [found, nearest] = [mark, quiet ? REACH : away];
    }
    return found;
  }
}

/** @param {Mark} mark */
const stretch = ({ from, to }) => `${moment(from, to - from)} to ${moment(to, to - from)}`;

/** The tooltip of a stall. @param {Layout} run @param {Mark} mark */
export function describeStall(run, mark) {
  const { key, from, to, count: joined, length, member, partition } = mark;
  const cause = run.stalls.keys[key].name + (member === null ? "" : ` (${run.names[member]})`);
  const lines = [`${partitionName(run, partition ?? 0)} stalled for ${length ? lasting(length) : "under 1 ms"}`];
  if (joined > 1) return [...lines, `Cause: ${cause}`, `The longest of ${count(joined)} stalls from ${stretch(mark)}`];
  // The ends were rounded apart from the length.
  const part = length - (to - from) > 1 ? ` for ${lasting(to - from)} of it` : "";
  return [...lines, `Cause: ${cause}${part}`, stretch(mark)];
}

/** @param {Layout} run @param {boolean} small @returns {Panel & { middleOf(row: number): number }} */
export function partitionsPanel(run, small) {
  const rows = new Rows(run, run.stalls, small ? 290 : 400, small ? 16 : 24);
  const { bands, by_holder } = run.holders;

  /** Names each holder in the first part of its band that nothing covers. @param {Surface} surface */
  function nameHolders(surface) {
    const guides = surface.guides(run);
    /** What covers each row. @type {Span[][]} */
    const covers = run.stalls.rows.names.map(() => [...guides]);
    for (const { row, from, to, rows: height } of run.stalls.marks.filter(({ from, to }) => surface.shows(from, to))) {
      for (const cover of covers.slice(row, row + height)) cover.push(surface.extent(from, to));
    }
    for (const [row, height, from, to, member] of bands.toReversed()) {
      if (!surface.shows(from, to)) continue;
      const [start, end] = surface.extent(from, to);
      if (height * rows.pitch >= LINE_HEIGHT - 1 && end - start > 30 && !(by_holder && from === 0)) {
        const [top, bottom] = rows.down(row, height);
        // Not on the rule between two rows.
        const y = (top + bottom - (height % 2 === 0 && rows.pitch >= LINE_HEIGHT ? rows.pitch : 0)) / 2;
        const width = textWidth(run.names[member]) + 8;
        const near = covers.slice(rows.rowAt(y - 4), rows.rowAt(y + 4) + 1).flat();
        let x = start;
        for (const [left, right] of near.sort(([one], [other]) => one - other)) {
          if (left < x + width) x = Math.max(x, right);
        }
        if (x + width <= end) surface.text(run.names[member], x + 4, y);
      }
      for (const cover of covers.slice(row, row + height)) cover.push([start, end]);
    }
  }

  /** Writes each cause on its widest stall in view, if it fits, so that colour is not the only sign. @param {Surface} surface */
  function nameCauses(surface) {
    const { keys, marks } = run.stalls;
    const shown = marks.filter(({ from, to }) => surface.shows(from, to));
    /** The rows above and below its own that a line of text takes. */
    const spill = Math.ceil((LINE_HEIGHT / rows.pitch - 1) / 2);
    for (const [index, { name, colour, ink }] of keys.entries()) {
      const width = textWidth(name) + 8;
      const wide = shown.filter(({ key, from, to }) => key === index && surface.x(to) - surface.x(from) >= width);
      const alike = wide.filter(({ from, to }) => from === wide[0].from && to === wide[0].to);
      const middle = alike.splice(Math.floor(alike.length / 2), 1);
      for (const { row: first, from, to, rows: height } of [...middle, ...wide.slice(0, 20)]) {
        const [left, right] = surface.extent(from, to);
        // Away from the middle, where the cursor starts.
        const x = Math.min(left + 8 + width / 2, (left + right) / 2);
        const [start, end] = [surface.time(x - width / 2), surface.time(x + width / 2)];
        /** Whether that row is all this colour under the text. @param {number} line */
        const plain = (line) => {
          const under = shown.filter(
            (mark) => mark.row <= line && line < mark.row + mark.rows && mark.from < end && mark.to > start,
          );
          return (
            under.length &&
            under.every((mark) => mark.key === index && mark.from <= start && end <= mark.to && mark.percent > 95)
          );
        };
        const row = first + Math.floor(height / 2);
        const lines = Array.from({ length: 2 * spill + 1 }, (_, line) => row - spill + line);
        if (right - left < width || !lines.every(plain)) continue;
        const [y] = rows.down(row + 0.5);
        surface.fill([x - width / 2, x + width / 2], [y - 6, y + 6], colour);
        surface.text(name, x, y, "center", ink);
        break;
      }
    }
  }

  const title = heading(run.stalls.rows.title, [{ name: "served", colour: tintOf(0) }, ...rows.usedKeys()]);
  if (run.overdue?.marks.length) {
    const words = `where a stall passes the goal of ${lasting(run.overdue.limit)}`;
    title.append(html("span", { class: "key" }, html("i", { class: "overdue" }), words));
  }
  return {
    kind: "partitions",
    heading: title,
    height: rows.height,
    middleOf: (row) => rows.down(row + 0.5)[0],
    draw(surface) {
      rows.draw(surface, () => {
        for (const [row, height, from, to, member] of bands) {
          if (surface.shows(from, to)) surface.fill(surface.extent(from, to), rows.down(row, height), tintOf(member));
        }
        if (run.stalls.rows.per_row > 1)
          surface.fill([surface.left, surface.right], [0, rows.height], data.colours.paper, drawing.veil);
      });
      for (const [row, at] of run.overdue?.marks ?? []) {
        if (!surface.shows(at, at)) continue;
        const x = Math.round(surface.x(at));
        // A dot, since any bar would read as a stall.
        const { context } = surface;
        context.beginPath();
        context.arc(x, rows.down(row + 0.5)[0], clamp(rows.pitch / 2, 2, 4), 0, 2 * Math.PI);
        context.fillStyle = canvasColour(data.colours.paper);
        context.fill();
        context.strokeStyle = canvasColour(data.colours.ink);
        context.stroke();
      }
      nameHolders(surface);
      nameCauses(surface);
    },
    describe(surface, x, y) {
      const mark = rows.markAt(surface, x, y);
      if (mark) return describeStall(run, mark);
      const [at, here] = [surface.time(x), rows.rowAt(y)];
      const band = bands.findLast(
        ([row, height, from, to]) => row <= here && here < row + height && from <= at && at <= to,
      );
      const { names, per_row } = run.stalls.rows;
      const others = per_row > 1 ? [`The first of ${counted(per_row, "partition")} on this row`] : [];
      return band && [`${names[here]} is held by ${run.names[band[4]]}`, ...others];
    },
  };
}

/** @param {Layout} run @param {"members" | "coordinator"} kind @param {boolean} small @returns {Panel} */
export function statesPanel(run, kind, small) {
  const rows = new Rows(run, run[kind], small ? 130 : 210, small ? 13 : 15);
  return {
    kind,
    heading: heading(run[kind].rows.title, rows.usedKeys()),
    height: rows.height,
    draw: (surface) => rows.draw(surface),
    describe(surface, x, y) {
      const mark = rows.markAt(surface, x, y);
      if (!mark) return undefined;
      const { row, key, count: joined, length, member } = mark;
      const server = row === 0 ? "Coordinator" : run[kind].rows.names[row];
      const who = member === null ? server : run.names[member];
      const among = joined > 1 ? `The longest of ${count(joined)} from ` : "";
      return [`${who}: ${run[kind].keys[key].name} for ${lasting(length)}`, among + stretch(mark)];
    },
  };
}
