// One graph as SVG. `setScene` creates the elements, and `render` positions them in pixels, so that
// labels and thin edges stay legible at any zoom.

const BACKGROUND_OPACITY = 0.1;
const NARROW_FRAME_WIDTH = 500; // pixels
const MAX_ARROW_WIDTH = 5;
const MAX_SPARSE_EDGES = 1500; // With more edges, a line may be under one pixel wide.

class Picture {
  pixels = new Map();
  markScale = 1;

  constructor(figure, source, viewport) {
    Object.assign(this, { figure, source, viewport, svg: figure.querySelector(".network") });
    // Pictures of the same quantity share one scale of widths.
    const comparable = data.pictures.filter((other) => other.weightLabel === source.weightLabel);
    this.maxStrength = Math.max(1e-9, ...comparable.map(({ edges }) => edges[0]?.strength ?? 0));
  }

  get size() {
    const { width, height } = this.svg.getBoundingClientRect();
    return [width, height].map((length) => Math.max(Math.round(length), 100));
  }

  get radius() {
    return data.nodeRadius * this.markScale;
  }

  get showsDirections() {
    return this.source.isDirected && this.scene.chosenNode !== undefined;
  }

  setScene(scene, layer, colouringName) {
    const { colourings } = this.source;
    Object.assign(this, {
      scene,
      layer,
      colouring: colourings[colouringName] ?? colourings.nothing,
    });
    this.description = describeScene(scene, this.source, layer);
    this.labelOrder = this.#rankNodes();
    this.sampledEdges = new Set(layer.edges.length <= MAX_SPARSE_EDGES ? layer.edges : []);
    this.svg.replaceChildren();
    this.edgeElements = new Map();
    this.nodeElements = new Map();
    this.#createGroup(
      { class: "background", opacity: BACKGROUND_OPACITY },
      layer.backgroundEdges,
      layer.backgroundNodes,
    );
    this.#createGroup({ class: "foreground" }, layer.edges, layer.nodes);
    this.labelGroup = appendSvg(this.svg, "g", {
      class: "labels",
      "font-family": "sans-serif",
      "text-anchor": "middle",
    });
  }

  render() {
    const { size, scene } = this;
    const { scale, toPixels } = this.viewport.getTransform(size);
    // Marks shrink with the layout, but not below the size that the number of nodes allows.
    const minScale =
      (0.55 * Math.sqrt((size[0] * size[1]) / (this.nodeElements.size || 1))) / data.nodeSpacing;
    const markScale = Math.max(scale, Math.min(minScale, 0.6));
    this.markScale = clamp(markScale, size[0] < NARROW_FRAME_WIDTH ? 0.1 : 0.16, 1.1);
    this.pixels = new Map(
      [...this.nodeElements.keys()].map((node) => [node, toPixels(scene.points[node])]),
    );
    this.svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    for (const [node, circle] of this.nodeElements) {
      const [cx, cy] = this.pixels.get(node).map((value) => value.toFixed(1));
      const outline = scene.matches.has(node)
        ? 1 + 2 * this.markScale
        : Math.min(1, 2 * this.markScale);
      setAttributes(circle, {
        cx,
        cy,
        r: this.radius.toFixed(1),
        "stroke-width": outline.toFixed(1),
      });
    }
    const origin = toPixels(this.viewport.bounds.map(({ middle }) => middle));
    this.edgeSamples = new Map(this.layer.nodes.map((node) => [node, []]));
    for (const [edge, elements] of this.edgeElements)
      this.#renderEdge(edge, elements, scale, origin);
    const isInView = (node) =>
      this.pixels.get(node).every((value, axis) => value >= 0 && value <= size[axis]);
    const nodesInView = this.labelOrder.filter(isInView);
    this.#renderLabels(nodesInView, size);
    const outsideCount = this.labelOrder.length - nodesInView.length;
    this.caption =
      this.description +
      (outsideCount
        ? ` The view is zoomed in, and excludes ${formatCount(outsideCount, "variable")}.`
        : "");
    const captionElement = this.figure.querySelector(".caption");
    // The caption is a live region, which a screen reader announces on every assignment.
    if (captionElement.textContent !== this.caption) captionElement.textContent = this.caption;
    drawLegend(this.figure.querySelector(".legend"), listLegendEntries(this));
  }

  computeWidth({ strength, style }) {
    if (!this.source.weightLabel) return style.isMuted ? 1 : 2 + 3 * this.markScale;
    const maxWidth = this.source.isDirected ? MAX_ARROW_WIDTH : data.maxEdgeWidth;
    const minWidth = this.layer.edges.length > MAX_SPARSE_EDGES ? 0.5 : 1;
    return (
      minWidth + (Math.max(maxWidth * this.markScale - minWidth, 1) * strength) / this.maxStrength
    );
  }

  /** Return the node nearest to `pixel`, if its outline is within `tolerance` pixels. */
  findNodeAt(pixel, tolerance) {
    let [nearest, minDistance] = [undefined, this.radius + tolerance];
    for (const [node, position] of this.pixels) {
      const distance = measureDistance(position, pixel);
      if (distance <= minDistance) [nearest, minDistance] = [node, distance];
    }
    return nearest;
  }

  #computeOpacity({ strength, style }) {
    if (!this.source.weightLabel) return style.isMuted ? 0.45 : 0.9;
    return 0.5 + (0.4 * strength) / this.maxStrength;
  }

  /** Order the nodes for labelling: matches first, and then by strength in the drawn edges. */
  #rankNodes() {
    const priorities = new Float64Array(allNodes.length);
    for (const node of this.scene.matches) priorities[node] = 1e6;
    for (const { source, target, strength, style } of this.layer.edges) {
      for (const node of [source, target])
        priorities[node] += style.isMuted ? 1e-3 * strength : strength;
    }
    return this.layer.nodes.toSorted((first, second) => priorities[second] - priorities[first]);
  }

  #createGroup(attributes, edges, nodes) {
    const group = appendSvg(this.svg, "g", attributes);
    const lines = appendSvg(group, "g", { class: "edges", fill: "none" });
    const heads = appendSvg(group, "g", { class: "arrowheads" });
    const circles = appendSvg(group, "g", { stroke: "#222" });
    for (const edge of edges.toReversed()) {
      const { source, target, style } = edge;
      const isIncoming =
        this.showsDirections && target === this.scene.chosenNode && source !== target;
      const opacity = this.#computeOpacity(edge).toFixed(2);
      const line = appendSvg(lines, "path", {
        stroke: style.colour,
        "stroke-opacity": opacity,
        "data-edge": `${source} ${target}`,
      });
      if (style.isDashed || isIncoming) line.setAttribute("stroke-dasharray", DASH_PATTERN);
      const head = this.source.isDirected ? appendSvg(heads, "path", { fill: style.colour }) : null;
      this.edgeElements.set(edge, { line, head });
    }
    for (const node of nodes) {
      this.nodeElements.set(
        node,
        appendSvg(circles, "circle", { fill: this.colouring.colours[node], "data-node": node }),
      );
    }
  }

  #renderEdge(edge, { line, head }, scale, origin) {
    const [start, end] = [this.pixels.get(edge.source), this.pixels.get(edge.target)];
    const width = this.computeWidth(edge);
    const headLength = 7 + 1.3 * width;
    const offsets = edge.offsets.map((offset) => offset * Math.max(scale, this.markScale));
    const curve =
      start === end
        ? buildLoop(start, origin, this.radius + headLength + 7)
        : buildCurve(start, end, offsets);
    const arrow = head && buildArrow(curve, this.radius, headLength);
    setAttributes(line, {
      d: arrow ? arrow.shaft : formatCurve(curve),
      "stroke-width": width.toFixed(2),
    });
    head?.setAttribute("d", arrow.head);
    if (this.sampledEdges.has(edge)) this.#sampleEdge(edge, curve);
  }

  /** Record points of the edge near its nodes, for their labels to avoid. */
  #sampleEdge({ source, target }, curve) {
    const samplePoint = (path, distance) => trimCurve(path, this.radius + distance)[3];
    // An arrowhead has more samples, so it is the last thing that a label covers.
    const headDistances = this.source.isDirected ? [3, 6, 9, 12] : [9];
    this.edgeSamples.get(source).push(samplePoint(curve.toReversed(), 9));
    this.edgeSamples
      .get(target)
      .push(...headDistances.map((distance) => samplePoint(curve, distance)));
  }

  #renderLabels(nodes, size) {
    const fontSize = nodes.length > 60 || size[0] < NARROW_FRAME_WIDTH ? 11 : 13;
    this.labelGroup.replaceChildren();
    this.labelGroup.setAttribute("font-size", fontSize);
    const leaders = appendSvg(this.labelGroup, "g", { stroke: "#222", "stroke-width": 0.8 });
    const texts = appendSvg(this.labelGroup, "g", {
      fill: "#222",
      stroke: "#fff",
      "stroke-width": 3,
      "stroke-linejoin": "round",
      "paint-order": "stroke",
    });
    for (const { node, text, x, y, leader } of placeLabels(this, nodes, fontSize)) {
      appendSvg(texts, "text", {
        x: x.toFixed(1),
        y: (y + 0.35 * fontSize).toFixed(1),
        "data-node": node,
      }).textContent = text;
      if (!leader) continue;
      const start = interpolate(...leader, this.radius / measureDistance(...leader));
      appendSvg(leaders, "path", { d: `M${formatPoints([start, leader[1]])}`, "data-node": node });
    }
  }
}
