// Line chart of one measure of a pattern across saved versions. Missing values appear as gaps.
import { svg } from '../core/dom.js';
import { MARGIN, createAxes, createResponsiveChart } from './chart-common.js';

/** @type {(title: string, points: {label: string, value?: number}[], tickFormat: string) => HTMLElement} */
export const renderTrendChart = (title, points, tickFormat) =>
  createResponsiveChart((width) => {
    const height = 220;
    const x = d3
      .scaleLinear()
      .domain([-0.5, points.length - 0.5])
      .range([MARGIN.left, width - MARGIN.right]);
    const y = d3
      .scaleLinear()
      .domain([0, d3.max(points, (point) => point.value) ?? 1])
      .nice(4)
      .range([height - MARGIN.bottom, MARGIN.top]);
    const xAxis = d3
      .axisBottom(x)
      .tickValues(
        d3.range(0, points.length, Math.ceil(points.length / Math.max(1, (width - 80) / 80))),
      )
      .tickFormat((index) => points[Number(index)].label);
    /** @type {[number, number][]} */
    const positions = points.map(({ value = NaN }, index) => [
      x(index) ?? 0,
      Number.isNaN(value) ? NaN : (y(value) ?? 0),
    ]);
    /** @type {(position: number[]) => boolean} */
    const isDefined = (position) => !Number.isNaN(position[1]);
    const chart = createAxes(width, height, xAxis, d3.axisLeft(y).ticks(4, tickFormat), [
      'Version',
      title,
    ]);
    chart.append(
      svg(
        'g',
        'course',
        svg('path', { d: d3.line().defined(isDefined)(positions) ?? '' }),
        positions.filter(isDefined).map(([cx, cy]) => svg('circle', { cx, cy, r: 4 })),
      ),
    );
    return chart;
  });
