/** @param {number} value @param {Intl.NumberFormatOptions} options */
const english = (value, options) => value.toLocaleString("en-US", options);

/** `41,250`. @param {number} value */
export const count = (value) => english(value, { maximumFractionDigits: value < 1 ? 2 : value < 10 ? 1 : 0 });

/** `40k`. @param {number} value */
export const brief = (value) => english(value, { notation: "compact", maximumSignificantDigits: 3 }).replace("K", "k");

/** `1 partition`, `12 partitions`. @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A length of time: `12 ms`, `8.2 s`, `25 min`, `1 h 49 min`. @param {number} ms */
export function lasting(ms) {
  if (ms < 999.5) return `${count(ms)} ms`;
  if (ms <= 6e5) return `${english(ms / 1e3, { maximumFractionDigits: ms < 1e5 ? 1 : 0 })} s`;
  const [step, large, small] = ms < 3.6e6 ? [1e3, "min", "s"] : [6e4, "h", "min"];
  const steps = Math.round(ms / step);
  return `${Math.floor(steps / 60)} ${large}${steps % 60 ? ` ${steps % 60} ${small}` : ""}`;
}

/** A moment in seconds, as finely as a view of that width can show. @param {number} ms @param {number} width */
export function moment(ms, width) {
  return `${(ms / 1000).toFixed(width > 1e6 ? 0 : width > 1e4 ? 1 : width > 1e3 ? 2 : 3)} s`;
}

/** Sorted numbers as `0–7, 12`, where every `step`-th is known. @param {number[]} numbers @param {number} step */
export function ranges(numbers, step) {
  const starts = numbers.filter((number, index) => numbers[index - 1] !== number - step);
  const ends = numbers.filter((number, index) => numbers[index + 1] !== number + step);
  const all = starts.map((start, index) => (start === ends[index] ? start : `${start}–${ends[index]}`));
  return all.length > 40 ? `${all.slice(0, 40).join(", ")}, … (${count(numbers.length)} in all)` : all.join(", ");
}
