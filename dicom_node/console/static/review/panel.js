// Fills the panel beside the slices: the lesions, the chosen one's corrections, the phases and the changes.

import { byId, capitalised, counted, element } from "./dom.js";

const STANDINGS = { undecided: "", accepted: "✓", rejected: "✕", merged: "↳" };
const THROMBUS_READS = { present: "tumour", not_assessable: "uncertain", absent: "bland", none: "no thrombus" };

const paragraphs = (lines, className = "") => lines.map((line) => element("p", { className }, line));
const size = (lesion) => (lesion.size_mm ? `${lesion.size_mm} mm` : "marked");
const distance = (one, other) => Math.hypot(...middle(one).map((mm, axis) => mm - middle(other)[axis]));

export const awaitsReader = (lesion) => lesion.standing === "undecided" || Boolean(lesion.to_confirm);
export const middle = ({ ends_mm: ends }) => ends[0].map((mm, axis) => (mm + ends.at(-1)[axis]) / 2);

function standing(lesion) {
  return lesion.into ? `part of lesion ${lesion.into}` : lesion.standing;
}

export function fillList(lesions, chosen, colourOf, choose) {
  const listed = lesions.filter((lesion) => lesion.is_listed), undecided = listed.filter(awaitsReader);
  byId("count").textContent = counted(listed.length, "lesion") + (undecided.length ? `, ${undecided.length} to judge` : "");
  if (!lesions.length) byId("count").textContent = "No lesion marked";
  byId("lesions").replaceChildren(...lesions.map((lesion) => {
    const tag = element("b", { className: "tag" }, String(lesion.number));
    tag.style.background = colourOf(lesion.number);
    const words = lesion.is_listed ? [lesion.site?.replace("segment", "seg."), lesion.type, lesion.is_added && "added"] : [standing(lesion)];
    return element("div", { role: "option", ariaSelected: lesion === chosen, className: lesion.standing, onclick: () => choose(lesion) },
      tag, element("span", { className: "size" }, size(lesion)), element("span", { className: "words" }, words.filter(Boolean).join(" · ")),
      element("span", { className: `grade concern-${lesion.concern}` }, lesion.is_listed && lesion.grade),
      lesion.to_confirm ? element("b", { className: "verdict", title: "to confirm" }, "?")
        : element("span", { className: "verdict", title: lesion.standing }, STANDINGS[lesion.standing]));
  }));
  // Not scrollIntoView, which on a phone would also move the page.
  const list = byId("lesions"), row = list.querySelector("[aria-selected=true]");
  if (row) list.scrollTop = Math.min(Math.max(list.scrollTop, row.offsetTop + 2 * row.offsetHeight - list.clientHeight), row.offsetTop);
}

export function fillLesion(lesion, lesions) {
  byId("lesion").hidden = !lesion;
  if (!lesion) return;
  const said = lesion.is_listed ? lesion.diagnosis ?? "measured after the sign-off" : standing(lesion);
  byId("diagnosis").textContent = `Lesion ${lesion.number}: ${said}`;
  byId("past").textContent = [lesion.to_confirm && `New since the sign-off: its ${lesion.to_confirm}.`, ...lesion.past].filter(Boolean).join(" ");
  byId("reasons").textContent = lesion.diagnosis ? lesion.reasons.join(" ") : "";
  byId("accept").ariaPressed = lesion.standing === "accepted";
  byId("reject").ariaPressed = lesion.standing === "rejected";
  const others = lesions.filter((each) => each.is_listed && each !== lesion).sort((a, b) => distance(a, lesion) - distance(b, lesion));
  byId("merge").replaceChildren(new Option("Merge into…", ""),
    ...others.map((each) => new Option(`Lesion ${each.number}, ${Math.round(distance(each, lesion))} mm away`, each.number)));
  byId("merge").disabled = !others.length;
  byId("corrections").hidden = !lesion.is_listed;
  fillFeatures(lesion);
  fillFields(lesion);
}

function fillFeatures(lesion) {
  const others = [];
  for (const row of document.querySelectorAll(".feature")) {
    const { presence, evidence = "" } = lesion.features[row.dataset.feature] ?? {};
    row.classList.toggle("given", lesion.given_features.includes(row.dataset.feature));
    for (const button of row.querySelectorAll("button:not(.revert)")) button.ariaPressed = button.value === presence;
    Object.assign(row.querySelector("small"), { textContent: evidence, title: evidence });
    if (presence === "present" && row.closest("details")) others.push(row.ariaLabel);
  }
  byId("other-features").textContent = others.join(", ");
}

function fillFields(lesion) {
  const { given, treated } = lesion;
  const fill = (id, value, isShown) => {
    const field = byId(id);
    // What somebody is typing stays.
    if (field !== document.activeElement || field.tagName === "SELECT") field.value = value ?? "";
    field.hidden = field.labels[0].hidden = !isShown;
    field.classList.toggle("given", lesion.corrected.includes(id));
  };
  for (const [id, found] of [["type", lesion.type], ["category", lesion.grade], ["response", lesion.grade]]) {
    byId(id).options[0].text = given[id] || !found ? "by the rules" : `by the rules: ${found}`;
  }
  byId("treatment").options[0].text = treated?.words ?? "";
  fill("size", lesion.size_mm, true);
  fill("type", given.type, true);
  fill("category", given.category, lesion.takes_category);
  fill("treatment", treated && (treated.kind ?? "found"), true);
  fill("treated-on", treated?.day, treated?.kind);
  fill("response", given.response, treated);
  byId("size-revert").hidden = !lesion.corrected.includes("size");
}

