// Emotion over time, with a lane for each speaker. An unsure label is drawn thin.
const canvas = document.getElementById("timeline");
const LANE = 26, NAMES = 104, AXIS = 20;
// Clips, and words with no times, are laid end to end.
const onClock = data.media.length <= 1 && rows.some((row) => row.cells.end != null);
const spanOf = (row) => (onClock ? [row.cells.start ?? 0, row.cells.end ?? 0] : [row.index, row.index + 1]);
const extent = rows.reduce((most, row) => Math.max(most, spanOf(row)[1]), 1);
const lanesPicture = document.createElement("canvas");
let lanes = [];

function clock(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  return `${hours ? `${hours}:${two((seconds % 3600) / 60)}` : Math.floor(seconds / 60)}:${two(seconds % 60)}`;
}

const xOf = (time) => NAMES + ((canvas.clientWidth - NAMES - 2) * time) / extent;

function drawLanes() {
  lanes = [...new Set(rows.map(speakerOf))];
  const height = lanes.length * LANE + AXIS, width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  lanesPicture.width = canvas.width = width * devicePixelRatio;
  lanesPicture.height = canvas.height = height * devicePixelRatio;
  const pen = lanesPicture.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  lanes.forEach((name, lane) => {
    pen.fillStyle = "#f4f6f8";
    pen.fillRect(NAMES, lane * LANE + 2, width - NAMES, LANE - 4);
    pen.fillStyle = "#1c2026";
    pen.fillText(name.length > 15 ? `${name.slice(0, 14)}…` : name, 0, (lane + 0.5) * LANE, NAMES - 6);
  });
  for (const row of rows) {
    const [left, right] = spanOf(row).map(xOf), top = lanes.indexOf(speakerOf(row)) * LANE, label = labelOf(row);
    const inset = label && isUnsure(row) ? 9 : 2;
    pen.fillStyle = colourOf(label);
    pen.fillRect(left, top + inset, Math.max(right - left - 1, 0.8), LANE - 2 * inset);
    if (label && !isUnsure(row) && right - left > 8 * label.length) {
      pen.fillStyle = parseInt(colourOf(label).slice(3, 5), 16) < 0x78 ? "#fff" : "#000";
      pen.fillText(label, left + 5, top + LANE / 2);
    }
  }
  pen.fillStyle = "#59616d";
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, extent].find((one) => one >= extent / 12);
  for (let time = 0; xOf(time) < width - 30; time += step) {
    pen.fillText(onClock ? clock(time) : String(time + 1), xOf(time), height - AXIS / 2);
  }
}

function drawPlayhead(time) {
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(lanesPicture, 0, 0);
  pen.fillRect(xOf(time) * devicePixelRatio - 1, 0, 2 * devicePixelRatio, lanes.length * LANE * devicePixelRatio);
}

function rowAtPointer(event) {
  const speaker = lanes[Math.floor(event.offsetY / LANE)];
  const distance = (row) => Math.max(xOf(spanOf(row)[0]) - event.offsetX, event.offsetX - xOf(spanOf(row)[1]));
  const candidates = rows.filter((row) => speaker === undefined || speakerOf(row) === speaker);
  return candidates.reduce((best, row) => (best && distance(best) <= distance(row) ? best : row), null);
}
