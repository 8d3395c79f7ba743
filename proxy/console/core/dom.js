// DOM construction helpers. Strings are inserted as text nodes, which prevents HTML injection.

/** @typedef {string | Record<string, unknown>} Attributes A class, or attributes and `onEVENT` listeners. */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function populateElement(element, attributes, children) {
  const attributeMap =
    typeof attributes === 'string' ? { class: attributes || undefined } : attributes;
  for (const [name, value] of Object.entries(attributeMap)) {
    if (typeof value === 'function')
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? '' : String(value));
  }
  return setChildren(element, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = '', ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = '', ...children) {
  return populateElement(
    document.createElementNS('http://www.w3.org/2000/svg', tag),
    attributes,
    children,
  );
}

/** @type {(child: Child) => (Node | string)[]} */
const flattenChildren = (child) =>
  Array.isArray(child) ? child.flatMap(flattenChildren) : child ? [child] : [];

/**
 * Replaces the children of `element`.
 * @template {Element} T
 * @param {T} element
 * @param {Child[]} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren(...flattenChildren(children));
  return element;
}
