// The charts. Each builder returns Plotly's traces and layout for one element.
"use strict";
// Plotly interprets HTML tags in any text.
const escapeHtml = (name) => name.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const buildAxis = (overrides) => ({ gridcolor: getThemeColor("surface-muted"), zeroline: false, fixedrange: true, automargin: true, ...overrides });
const MIN_QUERY_COUNT = 30;
const PATTERNS = ["", "/", ".", "x"]; // for several runs of one model

function buildBreakdown({ index, key }, width) {
  const [{ rows, groups }, metric] = [contents.comparisons[index], getElement("metric")];
  const traces = rows.filter((row) => row[key]).map((row, n, all) => {
    const estimates = row[key].map((group) => group[metric.value]);
    const duplicateIndex = all.slice(0, n).filter((other) => other.model === row.model).length;
    return {
      type: "bar",
      name: escapeHtml(row.name),
      y: estimates.map(([value]) => value),
      marker: {
        color: getModelColor(row.model),
        opacity: groups[key].map(([, queries]) => (queries < MIN_QUERY_COUNT ? 0.35 : 1)),
        pattern: { shape: PATTERNS[duplicateIndex % PATTERNS.length] },
      },
      error_y: {
        array: estimates.map(([value, , high]) => high - value),
        arrayminus: estimates.map(([value, low]) => value - low),
        color: getThemeColor("text"),
        thickness: 1,
        width: 0,
      },
      customdata: estimates,
      hovertemplate: "%{y:.3f} (%{customdata[1]:.3f} to %{customdata[2]:.3f})",
    };
  });
  const maxLength = Math.max(Math.floor((width - 50) / groups[key].length / 7), 4);
  const ticktext = groups[key].map(([name, queries]) => {
    const lines = name.length > maxLength ? name.split(/[_/ ](?=[^_/ ]*$)/) : [name];
    const labelLines = lines.map((line) => escapeHtml(line.length > maxLength ? `…${line.slice(1 - maxLength)}` : line));
    return [...labelLines, `n = ${queries.toLocaleString("en")}`].join("<br>");
  });
  const range = metric.value === "mean_rank" ? { rangemode: "tozero" } : { range: [0, 1.02] };
  return [traces, {
    bargap: 0.25,
    xaxis: buildAxis({ tickvals: [...ticktext.keys()], ticktext, tickangle: 0, showgrid: false }),
    yaxis: buildAxis({ title: { text: metric.selectedOptions[0].text, standoff: 6 }, ...range }),
  }];
}

function buildProjection({ index }) {
  const points = contents.projections[index];
  const visibleIndices = [...points.x.keys()].filter((n) => points.degree[n] <= Number(getElement("rarity").value));
  const formatTriple = (n) => ["head", "relation", "tail"].map((part) => escapeHtml(truncateText(points[part][n], 40)));
  const trace = {
    mode: "markers",
    x: visibleIndices.map((n) => points.x[n]),
    y: visibleIndices.map((n) => points.y[n]),
    text: visibleIndices.map((n) => formatTriple(n).join("<br>")),
    hoverinfo: "text",
    marker: { size: 6, opacity: 0.8, color: visibleIndices.map((n) => getRelationColor(points.relation[n])) },
  };
  const buildHiddenAxis = (values) => buildAxis({ visible: false, range: [Math.min(...values) - 0.06, Math.max(...values) + 0.06] });
  const annotations = visibleIndices.length ? [] : [{ text: "No test triple has so rare a head.", showarrow: false, xref: "paper", yref: "paper" }];
  return [[trace], { xaxis: buildHiddenAxis(points.x), yaxis: buildHiddenAxis(points.y), annotations }];
}

function buildCurve({ index }) {
  const { loss, validation, best_epoch, best_metric, model, metric_name } = contents.curves[index];
  const color = getModelColor(model);
  const traces = [
    { ...loss, name: "loss", yaxis: "y2", mode: "lines", line: { color: GREY, width: 1.5, dash: "dot" } },
    { ...validation, name: escapeHtml(metric_name), mode: "lines", line: { color, width: 2 } },
    { x: [best_epoch], y: [best_metric], name: "kept", mode: "markers", marker: { color, size: 9, symbol: "circle-open", line: { width: 2 } } },
  ];
  return [traces, {
    xaxis: buildAxis({ title: { text: "epoch", standoff: 4 }, showgrid: false, ...(loss.x.length < 8 && { dtick: 1 }) }),
    yaxis: buildAxis({ tickfont: { color }, nticks: 5 }),
    yaxis2: buildAxis({ overlaying: "y", side: "right", showgrid: false, tickmode: "auto", nticks: 5 }),
  }];
}

const CHART_BUILDERS = { breakdown: buildBreakdown, projection: buildProjection, curve: buildCurve };

function plotChart(container) {
  const [traces, layout] = CHART_BUILDERS[container.dataset.chart](container.dataset, container.clientWidth);
  const sharedLayout = {
    font: { family: getComputedStyle(container).fontFamily, size: 11, color: getThemeColor("muted") },
    margin: { t: 6, r: 4, b: 4, l: 4 },
    hoverlabel: { namelength: -1 },
    showlegend: false,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
  };
  return Plotly.react(container, traces, { ...sharedLayout, ...layout }, { displayModeBar: false, responsive: true });
}

// Yield to the event loop between charts, so that the page stays responsive.
async function plotCharts(selector) {
  for (const container of document.querySelectorAll(selector)) {
    await new Promise((resolve) => setTimeout(resolve));
    await plotChart(container);
  }
}

darkScheme.addEventListener("change", () => plotCharts(".chart"));
getElement("metric")?.addEventListener("change", () => plotCharts(".breakdown"));
getElement("rarity")?.addEventListener("change", () => plotCharts(".projection"));
if (contents.projections.length) addLegend(getElement("vector-legend"), [...new Set(contents.projections.flatMap((projection) => projection.relation))].sort());
plotCharts(".chart").then(() => document.body.classList.add("drawn"));
