// The controls above the timelines.

import { viewAsFragment } from "./address.js";
import { data } from "./data.js";
import { button, copies, find, input } from "./dom.js";
import { amount, moment, TIMES } from "./format.js";
import { view } from "./view.js";

function connectRange() {
  const ends = [input("from"), input("to")];
  for (const end of ends) {
    end.addEventListener("input", () => ends.forEach((one) => one.setCustomValidity("")));
    end.addEventListener("change", () => {
      const [from, to] = ends.map(({ value }) => amount(value, { ...TIMES, "": 1e3 }));
      if (from < to && from < view.end) return view.zoom(from, Math.min(to, view.end));
      const order = from < to ? "The run ends before that." : "The start must come before the end.";
      end.setCustomValidity(isNaN(from + to) ? "Write a time such as 90, 90 s or 1m30s." : order);
      // The other end may be next.
      if (isNaN(from + to) || end === ends[1]) end.reportValidity();
    });
  }
  view.addEventListener("zoom", () => {
    for (const [index, at] of view.span().entries()) {
      ends[index].value = moment(at, view.width());
      ends[index].setCustomValidity("");
    }
  });
}

function connectCursor() {
  const slider = input("cursor");
  slider.addEventListener("input", () => view.point(slider.valueAsNumber));
  // Its own step is a millisecond, which would take all day.
  slider.addEventListener("keydown", (event) => {
    const sign = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    view.point(view.cursor + sign * Math.ceil(view.width() / 100));
  });
  view.addEventListener("cursor", () => {
    const [[from, to], at] = [view.span(), moment(view.cursor, view.width())];
    Object.assign(slider, { min: from, max: to, value: view.cursor, ariaValueText: at });
    find(document, "#moment", HTMLElement).textContent = at;
  });
}

export function connectToolbar() {
  button("zoom-in").addEventListener("click", () => view.scale(0.5));
  button("zoom-out").addEventListener("click", () => view.scale(2));
  button("whole").addEventListener("click", () => view.reset());
  const episode = data.runs.find((run) => run.episode)?.episode;
  button("episode").hidden = !episode;
  if (episode) button("episode").addEventListener("click", () => view.zoom(episode.from, episode.to));
  copies(button("copy-view"), () => new URL(`#${viewAsFragment()}`, location.href).href);
  find(document, "#apart", HTMLElement).hidden = data.runs.every(({ axis }) => axis === data.runs[0].axis);
  connectRange();
  connectCursor();
}
