// Audit log tab: lists each request with its user and outcome.
import { h } from '../core/dom.js';
import { formatTimestamp, formatInteger } from '../core/format.js';
import { navigateTo } from '../core/router.js';
import { isAdministrator, getScopes } from '../core/session.js';
import { createNumberColumn } from '../results/columns.js';
import { createDataView } from '../widgets/data-view.js';
import { createForm, createTextField } from '../widgets/forms.js';
import { createBadge, createCard, createEmptyState, renderAsync } from '../widgets/components.js';

const MAX_ENTRIES = 5000;

/** @type {Column<AuditEntry>[]} */
const COLUMNS = [
  {
    name: 'Time',
    flexGrow: 1.9,
    value: (row) => row.time,
    render: (row) => formatTimestamp(row.time),
  },
  { name: 'User', value: (row) => row.user },
  { name: 'Address', flexGrow: 0.7, value: (row) => row.address },
  { name: 'Action', flexGrow: 1.5, value: (row) => row.action },
  { name: 'Subject', flexGrow: 1, value: (row) => row.subject },
  {
    name: 'Outcome',
    flexGrow: 0.8,
    value: (row) => row.outcome,
    render: (row) => createBadge(row.outcome),
  },
  createNumberColumn('Times', (row) => row.times, formatInteger),
  { name: 'Detail', flexGrow: 4, value: (row) => row.detail },
];

/** @type {(view: View) => Promise<Child>} */
export async function renderAuditTab(view) {
  const {
    user,
    since,
    dataset = isAdministrator()
      ? undefined
      : getScopes('administer').find((scope) => !scope.startsWith('/')),
  } = Object.fromEntries(view.params);
  const filterForm = createForm(
    [
      createTextField('Dataset', 'dataset', { value: dataset }),
      createTextField('User', 'user', { value: user }),
      createTextField('Since', 'since', { type: 'date', value: since }),
    ],
    'Show',
    (values) => navigateTo('administration', { tab: 'audit', ...values }),
  );
  filterForm.className = 'row inline';
  const entries = renderAsync(async () => {
    /** @type {AuditEntry[]} */
    const rows = (
      await view.call('ReadAudit', { dataset, user, since, last: MAX_ENTRIES })
    ).entry.reverse();
    if (rows.length === 0)
      return createEmptyState('No entries', 'Leave a field empty to see more.');
    return [
      rows.length === MAX_ENTRIES &&
        h(
          'p',
          'note',
          `These are the newest ${formatInteger(MAX_ENTRIES)}. The command fedmine audit gives more.`,
        ),
      createDataView({
        name: 'audit',
        columns: COLUMNS,
        rows,
        example: '-outcome:done',
        detail: (row) => row.detail,
      }).element,
    ];
  });
  return createCard('Audit log', h('div', 'stack', filterForm, entries));
}
