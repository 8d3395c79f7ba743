// Streams page: stream status, the current patterns of a watch, and the event feed.
import { setChildren, h } from '../core/dom.js';
import {
  formatBytes,
  formatCount,
  formatTimestamp,
  formatPercent,
  formatInteger,
} from '../core/format.js';
import { navigateTo, buildLink } from '../core/router.js';
import { Fault } from '../core/soap.js';
import { openWatchDialog } from '../query/actions.js';
import { createNumberColumn, renderTags } from '../results/columns.js';
import { createDataView } from '../widgets/data-view.js';
import { createConfirmButton } from '../widgets/forms.js';
import { createAutoRefresh } from '../widgets/auto-refresh.js';
import {
  createBadge,
  createButton,
  createCard,
  createEmptyState,
  createLinkTabs,
  createTable,
  renderError,
} from '../widgets/components.js';

const MAX_EVENTS = 100;

/** @param {StreamStatus[]} statuses */
function renderStreamList(statuses) {
  if (statuses.length === 0)
    return createEmptyState(
      'No streams',
      'One begins with ',
      h('code', '', 'fedmine append --dataset NAME --site SITE FILE'),
      '.',
    );
  return createTable(
    ['Stream', 'Site', '#Baskets', '#Size', '#Late, shed or bad', '#Newest', '#'],
    statuses.map(({ dataset, site, baskets, newest, late = 0, shed = 0, bad = 0, ...status }) => [
      h('a', { href: buildLink('explore', { dataset }) }, dataset),
      [site, status.problem && h('small', '', status.problem)],
      formatInteger(baskets),
      formatBytes(status.bytes),
      formatInteger(baskets === undefined ? undefined : late + shed + bad),
      h('time', '', formatTimestamp(newest)),
      createButton(
        'Watch…',
        () =>
          openWatchDialog(
            new URLSearchParams({
              dataset,
              question: 'itemsets',
              'min-support': '5%',
              last: '10000',
            }),
          ),
        'small',
      ),
    ]),
  );
}

/** @type {typeof createNumberColumn<PatternChange>} */
const createColumn = createNumberColumn;
/** @type {Column<PatternChange>[]} */
const COLUMNS = [
  { name: 'Status', value: (row) => row.status, render: (row) => createBadge(row.status) },
  {
    name: 'Pattern',
    flexGrow: 2,
    value: ({ pattern }) => [
      ...pattern.item,
      ...(pattern.consequent.length ? ['→'] : []),
      ...pattern.consequent,
    ],
    render: ({ pattern }) => [
      renderTags(pattern.item),
      pattern.consequent.length > 0 && '→ ',
      renderTags(pattern.consequent, 'then'),
    ],
  },
  createColumn('Count', (row) => row.count, formatInteger),
  createColumn('Support', (row) => (row.count ?? NaN) / row.baskets, formatPercent),
  createColumn('Earlier', (row) => (row.earlierCount ?? NaN) / row.earlierBaskets, formatPercent),
];

/** @type {(view: View, name: string) => Child} */
function renderWatch(view, name) {
  const table = createDataView({
    name: 'watch',
    columns: COLUMNS,
    rows: [],
    example: 'status:emerged',
  });
  let lastWatchJson = '';
  /** @param {Watch} watch */
  async function refreshPatterns(watch) {
    // The pattern list can be large, so fetch it only when the watch's status has changed.
    if (JSON.stringify(watch) !== lastWatchJson) {
      const { movement: changes } = await view.call('GetWatch', { name });
      table.update(changes);
      table.element.hidden = changes.length === 0;
      lastWatchJson = JSON.stringify(watch);
    }
    return watch;
  }
  const loadWatch = async () =>
    refreshPatterns(
      (await view.call('ListWatches')).watch.find(
        (/** @type {Watch} */ entry) => entry.name === name,
      ) ?? {},
    );
  const state = createAutoRefresh(view, 1, loadWatch, (watch) => [
    h(
      'div',
      'row',
      createBadge(watch.problem ? 'problem' : 'live'),
      h('code', '', watch.question),
      h(
        'span',
        'muted',
        `${formatCount(watch.patterns ?? 0, 'pattern')} in ${formatCount(watch.baskets ?? 0, 'basket')} of ${watch.dataset}, at ${formatTimestamp(watch.updated)}`,
      ),
    ),
    watch.problem && h('p', 'note', watch.problem),
    !watch.patterns &&
      createEmptyState('No pattern is frequent now', 'They appear here as baskets arrive.'),
  ]);
  table.element.hidden = true;
  return [state.element, table.element];
}

