const narrow = matchMedia("(max-width: 700px)");

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const cell = (row) => row.cells[header.cellIndex];
  const value = (row) => Number(cell(row).dataset.value ?? -Number.MAX_VALUE);
  const order = header.classList.contains("number")
    ? (a, b) => value(a) - value(b)
    : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => sign * order(a, b)));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
}

function readControls(study) {
  const signals = (selector) => [...study.querySelectorAll(selector)].map((select) => [select.dataset.signal, select.value]);
  const raw = [...study.querySelectorAll(".weight")].map((slider) => slider.valueAsNumber);
  const total = raw[0] + raw[1] + raw[2];
  const { cost, entrant } = Object.fromEntries(signals("select"));
  const weights = raw.map((weight) => (total ? weight / total : 1 / 3));
  return { cost, entrant: Number(entrant), filters: signals(".filter"), weights };
}

/** Each of `plans` is a point of the Pareto chart with its `row` of the table. Return how many are shown. */
function showPlans(study, plans, { cost, filters }) {
  const shown = plans.filter((plan) => filters.every(([name, value]) => value === "all" || plan[name] === value));
  const beats = (a, b) => a[cost] <= b[cost] && a.top1 >= b.top1 && (a[cost] < b[cost] || a.top1 > b.top1);
  const table = study.querySelector(".plans table");
  const pareto = [...table.rows[0].cells].findIndex((header) => header.textContent === "Pareto");
  for (const plan of plans) {
    plan.row.hidden = !shown.includes(plan);
    plan.row.cells[pareto].textContent = shown.some((other) => beats(other, plan)) ? "" : "yes";
  }
  if (!table.querySelector("[aria-sort]")) {
    table.tBodies[0].append(...[...plans].sort((a, b) => a[cost] - b[cost]).map(({ row }) => row));
  }
  study.querySelector(".shown").textContent = `${shown.length} of ${plans.length} plans`;
  study.querySelector("[data-figure=pareto]").classList.toggle("empty", !shown.length);
  return shown.length;
}

function showWinner(study, entrants, weights) {
  study.querySelectorAll("output").forEach((output, index) => (output.value = weights[index].toFixed(2)));
  const merits = entrants.map(({ logs }) => weights.reduce((sum, weight, index) => sum + weight * logs[index], 0));
  const winners = entrants.filter((_, index) => merits[index] >= Math.max(...merits) - 1e-12);
  study.querySelector(".winner").textContent = winners.map(({ label }) => label).join(" = ");
}

function setUp(study) {
  const { figures, entrants } = JSON.parse(study.querySelector("script").textContent);
  const rows = study.querySelectorAll(".plans tbody tr");
  const plans = figures.pareto.data.values.map((point, index) => ({ ...point, row: rows[index] }));
  for (const plan of plans) plan.row.classList.toggle("recommended", plan.recommended);
  const options = { mode: "vega-lite", actions: false, renderer: "svg", tooltip: () => {} };
  const charts = [...study.querySelectorAll("[data-figure]")].map((place) => {
    return { place, embedded: vegaEmbed(place, figures[place.dataset.figure], options), drawnWith: "" };
  });

  /** All that is shown follows from the controls as they are now, whoever set them. */
  async function update() {
    for (const chart of charts) chart.view ??= (await chart.embedded).view;
    const controls = readControls(study);
    const [a, t, p] = controls.weights;
    const signals = { merit: { a, t, p }, best: { a, t, p }, worst: { a, t, p }, value: { entrant: controls.entrant } };
    // With no points the chart would have no axes, so it is hidden as it is.
    if (showPlans(study, plans, controls)) signals.pareto = { cost: controls.cost, ...Object.fromEntries(controls.filters) };
    charts.forEach(async (chart) => {
      const wanted = { narrow: narrow.matches, ...signals[chart.place.dataset.figure] };
      if (chart.drawnWith === JSON.stringify(wanted)) return;
      chart.drawnWith = JSON.stringify(wanted);
      for (const [name, value] of Object.entries(wanted)) chart.view.signal(name, value);
      await chart.view.resize().runAsync();
      setTabStop(chart.place);
    });
    showWinner(study, entrants, controls.weights);
    showTooltip(null);
  }

  for (const button of study.querySelectorAll(".scenario")) {
    button.onclick = () => {
      const weights = JSON.parse(button.dataset.weights);
      study.querySelectorAll(".weight").forEach((slider, index) => (slider.value = weights[index]));
      update();
    };
  }
  study.addEventListener("input", update);
  narrow.addEventListener("change", update);
  // On going Back, the browser restores the controls before this event.
  addEventListener("pageshow", update);
}

for (const header of document.querySelectorAll("thead th")) header.onclick = () => sortBy(header);
document.querySelectorAll(".study").forEach(setUp);
