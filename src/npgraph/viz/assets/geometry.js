// SVG paths of edges and arrowheads, in pixels. A curve is the four points of a cubic Bézier curve.

const measureDistance = ([x, y], [u, v]) => Math.hypot(u - x, v - y);
const interpolate = ([x, y], [u, v], t) => [x + t * (u - x), y + t * (v - y)];
const formatPoints = (points) =>
  points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join(" ");
const formatCurve = ([start, ...others]) => `M${formatPoints([start])}C${formatPoints(others)}`;

/** Displace the inner control points along the chord's normal, as routing.py does with y down. */
function buildCurve(start, end, offsets) {
  const length = measureDistance(start, end) || 1;
  const normal = [(start[1] - end[1]) / length, (end[0] - start[0]) / length];
  const controls = offsets.map((offset, index) => {
    const [x, y] = interpolate(start, end, (index + 1) / 3);
    return [x + offset * normal[0], y + offset * normal[1]];
  });
  return [start, ...controls, end];
}

/** Return a self-loop that extends about `extent` from `point`, away from `origin`. */
function buildLoop(point, origin, extent) {
  const direction = Math.atan2(point[1] - origin[1], point[0] - origin[0]);
  const controls = [direction - 0.75, direction + 0.75].map((angle) => {
    return [point[0] + 1.82 * extent * Math.cos(angle), point[1] + 1.82 * extent * Math.sin(angle)];
  });
  return [point, ...controls, point];
}

/** Return the part of `curve` from 0 to `t`, by de Casteljau's algorithm. */
function splitCurve(curve, t) {
  if (curve.length === 1) return curve;
  const reduced = curve.slice(1).map((point, index) => interpolate(curve[index], point, t));
  return [curve[0], ...splitCurve(reduced, t)];
}

/** Shorten `curve` by bisection until its end is `distance` from its original end. */
function trimCurve(curve, distance) {
  let [low, high] = [curve[0] === curve[3] ? 0.5 : 0, 1];
  while (high - low > 0.002) {
    const middle = (low + high) / 2;
    if (measureDistance(splitCurve(curve, middle)[3], curve[3]) > distance) low = middle;
    else high = middle;
  }
  return splitCurve(curve, low);
}

/** Return the paths of an arrow whose tip touches a node of `radius` at the end of `curve`. */
function buildArrow(curve, radius, headLength) {
  const tip = trimCurve(curve, radius + 1)[3];
  const shaft = trimCurve(curve, radius + 1 + headLength);
  const [x, y] = shaft[3];
  const [dx, dy] = [0.45 * (tip[0] - x), 0.45 * (tip[1] - y)];
  const corners = [tip, [x - dy, y + dx], [x + dy, y - dx]];
  return { shaft: formatCurve(shaft), head: `M${formatPoints(corners)}Z` };
}
