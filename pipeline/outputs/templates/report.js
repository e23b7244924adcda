// The transcript, the player and the panel. Users' text only ever enters the page as text nodes.
const $ = (id) => document.getElementById(id);
const player = $("player");
const GROUP = 50; // rows that the browser skips together while they are off screen
let shown = [], current = null, loadedMedia = null;

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function coloured(node, label) {
  node.style.setProperty("--colour", colourOf(label));
  return node;
}

const percent = (share) => `${Math.round(100 * share)}%`;
const chip = (label, note = "", unsure = false) =>
  coloured(make("span", { className: unsure ? "unsure" : "" }, make("i", { className: "dot" }), label + note), label);

function bar(shares) {
  return make("div", { className: "bar" }, ...shares.map(([label, share]) => {
    const part = coloured(make("i", { title: `${label} ${percent(share)}` }), label);
    part.style.width = `${100 * share}%`;
    return part;
  }));
}

function fillRow(row) {
  const label = labelOf(row), note = row.cells.emotion ? " ✓" : isUnsure(row) ? "?" : "";
  row.node ??= make("div", { className: "row", id: `row-${row.index}`, role: "option", onclick: () => select(row, true) });
  row.node.replaceChildren(
    make("time", {}, row.cells.start == null ? String(row.index + 1) : clock(row.cells.start)),
    make("b", {}, row.cells.speaker ?? ""),
    label ? chip(label, note, isUnsure(row)) : make("span", { className: "soft" }, "–"),
    make("span", { dir: "auto" }, row.cells.text ?? ""),
  );
}

function fillOptions(select, title, values) {
  const chosen = select.value;
  select.replaceChildren(new Option(title, ""), ...values.map((value) => new Option(value, value, false, value === chosen)));
}

function showList() {
  const query = $("search").value.toLowerCase(), order = $("order").value;
  const speaker = $("by-speaker").value, label = $("by-label").value;
  shown = rows.filter((row) => (row.cells.text ?? "").toLowerCase().includes(query)
    && (!speaker || speakerOf(row) === speaker) && (!label || labelOf(row) === label)
    && (order !== "unchecked" || !row.cells.emotion));
  if (order === "unsure") shown.sort((a, b) => !!a.cells.emotion - !!b.cells.emotion || a.confidence - b.confidence);
  const groups = [];
  for (let first = 0; first < shown.length; first += GROUP) {
    groups.push(make("div", { className: "group" }, ...shown.slice(first, first + GROUP).map((row) => row.node)));
  }
  $("rows").replaceChildren(...groups);
  $("count").textContent = `${shown.length} shown`;
}

function showOverview() {
  drawLanes();
  drawPlayhead(current ? spanOf(current)[0] : 0);
  const labels = [...colours.keys()].filter((label) => rows.some((row) => labelOf(row) === label));
  const key = data.blind ? "" : "Thin bars and “?” are unsure. ✓ is a person's label.";
  $("legend").replaceChildren(...labels.map((label) => chip(label)), make("span", { className: "soft" }, key));
  $("summary").replaceChildren(...lanes.map((speaker) => {
    const said = rows.filter((row) => speakerOf(row) === speaker);
    const seconds = said.reduce((sum, row) => sum + spanOf(row)[1] - spanOf(row)[0], 0);
    const shares = labels.map((label) => [label, said.filter((row) => labelOf(row) === label).length / said.length]);
    return make("tr", {}, make("th", {}, speaker),
      make("td", { className: "soft" }, `${said.length} said${onClock ? ` · ${clock(seconds)}` : ""}`),
      make("td", {}, bar(shares.filter(([, share]) => share))));
  }));
  fillOptions($("by-speaker"), "All speakers", lanes);
  fillOptions($("by-label"), "All emotions", labels);
  const checked = rows.filter((row) => row.cells.emotion).length;
  $("status").textContent = `${checked} checked${storageWorks ? "" : " · this browser keeps nothing: save before you leave"}`;
}

