// The phases side by side, which scroll, zoom and pan as one.

import { byId, capitalised, element } from "./dom.js";
import { Pane } from "./pane.js";

const CT_WINDOWS = [null, [-150, 250], [20, 150]];
const MR_WINDOW_SHARES = [1, 0.7, 1.4];
const MOST_ZOOM = 12;
const WHEEL_PIXELS_A_SLICE = 40;
const CLICK_PIXELS = 5;
const PHONE_PIXELS = 500;
const LEAST_FIELD_MM = 90;

export class Viewer {
  showsOutlines = true;
  /** Whether the zoom was fitted to a lesion, and should be to the next. */
  followsLesions = false;
  /** While it is set, a click or a drag is handed to `tool.use`, as one or two points in the patient and a volume. */
  tool = null;
  #preset = 0;
  #single = null;
  #drag = null;
  #wheel = 0;
  #frame = 0;

  /** `page` says how outlines look (`style`, `marks`), which slices are `likely` next, and hears of a `pick`. */
  constructor(slices, page) {
    Object.assign(this, { slices, page });
    this.view = { slice: slices.count >> 1 };
    this.windows = new Map(slices.volumes.map((volume) => [volume.group, volume.window]));
    this.reference = slices.volumes.findIndex((volume) => volume.reference);
    if (byId("panes").clientWidth < PHONE_PIXELS) this.#single = this.reference;
    this.panes = slices.volumes.map((_, volume) => this.#pane(volume));
    byId("panes").replaceChildren(...this.panes.map((pane) => pane.canvas.parentNode), byId("spare"));
    byId("panes").onwheel = (event) => this.#turn(event);
    Object.assign(byId("slice"), { max: slices.count - 1, oninput: (event) => this.goTo(event.target.valueAsNumber) });
    this.observer = new ResizeObserver(() => this.#arrange());
    this.observer.observe(byId("panes"));
    this.fit();
  }

  close() {
    this.observer.disconnect();
    this.slices.close();
    cancelAnimationFrame(this.#frame);
  }

  goTo(number) {
    this.view.slice = this.slices.clamp(number);
    this.slices.focus(this.view.slice, this.page.likely());
    this.redraw();
  }

  scroll(by) {
    this.goTo(this.view.slice + by);
  }

  /** Goes to a point's slice. A view that is zoomed follows it there. */
  show(pointMm) {
    const [, row, column] = this.slices.toIndex(pointMm);
    if (this.view.zoom > 1) this.view.centre = [column, row];
    this.goTo(this.slices.sliceOf(pointMm));
  }

  fit() {
    this.followsLesions = false;
    Object.assign(this.view, { zoom: 1, centre: [(this.slices.columns - 1) / 2, (this.slices.rows - 1) / 2] });
    this.redraw();
  }

  zoomBy(factor, [, row, column] = this.#middle) {
    const zoom = Math.min(this.view.zoom * factor, MOST_ZOOM);
    this.followsLesions = false;
    if (zoom <= 1) return this.fit();
    const kept = this.view.zoom / zoom, [x, y] = this.view.centre;
    Object.assign(this.view, { zoom, centre: [column + (x - column) * kept, row + (y - row) * kept] });
    this.redraw();
  }

  /** Shows something of this size with its surroundings. */
  zoomTo(pointMm, sizeMm) {
    const pane = this.#shown[0], fieldMm = Math.min(pane.canvas.clientWidth, pane.canvas.clientHeight) / pane.pixelsPerMm;
    this.view.zoom = Math.max((this.view.zoom * fieldMm) / Math.max(LEAST_FIELD_MM, 2 * sizeMm), 1.2);
    this.followsLesions = true;
    this.show(pointMm);
  }

  /** By pixels of the screen. */
  pan(right, down) {
    const { a, d } = this.#shown[0].matrix, [column, row] = this.view.centre;
    const within = (value, count) => Math.min(Math.max(value, 0), count - 1);
    this.view.centre = [within(column + right / a, this.slices.columns), within(row + down / d, this.slices.rows)];
    this.redraw();
  }

  nextWindow() {
    this.#preset = (this.#preset + 1) % CT_WINDOWS.length;
    for (const { group, window: [black, white] } of this.slices.volumes) {
      const onMr = [black, black + (white - black) * MR_WINDOW_SHARES[this.#preset]];
      this.windows.set(group, this.#isCt ? CT_WINDOWS[this.#preset] ?? [black, white] : onMr);
    }
    this.redraw();
  }

  /** Fills the viewer with one phase, or shows them all again. */
  toggleSingle(volume = this.reference) {
    this.#single = this.#single === null ? volume : null;
    this.#arrange();
  }

  nextPhase() {
    this.#single = ((this.#single ?? -1) + 1) % this.panes.length;
    this.#arrange();
  }

  setTool(tool) {
    this.tool = tool && { ...tool, start: null };
    byId("panes").classList.toggle("drawing", Boolean(tool));
    this.redraw();
  }

  /** The keyboard's click, at the cross in the middle. A tool that needs a line takes two. */
  useMiddle() {
    if (this.tool.needsLine && !this.tool.start) this.tool.start = this.#middle;
    else this.#use(this.tool.start ? [this.tool.start, this.#middle] : [this.#middle], this.#single);
    this.redraw();
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  get #isCt() {
    return this.slices.described.modality === "CT";
  }

  get #middle() {
    return [this.view.slice, this.view.centre[1], this.view.centre[0]];
  }

  get #shown() {
    return this.#single === null ? this.panes : [this.panes[this.#single]];
  }

  #pane(volume) {
    const canvas = element("canvas", { role: "img", "aria-label": this.slices.volumes[volume].name });
    const pane = new Pane(canvas, this.slices, volume, this.view);
    element("figure", {}, canvas, (pane.caption = element("figcaption")));
    Object.assign(canvas, {
      onpointerdown: (event) => this.#press(pane, event),
      onpointermove: (event) => this.#drag && this.#move(pane, event),
      onpointerup: () => this.#drag && this.#release(pane),
      onpointercancel: () => { this.#drag = null; },
      ondblclick: () => this.toggleSingle(volume),
      oncontextmenu: () => false,
    });
    return pane;
  }

  /** In as many columns as make the pictures largest. */
  #arrange() {
    const { clientWidth, clientHeight, style } = byId("panes"), count = this.#shown.length, { slices } = this;
    const scale = (columns) => Math.min(
      clientWidth / columns / slices.columns / slices.columnMm,
      clientHeight / Math.ceil(count / columns) / slices.rows / slices.rowMm,
    );
    const columns = this.#shown.map((_, index) => index + 1).reduce((best, each) => (scale(each) > scale(best) ? each : best));
    style.setProperty("--columns", columns);
    byId("spare").hidden = count % columns === 0;
    byId("single").ariaPressed = this.#single !== null;
    for (const pane of this.panes) pane.canvas.parentNode.hidden = !this.#shown.includes(pane);
    this.redraw();
  }

  #draw() {
    const { slices, view: { slice } } = this;
    const traced = this.showsOutlines && slices.has(slice) ? slices.outlines(slice) : [];
    const outlines = traced.map((outline) => ({ ...outline, ...this.page.style(outline) }));
    const marks = (this.showsOutlines ? this.page.marks() : [])
      .filter((mark) => slices.sliceOf(mark.endsMm[0]) === slice)
      .map((mark) => ({ ...mark, ends: mark.endsMm.map((end) => slices.toIndex(end)) }));
    if (this.tool) marks.push(this.#toolMark());
    for (const pane of this.#shown) {
      const volume = slices.volumes[pane.volume];
      pane.draw(this.windows.get(volume.group), outlines, marks);
      pane.caption.replaceChildren(capitalised(this.page.phaseName(volume)), element("small", {}, volume.series),
        element("small", { className: "warning" }, !volume.fits && "does not fit the outlines"));
    }
    const [black, white] = this.windows.get(slices.volumes[this.reference].group);
    const window = this.#isCt && `W ${Math.round(white - black)} L ${Math.round((black + white) / 2)}`;
    const place = [`Slice ${slice + 1} of ${slices.count}`, slices.described.images[slice], window];
    byId("place").textContent = place.filter(Boolean).join(" · ");
    byId("slice").value = slice;
    byId("panes").ariaBusy = !slices.has(slice);
  }

  #toolMark() {
    const ends = this.#drag?.draws ? this.#drag.ends : [this.tool.start, this.#middle].filter(Boolean);
    const [start, end] = ends.map((each) => this.slices.toPatient([0, each[1], each[2]]));
    const tag = end && `${Math.round(Math.hypot(...start.map((mm, axis) => mm - end[axis])))} mm`;
    return { ends, tag, colour: "#fff", width: 1.5 };
  }

  #use(ends, volume) {
    const pointsMm = ends.map(([, row, column]) => this.slices.toPatient([this.view.slice, row, column]));
    this.tool.use(pointsMm, this.slices.volumes[volume ?? this.reference]);
  }

  #turn(event) {
    if (byId("spare").contains(event.target)) return;
    event.preventDefault();
    if (event.ctrlKey) {
      return this.zoomBy(event.deltaY < 0 ? 1.15 : 1 / 1.15, this.panes.find((pane) => pane.canvas === event.target)?.indexAt(event));
    }
    // A wheel's notch is one slice, and a touchpad's small moves add up to one.
    this.#wheel += event.deltaY * (event.deltaMode ? WHEEL_PIXELS_A_SLICE : 1);
    if (Math.abs(this.#wheel) < WHEEL_PIXELS_A_SLICE) return;
    this.scroll(Math.sign(this.#wheel));
    this.#wheel = 0;
  }

  #press(pane, event) {
    pane.canvas.setPointerCapture(event.pointerId);
    this.#drag = { last: event, ends: [pane.indexAt(event)], button: event.button, draws: this.tool && event.button === 0 };
  }

  #move(pane, event) {
    const drag = this.#drag, [right, down] = [event.clientX - drag.last.clientX, event.clientY - drag.last.clientY];
    if (!drag.moved && Math.hypot(right, down) < CLICK_PIXELS) return;
    Object.assign(drag, { moved: true, last: event });
    if (drag.draws) drag.ends[1] = pane.indexAt(event);
    else if (drag.button === 2) this.#adjust(this.slices.volumes[pane.volume], right, down);
    else this.pan(-right, -down);
    this.redraw();
  }

  #release(pane) {
    const { draws, moved, ends, button } = this.#drag;
    this.#drag = null;
    if (draws && this.tool) this.#use(ends, pane.volume);
    else if (!moved && button === 0) this.page.pick(this.slices.outlineAt(ends[0]), this.slices.toPatient(ends[0]));
    this.redraw();
  }

  /** To the right widens the window, and down darkens the picture. */
  #adjust({ group, range: [low, high] }, right, down) {
    const [black, white] = this.windows.get(group), step = (high - low) / 500;
    const level = Math.min(Math.max((black + white) / 2 + down * step, low), high);
    const width = Math.min(Math.max(white - black + right * step, 40 * step), high - low);
    this.windows.set(group, [level - width / 2, level + width / 2]);
  }
}
