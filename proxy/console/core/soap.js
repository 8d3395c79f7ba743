// SOAP client. Credentials are sent in an explicit Authorization header, never in a cookie, which
// prevents cross-site request forgery.
import { NAMESPACE, decodeElement, encodeElement, readSchema } from './schema.js';

const ENVELOPE_NAMESPACE = 'http://schemas.xmlsoap.org/soap/envelope/';
const STORAGE_KEY = 'fedmine-authorization';
const serviceUrl = new URL('../..', import.meta.url).href;

export class Fault extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @type {ReturnType<typeof readSchema> | undefined} */
let schema;

/** @type {(path: string, init: RequestInit) => Promise<Document>} */
async function fetchXml(path, init) {
  try {
    const response = await fetch(serviceUrl + path, { ...init, credentials: 'omit' });
    // A reverse proxy reports its own failures in HTML.
    if (!response.headers.get('Content-Type')?.startsWith('text/xml'))
      throw new Fault('Protocol', `A reverse proxy answered HTTP ${response.status}.`);
    return new DOMParser().parseFromString(await response.text(), 'text/xml');
  } catch (error) {
    if (error instanceof Fault || init.signal?.aborted) throw error;
    throw new Fault('Offline', 'The proxy does not answer.');
  }
}

/** @type {(element: string) => Promise<import('./schema.js').Type>} */
async function resolveType(element) {
  schema ??= readSchema(await fetchXml('?wsdl', {}));
  return schema(element);
}

/** @type {(operation: string, path: string, init: RequestInit) => Promise<any>} */
async function sendRequest(operation, path, init) {
  const headers = { ...init.headers, Authorization: sessionStorage.getItem(STORAGE_KEY) ?? '' };
  const reply = await fetchXml(path, { ...init, headers });
  const body = reply.getElementsByTagNameNS(ENVELOPE_NAMESPACE, 'Body')[0]?.firstElementChild;
  if (body?.localName === `${operation}Response`)
    return decodeElement(body, await resolveType(body.localName));
  const detail = body?.getElementsByTagNameNS(NAMESPACE, 'Problem')[0];
  if (!detail) throw new Fault('Protocol', 'The reply is not one of the proxy.');
  const { code, message, site } = decodeElement(detail, await resolveType('Problem'));
  if (code === 'Unauthorized') dispatchEvent(new Event('unauthorized'));
  throw new Fault(code, site ? `site ${site}: ${message}` : message);
}

/**
 * Calls a SOAP operation. Aborting `signal` closes the connection, which cancels the request at the
 * proxy and the sites.
 * @type {(operation: string, request?: object, signal?: AbortSignal) => Promise<any>}
 */
export async function callOperation(operation, request = {}, signal = undefined) {
  const envelope = document.implementation.createDocument(ENVELOPE_NAMESPACE, 'e:Envelope');
  const body = envelope.documentElement.appendChild(
    envelope.createElementNS(ENVELOPE_NAMESPACE, 'e:Body'),
  );
  body.append(encodeElement(envelope, operation, await resolveType(operation), request));
  return sendRequest(operation, '', {
    method: 'POST',
    headers: { 'Content-Type': 'text/xml; charset=utf-8' },
    body: new XMLSerializer().serializeToString(envelope),
    signal,
  });
}

/**
 * Streams a file of any size to a site.
 * @type {(dataset: string, site: string, file: File, settings: string[][]) => Promise<any>}
 */
export function uploadFile(dataset, site, file, settings) {
  const path = ['uploads', dataset, site, file.name].map(encodeURIComponent).join('/');
  const query = settings.map((pair) => pair.map(encodeURIComponent).join('=')).join('&');
  return sendRequest('Upload', query ? `${path}?${query}` : path, {
    method: 'PUT',
    headers: { 'Content-Type': 'application/octet-stream' },
    body: file,
  });
}

/**
 * Stores the credentials in sessionStorage, which the browser clears when the tab closes.
 * @type {(user: string, password: string) => void}
 */
export function setCredentials(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  sessionStorage.setItem(STORAGE_KEY, `Basic ${btoa(String.fromCharCode(...bytes))}`);
}

export const clearCredentials = () => sessionStorage.removeItem(STORAGE_KEY);
