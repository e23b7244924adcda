// Playback. It follows the selection and never moves it. Playing from inside the cued line stops at that line's end.
const player = $("player");
let cued = null, stopAt = Infinity, playOn = false;

const startOf = (row) => row.cells.start ?? 0;
const endOf = (row) => row.cells.end ?? Infinity;
const isHeard = (row) => row.media != null && row.media === cued?.media
  && startOf(row) <= player.currentTime + 0.01 && player.currentTime < endOf(row) - 0.02;
const heardRow = () => (cued && isHeard(cued) ? cued : rows.find(isHeard));

function cue(row) {
  const playing = !player.paused, loaded = cued?.media;
  player.pause();
  cued = row?.media == null ? null : row;
  if (!cued) return;
  if (loaded !== row.media) player.src = data.media[row.media].url;
  player.currentTime = startOf(row);
  if (playing) togglePlay(false);
}

function togglePlay(pastTheLine) {
  if (!cued || !player.paused) return player.pause();
  if (!pastTheLine && (!isHeard(cued) || player.ended)) player.currentTime = startOf(cued);
  playOn = pastTheLine;
  player.play().catch(() => {}); // the notice below says why
}

function stopAtLineEnd() {
  if (player.currentTime >= stopAt) player.pause();
}

function everyFrame() {
  stopAtLineEnd(); // `timeupdate` alone would let a quarter of a second of the next line through
  if (!player.paused) requestAnimationFrame(everyFrame);
}

player.onplay = () => {
  stopAt = !playOn && cued && isHeard(cued) ? endOf(cued) : Infinity;
  playOn = false;
  everyFrame();
};
player.onseeking = () => { if (cued && !isHeard(cued)) stopAt = Infinity; };
player.addEventListener("timeupdate", stopAtLineEnd);

function showPlaybackProblem(problem) {
  $("unplayable").hidden = !problem;
  $("problem").textContent = problem ?? "";
}

// A browser drops a track that it cannot decode, and says nothing.
player.onloadedmetadata = () => {
  player.classList.toggle("sound", !player.videoWidth);
  if (!cued) return;
  const { name, video, audioType } = data.media[cued.media];
  const lost = [video && !player.videoWidth && "picture", audioType && !player.canPlayType(audioType) && "sound"].filter(Boolean);
  showPlaybackProblem(lost.length ? `This browser cannot play the ${lost.join(" or the ")} of ${name}.` : null);
};
player.onerror = () => cued && showPlaybackProblem(`This browser cannot play ${data.media[cued.media].name}, or it has moved.`);
$("open").onchange = ({ target: { files: [file] } }) => {
  if (!file || !cued) return;
  data.media[cued.media] = { name: data.media[cued.media].name, url: URL.createObjectURL(file) };
  player.src = data.media[cued.media].url;
  player.currentTime = startOf(cued);
};
