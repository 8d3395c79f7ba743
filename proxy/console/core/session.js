// Session state. The proxy enforces permissions; the console only hides unauthorized actions.
import { callOperation, clearCredentials, setCredentials } from './soap.js';

const STORAGE_KEY = 'fedmine-user';
const PERMISSION_LEVELS = ['read', 'write', 'administer'];

/** @type {User | undefined} */
let user;

export const getCurrentUser = () => user;

/** Restores the tab's session from sessionStorage, if any, and loads the user's permissions. */
export async function restoreSession() {
  const name = sessionStorage.getItem(STORAGE_KEY);
  if (name === null) return;
  /** @type {User[]} */
  const users = (await callOperation('ListUsers')).user;
  user = users.find((entry) => entry.name === name);
}

/** @type {(name: string, password: string) => Promise<void>} */
export async function signIn(name, password) {
  setCredentials(name, password);
  sessionStorage.setItem(STORAGE_KEY, name);
  try {
    await restoreSession();
  } catch (error) {
    signOut();
    throw error;
  }
}

export function signOut() {
  user = undefined;
  clearCredentials();
  sessionStorage.removeItem(STORAGE_KEY);
}

/**
 * Returns the scopes (datasets, /containers or *) on which the user has at least `permission`.
 * @type {(permission: string) => string[]}
 */
export const getScopes = (permission) =>
  (user?.grant ?? [])
    .filter(
      (grant) => PERMISSION_LEVELS.indexOf(grant.right) >= PERMISSION_LEVELS.indexOf(permission),
    )
    .map((grant) => grant.on);

export const isAdministrator = () => getScopes('administer').includes('*');
export const canSave = () =>
  getScopes('write').some((scope) => scope === '*' || scope.startsWith('/'));
export const canUpload = () => getScopes('write').some((scope) => !scope.startsWith('/'));

/** @type {(path: string) => boolean} */
export const canWriteContainer = (path) =>
  getScopes('write').some(
    (scope) => scope === '*' || `/${path}/`.startsWith(scope.replace(/\/?$/, '/')),
  );
