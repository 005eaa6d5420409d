import { data, isDark, systemDark } from "./data.js";
import { find } from "./dom.js";
import { moment } from "./format.js";
import { showHoldings } from "./holdings.js";
import { showRebalances } from "./rebalances.js";
import { Timeline } from "./timeline.js";
import { view } from "./view.js";

/** @param {string} id */
const button = (id) => find(document, `#${id}`, HTMLButtonElement);

function connectToolbar() {
  const slider = find(document, "#cursor", HTMLInputElement);
  button("zoom-in").addEventListener("click", () => view.scale(0.5));
  button("zoom-out").addEventListener("click", () => view.scale(2));
  button("whole").addEventListener("click", () => view.reset());
  const episode = data.runs.find((run) => run.episode)?.episode;
  button("episode").hidden = !episode;
  if (episode) button("episode").addEventListener("click", () => view.zoom(episode.from, episode.to));
  slider.addEventListener("input", () => view.point(slider.valueAsNumber));
  // Its own step is a millisecond, which would take all day.
  slider.addEventListener("keydown", (event) => {
    const sign = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    view.point(view.cursor + sign * Math.ceil(view.width() / 100));
  });
  view.addEventListener("cursor", () => {
    const [[from, to], width] = [view.span(), view.width()];
    Object.assign(slider, { min: from, max: to, value: view.cursor, ariaValueText: moment(view.cursor, width) });
    find(document, "#moment", HTMLElement).textContent = moment(view.cursor, width);
    find(document, "#range", HTMLElement).textContent = `${moment(from, width)} to ${moment(to, width)}`;
  });
}

/** The middle of the first run's longest stall, which is what a reader wants to know about first. */
function worstMoment() {
  // Marks are in order of length.
  const { from, to } = data.runs.find((run) => run.stalls.marks.length)?.stalls.marks[0] ?? { from: 0, to: 0 };
  return (from + to) / 2;
}

const timelines = [...document.querySelectorAll(".run")].map((article, index) => {
  const run = data.runs[index];
  showHoldings(run, find(article, ".holdings", HTMLDetailsElement));
  const choose = showRebalances(run, find(article, ".rebalances", HTMLDetailsElement));
  return new Timeline(run, find(article, ".timeline", HTMLElement), choose);
});
if (timelines.length) {
  connectToolbar();
  find(document, "#apart", HTMLElement).hidden = data.runs.every(({ axis }) => axis === data.runs[0].axis);
  view.point(worstMoment());
}

const redraw = () => timelines.forEach((timeline) => timeline.draw());
systemDark.addEventListener("change", redraw);
button("theme").addEventListener("click", () => {
  document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
  redraw();
});
