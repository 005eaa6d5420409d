// The scenario's text, with its problems at their lines.

import { find, html } from "../../../report/src/page/dom.js";
import { endGesture, news, reading, step, work } from "./work.js";

/** Typing that goes on after a longer pause is another step for Undo. */
const PAUSE_MS = 1500;

const area = find(document, "#text", HTMLTextAreaElement);
const gutter = find(document, "#gutter", HTMLElement);

/** @param {number} line */
function goToLine(line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  scrollToLine(line);
}

/** @param {number} line */
function scrollToLine(line) {
  const top = (line - 1) * parseFloat(getComputedStyle(area).lineHeight);
  if (top < area.scrollTop || top > area.scrollTop + area.clientHeight - 40)
    area.scrollTop = top - area.clientHeight / 2;
}

/** @param {Problem[]} problems */
function showProblems(problems) {
  const [count, marked] = [area.value.split("\n").length, new Set(problems.map(({ line }) => line))];
  const pieces = [];
  let plain = "";
  for (let line = 1; line <= count; line++) {
    if (marked.has(line)) pieces.push(plain, html("mark", {}, String(line)));
    plain = marked.has(line) ? "\n" : `${plain}${line}\n`;
  }
  gutter.replaceChildren(...pieces, plain);
  gutter.scrollTop = area.scrollTop;
  area.ariaInvalid = String(problems.length > 0);
  const entries = problems.map(({ line, text }) => {
    const link = html("button", { type: "button" }, `Line ${line}`);
    link.addEventListener("click", () => goToLine(line ?? 1));
    return html("p", {}, line ? link : "", text);
  });
  find(document, "#problems", HTMLElement).replaceChildren(...entries);
}

export function connectEditor() {
  let typedAt = 0;
  area.addEventListener("input", ({ timeStamp }) => {
    if (timeStamp - typedAt > PAUSE_MS) endGesture();
    typedAt = timeStamp;
    step({ text: area.value }, "text");
  });
  area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));
  news.addEventListener("changed", () => {
    find(document, "#name", HTMLElement).textContent = work.name;
    if (area.value === work.text) return;
    // The line that a control has changed comes into view.
    const [before, top] = [area.value.split("\n"), area.scrollTop];
    area.value = work.text;
    area.scrollTop = top;
    scrollToLine(area.value.split("\n").findIndex((line, index) => line !== before[index]) + 1);
  });
  news.addEventListener("read", () => showProblems(reading.problems ?? []));
  news.addEventListener("refused", (event) => showProblems(/** @type {CustomEvent} */ (event).detail));
}
