// Display formatting of numbers and timestamps. Missing or suppressed values appear as a dash.

/** @type {(format: (value: number) => string) => (value?: number) => string} */
const withDashFallback = (format) => (value) =>
  value === undefined || Number.isNaN(value) ? '–' : format(value);
const integerFormat = new Intl.NumberFormat('en');

export const formatInteger = withDashFallback((value) => integerFormat.format(value));
export const formatPercent = withDashFallback(
  (value) =>
    `${value > 0 && value < 1e-4 ? (100 * value).toPrecision(2) : (100 * value).toFixed(2)}%`,
);
export const formatDecimal = withDashFallback((value) => {
  if (!Number.isFinite(value)) return value > 0 ? '∞' : '-∞';
  if (value === 0 || Math.abs(value) >= 0.1) return value.toFixed(2);
  return Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toPrecision(2);
});
export const formatBytes = withDashFallback((value) =>
  d3
    .format('.3~s')(value)
    .replace(/[a-z]?$/i, ' $&B'),
);

/** @type {(count: number, noun: string) => string} */
export const formatCount = (count, noun) =>
  `${formatInteger(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @type {(time?: string) => string} */
export const formatTimestamp = (time) =>
  time ? d3.timeFormat('%Y-%m-%d %H:%M:%S')(new Date(time)) : '–';

/** @type {(text: string, maxLength: number) => string} */
export function truncateText(text, maxLength) {
  const characters = [...text];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join('')}…` : text;
}

/** @type {(items: string[], consequent?: string[]) => string} */
export const formatPattern = (items, consequent = []) =>
  items.join(', ') + (consequent.length ? ` → ${consequent.join(', ')}` : '');
