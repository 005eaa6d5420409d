// The sliders and fields. The text is the scenario: they show what the engine read in it, and ask for changes to it.

import { find, html, input } from "../../../report/src/page/dom.js";
import { amount, TIMES } from "../../../report/src/page/format.js";
import { bundle } from "./engine.js";
import { edit, news, reading } from "./work.js";

/** A slider has this many places, a fixed ratio apart. */
const PLACES = 200;
/** These end by themselves if they have a `for`. */
const MAY_END = ["crash", "stop", "gc_pause", "block", "slow", "disconnect", "fail"];

/** @param {string} id */
export const select = (id) => find(document, `#${id}`, HTMLSelectElement);

/** @param {HTMLSelectElement} list @param {[value: string, label: string][]} options */
export const addOptions = (list, options) => list.append(...options.map(([value, label]) => new Option(label, value)));

/** A long name may break after any dot. @param {string} label */
const breakable = (label) => html("span", {}, ...label.split(/(?<=\.)/).flatMap((part) => [part, html("wbr")]));

/** What each control was last given, which its own events do not disturb. @type {WeakMap<Element, (value: string) => void>} */
const setters = new WeakMap();

/**
 * Keeps the controls that are there while their keys are, since one of them may be in the user's hand.
 * @param {Element} parent @param {{ key: string, value?: string, make: () => HTMLElement }[]} wanted
 */
function keep(parent, wanted) {
  const existing = new Map([...parent.children].map((child) => [child.getAttribute("data-key"), child]));
  const children = wanted.map(({ key, value, make }) => {
    const child = existing.get(key) ?? make();
    child.setAttribute("data-key", key);
    if (value !== undefined) setters.get(child)?.(value);
    return child;
  });
  for (const child of existing.values()) if (!children.includes(child)) child.remove();
  children.forEach(
    (child, index) => parent.children[index] === child || parent.insertBefore(child, parent.children[index]),
  );
  return children;
}

/** @param {string} label @param {string} hint @param {(value: string) => void} changed */
function textField(label, hint, changed) {
  const box = html("input", { placeholder: hint, autocomplete: "off", spellcheck: "false" });
  box.addEventListener("change", () => changed(box.value.trim()));
  const row = html("label", { class: "field" }, breakable(label), box);
  // What is being typed stays.
  let isTyped = false;
  box.addEventListener("input", () => (isTyped = true));
  for (const kind of ["change", "blur"]) box.addEventListener(kind, () => (isTyped = false));
  setters.set(row, (value) => isTyped || (box.value = value));
  return row;
}

/** @param {Field} field */
const keyField = ({ label, key, value, hint }) => ({
  key,
  value,
  make: () => textField(label, hint, (typed) => edit({ set: [`${key}=${amount(typed, { "": 1 }) || typed}`] })),
});

/** @param {Dial} dial */
function slider({ label, knob, key, min, max }) {
  /** @param {number} value @param {string} control */
  const turn = (value, control) =>
    edit(knob === null ? { set: [`${key}=${value}`] } : { knob: { index: knob, key, value } }, control);
  const range = html("input", { type: "range", min: 0, max: PLACES, "aria-label": `${label} slider` });
  const row = textField(label, "", (typed) => {
    const value = amount(typed.replaceAll("_", ""), label.includes(".ms") ? { ...TIMES, "": 1 } : { "": 1, k: 1e3 });
    const box = find(row, "input", HTMLInputElement);
    box.setCustomValidity(value >= 0 ? "" : "Write a number.");
    if (box.reportValidity()) turn(value, label);
  });
  const valueAt = () => Math.round(Number((min * (max / min) ** (range.valueAsNumber / PLACES)).toPrecision(2)));
  let isHeld = false;
  range.addEventListener("input", () => {
    isHeld = true;
    turn(valueAt(), label);
  });
  // Near the low end, several places have the same whole number.
  range.addEventListener("keydown", ({ key }) => {
    const [sign, now] = [{ ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[key], valueAt()];
    if (!sign) return;
    const isInside = () => range.valueAsNumber + sign >= 0 && range.valueAsNumber + sign <= PLACES;
    while (valueAt() === now && isInside()) range.valueAsNumber += sign;
    // The browser takes the last step.
    range.valueAsNumber -= sign;
  });
  range.addEventListener("blur", () => (isHeld = false));
  const dial = html("div", { class: "dial" }, row, range);
  setters.set(dial, (value) => {
    setters.get(row)?.(value);
    range.ariaValueText = value;
    if (!isHeld) range.value = String((PLACES * Math.log(Math.max(Number(value), min) / min)) / Math.log(max / min));
  });
  return dial;
}

/** @param {[string, string][][]} events */
function showEvents(events) {
  const cards = events.map((fields, index) => {
    const action = new Map(fields).get("action") ?? "";
    const make = () => {
      const name = new Map(bundle.choices.incidents).get(action) ?? action;
      const remove = html("button", { type: "button", "aria-label": `Remove incident ${index + 1}` }, "Remove");
      remove.addEventListener("click", () => edit({ remove_event: index }));
      const head = html("div", { class: "field" }, html("strong", {}, name), remove);
      return html("div", { class: "event", role: "group", "aria-label": name }, head, html("div"));
    };
    return { key: `${index} ${action}`, make };
  });
  for (const [index, card] of keep(find(document, "#events", HTMLElement), cards).entries()) {
    const fields = new Map(events[index]);
    if (MAY_END.includes(fields.get("action") ?? "") && !fields.has("for")) fields.set("for", "");
    fields.delete("action");
    const rows = [...fields].map(([label, value]) =>
      keyField({ label, key: `events.${index}.${label}`, value, hint: label === "for" ? "ever" : "" }),
    );
    keep(card.children[1], rows);
  }
}

/** @param {Group} group */
function showGroup({ assignor, client, is_static, dials, fields, goals }) {
  select("assignor").value = assignor;
  [select("client").name, select("client").value] = client;
  input("static").checked = is_static;
  /** @param {Dial} dial */
  const turned = (dial) => ({ key: `${dial.label} ${dial.key}`, value: String(dial.value), make: () => slider(dial) });
  keep(find(document, "#dials", HTMLElement), dials.map(turned));
  keep(find(document, "#fields", HTMLElement), fields.map(keyField));
  keep(find(document, "#goals", HTMLElement), goals.map(keyField));
}

export function connectForm() {
  const [assignor, client, adder] = ["assignor", "client", "add-event"].map(select);
  addOptions(assignor, bundle.choices.assignors);
  addOptions(client, bundle.choices.clients);
  addOptions(adder, bundle.choices.incidents);
  assignor.addEventListener("change", () => edit({ assignor: assignor.value }, "assignor"));
  client.addEventListener("change", () => edit({ set: [`${client.name}=${client.value}`] }, "client"));
  input("static").addEventListener("change", () => edit({ static: input("static").checked }, "static"));
  adder.addEventListener("change", () => {
    edit({ add_event: adder.value });
    adder.value = "";
  });
  // While the text has a mistake, the form stays as it was.
  news.addEventListener("read", () => {
    if (reading.events) showEvents(reading.events.slice(0, 20));
    if (reading.group) showGroup(reading.group);
  });
}
