const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = document.querySelector("form");
const fields = all("[name]", form);
const folds = all("details");
const outsideNote = document.querySelector(".outside");
const texts = new Map();

function rowAt(hash) {
  const target = document.getElementById(hash.slice(1));
  return target?.closest("details") ?? target;
}

function textOf(element) {
  if (!texts.has(element)) texts.set(element, `${element.title} ${element.textContent}`.toLowerCase());
  return texts.get(element);
}

// `linked` is the row that a link led to. It is shown whatever the filter says, with a note.
function filter(linked) {
  const { kind, scenario, text } = Object.fromEntries(new FormData(form));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const isFiltered = Boolean(kind || scenario || words.length);
  const fits = (element, scenarios, parts) =>
    (!kind || (element.dataset.kinds ?? "").split(" ").includes(kind)) &&
    (!scenario || JSON.parse(scenarios).includes(scenario)) &&
    words.every((word) => parts.some((part) => part && textOf(part).includes(word)));
  const share = (elements) => `${elements.filter((each) => !each.hidden).length} of ${elements.length}`;

  for (const row of all(".issue, .case")) row.hidden = !fits(row, row.dataset.scenarios, [row]);
  for (const row of all(".scenario")) {
    const cells = all(".mark", row);
    for (const cell of cells) cell.hidden = !fits(cell, row.dataset.scenarios, [cell, rowAt(cell.hash)]);
    row.hidden = cells.every((cell) => cell.hidden);
    const tally = row.querySelector(".tally");
    tally.dataset.whole ??= tally.textContent;
    tally.textContent = isFiltered ? `${share(all("summary .mark", row))} shown` : tally.dataset.whole;
  }
  const counts = `Issues: ${share(all(".issue"))}. Cases: ${share(all(".scenario > summary .mark"))}.`;
  form.querySelector("output").value = isFiltered ? counts : "";
  form.querySelector("button").hidden = !isFiltered;
  form.hidden = !isFiltered && all("[data-scenarios]").length < 6;

  outsideNote.hidden = !linked?.matches("details[hidden]");
  if (!outsideNote.hidden) {
    linked.hidden = false;
    linked.before(outsideNote);
  }
  for (const section of all("section:has(> details)")) section.hidden = !section.querySelector(":scope > details:not([hidden])");
}

// The address holds the filter and the linked row. Its entry in the history holds the open rows and the reader's
// place, since after Back a browser would close the rows, or scroll to the linked one.
function remember(address = location.href) {
  const state = { open: folds.flatMap((fold, index) => (fold.open ? [index] : [])), top: scrollY };
  const isNew = address !== location.href || JSON.stringify(state) !== JSON.stringify(history.state);
  if (isNew) history.replaceState(state, "", address);
}

// Browsers limit how often a page may write to the history.
let pending;
function rememberSoon() {
  clearTimeout(pending);
  pending = setTimeout(remember, 200);
}

function followAddress() {
  const query = new URLSearchParams(location.search);
  for (const field of fields) {
    field.value = query.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.value = ""; // The address is from a run that had other choices.
  }
  const linked = rowAt(location.hash);
  filter(linked);
  document.querySelector(".linked")?.classList.remove("linked");
  linked?.classList.add("linked");
  if (history.state) {
    const open = new Set(history.state.open);
    folds.forEach((fold, index) => (fold.open = open.has(index)));
    scrollTo(0, history.state.top);
  } else if (linked) {
    linked.open = true;
    (outsideNote.hidden ? linked : outsideNote).scrollIntoView();
    linked.querySelector("summary")?.focus({ preventScroll: true });
  }
  remember();
}

function followForm() {
  filter();
  const address = new URL(location);
  for (const { name, value } of fields) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  if (rowAt(address.hash)?.hidden) address.hash = "";
  remember(address.href);
}

// A page that is served over plain HTTP has no clipboard, so the text is then left selected.
async function copy(button) {
  const text = button.previousElementSibling;
  for (const other of all(".copy")) other.textContent = "Copy";
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text);
    button.textContent = "Selected: press Ctrl+C or ⌘C";
  }
}

addEventListener("click", (event) => {
  if (event.target.matches(".copy")) copy(event.target);
  remember();
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history[link.hash === location.hash ? "replaceState" : "pushState"](null, "", link.href);
  followAddress();
});
addEventListener("popstate", followAddress);
addEventListener("toggle", rememberSoon, true);
addEventListener("scroll", rememberSoon);
form.addEventListener("input", followForm);
form.addEventListener("change", followForm);
form.addEventListener("submit", (event) => event.preventDefault());
form.querySelector("button").addEventListener("click", () => {
  for (const field of fields) field.value = "";
  followForm();
});
for (const button of all(".copy")) button.hidden = false;
history.scrollRestoration = "manual";
followAddress();
