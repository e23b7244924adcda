// The selection, and what the person's keys and clicks do. The selected line is always one of those listed, and only the
// person moves it. Edits leave the list as it is, so that a line does not slip away as it is labelled.
const FILTERS = ["search", "by-speaker", "by-label"];
let listed = [], selected = null, heard = null;
let typing = 0; // counts the visits to text fields

function showPlayback() {
  heard?.node.classList.remove("heard");
  heard = player.paused ? null : heardRow();
  heard?.node.classList.add("heard");
  drawPlayhead(onClock && cued ? player.currentTime : selected ? spanOf(selected)[0] : 0);
}

function showEdits() {
  rows.forEach(showRow);
  showOverview();
  showStatus();
  showDetail(selected);
  showPlayback();
}

function select(row) {
  selected?.node.setAttribute("aria-selected", "false");
  selected = row ?? null;
  typing++;
  row?.node.setAttribute("aria-selected", "true");
  row?.node.scrollIntoView({ block: "nearest" });
  $("rows").setAttribute("aria-activedescendant", row?.node.id ?? "");
  cue(selected);
  showDetail(selected);
  showPlayback();
}

function list(keepSelection) {
  const [query, speaker, label] = FILTERS.map((id) => $(id).value), order = $("order").value;
  listed = rows.filter((row) => (row.cells.text ?? "").toLowerCase().includes(query.toLowerCase())
    && (!speaker || speakerOf(row) === speaker) && (!label || labelOf(row) === label)
    && (order !== "unchecked" || !row.cells.emotion));
  if (order === "unsure") listed.sort((a, b) => !!a.cells.emotion - !!b.cells.emotion || a.confidence - b.confidence);
  showList(listed);
  select(keepSelection && listed.includes(selected) ? selected : listed[0]);
}

// Select a line, dropping any filter that hides it.
function reveal(row) {
  if (!row) return;
  if (!listed.includes(row)) {
    for (const id of FILTERS) $(id).value = "";
    $("order").value = "time";
    list(false);
  }
  select(row);
}

function move(steps) {
  select(listed[Math.max(0, Math.min(listed.length - 1, listed.indexOf(selected) + steps))]);
}

function setLabel(label) {
  if (!selected) return;
  edit([selected], "emotion", label);
  selected.node.scrollIntoView({ block: "nearest" });
  showEdits();
}

function undo(back) {
  const changed = travel(back);
  if (!changed.includes(selected)) reveal(changed[0]);
  $("rows").focus();
  showEdits();
}

function save() {
  loadEdits();
  downloadManifest();
  markSaved();
  showEdits();
}

function type(changed, column, field) {
  edit(changed, column, field.value.trim() || null, typing);
  showEdits();
}

const KEYS = {
  ArrowDown: () => move(1), j: () => move(1), PageDown: () => move(10), End: () => move(Infinity),
  ArrowUp: () => move(-1), k: () => move(-1), PageUp: () => move(-10), Home: () => move(-Infinity),
  " ": (event) => togglePlay(event.shiftKey),
  Enter: () => reveal(heardRow()),
  "/": () => $("search").focus(),
  0: () => setLabel(null),
  ...Object.fromEntries(data.labels.slice(0, 9).map((label, index) => [index + 1, () => setLabel(label)])),
};
const CONTROL_KEYS = { z: (event) => undo(!event.shiftKey), y: () => undo(false), s: save };

// The keys that a focused control needs for itself.
function belongsToControl({ target, key }) {
  if (target.matches("select")) return !/^[\d ]$/.test(key);
  return target.matches("input, textarea") || (target.matches("button, a") && [" ", "Enter"].includes(key));
}

function actionOf(event) {
  if (event.altKey || event.isComposing) return null;
  if (event.ctrlKey || event.metaKey) return event.target === $("search") ? null : CONTROL_KEYS[event.key.toLowerCase()];
  if (event.key === "Escape" || (event.key === "Enter" && event.target.matches("[type=text], [type=search], textarea"))) return () => $("rows").focus();
  return belongsToControl(event) ? null : KEYS[event.key];
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  event.stopPropagation(); // the player has keys of its own
  action(event);
}, true);

// A button, a menu or the player hands the keys back to the list once it has been used.
addEventListener("click", (event) => event.target.closest("button") && $("rows").focus());
addEventListener("change", (event) => event.target.matches("select") && $("rows").focus());
for (const name of ["play", "pause", "seeked", "volumechange", "ratechange"]) {
  player.addEventListener(name, () => document.activeElement === player && $("rows").focus());
}
addEventListener("focusin", () => typing++);
addEventListener("resize", showEdits);
addEventListener("storage", (event) => {
  if (event.key && !event.key.startsWith(PREFIX)) return;
  loadEdits();
  showEdits();
});
for (const name of ["timeupdate", "pause"]) player.addEventListener(name, showPlayback);

const rowOf = (event) => rows[event.target.closest(".row")?.id.slice("row-".length)];
$("rows").onclick = (event) => reveal(rowOf(event));
$("rows").ondblclick = (event) => rowOf(event) && player.paused && togglePlay(false);
canvas.onclick = (event) => reveal(rowAtPointer(event));
for (const id of FILTERS) $(id).oninput = () => list(true);
$("order").oninput = () => list($("order").value === "time");
$("speaker").oninput = ({ target }) => type([selected], "speaker", target);
$("words").oninput = ({ target }) => type([selected], "text", target);
$("summary").oninput = ({ target }) => type(target.said, "speaker", target);
$("summary").addEventListener("focusout", () => setTimeout(showEdits)); // once the focus has arrived
$("undo").onclick = () => undo(true);
$("redo").onclick = () => undo(false);
$("save").onclick = save;
$("choices").replaceChildren(...data.labels.map((label, index) => make("button", {
  onclick: () => setLabel(selected.cells.emotion === label ? null : label),
}, chip(label), " ", make("kbd", {}, index < 9 ? String(index + 1) : ""))));

player.hidden = !data.media.length;
loadEdits();
importFormat1();
showEdits();
list(false);
$("rows").focus();
