// DOM construction. Strings always become text nodes, so user data is never parsed as markup.

import { clamp } from "./format.js";

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

// createElement("p.note", {}, "text") returns <p class="note">text</p>. Falsy children are skipped.
export function createElement(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return populateElement(element, attributes, children);
}

export const createSvgElement = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const createCard = (title, ...children) =>
  createElement("section.card", {}, createElement("h2", {}, title), ...children);
export const formatCssFraction = (value, max = 1) => `${100 * clamp(value / max, 0, 1)}%`;
export const createMeter = (value, max = 1) =>
  createElement("span.meter", {}, createElement("span", { style: { width: formatCssFraction(value, max) } }));
export const createDefinitionList = (entries) =>
  createElement("dl", {}, entries.flatMap(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]));
