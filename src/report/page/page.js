// The report page. `formulas` and `definitions` come from the expression printer, and call the functions below.
// Text from the model reaches the page only through `textContent`.
/* global formulas, definitions, addEventListener, devicePixelRatio, getComputedStyle */
"use strict";

Object.assign(globalThis, {
  min: Math.min,
  max: Math.max,
  abs: Math.abs,
  floor: Math.floor,
  ceil: Math.ceil,
  sqrt: Math.sqrt,
  int: Math.trunc,
  float: Number,
  f32: Math.fround,
  round: (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)),
  floordiv: (a, b) => Math.floor(a / b),
  mod: (a, b) => a - b * Math.floor(a / b),
  broadcast: (...sizes) => sizes.find((size) => size !== 1) ?? 1,
});

const ROW_HEIGHT = 24;
const MAX_MARKS = 1500;
const MAX_NOTES = 500;
const VERDICTS = { required: "Invalid", declared: "Outside the declaration", assumed: "Not analysed" };

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const inputSymbols = data.symbols.filter((symbol) => "location" in symbol);
const chosenSizes = new Map(inputSymbols.map((symbol) => [symbol.name, symbol.start]));

function createElement(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Evaluating formulas

const lazyDefinitions = Object.create(null);
for (const [name, compute] of Object.entries(definitions)) {
  Object.defineProperty(lazyDefinitions, name, {
    get() {
      return Object.defineProperty(this, name, { value: compute(this) })[name];
    },
  });
}

/** The symbol values for formulas. A data-dependent size takes its upper bound. */
function createScope(sizes) {
  const scope = Object.create(lazyDefinitions);
  for (const { name, upperBound } of data.symbols) {
    scope[name] = sizes.get(name) ?? (upperBound === undefined ? NaN : Number(formulas[upperBound](scope)));
  }
  return scope;
}

/** The chosen sizes with `changed` set to `size`, and with dependent symbols recomputed. */
function getSizesWith(changed, size) {
  const sizes = new Map(chosenSizes).set(changed.name, size);
  const dependentSymbols = inputSymbols.filter((symbol) => "equals" in symbol && symbol !== changed);
  const scope = dependentSymbols.length > 0 ? createScope(sizes) : null;
  for (const symbol of dependentSymbols) sizes.set(symbol.name, Number(formulas[symbol.equals](scope)));
  return sizes;
}

const findFailedGuard = (scope) => data.guards.find((guard) => !formulas[guard.holds](scope));
const getVerdictAt = (symbol, size) => findFailedGuard(createScope(getSizesWith(symbol, size)))?.kind ?? "valid";

let currentScope = createScope(chosenSizes);
let failedGuard = findFailedGuard(currentScope);

function formatCurrentShape(type) {
  if (failedGuard) return "";
  const evaluateDim = (shown) => (typeof shown === "string" ? shown : Number(formulas[shown](currentScope)));
  if (type.dims) return `[${type.dims.map(evaluateDim).join(", ")}]`;
  const taken = type.when?.findIndex((when) => evaluateDim(when) === 1) ?? -1;
  return taken < 0 ? "" : formatCurrentShape(type.cases[taken]);
}

// Drawing

function prepareCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  const style = getComputedStyle(canvas);
  const setFillColour = (colour) => (context.fillStyle = style.getPropertyValue(`--${colour}`));
  return { context, setFillColour, width, height };
}

/** The pointer's horizontal position as a fraction of the canvas width, in [0, 1). */
const getPointerFraction = (event) => Math.min(Math.max(event.offsetX / event.target.clientWidth, 0), 0.99999);

// A control for each symbol

/** The range of a number line: from 0 if that fits, otherwise centred on the chosen size. */
function getViewWindow(symbol) {
  const size = chosenSizes.get(symbol.name);
  const preferredEnd = symbol.max !== null && symbol.max < 1200 ? symbol.max * 1.15 : size * 1.5;
  const end = Math.ceil(Math.max(preferredEnd, size * 1.05, 15)) + 1;
  if (size >= 0 && end <= MAX_MARKS) return { first: 0, count: end };
  return { first: Math.max(size - 128, symbol.min), count: 257 };
}

