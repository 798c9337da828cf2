// Search, sorting, filters and CSV files for a report's lists. Upstream text reaches the page only as text nodes.

const MORE_ROWS = 100;
const KIND_OF_CHANGE = "Kind of change";
const WITH_A_FILTER = [
  "Severity", "Kind", "Change", "Visible to", "From", "To", "Why", "Cause", "Outcome", "State",
  "Problem", "Mend", "Repair", "New", "Visibility", "Text",
];
const MAX_CHOICES = 200;
const SEARCH_DELAY_MS = 120;

const count = (number) => number.toLocaleString("en-CA");
const collator = new Intl.Collator("en-CA", { numeric: true, sensitivity: "base" });
const isNumberOrBlank = (cell) => typeof cell === "number" || cell === null || cell === "";
// JupyterLab shows the page in a sandbox, where a browser drops every download without a word.
const canDownload = self === top && (origin !== "null" || location.protocol === "file:");

// Text as a search compares it: without case, accents, quotes, the escapes before quotes, or the brackets of a diff.
const folded = (text) =>
  text.replace(/⟦[+-]|[⟧'"`´‘’‚“”„«»ʼ\\]/g, "").normalize("NFKD").replace(/[\u0300-\u036f]/g, "")
    .replace(/\p{Pd}/gu, "-").toLowerCase();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (words, onclick) => element("button", { type: "button", onclick }, words);

// Cells. ops/reports/formatting.py does the same for the rows that are printed.

function readable(cell) {
  if (cell === null) return "unknown";
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  return typeof cell === "number" ? count(cell) : cell;
}

function asDifference(line) {
  const [, path, values] = line.match(/^([^\s:]+): (.*)$/s) ?? [];
  if (!path) return [line];
  const field = [element("b", {}, path), ": "];
  if (values.includes("⟦")) {
    const mark = (piece) => element(piece[0] === "-" ? "del" : "ins", { className: "words" }, piece.slice(1));
    return [...field, ...values.split(/⟦([+-][^⟧]*)⟧/).map((piece, n) => (n % 2 ? mark(piece) : piece))];
  }
  const [, before, after] = values.match(/^((?:"(?:[^"\\]|\\.)*"|[^"→])*) → (.*)$/s) ?? [];
  return after ? [...field, element("del", {}, before), " → ", element("ins", {}, after)] : [line];
}

function compare(one, other) {
  if (typeof one === "number" && typeof other === "number") return one - other;
  return collator.compare(String(one ?? ""), String(other ?? ""));
}

