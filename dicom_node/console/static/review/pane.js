// Draws one volume's slice, with the outlines and calipers over it.

const FONT = "600 13px system-ui, sans-serif";
const SEAM = "rgb(0 0 0 / 55%)";
const SCALE_BARS_MM = [100, 50, 20, 10, 5, 2];

export class Pane {
  #grey = document.createElement("canvas");
  #greyOf = "";

  /** `view` holds what all panes share: the slice, the centre in columns and rows, and the zoom. */
  constructor(canvas, slices, volume, view) {
    Object.assign(this, { canvas, slices, volume, view });
    this.context = canvas.getContext("2d", { alpha: false });
    Object.assign(this.#grey, { width: slices.columns, height: slices.rows });
    this.pixels = new ImageData(slices.columns, slices.rows);
  }

  get pixelsPerMm() {
    const { canvas, slices } = this;
    const fitting = Math.min(canvas.clientWidth / slices.columns / slices.columnMm, canvas.clientHeight / slices.rows / slices.rowMm);
    return fitting * this.view.zoom;
  }

  /** From columns and rows to the canvas, in CSS pixels. */
  get matrix() {
    const [column, row] = this.view.centre, scale = this.pixelsPerMm;
    return new DOMMatrix().translate(this.canvas.clientWidth / 2, this.canvas.clientHeight / 2)
      .scale(scale * this.slices.columnMm, scale * this.slices.rowMm).translate(-column, -row);
  }

  /** Slice, row and column under the pointer. */
  indexAt(event) {
    const box = this.canvas.getBoundingClientRect();
    const { x, y } = this.matrix.inverse().transformPoint({ x: event.clientX - box.left, y: event.clientY - box.top });
    return [this.view.slice, y, x];
  }

  /** `outlines` have a path and a style, and `marks` have one or two ends as indices. */
  draw(window, outlines, marks) {
    const { canvas, context, slices, matrix } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(context, { fillStyle: "#000", font: FONT, lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    context.fillRect(0, 0, width, height);
    if (!slices.has(this.view.slice)) return this.#write("Loading…", width / 2, height / 2, "#999");

    const corner = matrix.transformPoint({ x: -0.5, y: -0.5 });
    context.drawImage(this.#picture(window), corner.x, corner.y, slices.columns * matrix.a, slices.rows * matrix.d);
    for (const outline of outlines) {
      const path = new Path2D();
      path.addPath(outline.path, matrix);
      this.#stroke(path, outline);
      const top = matrix.transformPoint({ x: outline.top[0], y: outline.top[1] });
      if (outline.tag) this.#write(outline.tag, top.x, top.y - 11, outline.colour);
    }
    for (const mark of marks) this.#mark(mark, matrix);
    this.#annotate(width, height);
  }

  #picture([black, white]) {
    const wanted = `${this.view.slice} ${black} ${white}`;
    if (wanted !== this.#greyOf) {
      const [low, high] = this.slices.volumes[this.volume].range;
      const shade = (byte) => Array(3).fill((255 * (low + (byte * (high - low)) / 255 - black)) / (white - black));
      // Byte 0 also stands for where the volume does not reach.
      const colours = Uint8ClampedArray.from([...Array(256).keys()].flatMap((byte) => [...(byte ? shade(byte) : [0, 0, 0]), 255]));
      const [table, target] = [new Uint32Array(colours.buffer), new Uint32Array(this.pixels.data.buffer)];
      const plane = this.slices.plane(this.view.slice, this.volume);
      for (let at = 0; at < plane.length; at++) target[at] = table[plane[at]];
      this.#grey.getContext("2d").putImageData(this.pixels, 0, 0);
      this.#greyOf = wanted;
    }
    return this.#grey;
  }

  /** A caliper between two ends, or an open cross round one. */
  #mark(mark, matrix) {
    const [start, end] = mark.ends.map(([, y, x]) => matrix.transformPoint({ x, y }));
    const path = new Path2D();
    const line = (x, y, right, down) => { path.moveTo(x, y); path.lineTo(x + right, y + down); };
    if (end) {
      const [right, down] = [end.x - start.x, end.y - start.y], tick = 4 / (Math.hypot(right, down) || 1);
      line(start.x, start.y, right, down);
      for (const { x, y } of [start, end]) line(x - down * tick, y + right * tick, 2 * down * tick, -2 * right * tick);
    } else {
      for (const [right, down] of [[6, 0], [-6, 0], [0, 6], [0, -6]]) line(start.x + right, start.y + down, right, down);
    }
    this.#stroke(path, mark);
    const lower = end?.y > start.y ? end : start;
    if (mark.tag) this.#write(mark.tag, lower.x, lower.y + 22, mark.colour);
  }

  /** A dark seam keeps the line visible on bright tissue. */
  #stroke(path, { colour, width, dashed }) {
    this.context.setLineDash(dashed ? [4, 4] : []);
    for (const [strokeStyle, lineWidth] of width > 1 ? [[SEAM, width + 1.5], [colour, width]] : [[colour, width]]) {
      Object.assign(this.context, { strokeStyle, lineWidth }).stroke(path);
    }
    this.context.setLineDash([]);
  }

  #annotate(width, height) {
    for (const [side, x, y] of [["R", 11, height / 2], ["L", width - 11, height / 2], ["A", width / 2, 11]]) this.#write(side, x, y, "#ddd");
    const barMm = SCALE_BARS_MM.find((mm) => mm * this.pixelsPerMm < width / 4) ?? 1, length = barMm * this.pixelsPerMm;
    this.#write(`${barMm} mm`, width - 14 - length / 2, height - 20, "#bbb");
    this.context.fillRect(width - 14 - length, height - 10, length, 2);
  }

  #write(text, x, y, colour) {
    Object.assign(this.context, { strokeStyle: "#000", lineWidth: 3, fillStyle: colour });
    this.context.strokeText(text, x, y);
    this.context.fillText(text, x, y);
  }
}
