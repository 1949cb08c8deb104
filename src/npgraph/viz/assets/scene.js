// The scene: which nodes and edges the search and the threshold leave, and the caption that says so.
//
// `data` is written by report/page.py. A node is an index into `data.names` and `data.points`.
// Each picture's edges are rows of [source, target, weight, style index, two routing offsets],
// in order of priority.

const data = JSON.parse(getElement("data").textContent);
const WEIGHT_DIGITS = 3;
const MAX_MATCHED_EDGES = 300; // Applies when the search matches more than one node.
const MAX_COMPACT_NODES = 400;

const allNodes = [...data.names.keys()];
const nodeByName = new Map(allNodes.map((node) => [data.names[node], node]));
const positionedNodes = allNodes.filter((node) => data.points[node]);
const isLargeGraph = positionedNodes.length > data.maxRoutedNodes;

for (const picture of data.pictures) {
  picture.edges = picture.edges.map(([source, target, weight, styleIndex, ...offsets]) => {
    return {
      source,
      target,
      strength: Math.abs(weight),
      style: picture.styles[styleIndex],
      offsets,
    };
  });
}

const listEndpoints = (edges) => edges.flatMap(({ source, target }) => [source, target]);

/** A weight passes if its exact value or the rounded value that the tables show does. */
function passesThreshold(weight, threshold) {
  const strength = Math.abs(weight);
  return strength >= threshold || Number(strength.toFixed(WEIGHT_DIGITS)) >= threshold;
}

/** Return the nodes of the first rule that matches: name, group, part of a name, part of a group. */
function findNodes(text) {
  const query = text.trim().toLowerCase();
  if (nodeByName.has(text)) return [nodeByName.get(text)];
  if (!query) return [];
  const rules = [
    (node) => data.names[node].toLowerCase() === query,
    (node) => data.groups[node]?.toLowerCase() === query,
    (node) => data.names[node].toLowerCase().includes(query),
    (node) => data.groups[node]?.toLowerCase().includes(query),
  ];
  const rule = rules.find((candidate) => allNodes.some(candidate));
  return rule ? allNodes.filter(rule) : [];
}

/** Apply the filters to one picture. `selected` passes both filters, and `strong` the threshold. */
function filterPicture(picture, matches, threshold) {
  const strong = picture.edges.filter((edge) => passesThreshold(edge.strength, threshold));
  const isMatched = ({ source, target }) => matches.has(source) || matches.has(target);
  const selected = matches.size ? strong.filter(isMatched) : strong;
  const edges = selected.slice(
    0,
    matches.size > 1 && isLargeGraph ? MAX_MATCHED_EDGES : data.maxDrawnEdges,
  );
  const isFiltered = matches.size > 0 || threshold > 0;
  const nodes = isFiltered ? [...new Set([...matches, ...listEndpoints(edges)])] : allNodes;
  return { strong, selected, edges, nodes };
}

/** Return the filters, the node positions, and for each picture a layer of what it draws. */
function buildScene(text, threshold) {
  const matches = new Set(findNodes(text));
  const layers = data.pictures.map((picture) => filterPicture(picture, matches, threshold));
  const nodes = [...new Set(layers.flatMap((layer) => layer.nodes))];
  // The remainder of a large graph is scattered and its edges are short, so it gets its own layout.
  const isCompact =
    (matches.size > 0 || threshold > 0) &&
    !data.isLayoutFixed &&
    nodes.length <= MAX_COMPACT_NODES &&
    (isLargeGraph || nodes.some((node) => !data.points[node]));
  const points = isCompact
    ? getCompactLayout(
        nodes,
        layers.flatMap((layer) => layer.edges),
      )
    : data.points;
  const hasBackground = matches.size > 0 && !isLargeGraph && !isCompact;
  const isDrawable = ({ source, target }) => points[source] && points[target];
  for (const layer of layers) {
    const context = hasBackground ? layer.strong.slice(0, data.maxDrawnEdges) : [];
    const contextNodes = hasBackground && !threshold ? positionedNodes : listEndpoints(context);
    layer.backgroundEdges = [...new Set(context).difference(new Set(layer.edges))].filter(
      isDrawable,
    );
    layer.backgroundNodes = [...new Set(contextNodes).difference(new Set(layer.nodes))].filter(
      (node) => points[node],
    );
    layer.edges = layer.edges.filter(isDrawable);
    layer.nodes = layer.nodes.filter((node) => points[node]);
  }
  const chosenNode = matches.size === 1 ? [...matches][0] : undefined;
  return {
    query: text.trim(),
    threshold,
    matches,
    chosenNode,
    layers,
    points,
    isCompact,
  };
}

function describeScene(scene, picture, layer) {
  const sentences = [describeSelection(scene, picture, layer)];
  const isFiltered = scene.matches.size > 0 || scene.threshold > 0;
  if (scene.query && !scene.matches.size)
    sentences.unshift(`No variable matches “${scene.query}”.`);
  if (isFiltered && picture.edges.length < picture.edgeCount) {
    sentences.push(
      `Only the ${formatInteger(picture.edges.length)} strongest edges were searched.`,
    );
  }
  if (layer.edges.length < layer.selected.length) {
    sentences.push(`The picture shows ${formatInteger(layer.edges.length)} of them.`);
  }
  const visible = new Set([...layer.nodes, ...layer.backgroundNodes]);
  const connected = new Set([...scene.matches, ...listEndpoints(layer.selected)]);
  const omittedCount = connected.difference(visible).size;
  const isolatedCount = allNodes.length - visible.size - omittedCount;
  const describeOmitted = (count, reason) =>
    `Left out: ${formatCount(count, "variable")} ${reason}.`;
  if (isolatedCount)
    sentences.push(
      describeOmitted(isolatedCount, isFiltered ? "with no such edge" : "with no edge"),
    );
  if (omittedCount) {
    sentences.push(
      describeOmitted(
        omittedCount,
        data.isLayoutFixed ? "missing from the layout" : "with only weaker edges",
      ),
    );
  }
  if (scene.isCompact && layer.edges.length) sentences.push("The rest are rearranged to fit.");
  return sentences.join(" ");
}

function describeSelection({ query, threshold, matches, chosenNode }, picture, { selected }) {
  const condition = threshold ? ` of strength ${threshold} or more` : "";
  const edges = `${selected.length ? formatCount(selected.length, "edge") : "no edges"}${condition}`;
  if (matches.size > 1)
    return `${formatCount(matches.size, "variable")} match “${query}”, and have ${edges}.`;
  if (matches.size === 1) {
    const directions =
      picture.isDirected && selected.length ? `: ${describeDirections(selected, chosenNode)}` : "";
    return `${data.names[chosenNode]} has ${edges}${directions}.`;
  }

  return threshold
    ? `${formatCount(selected.length, "edge")}${condition}, out of ${formatInteger(picture.edgeCount)}.`
    : `${formatCount(picture.edgeCount, "edge")}, with no threshold.`;
}

function describeDirections(edges, node) {
  const outgoingCount = edges.filter((edge) => edge.target !== node).length;
  const incomingCount = edges.filter((edge) => edge.source !== node).length;
  const hasLoop = outgoingCount + incomingCount < edges.length;
  return `${outgoingCount} outgoing, ${incomingCount} incoming${hasLoop ? ", and 1 to itself" : ""}`;
}
