// Force-directed graph layout with D3, and edge geometry.
import { svg } from '../core/dom.js';

/** @typedef {{x: number, y: number, collisionRadius: number}} NodePosition  */

let markerCount = 0;

/**
 * Computes the layout synchronously, without animation, and scales it to fit `box`.
 * @param {number[]} collisionRadii
 * @param {{source: number, target: number}[]} links
 * @param {{width: number, height: number, padX: number, padY: number, gravity: number}} box
 * @returns {NodePosition[]}
 */
export function computeLayout(collisionRadii, links, { width, height, padX, padY, gravity }) {
  const positions = collisionRadii.map((collisionRadius) => ({ collisionRadius, x: NaN, y: NaN }));
  const forceLinks = links
    .filter(({ source, target }) => source !== target)
    .map(({ source, target }) => ({ source, target }));
  const simulation = d3
    .forceSimulation(positions)
    .stop()
    .force('link', d3.forceLink(forceLinks).distance(55))
    .force('charge', d3.forceManyBody().strength(-260))
    .force(
      'collide',
      d3.forceCollide((_, index) => collisionRadii[index]),
    )
    .force('x', d3.forceX().strength((gravity * height) / width))
    .force('y', d3.forceY().strength(gravity));
  for (let tick = 0; tick < 300; tick++) simulation.tick();

  // Rotate the principal axis of the nodes onto the longer side of the box.
  const [midX = 0, midY = 0] = [d3.mean(positions, (p) => p.x), d3.mean(positions, (p) => p.y)];
  for (const p of positions) [p.x, p.y] = [p.x - midX, p.y - midY];
  const sumMoment = (/** @type {(position: NodePosition) => number} */ term) =>
    d3.sum(positions, term);
  const angle =
    Math.atan2(
      2 * sumMoment((p) => p.x * p.y),
      sumMoment((p) => p.x ** 2 - p.y ** 2),
    ) /
      2 -
    (height > width ? Math.PI / 2 : 0);
  for (const p of positions)
    [p.x, p.y] = [
      p.x * Math.cos(angle) + p.y * Math.sin(angle),
      p.y * Math.cos(angle) - p.x * Math.sin(angle),
    ];

  for (const [axis, size, pad] of /** @type {const} */ ([
    ['x', width, padX],
    ['y', height, padY],
  ])) {
    const [minCoordinate = 0, maxCoordinate = 0] = d3.extent(
      positions,
      (position) => position[axis],
    );
    const scale = Math.min(3, (size - 2 * pad) / (maxCoordinate - minCoordinate || 1));
    for (const position of positions)
      position[axis] = size / 2 + (position[axis] - (minCoordinate + maxCoordinate) / 2) * scale;
  }

  // Resolve node overlaps caused by scaling down.
  const collisionSimulation = d3
    .forceSimulation(positions)
    .stop()
    .force(
      'collide',
      d3.forceCollide((_, index) => collisionRadii[index]),
    );
  for (let tick = 0; tick < 60; tick++) {
    collisionSimulation.tick();
    for (const p of positions)
      [p.x, p.y] = [
        Math.max(padX, Math.min(width - padX, p.x)),
        Math.max(padY, Math.min(height - padY, p.y)),
      ];
  }
  return positions;
}

/** Creates an SVG arrowhead marker and the `marker-end` value that references it. */
export function createArrowhead() {
  const id = `arrow-${++markerCount}`;
  const element = svg(
    'marker',
    {
      id,
      viewBox: '0 0 10 10',
      refX: 9,
      refY: 5,
      markerWidth: 8,
      markerHeight: 8,
      markerUnits: 'userSpaceOnUse',
      orient: 'auto',
    },
    svg('path', { class: 'arrow', d: 'M0 0L10 5L0 10z' }),
  );
  return { element, url: `url(#${id})` };
}

/**
 * Returns the SVG path and midpoint of a curve. `curvature` is the perpendicular offset of the
 * midpoint, and `gap` is the distance left before `to`.
 * @type {(from: NodePosition, to: NodePosition, gap: number, curvature?: number) => {d: string, x: number, y: number}}
 */
export function computeCurve(from, to, gap, curvature = 0) {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const [dx, dy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const [x, y] = [(from.x + to.x) / 2 - dy * curvature, (from.y + to.y) / 2 + dx * curvature];
  const [cx, cy] = [x - dy * curvature, y + dx * curvature];
  const trimRatio = gap / (Math.hypot(to.x - cx, to.y - cy) || 1);
  return {
    d: `M${from.x} ${from.y}Q${cx} ${cy} ${to.x - (to.x - cx) * trimRatio} ${to.y - (to.y - cy) * trimRatio}`,
    x,
    y,
  };
}
