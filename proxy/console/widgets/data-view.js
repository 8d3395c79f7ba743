// Filterable, exportable view of rows, as a table or in other modes. State is stored in the URL.
import { setChildren, h } from '../core/dom.js';
import { downloadCsv } from '../core/download.js';
import { formatInteger } from '../core/format.js';
import { getRoute, setRouteParam } from '../core/router.js';
import { createGrid } from './grid.js';
import { createButton, createEmptyState } from './components.js';
import { RowModel, formatExactFilter } from './row-model.js';

/**
 * @template Row
 * @typedef {(rows: Row[], tools: {selectRow: (row: Row) => void, filterByItem: (item: string) => void}) => Child} ViewMode
 */

/**
 * @template Row
 * @param {object} options
 * @param {string} options.name Base name of exported files.
 * @param {Column<Row>[]} options.columns
 * @param {Row[]} options.rows
 * @param {boolean} [options.isPartial] Disables export until `update` supplies all rows.
 * @param {string} [options.example] Example filter for the placeholder text.
 * @param {Map<string, string>} [options.labels]
 * @param {Record<string, ViewMode<Row>>} [options.viewModes]
 * @param {string} [options.first] Initial view mode.
 * @param {(row: Row) => Child} [options.detail]
 * @param {Record<string, (rows: Row[]) => void>} [options.exports] Formats other than CSV.
 */
export function createDataView({
  name,
  columns,
  rows: allRows,
  isPartial = false,
  example,
  labels,
  viewModes = {},
  first = 'Table',
  detail,
  exports = {},
}) {
  const { params } = getRoute();
  const modeNames = ['Table', ...Object.keys(viewModes)];
  let rows = new RowModel(columns, allRows, labels);
  let viewMode = modeNames.find((entry) => entry.toLowerCase() === params.get('view')) ?? first;
  let sort = params.get('order') ?? '';
  let visibleRows = allRows;
  /** @type {Row | undefined} */
  let selectedRow;

  const contentPanel = h('div', 'stage');
  const detailPanel = h('div', { class: 'detail', 'aria-live': 'polite' });
  const rowCounter = h('span', { class: 'tally muted', role: 'status' });
  const searchInput = h('input', {
    type: 'search',
    'aria-label': 'Filter',
    placeholder: example ? `Filter, as in: ${example}` : 'Filter',
    title: 'Words, "a phrase", =exactly, -without, column:word, column>number',
    value: params.get('find') ?? '',
    oninput: () => applyFilter(searchInput.value),
  });

  /** @param {Row} row */
  const selectRow = (row) => void setChildren(detailPanel, detail?.((selectedRow = row)));
  const table = createGrid(columns, {
    onPick: selectRow,
    onSort(order) {
      setRouteParam('order', (sort = order));
      table.element.scrollTop = 0;
      render();
    },
  });
  const tabs = modeNames.map((entry) =>
    createButton(entry, () => {
      setRouteParam('view', (viewMode = entry).toLowerCase());
      render();
    }),
  );

  /** @param {string} text */
  function applyFilter(text) {
    if (searchInput.value !== text) searchInput.value = text;
    setRouteParam('find', text);
    table.element.scrollTop = 0;
    render();
  }

  function render() {
    visibleRows = rows.selectRows(searchInput.value, sort);
    if (!selectedRow || !visibleRows.includes(selectedRow))
      setChildren(detailPanel, (selectedRow = undefined));
    setChildren(
      rowCounter,
      `${formatInteger(visibleRows.length)} of ${formatInteger(rows.all.length)}${isPartial ? ' so far' : ''}`,
    );
    for (const entry of downloadButtons) entry.disabled = isPartial;
    tabs.forEach((tab, index) => (tab.ariaPressed = String(modeNames[index] === viewMode)));
    if (visibleRows.length === 0)
      setChildren(
        contentPanel,
        createEmptyState(
          isPartial ? 'Nothing matches the filter so far' : 'Nothing matches the filter',
          createButton('Clear it', () => applyFilter(''), 'small'),
        ),
      );
    else {
      const content =
        viewMode === 'Table'
          ? table.element
          : viewModes[viewMode](visibleRows, { selectRow, filterByItem });
      // Reinserting the same element would remove its keyboard focus.
      if (contentPanel.firstChild !== content) setChildren(contentPanel, content);
      if (viewMode === 'Table') table.render(visibleRows, sort, selectedRow);
    }
  }

  /** @param {string} item */
  function filterByItem(item) {
    const token = formatExactFilter(item);
    if (!searchInput.value.includes(token)) applyFilter(`${searchInput.value} ${token}`.trim());
    if (!contentPanel.contains(document.activeElement)) tabs[modeNames.indexOf(viewMode)].focus();
  }

  /** @param {Row[]} newRows */
  function update(newRows) {
    rows = new RowModel(columns, newRows, labels);
    isPartial = false;
    render();
  }

  /** @type {typeof exports} */
  const exporters = { CSV: () => downloadCsv(name, columns, visibleRows), ...exports };
  const downloadButtons = Object.entries(exporters).map(([format, exportRows]) =>
    createButton(`↓ ${format}`, () => exportRows(visibleRows), 'small'),
  );
  render();
  const element = h(
    'div',
    'browser',
    h(
      'div',
      'toolbar',
      tabs.length > 1 && h('div', 'segments', tabs),
      searchInput,
      rowCounter,
      downloadButtons,
    ),
    contentPanel,
    detailPanel,
  );
  return { element, update };
}
