// Files of what the page currently shows: tables and positions as CSV, pictures as SVG and PNG.

const EXPORT_FONT_SIZE = 12;
const EXPORT_LINE_HEIGHT = 18;
const EXPORT_MARGIN = 10;
const PNG_SCALE = 3;
const escapedCells = new Map(data.escapedCells);

function downloadBlob(title, extension, blob) {
  const stem =
    title
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, "-")
      .replace(/^-|-$/g, "") || "graph";
  const link = Object.assign(document.createElement("a"), {
    download: `${stem}.${extension}`,
    href: URL.createObjectURL(blob),
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Text that a spreadsheet would run as a formula is replaced by its escaped form. */
function formatCsvCell(value) {
  if (typeof value !== "string") return value === null ? "" : Number(value.toPrecision(12));
  const text = escapedCells.get(value) ?? value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveCsv(title, columns, rows) {
  const lines = [columns, ...rows].map((row) => `${row.map(formatCsvCell).join()}\n`);
  downloadBlob(title, "csv", new Blob([lines.join("")], { type: "text/csv" }));
}

/** Save the positions in the units of the `layout` argument, in which y points up. */
function savePositions({ points }) {
  const rows = allNodes
    .filter((node) => points[node])
    .map((node) => [
      data.names[node],
      points[node][0] / data.layoutScale,
      -points[node][1] / data.layoutScale,
    ]);
  saveCsv("positions", ["name", "x", "y"], rows);
}

/** Lay items out from left to right, in lines of `maxWidth`. Each gains an `x` and a `line`. */
function wrapItems(items, maxWidth) {
  let [x, line] = [0, 0];
  return items.map((item) => {
    if (x > 0 && x + item.width > maxWidth) [x, line] = [0, line + 1];
    x += item.width;
    return { ...item, x: x - item.width, line };
  });
}

/** Append `text` as wrapped lines from `top`, and return the y coordinate below them. */
function appendParagraph(parent, text, top, maxWidth, attributes = {}) {
  const words = text
    .split(" ")
    .filter(Boolean)
    .map((word) => ({ word, width: measureText(`${word} `, EXPORT_FONT_SIZE) }));
  const lines = Map.groupBy(wrapItems(words, maxWidth), ({ line }) => line);
  for (const [line, items] of lines) {
    const position = { x: EXPORT_MARGIN, y: top + line * EXPORT_LINE_HEIGHT + EXPORT_FONT_SIZE };
    appendSvg(parent, "text", { ...position, ...attributes }).textContent = items
      .map(({ word }) => word)
      .join(" ");
  }
  return top + lines.size * EXPORT_LINE_HEIGHT;
}

/** Append the legend as wrapped lines from `top`, and return the y coordinate below it. */
function appendLegend(parent, entries, top, maxWidth) {
  const labelX = SAMPLE_SIZE.width + 5;
  const items = entries.map((entry) => ({
    entry,
    width: labelX + measureText(entry.label, EXPORT_FONT_SIZE) + 14,
  }));
  let bottom = top;
  for (const { entry, x, line } of wrapItems(items, maxWidth)) {
    const y = top + line * EXPORT_LINE_HEIGHT;
    const group = appendSvg(parent, "g", { transform: `translate(${EXPORT_MARGIN + x} ${y})` });
    drawLegendSample(group, entry);
    appendSvg(group, "text", { x: labelX, y: 11 }).textContent = entry.label;
    bottom = y + EXPORT_LINE_HEIGHT;
  }
  return bottom;
}

/** Return a standalone SVG file of the picture, with its heading, legend and caption. */
function exportSvg(picture) {
  picture.render();
  const [width, height] = picture.size;
  const textWidth = width - 2 * EXPORT_MARGIN;
  const root = appendSvg(document.createDocumentFragment(), "svg", {
    "font-family": "sans-serif",
    "font-size": EXPORT_FONT_SIZE,
    fill: "#222",
  });
  appendSvg(root, "rect", { width: "100%", height: "100%", fill: "#fff" });
  const top = appendParagraph(root, picture.source.title, EXPORT_MARGIN, 0.85 * textWidth, {
    "font-weight": "bold",
  });
  appendSvg(root, "svg", { y: top, width, height }).append(...picture.svg.cloneNode(true).children);
  const legendBottom = appendLegend(root, listLegendEntries(picture), top + height + 4, textWidth);
  const totalHeight =
    appendParagraph(root, picture.caption, legendBottom + 2, textWidth) + EXPORT_MARGIN;
  setAttributes(root, { width, height: totalHeight, viewBox: `0 0 ${width} ${totalHeight}` });
  // XML cannot represent most control characters.
  const markup = new XMLSerializer()
    .serializeToString(root)
    .replace(/[\x00-\x08\x0b\x0c\x0e-\x1f]/g, "\ufffd");
  return new Blob([markup], { type: "image/svg+xml" });
}

async function exportPng(picture) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(exportSvg(picture)) });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), {
    width: PNG_SCALE * image.width,
    height: PNG_SCALE * image.height,
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
