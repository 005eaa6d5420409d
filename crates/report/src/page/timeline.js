// One run's panels on one time axis, and how the pointer and the keyboard work on them.

import { data } from "./data.js";
import { html } from "./dom.js";
import { linesPanel } from "./lines.js";
import { describeStall, partitionsPanel, statesPanel } from "./rows.js";
import { axisPanel, eventsPanel } from "./ruler.js";
import { Surface, textWidth } from "./surface.js";
import { tell } from "./tip.js";
import { clamp, view } from "./view.js";

/** A shorter drag is a click. */
const SHORTEST_DRAG = 6;

const widestLabel = () =>
  data.runs
    .flatMap((run) => [...run.stalls.rows.labels, ...run.members.rows.labels])
    .reduce((widest, { text }) => Math.max(widest, textWidth(text)), 40);

export class Timeline {
  /** Where each panel was last drawn. @type {Surface[]} */
  surfaces = [];
  widestLabel = widestLabel();
  crosshair = html("div", { class: "crosshair", hidden: "" });

  /** @param {Layout} run @param {HTMLElement} element @param {(at: number, reach: number) => void} chooseRebalance */
  constructor(run, element, chooseRebalance) {
    const small = data.runs.length > 1;
    this.run = run;
    this.element = element;
    this.chooseRebalance = chooseRebalance;
    this.partitions = partitionsPanel(run, small);
    const events = data.runs.some(({ events }) => events.length) ? [eventsPanel(run)] : [];
    /** @type {Panel[]} */
    this.panels = [
      ...events,
      this.partitions,
      axisPanel(),
      statesPanel(run, "members", small),
      statesPanel(run, "coordinator", small),
      ...run.charts.map((chart) => linesPanel(run, chart, small)),
      axisPanel(),
    ];
    this.canvases = this.panels.map(() => html("canvas"));
    // The events stand between the partitions' heading and their rows.
    element.append(this.partitions.heading ?? "");
    for (const [index, panel] of this.panels.entries()) {
      if (panel.heading && panel !== this.partitions) element.append(panel.heading);
      element.append(html("div", { class: `panel ${panel.kind}` }, this.canvases[index]));
    }

    view.addEventListener("zoom", () => this.draw());
    view.addEventListener("cursor", () => this.placeCursor());
    view.addEventListener("crosshair", () => this.placeCrosshair());
    element.append(this.crosshair);
    this.followPointer();
    element.addEventListener("keydown", (event) => this.press(event));
    element.addEventListener("blur", () => tell());
  }

  draw(width = this.element.clientWidth) {
    const gutter = Math.round(Math.min(this.widestLabel + 8, 150, width * 0.24));
    const span = view.span(this.run);
    this.surfaces = this.panels.map((panel, index) => {
      const surface = new Surface(this.canvases[index], width, panel.height, gutter, span);
      panel.draw(surface);
      return surface;
    });
    this.placeCursor();
  }

  placeCursor() {
    const [surface] = this.surfaces;
    const shown = surface.shows(view.cursor, view.cursor);
    this.element.style.setProperty("--cursor", shown ? `${surface.x(view.cursor) - 0.5}px` : "0");
    this.element.style.setProperty("--cursor-width", shown ? "1px" : "0");
  }

  placeCrosshair() {
    const [[surface], at = -1] = [this.surfaces, view.crosshair];
    this.crosshair.hidden = !surface.shows(at, at);
    this.crosshair.style.left = `${Math.round(surface.x(at))}px`;
  }

  followPointer() {
    const { element } = this;
    const brush = element.appendChild(html("div", { class: "brush", hidden: "" }));
    /** Where the drag began. @type {number | undefined} */
    let start;
    /** @param {PointerEvent} event */
    const xOf = ({ clientX }) =>
      clamp(clientX - element.getBoundingClientRect().left, this.surfaces[0].left, this.surfaces[0].right);
    const stop = () => {
      start = undefined;
      brush.hidden = true;
    };

    element.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      start = xOf(event);
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
      const x = xOf(event);
      view.cross(this.surfaces[0].time(x));
      if (start === undefined) return this.hover(event);
      brush.hidden = Math.abs(x - start) < SHORTEST_DRAG;
      brush.style.left = `${Math.min(start, x)}px`;
      brush.style.width = `${Math.abs(x - start)}px`;
      tell();
    });
    element.addEventListener("pointerup", (event) => {
      if (start === undefined) return;
      const [surface, from, to] = [this.surfaces[0], start, xOf(event)];
      stop();
      if (Math.abs(to - from) >= SHORTEST_DRAG) {
        view.cross();
        return view.zoom(surface.time(Math.min(from, to)), surface.time(Math.max(from, to)));
      }
      view.point(surface.time(to));
      this.hover(event);
      if (this.panels[this.panelAt(event)]?.kind === "coordinator") {
        this.chooseRebalance(view.cursor, surface.time(to + 3) - surface.time(to));
      }
    });
    element.addEventListener("pointercancel", stop);
    // A finger leaves as soon as it has tapped, and its tooltip should stay.
    element.addEventListener("pointerleave", ({ pointerType }) => {
      view.cross();
      if (pointerType !== "touch") tell();
    });
    element.addEventListener("dblclick", () => view.reset());
  }

  /** @param {PointerEvent} event */
  panelAt({ clientY }) {
    return this.canvases.findIndex((canvas) => {
      const { top, bottom } = canvas.getBoundingClientRect();
      return top <= clientY && clientY < bottom;
    });
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const index = this.panelAt(event);
    if (index < 0) return tell();
    const { left, top } = this.canvases[index].getBoundingClientRect();
    const [surface, x, y] = [this.surfaces[index], event.clientX - left, event.clientY - top];
    tell(x < surface.left ? undefined : this.panels[index].describe?.(surface, x, y), event.clientX, event.clientY);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const width = view.width(this.run);
    /** @param {number} sign */
    const move = (sign) =>
      event.shiftKey ? view.pan((sign * width) / 4) : view.reach(view.cursor + sign * Math.ceil(width / 100));
    /** @type {Record<string, () => void>} */
    const actions = {
      arrowleft: () => move(-1),
      arrowright: () => move(1),
      "+": () => view.scale(0.5, this.run),
      "=": () => view.scale(0.5, this.run),
      "-": () => view.scale(2),
      0: () => view.reset(),
      escape: () => view.reset(),
      n: () => this.goToStall(1),
      p: () => this.goToStall(-1),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    tell();
    action();
  }

  /** Goes to the next stall to start after the cursor, or before it, and of those the longest. @param {number} sign */
  goToStall(sign) {
    /** @param {Mark} mark */
    const away = ({ from }) => (from - view.cursor) * sign;
    const [mark] = this.run.stalls.marks.filter((mark) => away(mark) > 0).sort((one, other) => away(one) - away(other));
    if (!mark) return;
    const { row, from } = mark;
    view.reach(from);
    const { left, top } = this.canvases[this.panels.indexOf(this.partitions)].getBoundingClientRect();
    tell(describeStall(this.run, mark), left + this.surfaces[0].x(from), top + this.partitions.middleOf(row));
  }
}
