// Who holds what at the cursor.

import { cssColour, tintOf } from "./data.js";
import { find, html, swatch } from "./dom.js";
import { count, lasting, moment, ranges } from "./format.js";
import { view } from "./view.js";

const MOST_MEMBERS = 100;
const NOBODY = -1;

/**
 * Each holder's partitions, as lists of numbers by topic.
 * @param {Layout} run @param {(from: number, to: number) => boolean} now @param {number} at
 */
function partitionsByHolder({ holders: { holdings, stride, topics } }, now, at) {
  /** @type {Map<number, number[]>} */
  const holders = new Map();
  for (const [partition, member, from, to] of holdings) {
    if (now(from, to)) holders.set(partition, [...(holders.get(partition) ?? []), member]);
  }
  /** @type {Map<number, Map<string, number[]>>} */
  const held = new Map();
  for (const { name, first, widths } of stride ? topics : []) {
    const width = widths.findLast(([from]) => from <= at)?.[1] ?? 0;
    for (let partition = Math.ceil(first / stride) * stride; partition < first + width; partition += stride) {
      for (const member of holders.get(partition) ?? [NOBODY]) {
        const own = held.get(member) ?? new Map();
        if (!own.has(name)) held.set(member, own.set(name, []));
        own.get(name).push(partition - first);
      }
    }
  }
  return held;
}

/** @param {Layout} run @param {number} at @param {string} filter */
function holdingsAt(run, at, filter) {
  /** @param {number} from @param {number} to */
  const now = (from, to) => from <= at && (at < to || to === run.duration);
  const held = partitionsByHolder(run, now, at);
  /** @type {Map<number, Track["keys"][number]>} */
  const states = new Map();
  for (const [member, changes] of Object.entries(run.states.changes)) {
    const latest = changes.findLast(([from]) => from <= at);
    if (latest) states.set(Number(member), run.members.keys[latest[1]]);
  }
  const idle = [...states].filter(([, state]) => state.name !== "down").map(([member]) => member);
  /** @param {number} member */
  const nameOf = (member) => run.names[member] ?? "No holder";
  const all = [...new Set([...held.keys(), ...idle])].filter((member) => nameOf(member).includes(filter));
  /** In a list too long to show, those in trouble come first. @param {number} member */
  const calm = (member) =>
    Number(all.length > MOST_MEMBERS && member !== NOBODY && (states.get(member)?.quiet ?? true));
  all.sort((one, other) => calm(one) - calm(other) || one - other);

  const { stride } = run.holders;
  const entries = all.slice(0, MOST_MEMBERS).map((member) => {
    const state = states.get(member);
    const lists = [...(held.get(member) ?? [])].map(([topic, numbers]) => `${topic}: ${ranges(numbers)}`);
    return html(
      "div",
      { style: `border-left-color: ${member === NOBODY ? "var(--red)" : cssColour(tintOf(member))}` },
      html("dt", {}, html("span", {}, nameOf(member)), ...(state ? [swatch(state)] : [])),
      html("dd", {}, lists.join("; ") || (stride === 1 ? "nothing" : stride ? "none of those listed" : "")),
    );
  });
  const notes = [
    stride > 1 && `The run is large, so one partition in ${count(stride)} is listed.`,
    stride === 0 && "Partitions change hands too often to list.",
    run.states.shortest > 0 && `States of under ${lasting(run.states.shortest)} are left out.`,
    all.length > MOST_MEMBERS && `${count(all.length - MOST_MEMBERS)} more members are not listed.`,
  ].flatMap((note) => (note ? [html("p", { class: "aside" }, note)] : []));
  return [...notes, html("dl", {}, ...entries)];
}

/** Keeps the section up to date while it is open. @param {Layout} run @param {HTMLDetailsElement} section */
export function showHoldings(run, section) {
  const list = html("div");
  const filter = html("input", { type: "search", placeholder: "Find a member", "aria-label": "Find a member" });
  const many = Object.keys(run.names).length > MOST_MEMBERS;
  find(section, "div", HTMLElement).append(...(many ? [filter] : []), list);
  function update() {
    const at = Math.min(view.cursor, run.duration);
    find(section, "summary span", HTMLElement).textContent = moment(at, view.width(run));
    if (section.open) list.replaceChildren(...holdingsAt(run, at, filter.value.trim()));
  }
  view.addEventListener("cursor", update);
  section.addEventListener("toggle", update);
  filter.addEventListener("input", update);
}
