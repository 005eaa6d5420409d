// Tables that sort by the column whose heading is clicked.

import { html } from "./dom.js";
import { amount, TIMES } from "./format.js";

/** Every unit that a table writes. */
const UNITS = {
  ...TIMES,
  ...{ "": 1, "%": 1, b: 1, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12 },
  ...{ "partition-seconds": 1, "partition-minutes": 60, "partition-hours": 3600 },
};
const alphabet = new Intl.Collator("en", { numeric: true });

/** A cell's range stands after its first node. @param {HTMLTableCellElement} cell */
function sortKey(cell) {
  const text = cell.firstChild?.textContent?.trim() ?? "";
  return { text, number: text === "never" ? Number.MAX_VALUE : amount(text.replace(/, \D+$/, ""), UNITS) };
}

/** A click sorts up, the next down, and the third restores the order. @param {HTMLTableElement} table */
export function sortable(table) {
  const [body, headings] = [table.tBodies[0], [...table.querySelectorAll("thead th")]];
  const rows = [...body.rows];
  for (const [column, heading] of rows.length > 1 ? headings.entries() : []) {
    if (!heading.textContent?.trim()) continue;
    const control = html("button", { type: "button", title: "Sort" }, ...heading.childNodes);
    heading.append(control);
    control.addEventListener("click", () => {
      const order = heading.ariaSort ? (heading.ariaSort === "ascending" ? "descending" : null) : "ascending";
      for (const one of headings) one.ariaSort = one === heading ? order : null;
      const sign = order === "ascending" ? 1 : -1;
      const keyed = rows.map((row) => ({ row, ...sortKey(row.cells[column]) }));
      // Words come after numbers, either way.
      keyed.sort(
        (one, other) =>
          Number(isNaN(one.number)) - Number(isNaN(other.number)) ||
          sign * (isNaN(one.number) ? alphabet.compare(one.text, other.text) : one.number - other.number),
      );
      body.append(...(order ? keyed.map(({ row }) => row) : rows));
    });
  }
  return table;
}
