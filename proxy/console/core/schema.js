// Converts between objects and SOAP XML, using the schema in the proxy's WSDL.

export const NAMESPACE = 'urn:fedmine:1';
const NUMERIC_TYPES = new Set(['int', 'long', 'double', 'decimal']);

/** @typedef {{name: string, isRepeated: boolean, type: Type}} Field */
/** @typedef {string | Map<string, Field>} Type The name of a built-in type, or fields in order. */

/** @type {(name: string | null) => string} */
const getLocalName = (name) => (name ?? '').replace(/.*:/, '');

/**
 * @param {Document} wsdl
 * @returns {(element: string) => Type}
 */
export function readSchema(wsdl) {
  const topLevelNodes = [...wsdl.getElementsByTagNameNS('*', 'schema')[0].children];
  const nodesByName = new Map(
    topLevelNodes.map((node) => [`${node.localName} ${node.getAttribute('name')}`, node]),
  );

  /** @type {(node: Element) => Field[]} */
  function collectFields(node) {
    return [...node.children].flatMap((child) => {
      const referencedNode =
        nodesByName.get(`${child.localName} ${getLocalName(child.getAttribute('ref'))}`) ?? child;
      if (child.localName !== 'element') return collectFields(referencedNode);
      return {
        name: referencedNode.getAttribute('name') ?? '',
        isRepeated: child.getAttribute('maxOccurs') === 'unbounded',
        type: resolveType(referencedNode),
      };
    });
  }

  /** @type {(element: Element) => Type} */
  function resolveType(element) {
    const name = getLocalName(element.getAttribute('type'));
    const simpleType = nodesByName.get(`simpleType ${name}`);
    if (simpleType)
      return getLocalName(
        simpleType.getElementsByTagNameNS('*', 'restriction')[0].getAttribute('base'),
      );
    const complexType = name ? nodesByName.get(`complexType ${name}`) : element;
    return complexType
      ? new Map(collectFields(complexType).map((field) => [field.name, field]))
      : name;
  }

  return (name) => {
    const element = nodesByName.get(`element ${name}`);
    if (!element) throw new Error(`The proxy has no ${name}. Reload the page.`);
    return resolveType(element);
  };
}

/** @type {(ownerDocument: XMLDocument, name: string, type: Type, value: any) => Element} */
export function encodeElement(ownerDocument, name, type, value) {
  const element = ownerDocument.createElementNS(NAMESPACE, name);
  if (typeof type === 'string') {
    element.textContent = String(value);
    return element;
  }
  const unknownKey = Object.keys(value).find((key) => !type.has(key));
  if (unknownKey) throw new Error(`${name} takes no ${unknownKey}.`);
  for (const field of type.values()) {
    for (const fieldValue of [value[field.name] ?? []].flat())
      element.append(encodeElement(ownerDocument, field.name, field.type, fieldValue));
  }
  return element;
}

/**
 * Repeated fields are always arrays, and absent ones are undefined.
 * @type {(element: Element, type: Type) => any}
 */
export function decodeElement(element, type) {
  if (typeof type === 'string') {
    const text = element.textContent ?? '';
    if (NUMERIC_TYPES.has(type)) return Number(text.replace('INF', 'Infinity'));
    return type === 'boolean' ? text === 'true' : text;
  }
  /** @type {Record<string, any>} */
  const value = {};
  for (const field of type.values()) if (field.isRepeated) value[field.name] = [];
  for (let child = element.firstElementChild; child; child = child.nextElementSibling) {
    const field = type.get(child.localName);
    if (field?.isRepeated) value[field.name].push(decodeElement(child, field.type));
    else if (field) value[field.name] = decodeElement(child, field.type);
  }
  return value;
}
