const form = document.querySelector("form");
const rows = [...document.querySelectorAll("[data-kinds]")];
const texts = new Map();

function filter() {
  const { kind, scenario, text } = Object.fromEntries(new FormData(form));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (row, word) => (texts.get(row) ?? texts.set(row, row.textContent.toLowerCase()).get(row)).includes(word);
  for (const row of rows) {
    row.hidden = !(
      (!kind || row.dataset.kinds.split(" ").includes(kind)) &&
      (!scenario || JSON.parse(row.dataset.scenarios).includes(scenario)) &&
      words.every((word) => has(row, word))
    );
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = !!section.querySelector("[data-kinds]") && !section.querySelector("[data-kinds]:not([hidden])");
  }
  const shown = (name) => document.querySelectorAll(`.${name}:not([hidden])`).length;
  form.querySelector("output").value =
    kind || scenario || words.length ? `Issues: ${shown("issue")}. Cases: ${shown("case")}.` : "";
}

// A link leads to its case even where that is folded or filtered away.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    form.reset();
    filter();
  }
  const row = target.closest("details");
  if (row) row.open = true;
  (row ?? target).scrollIntoView();
}

form.hidden = rows.length < 6;
form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("click", (event) => event.target.hash && reveal(event.target.hash));
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
