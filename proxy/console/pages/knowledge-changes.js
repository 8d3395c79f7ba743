// Differences between two saved versions, and the history of one pattern across all versions.
import { renderTrendChart } from '../charts/trend-chart.js';
import { h } from '../core/dom.js';
import { formatTimestamp, formatPercent, formatDecimal, formatInteger } from '../core/format.js';
import { navigateTo, buildLink } from '../core/router.js';
import { createNumberColumn, renderTags } from '../results/columns.js';
import { createEstimateColumn, formatMeasure, renderEstimateNotice } from '../results/estimates.js';
import { createDataView } from '../widgets/data-view.js';
import { createChipsField } from '../widgets/chips.js';
import { getFormEntries, createField, createForm, createSelect } from '../widgets/forms.js';
import {
  createBadge,
  createEmptyState,
  createStatistic,
  createTable,
} from '../widgets/components.js';

const CHANGE_KINDS = [
  'new',
  'gone',
  'stronger',
  'weaker',
  'was_below_threshold',
  'now_below_threshold',
];

/** @type {(view: View, versions: SavedVersion[], selected: SavedVersion) => Promise<Child>} */
export async function renderDifferences(view, versions, selected) {
  const { path, version } = selected;
  const otherVersions = versions.filter((entry) => entry !== selected);
  if (otherVersions.length === 0)
    return createEmptyState(
      'There is only one version',
      `Save to ${path} again when the data has changed.`,
    );
  const since =
    view.params.get('since') ??
    `${(versions[versions.indexOf(selected) - 1] ?? otherVersions[0]).version}`;
  const selectElement = createSelect(
    'since',
    otherVersions.map((entry) => [
      `${entry.version}`,
      `Version ${entry.version}, ${formatTimestamp(entry.saved)}`,
    ]),
    since,
  );
  selectElement.addEventListener('change', () =>
    navigateTo('knowledge', {
      path,
      version: `${version}`,
      tab: 'differences',
      since: selectElement.value,
    }),
  );
  const selector = h('div', 'row', createField(`Version ${version} compared with`, selectElement));
  /** @type {Change[]} */
  const changes = (
    await view.call('CompareVersions', { path: `${path}@${since}`, other: `${path}@${version}` })
  ).change;
  const epsilons = versions
    .filter((entry) => entry === selected || `${entry.version}` === since)
    .flatMap((entry) => entry.parameter.flatMap((text) => /^epsilon=(.+)/.exec(text)?.[1] ?? []));
  const hasEstimates = epsilons.length > 0;
  const estimateNotice =
    hasEstimates &&
    renderEstimateNotice(
      `Differential privacy with epsilon ${[...new Set(epsilons)].join(' and ')}. Differences within the noise are omitted.`,
    );
  if (changes.length === 0)
    return [
      selector,
      estimateNotice,
      createEmptyState(
        'No differences',
        hasEstimates
          ? 'No difference exceeds the noise of the estimates.'
          : 'Both versions hold the same patterns, equally strong.',
      ),
    ];

  const hasRules = changes[0].consequent.length > 0;
  const measure = hasRules ? 'Confidence' : 'Support';
  /** @type {typeof createNumberColumn<Change>} */
  const createColumn = createNumberColumn;
  /** @type {(name: string, side: 'before' | 'after') => Column<Change>} */
  const createValueColumn = (name, side) =>
    hasEstimates
      ? createEstimateColumn(
          name,
          (row) => [row[side], row[`${side}Low`], row[`${side}High`]],
          formatPercent,
        )
      : createColumn(name, (row) => row[side], formatPercent);
  /** @type {Column<Change>[]} */
  const columns = [
    { name: 'Change', value: (row) => row.kind, render: (row) => createBadge(row.kind) },
    {
      name: hasRules ? 'If' : 'Pattern',
      flexGrow: 2,
      value: (row) => row.item,
      render: (row) => renderTags(row.item),
    },
    createValueColumn(`${measure} before`, 'before'),
    createValueColumn('After', 'after'),
    createColumn(
      'Shift',
      (row) => (row.after ?? NaN) - (row.before ?? NaN),
      (value = NaN) => (value > 0 ? '+' : '') + formatPercent(value),
    ),
  ];
  if (hasEstimates)
    columns[columns.length - 1].exportColumns = [{ name: 'Epsilon', value: (row) => row.epsilon }];
  if (hasRules)
    columns.splice(2, 0, {
      name: 'Then',
      flexGrow: 1.3,
      value: (row) => row.consequent,
      render: (row) => renderTags(row.consequent, 'then'),
    });
  /** @type {(row: Change) => Child} */
  const renderDetail = ({ item, consequent }) =>
    selected.question !== 'graphs' &&
    h(
      'a',
      {
        href: buildLink('knowledge', [
          ['path', path],
          ['tab', 'course'],
          ...item.map((entry) => ['item', entry]),
          ...consequent.map((entry) => ['consequent', entry]),
        ]),
      },
      'Follow it over time',
    );
  return [
    selector,
    estimateNotice,
    h(
      'div',
      'figures',
      CHANGE_KINDS.map((kind) =>
        createStatistic(
          kind.replaceAll('_', ' '),
          formatInteger(changes.filter((change) => change.kind === kind).length),
        ),
      ),
    ),
    createDataView({
      name: 'differences',
      columns,
      rows: changes,
      example: 'change:new',
      detail: renderDetail,
    }).element,
  ];
}

