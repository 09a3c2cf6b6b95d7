const table = document.getElementById("rules");
const rows = Array.from(table.tBodies[0].rows);
const headings = Array.from(table.tHead.rows[0].cells);
const collator = new Intl.Collator(undefined, { numeric: true });

document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = Array.from(row.cells, (cell) => cell.textContent).slice(0, 3).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("count").textContent = `${shown} of ${rows.length} rules`;
});

function compare(one, other) {
  if (one.dataset.sort === undefined) return collator.compare(one.textContent, other.textContent);
  const [a, b] = [one, other].map((cell) => (cell.dataset.sort === "" ? -Infinity : Number(cell.dataset.sort)));
  return (a > b) - (a < b);
}

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort((one, other) => sign * compare(one.cells[column], other.cells[column]));
    rows.forEach((row) => table.tBodies[0].append(row));
  });
});
