// A run's list of rebalances, and the phases and messages of the chosen one.

import { cssColour } from "./data.js";
import { diagram } from "./diagram.js";
import { find, html, swatch } from "./dom.js";
import { count, counted, lasting, moment } from "./format.js";
import { sortable } from "./tables.js";
import { view } from "./view.js";

/** Up to this many members are all in a diagram from the start. */
const FEW_MEMBERS = 4;

/** @param {Rebalance} rebalance */
const lengthOf = ({ from, to, finished }) => lasting(to - from) + (finished ? "" : ", unfinished");

/**
 * Fills the section, with the longest rebalance chosen.
 * @param {Layout} run @param {HTMLDetailsElement} section
 * @returns {(at: number, reach: number) => void} chooses the rebalance at that moment, if there is one
 */
export function showRebalances(run, section) {
  const { rebalances, rebalance_count: total } = run;
  const listed = rebalances.length < total ? `, of which the ${count(rebalances.length)} longest are listed` : "";
  find(section, "summary", HTMLElement).textContent = total ? counted(total, "rebalance") + listed : "No rebalance";
  const body = find(section, "div", HTMLElement);
  if (!rebalances.length) {
    body.append(html("p", { class: "aside" }, "The coordinator started none in this run."));
    return () => {};
  }

  const chosen = html("div", { class: "chosen" });
  const buttons = rebalances.map(({ number }) =>
    html("button", { type: "button", "aria-label": `Rebalance ${number}` }, String(number)),
  );
  /** @param {Rebalance} rebalance */
  function choose(rebalance) {
    buttons.forEach((button, index) => (button.ariaPressed = String(rebalances[index] === rebalance)));
    chosen.replaceChildren(...phases(rebalance), ...messages(run, rebalance, section.clientWidth - 20));
  }
  const rows = rebalances.map((rebalance, index) => {
    const { from, trigger, held_up, moved } = rebalance;
    const cells = [buttons[index], moment(from, 1e5), lengthOf(rebalance), trigger, held_up ?? "nobody", count(moved)];
    const row = html("tr", {}, ...cells.map((cell, column) => html("td", aligned(column), cell)));
    row.addEventListener("click", () => choose(rebalance));
    return row;
  });
  const columns = ["Choose", "Start", "Length", "Trigger", "Waited for", "Moved"];
  const header = html("tr", {}, ...columns.map((name, column) => html("th", aligned(column), name)));
  const table = html("table", {}, html("thead", {}, header), html("tbody", {}, ...rows));
  body.append(html("div", { class: "list" }, sortable(table)), chosen);
  choose(rebalances.reduce((longest, one) => (one.to - one.from > longest.to - longest.from ? one : longest)));

  return (at, reach) => {
    const rebalance = rebalances.findLast(({ from, to }) => from - reach <= at && at <= to + reach);
    if (!rebalance) return;
    section.open = true;
    choose(rebalance);
    chosen.scrollIntoView({ block: "nearest" });
  };
}

/** @param {number} column */
const aligned = (column) => ({ class: [1, 2, 5].includes(column) ? "right" : "left" });

/** @param {Rebalance} rebalance */
function phases(rebalance) {
  const { number, trigger, rounds, began, phases } = rebalance;
  const total = phases.reduce((sum, [, length]) => sum + length, 0);
  const zoom = html("button", { type: "button" }, "Zoom to it");
  zoom.addEventListener("click", () => {
    view.zoom(began - total / 10, began + total * 1.1);
    view.point((rebalance.from + rebalance.to) / 2);
    zoom.closest(".run")?.scrollIntoView();
  });
  const bars = phases
    .filter(([, length]) => length > 0)
    .map(([, length, colour]) =>
      html("i", { style: `flex: ${(length / total) * 100}; background: ${cssColour(colour)}` }),
    );
  const keys = phases.map(([name, length, colour]) => swatch({ name: `${name} ${lasting(length)}`, colour }));
  const repeated = rounds ? ` in ${counted(rounds, "round")}` : "";
  const summary = `${lengthOf(rebalance)}${repeated}. With detection and the first fetch, ${lasting(total)}.`;
  return [
    html("header", {}, html("h3", {}, `Rebalance ${number}: ${trigger}`), zoom),
    html("p", { class: "aside" }, summary),
    html("div", { class: "phases" }, ...bars),
    html("div", { class: "legend" }, ...keys),
  ];
}

/** @param {Layout} run @param {Rebalance} rebalance @param {number} room */
function messages(run, rebalance, room) {
  const all = [...new Set(rebalance.arrows.map(([, member]) => member))].sort((one, other) => one - other);
  if (!all.length) {
    const some = run.rebalances.some(({ arrows }) => arrows.length);
    const why = some ? "In a large run, only the longest rebalances have a diagram." : "This run kept no messages.";
    return [html("p", { class: "aside" }, why)];
  }
  const main = all.filter((member) => rebalance.roles.some(([who]) => who === member));
  const first = all.length <= FEW_MEMBERS || !main.length ? all : main;
  const holder = html("div", {}, diagram(run, rebalance, first, room));
  const everyone = html("input", { type: "checkbox" });
  everyone.addEventListener("change", () => {
    holder.replaceChildren(diagram(run, rebalance, everyone.checked ? all : first, room));
  });
  const skipped = `${counted(rebalance.skipped, "message")} from the middle are left out.`;
  return [
    ...(first === all ? [] : [html("label", {}, everyone, ` Show all ${all.length} members' messages`)]),
    holder,
    ...(rebalance.skipped ? [html("p", { class: "aside" }, skipped)] : []),
  ];
}
