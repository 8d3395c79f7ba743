// Table column definitions for query results.
import { h } from '../core/dom.js';
import { formatPercent, formatDecimal, formatInteger } from '../core/format.js';
import { createEstimateColumn } from './estimates.js';
import { formatEdges, getItemLabels } from './result.js';

/** @type {<Row>(name: string, value: (row: Row) => number | undefined, format: (value?: number) => string) => Column<Row>} */
export const createNumberColumn = (name, value, format) => ({
  name,
  value,
  numeric: true,
  render: (row) => format(value(row)),
});

/** @type {(items: string[], className?: string) => Child} */
export const renderTags = (items, className = '') =>
  items.map((item) => h('span', `tag ${className}`, item));

/** @type {(queryResult: QueryResult, pattern: Pattern) => Child} */
export const renderPatternTags = (queryResult, { item, antecedent, consequent }) => [
  renderTags(getItemLabels(queryResult, item ?? antecedent)),
  consequent && [
    h('span', 'muted', '→ '),
    renderTags(getItemLabels(queryResult, consequent), 'then'),
  ],
];

/** @type {(queryResult: QueryResult) => Column<Pattern>[]} */
export function createColumns(queryResult) {
  const [firstRow] = queryResult.rows;
  /** @type {typeof createNumberColumn<Pattern>} */
  const createColumn = createNumberColumn;
  /** @type {(name: string, key: 'item' | 'antecedent' | 'consequent', flexGrow: number, className?: string) => Column<Pattern>} */
  const createItemsColumn = (name, key, flexGrow, className) => ({
    name,
    flexGrow,
    value: (row) => row[key],
    render: (row) => renderTags(getItemLabels(queryResult, row[key]), className),
  });
  const { privacy } = queryResult.head;
  /** @type {(name: string, measure: EstimatedMeasure, format: (value?: number) => string) => Column<Pattern>} */
  const createMeasureColumn = (name, measure, format) =>
    privacy
      ? createEstimateColumn(
          name,
          (row) => [
            row[measure],
            row.interval?.[`${measure}Low`],
            row.interval?.[`${measure}High`],
          ],
          format,
        )
      : createColumn(name, (row) => row[measure], format);
  /** @type {Column<Pattern>[]} */
  const columns = [];

  if (queryResult.kind === 'rules')
    columns.push(
      createItemsColumn('If', 'antecedent', 2.5),
      createItemsColumn('Then', 'consequent', 1.3, 'then'),
    );
  if (queryResult.kind === 'itemsets')
    columns.push(
      createItemsColumn('Items', 'item', 3),
      createColumn('Size', (row) => row.item?.length, formatInteger),
    );
  if (queryResult.kind === 'graphs')
    columns.push({
      name: 'Edges',
      flexGrow: 3,
      value: (row) => formatEdges(row, queryResult.directed),
    });
  columns.push(
    createMeasureColumn('Count', 'count', formatInteger),
    createMeasureColumn('Support', 'support', formatPercent),
  );
  if (queryResult.kind === 'rules')
    columns.push(
      createMeasureColumn('Confidence', 'confidence', formatPercent),
      createColumn('Lift', (row) => row.lift, formatDecimal),
    );
  if (firstRow.score !== undefined)
    columns.push(createColumn('Score', (row) => row.score, formatDecimal));
  if (firstRow.contrast) {
    columns.push(
      { name: 'Site', value: (row) => row.contrast?.site },
      createColumn('Here', (row) => row.contrast?.supportHere, formatPercent),
      createColumn('Elsewhere', (row) => row.contrast?.supportElsewhere, formatPercent),
      createColumn('Chi square', (row) => row.contrast?.chiSquare, formatDecimal),
    );
  }
  if (firstRow.category !== undefined) {
    columns.push(
      { name: 'Category', value: (row) => row.category },
      createColumn('Interestingness', (row) => row.interestingness, formatDecimal),
      createColumn('Adjusted p', (row) => row.adjustedP, formatPValue),
    );
  }
  firstRow.measure?.forEach(({ name }, index) =>
    columns.push(createColumn(name, (row) => row.measure?.[index].value, formatDecimal)),
  );
  firstRow.siteCount?.forEach(({ site }, index) =>
    columns.push(createColumn(`At ${site}`, (row) => row.siteCount?.[index].count, formatInteger)),
  );
  firstRow.categoryCount?.forEach(({ category }, index) =>
    columns.push(
      createColumn(`In ${category}`, (row) => row.categoryCount?.[index].count, formatInteger),
    ),
  );
  if (privacy)
    (columns[columns.length - 1].exportColumns ??= []).push(
      { name: 'Epsilon', value: () => privacy.epsilon },
      { name: 'Delta', value: () => privacy.delta },
    );
  return columns;
}

/** @type {(value?: number) => string} */
export const formatPValue = (value) => (value === 0 ? '<1e-300' : formatDecimal(value));
