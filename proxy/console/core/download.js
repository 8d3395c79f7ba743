// File downloads and CSV export.
import { h } from './dom.js';

/** @type {(name: string, type: string, parts: string[]) => void} */
export function downloadFile(name, type, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  h('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @type {(text: string) => string} */
const quoteCsv = (text) => `"${text.replaceAll('"', '""')}"`;

/**
 * Formats a CSV cell. Braces or a leading apostrophe prevent spreadsheets from interpreting `value`
 * as a formula, number or date.
 * @type {(value: string | number | string[] | undefined) => string}
 */
function formatCsvCell(value) {
  if (Array.isArray(value))
    return quoteCsv(`{${value.map((item) => item.replace(/[\\,{}]/g, '\\$&')).join(',')}}`);
  if (typeof value === 'string') return quoteCsv(/^[\s=+\-@.\d]/.test(value) ? `'${value}` : value);
  return String(value ?? '');
}

/** @type {<Row>(name: string, columns: Column<Row>[], rows: Row[]) => void} */
export function downloadCsv(name, visibleColumns, rows) {
  const columns = visibleColumns.flatMap((column) => [column, ...(column.exportColumns ?? [])]);
  const lines = [
    columns.map((column) => column.name),
    ...rows.map((row) => columns.map((column) => column.value(row))),
  ];
  // Without the byte order mark, Excel does not read UTF-8.
  downloadFile(`${name}.csv`, 'text/csv', [
    '\ufeff',
    lines.map((line) => `${line.map(formatCsvCell).join(',')}\r\n`).join(''),
  ]);
}
