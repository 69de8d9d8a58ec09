// User-supplied text is inserted only as text nodes.
"use strict";
const findElement = (selector) => document.querySelector(selector);
const songs = JSON.parse(findElement("#songs").textContent), rows = songs.id.map((_, row) => row);
const canvas = findElement("canvas"), context = canvas.getContext("2d"), tooltip = findElement("#tooltip");
const GREY = "#b9bec6", MATCHES_PER_PAGE = 200, HIT_RADIUS = 12, MAX_ZOOM = 200, ZOOM_STEP = 1.5, PAN_STEP = 60;
const PALETTE = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf #1b2a5c #f2c200 #006d5b".split(" ");
const MAJOR_TONICS = ["C", "G", "D", "A", "E", "B", "F#", "Db", "Ab", "Eb", "Bb", "F"];
const RELATIVE_MINOR_TONICS = ["A", "E", "B", "F#", "C#", "G#", "Eb", "Bb", "F", "C", "G", "D"];
const DETAIL_LABELS = { artist: "Artist", album: "Album", label: "Label", genre: "Genre tag", length: "Length", bpm: "BPM",
  key: "Key", loudness: "Loudness", notes: "Notes", file: "File", id: "Id" };
const extent = ["x", "y"].map((axis) => songs[axis].reduce((maximum, value) => Math.max(maximum, Math.abs(value)), 1));
const view = { zoom: 1, x: 0, y: 0, scale: 1, width: 0, height: 0 };
let colours = [], matches = null, selectedRow = -1, searchTexts = null, isRedrawPending = false;
let gestureDistance = 0, saveTimer = 0;
const pointers = new Map();

function createElement(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function createSwatch(colour) {
  const node = createElement("i");
  node.style.background = colour;
  return node;
}

const getSongName = (row) => (songs.title?.[row] ? [songs.artist?.[row], songs.title[row]].filter(Boolean).join(" – ") : songs.id[row]);
const getScreenX = (row) => view.width / 2 + (songs.x[row] - view.x) * view.scale;
const getScreenY = (row) => view.height / 2 + (songs.y[row] - view.y) * view.scale;
const getNeighbours = (row) => songs.neighbours[row].filter((neighbour) => neighbour >= 0);

// Each create*Legend function returns [Map from legend entry to colour, function from value to entry, caption].
function createClassLegend(values) {
  const counts = new Map();
  for (const value of values) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  const topClasses = [...counts].sort((a, b) => b[1] - a[1]).slice(0, PALETTE.length);
  return [new Map(topClasses.map(([name], rank) => [name, PALETTE[rank]])), (value) => value,
    counts.size > topClasses.length ? `The ${topClasses.length} most frequent of ${counts.size.toLocaleString("en")}:` : ""];
}

function createTempoLegend() {
  const names = ["under 80", "80–100", "100–120", "120–140", "140–160", "160 and over"];
  const gradientColours = ["#30307e", "#2c7bb6", "#2fb5a0", "#c9c22e", "#f58024", "#c81e1e"];
  const getLegendEntry = (bpm) => bpm && names[Math.min(Math.max(Math.floor((bpm - 60) / 20), 0), 5)];
  return [new Map(names.map((name, index) => [name, gradientColours[index]])), getLegendEntry, "Beats per minute (BPM):"];
}

function createKeyLegend() {
  const entries = MAJOR_TONICS.flatMap((tonic, index) => [
    [`${tonic} major`, `hsl(${30 * index} 80% 58%)`], [`${RELATIVE_MINOR_TONICS[index]} minor`, `hsl(${30 * index} 70% 32%)`]]);
  return [new Map(entries), (value) => value, ""];
}

const COLOURINGS = { label: ["label", createClassLegend], genre: ["genre tag", createClassLegend], bpm: ["tempo", createTempoLegend],
  key: ["key", createKeyLegend], artist: ["artist", createClassLegend] };

function updateColours() {
  const column = findElement("select").value, values = songs[column] ?? rows.map(() => null);
  const [legend, getLegendEntry, caption] = (COLOURINGS[column]?.[1] ?? createClassLegend)(values);
  colours = values.map((value) => legend.get(getLegendEntry(value)) ?? GREY);
  const usedColours = new Set(colours);
  const entries = [...legend, ["other or none", GREY]].filter(([, colour]) => usedColours.has(colour));
  findElement("#legend").replaceChildren(
    caption, ...entries.map(([name, colour]) => createElement("span", createSwatch(colour), name)));
  selectSong(selectedRow);
  updateMatches();
}

function drawPoint(row, radius) {
  const x = getScreenX(row), y = getScreenY(row);
  if (x < -radius || y < -radius || x > view.width + radius || y > view.height + radius) return false;
  context.fillStyle = colours[row];
  if (radius < 2) {
    context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  } else {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
  }
  return true;
}

const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

// The centre stays within the songs' extent, and at least one song stays in the viewport.
function setView({ zoom = view.zoom, x = view.x, y = view.y }) {
  ({ width: view.width, height: view.height } = canvas.getBoundingClientRect());
  Object.assign(view, { zoom: clamp(zoom, 1, MAX_ZOOM), x: clamp(x, -extent[0], extent[0]), y: clamp(y, -extent[1], extent[1]) });
  view.scale = 0.45 * view.zoom * Math.min(view.width / extent[0], view.height / extent[1]);
  const halfViewport = [0.45 * view.width / view.scale, 0.45 * view.height / view.scale];
  const getViewportDistance = (row) => Math.max(
    Math.abs(songs.x[row] - view.x) / halfViewport[0], Math.abs(songs.y[row] - view.y) / halfViewport[1]);
  if (view.scale && !rows.some((row) => getViewportDistance(row) <= 1)) {
    const nearestRow = rows.reduce((bestRow, row) => (getViewportDistance(row) < getViewportDistance(bestRow) ? row : bestRow));
    view.x = clamp(view.x, songs.x[nearestRow] - halfViewport[0], songs.x[nearestRow] + halfViewport[0]);
    view.y = clamp(view.y, songs.y[nearestRow] - halfViewport[1], songs.y[nearestRow] + halfViewport[1]);
  }
  requestRedraw();
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveState, 200); // debounced, because browsers rate-limit history updates
}