// A spreadsheet would run text that starts like a formula.
function csvCell(cell) {
  if (typeof cell !== "string") return String(cell ?? "");
  const inert = /^'*\s*[=+@-]/.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

class List {
  terms = [];
  where = {}; // by column, the values of which a row must have one
  sorted = null;

  constructor({ unshown, rows, projectNames, rarity, ...description }) {
    Object.assign(this, description);
    const { columns } = description;
    this.projectNames = new Map(Object.entries(projectNames));
    const change = columns.indexOf(KIND_OF_CHANGE);
    this.rows = change < 0 ? rows : rows.sort((one, other) => rarity[one[change]] - rarity[other[change]]);
    this.places = [...columns.keys()].filter((place) => !unshown.includes(columns[place]));
    this.isNumeric = columns.map((_, place) => rows.every((row) => isNumberOrBlank(row[place])));
    this.build();
    this.update();
  }

  build() {
    this.filters = this.rows.length > 5 ? this.columns.flatMap((column) => this.filterFor(column)) : [];
    this.headings = this.places.map((place) => {
      const className = this.isNumeric[place] ? "number" : "";
      return element("th", { scope: "col", className }, button(this.columns[place], () => this.sortBy(place)));
    });
    this.body = element("tbody");
    this.status = element("span", { className: "soft", ariaLive: "polite" });
    this.more = button("Show more", () => this.showMore());
    this.clear = button("Clear the filter", () => this.open({}));
    this.chosen = element("b");
    const head = element("thead", { className: "sorts" }, element("tr", {}, ...this.headings));
    this.root = document.getElementById(`list-${this.name}`);
    const table = element("table", { className: this.root.querySelector("table").className }, head, this.body);
    this.root.querySelector(".first-rows").before(
      element("div", { className: "all-rows" },
        element("div", { className: "controls" }, ...this.filters, this.chosen, this.clear),
        element("div", { className: "scroll" }, table),
        element("div", { className: "controls" }, this.status, this.more, button("Save as CSV", () => this.save())),
      ),
    );
  }

  valuesOf(row, column) {
    const text = readable(row[this.columns.indexOf(column)]);
    return this.severalValues.includes(column) ? text.split(", ") : [text];
  }

  filterFor(column) {
    if (![...WITH_A_FILTER, ...this.severalValues].includes(column)) return [];
    const sizes = new Map();
    for (const row of this.rows) {
      for (const value of this.valuesOf(row, column)) if (value) sizes.set(value, (sizes.get(value) ?? 0) + 1);
    }
    if (sizes.size < 2 || sizes.size > MAX_CHOICES) return [];
    const options = [...sizes].map(([value, size]) => new Option(`${value} (${count(size)})`, value));
    const select = element("select", { name: column, ariaLabel: column }, new Option(`${column}: all`, ""), ...options);
    select.onchange = () => {
      if (select.value) this.where[column] = [select.value];
      else delete this.where[column];
      this.update();
    };
    return [select];
  }

  projectName(row) {
    return this.projectNames.get(row[this.projectColumn]) ?? "";
  }

  isPicked(row, where) {
    return Object.keys(where).every((name) => this.valuesOf(row, name).some((value) => where[name].includes(value)));
  }

  matches(row) {
    if (!this.isPicked(row, this.where)) return false;
    if (!this.terms.length) return true;
    row.text ??= this.searchText(row);
    return this.terms.every((term) => row.text.includes(term));
  }

  // The cells as they are shown, and each number without its separators too.
  searchText(row) {
    const name = this.projectName(row);
    const project = name && `${name} (${row[this.projectColumn]})`;
    return folded([...row.map(readable), ...row.filter(Number.isFinite), project].join(" "));
  }

  // A search drops the filters, or they could hide the row that is looked for.
  search(terms) {
    this.terms = terms;
    this.where = {};
    this.update();
  }

  open(where) {
    this.where = where;
    this.update();
    this.root.focus({ preventScroll: true });
  }

  sortBy(place) {
    const sign = this.sorted?.place === place ? -this.sorted.sign : 1;
    const key = (row) => (place === this.projectColumn && this.projectName(row)) || row[place];
    this.sorted = { place, sign };
    this.rows.sort((one, other) => sign * compare(key(one), key(other)));
    this.headings.forEach((heading, n) => {
      heading.ariaSort = this.places[n] !== place ? null : sign > 0 ? "ascending" : "descending";
    });
    this.update();
  }

  update() {
    this.toCopy?.remove();
    this.found = this.rows.filter((row) => this.matches(row));
    this.root.classList.toggle("has-matches", this.found.length > 0);
    const chosen = Object.entries(this.where).map(([column, values]) => `${column}: ${values.join(" or ")}`);
    this.chosen.textContent = chosen.join("; ");
    this.chosen.hidden = this.clear.hidden = !chosen.length;
    for (const select of this.filters) select.value = this.where[select.name]?.[0] ?? "";
    this.body.replaceChildren();
    this.draw(chosen.length || this.terms.length ? Math.max(this.first, 20) : this.first);
  }

  showMore() {
    const firstNew = this.body.rows.length;
    this.draw(MORE_ROWS);
    Object.assign(this.body.rows[firstNew], { tabIndex: -1 }).focus();
  }

  draw(rows) {
    const start = this.body.rows.length;
    this.body.append(...this.found.slice(start, start + rows).map((row) => this.tableRow(row)));
    const drawn = this.body.rows.length;
    const leftOut = this.total - this.rows.length;
    this.more.hidden = drawn === this.found.length;
    this.status.textContent = `Showing ${count(drawn)} of ${count(this.found.length)}.`;
    if (leftOut) this.status.append(` Rows that aren't in this file: ${count(leftOut)}.`);
  }

  tableRow(row) {
    const cells = this.places.map((place) => this.tableCell(row, place));
    return element("tr", { className: this.markedWhere && this.isPicked(row, this.markedWhere) ? "marked" : "" }, ...cells);
  }

  tableCell(row, place) {
    const column = this.columns[place];
    const text = readable(row[place]);
    const name = place === this.projectColumn && this.projectName(row);
    const cell = element("td");
    cell.dataset.label = column;
    if (this.isNumeric[place]) cell.className = "number";
    else if (place === this.projectColumn) cell.className = "project";
    else cell.className = text.length > 32 ? "long" : text.length < 14 ? "short" : "";
    cell.classList.toggle("unknown", row[place] === null);
    if (name) cell.append(`${name} `, element("small", {}, `(${text})`));
    else if (column === "What differs" || column === "Change") {
      cell.append(...text.split("\n").flatMap((line) => ["\n", ...asDifference(line)]).slice(1));
    } else if (text) cell.append(text);
    return cell;
  }

  // The rows that match, in the order shown. The byte-order mark is what makes Excel read UTF-8.
  save() {
    this.toCopy?.remove();
    const hasNames = this.projectColumn !== null;
    const heading = hasNames ? [...this.columns, "Project name"] : this.columns;
    const rows = hasNames ? this.found.map((row) => [...row, this.projectName(row)]) : this.found;
    const lines = [heading, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
    if (!canDownload) return this.offerToCopy(lines.join(""));
    const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
    element("a", { href, download: `${this.name}.csv` }).click();
  }

  offerToCopy(value) {
    const text = element("textarea", { value, readOnly: true, ariaLabel: `${this.name}.csv` });
    const note = element("p", {}, "This viewer can't save files. The CSV text is selected: press Ctrl+C to copy it.");
    this.toCopy = this.root.appendChild(element("div", {}, note, text));
    text.select();
  }
}

async function readLists() {
  const { type, textContent } = document.getElementById("lists");
  if (type === "application/json") return JSON.parse(textContent);
  const packed = atob(textContent);
  const bytes = new Uint8Array(packed.length).map((_, n) => packed.charCodeAt(n));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function addCopyButton(command) {
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Press Ctrl+C"; // the browser may refuse the clipboard, and the text is selected
    }
  });
  copy.ariaLive = "polite";
  const holder = element("div", { className: "command" });
  command.before(holder);
  holder.append(command, copy);
}