/**
 * Returns a cursor that precedes the user's latest MAX_EVENTS events. Cursors count the events of
 * all users, so the search doubles its distance at each step.
 * @type {(view: View) => Promise<number>}
 */
async function findRecentCursor(view) {
  const { cursor } = await view.call('PollEvents');
  for (let after = cursor - MAX_EVENTS; after > 0; after -= cursor - after) {
    const reply = await view.call('PollEvents', { after, limit: MAX_EVENTS });
    if (reply.event.length === MAX_EVENTS) return after;
  }
  return 0;
}

/** @param {View} view */
function renderEventFeed(view) {
  /** @type {WatchEvent[]} */
  let events = [];
  /** @type {number | undefined} */
  let after;
  let waitSeconds = 0;
  async function pollEvents() {
    try {
      after ??= await findRecentCursor(view);
      const reply = await view.call('PollEvents', { after, waitSeconds, limit: 10 * MAX_EVENTS });
      [after, waitSeconds] = [reply.cursor, 20];
      events = [...events, ...reply.event]
        .slice(-MAX_EVENTS)
        .map(({ time, kind, source, site, message }) => ({ time, kind, source, site, message }));
    } catch (error) {
      waitSeconds = 0;
      if (!(error instanceof Fault && error.code === 'NotFound')) throw error;
      after = 0;
    }
    return events;
  }
  return createAutoRefresh(view, 0.5, pollEvents, (visibleEvents) =>
    visibleEvents.length === 0
      ? createEmptyState(
          'All quiet',
          'Changes, drift and alerts of your watches and processes appear here.',
        )
      : h(
          'ol',
          { class: 'feed', role: 'log' },
          [...visibleEvents]
            .reverse()
            .map(({ time, kind, source, site, message }) =>
              h(
                'li',
                '',
                h(
                  'div',
                  'row',
                  createBadge(kind),
                  h('strong', '', source),
                  site && `at ${site}`,
                  h('time', 'muted', formatTimestamp(time)),
                ),
                h('p', '', message),
              ),
            ),
        ),
  ).element;
}

/** @param {View} view */
export async function renderStreamsPage(view) {
  /** @type {Watch[]} */
  const watches = (await view.call('ListWatches')).watch;
  const name = view.params.get('watch') ?? watches[0]?.name;
  const watchExists = watches.some((watch) => watch.name === name);
  const patterns =
    watches.length === 0
      ? createEmptyState(
          'You watch nothing yet',
          'Press Watch beside a stream above, or beside any answer in ',
          h('a', { href: buildLink('explore') }, 'Explore'),
          '.',
        )
      : h(
          'div',
          'stack',
          createLinkTabs(
            watches.map((watch) => [watch.name, buildLink('streams', { watch: watch.name })]),
            name,
          ),
          watchExists
            ? renderWatch(view, name)
            : renderError(`You have no watch called ${name}. Choose one above.`),
        );
  const removeButton =
    watchExists &&
    createConfirmButton(
      'Remove watch',
      `${name} will no longer be kept answered. Its events stay.`,
      () => view.call('RemoveWatch', { name }).then(() => navigateTo('streams')),
    );
  const statuses = createAutoRefresh(
    view,
    5,
    () => view.call('ListStreams'),
    ({ stream }) => renderStreamList(stream),
  );
  setChildren(
    view.root,
    createCard('Streams', statuses.element),
    h(
      'div',
      'columns',
      createCard('Live patterns', patterns, removeButton),
      createCard('Alerts and changes', renderEventFeed(view)),
    ),
  );
}
