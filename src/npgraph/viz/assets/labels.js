// Label placement, in pixels. A label overlaps no other label and no node. If it could be read as
// another node's, a leader line joins it to its own.

const MAX_LABEL_LENGTH = 30;
const MAX_SPARSE_NODES = 160; // With more nodes in view, labels may cover unlabelled nodes.
const DENSE_LABEL_AREA = 9000; // square pixels of frame per label in that case
const EDGE_OVERLAP_COST = 10; // in pixels of clearance
const LABEL_GAPS = [2, 12, 24, 38];
const LABEL_DIRECTIONS = [
  [0, -1],
  [0, 1],
  [1, 0],
  [-1, 0],
  [0.7, -0.7],
  [-0.7, -0.7],
  [0.7, 0.7],
  [-0.7, 0.7],
];

/** Return the point of `box` that is nearest to a point. */
function findNearestPoint(box, [x, y]) {
  return [
    clamp(x, box.x - box.halfWidth, box.x + box.halfWidth),
    clamp(y, box.y - box.halfHeight, box.y + box.halfHeight),
  ];
}

/** Return the distance from `box` to the nearest of `points`, ignoring `ownPoint`. */
function measureClearance(box, points, ownPoint) {
  let minSquare = Infinity;
  for (const point of points) {
    const dx = Math.max(0, Math.abs(point[0] - box.x) - box.halfWidth);
    const dy = Math.max(0, Math.abs(point[1] - box.y) - box.halfHeight);
    if (point !== ownPoint) minSquare = Math.min(minSquare, dx * dx + dy * dy);
  }
  return Math.sqrt(minSquare);
}

function boxesOverlap(first, second) {
  return (
    Math.abs(first.x - second.x) < first.halfWidth + second.halfWidth &&
    Math.abs(first.y - second.y) < first.halfHeight + second.halfHeight
  );
}

/** Return the boxes at `distance` around `point`, shifted horizontally to stay in the frame. */
function listCandidateBoxes(point, distance, { halfWidth, halfHeight }, [width, height]) {
  return LABEL_DIRECTIONS.map(([dx, dy]) => ({
    x: clamp(point[0] + dx * distance + Math.sign(dx) * halfWidth, halfWidth, width - halfWidth),
    y: point[1] + dy * distance + Math.sign(dy) * halfHeight,
    halfWidth,
    halfHeight,
  })).filter(({ y }) => y >= halfHeight && y <= height - halfHeight);
}

/** Place the labels of a picture's `nodes`, which are in order of priority. */
function placeLabels({ pixels, edgeSamples, radius, size }, nodes, fontSize) {
  const isDense = nodes.length > MAX_SPARSE_NODES;
  const labelled = isDense ? nodes.slice(0, (size[0] * size[1]) / DENSE_LABEL_AREA) : nodes;
  const obstacles = labelled.map((node) => pixels.get(node));
  const labels = [];
  for (const node of labelled) {
    const [point, name] = [pixels.get(node), data.names[node]];
    const text =
      name.length > MAX_LABEL_LENGTH
        ? `${name.slice(0, MAX_LABEL_LENGTH - 1).toWellFormed()}…`
        : name;
    const extent = { halfWidth: measureText(text, fontSize) / 2 + 1, halfHeight: 0.6 * fontSize };
    for (const gap of isDense ? LABEL_GAPS.slice(1, 3) : LABEL_GAPS) {
      const candidates = listCandidateBoxes(point, radius + gap, extent, size)
        .filter(
          (box) =>
            measureClearance(box, [point]) > radius &&
            !labels.some((label) => boxesOverlap(box, label)),
        )
        .map((box) => ({
          ...box,
          clearance: Math.min(measureClearance(box, obstacles, point), 3 * radius + 10),
        }))
        .filter(({ clearance }) => clearance > radius + 1);
      if (!candidates.length) continue;
      const computeScore = (box) =>
        box.clearance -
        EDGE_OVERLAP_COST *
          edgeSamples.get(node).filter((sample) => measureClearance(box, [sample]) < 3).length;
      const scores = candidates.map(computeScore);
      const best = candidates[scores.indexOf(Math.max(...scores))];
      const isAmbiguous = gap > LABEL_GAPS[0] || best.clearance < radius + gap + 3;
      labels.push({
        ...best,
        node,
        text,
        leader: isAmbiguous ? [point, findNearestPoint(best, point)] : null,
      });
      break;
    }
  }
  return labels;
}
