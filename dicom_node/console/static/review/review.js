// The review page: ties the viewer, the panel and the node together, and turns keys and clicks into changes.

import { byId, counted } from "./dom.js";
import { awaitsReader, fillLesion, fillList, fillStudy, fillSummary, middle } from "./panel.js";
import { Server } from "./server.js";
import { Slices } from "./slices.js";
import { Viewer } from "./viewer.js";

const NOTICE_MS = 6000;
const PAN_PIXELS = 8;

const server = new Server(byId("review").dataset, { prepare, update, done, refused, standing });
let viewer, analysis;
/** The lesions' numbers, the gravest first. They keep their places while they are corrected. */
let order = [];
let chosenNumber, noticeTimer, signAfterSaving = false;

const lesion = (number) => server.review.lesions.find((each) => each.number === number);
const lesions = () => order.map(lesion);
const chosen = () => lesion(chosenNumber);
const outlineOf = (number) => viewer.slices.described.outlines.find((each) => each.kind === "lesion" && each.number === number);
const colourOf = (number) => `rgb(${outlineOf(number)?.colour ?? [255, 255, 255]})`;
const edit = (fields) => server.send({ edit: fields });
const correct = (fields) => chosen() && edit({ ...fields, lesion: chosenNumber });

// What the server tells the page

/** Gets the slices of an analysis that is new to the page. */
async function prepare({ version }) {
  if (version.analysis === analysis) return;
  const described = await server.slices(version.analysis);
  // The heading must not go on naming a patient who has been corrected.
  if (viewer && described.patient !== viewer.slices.described.patient) server.leave(server.address);
  const onLoad = (number) => number === viewer.view.slice && viewer.redraw();
  viewer?.close();
  viewer = new Viewer(new Slices(described, (number) => server.slice(version.analysis, number), onLoad), { style, marks, likely, pick, phaseName });
  analysis = version.analysis;
}

function update(before) {
  const { review } = server, isNew = before?.version.analysis !== analysis;
  const gravest = review.lesions.toSorted((a, b) => b.is_listed - a.is_listed || b.concern - a.concern || b.size_mm - a.size_mm);
  order = [...new Set([...(isNew ? [] : order), ...gravest.map((each) => each.number)])].filter(lesion);
  fillStudy(review, { edit, undo: (id) => server.send({ undo: id }), show: (pointMm) => viewer.show(pointMm) });
  if (isNew) {
    byId("report").open = !order.length;
    byId("outlines").ariaPressed = true;
    setTool(null);
    viewer.scroll(0);
  }
  if (isNew || !chosen()) choose(chosen() ?? lesions().find(awaitsReader) ?? lesions()[0]);
  else refresh();
  const theirs = review.edits.filter((each) => each.id > before?.version.step && each.by !== server.user);
  if (before && isNew) notify("The study has been analysed again, and these are its new results.");
  else if (theirs.length) notify(theirs.slice(-3).map((each) => `${each.by} ${each.words}.`).join(" "));
}

function done(change, before) {
  if (change.sign_off) return server.leave(`/review/next?signed=${byId("review").dataset.study}`);
  const undone = before.edits.find((each) => each.id === change.undo);
  if (undone) notify(`Undone: ${undone.words}.`, "good");
  const concerned = undone ?? (change.edit?.kind === "add" && server.lastOwnEdit);
  if (concerned && lesion(concerned.lesions[0])) choose(lesion(concerned.lesions[0]));
}

function refused(why) {
  signAfterSaving = false;
  update(server.review); // the field shows what holds again
  notify(`Not done. ${why}`, "bad");
}

function standing() {
  const { review, unsent, colleagues, isCutOff } = server;
  const saved = {
    draft: "Saved, not signed off",
    signed: `${review?.signed}${review?.can_sign ? ", and analysed again since" : ""}`,
    open: `${review?.signed}; new findings to confirm`,
    unsent: `${review?.signed}, but no revised results could be made. Sign off again, or tell the administrator`,
  };
  const waiting = unsent.length ? `; ${counted(unsent.length, "change")} kept in this tab` : "";
  const own = isCutOff ? `The node does not answer${waiting}` : unsent.length ? "Saving…" : saved[review?.state];
  const words = [colleagues.length && `Also open with ${colleagues.join(", ")}`, own, review?.is_revising && "revised results are being made"];
  Object.assign(byId("standing"), { textContent: words.filter(Boolean).join(" · "), className: isCutOff || review?.state === "unsent" ? "warning" : "" });
  if (!review) return;
  byId("undo").disabled = !server.lastOwnEdit && !unsent.length;
  byId("sign-off").firstChild.textContent = review.can_sign || unsent.length ? "Sign off " : "Next study ";
  if (signAfterSaving && !unsent.length) signOff();
}

// What the viewer asks of the page