function drawNumberLine({ symbol, canvas, view }) {
  const { context, setFillColour, width } = prepareCanvas(canvas);
  const unit = width / view.count;
  const verdicts = Array.from({ length: view.count }, (_, i) => getVerdictAt(symbol, view.first + i));
  // Draw accepted sizes last, so that an isolated one is visible even if several sizes share a pixel.
  for (const [isValid, height] of [
    [false, 4],
    [true, 16],
  ]) {
    verdicts.forEach((verdict, i) => {
      if ((verdict === "valid") !== isValid) return;
      setFillColour(verdict === "required" ? "line" : verdict);
      const [left, right] = [Math.round(i * unit), Math.round((i + 1) * unit) - (unit > 10 ? 1 : 0)];
      context.fillRect(left, 16 - height / 2, Math.max(right - left, 1), height);
    });
  }
  setFillColour("muted");
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(48 / unit)));
  for (let size = Math.ceil(view.first / step) * step; size < view.first + view.count; size += step) {
    const x = (size - view.first + 0.5) * unit;
    const textWidth = context.measureText(size).width;
    context.fillText(size, Math.min(Math.max(x - textWidth / 2, 0), width - textWidth), 41);
  }
  setFillColour("accent");
  context.fillRect((chosenSizes.get(symbol.name) - view.first + 0.5) * unit - 1.5, 2, 3, 28);
}

function setSize(symbol, size) {
  if (!Number.isSafeInteger(size) || size < symbol.min) return;
  for (const [name, value] of getSizesWith(symbol, size)) chosenSizes.set(name, value);
  updatePage();
}

function createControl(symbol) {
  const input = Object.assign(createElement("input"), { type: "number", name: symbol.name, min: symbol.min });
  const canvas = createElement("canvas");
  const label = createElement("label");
  label.append(
    createElement("b", symbol.name),
    input,
    createElement("span", symbol.accepts),
    createElement("span", symbol.location, "muted"),
  );
  const control = { symbol, input, canvas, view: getViewWindow(symbol), box: createElement("div", "", "control") };
  control.box.append(label, canvas);

  input.addEventListener("input", () => setSize(symbol, input.valueAsNumber));
  const handlePointer = (event) => {
    if (event.buttons !== 1) return;
    setSize(symbol, control.view.first + Math.floor(getPointerFraction(event) * control.view.count));
  };
  canvas.addEventListener("pointerdown", handlePointer);
  canvas.addEventListener("pointermove", handlePointer);
  return control;
}

function updateControl(control) {
  const size = chosenSizes.get(control.symbol.name);
  if (control.input.valueAsNumber !== size) control.input.value = size;
  const { first, count } = control.view;
  if (size < first || size >= first + count) control.view = getViewWindow(control.symbol);
  const top = control.box.offsetTop - getElement("controls").offsetTop - getElement("controls").scrollTop;
  if (top > -100 && top < getElement("controls").clientHeight) drawNumberLine(control);
}

// The verdict

/** Buttons for the nearest sizes of one symbol that pass the failed guard and all earlier guards. */
function createNearestSizeButtons(symbol) {
  const limit = data.guards.indexOf(failedGuard);
  const passesFailedGuard = (size) => {
    const firstFailure = findFailedGuard(createScope(getSizesWith(symbol, size)));
    return !firstFailure || data.guards.indexOf(firstFailure) > limit;
  };
  const start = chosenSizes.get(symbol.name);
  return [-1, 1].flatMap((direction) => {
    const from = direction < 0 ? Math.min(start - 1, symbol.max ?? Infinity) : start + 1;
    for (let size = from; size >= symbol.min && Math.abs(size - from) < MAX_MARKS; size += direction) {
      if (!passesFailedGuard(size)) continue;
      const button = createElement("button", `${symbol.name} = ${size}`);
      button.onclick = () => setSize(symbol, size);
      return [button];
    }
    return [];
  });
}

