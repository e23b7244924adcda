// A person's edits, with undo and redo. The browser's storage holds them, and every tab shows what is stored.
//
// Each edited line has one record: { line, edits: { emotion | speaker | text: { was, now, basis, saved } } }.
// `line` finds it again in a page written from a changed transcript, and `was` and `basis` tell when the input is newer.
const PREFIX = `erc-pipeline/2/${data.key}/`;
const unstored = new Map(); // records that the browser refused to keep
const undoSteps = [], redoSteps = []; // each step is { column, value, before: [[row, value]], typing }
let unmatched = 0; // records of lines that this page does not have

function storedRecords() {
  let stored = [];
  try { stored = Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX)); } catch { /* storage is off */ }
  return new Map([...stored.map(([key, text]) => [key, JSON.parse(text)]), ...unstored]);
}

function store(row) {
  const record = { line: lineOf(row), edits: row.edits };
  try {
    localStorage.setItem(row.recordKey, JSON.stringify(record));
    unstored.delete(row.recordKey);
  } catch {
    unstored.set(row.recordKey, record);
  }
}

function lineOf({ index, media, original: { start, end, text } }) {
  const [previous, next] = [index - 1, index + 1].map((other) => rows[other]?.original.text?.slice(0, 20));
  return { index, file: data.media[media]?.name, start, end, text: text ?? "", previous, next };
}

// The share of two texts that lies before and after the part where they differ.
function textLikeness(a, b) {
  const shorter = Math.min(a.length, b.length);
  let head = 0, tail = 0;
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return a === b ? 1 : (head + tail) / Math.max(a.length, b.length);
}

// Above 1, two versions of a transcript mean the same line: by its place, and its words.
function likeness(a, b) {
  if (a.file !== b.file) return 0;
  const place = a.end == null || b.end == null
    ? 0.5 * (a.index === b.index || a.previous === b.previous || a.next === b.next)
    : (1.25 * (Math.min(a.end, b.end) - Math.max(a.start, b.start))) / (Math.max(a.end, b.end) - Math.min(a.start, b.start));
  return place > 0 ? place + textLikeness(a.text, b.text) : 0;
}

// An edit yields to an input that has changed that cell, or that brings other labels after the edit was saved.
const stillHolds = (row, column, { was, basis, saved }) =>
  row.original[column] === was && !(saved && data.basis && basis !== data.basis);

function applyEdits(row, edits) {
  row.edits = edits;
  row.cells = { ...row.original };
  for (const [column, edit] of Object.entries(edits)) if (stillHolds(row, column, edit)) row.cells[column] = edit.now;
}

function loadEdits() {
  const records = storedRecords(), unedited = new Map();
  for (const row of rows) {
    row.recordKey = PREFIX + row.key;
    applyEdits(row, records.get(row.recordKey)?.edits ?? {});
    if (!records.delete(row.recordKey)) unedited.set(row, lineOf(row));
  }
  unmatched = 0;
  for (const [key, { line, edits }] of records) {
    let best = null, most = 1;
    for (const [row, candidate] of unedited) {
      const score = likeness(line, candidate) - 1e-6 * Math.abs(line.index - row.index);
      if (score > most) [best, most] = [row, score];
    }
    if (!best) { unmatched++; continue; }
    best.recordKey = key;
    applyEdits(best, edits);
    unedited.delete(best);
  }
}

function setCell(row, column, now) {
  applyEdits(row, { ...row.edits, [column]: { was: row.original[column], now, basis: data.basis } });
  store(row);
}

// Keystrokes with the same `typing` are one step to undo.
function edit(changed, column, value, typing = null) {
  if (changed.every((row) => row.cells[column] === value)) return;
  if (typing && undoSteps.at(-1)?.typing === typing) undoSteps.at(-1).value = value;
  else undoSteps.push({ column, value, typing, before: changed.map((row) => [row, row.cells[column]]) });
  redoSteps.length = 0;
  for (const row of changed) setCell(row, column, value);
}

// Undo the last step, or redo it, and return its lines.
function travel(back) {
  const step = (back ? undoSteps : redoSteps).pop();
  if (!step) return [];
  (back ? redoSteps : undoSteps).push({ ...step, typing: null });
  for (const [row, value] of step.before) setCell(row, step.column, back ? value : step.value);
  return step.before.map(([row]) => row);
}

const unsavedEdits = (row) => Object.entries(row.edits).filter(([column, edit]) => !edit.saved && stillHolds(row, column, edit));

function markSaved() {
  for (const row of rows.filter((row) => unsavedEdits(row).length)) {
    for (const [, edit] of unsavedEdits(row)) Object.assign(edit, { saved: true, basis: data.basis });
    store(row);
  }
}

// Format 1 kept one object for the page: cells by line number. It is left in place for pages of that format.
function importFormat1() {
  const key = `erc-pipeline/1/${data.format1Key}`;
  try {
    if (!localStorage.getItem(key) || localStorage.getItem(`${key}/imported`)) return;
    for (const [index, cells] of Object.entries(JSON.parse(localStorage.getItem(key)))) {
      if (rows[index].original.emotion) delete cells.emotion;
      for (const [column, value] of Object.entries(cells)) setCell(rows[index], column, value);
    }
    localStorage.setItem(`${key}/imported`, "true");
  } catch { /* storage is off */ }
}
