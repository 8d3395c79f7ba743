// Basic UI components shared by all pages.
import { setChildren, h } from '../core/dom.js';
import { Fault } from '../core/soap.js';

/** @type {Record<string, string>} */
const FAULT_HINTS = {
  Offline: 'Check that it is running and that you are connected, then try again.',
  Forbidden: 'An administrator can grant you the right, under Administration.',
  Unreachable: 'The Overview shows which sites are up. A question can allow missing sites.',
  Busy: 'Try again in a moment.',
};

/** @type {Record<string, string[]>} */
const STATES_BY_CLASS = {
  good: [
    'up',
    'done',
    'connected',
    'listening',
    'new',
    'emerged',
    'stronger',
    'cleared',
    'resumed',
  ],
  bad: [
    'down',
    'failed',
    'revoked',
    'expired',
    'gone',
    'alert',
    'problem',
    'Forbidden',
    'Unauthorized',
  ],
  warn: ['away', 'faded', 'weaker', 'drift', 'incomplete', 'estimates'],
  busy: ['running', 'queued', 'invited', 'change', 'live'],
};

/** @type {(state: string) => HTMLElement} */
export const createBadge = (state) =>
  h(
    'span',
    `badge ${Object.keys(STATES_BY_CLASS).find((className) => STATES_BY_CLASS[className].includes(state)) ?? ''}`,
    state,
  );

/** @type {(title: string, body: Child, ...actions: Child[]) => HTMLElement} */
export const createCard = (title, body, ...actions) =>
  h('section', 'card', h('header', '', h('h2', '', title), h('div', 'row', actions)), body);

/** @type {(title: string, ...hints: Child[]) => HTMLElement} */
export const createEmptyState = (title, ...hints) =>
  h('div', 'empty', h('strong', '', title), h('p', '', hints));

/** @type {(text?: string) => HTMLElement} */
export const createLoadingIndicator = (text = 'Loading…') =>
  h('div', { class: 'waiting', role: 'status' }, text);

/** @type {(error: unknown) => HTMLElement} */
export function renderError(error) {
  const message = error instanceof Error ? error.message : String(error);
  return h(
    'div',
    { class: 'problem', role: 'alert' },
    h('strong', '', message),
    error instanceof Fault && error.code in FAULT_HINTS && h('p', '', FAULT_HINTS[error.code]),
  );
}

/** @type {(content: Child) => void} */
export function showToast(content) {
  const element = h('div', 'toast', content);
  document.getElementById('toasts')?.append(element);
  setTimeout(() => element.remove(), 7000);
}

/**
 * Creates a button that ignores clicks while `action` runs, and reports errors in a toast.
 * @type {(label: string, action: () => unknown, className?: string) => HTMLButtonElement}
 */
export function createButton(label, action, className = '') {
  const element = h('button', { type: 'button', class: className }, label);
  element.addEventListener('click', async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = 'true';
    try {
      await action();
    } catch (error) {
      if (!(error instanceof DOMException && error.name === 'AbortError'))
        showToast(renderError(error));
    }
    element.ariaBusy = null;
  });
  return element;
}

/** @type {(text: string) => HTMLElement} */
export function createCopyableText(text) {
  const code = h('code', '', text);
  const copyText = async () => {
    getSelection()?.selectAllChildren(code);
    await navigator.clipboard.writeText(text);
    showToast('Copied.');
  };
  return h('div', 'copyable', code, createButton('Copy', copyText, 'small'));
}

/** @type {(ratio: number, text: string, color?: string) => HTMLElement} */
export function createMeter(ratio, text, color = '') {
  const bar = h('i');
  bar.style.width = `${100 * Math.min(1, ratio || 0)}%`;
  bar.style.background = color;
  return h('span', 'meter', h('span', 'track', bar), h('span', '', text));
}

/** @type {(label: string, value: string, className?: string) => HTMLElement} */
export const createStatistic = (label, value, className = '') =>
  h('div', `figure ${className}`, h('strong', '', value), h('span', '', label));

/** @type {(links: string[][], current: string) => HTMLElement} */
export const createLinkTabs = (links, current) =>
  h(
    'nav',
    'tabs',
    links.map(([label, href]) =>
      h('a', { href, 'aria-current': label === current && 'page' }, label),
    ),
  );

/**
 * Creates a non-virtualized table. A heading that starts with # denotes a numeric column.
 * @type {(headings: string[], rows: Child[][]) => HTMLElement}
 */
export function createTable(headings, rows) {
  const classNames = headings.map((heading) => (heading.startsWith('#') ? 'number' : ''));
  const labels = headings.map((heading) => heading.replace(/^#/, ''));
  return h(
    'div',
    'scrolls',
    h(
      'table',
      '',
      h(
        'thead',
        '',
        h(
          'tr',
          '',
          labels.map((label, index) => h('th', classNames[index], label)),
        ),
      ),
      h(
        'tbody',
        '',
        rows.map((cells) =>
          h(
            'tr',
            '',
            cells.map((cell, index) =>
              h('td', { class: classNames[index], 'data-label': labels[index] }, cell),
            ),
          ),
        ),
      ),
    ),
  );
}

/**
 * Displays a loading indicator until `render` completes, then its result or error.
 * @type {(render: () => Promise<Child>) => HTMLElement}
 */
export function renderAsync(render) {
  const element = h('div', 'stack', createLoadingIndicator());
  render()
    .catch(renderError)
    .then((content) => setChildren(element, content));
  return element;
}
