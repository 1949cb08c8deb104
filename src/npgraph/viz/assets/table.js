// A sortable, searchable table of any columns. report/tables.py assigns each column a kind.

const INITIAL_ROW_LIMIT = 100;
const ROW_LIMIT_STEP = 1000;
const collator = new Intl.Collator("en", { numeric: true });

const NUMBER_FORMATTERS = {
  weight: (value) => value.toFixed(WEIGHT_DIGITS),
  decimal: (value) => value.toFixed(WEIGHT_DIGITS),
  integer: (value) => value.toFixed(0),
  z: (value) => value.toFixed(1),
  share: (value) => `${(100 * value).toFixed(0)}%`,
  probability: (value) => {
    if (value === 0) return "≈ 0"; // It underflowed.
    return value < 0.001 ? value.toExponential(1) : value.toFixed(3);
  },
};

class DataTable {
  sortOrder = null; // The rows start in the order of the source.
  rows = [];

  constructor(section, source, onChooseNode) {
    Object.assign(this, { section, source, onChooseNode });
    this.headers = source.columns.map((name, column) => {
      const header = appendHtml(section.querySelector("thead tr"), "th", {
        scope: "col",
        ariaLabel: name,
        className: this.#getClassName(column),
      });
      appendHtml(header, "button", {
        type: "button",
        textContent: name,
        onclick: () => this.#sortBy(column),
      });
      return header;
    });
    section.querySelector(".show-more").onclick = () => this.render(this.rowLimit + ROW_LIMIT_STEP);
  }

  setScene(scene) {
    this.scene = scene;
    const weightColumns = this.#findColumns("weight");
    const hasThreshold = scene.threshold > 0 && weightColumns.length > 0;
    const isStrong = (row) =>
      weightColumns.some((column) => passesThreshold(row[column] ?? 0, scene.threshold));
    const isMatch = this.#buildSearchPredicate(scene);
    this.rows = this.source.rows.filter((row) => (!hasThreshold || isStrong(row)) && isMatch(row));
    if (this.sortOrder) this.rows.sort(this.#buildComparator());
    this.section.querySelector(".row-count").textContent = this.#describeRows(hasThreshold);
    this.render();
  }

  render(rowLimit = INITIAL_ROW_LIMIT) {
    this.rowLimit = rowLimit;
    const body = document.createElement("tbody");
    for (const row of this.rows.slice(0, rowLimit)) {
      const rowElement = appendHtml(body, "tr");
      row.forEach((value, column) => this.#appendCell(rowElement, value, column));
    }
    this.section.querySelector("tbody").replaceWith(body);
    this.section.querySelector(".show-more").hidden = this.rows.length <= rowLimit;
  }

  #getClassName(column) {
    return this.source.kinds[column] in NUMBER_FORMATTERS ? "numeric" : "";
  }

  #findColumns(kind) {
    return [...this.source.kinds.keys()].filter((column) => this.source.kinds[column] === kind);
  }

  /**
   * If the search matches nodes, an edge table keeps their edges, a node table keeps them and their
   * neighbours, and any other table keeps their groups. Otherwise the text columns are searched.
   */
  #buildSearchPredicate({ query, matches, layers }) {
    if (!query && !matches.size) return () => true;
    const [nodeColumns, textColumns] = [this.#findColumns("node"), this.#findColumns("text")];
    if (matches.size && nodeColumns.length) {
      const neighbours =
        nodeColumns.length === 1 ? layers.flatMap((layer) => listEndpoints(layer.selected)) : [];
      const nodes = matches.union(new Set(neighbours));
      return (row) => nodeColumns.some((column) => nodes.has(nodeByName.get(row[column])));
    }
    const groups = new Set([...matches].map((node) => data.groups[node]));
    const isMatch = (text) =>
      text !== null && (groups.has(text) || text.toLowerCase().includes(query.toLowerCase()));
    return (row) => textColumns.some((column) => isMatch(row[column]));
  }

  /** Weights and z statistics are ordered by magnitude. Empty cells are always last. */
  #buildComparator() {
    const { column, isDescending } = this.sortOrder;
    const kind = this.source.kinds[column];
    const getKey = kind === "weight" || kind === "z" ? Math.abs : Number;
    const compare =
      kind in NUMBER_FORMATTERS
        ? (first, second) => getKey(first) - getKey(second)
        : collator.compare;
    return ({ [column]: first }, { [column]: second }) => {
      if (first === null || second === null) return (first === null) - (second === null);
      return isDescending ? compare(second, first) : compare(first, second);
    };
  }

  #sortBy(column) {
    const kind = this.source.kinds[column];
    const startsDescending = kind in NUMBER_FORMATTERS && kind !== "probability";
    const isDescending =
      this.sortOrder?.column === column ? !this.sortOrder.isDescending : startsDescending;
    this.sortOrder = { column, isDescending };
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.headers[column].ariaSort = isDescending ? "descending" : "ascending";
    this.setScene(this.scene);
  }

  #describeRows(hasThreshold) {
    const { rows, rowCount } = this.source;
    const { threshold, query } = this.scene;
    const conditions = [
      hasThreshold && `strength ${threshold} or more`,
      query && `search “${query}”`,
    ].filter(Boolean);
    const total = formatCount(rowCount, "row");
    const count = conditions.length
      ? `${formatInteger(this.rows.length)} of ${total} (${conditions.join(", ")}).`
      : `${total}.`;
    return rows.length < rowCount
      ? `${count} This page holds only the first ${formatInteger(rows.length)}.`
      : count;
  }

  #appendCell(rowElement, value, column) {
    const kind = this.source.kinds[column];
    const cell = appendHtml(rowElement, "td", { className: this.#getClassName(column) });
    if (value === null) return;
    if (kind === "node" && nodeByName.has(value)) {
      appendHtml(cell, "button", {
        type: "button",
        textContent: value,
        onclick: () => this.#chooseNode(value),
      });
    } else cell.textContent = NUMBER_FORMATTERS[kind]?.(value) ?? value;
  }

  /** Choosing a node replaces the rows, so the focus moves to that node's new button. */
  #chooseNode(name) {
    this.onChooseNode(nodeByName.get(name));
    const buttons = [...this.section.querySelectorAll("tbody button")];
    (buttons.find((button) => button.textContent === name) ?? getElement("search")).focus();
  }
}
