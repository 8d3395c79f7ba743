// Page section that refreshes periodically.
import { setChildren, h } from '../core/dom.js';
import { renderError, createLoadingIndicator } from './components.js';

/**
 * Calls `load` every `intervalSeconds` while the page is visible. Calls `render` only when the data
 * has changed, which preserves focus and text selection.
 * @template Data
 * @param {View} view
 * @param {number} intervalSeconds
 * @param {() => Promise<Data>} load
 * @param {(data: Data, refresh: () => Promise<void>) => Child} render
 */
export function createAutoRefresh(view, intervalSeconds, load, render) {
  const element = h('div', 'stack', createLoadingIndicator());
  let renderedJson = '';
  let latestRequestId = 0;

  async function refresh() {
    const requestId = ++latestRequestId;
    try {
      const data = await load();
      const text = JSON.stringify(data);
      // Replacing a button while it is pressed would discard its click event.
      if (requestId !== latestRequestId || text === renderedJson || element.matches(':active'))
        return;
      const getFocusable = () => [
        ...element.querySelectorAll('a'),
        ...element.querySelectorAll('button'),
      ];
      const focusedIndex = getFocusable().findIndex(
        (candidate) => candidate === document.activeElement,
      );
      const label = getFocusable()[focusedIndex]?.textContent;
      renderedJson = text;
      setChildren(element, render(data, refresh));
      if (getFocusable()[focusedIndex]?.textContent === label)
        getFocusable()[focusedIndex]?.focus();
    } catch (error) {
      if (requestId !== latestRequestId) return;
      renderedJson = '';
      setChildren(element, renderError(error));
    }
  }

  async function runRefreshLoop() {
    if (view.signal.aborted) return;
    if (!document.hidden || latestRequestId === 0) await refresh();
    setTimeout(runRefreshLoop, 1000 * intervalSeconds);
  }

  runRefreshLoop();
  return { element, refresh };
}
