// Elements are built from nodes and strings, never from markup, so users' text stays text.

import { cssColour } from "./data.js";

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {(Node | string)[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * An element that the template is known to have.
 * @template {Element} E
 * @param {ParentNode} parent @param {string} selector @param {new () => E} kind
 */
export function find(parent, selector, kind) {
  const element = parent.querySelector(selector);
  if (element instanceof kind) return element;
  throw new Error(`the page lacks ${selector}`);
}

/** @param {string} id */
export const button = (id) => find(document, `#${id}`, HTMLButtonElement);

/** @param {string} id */
export const input = (id) => find(document, `#${id}`, HTMLInputElement);

/** Makes a button copy some text, and say so. @param {HTMLButtonElement} element @param {() => string | Promise<string | undefined>} text */
export function copies(element, text) {
  const label = element.textContent;
  element.addEventListener("click", async () => {
    const copied = await text();
    if (copied === undefined) return;
    try {
      await navigator.clipboard.writeText(copied);
      element.textContent = "Copied";
      setTimeout(() => (element.textContent = label), 1500);
    } catch {
      // A page that is served without TLS has no clipboard.
      prompt("Copy this:", copied);
    }
  });
  return element;
}

/** One entry of a legend. @param {{ name: string, colour: Colour }} key */
export function swatch({ name, colour }) {
  return html("span", { class: "key" }, html("i", { style: `background: ${cssColour(colour)}` }), name);
}

/** @param {string} title @param {{ name: string, colour: Colour }[]} keys */
export function heading(title, keys) {
  return html("div", { class: "heading" }, html("h4", {}, title), ...keys.map(swatch));
}
