function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const cell = (row) => row.cells[header.cellIndex];
  const value = (row) => Number(cell(row).dataset.value ?? -Number.MAX_VALUE);
  const order = header.classList.contains("number")
    ? (a, b) => value(a) - value(b)
    : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent);
  body.append(...[...body.rows].sort((a, b) => sign * order(a, b)));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
}

async function showStudy(study) {
  const { figures, entrants } = JSON.parse(study.querySelector("script").textContent);
  const views = {};
  for (const place of study.querySelectorAll("[data-figure]")) {
    const key = place.dataset.figure;
    views[key] = (await vegaEmbed(place, figures[key], { mode: "vega-lite", actions: false, renderer: "svg" })).view;
  }

  for (const select of study.querySelectorAll("select")) {
    const { chart, signal } = select.dataset;
    select.onchange = () => views[chart].signal(signal, signal === "entrant" ? +select.value : select.value).runAsync();
  }

  const sliders = [...study.querySelectorAll(".weight")];
  function reweigh() {
    const total = sliders.reduce((sum, slider) => sum + slider.valueAsNumber, 0);
    const [a, t, p] = sliders.map((slider) => (total ? slider.valueAsNumber / total : 1 / 3));
    [a, t, p].forEach((weight, index) => (sliders[index].nextElementSibling.value = weight.toFixed(2)));
    for (const key of ["merit", "best", "worst"]) views[key].signal("a", a).signal("t", t).signal("p", p).runAsync();
    const merits = entrants.map(({ logs }) => a * logs[0] + t * logs[1] + p * logs[2]);
    const winners = entrants.filter((_, index) => merits[index] >= Math.max(...merits) - 1e-12);
    study.querySelector(".winner").textContent = winners.map(({ label }) => label).join(" = ");
  }
  for (const slider of sliders) slider.oninput = reweigh;
  for (const button of study.querySelectorAll(".scenario")) {
    button.onclick = () => {
      JSON.parse(button.dataset.weights).forEach((weight, index) => (sliders[index].value = weight));
      reweigh();
    };
  }
  reweigh();
}

for (const header of document.querySelectorAll("th")) header.onclick = () => sortBy(header);
document.querySelectorAll(".study").forEach(showStudy);
