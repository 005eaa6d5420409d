// The user's work: the text and what is shown of it. It outlasts a reload, and each step can be undone.

import { bundle, clerk } from "./engine.js";

const STORED = "rebalance-sim playground";
const MOST_UNDONE = 30;
const opening = bundle.examples.find(([name]) => name === "12x96-article") ?? bundle.examples[0];

/** @type {Work} */
export const work = { name: opening[0], text: opening[2], command: "run", beside: "cooperative-sticky", pinned: null };
/** @type {Work[]} */
export const past = [];
/** What Undo took back, until the next step. @type {Work[]} */
export const undone = [];
/** Tells when the work has `changed`, and when its text has been `read`. */
export const news = new EventTarget();
/** What the engine made of the text. @type {Answer} */
export let reading = {};

/** The control that made the last step, which goes on for as long as it is the only one. */
let gesture = "";
let edits = 0;

/** @param {Source} [source] */
export const sourceOf = ({ name, text } = work) => ({ name, text });

/** A tab has its own, and a new tab starts from the latest. */
const STORES = /** @type {const} */ (["sessionStorage", "localStorage"]);

function store() {
  for (const kind of STORES) {
    // A browser may have no storage, or too little for the past.
    for (const kept of [past, []]) {
      try {
        window[kind].setItem(STORED, JSON.stringify({ work, past: kept }));
        break;
      } catch {
        continue;
      }
    }
  }
}

export function restore() {
  try {
    const stored = JSON.parse(STORES.map((kind) => window[kind].getItem(STORED)).find(Boolean) ?? "");
    Object.assign(work, stored.work);
    past.push(...stored.past);
  } catch {
    // There is none, so the example stands.
  }
}

/** @param {string} control */
function begin(control) {
  if (!control || control !== gesture) past.push({ ...work });
  past.splice(0, past.length - MOST_UNDONE);
  gesture = control;
  undone.length = 0;
}

/** The next change is a step of its own, even by the same control. */
export const endGesture = () => (gesture = "");

/** @param {Answer} [answer] what the engine made of the text, if that is known */
export async function announce(answer) {
  const own = ++edits;
  store();
  news.dispatchEvent(new Event("changed"));
  answer ??= await clerk.ask({ kind: "edit", source: sourceOf() });
  if (own !== edits || !answer) return;
  reading = answer;
  news.dispatchEvent(new Event("read"));
}

/** A step that can be undone. @param {Partial<Work>} changes @param {string} control */
export function step(changes, control = "") {
  begin(control);
  Object.assign(work, changes);
  return announce();
}

/** Changes what is shown, which is no step. @param {Partial<Work>} changes */
export function show(changes) {
  // So that Undo goes back to this, with its pin.
  endGesture();
  Object.assign(work, changes);
  return announce();
}

/** Goes back to the last of `from`, and keeps the present in `to`. @param {Work[]} from @param {Work[]} to */
export function travel(from, to) {
  to.push({ ...work });
  return show(from.pop() ?? {});
}

/** The changes that wait for the engine. @type {[Change, string, Partial<Work>][]} */
const waiting = [];

/**
 * Makes a change in the text. Those of one control all start from the same text, so that what one drops or adds, such
 * as the settings that a protocol refuses, does not outlast it.
 * @param {Change} change @param {string} control @param {Partial<Work>} more
 */
export async function edit(change, control = "", more = {}) {
  if (control && waiting.length > 1 && waiting.at(-1)?.[1] === control) waiting.pop();
  if (waiting.push([change, control, more]) > 1) return;
  for (; waiting.length; waiting.shift()) {
    const [[change, control, more]] = waiting;
    const [source, before] = [sourceOf(control && control === gesture ? past.at(-1) : work), work.text];
    const answer = await clerk.ask({ kind: "edit", source, change });
    // What was typed meanwhile counts for more.
    if (!answer || work.text !== before) continue;
    if (answer.text === undefined) {
      news.dispatchEvent(new CustomEvent("refused", { detail: answer.problems }));
      continue;
    }
    begin(control);
    Object.assign(work, more, { text: answer.text });
    await announce(answer);
  }
}
