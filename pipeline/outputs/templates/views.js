// What the page shows of the lines. Users' text only ever enters it as text nodes.
const GROUP = 50; // rows that the browser skips together while they are off screen

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function coloured(node, label) {
  node.style.setProperty("--colour", colourOf(label));
  return node;
}

const soft = (text) => make("span", { className: "soft" }, text);
const chip = (label, note = "", unsure = false) =>
  coloured(make("span", { className: unsure ? "unsure" : "" }, make("i", { className: "dot" }), label + note), label);

function bar(shares) {
  return make("div", { className: "bar" }, ...shares.filter(([, share]) => share).map(([label, share]) => {
    const part = coloured(make("i", { title: `${label} ${percent(share)}` }), label);
    part.style.width = `${100 * share}%`;
    return part;
  }));
}

function showRow(row) {
  if (row.drawn && ["emotion", "speaker", "text"].every((column) => row.drawn[column] === row.cells[column])) return;
  const label = labelOf(row), note = row.cells.emotion ? " ✓" : isUnsure(row) ? "?" : "";
  row.drawn = row.cells;
  row.node ??= make("div", { className: "row", id: `row-${row.index}`, role: "option" });
  row.node.replaceChildren(
    make("time", {}, row.cells.start == null ? String(row.index + 1) : clock(row.cells.start)),
    make("b", {}, row.cells.speaker ?? ""),
    label ? chip(label, note, isUnsure(row)) : soft("–"),
    make("span", { dir: "auto" }, row.cells.text ?? ""),
  );
}

function showList(listed) {
  const groups = [];
  for (let first = 0; first < listed.length; first += GROUP) {
    groups.push(make("div", { className: "group" }, ...listed.slice(first, first + GROUP).map((row) => row.node)));
  }
  $("rows").replaceChildren(...groups);
  $("rows").scrollTop = 0;
  $("count").textContent = `${listed.length} shown`;
}

// The chosen option stays, even when no line has it any more, since the list still shows that choice.
function showOptions(menu, title, values) {
  const chosen = menu.value, offered = [...new Set([...values, chosen])].filter(Boolean);
  menu.replaceChildren(new Option(title, ""), ...offered.map((value) => new Option(value, value, false, value === chosen)));
}

function showSummary(labels) {
  if ($("summary").contains(document.activeElement)) return; // a name is being typed
  $("summary").replaceChildren(...speakers().map((speaker) => {
    const said = rows.filter((row) => speakerOf(row) === speaker);
    const seconds = said.reduce((sum, row) => sum + spanOf(row)[1] - spanOf(row)[0], 0);
    const title = `Rename ${speaker} in ${counted(said.length, "line")}`;
    return make("div", { style: `height: ${LANE}px` },
      make("input", { type: "text", value: said[0].cells.speaker ?? "", placeholder: "Unknown", title, ariaLabel: title, said }),
      soft(counted(said.length, "line") + (onClock ? ` · ${clock(seconds)}` : "")),
      bar(labels.map((label) => [label, said.filter((row) => labelOf(row) === label).length / said.length])));
  }));
}

function showOverview() {
  const labels = [...new Set([...colours.keys(), ...rows.map(labelOf)])].filter((label) => label && rows.some((row) => labelOf(row) === label));
  const curves = CURVES.map(([name, colour, dashes]) =>
    make("span", {}, make("i", { className: "curve", style: `border-top: 2px ${dashes.length ? "dashed" : "solid"} ${colour}` }), `${name}, −1 to 1`));
  const key = data.blind ? "" : "Thin bars and “?” are unsure. ✓ is a person's label.";
  showSummary(labels);
  drawLanes();
  $("legend").replaceChildren(...labels.map((label) => chip(label)), ...curves, soft(key));
  showOptions($("by-speaker"), "All speakers", speakers());
  showOptions($("by-label"), "All emotions", labels);
  $("speakers").replaceChildren(...speakers().map((name) => new Option(name)));
}

function showStatus() {
  const unsaved = rows.filter((row) => unsavedEdits(row).length).length;
  $("status").textContent = [
    `${rows.filter((row) => row.cells.emotion).length} checked`,
    unsaved && `${counted(unsaved, "line")} to save`,
    unmatched && `${counted(unmatched, "edited line")} no longer in the transcript`,
    unstored.size && "this browser keeps nothing: save before you leave",
  ].filter(Boolean).join(" · ");
  $("undo").disabled = !undoSteps.length;
  $("redo").disabled = !redoSteps.length;
}

function showDetail(row) {
  $("detail").hidden = !row;
  if (!row) return;
  [...$("choices").children].forEach((button, index) => { button.ariaPressed = row.cells.emotion === data.labels[index]; });
  for (const [field, value] of [[$("speaker"), row.cells.speaker], [$("words"), row.cells.text]]) {
    if (field.value.trim() !== (value ?? "")) field.value = value ?? ""; // otherwise the caret stays where it is
  }
  if (data.blind) return;
  $("said").replaceChildren(...[["text", "Words"], ["audio", "Voice"], ["visual", "Face"]].flatMap(([key, title]) => {
    const [label, chance] = row.said[key] ?? [];
    const answer = label ? chip(label, "", chance < data.unsure) : soft(row.missing[key] ?? "");
    return [make("span", {}, title), answer, make("span", {}, label ? percent(chance) : "")];
  }));
  $("chances").replaceChildren(...row.chances.flatMap((chance, index) => {
    const label = data.modelLabels[index];
    return [make("span", {}, label), bar([[label, chance]]), make("span", {}, percent(chance))];
  }), ...CURVES.flatMap(([name]) => [make("span", {}, name), soft(""), make("span", {}, row[name]?.toFixed(2) ?? "")]));
}
