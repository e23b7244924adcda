// Emotion over time. Each speaker has a lane: labels as bars, thin where unsure, and under them valence and arousal.
const canvas = $("timeline");
const CURVES = [["valence", "#1c2026", []], ["arousal", "#b4482b", [4, 3]]].filter(([name]) => rows.some((row) => row[name] != null));
const BARS = 26, AXIS = 20;
const PLOT = CURVES.length ? Math.max(22, Math.min(56, Math.floor((0.3 * innerHeight - AXIS) / speakers().length) - BARS)) : 0;
const LANE = BARS + PLOT;
// Clips, and words with no times, are laid end to end.
const onClock = data.media.length <= 1 && rows.some((row) => row.cells.end != null);
const spanOf = (row) => (onClock ? [row.cells.start ?? 0, row.cells.end ?? 0] : [row.index, row.index + 1]);
const extent = rows.reduce((most, row) => Math.max(most, spanOf(row)[1]), 1);
const xOf = (time) => ((canvas.clientWidth - 2) * time) / extent;
const lanesPicture = document.createElement("canvas");

function drawBar(pen, row) {
  const [left, right] = spanOf(row).map(xOf), label = labelOf(row), inset = label && isUnsure(row) ? 9 : 2;
  pen.fillStyle = colourOf(label);
  pen.fillRect(left, inset, Math.max(right - left - 1, 0.8), BARS - 2 * inset);
  if (label && !isUnsure(row) && right - left > 8 * label.length) {
    pen.fillStyle = parseInt(colourOf(label).slice(3, 5), 16) < 0x78 ? "#fff" : "#000";
    pen.fillText(label, left + 5, BARS / 2);
  }
}

function drawCurve(pen, said, [name, colour, dashes]) {
  const known = said.filter((row) => row[name] != null && (!onClock || row.cells.end != null));
  const reach = Math.floor(known.length / data.linesPerReach);
  const points = known.map((row, index) => {
    const near = known.slice(Math.max(0, index - reach), index + reach + 1);
    const mean = near.reduce((sum, other) => sum + other[name], 0) / near.length;
    return [xOf((spanOf(row)[0] + spanOf(row)[1]) / 2), BARS + PLOT / 2 - 1 - (PLOT / 2 - 3) * mean];
  });
  pen.strokeStyle = pen.fillStyle = colour;
  pen.lineWidth = 1.5;
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
  if (!reach) for (const [x, y] of points) pen.fillRect(x - 2, y - 2, 4, 4);
}

function drawLanes() {
  const names = speakers(), height = names.length * LANE + AXIS, width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  lanesPicture.width = canvas.width = Math.max(1, width * devicePixelRatio);
  lanesPicture.height = canvas.height = height * devicePixelRatio;
  const pen = lanesPicture.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  for (const name of names) {
    const said = rows.filter((row) => speakerOf(row) === name);
    pen.fillStyle = "#f4f6f8";
    pen.fillRect(0, 2, width, LANE - 4);
    pen.fillStyle = "#c9ced6";
    if (PLOT) pen.fillRect(0, BARS + PLOT / 2 - 1.5, width, 1);
    for (const row of said) drawBar(pen, row);
    for (const curve of CURVES) drawCurve(pen, said, curve);
    pen.translate(0, LANE);
  }
  pen.fillStyle = "#59616d";
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, extent].find((size) => xOf(size) >= 70) ?? extent;
  for (let time = 0; xOf(time) < width - 30; time += step) {
    pen.fillText(onClock ? clock(time) : String(time + 1), xOf(time), AXIS / 2);
  }
}

function drawPlayhead(time) {
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(lanesPicture, 0, 0);
  pen.fillRect(xOf(time) * devicePixelRatio - 1, 0, 2 * devicePixelRatio, canvas.height - AXIS * devicePixelRatio);
}

function rowAtPointer(event) {
  const speaker = speakers()[Math.floor(event.offsetY / LANE)];
  const distance = (row) => Math.max(xOf(spanOf(row)[0]) - event.offsetX, event.offsetX - xOf(spanOf(row)[1]));
  const candidates = rows.filter((row) => speaker === undefined || speakerOf(row) === speaker);
  return candidates.reduce((best, row) => (best && distance(best) <= distance(row) ? best : row), null);
}
