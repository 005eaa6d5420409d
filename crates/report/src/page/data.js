/** Those of the report that is shown. @type {Data} */
export let data;
/** @type {Drawing} */
export let drawing;

export function readData() {
  const packed = JSON.parse(document.getElementById("data")?.textContent ?? "");
  for (const { stalls, members, coordinator } of packed.runs) {
    for (const track of [stalls, members, coordinator]) track.marks = track.marks.map(unpack);
  }
  data = packed;
  drawing = data.drawing;
}

/** @param {number[]} fields @returns {Mark} */
function unpack([row, key, from, to, count, length, member, partition, rows, percent]) {
  return { row, key, from, to, count, length, member, partition, rows, percent };
}

export const systemDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  const { style, classList } = document.documentElement;
  return !classList.contains("printing") && (style.colorScheme ? style.colorScheme === "dark" : systemDark.matches);
}

/** @param {number} rgb */
const hex = (rgb) => `#${rgb.toString(16).padStart(6, "0")}`;

/** For a canvas, which must be drawn again when the theme changes. @param {Colour} colour */
export const canvasColour = (colour) => hex(isDark() ? colour.dark : colour.light);

/** For an element, which follows the theme by itself. @param {Colour} colour */
export const cssColour = (colour) => `light-dark(${hex(colour.light)}, ${hex(colour.dark)})`;

/** @param {number} member */
export const tintOf = (member) => data.tints[member % data.tints.length];

/** @param {Layout} run @param {number} partition */
export function partitionName(run, partition) {
  const topic = run.holders.topics.findLast(({ first }) => first <= partition);
  return `${topic?.name}-${partition - (topic?.first ?? 0)}`;
}
