// Draws each [data-chart] from the table beside it, so that the two cannot disagree. A column is
// drawn if its heading has data-colour, and a click follows the link in the cell that it came from.

const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function draw(card, canvas) {
  const { tHead, tBodies } = card.querySelector("table");
  const rows = [...tBodies[0].rows];
  const isLines = card.dataset.chart === "lines";
  const [labelAxis, valueAxis] = card.dataset.chart === "rows" ? ["y", "x"] : ["x", "y"];
  const headings = [...tHead.rows[0].cells].filter((heading) => heading.dataset.colour);
  const cell = (row, series) => rows[row].cells[headings[series].cellIndex];

  const datasets = headings.map((heading, series) => {
    const colour = token(`--chart-${heading.dataset.colour}`);
    const isDashed = "dashed" in heading.dataset;
    const line = {
      borderWidth: 2,
      borderDash: isDashed ? [5, 3] : [],
      cubicInterpolationMode: "monotone",
      pointRadius: rows.length > 14 ? 0 : 3,
      pointHitRadius: 8,
      pointBackgroundColor: colour,
      fill: !isDashed,
      backgroundColor: `${colour}1f`,
    };
    const bar = { backgroundColor: colour, borderRadius: 2, maxBarThickness: 28 };
    return {
      label: heading.textContent,
      data: rows.map((_, row) => Number(cell(row, series).textContent.replaceAll(",", ""))),
      borderColor: colour,
      ...(isLines ? line : bar),
    };
  });

  function linkAt(event, chart) {
    const [hit] = chart.getElementsAtEventForMode(event, "nearest", { intersect: true }, false);
    return hit && cell(hit.index, hit.datasetIndex).querySelector("a");
  }

  return new Chart(canvas, {
    type: isLines ? "line" : "bar",
    data: { labels: rows.map((row) => row.cells[0].textContent), datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: labelAxis,
      interaction: { mode: "index", axis: labelAxis, intersect: false },
      onClick: (event, _, chart) => linkAt(event, chart)?.click(),
      onHover: (event, _, chart) => (canvas.style.cursor = linkAt(event, chart) ? "pointer" : ""),
      scales: {
        [labelAxis]: {
          stacked: !isLines,
          offset: !isLines || rows.length === 1,
          grid: { display: false },
          border: { color: token("--line-strong") },
          ticks: { maxRotation: 0, autoSkipPadding: labelAxis === "x" ? 20 : 0 },
        },
        [valueAxis]: {
          stacked: !isLines,
          beginAtZero: true,
          grid: { color: token("--line"), drawTicks: false },
          border: { display: false },
          ticks: { precision: 0, maxTicksLimit: 5, padding: 6 },
        },
      },
      plugins: {
        legend: { align: "end", labels: { boxWidth: isLines ? 18 : 9, boxHeight: isLines ? 0 : 9 } },
      },
    },
  });
}

function drawAll() {
  Chart.defaults.color = token("--muted");
  Chart.defaults.font.family = token("--font");
  Chart.defaults.font.size = 11;
  for (const canvas of document.querySelectorAll("[data-chart] canvas")) {
    Chart.getChart(canvas)?.destroy();
    draw(canvas.closest("[data-chart]"), canvas);
  }
}

document.fonts.ready.then(drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
document.addEventListener("htmx:afterSettle", ({ target }) => target.querySelector("[data-chart]") && drawAll());
