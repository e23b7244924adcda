// The dialogue's lines. `row.original` is a line as the page was written, and `row.cells` has the person's edits too.
"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const colours = new Map(data.colours);
const rows = data.rows.map((row, index) => ({
  ...row, index, original: row.cells, cells: { ...row.cells }, confidence: Math.max(0, ...(row.chances ?? [])),
}));

const labelOf = (row) => row.cells.emotion || row.predicted || null;
const isUnsure = (row) => !row.cells.emotion && row.confidence < data.unsure;
const speakerOf = (row) => row.cells.speaker || "Unknown";
const speakers = () => [...new Set(rows.map(speakerOf))];
const colourOf = (label) => colours.get(label) ?? "#e4e7eb";
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function clock(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  return `${hours ? `${hours}:${two((seconds % 3600) / 60)}` : Math.floor(seconds / 60)}:${two(seconds % 60)}`;
}

function downloadManifest() {
  const cell = (value) => {
    const text = typeof value === "string" && /^'*[=+\-@\t\r]/.test(value) ? `'${value}` : String(value ?? "");
    return /[",\n\r]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const first = ["dialogue", "id", "file", "start", "end", "speaker", "text", "emotion", ...(data.blind ? [] : ["predicted"])];
  const columns = [...new Set([...first, ...rows.flatMap((row) => Object.keys(row.cells))])];
  const lines = rows.map((row) => columns.map((name) => (name === "predicted" ? row.predicted : row.cells[name])));
  const text = "\ufeff" + [columns, ...lines].map((line) => line.map(cell).join(",") + "\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = `${data.name.replaceAll("/", "_")}.corrected.csv`;
  link.click();
}
