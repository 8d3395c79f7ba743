// Hash routing. The URL fragment #/PAGE?NAME=VALUE encodes all page state, so links are shareable.

/** @typedef {URLSearchParams | Record<string, string> | string[][]} Params */

/** @type {(page: string, params?: Params) => string} */
export function buildLink(page, params = {}) {
  const query = String(new URLSearchParams(params));
  return query ? `#/${page}?${query}` : `#/${page}`;
}

export function getRoute() {
  const [page, ...query] = location.hash.slice(2).split('?');
  return { page: page || 'overview', params: new URLSearchParams(query.join('?')) };
}

export const reloadRoute = () => void dispatchEvent(new Event('hashchange'));

/** @type {(page: string, params?: Params) => void} */
export function navigateTo(page, params) {
  if (location.hash === buildLink(page, params)) reloadRoute();
  else location.hash = buildLink(page, params);
}

/**
 * Sets the URL parameter `name`, or removes it if `value` is empty, without re-rendering the page.
 * @type {(name: string, value: string) => void}
 */
export function setRouteParam(name, value) {
  const { page, params } = getRoute();
  if (value) params.set(name, value);
  else params.delete(name);
  history.replaceState(null, '', buildLink(page, params));
}