function showDetail() {
  $("choices").replaceChildren(...data.labels.map((label, index) => make("button", {
    ariaPressed: String(current.cells.emotion === label),
    onclick: () => change([current], { emotion: current.cells.emotion === label ? null : label }),
  }, chip(label), " ", make("kbd", {}, index < 9 ? String(index + 1) : ""))));
  $("speaker").value = current.cells.speaker ?? "";
  $("words").value = current.cells.text ?? "";
  if (data.blind) return;
  $("said").replaceChildren(...[["text", "Words"], ["audio", "Voice"], ["visual", "Face"]].flatMap(([key, title]) => {
    const [label, chance] = current.said[key] ?? [];
    const answer = label ? chip(label, "", chance < data.unsure) : make("span", { className: "soft" }, current.missing[key] ?? "");
    return [make("span", {}, title), answer, make("span", {}, label ? percent(chance) : "")];
  }));
  $("chances").replaceChildren(...current.chances.flatMap((chance, index) => {
    const label = data.modelLabels[index];
    return [make("span", {}, label), bar([[label, chance]]), make("span", {}, percent(chance))];
  }));
}

function change(changed, cells) {
  correct(changed, cells);
  changed.forEach(fillRow);
  showOverview();
  if ("emotion" in cells) showDetail();
}

function select(row, seek) {
  if (!row) return;
  document.activeElement.closest("#detail")?.querySelector(":focus")?.blur(); // commits an edit to the row it was for
  current?.node.setAttribute("aria-selected", "false");
  current = row;
  row.node.setAttribute("aria-selected", "true");
  $("rows").setAttribute("aria-activedescendant", row.node.id);
  row.node.scrollIntoView({ block: "nearest" });
  showDetail();
  drawPlayhead(spanOf(row)[0]);
  if (!seek || row.media == null) return;
  const playing = !player.paused;
  if (loadedMedia !== row.media) {
    loadedMedia = row.media;
    $("unplayable").hidden = true;
    player.src = data.media[row.media].url;
  }
  player.currentTime = row.cells.start ?? 0;
  if (playing) player.play().catch(() => {});
}

player.ontimeupdate = () => {
  if (!onClock) return;
  const time = player.currentTime + 0.01, [start, end] = spanOf(current);
  const typing = document.activeElement.matches("#speaker, #words");
  if (!typing && !(start <= time && time < end)) {
    select(rows.find((row) => spanOf(row)[0] <= time && time < spanOf(row)[1]), false);
  }
  drawPlayhead(player.currentTime);
};
player.onended = () => {
  const next = rows[current.index + 1];
  if (!onClock && next && next.media !== current.media) { select(next, true); player.play().catch(() => {}); }
};
player.onloadedmetadata = () => player.classList.toggle("sound", !player.videoWidth);
player.onerror = () => {
  $("unplayable").hidden = false;
  $("unplayable").querySelector("b").textContent = data.media[loadedMedia].name;
};
$("open").onchange = (event) => {
  player.src = data.media[loadedMedia].url = URL.createObjectURL(event.target.files[0]);
  $("unplayable").hidden = true;
};
$("speaker").onchange = (event) => {
  const theirs = $("everywhere").checked && current.cells.speaker;
  change(theirs ? rows.filter((row) => row.cells.speaker === theirs) : [current], { speaker: event.target.value.trim() });
};
$("words").oninput = (event) => { correct([current], { text: event.target.value }); fillRow(current); };
for (const id of ["search", "by-speaker", "by-label", "order"]) $(id).oninput = showList;
$("save").onclick = saveManifest;
canvas.onclick = (event) => select(rowAtPointer(event), true);
addEventListener("resize", showOverview);

addEventListener("keydown", (event) => {
  if (event.key === "Escape") return $("rows").focus();
  if (event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey || !current) return;
  const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (move) select(shown[shown.indexOf(current) + move], true);
  else if (event.key === "/") $("search").focus();
  else if (event.key === " " && !event.target.matches("button, video")) player.paused ? player.play().catch(() => {}) : player.pause();
  else if (/^\d$/.test(event.key) && event.key <= data.labels.length) change([current], { emotion: data.labels[event.key - 1] ?? null });
  else return;
  event.preventDefault();
});

player.hidden = !data.media.length;
$("detail").hidden = !rows.length;
rows.forEach(fillRow);
showOverview();
showList();
select(rows[0], true);
