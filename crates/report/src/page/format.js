// Formats that the plots have too are held to ../formats.json.

import { drawing } from "./data.js";

/** @param {number} value @param {Intl.NumberFormatOptions} options */
const english = (value, options) => value.toLocaleString("en-US", options);

/** As Rust writes it, where a tie goes to the even digit. @param {number} value @param {number} digits */
function fixed(value, digits) {
  const isTie = (value * 2 ** (digits + 1)) % 2 === 1;
  const scale = 10 ** digits;
  return (isTie ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(digits);
}

/** `41,250`. @param {number} value */
export const count = (value) => english(value, { maximumFractionDigits: value < 1 ? 2 : value < 10 ? 1 : 0 });

/** `40k`. @param {number} value */
export function brief(value) {
  const power = [4, 3, 2, 1].find((power) => value >= 1e3 ** power) ?? 0;
  return english(value / 1e3 ** power, { maximumSignificantDigits: 3 }) + ["", "k", "M", "G", "T"][power];
}

/** `1 partition`, `12 partitions`. @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A length of time: `12 ms`, `8.2 s`, `25 min`, `1 h 49 min`. @param {number} ms */
export function lasting(ms) {
  if (ms === 0) return "0 s";
  if (ms < 1) return `${Math.round(ms * 1e3)} µs`;
  if (ms < 999.5) return `${ms < 9.95 && ms % 1 ? fixed(ms, 1) : Math.round(ms)} ms`;
  if (ms <= drawing.most_in_seconds_ms) return `${fixed(ms / 1e3, ms < 99_950 && ms % 1e3 ? 1 : 0)} s`;
  const [step, large, small] = Math.round(ms / 1e3) < 3600 ? [1e3, "min", "s"] : [6e4, "h", "min"];
  const steps = Math.round(ms / step);
  return `${Math.floor(steps / 60)} ${large}${steps % 60 ? ` ${steps % 60} ${small}` : ""}`;
}

/** The label of a tick. @param {number} at @param {number} step between ticks @param {number} end of the axis */
export function tick(at, step, end) {
  const [unit, name] = step >= 3.6e6 ? [3.6e6, "h"] : step >= 6e4 && end > 1e6 ? [6e4, "min"] : [1e3, "s"];
  return `${at / unit} ${name}`;
}

/** The least round number that is at least `value`, and whose half is round too. @param {number} value */
export function roundTop(value) {
  const small = drawing.small_tops.find((top) => 0 < value && value <= top);
  const power = 10 ** Math.max(0, Math.floor(Math.log10(value)) - 1);
  const tops = [power, power * 10].flatMap((power) => drawing.tops.map((top) => top * power));
  return small ?? tops.find((top) => top >= value && top % 2 === 0) ?? value;
}

/** A moment in seconds, as finely as a view of that width can show. @param {number} ms @param {number} width */
export function moment(ms, width) {
  return `${(ms / 1000).toFixed(width > 1e6 ? 0 : width > 1e4 ? 1 : width > 1e3 ? 2 : 3)} s`;
}

/** Sorted numbers as `0–7, 12`. @param {number[]} numbers */
export function ranges(numbers) {
  const starts = numbers.filter((number, index) => numbers[index - 1] !== number - 1);
  const ends = numbers.filter((number, index) => numbers[index + 1] !== number + 1);
  const all = starts.map((start, index) => (start === ends[index] ? start : `${start}–${ends[index]}`));
  return all.length > 40 ? `${all.slice(0, 40).join(", ")}, … (${count(numbers.length)} in all)` : all.join(", ");
}

/** In milliseconds. @type {Record<string, number>} */
export const TIMES = { µs: 1e-3, us: 1e-3, ms: 1, s: 1e3, m: 6e4, min: 6e4, h: 3.6e6, d: 8.64e7 };

/**
 * What `1 h 49 min` or `1,250` comes to, or NaN.
 * @param {string} text @param {Record<string, number>} units in lower case; "" is that of a bare number
 */
export function amount(text, units) {
  // A comma before one or two digits is a decimal one.
  const plain = text
    .toLowerCase()
    .replaceAll(/,(?=\d{3})/g, "")
    .replace(",", ".");
  const part = /\s*(\d+\.?\d*|\.\d+)\s*([^\d\s.]*)\s*/g;
  const parts = [...plain.matchAll(part)].map(([, number, unit]) => Number(number) * units[unit]);
  return parts.length && !plain.replaceAll(part, "") ? parts.reduce((sum, one) => sum + one) : NaN;
}
