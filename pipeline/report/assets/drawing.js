// The graph on a canvas, which can draw far more edges than a Plotly chart.
"use strict";
const network = contents.network;
const HEAD_COLOR = "#74828f";
const MAX_EDGE_COUNT = 12000; // background edges; all edges of the selected node are always drawn
const MAX_LABEL_COUNT = 34;
const MAX_ZOOM = 60; // relative to the scale that fits the whole graph
const SELECTION_MARGIN = 0.2; // of the canvas's size: a selected node nearer to an edge is centred
const HEAD_KIND = network.products ? "product" : "head";
const TAIL_KINDS = new Map([
  ["contains_ingredient", "ingredient"],
  ["active", "active ingredient"],
  ["inactive", "inactive ingredient"],
  ["package_form", "package"],
  ["dosage_form", "dosage form"],
  ["consumed_in", "route"],
]);

const nodes = network.names.map((name, n) => ({
  name,
  x: network.x[n],
  y: network.y[n],
  radius: network.radius[n],
  isHead: network.bipartite && n < network.facts.length,
  links: [],
}));
const edges = [];
network.facts.forEach((pairs, headIndex) => {
  for (let offset = 0; offset < pairs.length; offset += 2) {
    const [head, relation, tail] = [nodes[headIndex], network.relations[pairs[offset]], nodes[pairs[offset + 1]]];
    head.links.push({ relation, other: tail, incoming: false });
    tail.links.push({ relation, other: head, incoming: true });
    edges.push([head, tail]);
  }
});
for (const node of nodes) {
  const counts = new Map();
  for (const { relation } of node.links) counts.set(relation, (counts.get(relation) ?? 0) + 1);
  const [dominantRelation] = [...counts].reduce((best, next) => (next[1] > best[1] ? next : best));
  node.color = node.isHead ? HEAD_COLOR : getRelationColor(dominantRelation);
  if (network.bipartite) node.kind = node.isHead ? HEAD_KIND : (TAIL_KINDS.get(dominantRelation) ?? dominantRelation);
}
const EDGE_STEP = Math.ceil(edges.length / MAX_EDGE_COUNT);
const nodesBySize = [...nodes].sort((a, b) => b.radius - a.radius);
const clampValue = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);
const [BOUNDS_X, BOUNDS_Y] = ["x", "y"].map((axis) => [
  nodes.reduce((minimum, node) => Math.min(minimum, node[axis] - node.radius), Infinity),
  nodes.reduce((maximum, node) => Math.max(maximum, node[axis] + node.radius), -Infinity),
]);

// A node at (x, y) is drawn at (left + x * scale, top + y * scale).
class GraphCanvas {
  constructor(canvas) {
    Object.assign(this, { canvas, context: canvas.getContext("2d"), selectedNode: null, hoveredNode: null });
    this.fitViewport();
    new ResizeObserver(() => this.fitViewport()).observe(canvas);
  }

  get center() {
    return { x: this.width / 2, y: this.height / 2 };
  }

