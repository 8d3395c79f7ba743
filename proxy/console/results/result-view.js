// Displays a mined or saved query result in all applicable view modes.
import { renderGraphCard, renderGraphCards } from '../charts/graphs.js';
import { renderNetwork } from '../charts/network.js';
import { renderScatterPlot } from '../charts/scatter.js';
import { setChildren, h } from '../core/dom.js';
import { downloadFile } from '../core/download.js';
import { formatCount, formatPercent, formatDecimal, formatInteger } from '../core/format.js';
import { createDataView } from '../widgets/data-view.js';
import {
  createBadge,
  createButton,
  createEmptyState,
  renderAsync,
  renderError,
} from '../widgets/components.js';
import { fetchRemainingPages } from './result.js';
import { renderBasketView } from './basket.js';
import { createColumns, renderPatternTags } from './columns.js';
import { formatMeasure, renderEstimateNotice } from './estimates.js';
import { renderSiteComparison } from './sites.js';

/**
 * Follow-up operations and extra elements supplied by the page that displays a result.
 * @typedef {object} Source
 * @property {(itemsets: string[][]) => Promise<Result>} [count] Returns per-site counts.
 * @property {(basket: string[], top: number, minCount: number) => Promise<Pattern[]>} recommend
 * @property {(pattern: Pattern) => Child} [links]
 * @property {Child} [actions]
 * @property {Child} [footer]
 */

/** @type {(queryResult: QueryResult, source: Source) => Record<string, import('../widgets/data-view.js').ViewMode<Pattern>>} */
function createViewModes(queryResult, { count, recommend }) {
  if (queryResult.kind === 'graphs')
    return { Drawings: (rows) => renderGraphCards(queryResult, rows) };
  /** @type {ReturnType<typeof createViewModes>} */
  const viewModes = {};
  if (queryResult.kind === 'rules')
    viewModes.Plot = (rows, { selectRow }) => renderScatterPlot(queryResult, rows, selectRow);
  viewModes.Network = (rows, tools) => renderNetwork(queryResult, rows, tools);
  if (count && !queryResult.head.privacy)
    viewModes.Sites = (rows) => renderAsync(() => renderSiteComparison(queryResult, rows, count));
  if (queryResult.kind === 'rules') {
    const element = renderBasketView(queryResult, recommend);
    viewModes.Basket = () => element;
  }
  return viewModes;
}

/** @type {(queryResult: QueryResult, pattern: Pattern, source: Source) => Child} */
function renderDetail(queryResult, pattern, source) {
  if (queryResult.kind === 'graphs') return renderGraphCard(queryResult, pattern);
  const { count, interval, lift } = pattern;
  const strengthText =
    lift !== undefined &&
    ` Where the left side is, ${formatMeasure(formatPercent, 'confidence', pattern, interval)} have the right side: ${formatDecimal(lift)} times as many as among all baskets.`;
  return [
    h('div', '', renderPatternTags(queryResult, pattern)),
    h(
      'p',
      'muted',
      interval
        ? `In ${formatMeasure(formatInteger, 'count', pattern, interval)} baskets, ${formatMeasure(formatPercent, 'support', pattern, interval)}.`
        : `In ${formatCount(count, 'basket')} (${formatPercent(pattern.support)}).`,
      strengthText,
      ' ',
      source.links?.(pattern),
    ),
  ];
}

/**
 * Fetches the remaining pages while the first is displayed, and returns a progress indicator.
 * @type {(queryResult: QueryResult, onRows: (rows: Pattern[]) => void, pageSignal: AbortSignal) => HTMLElement}
 */
function loadRemainingPages(queryResult, onRows, pageSignal) {
  const abortController = new AbortController();
  const signal = AbortSignal.any([pageSignal, abortController.signal]);
  const { total } = queryResult.head;
  const progress = h('progress', {
    max: total,
    value: queryResult.rows.length,
    'aria-label': 'Fetched',
  });
  const element = h(
    'div',
    { class: 'note row loading', role: 'status' },
    `Still loading. The filter, order and views cover only the first ${formatInteger(queryResult.rows.length)} so far.`,
    progress,
    createButton('Stop loading', () => abortController.abort(), 'small'),
  );
  fetchRemainingPages(queryResult, () => (progress.value = queryResult.rows.length), signal)
    .catch((error) => !signal.aborted && renderError(error))
    .then((failure) => {
      if (pageSignal.aborted) return;
      onRows(queryResult.rows);
      if (queryResult.rows.length === total) return element.remove();
      element.className = 'note stack';
      setChildren(
        element,
        `Only the first ${formatInteger(queryResult.rows.length)} are here to filter and export. The command gives all.`,
        failure || undefined,
      );
    });
  return element;
}

/** @type {(queryResult: QueryResult, source: Source, pageSignal: AbortSignal) => Child} */
export function renderResultView(queryResult, source, pageSignal) {
  const { head, kind, rows, labels } = queryResult;
  const { baskets, minCount, privacy, total } = head;
  const noun = total
    ? { rules: 'rule', itemsets: 'itemset', graphs: 'graph pattern' }[kind]
    : 'pattern';
  const missingSites = head.site.filter((site) => site.problem);
  const isPartial = rows.length < total;
  const notes = [
    ...missingSites.map((site) => `Without ${site.name}: ${site.problem}`),
    ...head.note,
  ];
  /** @param {Pattern[]} visibleRows */
  const exportJson = (visibleRows) =>
    downloadFile(`${kind}.json`, 'application/json', [
      JSON.stringify(
        {
          privacy,
          baskets,
          minCount,
          complete: head.complete && visibleRows.length === total,
          [kind]: visibleRows,
        },
        // JSON cannot represent infinity, and null already denotes an undefined measure.
        (_, value) => (value === Infinity ? String(value) : value),
      ),
    ]);
  const originText = `from ${privacy ? '≈' : ''}${formatCount(baskets, kind === 'graphs' ? 'graph' : 'basket')} at ${formatCount(head.site.length - missingSites.length, 'site')}`;
  const table =
    total > 0 &&
    createDataView({
      name: kind,
      columns: createColumns(queryResult),
      rows,
      isPartial,
      labels,
      example: { rules: 'milk lift>2', itemsets: 'milk size>1', graphs: 'support>10%' }[kind],
      viewModes: createViewModes(queryResult, source),
      first: kind === 'graphs' ? 'Drawings' : 'Table',
      detail: (pattern) => renderDetail(queryResult, pattern, source),
      exports: { JSON: exportJson },
    });
  return [
    h(
      'header',
      '',
      h(
        'div',
        'row summary',
        h('h2', '', formatCount(total, noun)),
        h(
          'span',
          'muted',
          originText,
          minCount > 1 &&
            head.category.length === 0 &&
            `, minimum count ${formatInteger(minCount)}`,
        ),
        head.cached && createBadge('cached'),
        !head.complete && createBadge('incomplete'),
      ),
      h('div', 'row', source.actions),
    ),
    privacy &&
      renderEstimateNotice(
        `Differential privacy with epsilon ${privacy.epsilon} and delta ${privacy.delta}.`,
      ),
    notes.length > 0 &&
      h(
        'div',
        'note',
        notes.map((note) => h('p', '', note)),
      ),
    table
      ? [isPartial && loadRemainingPages(queryResult, table.update, pageSignal), table.element]
      : createEmptyState(
          'Nothing reaches these thresholds',
          'Lower the support or the confidence, or ask for only the top few.',
        ),
    source.footer,
  ];
}