// Zoom around the fixed screen point (offsetX, offsetY).
function zoomBy(factor, offsetX = view.width / 2, offsetY = view.height / 2) {
  const zoom = clamp(view.zoom * factor, 1, MAX_ZOOM), shift = (1 - view.zoom / zoom) / view.scale;
  setView({ zoom, x: view.x + (offsetX - view.width / 2) * shift, y: view.y + (offsetY - view.height / 2) * shift });
}

const panBy = (pixelsX, pixelsY) => setView({ x: view.x + pixelsX / view.scale, y: view.y + pixelsY / view.scale });

const getState = () => ({ zoom: view.zoom, x: view.x, y: view.y, row: selectedRow, query: findElement("input").value,
  colouring: findElement("select").value });
const saveState = () => history.replaceState(getState(), "");

// Run `updateState` and push a history entry, so that the browser's Back button undoes the update.
function runWithHistory(updateState) {
  saveState();
  updateState();
  if (JSON.stringify(getState()) !== JSON.stringify(history.state)) history.pushState(getState(), "");
}

function restoreState(state) {
  if (state) {
    [findElement("input").value, findElement("select").value] = [state.query, state.colouring];
    selectedRow = state.row < rows.length ? state.row : -1;
  }
  setView(state ?? {});
  updateColours();
}

const resetView = () => runWithHistory(() => setView({ zoom: 1, x: 0, y: 0 }));

function showSong(row, shouldCentre) {
  runWithHistory(() => {
    if (shouldCentre) setView(view.zoom > 1 ? { x: songs.x[row], y: songs.y[row] } : { x: 0, y: 0 });
    selectSong(row);
  });
  if (row >= 0) findElement("#song").scrollIntoView({ block: "start" });
}

function drawMap() {
  isRedrawPending = false;
  canvas.width = view.width * devicePixelRatio;
  canvas.height = view.height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  const radius = Math.min(Math.max(180 * Math.sqrt(view.zoom / rows.length), 0.7), 7);
  context.globalAlpha = matches ? 0.12 : 0.8;
  // Interleave the rows, so that the last directory's points do not cover all others.
  for (let start = 0; start < 17; start++) for (let row = start; row < rows.length; row += 17) drawPoint(row, radius);
  context.globalAlpha = 1;
  for (const row of matches ?? []) drawPoint(row, Math.max(radius, matches.length < 500 ? 4 : 0));
  if (selectedRow < 0) return;
  context.strokeStyle = "#1d232b";
  for (const row of getNeighbours(selectedRow)) {
    context.beginPath();
    context.moveTo(getScreenX(selectedRow), getScreenY(selectedRow));
    context.lineTo(getScreenX(row), getScreenY(row));
    context.stroke();
    if (drawPoint(row, Math.max(radius, 4))) context.stroke();
  }
  context.lineWidth = 2;
  if (drawPoint(selectedRow, Math.max(radius, 4) + 3)) context.stroke();
}

function requestRedraw() {
  if (!isRedrawPending) requestAnimationFrame(drawMap);
  isRedrawPending = true;
}

function createSongButton(row) {
  const button = createElement("button", createSwatch(colours[row]), getSongName(row));
  button.onclick = () => showSong(row, true);
  return button;
}

function selectSong(row) {
  selectedRow = row;
  requestRedraw();
  if (row < 0) return findElement("#song").replaceChildren();
  const details = Object.entries(DETAIL_LABELS).filter(([column]) => songs[column]?.[row]);
  findElement("#song").replaceChildren(
    createElement("h2", songs.title?.[row] ?? songs.id[row]),
    createElement("dl", ...details.flatMap(([column, name]) => [createElement("dt", name), createElement("dd", songs[column][row])])),
    createElement("h2", getNeighbours(row).length ? "Nearest songs" : ""),
    ...getNeighbours(row).map(createSongButton),
  );
}

