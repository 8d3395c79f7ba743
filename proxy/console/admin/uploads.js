// Upload tab: uploads a file to a dataset at a site, and lists the uploaded files.
import { setChildren, h } from '../core/dom.js';
import { formatBytes, formatCount, formatTimestamp, formatInteger } from '../core/format.js';
import { buildLink } from '../core/router.js';
import { uploadFile } from '../core/soap.js';
import { parseAssignment } from '../query/request.js';
import {
  createConfirmButton,
  createDatalist,
  getFormEntries,
  createField,
  createForm,
  splitLines,
  createSelect,
  createTextField,
} from '../widgets/forms.js';
import {
  createBadge,
  createCard,
  createEmptyState,
  renderAsync,
  createTable,
} from '../widgets/components.js';
import { renderPreview } from './preview.js';

const LAYOUTS = [
  ['', 'Let the site tell'],
  ['baskets', 'A basket a row'],
  ['long', 'An item a row'],
  ['onehot', 'An item a column'],
  ['attributes', 'Attributes'],
  ['edges', 'Edges of graphs'],
];

/** @type {(view: View, dataset: string, redraw: () => void) => Promise<Child>} */
async function renderUploadList(view, dataset, redraw) {
  /** @type {StoredUpload[]} */
  const files = (await view.call('ListUploads', { dataset })).upload;
  if (files.length === 0)
    return createEmptyState(
      `Nothing was uploaded to ${dataset}`,
      'Its sites read their own sources.',
    );
  return createTable(
    ['File', 'Site', '#Baskets', '#Size', 'Uploaded', '#'],
    files.map(({ fileName, site, id, baskets, size, time, user }) => [
      fileName,
      site,
      formatInteger(baskets),
      formatBytes(size),
      [h('time', '', formatTimestamp(time)), ` by ${user}`],
      createConfirmButton(
        'Remove',
        `The baskets of ${fileName} will leave ${dataset}, and the site will delete the file.`,
        () => view.call('RemoveUpload', { dataset, site, id }).then(redraw),
      ),
    ]),
  );
}

/** @type {(view: View) => Promise<Child>} */
export async function renderUploadsTab(view) {
  /** @type {Site[]} */
  const allSites = (await view.call('ListSites')).site;
  const datasets = new Set(allSites.map((site) => site.dataset));
  const fileInput = h('input', { type: 'file', name: 'file', required: true });
  const previewPanel = h(
    'div',
    'stack',
    createEmptyState(
      'No file is chosen',
      'CSV, transaction XML, FIMI, gSpan and GraphML are read, gzipped or not.',
    ),
  );
  const files = h('div');
  const fields = [
    createField('File', fileInput),
    h(
      'div',
      'pairs',
      createTextField('Dataset', 'dataset', {
        required: true,
        list: 'datasets',
        placeholder: 'old or new',
      }),
      createTextField('Site', 'site', { required: true, list: 'sites', value: allSites[0]?.name }),
    ),
    h(
      'details',
      '',
      h('summary', '', 'How to read a table'),
      h(
        'div',
        'pairs',
        createField('Layout', createSelect('layout', LAYOUTS)),
        createTextField('Delimiter', 'delimiter'),
        createTextField('Basket column', 'basket-column', { placeholder: 'name or number' }),
        createTextField('Item column', 'item-column', { placeholder: 'name or number' }),
        createField('Header', createSelect('header', [['', 'Let the site tell'], 'yes', 'no'])),
        createTextField('Encoding', 'encoding', { placeholder: 'utf-8' }),
      ),
      createField(
        'Other source options',
        h('textarea', { name: 'more', rows: 2, placeholder: 'where=Quantity>0' }),
        'One name=value a line.',
      ),
    ),
    createDatalist('datasets', datasets),
    createDatalist(
      'sites',
      allSites.map((site) => site.name),
    ),
  ];

  /** @param {string} dataset */
  function renderFiles(dataset) {
    const datasetSelect = createSelect('listed', [...datasets], dataset);
    datasetSelect.ariaLabel = 'Dataset';
    datasetSelect.addEventListener('change', () => renderFiles(datasetSelect.value));
    setChildren(
      files,
      createCard(
        'Uploaded files',
        renderAsync(() => renderUploadList(view, dataset, () => renderFiles(dataset))),
        datasetSelect,
      ),
    );
  }

  const element = createForm(
    fields,
    'Upload',
    async ({ dataset, site, more: extraText, ...settings }) => {
      const extraOptions = splitLines(extraText).map((line) =>
        Object.values(parseAssignment(line)),
      );
      /** @type {{outcome: string, upload: StoredUpload}} */
      const { outcome, upload: storedUpload } = await uploadFile(
        dataset,
        site,
        /** @type {FileList} */ (fileInput.files)[0],
        [...Object.entries(settings), ...extraOptions],
      );
      setChildren(
        previewPanel,
        h(
          'div',
          { class: 'row', role: 'status' },
          createBadge(outcome),
          `${storedUpload.fileName}${storedUpload.baskets === undefined ? '' : `: ${formatCount(storedUpload.baskets, 'basket')}`} in ${dataset} at ${site}.`,
          h('a', { class: 'button small', href: buildLink('explore', { dataset }) }, 'Explore it'),
        ),
        storedUpload.note.map((note) => h('p', 'note', note)),
      );
      datasets.add(dataset);
      renderFiles(dataset);
    },
  );
  element.addEventListener('change', () => {
    const file = fileInput.files?.[0];
    if (file)
      setChildren(
        previewPanel,
        renderAsync(() => renderPreview(file, Object.fromEntries(getFormEntries(element)))),
      );
  });
  if (allSites.length) renderFiles(allSites[0].dataset);
  return h(
    'div',
    'split',
    createCard('Upload a file', element),
    h('div', 'stack', createCard('Preview', previewPanel), files),
  );
}
