// Renders graph patterns, each with its relative support in every category.
import { h, svg } from '../core/dom.js';
import { formatCount, formatPercent, formatDecimal, truncateText } from '../core/format.js';
import { formatEdges } from '../results/result.js';
import { formatPValue } from '../results/columns.js';
import { createButton, createMeter } from '../widgets/components.js';
import { createArrowhead, computeCurve, computeLayout } from './layout.js';

const [WIDTH, HEIGHT, RADIUS, CARD_BATCH_SIZE] = [300, 190, 13, 12];
const getLabelColor = d3.scaleOrdinal(d3.schemeSet2);

/** @type {(graph: Pattern, directed: boolean) => SVGElement} */
function renderGraph(graph, directed) {
  const { vertex = [], edge = [] } = graph;
  const positions = computeLayout(
    vertex.map(() => 24),
    edge,
    {
      width: WIDTH,
      height: HEIGHT,
      padX: 62,
      padY: edge.some((currentEdge) => currentEdge.source === currentEdge.target) ? 56 : 32,
      gravity: 0.02,
    },
  );
  const arrowhead = createArrowhead();
  const lines = edge.map((currentEdge) => {
    const { source, target, label } = currentEdge;
    const parallelEdges = edge.filter(
      (otherEdge) =>
        (otherEdge.source === source && otherEdge.target === target) ||
        (otherEdge.source === target && otherEdge.target === source),
    );
    const parallelIndex = parallelEdges.indexOf(currentEdge);
    const { x, y } = positions[source];
    const loopHeight = 44 + 16 * parallelIndex;
    const path =
      source === target
        ? {
            d: `M${x - 8} ${y - 10}C${x - loopHeight / 1.5} ${y - loopHeight} ${x + loopHeight / 1.5} ${y - loopHeight} ${x + 9} ${y - 11}`,
            x,
            y: y - 0.8 * loopHeight,
          }
        : computeCurve(
            positions[source],
            positions[target],
            RADIUS + 1,
            24 * (parallelIndex - (parallelEdges.length - 1) / 2) * Math.sign(target - source),
          );
    return [
      svg('path', { class: 'edge', d: path.d, 'marker-end': directed && arrowhead.url }),
      svg('text', { class: 'edge-label', x: path.x, y: path.y + 3 }, truncateText(label, 16)),
    ];
  });
  const nodes = vertex.map((label, index) =>
    svg(
      'g',
      { transform: `translate(${positions[index].x} ${positions[index].y})` },
      svg('title', '', label),
      svg('circle', { r: RADIUS, fill: getLabelColor(label) }),
      svg(
        'text',
        label.length > 3
          ? { y: positions[index].y < HEIGHT / 2 - 1 ? -RADIUS - 5 : RADIUS + 13 }
          : { class: 'inside', y: 4 },
        truncateText(label, 16),
      ),
    ),
  );
  return svg(
    'svg',
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      class: 'network',
      role: 'img',
      'aria-label': formatEdges(graph, directed).join(', '),
    },
    arrowhead.element,
    lines,
    nodes,
  );
}

/** @type {(queryResult: QueryResult, graph: Pattern) => HTMLElement} */
export function renderGraphCard({ head, directed }, graph) {
  const categoryMeters = (graph.categoryCount ?? []).map(({ category, count }) => {
    const index = head.category.findIndex((entry) => entry.name === category);
    const ratio = count / head.category[index].graphs;
    return [
      h('span', '', category),
      createMeter(ratio, formatPercent(ratio), d3.schemeCategory10[index % 10]),
    ];
  });
  return h(
    'figure',
    'graph',
    renderGraph(graph, directed),
    h(
      'figcaption',
      '',
      h(
        'div',
        'row spread',
        h('strong', '', `${formatCount(graph.count, 'graph')} · ${formatPercent(graph.support)}`),
        graph.category !== undefined && h('span', 'tag then', `marks ${graph.category}`),
      ),
      h('div', 'shares', categoryMeters),
      graph.category !== undefined &&
        h(
          'small',
          '',
          `interestingness ${formatDecimal(graph.interestingness)} · adjusted p ${formatPValue(graph.adjustedP)}`,
        ),
    ),
  );
}

/** @type {(queryResult: QueryResult, graphs: Pattern[]) => Child} */
export function renderGraphCards(queryResult, graphs) {
  const cards = h('div', 'gallery');
  const moreButton = createButton('Draw more', renderNextBatch);
  function renderNextBatch() {
    const renderedCount = cards.childElementCount;
    cards.append(
      ...graphs
        .slice(renderedCount, renderedCount + CARD_BATCH_SIZE)
        .map((graph) => renderGraphCard(queryResult, graph)),
    );
    moreButton.hidden = cards.childElementCount === graphs.length;
  }
  renderNextBatch();
  return [cards, h('div', 'row', moreButton)];
}
