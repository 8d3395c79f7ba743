// Displays differentially private estimates with their 95% intervals.
import { h } from '../core/dom.js';
import { createBadge } from '../widgets/components.js';

/**
 * Formats `value`, followed by its interval unless `low` is undefined.
 * @type {(format: (value?: number) => string, value?: number, low?: number, high?: number) => string}
 */
const formatEstimate = (format, value, low, high) =>
  low === undefined ? format(value) : `≈${format(value)} (${format(low)}–${format(high)})`;

/** @type {(format: (value?: number) => string, measure: EstimatedMeasure, row: Partial<Record<EstimatedMeasure, number>>, interval?: EstimateInterval) => string} */
export const formatMeasure = (format, measure, row, interval) =>
  formatEstimate(format, row[measure], interval?.[`${measure}Low`], interval?.[`${measure}High`]);

/**
 * Returns a numeric column whose cells, on screen and in a CSV download, include an interval.
 * @type {<Row>(name: string, getValues: (row: Row) => (number | undefined)[], format: (value?: number) => string) => Column<Row>}
 */
export const createEstimateColumn = (name, getValues, format) => ({
  name,
  numeric: true,
  flexGrow: 1.2,
  value: (row) => getValues(row)[0],
  render(row) {
    const [valueText, intervalText] = formatEstimate(format, ...getValues(row)).split(' ');
    return h(
      'span',
      intervalText ? 'estimate' : '',
      valueText,
      intervalText && h('small', '', ` ${intervalText}`),
    );
  },
  exportColumns: [
    { name: `${name} low`, value: (row) => getValues(row)[1] },
    { name: `${name} high`, value: (row) => getValues(row)[2] },
  ],
});

/** @type {(text: string) => HTMLElement} */
export const renderEstimateNotice = (text) =>
  h('p', 'row', createBadge('estimates'), `${text} Parentheses show 95% intervals.`);
