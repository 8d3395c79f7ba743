// Basket view: displays recommendations for the items that the user enters.
import { setChildren, h } from '../core/dom.js';
import { formatPercent, formatDecimal } from '../core/format.js';
import { getRoute, setRouteParam } from '../core/router.js';
import { createChipsField } from '../widgets/chips.js';
import { createDatalist } from '../widgets/forms.js';
import {
  createButton,
  createEmptyState,
  renderAsync,
  createTable,
  createMeter,
} from '../widgets/components.js';
import { formatMeasure } from './estimates.js';
import { getItemLabels } from './result.js';
import { renderTags } from './columns.js';

const MAX_RECOMMENDATIONS = 10;

/** @type {(queryResult: QueryResult, recommend: import('./result-view.js').Source['recommend']) => HTMLElement} */
export function renderBasketView(queryResult, recommend) {
  const knownItems = new Set(
    queryResult.rows.slice(0, 5000).flatMap((rule) => rule.antecedent ?? []),
  );
  const values = getRoute().params.get('trying')?.split('\n') ?? [];
  const recommendationPanel = h('div');
  const field = createChipsField({
    label: 'In the basket',
    name: 'trying',
    values,
    completions: 'known',
    onChange(items) {
      setRouteParam('trying', items.join('\n'));
      renderBasket(items);
    },
  });

  /** @type {(item: string) => Child} */
  const createAddButton = (item) =>
    createButton(`+ ${getItemLabels(queryResult, [item])}`, () => field.add(item), 'small');

  /** @param {string[]} items */
  async function renderRecommendations(items) {
    const rules = await recommend(items, MAX_RECOMMENDATIONS, queryResult.head.minCount);
    if (rules.length === 0)
      return createEmptyState(
        'No rule fits this basket',
        'Add an item, or lower the thresholds of the question.',
      );
    return createTable(
      ['Offer', 'Confidence', '#Lift', 'Because of'],
      rules.map((rule) => [
        rule.consequent?.map(createAddButton),
        createMeter(
          rule.confidence ?? 0,
          formatMeasure(formatPercent, 'confidence', rule, rule.interval),
        ),
        formatDecimal(rule.lift),
        renderTags(getItemLabels(queryResult, rule.antecedent)),
      ]),
    );
  }

  /** @param {string[]} items */
  function renderBasket(items) {
    setChildren(
      recommendationPanel,
      items.length
        ? renderAsync(() => renderRecommendations(items))
        : createEmptyState(
            'The basket is empty',
            'Type an item, or start with one of these.',
            h('span', 'row', [...knownItems].slice(0, 8).map(createAddButton)),
          ),
    );
  }

  renderBasket(values);
  return h(
    'div',
    'stack',
    h('small', '', 'The best offers at the thresholds of this answer, whatever the filter.'),
    field.element,
    createDatalist('known', knownItems, queryResult.labels),
    recommendationPanel,
  );
}
