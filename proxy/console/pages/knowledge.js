// Knowledge page: the container tree and the versions of the selected container.
import { setChildren, h } from '../core/dom.js';
import { downloadFile } from '../core/download.js';
import { formatCount, formatTimestamp, formatInteger } from '../core/format.js';
import { navigateTo, buildLink } from '../core/router.js';
import { canWriteContainer } from '../core/session.js';
import { PAGE_SIZE, createQueryResult } from '../results/result.js';
import { renderResultView } from '../results/result-view.js';
import { createDataView } from '../widgets/data-view.js';
import { createConfirmButton } from '../widgets/forms.js';
import {
  createButton,
  createCard,
  createEmptyState,
  renderAsync,
  createLinkTabs,
  createTable,
} from '../widgets/components.js';
import { renderDifferences, renderPatternHistory } from './knowledge-changes.js';

/** @type {(versions: SavedVersion[], parent: string, current: string) => Child} */
function renderContainerTree(versions, parent, current) {
  const descendants = versions.filter(({ path }) => path.startsWith(parent));
  const names = new Set(descendants.map(({ path }) => path.slice(parent.length).split('/')[0]));
  return (
    names.size > 0 &&
    h(
      'ul',
      'tree',
      [...names].map((name) => {
        const path = parent + name;
        const versionCount = descendants.filter((version) => version.path === path).length;
        const entry = versionCount
          ? h(
              'a',
              {
                href: buildLink('knowledge', { path }),
                'aria-current': path === current && 'page',
              },
              name,
              h('span', 'muted', formatCount(versionCount, 'version')),
            )
          : h('span', 'folder', name);
        return h('li', '', entry, renderContainerTree(descendants, `${path}/`, current));
      }),
    )
  );
}

/**
 * Renders a saved table. Cells are strings; all-numeric columns sort and filter numerically.
 * @type {(names: string[], rows: {cell: string[]}[]) => Child}
 */
function renderSavedTable(names, rows) {
  if (rows.length === 0)
    return createEmptyState('This table has no rows', 'Choose another version above.');
  // Numbers with leading zeros, such as 007, or beyond double precision are treated as strings.
  const numberPattern = /^(-?(0|[1-9]\d{0,14})(\.\d+)?(e[+-]\d+)?)?$/;
  /** @type {Column<{cell: string[]}>[]} */
  const columns = names.map((name, index) =>
    rows.every(({ cell }) => numberPattern.test(cell[index]))
      ? {
          name,
          numeric: true,
          flexGrow: 0.5,
          value: ({ cell }) => (cell[index] ? Number(cell[index]) : undefined),
        }
      : { name, flexGrow: 1, value: ({ cell }) => cell[index] },
  );
  return createDataView({ name: 'table', columns, rows }).element;
}

/** @type {(view: View, version: SavedVersion) => Promise<Child>} */
async function renderContents(view, { path, version, parameter }) {
  const versionRef = `${path}@${version}`;
  const { result, table } = await view.call('GetKnowledge', {
    path: versionRef,
    pageSize: PAGE_SIZE,
  });
  if (table) return renderSavedTable(table.column, table.row);
  const queryResult = createQueryResult(
    result,
    parameter.some((entry) => entry.startsWith('directed')),
  );
  return renderResultView(
    queryResult,
    {
      recommend: async (basket, top) =>
        (await view.call('RecommendSaved', { path: versionRef, Recommend: { basket, top } })).rule,
      links: ({ item, antecedent, consequent = [] }) =>
        h(
          'a',
          {
            href: buildLink('knowledge', [
              ['path', path],
              ['tab', 'course'],
              ...(item ?? antecedent ?? []).map((entry) => ['item', entry]),
              ...consequent.map((entry) => ['consequent', entry]),
            ]),
          },
          'Follow it over time',
        ),
    },
    view.signal,
  );
}

/** @type {(versions: SavedVersion[], selected: SavedVersion) => HTMLElement} */
const renderVersionList = (versions, selected) =>
  h(
    'div',
    'versions',
    createTable(
      ['Version', 'Saved', 'Question', 'Period', '#Size'],
      [...versions]
        .reverse()
        .map((entry) => [
          h(
            'a',
            {
              href: buildLink('knowledge', { path: entry.path, version: `${entry.version}` }),
              'aria-current': entry === selected && 'true',
            },
            `Version ${entry.version}`,
          ),
          [h('time', '', formatTimestamp(entry.saved)), h('small', '', `by ${entry.user}`)],
          [
            entry.question,
            entry.dataset && ` of ${entry.dataset} `,
            h('small', '', entry.parameter.join(' ')),
          ],
          [entry.periodStart, entry.periodEnd].map((time) => time?.slice(0, 10) ?? '').join(' – '),
          formatInteger(entry.size),
        ]),
    ),
  );

/** @param {View} view */
export async function renderKnowledgePage(view) {
  /** @type {SavedVersion[]} */
  const allVersions = (await view.call('ListKnowledge')).version;
  if (allVersions.length === 0)
    return void setChildren(
      view.root,
      createEmptyState(
        'Nothing is saved yet',
        'Ask a question in ',
        h('a', { href: buildLink('explore') }, 'Explore'),
        ' and press Save. Each save is a version, and versions can be compared.',
      ),
    );
  const path = view.params.get('path') ?? allVersions[0].path;
  const versions = allVersions.filter((entry) => entry.path === path);
  const selected = versions.find(
    (entry) => `${entry.version}` === (view.params.get('version') ?? `${versions.at(-1)?.version}`),
  );
  const sidebar = h(
    'aside',
    '',
    createCard('Containers', renderContainerTree(allVersions, '', path)),
  );
  if (!selected)
    return void setChildren(
      view.root,
      h(
        'div',
        'split',
        sidebar,
        createEmptyState(
          `There is no such version of ${path} that you may read`,
          'Choose a container from the tree.',
        ),
      ),
    );

  const versionRef = `${path}@${selected.version}`;
  /** @type {Record<string, () => Promise<Child>>} */
  const tabs = {
    Contents: () => renderContents(view, selected),
    Differences: () => renderDifferences(view, versions, selected),
    Course: () => renderPatternHistory(view, path),
  };
  const tab =
    Object.keys(tabs).find((name) => name.toLowerCase() === view.params.get('tab')) ?? 'Contents';
  const actions = [
    createButton(
      '↓ XML',
      async () =>
        downloadFile('container.xml', 'application/xml', [
          (await view.call('ExportKnowledge', { path })).container,
        ]),
      'small',
    ),
    canWriteContainer(path) &&
      createConfirmButton(
        `Delete version ${selected.version}`,
        `${versionRef} will be gone for good.`,
        () =>
          view
            .call('DeleteKnowledge', { path: versionRef })
            .then(() => navigateTo('knowledge', versions.length > 1 ? { path } : {})),
      ),
  ];
  const links = Object.keys(tabs).map((name) => [
    name,
    buildLink('knowledge', { path, version: `${selected.version}`, tab: name.toLowerCase() }),
  ]);
  setChildren(
    view.root,
    h(
      'div',
      'split',
      sidebar,
      h(
        'div',
        'stack',
        createCard(path, renderVersionList(versions, selected), actions),
        h('section', 'card stack', createLinkTabs(links, tab), renderAsync(tabs[tab])),
      ),
    ),
  );
}
