// Users and Account tabs: manage users, permissions and the current user's password.
import { h } from '../core/dom.js';
import { getCurrentUser, signIn } from '../core/session.js';
import { parseAssignment } from '../query/request.js';
import { renderTags } from '../results/columns.js';
import {
  createConfirmButton,
  openDialog,
  createField,
  createForm,
  splitLines,
  createTextField,
} from '../widgets/forms.js';
import { createAutoRefresh } from '../widgets/auto-refresh.js';
import {
  createButton,
  createCard,
  createCopyableText,
  createTable,
  showToast,
} from '../widgets/components.js';

/** @type {(user?: User) => string[]} */
const formatPermissions = (user) => user?.grant.map(({ right, on }) => `${right}=${on}`) ?? [];

/** @type {(lines: string[]) => Grant[]} */
const parseGrants = (lines) =>
  lines.map(parseAssignment).map(({ name, value }) => ({ right: name.trim(), on: value.trim() }));

/** @type {(user?: User) => HTMLElement} */
const createPermissionsField = (user) =>
  createField(
    'Rights',
    h(
      'textarea',
      { name: 'rights', rows: 4, placeholder: 'read=shop\nwrite=/shop/ann' },
      formatPermissions(user).join('\n'),
    ),
    'One a line: read, write, administer or share, on a dataset, a /container or *.',
  );

/** @type {(name: string, password: string) => HTMLElement} */
const renderPassword = (name, password) =>
  h(
    'div',
    'stack',
    h('p', '', `The password of ${name} is shown only now.`),
    createCopyableText(password),
  );

/** @type {(view: View, user: User, refresh: () => Promise<void>) => Child} */
function renderUserActions(view, user, refresh) {
  const { name } = user;
  const openPermissionsDialog = () =>
    openDialog(
      `Rights of ${name}`,
      createPermissionsField(user),
      'Change',
      async ({ rights: permissions }) => {
        const [before, after] = [formatPermissions(user), splitLines(permissions)];
        await view.call('ChangeUser', {
          name,
          grant: parseGrants(after.filter((line) => !before.includes(line))),
          withdraw: parseGrants(before.filter((line) => !after.includes(line))),
        });
        await refresh();
      },
    );
  const openPasswordDialog = () =>
    openDialog(
      `New password for ${name}`,
      h('p', '', 'The present one will stop working at once.'),
      'Make one',
      async () => renderPassword(name, (await view.call('SetPassword', { name })).password),
    );
  return h(
    'div',
    'row',
    !user.configured && createButton('Rights…', openPermissionsDialog, 'small'),
    !user.configured &&
      name !== getCurrentUser()?.name &&
      createButton('New password…', openPasswordDialog, 'small'),
    createConfirmButton(
      'Revoke',
      `${name} is shut out, and loses all jobs, processes and watches.`,
      () => view.call('RevokeUser', { name }).then(refresh),
    ),
  );
}

/** @type {(view: View) => Promise<Child>} */
export async function renderUsersTab(view) {
  const { element, refresh } = createAutoRefresh(
    view,
    30,
    () => view.call('ListUsers'),
    (/** @type {{user: User[]}} */ { user }, refreshData) =>
      createTable(
        ['User', 'Rights', '#'],
        user.map((account) => [
          [
            h('strong', '', account.name),
            account.configured && h('small', '', 'set in proxy.conf'),
          ],
          account.grant.length ? renderTags(formatPermissions(account)) : 'none',
          renderUserActions(view, account, refreshData),
        ]),
      ),
  );
  const openAddUserDialog = () =>
    openDialog(
      'Add a user',
      [createTextField('Name', 'name', { required: true }), createPermissionsField()],
      'Add',
      async ({ name, rights: permissions }) => {
        const { password } = await view.call('AddUser', {
          name,
          grant: parseGrants(splitLines(permissions)),
        });
        await refresh();
        return renderPassword(name, password);
      },
    );
  return createCard('Users', element, createButton('Add a user…', openAddUserDialog, 'primary'));
}

/** @type {(view: View) => Promise<Child>} */
export async function renderAccountTab(view) {
  const user = /** @type {User} */ (getCurrentUser());
  const attributes = {
    type: 'password',
    required: true,
    minlength: 12,
    autocomplete: 'new-password',
  };
  const passwordForm = createForm(
    [
      createTextField('New password', 'password', attributes, 'At least 12 characters.'),
      createTextField('Once more', 'again', attributes),
    ],
    'Change',
    async ({ password, again: confirmation }) => {
      if (password !== confirmation) throw new Error('The two passwords differ. Type them again.');
      await view.call('SetPassword', { name: user.name, password });
      await signIn(user.name, password);
      showToast('Your password is changed.');
    },
  );
  return h(
    'div',
    'split',
    createCard(
      'Password',
      user.configured
        ? h('p', 'muted', 'Yours is set in proxy.conf, and is changed there.')
        : passwordForm,
    ),
    createCard(
      `Rights of ${user.name}`,
      h(
        'p',
        '',
        user.grant.length
          ? renderTags(formatPermissions(user))
          : 'None yet. An administrator can grant some.',
      ),
    ),
  );
}