function updateVerdict() {
  const verdict = getElement("verdict");
  verdict.className = failedGuard?.kind ?? "valid";
  if (!failedGuard) {
    const caveat = data.unchecked.length > 0 ? " The model can still fail in the ways listed under Unchecked." : "";
    const values = data.valueRanges.length > 0 ? " The elements must also be within the value ranges." : "";
    const message = createElement("span", `These sizes pass every guard.${values}${caveat}`);
    verdict.replaceChildren(createElement("b", "Valid"), message);
    return;
  }
  const candidates = inputSymbols.filter((symbol) => failedGuard.symbols.includes(symbol.name)).slice(0, 3);
  const reason = createElement("span", `Needs ${failedGuard.text}.`);
  const buttons = candidates.flatMap(createNearestSizeButtons);
  verdict.replaceChildren(createElement("b", VERDICTS[failedGuard.kind]), reason, ...buttons);
}

function updateLists() {
  const signature = document.createDocumentFragment();
  for (const [name, role, typeIndex] of [...data.inputs, ...data.outputs]) {
    const type = createElement("span", data.types[typeIndex].text);
    type.append(createElement("small", formatCurrentShape(data.types[typeIndex])));
    signature.append(createElement("span", role, "muted"), createElement("span", name), type);
  }
  getElement("signature").replaceChildren(signature);

  const guards = document.createDocumentFragment();
  let isReached = true;
  for (const guard of data.guards) {
    const [glyph, className] = guard === failedGuard ? ["✗", guard.kind] : [isReached ? "✓" : "·", "valid"];
    guards.append(
      createElement("span", glyph, className),
      createElement("span", guard.kind, "muted"),
      Object.assign(createElement("span", guard.text), { title: guard.reason }),
    );
    isReached &&= guard !== failedGuard;
  }
  getElement("guards").replaceChildren(data.guards.length > 0 ? guards : "None");
}

// Memory

let liveBytes = [];

