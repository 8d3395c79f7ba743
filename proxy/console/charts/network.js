// Bipartite graph of patterns and items. Edges run from antecedent items to the rule's node, and
// from that node to the consequent items.
import { h, svg } from '../core/dom.js';
import { formatCount, formatPattern, formatPercent, truncateText } from '../core/format.js';
import { getItems, getItemLabels } from '../results/result.js';
import { createResponsiveChart, createLiftColorScale } from './chart-common.js';
import { createArrowhead, computeCurve, computeLayout } from './layout.js';

/** @type {(queryResult: QueryResult, rows: Pattern[], tools: {selectRow: (row: Pattern) => void, filterByItem: (item: string) => void}) => Child} */
export function renderNetwork(queryResult, rows, { selectRow, filterByItem }) {
  const patterns = rows.slice(0, innerWidth < 700 ? 10 : 20);
  const items = [...new Set(patterns.flatMap(getItems))];
  const hasRules = queryResult.kind === 'rules';
  const { colors, getColorIndex, legend } = createLiftColorScale(patterns);
  const maxSupport = d3.max(patterns, (pattern) => pattern.support) || 1;
  const radii = [
    ...patterns.map((pattern) => 4 + 9 * Math.sqrt(pattern.support / maxSupport)),
    ...items.map(() => 5),
  ];
  /** @type {(item: string) => number} */
  const getNodeIndex = (item) => patterns.length + items.indexOf(item);
  const links = patterns.flatMap((pattern, index) => [
    ...(pattern.item ?? pattern.antecedent ?? []).map((item) => ({
      source: getNodeIndex(item),
      target: index,
    })),
    ...(pattern.consequent ?? []).map((item) => ({ source: index, target: getNodeIndex(item) })),
  ]);

  /** @param {number} width */
  function render(width) {
    const height = 540;
    const positions = computeLayout(
      radii.map((radius, index) => (index < patterns.length ? radius + 3 : 38)),
      links,
      { width, height, padX: 70, padY: 28, gravity: 0.12 },
    );
    const arrowhead = createArrowhead();
    const lines = links.map(({ source, target }) =>
      svg('path', {
        class: 'edge',
        d: computeCurve(positions[source], positions[target], radii[target] + 2).d,
        'marker-end': hasRules && arrowhead.url,
      }),
    );

    /** @param {number} [nodeIndex] */
    function highlightNode(nodeIndex) {
      const isIncident = links.map(
        ({ source, target }) =>
          nodeIndex === undefined || source === nodeIndex || target === nodeIndex,
      );
      const highlightedNodes = new Set(
        links
          .filter((_, index) => isIncident[index])
          .flatMap(({ source, target }) => [source, target]),
      );
      lines.forEach((line, index) => line.classList.toggle('dim', !isIncident[index]));
      nodes.forEach((element, index) =>
        element.classList.toggle('dim', !highlightedNodes.has(index)),
      );
    }

    /** @type {(index: number, label: string, onActivate: () => void, ...shapes: Child[]) => SVGElement} */
    const createNode = (index, label, onActivate, ...shapes) =>
      svg(
        'g',
        {
          class: 'node',
          transform: `translate(${positions[index].x} ${positions[index].y})`,
          tabindex: 0,
          role: 'button',
          onclick: onActivate,
          onkeydown: (/** @type {KeyboardEvent} */ event) => {
            if (event.key !== 'Enter' && event.key !== ' ') return;
            event.preventDefault();
            onActivate();
          },
          onpointerenter: () => highlightNode(index),
          onpointerleave: () => highlightNode(),
          onfocus: () => highlightNode(index),
          onblur: () => highlightNode(),
        },
        svg('title', '', label),
        shapes,
      );

    const nodes = [
      ...patterns.map((pattern, index) =>
        createNode(
          index,
          `${formatPattern(getItemLabels(queryResult, pattern.item ?? pattern.antecedent), getItemLabels(queryResult, pattern.consequent))} (${formatPercent(pattern.support)})`,
          () => selectRow(pattern),
          svg('circle', { r: radii[index], fill: colors[getColorIndex(pattern)] }),
        ),
      ),
      ...getItemLabels(queryResult, items).map((name, index) =>
        createNode(
          patterns.length + index,
          `Filter by ${name}`,
          () => filterByItem(items[index]),
          svg('circle', { class: 'item', r: 5 }),
          svg('text', { y: -10 }, truncateText(name, 24)),
        ),
      ),
    ];
    return svg(
      'svg',
      { width, height, class: 'network', role: 'group', 'aria-label': 'Network of patterns' },
      arrowhead.element,
      lines,
      nodes,
    );
  }

  return [
    h(
      'div',
      'row spread',
      h(
        'small',
        '',
        `The first ${formatCount(patterns.length, 'pattern')} in the table, sized by support. Choose an item to filter by it.`,
      ),
      hasRules && legend,
    ),
    createResponsiveChart(render),
  ];
}