  fitViewport() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const [[left, right], [top, bottom]] = [BOUNDS_X, BOUNDS_Y];
    this.scale = this.fitScale = Math.min((this.width - 32) / (right - left), (this.height - 32) / (bottom - top), 0.5);
    this.left = (this.width - (left + right) * this.scale) / 2;
    this.top = (this.height - (top + bottom) * this.scale) / 2;
    this.panBy(0, 0);
  }

  // Move the drawing, but keep the centre of the canvas within the bounds of the graph.
  panBy(deltaX, deltaY) {
    const { center, scale } = this;
    this.left = clampValue(this.left + deltaX, center.x - BOUNDS_X[1] * scale, center.x - BOUNDS_X[0] * scale);
    this.top = clampValue(this.top + deltaY, center.y - BOUNDS_Y[1] * scale, center.y - BOUNDS_Y[0] * scale);
    this.canvas.classList.toggle("zoomed", this.isZoomed);
    this.requestDraw();
  }

  get isZoomed() {
    return this.scale > this.fitScale * 1.01;
  }

  // Scale the drawing by `factor` about the point (`x`, `y`) of the canvas.
  zoomAt(factor, { x, y }) {
    const ratio = clampValue(this.scale * factor, this.fitScale, this.fitScale * MAX_ZOOM) / this.scale;
    this.scale *= ratio;
    this.panBy((this.left - x) * (ratio - 1), (this.top - y) * (ratio - 1));
  }

  zoomAtSelection(factor) {
    const [x, y] = this.selectedNode ? this.projectNode(this.selectedNode) : Object.values(this.center);
    this.zoomAt(factor, { x, y });
    if (this.isZoomed) this.revealSelectedNode();
    else this.fitViewport();
  }

  revealSelectedNode() {
    if (!this.selectedNode) return;
    const [x, y] = this.projectNode(this.selectedNode);
    const edgeDistance = Math.min(x / this.width, 1 - x / this.width, y / this.height, 1 - y / this.height);
    if (edgeDistance < (this.isZoomed ? SELECTION_MARGIN : 0)) this.panBy(this.center.x - x, this.center.y - y);
  }

  projectNode(node) {
    return [this.left + node.x * this.scale, this.top + node.y * this.scale, Math.max(node.radius * this.scale, 0.8)];
  }

  // Return the node whose outline is nearest to `point` and within `tolerance` pixels, or null.
  findNodeAt(point, tolerance = 4) {
    let [nearestNode, minDistance] = [null, tolerance];
    for (const node of nodes) {
      const [x, y, radius] = this.projectNode(node);
      const distance = Math.hypot(x - point.x, y - point.y) - radius;
      if (distance < minDistance) [nearestNode, minDistance] = [node, distance];
    }
    return nearestNode;
  }

  hoverNode(node) {
    if (node === this.hoveredNode) return;
    this.hoveredNode = node;
    this.canvas.style.cursor = node ? "pointer" : "";
    this.requestDraw();
  }

  selectNode(node) {
    this.selectedNode = node;
    this.revealSelectedNode();
    this.requestDraw();
  }

  requestDraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.drawGraph());
  }

  drawGraph() {
    const { context, selectedNode } = this;
    [this.canvas.width, this.canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio]; // also clears it
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.lineWidth = 1 / devicePixelRatio;
    context.globalAlpha = Math.min(0.4, (selectedNode ? 2 : 4.5) / Math.sqrt(edges.length / EDGE_STEP));
    for (let n = 0; n < edges.length; n += EDGE_STEP) this.drawEdge(...edges[n], edges[n][1].color);
    context.globalAlpha = selectedNode ? 0.3 : 0.9;
    for (const node of nodesBySize) this.drawNode(node);

    const neighbors = new Set(selectedNode?.links.map((link) => link.other));
    if (selectedNode) {
      context.globalAlpha = Math.max(0.15, Math.min(0.9, 60 / neighbors.size));
      context.lineWidth = 1.3;
      for (const { relation, other } of selectedNode.links) this.drawEdge(selectedNode, other, getRelationColor(relation));
      context.globalAlpha = 1;
      for (const node of neighbors) this.drawNode(node, 2.5);
      this.drawNode(selectedNode, 7);
      context.strokeStyle = getThemeColor("text");
      context.lineWidth = 2.5;
      context.stroke();
    }
    context.globalAlpha = 1;
    const others = nodesBySize.filter((node) => !selectedNode || neighbors.has(node));
    this.drawLabels(new Set([this.hoveredNode, selectedNode, ...others].filter(Boolean)));
  }

  drawEdge(from, to, color) {
    this.context.strokeStyle = color;
    this.context.beginPath();
    this.context.moveTo(...this.projectNode(from));
    this.context.lineTo(...this.projectNode(to));
    this.context.stroke();
  }

  drawNode(node, minRadius = 0) {
    const [x, y, radius] = this.projectNode(node);
    this.context.fillStyle = node.color;
    this.context.beginPath();
    this.context.arc(x, y, Math.max(radius, minRadius), 0, 2 * Math.PI);
    this.context.fill();
  }

  // Label `candidates` in order, above or below each node, and skip a label that would overlap another.
  drawLabels(candidates) {
    const [context, occupiedBoxes] = [this.context, []];
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3.5 });
    Object.assign(context, { strokeStyle: getThemeColor("surface"), fillStyle: getThemeColor("text") });
    if (this.selectedNode) {
      const [x, y] = this.projectNode(this.selectedNode);
      occupiedBoxes.push({ x, y, halfWidth: 10 }); // no label may cover the selected node
    }
    const maxLabelCount = Math.min(MAX_LABEL_COUNT, this.width / 28);
    for (const node of candidates) {
      const [centerX, centerY, radius] = this.projectNode(node);
      if (centerX < 0 || centerX > this.width || centerY < 0 || centerY > this.height) continue;
      const size = node === this.selectedNode ? 14 : 10.5;
      context.font = `${node === this.selectedNode ? 700 : 500} ${size}px system-ui, Arial, sans-serif`;
      const isNamedByKind = node.kind && (node === this.selectedNode || node === this.hoveredNode);
      const text = truncateText(node.name, Math.min(36, Math.floor(this.width / 15))) + (isNamedByKind ? ` (${node.kind})` : "");
      const halfWidth = context.measureText(text).width / 2 + 3;
      const x = clampValue(centerX, halfWidth, this.width - halfWidth);
      const offset = Math.max(radius, node === this.selectedNode ? 10 : 0) + size * 0.7;
      const y = [centerY - offset, centerY + offset].find(
        (y) => y > size / 2 && occupiedBoxes.every((box) => Math.abs(box.x - x) > box.halfWidth + halfWidth || Math.abs(box.y - y) > 14),
      );
      if (y === undefined) continue;
      context.strokeText(text, x, y);
      context.fillText(text, x, y);
      if (occupiedBoxes.push({ x, y, halfWidth }) >= maxLabelCount) break;
    }
  }
}
