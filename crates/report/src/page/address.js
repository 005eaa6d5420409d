// The view in the page's address, so that a link or a reload shows the same: `#from=15&to=40&at=22.5&breakdowns=1`.

import { input } from "./dom.js";
import { view } from "./view.js";

export const addressed = () => new URLSearchParams(location.hash.slice(1));

export function viewAsFragment() {
  const [from, to] = view.zoomed ?? [];
  const times = Object.entries({ from, to, at: view.cursor }).filter(([, ms]) => ms !== undefined);
  const fragment = new URLSearchParams(times.map(([name, ms]) => [name, String(Number(ms) / 1e3)]));
  const { checked, defaultChecked } = input("breakdowns");
  if (checked !== defaultChecked) fragment.set("breakdowns", String(Number(checked)));
  return fragment;
}

/** @param {number} cursor where it goes if the address does not say */
export function viewFromAddress(cursor) {
  const fragment = addressed();
  const [from, to, at] = ["from", "to", "at"].map((name) => parseFloat(fragment.get(name) ?? "") * 1e3);
  if (fragment.has("breakdowns")) input("breakdowns").checked = fragment.get("breakdowns") === "1";
  if (from < to && from < view.end && isFinite(to - from)) view.zoom(from, to);
  else view.reset();
  view.point(isFinite(at) ? at : cursor);
}

/** From now on the address follows the view. */
export function followView() {
  let timer = 0;
  const own = view;
  // Browsers refuse a page that rewrites its address many times a second.
  const write = () => {
    clearTimeout(timer);
    timer = setTimeout(() => own === view && history.replaceState(null, "", `#${viewAsFragment()}`), 200);
  };
  view.addEventListener("cursor", write);
  input("breakdowns").addEventListener("change", write);
}
