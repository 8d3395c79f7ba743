// Sizing, axes and color scale shared by all charts.
import { setChildren, h, svg } from '../core/dom.js';
import { formatDecimal } from '../core/format.js';

export const MARGIN = { top: 12, right: 20, bottom: 44, left: 60 };

/**
 * Creates a container that calls `render` after the first layout and whenever its width changes.
 * @type {(render: (width: number) => Child) => HTMLElement}
 */
export function createResponsiveChart(render) {
  const element = h('div', 'chart');
  let renderedWidth = 0;
  new ResizeObserver(() =>
    requestAnimationFrame(() => {
      if (element.clientWidth === 0 || element.clientWidth === renderedWidth) return;
      renderedWidth = element.clientWidth;
      setChildren(element, render(renderedWidth));
    }),
  ).observe(element);
  return element;
}

/** @type {(width: number, height: number, x: d3.Axis<any>, y: d3.Axis<any>, titles: string[]) => SVGSVGElement} */
export function createAxes(width, height, x, y, [xTitle, yTitle]) {
  const bottom = svg('g', { class: 'axis', transform: `translate(0 ${height - MARGIN.bottom})` });
  const left = svg('g', { class: 'axis', transform: `translate(${MARGIN.left} 0)` });
  d3.select(bottom).call(x.tickPadding(8).tickSize(MARGIN.top + MARGIN.bottom - height));
  d3.select(left).call(y.tickPadding(8).tickSize(MARGIN.left + MARGIN.right - width));
  return svg(
    'svg',
    { width, height, role: 'img', 'aria-label': `${yTitle} by ${xTitle}` },
    bottom,
    left,
    svg('text', { class: 'title', x: (width + MARGIN.left) / 2, y: height - 6 }, xTitle),
    svg(
      'text',
      { class: 'title', transform: `translate(12 ${(height - MARGIN.bottom) / 2}) rotate(-90)` },
      yTitle,
    ),
  );
}

/**
 * Creates a logarithmic color scale for the lift of `rules`, and its legend.
 * @param {Pattern[]} rules
 */
export function createLiftColorScale(rules) {
  const [minLift = 1, maxLift = 1] = d3.extent(rules, (rule) => rule.lift);
  // The highest lift gets the highest contrast: darkest in the light theme, brightest in the dark.
  const [from, to] = matchMedia('(prefers-color-scheme: dark)').matches
    ? [0.88, 0.1]
    : [0.28, 0.96];
  const colors = d3.range(32).map((step) => d3.interpolateYlOrRd(from + ((to - from) * step) / 31));
  const gradient = h('i', 'ramp');
  gradient.style.background = `linear-gradient(to right, ${colors.join()})`;
  return {
    colors,
    /** @type {(rule: Pattern) => number} */
    getColorIndex: ({ lift = 1 }) =>
      maxLift > minLift
        ? Math.round((31 * Math.log(lift / minLift)) / Math.log(maxLift / minLift))
        : 16,
    legend: h(
      'span',
      'row legend',
      `Lift ${formatDecimal(minLift)}`,
      gradient,
      formatDecimal(maxLift),
    ),
  };
}
