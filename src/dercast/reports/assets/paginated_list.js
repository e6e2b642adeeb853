// Renders a long list one page at a time, because laying out thousands of rows is slow.
// Arrow keys, Home and End move the focus between rows, and printing renders every row.

import { createElement } from "./dom.js";

export class PaginatedList {
  // `renderItem(item)` returns a child element for `container`.
  constructor(container, pageSize, renderItem) {
    Object.assign(this, { container, pageSize, renderItem, items: [] });
    this.moreButton = createElement("button.more", { type: "button", onclick: () => this.focusRow(this.rowCount) });
    container.addEventListener("keydown", (event) => this.handleKey(event));
  }

  get rowCount() { return this.container.children.length; }

  setItems(items) {
    this.items = items;
    this.container.replaceChildren();
    this.setRowCount(this.pageSize);
  }

  setRowCount(count) {
    for (const row of [...this.container.children].slice(count)) row.remove();
    for (const item of this.items.slice(this.rowCount, count)) this.container.append(this.renderItem(item));
    const remainingCount = this.items.length - this.rowCount;
    this.moreButton.hidden = !remainingCount;
    this.moreButton.textContent = `Show more (${remainingCount.toLocaleString()} left)`;
  }

  focusRow(index) {
    if (index >= this.rowCount) this.setRowCount(Math.ceil((index + 1) / this.pageSize) * this.pageSize);
    const row = this.container.children[index];
    (row?.querySelector("a, button") ?? row)?.focus();
  }

  setPrinting(isPrinting) {
    if (isPrinting === (this.screenRowCount != null)) return;
    const count = isPrinting ? this.items.length : this.screenRowCount;
    this.screenRowCount = isPrinting ? this.rowCount : null;
    this.setRowCount(count);
  }

  handleKey(event) {
    const index = [...this.container.children].findIndex((row) => row.contains(event.target));
    const targetIndex = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: this.rowCount - 1 }[event.key];
    if (targetIndex == null || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.focusRow(targetIndex);
  }
}
