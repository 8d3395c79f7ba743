// Converts a query, represented as URL parameters, to a SOAP request and to or from a command line.
import { joinArguments, splitArguments } from '../core/shell-quote.js';
import { QUERY_KINDS, getOperation, getOptions } from './options.js';

/** @type {Record<string, number>} */
const SECONDS_PER_UNIT = { '': 1, s: 1, m: 60, h: 3600, d: 86400 };
const DECIMAL = '(\\d+\\.?\\d*|\\.\\d+)';

/**
 * Converts a percentage by shifting the decimal point in `text`. Thresholds are exact, so
 * floating-point division cannot be used.
 * @param {string} text
 */
function percentToDecimal(text) {
  if (!text.endsWith('%')) return text;
  const [integerPart, fraction = ''] = text.slice(0, -1).split('.');
  const digits = integerPart.padStart(3, '0');
  return `${digits.slice(0, -2)}.${digits.slice(-2)}${fraction}`;
}

/** @type {(line: string) => string[]} */
const parseCsvCells = (line) =>
  [...line.matchAll(/\s*"((?:[^"]|"")*)"\s*|([^,]+)/g)].map(
    ([, quoted, unquoted]) => quoted?.replaceAll('""', '"') ?? unquoted.trim(),
  );

/** @type {Record<string, {pattern?: RegExp, expected?: string, isRepeated?: boolean, convert?: (text: string) => unknown}>} */
const TYPES = {
  share: {
    pattern: new RegExp(
      `^(0*(1(\\.0*)?|\\.\\d+|0\\.?)|0*(100(\\.0*)?|\\d{1,2}(\\.\\d*)?|\\.\\d+)%)$`,
    ),
    expected: 'a share such as 2% or 0.02',
    convert: percentToDecimal,
  },
  real: {
    pattern: new RegExp(`^${DECIMAL}%?$`),
    expected: 'a number such as 1.5',
    convert: percentToDecimal,
  },
  whole: { pattern: /^[1-9]\d*$/, expected: 'a whole number from 1' },
  span: {
    pattern: /^\d+[smhd]?$/,
    expected: 'a time such as 30s, 5m, 2h or 1d',
    convert: (text) => parseInt(text) * SECONDS_PER_UNIT[text.replace(/\d+/, '')],
  },
  time: {
    pattern: /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?)?)?$/,
    expected: 'a time such as 2024-03-01 or 2024-03-01 14:30',
    convert: (text) => text.replace(' ', 'T') + 'T00:00:00'.slice(text.length - 10),
  },
  flag: { pattern: /^true$/, expected: 'true' },
  items: { isRepeated: true },
  texts: { isRepeated: true },
  names: { isRepeated: true, convert: parseCsvCells },
  itemsets: { isRepeated: true, convert: (text) => ({ item: parseCsvCells(text) }) },
  assignments: {
    isRepeated: true,
    pattern: /^[^=]+=/,
    expected: 'name=value',
    convert: parseAssignment,
  },
};

/** @param {string} text */
export function parseAssignment(text) {
  const [name, ...value] = text.split('=');
  return { name, value: value.join('=') };
}

/** @type {(type: string) => boolean} */
export const isRepeatable = (type) => TYPES[type]?.isRepeated ?? false;

/** @type {(query: URLSearchParams) => string} */
export const getQueryKind = (query) =>
  Object.keys(QUERY_KINDS).find((name) => name === query.get('question')) ?? 'rules';

/**
 * Returns only the options of the form, so a crafted link cannot trigger a save.
 * @param {URLSearchParams} query
 */
const getSettings = (query) =>
  getOptions(getQueryKind(query)).flatMap((option) =>
    query.getAll(option.name).map((text) => ({ option, text: text.trim() })),
  );

/** @type {(type: string, label: string, text: string) => unknown} */
export function parseValue(type, label, text) {
  const { pattern, expected, convert } = TYPES[type] ?? {};
  if (pattern && !pattern.test(text))
    throw new Error(`${label} must be ${expected}, not “${text}”.`);
  return convert ? convert(text) : text;
}

/** @param {URLSearchParams} query */
export function buildRequest(query) {
  /** @type {Record<string, any>} */
  const request = { dataset: query.get('dataset'), options: {} };
  for (const { option, text } of getSettings(query)) {
    const value = parseValue(option.type, option.label, text);
    const [key, parent] = option.path.split('.').reverse();
    const parentObject = parent ? (request[parent] ??= {}) : request;
    parentObject[key] = isRepeatable(option.type) ? [parentObject[key] ?? [], value].flat() : value;
  }
  return { operation: getOperation(getQueryKind(query)), request };
}

/** @param {URLSearchParams} query */
export function buildCommand(query) {
  /** @type {(name: string, text: string) => string[]} */
  const formatOption = (name, text) =>
    text.startsWith('-') ? [`--${name}=${text}`] : [`--${name}`, text];
  const args = getSettings(query).flatMap(({ option, text }) =>
    option.type === 'flag' ? [`--${option.name}`] : formatOption(option.name, text),
  );
  return joinArguments([
    'fedmine',
    getQueryKind(query),
    ...formatOption('dataset', query.get('dataset') ?? ''),
    ...args,
  ]);
}

/**
 * Parses `queryText`, the command-line form that the proxy uses in job and cache listings.
 * @type {(dataset: string, queryText: string) => URLSearchParams}
 */
export function parseQuery(dataset, queryText) {
  const [queryKind, ...args] = splitArguments(queryText);
  const query = new URLSearchParams({ dataset, question: queryKind });
  while (args.length) {
    const { name, value } = parseAssignment(args.shift()?.slice(2) ?? '');
    const option = getOptions(queryKind).find((entry) => entry.name === name);
    if (option)
      query.append(name, value || (option.type === 'flag' ? 'true' : (args.shift() ?? '')));
  }
  return query;
}