function style({ kind, number, colour }) {
  if (kind === "liver") return { colour: `rgb(${colour.join(" ")} / 55%)`, width: 1 };
  if (kind === "thrombus") return { colour: `rgb(${colour})`, width: 1.5, tag: `T${number}` };
  const own = lesion(number), shownAs = own?.into ?? number, width = [number, shownAs].includes(chosenNumber) ? 2 : 1.2;
  if (own?.standing === "rejected") return { colour: "#aaa", width, dashed: true, tag: `${number} ✕` };
  return { colour: colourOf(shownAs), width, tag: String(shownAs) };
}

/** The chosen lesion's diameter, and the marks that have no outline yet. */
function marks() {
  const isBare = (each) => each.is_listed && !outlineOf(each.number);
  return lesions().filter((each) => isBare(each) || each.number === chosenNumber).map((each) => ({
    endsMm: each.ends_mm,
    colour: "#fff",
    width: 1.2,
    dashed: !each.is_listed,
    tag: [isBare(each) && each.number, each.size_mm && `${each.size_mm} mm`].filter(Boolean).join(": "),
  }));
}

function likely() {
  return lesions().slice(Math.max(order.indexOf(chosenNumber), 0)).map((each) => viewer.slices.sliceOf(middle(each)));
}

function pick(outline, pointMm) {
  const isNear = (each) => Math.hypot(...middle(each).map((mm, axis) => mm - pointMm[axis])) < Math.max(each.size_mm / 2, 5);
  const found = outline?.kind === "lesion" ? lesion(outline.number) : lesions().find((each) => each.is_added && isNear(each));
  if (!found) return;
  chosenNumber = found.number;
  refresh();
}

function phaseName(volume) {
  const now = server.review.volumes[volume.position];
  return now.is_changed ? `${now.name} (was ${volume.name})` : volume.name;
}

// What the reader does

function refresh() {
  fillList(lesions(), chosen(), colourOf, choose);
  fillLesion(chosen(), lesions());
  viewer.redraw();
}

function choose(wanted) {
  if (wanted !== chosen()) byId("details").scrollTop = 0;
  chosenNumber = wanted?.number;
  if (viewer.tool?.needsLine) setTool(null);
  if (wanted && viewer.followsLesions) viewer.zoomTo(middle(wanted), wanted.size_mm);
  else if (wanted) viewer.show(middle(wanted));
  refresh();
}

function step(by) {
  choose(lesions()[order.indexOf(chosenNumber) + by] ?? chosen());
}

function judge(kind) {
  correct({ kind });
  const next = lesions().slice(order.indexOf(chosenNumber) + 1).find(awaitsReader);
  if (next) choose(next);
}

function notify(text, tone = "") {
  Object.assign(byId("notice"), { textContent: text, className: `notice ${tone}` });
  clearTimeout(noticeTimer);
  // A refusal stays until it is dismissed, since the reader may already be at the next lesion.
  if (tone !== "bad") noticeTimer = setTimeout(() => byId("notice").replaceChildren(), NOTICE_MS);
}

function setTool(tool) {
  viewer.setTool(tool);
  byId("hint").textContent = tool ? `${tool.hint} By keyboard, Shift and the arrows move the cross, and Enter sets it.` : "";
  for (const id of ["add", "measure"]) byId(id).ariaPressed = tool?.id === id;
}

function toggleTool(id, hint, needsLine, use) {
  if (viewer.tool?.id === id) return setTool(null);
  document.activeElement.blur();
  setTool({ id, hint, needsLine, use: (pointsMm, volume) => {
    if (needsLine && pointsMm.length < 2) return;
    setTool(null);
    use(pointsMm, volume);
  } });
}

function signOff() {
  signAfterSaving = server.unsent.length > 0;
  if (signAfterSaving) return;
  if (!server.review.can_sign) return server.leave("/review/next");
  const dialog = byId("signing"), seen = server.review.version;
  fillSummary(server.review, lesions(), server.user);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "sign" && server.send({ sign_off: true }, seen);
  dialog.showModal();
}

function toggleFeature(position) {
  const { feature } = document.querySelectorAll(".feature")[position].dataset;
  const unsent = server.unsent.findLast(({ edit }) => edit?.lesion === chosenNumber && edit.feature === feature)?.edit;
  correct({ kind: "feature", feature, presence: (unsent ?? chosen()?.features[feature])?.presence === "present" ? "absent" : "present" });
}

function open(field) {
  if (!field?.checkVisibility() || field.disabled) return;
  field.focus();
  if (field.tagName === "SELECT") field.showPicker?.();
  else field.select();
}