function formatBytes(bytes) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** unit).toFixed(unit === 0 ? 0 : 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

function updateMemory() {
  const { context, setFillColour, width, height } = prepareCanvas(getElement("plot"));
  liveBytes = [];
  if (failedGuard) {
    getElement("peak").textContent = "No figures for sizes that fail a guard.";
    return;
  }
  const getBlockBytes = ({ bits, factors }) =>
    Math.ceil(factors.reduce((product, i) => product && product * formulas[i](currentScope), bits) / 8);
  const sizes = data.footprints.map((blocks) => blocks?.reduce((sum, block) => sum + getBlockBytes(block), 0) ?? NaN);
  const changes = new Float64Array(Math.max(data.steps.length, 1) + 1);
  for (const [footprint, first, last] of data.activations) {
    changes[first] += sizes[footprint] || 0;
    changes[last + 1] -= sizes[footprint] || 0;
  }
  let total = 0;
  liveBytes = changes.subarray(0, -1).map((change) => (total += change));
  const peak = liveBytes.reduce((a, b) => Math.max(a, b));
  const peakStep = liveBytes.indexOf(peak);

  const columns = Math.min(liveBytes.length, Math.ceil(width));
  const columnPeaks = new Float64Array(columns);
  const getColumn = (step) => Math.floor((step * columns) / liveBytes.length);
  liveBytes.forEach((bytes, step) => (columnPeaks[getColumn(step)] = Math.max(columnPeaks[getColumn(step)], bytes)));
  const getColumnEdge = (column) => Math.round((column * width) / columns);
  columnPeaks.forEach((bytes, column) => {
    setFillColour(column === getColumn(peakStep) ? "required" : "accent");
    const bar = Math.max((bytes / (peak || 1)) * height, 1);
    context.fillRect(getColumnEdge(column), height - bar, getColumnEdge(column + 1) - getColumnEdge(column), bar);
  });

  const caveats = [
    data.symbols.some((symbol) => "upperBound" in symbol) ? " Sizes that depend on data are at their bounds." : "",
    sizes.some(Number.isNaN) ? " Tensors of unknown size are left out." : "",
    data.uncounted > 0 ? " Tensors inside subgraphs that could not be analysed are left out." : "",
  ];
  const where = data.steps.length > 0 ? ` at ${data.steps[peakStep]}` : "";
  const amount = `${peak.toLocaleString("en")} bytes (${formatBytes(peak)})`;
  const withWeights = data.weightBytes > 0 ? ` With the weights, ${formatBytes(peak + data.weightBytes)}.` : "";
  getElement("peak").textContent = `Peak ${amount}${where}.${withWeights}${caveats.join("")}`;
}

function showHoveredStep(event) {
  const step = Math.floor(getPointerFraction(event) * liveBytes.length);
  if (step < Math.min(liveBytes.length, data.steps.length))
    getElement("hovered-step").textContent = `${data.steps[step]}: ${formatBytes(liveBytes[step])}`;
}

// The tensor table, which renders only the visible rows

const isConstant = ([, source]) => source === "Constant";
const tensors = [
  ...data.inputs,
  ...data.results.filter((row) => !isConstant(row)),
  ...data.results.filter(isConstant),
  ...data.constants,
];
let searchTexts;
let matchingTensors = tensors;

function updateTable() {
  const table = getElement("table");
  const first = Math.floor(table.scrollTop / ROW_HEIGHT);
  const rows = matchingTensors
    .slice(first, first + Math.ceil(table.clientHeight / ROW_HEIGHT) + 1)
    .map(([name, source, typeIndex]) => {
      const row = createElement("div", "", "row");
      const cells = [name, source, data.types[typeIndex].text, formatCurrentShape(data.types[typeIndex])];
      row.append(...cells.map((text) => Object.assign(createElement("span", text), { title: text })));
      return row;
    });
  Object.assign(getElement("rows").style, {
    height: `${matchingTensors.length * ROW_HEIGHT}px`,
    paddingTop: `${first * ROW_HEIGHT}px`,
  });
  getElement("rows").replaceChildren(...rows);
  getElement("matches").textContent = `${matchingTensors.length} of ${tensors.length}`;
}

function filterTensors() {
  searchTexts ??= tensors.map(([name, source, type]) => `${name} ${source} ${data.types[type].text}`.toLowerCase());
  const words = getElement("search").value.toLowerCase().split(/\s+/);
  matchingTensors = tensors.filter((_, i) => words.every((word) => searchTexts[i].includes(word)));
  getElement("table").scrollTop = 0;
  updateTable();
}

function addNotes(heading, notes) {
  if (notes.length === 0) return;
  const list = createElement("ul");
  list.append(...notes.slice(0, MAX_NOTES).map((note) => createElement("li", note)));
  if (notes.length > MAX_NOTES) list.append(createElement("li", `... and ${notes.length - MAX_NOTES} more`));
  const details = createElement("details");
  details.append(createElement("summary", `${heading} (${notes.length})`), list);
  getElement("notes").append(details);
}

// Initialization

const controls = inputSymbols.map(createControl);

function updatePage() {
  currentScope = createScope(chosenSizes);
  failedGuard = findFailedGuard(currentScope);
  controls.forEach(updateControl);
  updateVerdict();
  updateLists();
  updateMemory();
  updateTable();
}

document.title = `${data.title}: symshape report`;
getElement("title").textContent = data.title;
getElement("precision").textContent = data.precision;
for (const { box } of controls) getElement("controls").append(box);
if (controls.length === 0) getElement("controls").textContent = "Every size is fixed.";
addNotes("Long formulas", data.definitions);
addNotes("Value ranges", data.valueRanges);
addNotes("Unchecked", data.unchecked);
addNotes("Trusted", data.trusted);
addNotes("Nonportable", data.nonportable);
getElement("controls").addEventListener("scroll", () => controls.forEach(updateControl));
getElement("plot").addEventListener("pointermove", showHoveredStep);
getElement("table").addEventListener("scroll", updateTable);
getElement("search").addEventListener("input", filterTensors);
addEventListener("resize", updatePage);
updatePage();
