const packed = JSON.parse(document.getElementById("data")?.textContent ?? "");
for (const { stalls, members, coordinator } of packed.runs) {
  for (const track of [stalls, members, coordinator]) track.marks = track.marks.map(unpack);
}

/** @type {Data} */
export const data = packed;
export const { drawing } = data;

/** @param {number[]} fields @returns {Mark} */
function unpack([row, key, from, to, count, length, member, partition, rows, percent]) {
  return { row, key, from, to, count, length, member, partition, rows, percent };
}

export const systemDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  const chosen = document.documentElement.style.colorScheme;
  return chosen ? chosen === "dark" : systemDark.matches;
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
