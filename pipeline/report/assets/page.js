// Shared by the graph and the charts. Names are inserted only as text nodes.
"use strict";
const contents = JSON.parse(document.getElementById("contents").textContent);
const getElement = (id) => document.getElementById(id);
const truncateText = (name, maxLength) => (name.length > maxLength ? `${name.slice(0, maxLength - 1)}…` : name);
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const getThemeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const GREY = "#9aa6b2";
const PALETTE = ["#1f7fc4", "#e8890c", "#12a07a", "#c9519c", "#7a5fd0", "#d1493f", "#8a7a12", "#45b8d8"];
// Plug-ins and other tools take the colours after the built-in models'. The baseline is grey.
const MODELS = [
  ...new Set(["precedent", "transe", "gru", "hybrid", "complex", "ntn", ...contents.comparisons.flatMap(({ rows }) => rows.map((row) => row.model))]),
].filter((model) => model !== "frequency");
const getModelColor = (model) => PALETTE[MODELS.indexOf(model)] ?? GREY;

// A relation has one colour throughout. Relations beyond the palette's length are grey.
const COLORED_RELATIONS = [
  ...new Set([...(contents.network?.relations.slice(0, 5) ?? []), ...contents.projections.flatMap((projection) => projection.relation)]),
];
const getRelationColor = (relation) => PALETTE[COLORED_RELATIONS.indexOf(relation)] ?? GREY;

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createSwatch(color) {
  const element = createElement("i", { className: "swatch" });
  element.style.background = color;
  return element;
}

function addLegend(list, relations) {
  const coloredRelations = relations.filter((relation) => getRelationColor(relation) !== GREY);
  for (const name of coloredRelations) list.append(createElement("li", {}, createSwatch(getRelationColor(name)), name));
  if (coloredRelations.length < relations.length) list.append(createElement("li", {}, createSwatch(GREY), "other relations"));
}

for (const swatch of document.querySelectorAll("[data-model]")) {
  swatch.style.background = getModelColor(swatch.dataset.model);
}

// The history entry stores the menus and the selected node. A browser restores form controls without running
// their handlers, so the menus disable that with autocomplete="off".
const viewState = { ...history.state };
const saveViewState = (changes) => history.replaceState(Object.assign(viewState, changes), "");
addEventListener("hashchange", () => saveViewState({}));
for (const menu of document.querySelectorAll("select")) {
  if ([...menu.options].some((option) => option.value === viewState[menu.id])) menu.value = viewState[menu.id];
  menu.addEventListener("change", () => saveViewState({ [menu.id]: menu.value }));
}

const exampleRun = getElement("example-run");
if (exampleRun) {
  exampleRun.onchange = () =>
    document.querySelectorAll(".example").forEach((card, index) => (card.hidden = index !== exampleRun.selectedIndex));
  exampleRun.onchange();
}

// `pipeline serve` has this page at /report, and its product search at the root.
if (location.protocol.startsWith("http") && location.pathname === "/report") {
  for (const element of document.querySelectorAll(".server-link")) element.replaceWith(createElement("a", { href: "/" }, element.cloneNode(true)));
}
