// A force-directed layout for the few nodes that a filter leaves of a large graph.

const LAYOUT_ITERATIONS = 150;
const compactLayouts = new Map();

/** Return positions by node. They are cached, so dragged nodes stay when a filter is repeated. */
function getCompactLayout(nodes, edges) {
  const key = nodes.toSorted((first, second) => first - second).join();
  if (!compactLayouts.has(key)) compactLayouts.set(key, runForceLayout(nodes, edges));
  return compactLayouts.get(key);
}

/** Order the nodes depth first, so that each connected component starts in one region. */
function orderByComponent(nodes, edges) {
  const neighbours = new Map(nodes.map((node) => [node, []]));
  for (const { source, target } of edges) {
    neighbours.get(source).push(target);
    neighbours.get(target).push(source);
  }
  const visited = new Set();
  const visitNode = (node) => {
    if (!visited.has(node) && visited.add(node)) neighbours.get(node).forEach(visitNode);
  };
  nodes.forEach(visitNode);
  return [...visited];
}

/** Fruchterman–Reingold iterations from a spiral, with gravity to keep the components together. */
function runForceLayout(nodes, edges) {
  const bodies = new Map(
    orderByComponent(nodes, edges).map((node, index) => {
      const [radius, angle] = [1.3 * Math.sqrt(index + 0.5), 4.8 * Math.sqrt(index)];
      return [
        node,
        { x: radius * Math.cos(angle), y: radius * Math.sin(angle), forceX: 0, forceY: 0 },
      ];
    }),
  );
  const bodyList = [...bodies.values()];
  const attraction = 0.35 * Math.min(1, nodes.length / edges.length);
  for (let iteration = LAYOUT_ITERATIONS; iteration > 0; iteration--) {
    for (const body of bodyList) computeRepulsion(body, bodyList);
    for (const edge of edges)
      addAttraction(bodies.get(edge.source), bodies.get(edge.target), attraction);
    const maxStep = 2 * (iteration / LAYOUT_ITERATIONS) ** 2;
    for (const body of bodyList) {
      const step = Math.min(0.3, maxStep / Math.hypot(body.forceX, body.forceY));
      body.x += step * body.forceX;
      body.y += step * body.forceY;
    }
  }
  const [points, scale] = [[], 0.5 * data.nodeSpacing];
  for (const [node, { x, y }] of bodies) points[node] = [scale * x, scale * y];
  return points;
}

function computeRepulsion(body, bodies) {
  let [forceX, forceY] = [-0.55 * body.x, -0.6 * body.y];
  for (const other of bodies) {
    const dx = body.x - other.x;
    const dy = body.y - other.y;
    const inverseSquare = 1 / (dx * dx + dy * dy + 1e-4);
    forceX += dx * inverseSquare * (1 + inverseSquare);
    forceY += dy * inverseSquare * (1 + inverseSquare);
  }
  Object.assign(body, { forceX, forceY });
}

function addAttraction(source, target, attraction) {
  const [dx, dy] = [target.x - source.x, target.y - source.y];
  const force = attraction * Math.hypot(dx, dy);
  source.forceX += force * dx;
  source.forceY += force * dy;
  target.forceX -= force * dx;
  target.forceY -= force * dy;
}