const LETTERS_WITHOUT_DECOMPOSITION = { ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ß: "ss", æ: "ae", œ: "oe", ı: "i" };
const normalizeText = (text) => text.replace(/['’‘ʼ`´]/g, "").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase()
  .replace(/[øłđðþßæœı]/g, (letter) => LETTERS_WITHOUT_DECOMPOSITION[letter]);

// Append the next page of matches. The list is paginated on scroll, since a query may match every song.
function appendMatchPage() {
  const list = findElement("#matches"), start = list.childElementCount;
  list.append(...(matches ?? []).slice(start, start + MATCHES_PER_PAGE).map(createSongButton));
}

function updateMatches() {
  const words = normalizeText(findElement("input").value).split(/\s+/).filter(Boolean);
  if (words.length) {
    const columns = ["id", "file", "artist", "title", "album", "label", "genre"];
    searchTexts ??= rows.map((row) => normalizeText(columns.map((column) => songs[column]?.[row]).join(" ")));
  }
  matches = words.length ? rows.filter((row) => words.every((word) => searchTexts[row].includes(word))) : null;
  findElement("#match-count").textContent = matches ? `Matches: ${matches.length.toLocaleString("en")}` : "";
  findElement("#matches").replaceChildren();
  appendMatchPage();
  requestRedraw();
}

// During a search, only a matching song can be selected.
function findSongAt(event) {
  let nearestRow = -1, minSquaredDistance = (HIT_RADIUS * (event.pointerType === "touch" ? 2 : 1)) ** 2;
  for (const row of matches?.length ? matches : rows) {
    const squaredDistance = (getScreenX(row) - event.offsetX) ** 2 + (getScreenY(row) - event.offsetY) ** 2;
    if (squaredDistance < minSquaredDistance) [nearestRow, minSquaredDistance] = [row, squaredDistance];
  }
  return nearestRow;
}

function updateTooltip(event) {
  const row = pointers.size ? -1 : findSongAt(event);
  tooltip.hidden = row < 0;
  if (row < 0) return;
  tooltip.textContent = getSongName(row);
  const top = event.offsetY + 12 + tooltip.offsetHeight > view.height ? event.offsetY - 12 - tooltip.offsetHeight : event.offsetY + 12;
  const left = clamp(event.offsetX + 12, 0, view.width - tooltip.offsetWidth - 1);
  Object.assign(tooltip.style, { left: `${left}px`, top: `${Math.max(top, 0)}px` });
}

// Return the pointers' midpoint and the distance between them, which is 0 for a single pointer.
function measurePointers() {
  const [first, second = first] = pointers.values();
  return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, distance: Math.hypot(first.x - second.x, first.y - second.y) };
}

canvas.onpointerdown = (event) => {
  gestureDistance = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  updateTooltip(event);
  if (!pointers.has(event.pointerId)) return;
  const previousGesture = measurePointers();
  pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
  const currentGesture = measurePointers();
  gestureDistance += Math.hypot(currentGesture.x - previousGesture.x, currentGesture.y - previousGesture.y);
  panBy(previousGesture.x - currentGesture.x, previousGesture.y - currentGesture.y);
  if (previousGesture.distance && currentGesture.distance) {
    zoomBy(currentGesture.distance / previousGesture.distance, currentGesture.x, currentGesture.y);
  }
};
canvas.onpointerup = (event) => {
  if (pointers.delete(event.pointerId) && gestureDistance <= 6) showSong(findSongAt(event), false);
};
canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.onpointerleave = () => (tooltip.hidden = true);
canvas.onwheel = (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), event.offsetX, event.offsetY); // a touchpad's pinch sets ctrlKey
};

const zoomIn = () => zoomBy(ZOOM_STEP), zoomOut = () => zoomBy(1 / ZOOM_STEP);
const ACTIONS_BY_KEY = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: resetView, Home: resetView,
  ArrowLeft: () => panBy(-PAN_STEP, 0), ArrowRight: () => panBy(PAN_STEP, 0),
  ArrowUp: () => panBy(0, -PAN_STEP), ArrowDown: () => panBy(0, PAN_STEP) };
document.onkeydown = (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey || !ACTIONS_BY_KEY[event.key]) return;
  event.preventDefault();
  ACTIONS_BY_KEY[event.key]();
};
findElement("#zoom-in").onclick = zoomIn;
findElement("#zoom-out").onclick = zoomOut;
findElement("#reset").onclick = resetView;

for (const [column, [name]] of Object.entries(COLOURINGS)) if (songs[column]) findElement("select").add(new Option(name, column));
findElement("select").onchange = () => (updateColours(), saveState());
findElement("input").oninput = () => (updateMatches(), setView({}));
findElement("#matches").onscroll = ({ target }) => target.scrollTop + 3 * target.clientHeight > target.scrollHeight && appendMatchPage();
window.onresize = () => setView({});
window.onpopstate = (event) => restoreState(event.state);
restoreState(history.state);