/** `act` can `show` a point, `edit`, and `undo` an edit by its number. */
export function fillStudy(review, act) {
  byId("thrombi").replaceChildren(...review.thrombi.map((each) => thrombusRow(each, act)));
  byId("notes").replaceChildren(...paragraphs(review.notes, "notice"));
  for (const place of document.querySelectorAll(".sent")) {
    place.replaceChildren(...paragraphs(review.impression), ...paragraphs(review.limitations, "faint"));
  }
  fillPhases(review.volumes, act);
  byId("edit-count").textContent = review.edits.length || "none";
  byId("edits").replaceChildren(...review.edits.toReversed().map((edit) => element("li", {},
    element("span", {}, `${edit.by} ${edit.words}`,
      element("small", {}, [edit.at, edit.is_signed && "signed", !edit.applies && "no longer applies"].filter(Boolean).join(" · "))),
    element("button", { ariaLabel: `Undo: ${edit.words}`, onclick: () => act.undo(edit.id) }, "Undo"))));
}

function thrombusRow(thrombus, act) {
  const { number, centre_mm, vein, read, given, invaded_by } = thrombus;
  const select = element("select", { ariaLabel: `Thrombus ${number}`, className: given && "given" },
    Object.assign(new Option(read, ""), { disabled: true }), Object.entries(THROMBUS_READS).map(([value, text]) => new Option(text, value)));
  select.value = given;
  select.onchange = () => act.edit({ kind: "thrombus", points_mm: [centre_mm], presence: select.value === "none" ? null : select.value });
  return element("div", {}, element("button", { onclick: () => act.show(centre_mm) }, `T${number}: ${vein}`),
    invaded_by ? thrombusRead(thrombus) : select);
}

function thrombusRead({ read, given, invaded_by }) {
  return invaded_by ? `tumour, from lesion ${invaded_by}` : THROMBUS_READS[given] ?? read;
}

function fillPhases(volumes, act) {
  const focused = [...byId("phases").querySelectorAll("select")].indexOf(document.activeElement);
  byId("phases").replaceChildren(...volumes.map((volume) => {
    const select = byId("phase-choices").content.firstElementChild.cloneNode(true);
    select.value = [volume.phase, volume.arterial_timing].filter(Boolean).join(" ");
    select.classList.toggle("given", Boolean(volume.corrected_by));
    select.onchange = () => {
      const [phase, timing] = select.value.split(" ");
      act.edit({ kind: "phase", volume: volume.key, phase, arterial_timing: timing });
    };
    const about = [volume.description, volume.is_left_out && "not used"].filter(Boolean).join(" · ");
    return element("label", {}, element("span", {}, `Series ${volume.series_number ?? "without a number"}`, element("small", {}, about)), select);
  }));
  byId("phases").querySelectorAll("select")[focused]?.focus();
}

/** What a sign-off would say. */
export function fillSummary(review, lesions, user) {
  const numbers = (test) => lesions.filter(test).map((lesion) => lesion.number).sort((a, b) => a - b);
  const named = (found) => `${found.length > 1 ? "lesions" : "lesion"} ${found.join(", ")}`;
  const undecided = numbers((each) => each.standing === "undecided");
  const unmeasured = numbers((each) => each.is_listed && (!each.is_measured || (each.treated && !each.grade)));
  const others = review.edits.filter((edit) => edit.by !== user && !edit.is_signed);
  const returns = "The study returns to the worklist if that leaves something to confirm.";
  byId("summary").replaceChildren(
    // The thrombi come first, since a long list scrolls.
    element("ul", {}, review.thrombi.map((each) => element("li", {}, `Filling defect in the ${each.vein}: ${thrombusRead(each)}`)),
      lesions.map((lesion) => element("li", { className: lesion.standing },
        `Lesion ${lesion.number}: `, lesion.is_listed ? [size(lesion), lesion.diagnosis].filter(Boolean).join(", ") : standing(lesion)))),
    ...paragraphs([!lesions.some((lesion) => lesion.is_listed) && "You confirm that no lesion is to be reported."].filter(Boolean)),
    ...paragraphs([
      ...review.notes,
      undecided.length && `You have not judged ${named(undecided)}. Signing accepts ${undecided.length > 1 ? "them" : "it"}.`,
      ...lesions.map((each) => each.to_confirm && `You also confirm what is new of lesion ${each.number}: its ${each.to_confirm}.`),
      unmeasured.length && `${capitalised(named(unmeasured))} will be measured now. ${returns}`,
      review.volumes.some((volume) => volume.is_changed) && `All is measured again with the corrected phases. ${returns}`,
      others.length && `You also sign ${counted(others.length, "change")} by ${[...new Set(others.map((edit) => edit.by))].join(" and ")}.`,
    ].filter(Boolean), "notice"),
  );
}
