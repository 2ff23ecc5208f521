// Pointer, wheel and keyboard input of the graph.
const MAX_CLICK_DISTANCE = 6;
const KEY_PAN_DISTANCE = 60;
const ZOOM_FACTOR = 1.5;

// Return the midpoint of one or two `points`, and the distance between two.
function measurePoints(points) {
  const [first, second = first] = points.values();
  return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, spread: Math.hypot(first.x - second.x, first.y - second.y) };
}

function bindGestures(graph, onSelect) {
  const { canvas } = graph;
  const activePoints = new Map(); // by pointer id
  let dragDistance = 0;
  const locateEvent = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    dragDistance = activePoints.size ? Infinity : 0; // a pinch is never a click
    activePoints.set(event.pointerId, locateEvent(event));
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!activePoints.has(event.pointerId)) return graph.hoverNode(graph.findNodeAt(locateEvent(event)));
    const previous = measurePoints(activePoints);
    const current = measurePoints(activePoints.set(event.pointerId, locateEvent(event)));
    dragDistance += Math.hypot(current.x - previous.x, current.y - previous.y);
    graph.panBy(current.x - previous.x, current.y - previous.y);
    if (previous.spread) graph.zoomAt(current.spread / previous.spread, current);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => activePoints.delete(event.pointerId);
  canvas.onpointerleave = () => graph.hoverNode(null);
  canvas.onclick = (event) => {
    const tolerance = event.pointerType === "touch" ? 16 : 4;
    if (dragDistance < MAX_CLICK_DISTANCE) onSelect(graph.findNodeAt(locateEvent(event), tolerance));
  };
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    graph.zoomAt(event.deltaY < 0 ? 1.2 : 1 / 1.2, locateEvent(event));
  };

  const keyActions = {
    ArrowLeft: () => graph.panBy(KEY_PAN_DISTANCE, 0),
    ArrowRight: () => graph.panBy(-KEY_PAN_DISTANCE, 0),
    ArrowUp: () => graph.panBy(0, KEY_PAN_DISTANCE),
    ArrowDown: () => graph.panBy(0, -KEY_PAN_DISTANCE),
    "+": () => graph.zoomAtSelection(ZOOM_FACTOR),
    "=": () => graph.zoomAtSelection(ZOOM_FACTOR),
    "-": () => graph.zoomAtSelection(1 / ZOOM_FACTOR),
    0: () => graph.fitViewport(),
    Enter: () => onSelect(graph.findNodeAt(graph.center, Infinity)),
    Escape: () => onSelect(null),
  };
  canvas.parentElement.onkeydown = (event) => {
    const isButtonPress = event.key === "Enter" && event.target !== canvas;
    if (!keyActions[event.key] || isButtonPress || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keyActions[event.key]();
  };
  getElement("zoom-in").onclick = keyActions["+"];
  getElement("zoom-out").onclick = keyActions["-"];
  getElement("zoom-reset").onclick = keyActions[0];
}
