// The part of a run's page that zooms, merges the logs, and looks values up. All text is set as text.

/** @typedef {[isRead: boolean, key: string, value: string, offset: number | null]} Access */
/** @typedef {"ok" | "fail" | "info"} Outcome */
/**
 * @typedef {[start: number, end: number | null, who: string, f: string, outcome: Outcome,
 *   line: number, error: string | null, accesses: Access[]]} Operation
 */
/** @typedef {[start: number, end: number | null, label: string, nodes: string]} Fault */
/** @typedef {[seconds: number, node: string, text: string, isWarning: boolean]} Line */
/**
 * @typedef {object} Run
 * @property {Operation[]} operations In the order of their start.
 * @property {Fault[]} faults
 * @property {Line[]} lines In order of time.
 * @property {[number, number]} axis The times at the edges of the plots above.
 * @property {boolean} isWhole
 */

const COLOURS = { ok: "#0072b2", fail: "#c2252b", info: "#c97a00" };
const ENDINGS = { ok: "ok", fail: "failed", info: "in doubt" };
const MARGIN = { left: 54, right: 10, top: 22, bottom: 22 };
const LINES_EACH_WAY = 150;
const MOST_ROWS = 200;

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @returns {Promise<Run>} */
function load() {
  const bytes = Uint8Array.from(atob(element("run", HTMLScriptElement).text), (it) => it.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const run = await load();
const chart = element("chart", HTMLCanvasElement);
const first = run.operations[0][0];
const last = run.operations.reduce((latest, it) => Math.max(latest, it[1] ?? it[0]), first + 0.001);
/** What is shown: the time at each edge of the chart, the chosen moment, and the marked operations. */
const view = { from: first, to: last, moment: first, marked: /** @type {Operation[]} */ ([]) };

/** @param {number} seconds */
const clock = (seconds) => `${seconds.toFixed(3)} s`;
/** @param {Operation} operation One that never ended took at least until the end. */
const latency = ([start, end]) => Math.max((end ?? last) - start, 1e-4);
const slowest = run.operations.reduce((most, it) => Math.max(most, latency(it)), 0.01);
const plotWidth = () => chart.clientWidth - MARGIN.left - MARGIN.right;
/** @param {number} seconds */
const xOf = (seconds) => MARGIN.left + ((seconds - view.from) / (view.to - view.from)) * plotWidth();
/** @param {number} x */
const timeAt = (x) => view.from + ((x - MARGIN.left) / plotWidth()) * (view.to - view.from);
/** @param {number} seconds */
const yOf = (seconds) =>
  MARGIN.top +
  (Math.log(slowest / seconds) / Math.log(slowest / 1e-4)) *
    (chart.clientHeight - MARGIN.top - MARGIN.bottom);
const visible = () => run.operations.filter(([start]) => start >= view.from && start <= view.to);

/** @param {CanvasRenderingContext2D} pen */
function drawFrame(pen) {
  const bottom = chart.clientHeight - MARGIN.bottom;
  let labelEnd = 0;
  for (const [start, end, label, nodes] of run.faults) {
    if (start > view.to || (end ?? last) < view.from) continue;
    const left = xOf(Math.max(start, view.from));
    pen.fillStyle = "#6b4fbb1a";
    pen.fillRect(left, 0, Math.max(xOf(Math.min(end ?? last, view.to)) - left, 2), bottom);
    const caption = label.endsWith(nodes) ? label : `${label}: ${nodes}`;
    if (left >= labelEnd) {
      pen.fillStyle = "#1c2430";
      pen.fillText(caption, left + 3, 12);
      labelEnd = left + pen.measureText(caption).width + 8;
    }
  }
  for (let power = -4; 10 ** power <= slowest; power++) {
    pen.fillStyle = "#dde2e8";
    pen.fillRect(MARGIN.left, yOf(10 ** power), plotWidth(), 1);
    pen.fillStyle = "#5b6675";
    pen.fillText(power < 0 ? `${10 ** (power + 3)} ms` : `${10 ** power} s`, 2, yOf(10 ** power) + 4);
  }
  for (let x = MARGIN.left; x < chart.clientWidth - 70; x += 110) {
    pen.fillRect(x, bottom, 1, 5);
    pen.fillText(clock(timeAt(x)), x + 3, bottom + 16);
  }
  pen.fillRect(xOf(view.moment), 0, 1, bottom);
}

function draw() {
  chart.width = chart.clientWidth * devicePixelRatio;
  chart.height = chart.clientHeight * devicePixelRatio;
  const pen = chart.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  drawFrame(pen);
  const shown = visible();
  for (const operation of shown) {
    const [x, y, outcome] = [xOf(operation[0]), yOf(latency(operation)), operation[4]];
    pen.fillStyle = COLOURS[outcome];
    if (outcome === "ok") pen.fillRect(x - 1.5, y - 1.5, 3, 3);
    else pen.fillText(outcome === "fail" ? "✕" : "▲", x - 5, y + 4);
    if (view.marked.includes(operation)) pen.strokeRect(x - 7, y - 7, 14, 14);
  }
  const part = run.isWhole ? "" : " The page holds only this part of a long run.";
  element("range", HTMLElement).textContent =
    `${shown.length} of ${run.operations.length} operations, from ${clock(view.from)} to ${clock(view.to)}.${part}`;
}

/**
 * @param {number} middle
 * @param {number} length
 */
function zoom(middle, length) {
  const span = Math.min(Math.max(length, 0.001), last - first);
  view.from = Math.min(Math.max(middle - span / 2, first), last - span);
  view.to = view.from + span;
  draw();
}

/** @param {number} seconds */
function timeButton(seconds) {
  const button = document.createElement("button");
  button.className = "time";
  button.textContent = clock(seconds);
  button.addEventListener("click", () => goTo(seconds));
  return button;
}

/**
 * @param {string} id
 * @param {[seconds: number, who: string, text: string, style: string][]} rows
 */
function fill(id, rows) {
  const table = document.createElement("table");
  table.className = "lines";
  for (const [seconds, who, text, style] of rows) {
    const row = table.insertRow();
    row.className = style;
    for (const content of [timeButton(seconds), who, text]) row.insertCell().append(content);
  }
  const box = element(id, HTMLElement);
  box.replaceChildren(table);
  box.scrollTop = (table.querySelector("tr.chosen")?.getBoundingClientRect().top ?? 0) - table.getBoundingClientRect().top - 100;
}

function showLines() {
  const wanted = element("filter", HTMLInputElement).value.toLowerCase();
  const warningsOnly = element("warnings-only", HTMLInputElement).checked;
  const lines = run.lines.filter(
    ([, node, text, isWarning]) =>
      (isWarning || !warningsOnly) && `${node} ${text}`.toLowerCase().includes(wanted),
  );
  const at = lines.filter(([seconds]) => seconds < view.moment).length;
  const near = lines.slice(Math.max(at - LINES_EACH_WAY, 0), at + LINES_EACH_WAY);
  const chosen = lines[Math.min(at, lines.length - 1)];
  fill(
    "lines",
    near.map((it) => [it[0], it[1], it[2], `${it[3] ? "alarm" : ""} ${it === chosen ? "chosen" : ""}`]),
  );
}

/**
 * @param {Operation[]} operations
 * @param {(access: Access) => boolean} matters
 */
function showOperations(operations, matters) {
  /** @param {Access} access */
  const tell = ([isRead, key, value, offset]) =>
    `${isRead ? "read" : "sent"} ${value}${key === "nil" ? "" : ` of key ${key}`}${offset === null ? "" : ` at offset ${offset}`}`;
  view.marked = operations.slice(0, MOST_ROWS);
  fill(
    "operations",
    view.marked.map((operation) => {
      const [start, , who, f, outcome, line, error, accesses] = operation;
      const ending = `${f}, ${ENDINGS[outcome]} after ${clock(latency(operation))}${error ? `: ${error}` : ""}`;
      const told = accesses.filter(matters).map(tell);
      const rest = told.length > MOST_ROWS ? [`${told.length - MOST_ROWS} more`] : [];
      return [start, who, [`${ending} (line ${line})`, ...told.slice(0, MOST_ROWS), ...rest].join("; "), ""];
    }),
  );
}

/** @param {number} seconds */
function goTo(seconds) {
  view.moment = seconds;
  zoom(seconds, Math.min(view.to - view.from, 10));
  showLines();
  element("closer", HTMLElement).scrollIntoView();
}

/** @param {PointerEvent} click */
function chooseNearest({ offsetX, offsetY }) {
  /** @param {Operation} it */
  const distance = (it) => Math.hypot(xOf(it[0]) - offsetX, yOf(latency(it)) - offsetY);
  const near = visible().filter((it) => distance(it) < 20);
  const nearest = near.sort((a, b) => distance(a) - distance(b)).slice(0, 1);
  view.moment = nearest[0]?.[0] ?? timeAt(offsetX);
  showOperations(nearest, () => true);
  showLines();
  draw();
}

function lookUp() {
  const wanted = element("value", HTMLInputElement).value.trim();
  /** @param {Access} access */
  const isWanted = ([, , value]) => value === wanted || value === `"${wanted}"`;
  const found = run.operations.filter((it) => it[7].some(isWanted));
  showOperations(found, isWanted);
  if (found.length > 0) {
    view.moment = found[0][0];
    showLines();
  } else if (wanted) {
    element("operations", HTMLElement).textContent = `No operation here sent or read ${wanted}.`;
  }
  zoom(view.moment, view.to - view.from);
}

let dragStart = 0;
chart.addEventListener("pointerdown", (event) => {
  dragStart = event.offsetX;
});
chart.addEventListener("pointerup", (event) => {
  const [from, to] = [timeAt(dragStart), timeAt(event.offsetX)];
  if (Math.abs(event.offsetX - dragStart) < 6) chooseNearest(event);
  else zoom((from + to) / 2, Math.abs(to - from));
});
/** @param {number} factor */
const scale = (factor) => () => {
  const isInView = view.moment > view.from && view.moment < view.to;
  zoom(isInView ? view.moment : (view.from + view.to) / 2, (view.to - view.from) * factor);
};
element("zoom-in", HTMLElement).addEventListener("click", scale(1 / 3));
element("zoom-out", HTMLElement).addEventListener("click", scale(3));
element("whole", HTMLElement).addEventListener("click", scale(Number.POSITIVE_INFINITY));
element("value", HTMLElement).addEventListener("input", lookUp);
element("filter", HTMLElement).addEventListener("input", showLines);
element("warnings-only", HTMLElement).addEventListener("input", showLines);
addEventListener("resize", draw);
for (const plot of element("plots", HTMLElement).querySelectorAll("svg")) {
  plot.addEventListener("click", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    goTo(run.axis[0] + ((clientX - left) / width) * (run.axis[1] - run.axis[0]));
  });
}
for (const time of document.querySelectorAll("[data-seconds]")) {
  time.replaceChildren(timeButton(Number(time.getAttribute("data-seconds"))));
}

element("explorer", HTMLElement).hidden = false;
draw();
showLines();
