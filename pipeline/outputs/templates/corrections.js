// The utterances, a person's corrections to them, and the manifest that holds both.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const rows = data.rows;
const colours = new Map(data.colours);
const storageKey = `erc-pipeline/1/${data.key}`;
let corrections = {};
let storageWorks = true;
try { corrections = JSON.parse(localStorage.getItem(storageKey)) ?? {}; } catch { storageWorks = false; }

rows.forEach((row, index) => {
  row.index = index;
  row.confidence = Math.max(0, ...(row.chances ?? []));
  Object.assign(row.cells, corrections[index]);
});

const labelOf = (row) => row.cells.emotion || row.predicted || null;
const isUnsure = (row) => !row.cells.emotion && row.confidence < data.unsure;
const speakerOf = (row) => row.cells.speaker || "Unknown";
const colourOf = (label) => colours.get(label) ?? "#e4e7eb";

function correct(changed, cells) {
  // Another tab may have stored corrections since this one loaded.
  try { corrections = JSON.parse(localStorage.getItem(storageKey)) ?? corrections; } catch { storageWorks = false; }
  for (const row of changed) corrections[row.index] = { ...corrections[row.index], ...cells };
  for (const [index, stored] of Object.entries(corrections)) Object.assign(rows[index].cells, stored);
  try { localStorage.setItem(storageKey, JSON.stringify(corrections)); } catch { storageWorks = false; }
}

function manifest() {
  const cell = (value) => {
    const text = typeof value === "string" && /^'*[=+\-@\t\r]/.test(value) ? `'${value}` : String(value ?? "");
    return /[",\n\r]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const first = ["dialogue", "id", "file", "start", "end", "speaker", "text", "emotion", ...(data.blind ? [] : ["predicted"])];
  const columns = [...new Set([...first, ...rows.flatMap((row) => Object.keys(row.cells))])];
  const lines = rows.map((row) => columns.map((name) => (name === "predicted" ? row.predicted : row.cells[name])));
  return "\ufeff" + [columns, ...lines].map((line) => line.map(cell).join(",") + "\n").join("");
}

function saveManifest() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([manifest()], { type: "text/csv" }));
  link.download = `${data.name.replaceAll("/", "_")}.corrected.csv`;
  link.click();
}
