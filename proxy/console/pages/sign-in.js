// Sign-in page. Accepts the same user name and password as the other clients.
import { setChildren, h } from '../core/dom.js';
import { reloadRoute } from '../core/router.js';
import { signIn } from '../core/session.js';
import { createForm, createTextField } from '../widgets/forms.js';

/** @param {HTMLElement} app */
export function renderSignInPage(app) {
  const fields = [
    createTextField('User', 'user', { required: true, autocomplete: 'username' }),
    createTextField('Password', 'password', {
      required: true,
      type: 'password',
      autocomplete: 'current-password',
    }),
  ];
  document.title = 'Sign in · fedmine';
  setChildren(
    app,
    h(
      'main',
      'sign-in',
      h(
        'div',
        'card stack',
        h('h1', 'brand', h('img', { src: 'console/logo.svg', alt: '' }), 'fedmine'),
        h('p', 'muted', 'Patterns across sites, as if the data were pooled.'),
        createForm(fields, 'Sign in', ({ user = '', password = '' }) =>
          signIn(user.trim(), password).then(reloadRoute),
        ),
        h(
          'small',
          '',
          'After ',
          h('code', '', 'fedmine up DIR'),
          ', both are in ',
          h('code', '', 'DIR/client.conf'),
          '.',
        ),
      ),
    ),
  );
  app.querySelector('input')?.focus();
}
