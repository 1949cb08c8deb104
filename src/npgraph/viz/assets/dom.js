// DOM and text helpers. Users' text is only ever set as text content, never parsed as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

const getElement = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const formatInteger = (value) => value.toLocaleString("en");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function appendSvg(parent, tag, attributes = {}) {
  return parent.appendChild(
    setAttributes(document.createElementNS(SVG_NAMESPACE, tag), attributes),
  );
}

function appendHtml(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const textContext = document.createElement("canvas").getContext("2d");

function measureText(text, fontSize) {
  textContext.font = `${fontSize}px sans-serif`;
  return textContext.measureText(text).width;
}
