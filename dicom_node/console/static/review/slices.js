// The slices of one analysis: where they lie in the patient, and their bytes, which are fetched ahead of the reader.

import { trace } from "./contours.js";

const REQUESTS_AT_ONCE = 3;
const NEAR = 4;
const MEMORY_BYTES = 300e6;
const RETRY_MS = 2000;

const times = (vector, matrix) => [0, 1, 2].map((axis) => vector.reduce((sum, each, row) => sum + each * matrix[row][axis], 0));

export class Slices {
  #held = new Map();
  #asked = new Set();
  #wanted = [];

  /** `described` is slices.json. `load(number)` gives a slice's bytes, and `onLoad(number)` hears of them. */
  constructor(described, load, onLoad) {
    Object.assign(this, { described, load, onLoad });
    [this.count, this.rows, this.columns] = described.shape;
    [this.sliceMm, this.rowMm, this.columnMm] = described.spacing_mm;
    this.volumes = described.volumes;
    this.planeBytes = this.rows * this.columns;
  }

  /** Slice, row and column of a point in the patient. */
  toIndex(pointMm) {
    return times(pointMm.map((mm, axis) => mm - this.described.origin_mm[axis]), this.described.inverse_steps);
  }

  toPatient(index) {
    return times(index, this.described.steps_mm).map((mm, axis) => mm + this.described.origin_mm[axis]);
  }

  sliceOf(pointMm) {
    return this.clamp(Math.round(this.toIndex(pointMm)[0]));
  }

  clamp(number) {
    return Math.min(Math.max(number, 0), this.count - 1);
  }

  has(number) {
    return this.#held.has(number);
  }

  /** The bytes of one volume in a slice that is held. The plane after the last volume holds the outlines. */
  plane(number, volume = this.volumes.length) {
    return this.#held.get(number).bytes.subarray(volume * this.planeBytes, (volume + 1) * this.planeBytes);
  }

  /** Each outline in a slice that is held, with its path and its top in columns and rows. */
  outlines(number) {
    const slice = this.#held.get(number);
    slice.outlines ??= trace(this.plane(number), this.rows, this.columns)
      .map((traced) => ({ ...traced, ...this.described.outlines[traced.mark - 1] }));
    return slice.outlines;
  }

  /** The outline at a place, if there is one. */
  outlineAt([number, row, column]) {
    [row, column] = [Math.round(row), Math.round(column)];
    if (!this.has(number) || row < 0 || row >= this.rows || column < 0 || column >= this.columns) return undefined;
    return this.described.outlines[this.plane(number)[row * this.columns + column] - 1];
  }

  /** Fetches this slice, its neighbours, the `likely` ones and then the rest, as far as memory goes. */
  focus(number, likely) {
    const nearest = [...Array(this.count).keys()].sort((a, b) => Math.abs(a - number) - Math.abs(b - number));
    const room = Math.max(Math.floor(MEMORY_BYTES / (this.planeBytes * (this.volumes.length + 1))), 2 * NEAR + 1);
    this.#wanted = [...new Set([...nearest.slice(0, 2 * NEAR + 1), ...likely, ...nearest])].slice(0, room);
    for (const held of this.#held.keys()) if (!this.#wanted.includes(held)) this.#held.delete(held);
    this.#fetch();
  }

  close() {
    this.#wanted = [];
    this.onLoad = () => {};
  }

  #fetch() {
    for (const number of this.#wanted) {
      if (this.#asked.size === REQUESTS_AT_ONCE) return;
      if (!this.has(number) && !this.#asked.has(number)) this.#fetchOne(number);
    }
  }

  async #fetchOne(number) {
    this.#asked.add(number);
    const bytes = await this.load(number).catch(() => new Promise((resolve) => setTimeout(resolve, RETRY_MS)));
    this.#asked.delete(number);
    if (bytes) {
      this.#held.set(number, { bytes });
      this.onLoad(number);
    }
    this.#fetch();
  }
}
