import { canvasColour, data, drawing } from "./data.js";

export const LINE_HEIGHT = 13;
const FONT = `11px ${getComputedStyle(document.documentElement).fontFamily}`;
const measuring = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
measuring.font = FONT;

/** @param {string} text */
export const textWidth = (text) => measuring.measureText(text).width;

/** As much of the text as fits, with an ellipsis for the rest. @param {string} text @param {number} width */
export function clipped(text, width) {
  if (textWidth(text) <= width) return text;
  const letters = [...text];
  while (letters.length > 1 && textWidth(`${letters.join("")}…`) > width) letters.pop();
  return `${letters.join("")}…`;
}

/** @param {string} text */
const reversed = (text) => [...text].reverse().join("");

/** Members and partitions differ in their endings, so that is what is kept. @param {string} name @param {number} width */
export const clippedName = (name, width) => reversed(clipped(reversed(name), width));

/** A cleared canvas with labels in its gutter and a stretch of time across the rest. Lengths are in CSS pixels. */
export class Surface {
  /** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height @param {number} gutter @param {Span} span */
  constructor(canvas, width, height, gutter, [from, to]) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = FONT;
    this.context.textBaseline = "middle";
    this.left = gutter;
    this.right = width - 2;
    this.height = height;
    this.from = from;
    this.to = to;
  }

  /** @param {number} at */
  x(at) {
    return this.left + ((at - this.from) / (this.to - this.from)) * (this.right - this.left);
  }

  /** @param {number} x */
  time(x) {
    return this.from + ((x - this.left) / (this.right - this.left)) * (this.to - this.from);
  }

  /** @param {number} from @param {number} to */
  shows(from, to) {
    return from <= this.to && to >= this.from;
  }

  /** The left and right of a stretch of time, cut to the view. @param {number} from @param {number} to @returns {Span} */
  extent(from, to) {
    const left = Math.round(Math.min(Math.max(this.x(from), this.left), this.right - drawing.thinnest));
    return [left, Math.max(Math.round(Math.min(this.x(to), this.right)), left + drawing.thinnest)];
  }

  /** @param {Span} across @param {Span} down @param {Colour} colour */
  fill([left, right], [top, bottom], colour, opacity = 1) {
    this.context.globalAlpha = opacity;
    this.context.fillStyle = canvasColour(colour);
    this.context.fillRect(left, top, right - left, bottom - top);
    this.context.globalAlpha = 1;
  }

  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  text(text, x, y, align = "left", colour = data.colours.muted) {
    this.context.textAlign = align;
    this.context.fillStyle = canvasColour(colour);
    this.context.fillText(text, x, y);
  }

  /** A label in the gutter. @param {string} text @param {number} y */
  label(text, y) {
    this.text(clippedName(text, this.left - 7), this.left - 6, y, "right");
  }

  /** Where the events' moments are, unless so many would read as a pattern. @param {Layout} run @returns {Span[]} */
  guides(run) {
    const xs = run.events.filter(({ from }) => this.shows(from, from)).map(({ from }) => Math.round(this.x(from)));
    return xs.length <= drawing.few_events ? xs.map((x) => [x, x + 1]) : [];
  }

  /** @param {Layout} run */
  drawGuides(run) {
    for (const guide of this.guides(run)) this.fill(guide, [0, this.height], data.colours.ink, drawing.guide);
  }
}
