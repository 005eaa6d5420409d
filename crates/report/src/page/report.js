// Brings the report in the document to life. The playground does so again for each new one.

import { followView, viewFromAddress } from "./address.js";
import { data, isDark, readData, systemDark } from "./data.js";
import { button, copies, find, html } from "./dom.js";
import { showHoldings } from "./holdings.js";
import { preparePrinting } from "./print.js";
import { showRebalances } from "./rebalances.js";
import { sortable } from "./tables.js";
import { Timeline } from "./timeline.js";
import { showTips, tell } from "./tip.js";
import { connectToolbar } from "./toolbar.js";
import { newView } from "./view.js";

/** @type {Timeline[]} */
let timelines = [];

/** The middle of the first run's longest stall, which is what a reader wants to know about first. */
function worstMoment() {
  // Marks are in order of length.
  const { from, to } = data.runs.find((run) => run.stalls.marks.length)?.stalls.marks[0] ?? { from: 0, to: 0 };
  return (from + to) / 2;
}

export function showReport() {
  readData();
  newView();
  for (const box of document.querySelectorAll(".scroll")) sortable(find(box, "table", HTMLTableElement));
  for (const plot of document.querySelectorAll(".plot")) showTips(/** @type {HTMLElement} */ (plot));
  for (const code of document.querySelectorAll(":is(main, footer) pre")) {
    const box = html("div", { class: "code" });
    code.replaceWith(box);
    box.append(
      code,
      copies(html("button", { type: "button" }, "Copy"), () => code.textContent ?? ""),
    );
  }
  timelines = [...document.querySelectorAll(".run")].map((article, index) => {
    const run = data.runs[index];
    showHoldings(run, find(article, ".holdings", HTMLDetailsElement));
    const choose = showRebalances(run, find(article, ".rebalances", HTMLDetailsElement));
    return new Timeline(run, find(article, ".timeline", HTMLElement), choose);
  });
  resizes.disconnect();
  if (!timelines.length) return;
  connectToolbar();
  viewFromAddress(worstMoment());
  followView();
  drawnWidth = timelines[0].element.clientWidth;
  resizes.observe(timelines[0].element);
}

/** @param {number} [width] */
const redraw = (width) => timelines.forEach((timeline) => timeline.draw(width));

let drawnWidth = 0;
const resizes = new ResizeObserver(([{ target }]) => {
  if (drawnWidth !== (drawnWidth = target.clientWidth)) requestAnimationFrame(() => redraw());
});

preparePrinting(redraw);
systemDark.addEventListener("change", () => redraw());
button("theme").addEventListener("click", () => {
  document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
  redraw();
});
addEventListener("hashchange", () => timelines.length && viewFromAddress(worstMoment()));
for (const kind of ["wheel", "touchmove"]) addEventListener(kind, () => data && tell(), { passive: true });