const ACTIONS = {
  accept: () => judge("accept"),
  reject: () => judge("reject"),
  add: () => toggleTool("add", "Click the missed lesion, or drag across its diameter.", false,
    (points_mm, volume) => edit({ kind: "add", points_mm, volume: server.review.volumes[volume.position].key })),
  measure: () => chosen()?.is_listed && toggleTool("measure", `Drag across the longest diameter of lesion ${chosenNumber}.`, true,
    (points_mm) => correct({ kind: "size", points_mm })),
  undo: () => server.send({ undo: null }),
  signOff,
  outlines() {
    byId("outlines").ariaPressed = viewer.showsOutlines = !viewer.showsOutlines;
    viewer.redraw();
  },
  window: () => viewer.nextWindow(),
  zoom() {
    if (viewer.view.zoom > 1) viewer.fit();
    else if (chosen()) viewer.zoomTo(middle(chosen()), chosen().size_mm);
    else viewer.zoomBy(2);
  },
  single: () => viewer.toggleSingle(),
  phase: () => viewer.nextPhase(),
};

/** These may be held down. */
const MOVES = {
  arrowup: () => viewer.scroll(-1),
  arrowdown: () => viewer.scroll(1),
  pageup: () => viewer.scroll(-5),
  pagedown: () => viewer.scroll(5),
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  "shift arrowup": () => viewer.pan(0, -PAN_PIXELS),
  "shift arrowdown": () => viewer.pan(0, PAN_PIXELS),
  "shift arrowleft": () => viewer.pan(-PAN_PIXELS, 0),
  "shift arrowright": () => viewer.pan(PAN_PIXELS, 0),
  "+": () => viewer.zoomBy(1.25),
  "=": () => viewer.zoomBy(1.25),
  "-": () => viewer.zoomBy(0.8),
};
const KEYS = {
  ...Object.fromEntries([0, 1, 2, 3, 4].map((position) => [position + 1, () => toggleFeature(position)])),
  ...Object.fromEntries(Object.entries({ m: "merge", e: "size", t: "type", c: "category", x: "treatment", v: "response" })
    .map(([key, id]) => [key, () => open(byId(id))])),
  h() {
    byId("series").open = !byId("series").open;
    byId("phases").querySelector("select").focus();
  },
  escape() {
    setTool(null);
    byId("notice").replaceChildren();
  },
};

for (const button of document.querySelectorAll("[data-action]")) {
  const action = ACTIONS[button.dataset.action];
  // The second click of a double click would judge the next lesion.
  button.onclick = (event) => server.review && event.detail < 2 && action();
  KEYS[button.ariaKeyShortcuts.toLowerCase()] = action;
}

addEventListener("keydown", (event) => {
  if (!server.review || byId("signing").open || event.altKey) return;
  const key = event.key.toLowerCase();
  if (event.target.matches("input:not([type=range])")) {
    if (key === "escape") event.target.value = event.target.dataset.before;
    if (key === "enter" || key === "escape") event.target.blur();
    return;
  }
  const move = MOVES[event.shiftKey && key.startsWith("arrow") ? `shift ${key}` : key];
  const other = key === "enter" && viewer.tool ? () => viewer.useMiddle() : KEYS[key];
  const action = event.ctrlKey || event.metaKey ? key === "z" && ACTIONS.undo : move ?? other;
  if (!action) return;
  event.preventDefault();
  if (action === move || !event.repeat) action();
});

/** A field is saved when it is left, for the lesion that was chosen when it was entered. */
function onTyped(field, toEdit) {
  let number;
  field.onfocus = () => { [field.dataset.before, number] = [field.value, chosenNumber]; };
  field.onblur = () => {
    const fields = field.value !== field.dataset.before && toEdit(field.value.trim());
    if (fields) edit({ ...fields, lesion: number });
    else fillLesion(chosen(), lesions());
  };
}

onTyped(byId("size"), (typed) => {
  if (!/^(\d+([.,]\d*)?\s*(mm)?)?$/i.test(typed)) return refused("Type the size in millimetres, as a number.");
  return { kind: "size", size_mm: typed ? parseFloat(typed.replace(",", ".")) : null };
});
onTyped(byId("treated-on"), (typed) => ({ kind: "treatment", treatment: byId("treatment").value, treated_on: typed || null }));
for (const kind of ["type", "category", "response"]) byId(kind).onchange = () => correct({ kind, [kind]: byId(kind).value || null });
byId("treatment").onchange = ({ target }) => correct({ kind: "treatment", treatment: target.value || null, treated_on: (target.value && chosen().treated?.day) || null });
byId("merge").onchange = ({ target }) => target.value && correct({ kind: "merge", into: Number(target.value) });
byId("size-revert").onclick = () => correct({ kind: "size" });
for (const button of document.querySelectorAll(".feature button")) {
  button.onclick = () => correct({ kind: "feature", feature: button.parentNode.dataset.feature, presence: button.value || null });
}
byId("notice").onclick = () => byId("notice").replaceChildren();
notify(byId("notice").textContent, "good");
server.run();
