// The one tooltip.

import { find, html } from "./dom.js";
import { clamp } from "./view.js";

/** Shows it near a point of the window, or hides it. @param {string[]} [lines] */
export function tell(lines, x = 0, y = 0) {
  const tip = find(document, "#tip", HTMLElement);
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.map((line) => html("div", {}, line)));
  const { clientWidth, clientHeight } = document.documentElement;
  tip.style.left = `${clamp(x + 14, 4, clientWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${clamp(y + 16, 4, clientHeight - tip.offsetHeight - 4)}px`;
}

/** Takes over a plot's own tips, which browsers show late, and never to a finger. @param {HTMLElement} plot */
export function showTips(plot) {
  /** @type {Map<EventTarget | null, string[]>} */
  const tips = new Map();
  for (const title of plot.querySelectorAll(".tips title")) {
    tips.set(title.parentNode, (title.textContent ?? "").split("\n"));
    title.remove();
  }
  /** @param {PointerEvent} event */
  const show = ({ target, clientX, clientY }) => tell(tips.get(target), clientX, clientY);
  plot.addEventListener("pointermove", show);
  plot.addEventListener("pointerdown", show);
  plot.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || tell());
}
