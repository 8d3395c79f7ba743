// Query actions: save the result, add a watch, or submit a job.
import { h } from '../core/dom.js';
import { navigateTo, buildLink } from '../core/router.js';
import { callOperation } from '../core/soap.js';
import { openDialog, createTextField } from '../widgets/forms.js';
import { buildRequest, parseValue } from './request.js';

export const WATCHABLE_KINDS = ['itemsets', 'rules', 'count'];

/** @type {(query: URLSearchParams, defaultPath: string) => void} */
export function openSaveDialog(query, defaultPath) {
  const fields = [
    createTextField(
      'Container',
      'save',
      { required: true, value: defaultPath },
      'The whole answer, for the data as it is now, becomes its next version.',
    ),
    h(
      'div',
      'pairs',
      createTextField('Data from', 'periodStart', { type: 'date' }),
      createTextField('Data until', 'periodEnd', { type: 'date' }),
    ),
  ];
  openDialog('Save as knowledge', fields, 'Save', async (values) => {
    const { operation, request } = buildRequest(query);
    /** @type {Result} */
    const result = (
      await callOperation(operation, {
        ...request,
        pageSize: 1,
        options: { ...request.options, ...values },
      })
    ).result;
    return h(
      'div',
      'stack',
      h('p', '', result.note.at(-1)),
      h(
        'a',
        { href: buildLink('knowledge', { path: values.save.replace(/^\//, '') }) },
        'Open it in Knowledge',
      ),
    );
  });
}

/** @param {URLSearchParams} query */
export function openWatchDialog(query) {
  const fields = [
    createTextField(
      'Name',
      'name',
      { required: true },
      'The proxy keeps this question answered as data arrives.',
    ),
    h(
      'div',
      'pairs',
      createTextField('Alert above a support of', 'above', { placeholder: 'as 20%' }),
      createTextField('Report every … baskets', 'every', {
        type: 'number',
        min: 1,
        placeholder: 'each change',
      }),
      query.get('question') === 'count' &&
        createTextField('Alert below a support of', 'below', { placeholder: 'as 5%' }),
    ),
  ];
  openDialog('Watch this question', fields, 'Watch', async ({ name, every, ...bounds }) => {
    const { operation, request } = buildRequest(query);
    const thresholds = Object.entries(bounds).map(([boundName, text]) => [
      boundName,
      parseValue('share', 'The support', text.trim()),
    ]);
    await callOperation('AddWatch', {
      name,
      every,
      [operation]: request,
      ...Object.fromEntries(thresholds),
    });
    navigateTo('streams', { watch: name });
  });
}

/** @param {URLSearchParams} query */
export async function submitJob(query) {
  const { operation, request } = buildRequest(query);
  await callOperation('SubmitJob', { [operation]: request });
  navigateTo('overview');
}