// Search the tables that aren't lists, such as the gates, and return how many rows match.
function searchTables(terms) {
  let found = 0;
  for (const block of document.querySelectorAll("section > .scroll, section > details")) {
    const rows = [...block.querySelectorAll("tbody tr")];
    const matching = rows.filter((row) => {
      const text = folded([...row.cells].map((cell) => cell.textContent).join(" "));
      return !row.classList.toggle("unmatched", !terms.every((term) => text.includes(term)));
    });
    block.classList.toggle("has-matches", matching.length > 0);
    if (terms.length && matching.length) block.open = true;
    found += matching.length;
  }
  return found;
}

function addSearch(lists) {
  const box = document.querySelector("search");
  const [input, status] = box.children;
  let timer;

  function search() {
    const terms = folded(input.value).split(/\s+/).filter(Boolean);
    for (const list of lists) list.search(terms);
    document.body.classList.toggle("searching", terms.length > 0);
    const found = lists.reduce((sum, list) => sum + list.found.length, searchTables(terms));
    const caveat = lists.some((list) => list.rows.length < list.total) ? " Not every row is in this file." : "";
    status.textContent = terms.length ? `Rows found: ${count(found)}.${caveat}` : "";
    const top = document.querySelector("header").getBoundingClientRect().bottom;
    if (terms.length && top < 0) scrollBy(0, top);
  }

  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, SEARCH_DELAY_MS);
  };
  // A link within the page may lead to something that the search has hidden.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link) return;
    event.preventDefault(); // JupyterLab gives the page another base, so the link would load it afresh, unfiltered
    if (input.value) {
      input.value = "";
      search();
    }
    lists.find((list) => list.name === link.dataset.list)?.open(JSON.parse(link.dataset.where));
    document.querySelector(link.hash).scrollIntoView();
  });
  for (const link of document.querySelectorAll("a[data-list]")) link.href = `#list-${link.dataset.list}`;
  document.getElementById("no-script").remove();
  box.hidden = false;
}

document.querySelectorAll("pre").forEach(addCopyButton);
const lists = (await readLists()).map((data) => new List(data));
if (lists.length) addSearch(lists);
