// Heat map of the per-site support of the first MAX_PATTERNS patterns.
import { h } from '../core/dom.js';
import { formatCount, formatPercent, formatInteger } from '../core/format.js';
import { createTable } from '../widgets/components.js';
import { getItems } from './result.js';
import { renderPatternTags } from './columns.js';

const MAX_PATTERNS = 20;

/** @type {(queryResult: QueryResult, rows: Pattern[], countItemsets: (itemsets: string[][]) => Promise<Result>) => Promise<Child>} */
export async function renderSiteComparison(queryResult, rows, countItemsets) {
  const patterns = rows.slice(0, MAX_PATTERNS);
  const result = await countItemsets(patterns.map(getItems));
  const sites = result.site.filter((site) => !site.problem);

  /** @type {(itemset: Pattern, site: Site) => Child} */
  function renderCell(itemset, site) {
    const siteCount = itemset.siteCount?.find((entry) => entry.site === site.name)?.count ?? 0;
    const support = siteCount / (site.baskets ?? NaN);
    const log2Ratio = Math.max(-1, Math.min(1, Math.log2(support / itemset.support) || 0));
    const element = h(
      'span',
      {
        class: 'heat',
        title: `${formatInteger(siteCount)} of ${formatCount(site.baskets ?? 0, 'basket')}`,
      },
      formatPercent(support),
    );
    element.style.background = `rgb(${log2Ratio > 0 ? '234 88 12' : '37 99 235'} / ${0.55 * Math.abs(log2Ratio)})`;
    return element;
  }

  return [
    h(
      'small',
      '',
      `Support of the first ${formatCount(patterns.length, 'pattern')} in the table. Orange is above that of all sites together and blue below, at its deepest for twice or half.`,
    ),
    createTable(
      ['Pattern', '#All sites', ...sites.map((site) => `#${site.name}`)],
      result.itemset.map((itemset, index) => [
        renderPatternTags(queryResult, patterns[index]),
        formatPercent(itemset.support),
        ...sites.map((site) => renderCell(itemset, site)),
      ]),
    ),
  ];
}
