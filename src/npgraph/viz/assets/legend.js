// Legend entries, which the page and the saved pictures both draw.

const DASH_PATTERN = "6 4";
const SAMPLE_SIZE = { width: 24, height: 14 };

/** An entry with a `width` is a line, and any other entry is a node. */
function listLegendEntries(picture) {
  const { edges } = picture.layer;
  const { styles, weightLabel } = picture.source;
  const entries = styles
    .filter((style) => edges.some((edge) => edge.style === style))
    .map(({ label, colour, isDashed }) => ({ label, colour, isDashed, width: 3 }));
  if (picture.showsDirections) {
    entries.push({ label: "outgoing", colour: "#555", width: 2 });
    entries.push({ label: "incoming", colour: "#555", width: 2, isDashed: true });
  }
  if (weightLabel && edges.length) {
    for (const [prefix, edge] of [
      [`${weightLabel} `, edges.at(0)],
      ["", edges.at(-1)],
    ].slice(0, edges.length)) {
      entries.push({
        label: prefix + edge.strength.toFixed(2),
        colour: "#999",
        width: picture.computeWidth(edge),
      });
    }
  }
  const { colours, legend } = picture.colouring;
  const visibleColours = new Set([...picture.pixels.keys()].map((node) => colours[node]));
  const groups = legend.filter(([, colour]) => visibleColours.has(colour));
  return [...entries, ...groups.map(([label, colour]) => ({ label, colour }))];
}

function drawLegendSample(parent, { colour, width, isDashed }) {
  if (!width)
    return appendSvg(parent, "circle", { cx: 12, cy: 7, r: 5.5, fill: colour, stroke: "#222" });
  const line = { d: "M0 7H24", stroke: colour, "stroke-width": width };
  return appendSvg(parent, "path", {
    ...line,
    "stroke-dasharray": isDashed ? DASH_PATTERN : "none",
  });
}

function drawLegend(container, entries) {
  container.replaceChildren();
  for (const entry of entries) {
    const item = appendHtml(container, "span");
    drawLegendSample(appendSvg(item, "svg", SAMPLE_SIZE), entry);
    item.append(entry.label);
  }
}
