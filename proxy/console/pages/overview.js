// Overview page: site health, datasets, jobs and the most frequent queries.
import { setChildren, h } from '../core/dom.js';
import { formatCount, formatTimestamp, truncateText, formatInteger } from '../core/format.js';
import { buildLink } from '../core/router.js';
import { canUpload } from '../core/session.js';
import { parseQuery } from '../query/request.js';
import { createAutoRefresh } from '../widgets/auto-refresh.js';
import {
  createBadge,
  createButton,
  createCard,
  createEmptyState,
  createStatistic,
  createTable,
  createMeter,
} from '../widgets/components.js';

export const renderNoDatasets = () =>
  createEmptyState(
    'There is no dataset that you may read',
    canUpload()
      ? [
          h('a', { href: buildLink('administration', { tab: 'upload' }) }, 'Upload a file'),
          ' to make one.',
        ]
      : 'Ask an administrator for the right to read one.',
  );

/** @type {(dataset: string, sites: Site[]) => HTMLElement} */
function renderDatasetCard(dataset, sites) {
  const maxBaskets = d3.max(sites, (site) => site.baskets) ?? 0;
  const rows = sites.map((site) => [
    [site.name, [site.problem, ...site.note].map((note) => note && h('small', '', note))],
    createBadge(site.problem ? 'down' : 'up'),
    site.problem
      ? '–'
      : site.baskets === undefined
        ? 'not disclosed'
        : createMeter(site.baskets / maxBaskets, formatInteger(site.baskets)),
    formatInteger(site.distinctItems),
    h('time', 'muted', formatTimestamp(site.asOf)),
  ]);
  return createCard(
    dataset,
    h(
      'div',
      'holdings',
      createTable(['Site', 'Health', 'Baskets or graphs', '#Items', '#As of'], rows),
    ),
    h('a', { class: 'button small', href: buildLink('explore', { dataset }) }, 'Explore'),
  );
}

/** @param {Site[]} sites */
function renderDatasets(sites) {
  if (sites.length === 0) return renderNoDatasets();
  const datasets = [...new Set(sites.map((site) => site.dataset))];
  const names = new Set(sites.map((site) => site.name));
  const unavailableSites = new Set(sites.filter((site) => site.problem).map((site) => site.name));
  const hasAllCounts = sites.every((site) => !site.problem && site.baskets !== undefined);
  return [
    h(
      'div',
      'figures',
      createStatistic(
        'Sites up',
        `${names.size - unavailableSites.size} of ${names.size}`,
        unavailableSites.size ? 'bad' : 'good',
      ),
      createStatistic('Datasets', formatInteger(datasets.length)),
      createStatistic(
        hasAllCounts ? 'Baskets and graphs' : 'Baskets and graphs, where known',
        formatInteger(d3.sum(sites, (site) => site.baskets)),
      ),
    ),
    datasets.map((dataset) =>
      renderDatasetCard(
        dataset,
        sites.filter((site) => site.dataset === dataset),
      ),
    ),
  ];
}

/** @type {(view: View, jobs: Job[], refresh: () => Promise<void>) => Child} */
function renderJobList(view, jobs, refresh) {
  if (jobs.length === 0)
    return createEmptyState(
      'No jobs',
      'A long question can run as a job from ',
      h('a', { href: buildLink('explore') }, 'Explore'),
      '.',
    );
  /** @type {(job: Job) => number} */
  const isActive = (job) => Number(['queued', 'running'].includes(job.state));
  const sortedJobs = [...jobs].sort(
    (a, b) => isActive(b) - isActive(a) || b.submitted.localeCompare(a.submitted),
  );
  return h(
    'div',
    'tall',
    createTable(
      ['Question', 'State', '#'],
      sortedJobs.map((job) => [
        [
          job.state === 'done'
            ? h('a', { href: buildLink('explore', { job: job.id }) }, job.question)
            : job.question,
          h(
            'small',
            '',
            `${job.dataset} · `,
            job.problem ??
              `${formatCount(job.patterns, 'pattern')}, ${formatCount(job.rounds, 'round')}`,
          ),
        ],
        createBadge(job.state),
        createButton(
          isActive(job) ? 'Cancel' : 'Delete',
          () => view.call(isActive(job) ? 'CancelJob' : 'DeleteJob', { id: job.id }).then(refresh),
          'small',
        ),
      ]),
    ),
  );
}

/** @param {CachedQuery[]} queries */
function renderTopQueries(queries) {
  if (queries.length === 0)
    return createEmptyState(
      'Nothing has been asked yet',
      'Be the first, in ',
      h('a', { href: buildLink('explore') }, 'Explore'),
      '.',
    );
  return createTable(
    ['Question', '#Times'],
    queries.map(({ dataset, question: queryText, accessCount, lastUsed }) => [
      [
        h(
          'a',
          { href: buildLink('explore', parseQuery(dataset, queryText)) },
          truncateText(queryText, 120),
        ),
        h('small', '', `${dataset} · ${formatTimestamp(lastUsed)}`),
      ],
      formatInteger(accessCount),
    ]),
  );
}

/** @param {View} view */
export function renderOverviewPage(view) {
  const jobs = createAutoRefresh(
    view,
    2,
    () => view.call('ListJobs'),
    ({ job }, refresh) => renderJobList(view, job, refresh),
  );
  const topQueries = createAutoRefresh(
    view,
    15,
    () => view.call('ListCache', { top: 8 }),
    ({ question: queries }) => renderTopQueries(queries),
  );
  const sites = createAutoRefresh(
    view,
    10,
    () => view.call('ListSites'),
    ({ site }) => renderDatasets(site),
  );
  setChildren(
    view.root,
    h(
      'div',
      'columns',
      sites.element,
      h(
        'div',
        'stack',
        createCard('Your jobs', jobs.element),
        createCard('Most asked', topQueries.element),
      ),
    ),
  );
}
