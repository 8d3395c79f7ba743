// Application entry point: renders the navigation bar and the page for the current route.
import { renderAdministrationPage } from './admin/administration.js';
import { setChildren, h } from './core/dom.js';
import { getRoute, buildLink, reloadRoute } from './core/router.js';
import { getCurrentUser, restoreSession, signOut } from './core/session.js';
import { callOperation } from './core/soap.js';
import { renderQueryPage } from './query/query-page.js';
import { renderKnowledgePage } from './pages/knowledge.js';
import { renderOverviewPage } from './pages/overview.js';
import { renderProcessesPage } from './pages/processes.js';
import { renderSignInPage } from './pages/sign-in.js';
import { renderStreamsPage } from './pages/streams.js';
import {
  createButton,
  createEmptyState,
  renderError,
  showToast,
  createLoadingIndicator,
} from './widgets/components.js';

/** @type {Map<string, (view: View) => void | Promise<void>>} */
const PAGES = new Map(
  Object.entries({
    overview: renderOverviewPage,
    explore: renderQueryPage,
    knowledge: renderKnowledgePage,
    streams: renderStreamsPage,
    processes: renderProcessesPage,
    administration: renderAdministrationPage,
  }),
);
const app = /** @type {HTMLElement} */ (document.getElementById('app'));
let pageController = new AbortController();

/** @type {(page: string) => string} */
const getPageTitle = (page) => page[0].toUpperCase() + page.slice(1);

function handleSignOut() {
  signOut();
  reloadRoute();
}

/** @type {(page: string, user: User, root: HTMLElement) => HTMLElement} */
const renderNavigationBar = (page, user, root) =>
  h(
    'header',
    'bar',
    createButton('Skip to the content', () => root.focus(), 'skip'),
    h(
      'a',
      { class: 'brand', href: buildLink('overview') },
      h('img', { src: 'console/logo.svg', alt: '' }),
      'fedmine',
    ),
    h(
      'nav',
      { 'aria-label': 'Pages' },
      [...PAGES.keys()].map((name) =>
        h(
          'a',
          { href: buildLink(name), 'aria-current': name === page && 'page' },
          getPageTitle(name),
        ),
      ),
    ),
    h(
      'div',
      'row account',
      h('a', { href: buildLink('administration', { tab: 'account' }) }, user.name),
      createButton('Sign out', handleSignOut, 'small'),
    ),
  );

async function renderRoute() {
  pageController.abort();
  pageController = new AbortController();
  document.querySelector('dialog')?.close();
  const { signal } = pageController;
  const { page, params } = getRoute();
  const user = getCurrentUser();
  if (!user) return renderSignInPage(app);

  const root = h('main', { class: page, tabindex: -1 }, createLoadingIndicator());
  const renderPage = PAGES.get(page);
  document.title = `${getPageTitle(page)} · fedmine`;
  setChildren(app, renderNavigationBar(page, user, root), root);
  root.focus({ preventScroll: true });
  try {
    if (renderPage)
      await renderPage({
        root,
        params,
        signal,
        call: (operation, request) => callOperation(operation, request, signal),
      });
    else setChildren(root, createEmptyState('There is no such page', 'Choose one above.'));
  } catch (error) {
    setChildren(root, renderError(error), h('div', 'row', createButton('Try again', reloadRoute)));
  }
}

addEventListener('hashchange', renderRoute);
addEventListener('unauthorized', () => {
  if (!getCurrentUser()) return;
  handleSignOut();
  showToast('Your password no longer holds. Sign in again.');
});
restoreSession()
  .catch((error) => showToast(renderError(error)))
  .then(renderRoute);
