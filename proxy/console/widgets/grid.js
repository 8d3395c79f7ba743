// Virtualized table: only the visible rows have DOM elements.
import { setChildren, h } from '../core/dom.js';
import { getColumnKeys } from './row-model.js';

const ROW_HEIGHT_PX = 34; // Must match .grid .line in results.css.
const OVERSCAN_ROWS = 6;
const MAX_VISIBLE_ROWS = 24;

/** @type {<Row>(column: Column<Row>, row: Row) => string} */
const getCellText = (column, row) => [column.value(row) ?? '–'].flat().join(', ');

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {{onSort: (sort: string) => void, onPick?: (row: Row) => void}} listeners
 */
export function createGrid(columns, { onSort, onPick }) {
  /** @type {Row[]} */
  let rows = [];
  let sort = '';
  let activeIndex = -1;
  let renderedRange = { first: 0, end: 0 };

  const keys = getColumnKeys(columns);
  const headings = columns.map((column, index) => {
    const [first, second] = column.numeric ? ['-', ''] : ['', '-'];
    const key = keys[index];
    const onclick = () => onSort(sort === first + key ? second + key : first + key);
    return h(
      'div',
      { role: 'columnheader', class: column.numeric && 'number' },
      h('button', { type: 'button', title: `Sort by ${column.name}`, onclick }, column.name),
    );
  });
  const rowGroup = h('div', { role: 'rowgroup' });
  const body = h('div', 'body', rowGroup);
  const element = h(
    'div',
    { class: 'grid', role: 'grid', tabindex: 0, 'aria-label': 'Rows', onscroll: renderVisibleRows },
    h('div', { class: 'line head', role: 'row' }, headings),
    body,
  );
  const minWidths = columns.map((column) =>
    column.flexGrow
      ? 70 + 60 * column.flexGrow
      : Math.max(column.numeric ? 84 : 96, 7 * column.name.length + 36),
  );
  element.style.setProperty(
    '--columns',
    columns
      .map((column, index) =>
        column.flexGrow
          ? `minmax(${minWidths[index]}px, ${column.flexGrow}fr)`
          : `${minWidths[index]}px`,
      )
      .join(' '),
  );
  element.style.setProperty('--least', `${d3.sum(minWidths)}px`);

  /** @param {number} index */
  function renderRow(index) {
    const cells = columns.map((column) =>
      h(
        'div',
        {
          role: 'gridcell',
          class: column.numeric && 'number',
          title: getCellText(column, rows[index]),
        },
        column.render?.(rows[index]) ?? getCellText(column, rows[index]),
      ),
    );
    return h(
      'div',
      {
        class: 'line',
        role: 'row',
        id: `row-${index}`,
        'aria-rowindex': index + 2,
        'aria-selected': String(index === activeIndex),
        onclick: () => selectRow(index),
      },
      cells,
    );
  }

  /** Renders the visible range, reusing the elements of rows that remain visible. */
  function renderVisibleRows() {
    const first = Math.max(0, Math.floor(element.scrollTop / ROW_HEIGHT_PX) - OVERSCAN_ROWS);
    const end = Math.min(rows.length, first + MAX_VISIBLE_ROWS + 2 * OVERSCAN_ROWS);
    rowGroup.style.transform = `translateY(${first * ROW_HEIGHT_PX}px)`;
    [...rowGroup.children].forEach((rowElement, offset) => {
      const index = renderedRange.first + offset;
      if (index < first || index >= end) rowElement.remove();
      else rowElement.ariaSelected = String(index === activeIndex);
    });
    rowGroup.prepend(...d3.range(first, Math.min(end, renderedRange.first)).map(renderRow));
    rowGroup.append(...d3.range(Math.max(first, renderedRange.end), end).map(renderRow));
    renderedRange = { first, end };
  }

  /** @param {number} index */
  function selectRow(index) {
    activeIndex = Math.max(0, Math.min(rows.length - 1, index));
    const top = activeIndex * ROW_HEIGHT_PX;
    element.scrollTop = Math.min(
      top,
      Math.max(element.scrollTop, top + 2 * ROW_HEIGHT_PX - element.clientHeight),
    );
    element.setAttribute('aria-activedescendant', `row-${activeIndex}`);
    renderVisibleRows();
    onPick?.(rows[activeIndex]);
  }

  element.addEventListener('keydown', (event) => {
    const page = Math.floor(element.clientHeight / ROW_HEIGHT_PX) - 1;
    const step = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -rows.length,
      End: rows.length,
    }[event.key];
    if (step === undefined || rows.length === 0) return;
    event.preventDefault();
    selectRow(activeIndex + step);
  });

  /** @type {(visibleRows: Row[], order: string, selectedRow?: Row) => void} */
  function render(visibleRows, order, selectedRow) {
    [rows, sort, renderedRange] = [visibleRows, order, { first: 0, end: 0 }];
    activeIndex = selectedRow ? rows.indexOf(selectedRow) : -1;
    setChildren(rowGroup);
    headings.forEach((heading, index) => {
      const key = keys[index];
      heading.ariaSort = { [key]: 'ascending', [`-${key}`]: 'descending' }[sort] ?? null;
    });
    element.ariaRowCount = String(rows.length + 1);
    element.removeAttribute('aria-activedescendant');
    body.style.height = `${rows.length * ROW_HEIGHT_PX}px`;
    renderVisibleRows();
  }

  return { element, render };
}
