// Previews the first lines of a file in the browser before it is uploaded.
import { h } from '../core/dom.js';
import { formatBytes, truncateText, formatInteger } from '../core/format.js';
import { createTable } from '../widgets/components.js';

const [HEAD_BYTES, MAX_LINES, MAX_COLUMNS] = [65_536, 8, 12];
// Ordered by priority for ties. The comma is last because it also occurs in numbers and names.
const DELIMITERS = ['\t', ';', '|', ','];

/** @type {(file: File, encoding: string) => Promise<string>} */
async function readFileHead(file, encoding) {
  let head = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
  if (head[0] === 0x1f && head[1] === 0x8b) {
    const reader = file.stream().pipeThrough(new DecompressionStream('gzip')).getReader();
    head = (await reader.read()).value?.slice(0, HEAD_BYTES) ?? new Uint8Array();
    await reader.cancel();
  }
  const bomEncoding = { 0xfffe: 'utf-16le', 0xfeff: 'utf-16be' }[(head[0] << 8) | head[1]];
  // Streaming mode omits a multi-byte character that is truncated at the end of the buffer.
  return new TextDecoder(bomEncoding ?? encoding)
    .decode(head, { stream: true })
    .replace(/\r\n?/g, '\n');
}

/** @type {(text: string) => string[]} */
const getFirstLines = (text) =>
  text
    .split('\n')
    .filter((line) => line.trim())
    .slice(0, MAX_LINES);

/**
 * Returns the delimiter that occurs outside quotes in the most lines of `text`.
 * @param {string} text
 */
function detectDelimiter(text) {
  const lines = getFirstLines(text.replace(/(?<=^|[\t;|,])"(?:[^"]|"")*"/gm, 'quoted'));
  const counts = DELIMITERS.map(
    (delimiter) => lines.filter((line) => line.includes(delimiter)).length,
  );
  return DELIMITERS[counts.indexOf(Math.max(...counts))];
}

/** @type {(text: string, delimiter: string) => string[][]} */
function parseFirstRows(text, delimiter) {
  const escapedDelimiter = `\\u{${delimiter.codePointAt(0)?.toString(16)}}`;
  const cellPattern = new RegExp(
    `(?:"((?:[^"]|"")*)")?([^\\n${escapedDelimiter}]*)(${escapedDelimiter}|\\n|$)`,
    'gu',
  );
  const rows = [];
  let row = [];
  for (const [, quoted = '', unquoted, end] of text.matchAll(cellPattern)) {
    row.push(quoted.replaceAll('""', '"') + unquoted);
    if (end === delimiter) continue;
    if (row.some((cell) => cell.trim())) rows.push(row);
    if (rows.length === MAX_LINES) break;
    row = [];
  }
  return rows;
}

/** @type {(text: string, delimiter?: string) => Child} */
function renderPreviewTable(text, delimiter) {
  const [sepDirective = '', declaredDelimiter] = /^"?sep=(.)"?\n/i.exec(text) ?? [];
  const body = text.slice(sepDirective.length);
  const rows = parseFirstRows(
    body,
    delimiter?.replace(/^(tab|\\t)$/, '\t') ?? declaredDelimiter ?? detectDelimiter(body),
  );
  const columnCount = d3.max(rows, (row) => row.length) ?? 0;
  const columns = d3.range(Math.min(columnCount, MAX_COLUMNS));
  return [
    createTable(
      columns.map((index) => `Column ${index + 1}`),
      rows.map((row) => columns.map((index) => truncateText(row[index] ?? '', 40))),
    ),
    columnCount > MAX_COLUMNS &&
      h('small', '', `The first ${MAX_COLUMNS} of ${formatInteger(columnCount)} columns.`),
  ];
}

/** @type {(file: File, settings: Record<string, string>) => Promise<Child>} */
export async function renderPreview(file, { delimiter, encoding = 'utf-8' }) {
  const text = await readFileHead(file, encoding);
  if (!text.trim()) return h('p', 'note', 'This file is empty. Choose another.');
  if (text.includes('\0'))
    return h(
      'p',
      'note',
      'Binary files have no preview. Workbooks, Parquet files and archives can still be uploaded.',
    );
  return [
    h(
      'small',
      '',
      `The start of ${file.name}, ${formatBytes(file.size)}. Nothing has been sent yet.`,
    ),
    text.includes('\ufffd') &&
      h(
        'p',
        'note',
        `This is not ${encoding}. Under “How to read a table”, give its encoding, such as windows-1252.`,
      ),
    delimiter || /\.[ct]sv(\.gz)?$/i.test(file.name)
      ? renderPreviewTable(text, delimiter)
      : h(
          'pre',
          'output',
          getFirstLines(text)
            .map((line) => truncateText(line, 200))
            .join('\n'),
        ),
  ];
}
