// One tooltip for the mouse, touch and the keyboard. Vega's own serves only the mouse.
const REACH_PX = 24;
const MARGIN_PX = 8;
const tooltip = document.getElementById("tooltip");

/** Vega keeps a mark's values on its element. */
const tooltipOf = (element) => element.__data__?.tooltip;
const marksIn = (chart, kinds) => [...chart.querySelectorAll(`.role-mark:is(${kinds}) > path`)].filter(tooltipOf);

/** Show the tooltip below the mark, or wherever else it fits on the screen. With no mark, hide it. */
function showTooltip(mark) {
  tooltip.hidden = !mark;
  if (!mark) return;
  const values = tooltipOf(mark);
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const rows = typeof values === "object" ? Object.entries(values) : [["", values]];
  tooltip.replaceChildren(...rows.flatMap(([name, value]) => [cell("dt", name), cell("dd", value)]));
  const box = mark.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const within = (start, room) => Math.max(Math.min(start, room - MARGIN_PX), MARGIN_PX);
  const below = box.bottom + MARGIN_PX;
  const top = below + height + MARGIN_PX > clientHeight ? box.top - MARGIN_PX - height : below;
  tooltip.style.left = `${scrollX + within(box.left + (box.width - width) / 2, clientWidth - width)}px`;
  tooltip.style.top = `${scrollY + within(top, clientHeight - height)}px`;
}

/** Points are smaller than a finger and may cover each other, so the nearest one counts. */
function markAt({ target, clientX, clientY }) {
  const chart = target.closest("[data-figure]");
  let [nearest, least] = [tooltipOf(target) ? target : null, REACH_PX];
  for (const mark of chart ? marksIn(chart, ".mark-symbol") : []) {
    const { x, y, width, height } = mark.getBoundingClientRect();
    const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
    if (distance < least) [nearest, least] = [mark, distance];
  }
  return nearest;
}

function marksInOrder(chart) {
  const boxes = marksIn(chart, ".mark-symbol, .mark-rect").map((mark) => [mark, mark.getBoundingClientRect()]);
  return boxes.sort(([, a], [, b]) => Math.round(a.x - b.x) || a.y - b.y).map(([mark]) => mark);
}

/** Tab stops at one mark of a chart, and the arrow keys go on from there. */
function setTabStop(chart, stop) {
  const marks = marksInOrder(chart);
  for (const mark of marks) mark.tabIndex = mark === (stop ?? marks[0]) ? 0 : -1;
}

document.addEventListener("pointermove", (event) => event.pointerType === "touch" || showTooltip(markAt(event)));
document.addEventListener("pointerup", (event) => showTooltip(markAt(event)));
document.addEventListener("focusin", ({ target }) => {
  // The browser scrolls to the focused mark after this event.
  if (target.matches(":focus-visible")) requestAnimationFrame(() => showTooltip(tooltipOf(target) && target));
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") showTooltip(null);
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step || event.altKey || !tooltipOf(event.target)) return;
  event.preventDefault();
  const chart = event.target.closest("[data-figure]");
  const marks = marksInOrder(chart);
  const next = marks.at((marks.indexOf(event.target) + step) % marks.length);
  setTabStop(chart, next);
  next.focus();
});
