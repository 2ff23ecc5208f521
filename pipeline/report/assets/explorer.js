// The panel beside the graph: the search results, and the facts of the selected node.
const INITIAL_MATCH_COUNT = 20;
const INITIAL_INCOMING_COUNT = 60; // outgoing facts are always listed in full
const PAGE_SIZE = 500;
const graphCanvas = new GraphCanvas(getElement("canvas"));
const formatNumber = (number) => number.toLocaleString("en");
const createCaption = (text) => createElement("p", { className: "small" }, text);
const createKindBadge = (node) => (node.kind ? [" ", createElement("span", { className: "badge kind" }, node.kind)] : []);
const createFactButton = (node) => createElement("button", { onclick: () => openNode(node) }, node.name);

function createMatchButton(node) {
  const onclick = () => {
    selectNode(node);
    revealSelection();
  };
  return createElement("button", { onclick }, node.name, ...createKindBadge(node));
}

// Return the buttons of the first `initialCount` of `items`, followed by a button that appends the next page.
function createPagedButtons(items, createButton, initialCount) {
  const buttons = items.slice(0, initialCount).map(createButton);
  const remainingItems = items.slice(initialCount);
  if (!remainingItems.length) return buttons;
  const onclick = ({ currentTarget }) => {
    const nextButtons = createPagedButtons(remainingItems, createButton, PAGE_SIZE);
    currentTarget.replaceWith(...nextButtons);
    nextButtons[0].focus();
  };
  const count = formatNumber(remainingItems.length);
  const text = remainingItems.length > PAGE_SIZE ? `Show ${PAGE_SIZE} of ${count} more` : `Show ${count} more`;
  return [...buttons, createElement("button", { className: "more", onclick }, text)];
}

function selectNode(node) {
  graphCanvas.selectNode(node);
  getElement("facts").replaceChildren(...(node ? describeNode(node) : createEmptyState()));
  getElement("facts").scrollTop = 0;
  const nodeIndex = nodes.indexOf(node);
  if (nodeIndex !== viewState.nodeIndex) saveViewState({ nodeIndex }); // browsers limit the rate of history updates
}

// Scroll the heading of the facts into view, with the graph if both fit. The heading takes the focus from a removed button.
function revealSelection() {
  const heading = document.querySelector("#facts h3");
  getElement("canvas").scrollIntoView({ block: "nearest" });
  heading.scrollIntoView({ block: "nearest" });
  heading.focus({ preventScroll: true });
}

function clearSearch() {
  getElement("search").value = "";
  getElement("matches").replaceChildren();
}

function openNode(node) {
  clearSearch();
  selectNode(node);
  revealSelection();
}

function describeNode(node) {
  const origin = network.invented ? "in the invented sample" : network.products ? "stated by labels" : "in the dataset";
  const caption = createCaption(`${formatNumber(node.links.length)} fact${node.links.length === 1 ? "" : "s"} ${origin}`);
  caption.prepend(...createKindBadge(node), " ");
  const parts = [createElement("h3", { tabIndex: -1 }, node.name), caption];
  for (const incoming of [false, true]) {
    for (const relation of network.relations) {
      const neighbors = node.links.filter((link) => link.relation === relation && link.incoming === incoming).map((link) => link.other);
      if (!neighbors.length) continue;
      const title = incoming ? `${network.products ? "Products" : "Heads"} with this as ${relation}` : relation;
      const count = createElement("span", { className: "small" }, formatNumber(neighbors.length));
      parts.push(createElement("h4", {}, createSwatch(getRelationColor(relation)), title, count));
      parts.push(createElement("div", {}, ...createPagedButtons(neighbors, createFactButton, incoming ? INITIAL_INCOMING_COUNT : Infinity)));
    }
  }
  return parts;
}

function createEmptyState() {
  const heads = nodes.slice(0, network.facts.length);
  const sampleHeads = heads.filter((_, index) => index % Math.ceil(heads.length / 12) === 0);
  return [createCaption("Search, or choose a node, to see its facts. For example:"), ...sampleHeads.map(createFactButton)];
}

getElement("search").oninput = ({ target }) => {
  const matches = target.value.trim() ? searchNodes(target.value) : [];
  const truncationNote = network.counts.heads < network.totals.heads ? " It may be among those left out of this page." : "";
  const matchList = getElement("matches");
  matchList.replaceChildren();
  matchList.scrollTop = 0;
  if (target.value.trim() && !matches.length) matchList.append(createCaption(`No name has those words.${truncationNote}`));
  if (matches.length > 1) {
    matchList.append(createCaption(`${formatNumber(matches.length)} matches:`), ...createPagedButtons(matches, createMatchButton, INITIAL_MATCH_COUNT));
  }
  selectNode(matches[0] ?? null);
  (document.querySelector("#facts h3") ?? matchList).scrollIntoView({ block: "nearest" });
};
bindGestures(graphCanvas, (node) => {
  clearSearch();
  selectNode(node);
  document.querySelector("#facts h3")?.scrollIntoView({ block: "nearest" });
});
darkScheme.addEventListener("change", () => graphCanvas.requestDraw());
if (network.bipartite) getElement("legend").append(createElement("li", {}, createSwatch(HEAD_COLOR), HEAD_KIND));
addLegend(getElement("legend"), network.relations);
if (EDGE_STEP > 1) getElement("legend").append(createElement("li", {}, `1 edge in ${EDGE_STEP} is drawn, and all of a chosen node’s`));
selectNode(nodes[viewState.nodeIndex] ?? null);
