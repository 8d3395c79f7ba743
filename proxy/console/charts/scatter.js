// Scatter plot of rules by support and confidence, colored by lift. Uses a canvas to scale to large
// rule counts.
import { setChildren, h } from '../core/dom.js';
import { formatPercent, formatDecimal } from '../core/format.js';
import { renderPatternTags } from '../results/columns.js';
import { MARGIN, createAxes, createResponsiveChart, createLiftColorScale } from './chart-common.js';

const HIT_RADIUS_PX = 14;

/** @type {(queryResult: QueryResult, rules: Pattern[], selectRow: (rule: Pattern) => void) => Child} */
export function renderScatterPlot(queryResult, rules, selectRow) {
  const { colors, getColorIndex, legend } = createLiftColorScale(rules);
  const [minSupport = 0, maxSupport = 1] = d3.extent(rules, (rule) => rule.support);
  const [minConfidence = 0, maxConfidence = 1] = d3.extent(rules, (rule) => rule.confidence);

  /** @param {number} width */
  function render(width) {
    const height = Math.min(520, Math.max(320, width * 0.6));
    const x = d3
      .scaleLog()
      .domain([minSupport / 1.08, maxSupport * 1.08])
      .range([MARGIN.left, width - MARGIN.right]);
    const y = d3
      .scaleLinear()
      .domain([Math.max(0, minConfidence - 0.01), Math.min(1, maxConfidence + 0.01)])
      .range([height - MARGIN.bottom, MARGIN.top]);
    const points = rules.map((rule) => ({
      rule,
      x: x(rule.support) ?? 0,
      y: y(rule.confidence ?? 0) ?? 0,
    }));
    const canvas = h('canvas', {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    const radius = Math.max(1.5, 6.5 - Math.log10(rules.length));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.globalAlpha = 0.85;

    // Keep only the point with the highest lift in each pixel, and draw in ascending lift order.
    /** @type {Map<number, {x: number, y: number, colorIndex: number}>} */
    const dots = new Map();
    for (const point of points) {
      const [pixel, colorIndex] = [
        Math.round(point.y) * width + Math.round(point.x),
        getColorIndex(point.rule),
      ];
      if (colorIndex > (dots.get(pixel)?.colorIndex ?? -1))
        dots.set(pixel, { x: point.x, y: point.y, colorIndex });
    }
    for (const dot of [...dots.values()].sort((a, b) => a.colorIndex - b.colorIndex)) {
      context.fillStyle = colors[dot.colorIndex];
      context.beginPath();
      context.arc(dot.x, dot.y, radius, 0, 2 * Math.PI);
      context.fill();
    }

    /** @param {MouseEvent} event */
    function findNearestPoint({ offsetX, offsetY }) {
      let nearestPoint;
      let minSquaredDistance = HIT_RADIUS_PX ** 2;
      for (const point of points) {
        const distance = (point.x - offsetX) ** 2 + (point.y - offsetY) ** 2;
        if (distance < minSquaredDistance) [nearestPoint, minSquaredDistance] = [point, distance];
      }
      return nearestPoint;
    }

    const tooltip = h('div', { class: 'tip', hidden: true });
    canvas.addEventListener('pointerleave', () => (tooltip.hidden = true));
    canvas.addEventListener('pointermove', (event) => {
      const point = findNearestPoint(event);
      tooltip.hidden = !point;
      if (!point) return;
      const { support, confidence, lift } = point.rule;
      setChildren(
        tooltip,
        renderPatternTags(queryResult, point.rule),
        h(
          'small',
          '',
          `support ${formatPercent(support)} · confidence ${formatPercent(confidence)} · lift ${formatDecimal(lift)}`,
        ),
      );
      tooltip.style.left = `${Math.max(0, Math.min(point.x + 12, width - tooltip.offsetWidth))}px`;
      tooltip.style.top = `${point.y + 12}px`;
    });
    canvas.addEventListener('click', (event) => {
      const point = findNearestPoint(event);
      if (point) selectRow(point.rule);
    });
    const leadingDigits = Math.log10(maxSupport / minSupport) * 180 < width ? '125' : '1';
    const ticks =
      maxSupport < 6 * minSupport
        ? d3.ticks(minSupport, maxSupport, width / 130)
        : x.ticks().filter((tick) => leadingDigits.includes(tick.toExponential(0)[0]));
    const xAxis = d3.axisBottom(x).tickValues(ticks).tickFormat(d3.format('.3~p'));
    return [
      createAxes(width, height, xAxis, d3.axisLeft(y).ticks(8, '~%'), [
        'Support (logarithmic)',
        'Confidence',
      ]),
      canvas,
      tooltip,
    ];
  }

  return [
    h('div', 'row spread', h('small', '', 'Each dot is a rule. Point at one to read it.'), legend),
    createResponsiveChart(render),
  ];
}
