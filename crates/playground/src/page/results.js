// Plays the scenario as it changes, and shows the report and what it advises.

import { button, find, html } from "../../../report/src/page/dom.js";
import { count } from "../../../report/src/page/format.js";
import { showReport } from "../../../report/src/page/report.js";
import { bundle, Lane } from "./engine.js";
import { addOptions, select } from "./form.js";
import { edit, news, reading, show, sourceOf, work } from "./work.js";

/** The whole answer is worked out once nothing has changed for this long. */
const SETTLED_MS = 250;
/** A glance that has taken longer is not waited for. */
const PATIENCE_MS = 400;

export const player = new Lane();
const [report, offers, failure, busy] = ["report", "offers", "failure", "busy"].map((id) =>
  find(document, `#${id}`, HTMLElement),
);
/** The report that is shown, if it is of the text as it stands. @type {string | undefined} */
export let reportHtml;
/** Goes up with each change, so that a late answer can be told. */
let round = 0;
/** When the glance in hand began. @type {number | undefined} */
let glancing;

/** Shows that work is going on, until it gives its answer. @param {object} job @param {File[]} files */
export async function played(job, files = []) {
  const [bar, words] = [find(busy, "progress", HTMLProgressElement), find(busy, "output", HTMLElement)];
  busy.classList.add("working");
  bar.removeAttribute("value");
  words.textContent = "";
  const answer = await player.ask(job, files, (finished, planned) => {
    // A search plans each run as it comes to it.
    if (planned > finished + 1) bar.value = finished / planned;
    else bar.removeAttribute("value");
    words.textContent = `${count(finished)} runs`;
  });
  return answer;
}

/** @param {string} text */
function fail(text) {
  failure.textContent = text;
  failure.hidden = !text;
  report.classList.toggle("stale", Boolean(text));
  if (text) busy.classList.remove("working");
}

/** @param {Answer} answer */
function mount({ html: page, problems, remark = "" }) {
  Object.assign(find(document, "#remark", HTMLElement), { textContent: remark, hidden: !remark });
  fail(problems?.map(({ text }) => text).join("\n") ?? "");
  if (!page) return;
  // A parsed document runs no script, and this one's are here already.
  const { body } = new DOMParser().parseFromString(page, "text/html");
  for (const extra of body.querySelectorAll(".masthead, script[type=module]")) extra.remove();
  // The page would jump while the canvases have no height yet.
  report.style.minHeight = `${report.offsetHeight}px`;
  report.replaceChildren(...body.childNodes);
  report.classList.toggle("live", work.command === "run");
  showReport();
  report.style.minHeight = "";
}

/** @param {Offer[]} advised */
function showOffers(advised) {
  const cards = advised.map(({ set, gain, worse }) => {
    const apply = html("button", { type: "button" }, "Apply");
    const after = work.command === "drill" ? {} : { command: "run", beside: "pinned", pinned: sourceOf() };
    apply.addEventListener("click", () => {
      // This button is about to go.
      button("undo").disabled = false;
      button("undo").focus({ preventScroll: true });
      edit({ set }, "", after);
    });
    const price = worse ? html("p", { class: "aside" }, `Worse: ${worse}.`) : "";
    const settings = set.map((setting) =>
      html("code", {}, setting.replace(/=null$/, " taken out").replace("=", " = ")),
    );
    return html("div", { class: "offer" }, apply, ...settings, html("p", {}, `${gain}.`), price);
  });
  offers.replaceChildren(...(cards.length ? [html("h2", {}, "What would help"), ...cards] : []));
  offers.classList.remove("stale");
  offers.inert = false;
}

function command() {
  if (work.command !== "run") return work.command;
  if (work.beside === "pinned") return work.pinned ? { after: work.pinned } : "run";
  return work.beside && work.beside !== reading.group?.assignor ? { beside: work.beside } : "run";
}

async function play() {
  const own = ++round;
  if (reading.problems) {
    player.stop();
    const [{ line, text }] = reading.problems;
    return fail(`${line ? `Line ${line}: ` : ""}${text}`);
  }
  // A glance is left to finish, so that a drag shows something however fast it goes.
  if (glancing !== undefined && performance.now() - glancing < PATIENCE_MS) return;
  player.stop();
  const job = { kind: "play", source: sourceOf(), command: command(), quick: true };
  if (work.command === "run") {
    const began = (glancing = performance.now());
    const glance = await played(job);
    if (glancing === began) glancing = undefined;
    if (!glance) return;
    if (!reading.problems) mount(glance);
    if (own !== round) return play();
    if (glance.problems) return;
  } else report.classList.add("stale");
  await new Promise((settled) => setTimeout(settled, SETTLED_MS));
  const whole = own === round ? await played({ ...job, quick: false }) : undefined;
  if (!whole || own !== round) return;
  mount(whole);
  reportHtml = whole.html;
  // A comparison advises nothing, and the run alone does.
  const alone = typeof job.command === "string" ? whole : await played({ ...job, command: "run", quick: false });
  if (!alone || own !== round) return;
  showOffers(alone.offers ?? []);
  busy.classList.remove("working");
}

export function connectResults() {
  const commands = [...document.querySelectorAll("#commands [role=group] button")];
  for (const one of commands) {
    one.addEventListener("click", () => {
      // The zoom was into another picture.
      history.replaceState(null, "", "#");
      show({ command: one.getAttribute("value") ?? "" });
    });
  }
  addOptions(select("beside"), bundle.choices.assignors);
  select("beside").addEventListener("change", () => show({ beside: select("beside").value }));
  button("pin").addEventListener("click", () => show({ pinned: sourceOf(), beside: "pinned" }));
  button("stop").addEventListener("click", () => {
    round++;
    player.stop();
    if (reportHtml) busy.classList.remove("working");
    else fail("Stopped. Choose a command or make a change to play again.");
  });
  news.addEventListener("changed", () => {
    reportHtml = undefined;
    busy.classList.add("working");
    offers.classList.add("stale");
    offers.inert = true;
    for (const one of commands) one.ariaPressed = String(one.getAttribute("value") === work.command);
    find(document, "#besides", HTMLElement).hidden = work.command !== "run";
    find(select("beside"), "[value=pinned]", HTMLOptionElement).disabled = !work.pinned;
    select("beside").value = work.beside;
  });
  news.addEventListener("read", () => {
    button("pin").disabled = Boolean(reading.problems);
    play();
  });
}
