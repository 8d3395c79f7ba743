// Query page: runs a query and displays its result.
import { setChildren, h } from '../core/dom.js';
import { navigateTo, buildLink, reloadRoute } from '../core/router.js';
import { getCurrentUser, canSave, getScopes } from '../core/session.js';
import { callOperation } from '../core/soap.js';
import { renderNoDatasets } from '../pages/overview.js';
import { PAGE_SIZE, createQueryResult } from '../results/result.js';
import { renderResultView } from '../results/result-view.js';
import {
  createButton,
  createCopyableText,
  createEmptyState,
  renderError,
  createLoadingIndicator,
} from '../widgets/components.js';
import { WATCHABLE_KINDS, openSaveDialog, submitJob, openWatchDialog } from './actions.js';
import { createQueryForm } from './query-form.js';
import { buildCommand, parseQuery, getQueryKind, buildRequest } from './request.js';

/** @param {string} dataset */
function renderExampleQueries(dataset) {
  /** @type {[string, Record<string, string>][]} */
  const examples = [
    ['The 100 strongest rules', { question: 'rules', top: '100' }],
    ['What goes together most often', { question: 'itemsets', 'min-size': '2', top: '100' }],
    ['What sets each site apart', { question: 'contrast', 'min-support': '2%', top: '100' }],
  ];
  return createEmptyState(
    'Ask a question',
    'Fill in as little as you like and press Run, or start with one of these.',
    h(
      'span',
      'row',
      examples.map(([label, query]) =>
        h('a', { class: 'button', href: buildLink('explore', { dataset, ...query }) }, label),
      ),
    ),
  );
}

/** @type {(view: View, query: URLSearchParams) => import('../results/result-view.js').Source} */
function createResultSource(view, query) {
  const { request } = buildRequest(query);
  const { dataset, options, minSupport, minConfidence, minLift, maxSize, withoutItem } = request;
  const { filter, sort } = request;
  const queryKind = getQueryKind(query);
  const container = getScopes('write').includes('*')
    ? dataset
    : getScopes('write')
        .find((on) => on.startsWith('/'))
        ?.slice(1);
  return {
    count: async (itemsets) =>
      (
        await view.call('CountItemsets', {
          dataset,
          itemset: itemsets.map((item) => ({ item })),
          options: { ...options, perSite: true },
        })
      ).result,
    recommend: async (basket, top, minCount) =>
      (
        await view.call('Recommend', {
          dataset,
          basket,
          top,
          minSupport,
          minCount: minSupport ? undefined : minCount,
          minConfidence,
          minLift,
          filter,
          sort,
          maxSize,
          withoutItem,
          options,
        })
      ).result.rule,
    actions: [
      canSave() && createButton('Save…', () => openSaveDialog(query, `${container}/${queryKind}`)),
      WATCHABLE_KINDS.includes(queryKind) && createButton('Watch…', () => openWatchDialog(query)),
    ],
    footer: h(
      'div',
      'command',
      h('small', '', 'The same as a command'),
      createCopyableText(buildCommand(query)),
    ),
  };
}

/** @type {(view: View, query: URLSearchParams, output: HTMLElement) => Promise<void>} */
async function executeQuery(view, query, output) {
  const abortController = new AbortController();
  const signal = AbortSignal.any([view.signal, abortController.signal]);
  const id = view.params.get('job');
  setChildren(
    output,
    h(
      'div',
      'empty',
      createLoadingIndicator('Asking the sites…'),
      createButton('Cancel', () => abortController.abort()),
    ),
  );
  try {
    const { operation, request } = id
      ? { operation: 'GetJobResult', request: { id } }
      : buildRequest(query);
    const { result } = await callOperation(operation, { ...request, pageSize: PAGE_SIZE }, signal);
    setChildren(
      output,
      renderResultView(
        createQueryResult(result, query.has('directed')),
        createResultSource(view, query),
        view.signal,
      ),
    );
  } catch (error) {
    setChildren(
      output,
      signal.aborted
        ? createEmptyState(
            'Cancelled',
            'A higher support or a smaller size is quicker. A long question can run as a job.',
          )
        : renderError(error),
      h('div', 'row', createButton('Try again', reloadRoute)),
    );
  }
}

/** @type {{user?: User, sites: Site[]}} */
let siteCache = { sites: [] };

/**
 * Returns the site list. ListSites contacts every site of every dataset, so consecutive queries
 * reuse the cached response.
 * @param {View} view
 */
async function loadSites(view) {
  const user = getCurrentUser();
  const isCached =
    siteCache.user === user &&
    siteCache.sites.some((site) => site.dataset === view.params.get('dataset'));
  if (!isCached || !view.params.has('question'))
    siteCache = { user, sites: (await view.call('ListSites')).site };
  return siteCache.sites;
}

/** @param {View} view */
export async function renderQueryPage(view) {
  const sites = await loadSites(view);
  if (sites.length === 0) return void setChildren(view.root, renderNoDatasets());
  const id = view.params.get('job');
  /** @type {Job | undefined} */
  const job = id ? (await view.call('GetJob', { id })).job : undefined;
  const query = job ? parseQuery(job.dataset, job.question) : view.params;
  if (job && getQueryKind(query) !== query.get('question'))
    throw new Error(`The console cannot display this result; use \`fedmine job fetch ${job.id}\`.`);
  if (!query.has('dataset')) query.set('dataset', sites[0].dataset);

  const viewParams = view.params.getAll('view').map((name) => ['view', name]);
  const form = createQueryForm(view, sites, query, {
    run: (submittedQuery) => navigateTo('explore', [...submittedQuery, ...viewParams]),
    submit: submitJob,
  });
  const output = h('section', { class: 'card stack', 'aria-label': 'Answer', tabindex: -1 });
  setChildren(view.root, h('div', 'split', h('aside', 'card', form), output));
  if (!query.has('question'))
    return void setChildren(output, renderExampleQueries(query.get('dataset') ?? ''));
  await executeQuery(view, query, output);
  if (document.activeElement === view.root) output.focus({ preventScroll: true });
  // On narrow screens the result is below the form, so scroll to it.
  if (output.offsetTop > form.offsetTop) output.scrollIntoView();
}
