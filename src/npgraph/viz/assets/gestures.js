// Pointer, wheel and keyboard input on a picture. Input that scrolls the page never changes the view.

const DRAG_THRESHOLD = 4; // pixels
const HOVER_TOLERANCE = 6;
const TOUCH_TOLERANCE = 10;
const ZOOM_STEP = 1.4;
const [PAN_STEP, NODE_STEP] = [60, 10];
const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

class GestureHandler {
  pointers = new Map(); // from pointer ID to its last position, in pixels
  press = null;

  /** `actions` has `chooseNode(node)`, `fitView()` and `requestRender()`. */
  constructor(picture, actions) {
    const { svg, figure, viewport } = picture;
    Object.assign(this, { picture, actions, viewport, tooltip: figure.querySelector(".tooltip") });
    svg.onpointerdown = (event) => this.#handlePress(event);
    svg.onpointermove = (event) => this.#handleMove(event);
    svg.onpointerup = svg.onpointercancel = (event) => this.#handleRelease(event);
    svg.onpointerleave = () => this.#showTooltip(undefined);
    svg.onkeydown = (event) => this.#handleKey(event);
    svg.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    svg.addEventListener("touchmove", (event) => this.#handleTouchMove(event), { passive: false });
    figure.querySelector(".zoom-in").onclick = () => viewport.zoomBy(ZOOM_STEP, picture.size);
    figure.querySelector(".zoom-out").onclick = () => viewport.zoomBy(1 / ZOOM_STEP, picture.size);
    figure.querySelector(".fit").onclick = actions.fitView;
  }

  #getPixel({ clientX, clientY }) {
    const { left, top } = this.picture.svg.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #handlePress(event) {
    if (event.button !== 0) return;
    const [pixel, isTouch] = [this.#getPixel(event), event.pointerType === "touch"];
    const node = this.picture.findNodeAt(pixel, isTouch ? TOUCH_TOLERANCE : HOVER_TOLERANCE);
    // In a dense picture almost any touch hits a node, and must still scroll the page.
    const isDraggable =
      node !== undefined && !(isTouch && this.picture.pixels.size > MAX_SPARSE_NODES);
    this.pointers.set(event.pointerId, pixel);
    this.press =
      this.pointers.size === 1
        ? { node, pixel, isDraggable, nodePixel: this.picture.pixels.get(node) }
        : null;
    this.picture.svg.setPointerCapture(event.pointerId);
  }

  #handleMove(event) {
    const [pixel, previous] = [this.#getPixel(event), this.pointers.get(event.pointerId)];
    const { press, picture, viewport } = this;
    this.#showTooltip(previous ? undefined : picture.findNodeAt(pixel, HOVER_TOLERANCE));
    if (!previous) return;
    const other = [...this.pointers.values()].find((position) => position !== previous);
    const shift = previous.map((value, axis) => value - pixel[axis]);
    this.pointers.set(event.pointerId, pixel);
    if (other) {
      const factor =
        Math.max(measureDistance(pixel, other), 1) / Math.max(measureDistance(previous, other), 1);
      viewport.zoomBy(factor, picture.size, interpolate(previous, other, 0.5));
      viewport.panBy(
        shift.map((value) => value / 2),
        picture.size,
      );
    } else if (
      press &&
      (press.isDragging ||= measureDistance(pixel, press.pixel) > DRAG_THRESHOLD)
    ) {
      if (press.isDraggable)
        this.#moveNode(
          press.node,
          press.nodePixel.map((value, axis) => value + pixel[axis] - press.pixel[axis]),
        );
      else if (event.pointerType !== "touch") viewport.panBy(shift, picture.size);
    }
  }

  #handleRelease(event) {
    const { press } = this;
    this.pointers.delete(event.pointerId);
    this.press = null;
    if (event.type !== "pointerup" || press?.node === undefined || press.isDragging) return;
    this.#showTooltip(undefined);
    this.actions.chooseNode(press.node);
  }

  #handleTouchMove(event) {
    if (event.cancelable && (event.touches.length > 1 || this.press?.isDraggable))
      event.preventDefault();
  }

  /** Browsers report a pinch on a trackpad as a wheel event with Ctrl held. */
  #handleWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.viewport.zoomBy(
      Math.exp(-clamp(event.deltaY, -25, 25) / 100),
      this.picture.size,
      this.#getPixel(event),
    );
  }

  #handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { picture, viewport } = this;
    const direction = ARROW_DIRECTIONS[event.key];
    const nodePixel = picture.pixels.get(picture.scene.chosenNode);
    if (direction && event.shiftKey && nodePixel) {
      this.#moveNode(
        picture.scene.chosenNode,
        nodePixel.map((value, axis) => value + NODE_STEP * direction[axis]),
      );
      picture.render(); // A key repeat starts from the new position.
    } else if (direction)
      viewport.panBy(
        direction.map((sign) => PAN_STEP * sign),
        picture.size,
      );
    else if (event.key === "+" || event.key === "=") viewport.zoomBy(ZOOM_STEP, picture.size);
    else if (event.key === "-") viewport.zoomBy(1 / ZOOM_STEP, picture.size);
    else if (event.key === "0") this.actions.fitView();
    else return;
    event.preventDefault();
  }

  #moveNode(node, pixel) {
    const { size, radius, scene } = this.picture;
    const inFrame = pixel.map((value, axis) => clamp(value, radius, size[axis] - radius));
    scene.points[node] = this.viewport.getTransform(size).toUnits(inFrame);
    this.actions.requestRender();
  }

  #showTooltip(node) {
    const { tooltip, picture } = this;
    tooltip.hidden = node === undefined;
    picture.svg.style.cursor = tooltip.hidden ? "" : "pointer";
    if (tooltip.hidden) return;
    const [x, y] = picture.pixels.get(node);
    tooltip.textContent = data.names[node] + (data.groups[node] ? ` (${data.groups[node]})` : "");
    tooltip.style.left = 0; // The width is measured without the frame's right edge wrapping it.
    tooltip.style.left = `${clamp(x - tooltip.offsetWidth / 2, 0, picture.size[0] - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${y - picture.radius - tooltip.offsetHeight - 4}px`;
  }
}
