// Sites tab: invites, revokes and withdraws sites, and grants them datasets.
import { h } from '../core/dom.js';
import { formatTimestamp } from '../core/format.js';
import { joinArguments } from '../core/shell-quote.js';
import { renderTags } from '../results/columns.js';
import {
  createConfirmButton,
  openDialog,
  createField,
  splitLines,
  createTextField,
} from '../widgets/forms.js';
import { createAutoRefresh } from '../widgets/auto-refresh.js';
import {
  createBadge,
  createButton,
  createCard,
  createCopyableText,
  createEmptyState,
  createTable,
} from '../widgets/components.js';

/** @type {(view: View, refresh: () => Promise<void>) => void} */
function openInviteDialog(view, refresh) {
  const fields = [
    createTextField('Site', 'site', { required: true }),
    createField(
      'Datasets',
      h('textarea', { name: 'datasets', rows: 2 }),
      'Those it may join, one a line.',
    ),
    createTextField(
      'Address',
      'url',
      { placeholder: 'https://north.example:8701/' },
      'Leave it empty and the site calls home, with no open port.',
    ),
  ];
  openDialog('Invite a site', fields, 'Make a token', async ({ site, datasets, url }) => {
    const dataset = splitLines(datasets);
    const { token, expires, note } = await view.call('InviteSite', { site, dataset, url });
    await refresh();
    return h(
      'div',
      'stack',
      h('p', '', `This token is shown only now. It works once, until ${formatTimestamp(expires)}.`),
      createCopyableText(token),
      h('p', '', 'At the site, keep it as token.txt and run:'),
      createCopyableText(
        `${joinArguments(['fedmine-agent', 'enrol', site, '-', '--dataset', dataset[0] ?? 'NAME', '--source', 'FILE', '--disclosure', 'MODE'])} < token.txt`,
      ),
      h('p', 'note', 'The site chooses MODE: exact, or dp --epsilon E for differential privacy.'),
      note.map((/** @type {string} */ text) => h('p', 'note', text)),
    );
  });
}

/** @type {(view: View, enrollments: Enrolment[], refresh: () => Promise<void>) => Child} */
function renderSiteList(view, enrollments, refresh) {
  if (enrollments.length === 0) return createEmptyState('No sites', 'Invite the first one.');
  return createTable(
    ['Site', 'State', 'Datasets', 'Certificate until', '#'],
    enrollments.map(({ site, state, url, certificateExpires, dataset, granted, offered }) => [
      [h('strong', '', site), url && h('small', '', url)],
      createBadge(state),
      [
        renderTags(dataset),
        offered.map((name) =>
          createButton(
            `Grant ${name}`,
            () => view.call('GrantDataset', { site, dataset: name }).then(refresh),
            'small',
          ),
        ),
        granted.length > 0 && h('small', '', `granted, not yet offered: ${granted.join(', ')}`),
      ],
      h('time', '', formatTimestamp(certificateExpires)),
      h(
        'div',
        'row',
        !['revoked', 'withdrawn'].includes(state) &&
          createConfirmButton(
            'Revoke',
            `The proxy will no longer trust ${site}. Questions on its datasets will fail until it is invited again or withdrawn.`,
            () => view.call('RevokeSite', { site }).then(refresh),
          ),
        state !== 'withdrawn' &&
          createConfirmButton(
            'Withdraw',
            `${site} will be revoked and leave all its datasets, and their cached answers will be purged. Saved knowledge stays.`,
            () => view.call('WithdrawSite', { site }).then(refresh),
          ),
      ),
    ]),
  );
}

/** @type {(view: View) => Promise<Child>} */
export async function renderSitesTab(view) {
  const { element, refresh } = createAutoRefresh(
    view,
    5,
    () => view.call('ListEnrolments'),
    ({ enrolment }, refreshData) => renderSiteList(view, enrolment, refreshData),
  );
  return createCard(
    'Sites',
    element,
    createButton('Invite a site…', () => openInviteDialog(view, refresh), 'primary'),
  );
}
