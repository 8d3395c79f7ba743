// Query form. The selected query kind determines the fields.
import { setChildren, h } from '../core/dom.js';
import { formatInteger } from '../core/format.js';
import { createChipsField } from '../widgets/chips.js';
import {
  createCheckboxField,
  createDatalist,
  getFormEntries,
  createField,
  createForm,
  createSelect,
  createTextField,
} from '../widgets/forms.js';
import { createButton, renderAsync } from '../widgets/components.js';
import { QUERY_KINDS, getOptions } from './options.js';
import { isRepeatable, getQueryKind, buildRequest } from './request.js';

const MAX_COMPLETIONS = 10_000;

/**
 * Creates a datalist of the dataset's most frequent items, loaded when an item field first receives
 * focus.
 * @type {(view: View, dataset: () => string) => HTMLElement}
 */
function createItemCompletions(view, dataset) {
  const element = h('datalist', { id: 'items' });
  let loadedDataset = '';
  view.root.addEventListener('focusin', async ({ target }) => {
    if (
      !(target instanceof HTMLInputElement) ||
      target.list !== element ||
      loadedDataset === dataset()
    )
      return;
    const requestedDataset = (loadedDataset = dataset());
    setChildren(element);
    // Ignore errors: completions are optional, and running the query reports the same error.
    const reply = await view
      .call('DescribeDataset', {
        dataset: requestedDataset,
        top: MAX_COMPLETIONS,
        options: { allowMissing: true },
      })
      .catch(() => undefined);
    /** @type {{item: string, label?: string, count: number}[]} */
    const items = reply?.description.topItem ?? [];
    if (requestedDataset === loadedDataset)
      setChildren(
        element,
        items.map(({ item, label, count }) =>
          h('option', { value: item }, label ?? `${formatInteger(count)} times`),
        ),
      );
  });
  return element;
}

/** @type {(view: View, query: URLSearchParams) => Promise<Child>} */
async function createPluginField(view, query) {
  /** @type {MiningPlugin[]} */
  const pluginList = (await view.call('ListPlugins', { dataset: query.get('dataset') })).plugin;
  const plugins = new Map(pluginList.map((plugin) => [plugin.name, plugin]));
  if (plugins.size === 0)
    return h(
      'small',
      '',
      'None is installed. See ',
      h('code', '', 'fedmine-proxy plugin install'),
      '.',
    );
  const selectElement = createSelect('name', [...plugins.keys()], query.get('name'));
  const description = h('div');
  const renderDescription = () =>
    setChildren(
      description,
      [
        plugins.get(selectElement.value)?.summary,
        ...(plugins.get(selectElement.value)?.parameter ?? []),
      ].map((line) => h('small', '', line)),
    );
  selectElement.addEventListener('change', renderDescription);
  return [createField('Plug-in', selectElement), renderDescription()];
}

/** @type {(view: View, option: import('./options.js').Option, query: URLSearchParams, sites: string[]) => HTMLElement} */
function createControl(view, { name, label, type, hint }, query, sites) {
  const value = query.get(name);
  if (type === 'flag') return createCheckboxField(label, name, value !== null);
  if (type === 'choice')
    return createField(label, createSelect(name, [['', 'default'], ...hint.split(' ')], value));
  if (type === 'site')
    return createField(label, createSelect(name, [['', 'each in turn'], ...sites], value));
  if (type === 'plugin') return renderAsync(() => createPluginField(view, query));
  if (!isRepeatable(type))
    return createTextField(label, name, { value: value ?? '', placeholder: hint });
  const completions = name === 'sites' ? 'sites' : type.startsWith('item') ? 'items' : undefined;
  return createChipsField({
    label,
    name,
    values: query.getAll(name),
    completions,
    hint: hint || undefined,
  }).element;
}

/**
 * @param {View} view
 * @param {Site[]} allSites
 * @param {URLSearchParams} initialQuery
 * @param {{run: (query: URLSearchParams) => void, submit: (query: URLSearchParams) => Promise<void>}} actions
 */
export function createQueryForm(view, allSites, initialQuery, { run, submit }) {
  const datasets = new Set([
    ...allSites.map((site) => site.dataset),
    ...initialQuery.getAll('dataset'),
  ]);
  const dataset = createSelect('dataset', [...datasets], initialQuery.get('dataset'));
  const kindSelect = createSelect(
    'question',
    Object.entries(QUERY_KINDS).map(([name, { label }]) => [name, label]),
    getQueryKind(initialQuery),
  );
  const fields = h('div', 'stack');

  /** @param {URLSearchParams} query */
  function renderFields(query) {
    const sites = allSites
      .filter((site) => site.dataset === dataset.value)
      .map((site) => site.name);
    const options = getOptions(kindSelect.value);
    const groups = [...new Set(options.map((option) => option.group))].map((group) => {
      const groupOptions = options.filter((option) => option.group === group);
      const body = h(
        'div',
        'pairs',
        groupOptions.map((option) => createControl(view, option, query, sites)),
      );
      return group
        ? h(
            'details',
            { open: groupOptions.some((option) => query.has(option.name)) },
            h('summary', '', group),
            body,
          )
        : body;
    });
    setChildren(
      fields,
      h('small', '', QUERY_KINDS[kindSelect.value].description),
      groups,
      createDatalist('sites', sites),
    );
  }

  const readQuery = () => new URLSearchParams(getFormEntries(element));
  const readValidQuery = () => {
    buildRequest(readQuery());
    return readQuery();
  };
  const element = createForm(
    [
      h('div', 'pairs', createField('Dataset', dataset), createField('Question', kindSelect)),
      fields,
      createItemCompletions(view, () => dataset.value),
    ],
    'Run',
    () => run(readValidQuery()),
    createButton('Run as a job', () => submit(readValidQuery())),
  );
  for (const selectElement of [dataset, kindSelect])
    selectElement.addEventListener('change', () => renderFields(readQuery()));
  renderFields(initialQuery);
  return element;
}
