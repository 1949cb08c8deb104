// The region of the layout that is in view. All pictures share it, and it survives a resize.

const MAX_FITTED_SCALE = 1.6; // pixels per picture unit
const MAX_SCALE = 4;
const FRAME_MARGIN = data.pictures.some((picture) => picture.isDirected) ? 36 : 28; // pixels

class Viewport {
  zoom = 1;
  centre = [0, 0];
  bounds = [];

  constructor(onChange) {
    this.onChange = onChange;
  }

  fitPoints(points) {
    this.bounds = [0, 1].map((axis) => {
      const values = points.map((point) => point[axis]).sort((first, second) => first - second);
      const [low = 0, high = 0] = [values.at(0), values.at(-1)];
      return { middle: (low + high) / 2, span: Math.max(high - low, 1) };
    });
    this.#setView(1, this.centre);
  }

  /** Return the mapping between picture units and the pixels of a frame of `size`. */
  getTransform(size) {
    const fittedScales = this.bounds.map(
      ({ span }, axis) => (size[axis] - 2 * FRAME_MARGIN) / span,
    );
    const scale = this.zoom * Math.min(...fittedScales, MAX_FITTED_SCALE);
    const [left, top] = this.centre.map((value, axis) => size[axis] / 2 - scale * value);
    return {
      scale,
      toPixels: ([x, y]) => [left + scale * x, top + scale * y],
      toUnits: ([x, y]) => [(x - left) / scale, (y - top) / scale],
    };
  }

  /** Multiply the zoom by `factor`, keeping the pixel `anchor` fixed. */
  zoomBy(factor, size, anchor = size.map((length) => length / 2)) {
    const { scale, toUnits } = this.getTransform(size);
    const zoom = Math.max(1, this.zoom * Math.min(factor, MAX_SCALE / scale));
    const centre = toUnits(anchor).map(
      (value, axis) => value + ((this.centre[axis] - value) * this.zoom) / zoom,
    );
    this.#setView(zoom, centre);
  }

  panBy(pixels, size) {
    const { scale } = this.getTransform(size);
    this.#setView(
      this.zoom,
      this.centre.map((value, axis) => value + pixels[axis] / scale),
    );
  }

  /** The centre is clamped so that the layout cannot leave the frame. */
  #setView(zoom, centre) {
    this.zoom = zoom;
    this.centre = this.bounds.map(({ middle, span }, axis) => {
      const maxShift = (span / 2) * (1 - 1 / zoom);
      return clamp(centre[axis], middle - maxShift, middle + maxShift);
    });
    this.onChange();
  }
}