/** @type {(view: View, path: string) => Promise<Child>} */
export async function renderPatternHistory(view, path) {
  const [item, consequent] = [view.params.getAll('item'), view.params.getAll('consequent')];
  const fields = [
    createChipsField({ label: 'Items', name: 'item', values: item }).element,
    createChipsField({ label: 'Then, for a rule', name: 'consequent', values: consequent }).element,
  ];
  /** @type {HTMLFormElement} */
  const selector = createForm(h('div', 'columns', fields), 'Follow', () =>
    navigateTo('knowledge', [['path', path], ['tab', 'course'], ...getFormEntries(selector)]),
  );
  if (item.length === 0)
    return [
      selector,
      createEmptyState('Choose a pattern', 'Type its items, or choose its row under Contents.'),
    ];

  /** @type {HistoryPoint[]} */
  const historyPoints = (await view.call('FollowPattern', { path, item, consequent })).sighting;
  if (!historyPoints.some((entry) => entry.count !== undefined))
    return [
      selector,
      createEmptyState(
        'No version holds this pattern',
        'Check the spelling, or choose its row under Contents.',
      ),
    ];
  /** @type {(title: string, key: 'support' | 'confidence' | 'lift', tickFormat: string) => Child} */
  const renderChart = (title, key, tickFormat) =>
    historyPoints.some((entry) => entry[key] !== undefined) &&
    renderTrendChart(
      title,
      historyPoints.map((entry) => ({
        label: entry.periodStart?.slice(0, 10) ?? `${entry.version}`,
        value: entry[key],
      })),
      tickFormat,
    );
  return [
    selector,
    historyPoints.some((entry) => entry.epsilon !== undefined) &&
      renderEstimateNotice('The versions with an epsilon are differentially private.'),
    h(
      'div',
      'gallery',
      renderChart('Support', 'support', '~%'),
      renderChart('Confidence', 'confidence', '~%'),
      renderChart('Lift', 'lift', '~f'),
    ),
    createTable(
      ['Version', 'Saved', '#Count', '#Support', '#Confidence', '#Lift'],
      historyPoints.map((entry) => [
        [
          `${entry.path}@${entry.version}`,
          entry.epsilon !== undefined && `, epsilon ${entry.epsilon}`,
        ],
        h('time', '', formatTimestamp(entry.saved)),
        entry.count === undefined
          ? 'not held'
          : formatMeasure(formatInteger, 'count', entry, entry),
        formatMeasure(formatPercent, 'support', entry, entry),
        formatMeasure(formatPercent, 'confidence', entry, entry),
        formatDecimal(entry.lift),
      ]),
    ),
  ];
}
