// Labeled fields, and forms that display errors next to the submit button.
import { setChildren, h } from '../core/dom.js';
import { createButton, renderError } from './components.js';

/** @typedef {Record<string, string>} Values */

/** @type {(label: string, control: Child, hint?: string) => HTMLElement} */
export const createField = (label, control, hint = '') =>
  h('label', 'field', h('span', '', label), control, hint && h('small', '', hint));

/** @type {(label: string, name: string, attributes?: object, hint?: string) => HTMLElement} */
export const createTextField = (label, name, attributes = {}, hint = '') =>
  createField(
    label,
    h('input', { name, autocomplete: 'off', spellcheck: 'false', ...attributes }),
    hint,
  );

/** @type {(label: string, name: string, checked?: boolean) => HTMLElement} */
export const createCheckboxField = (label, name, checked = false) =>
  h('label', 'check', h('input', { type: 'checkbox', name, value: 'true', checked }), label);

/**
 * Creates a select element. Each element of `choices` is a value or a [value, label] pair.
 * @type {(name: string, choices: (string | string[])[], selected?: string | null) => HTMLSelectElement}
 */
export const createSelect = (name, choices, selected) =>
  h(
    'select',
    { name },
    choices.map((choice) => {
      const [value, label = value] = [choice].flat();
      return h('option', { value, selected: value === selected }, label);
    }),
  );

/**
 * Creates the completions for inputs whose `list` attribute is `id`.
 * @type {(id: string, values: Iterable<string>, labels?: Map<string, string>) => HTMLElement}
 */
export const createDatalist = (id, values, labels) =>
  h(
    'datalist',
    { id },
    [...new Set(values)].map((value) => h('option', { value }, labels?.get(value))),
  );

/**
 * Returns the [name, value] pairs of the non-empty fields of `form`, in document order.
 * @type {(form: HTMLFormElement) => string[][]}
 */
export const getFormEntries = (form) =>
  [...new FormData(form)].flatMap(([name, value]) =>
    typeof value === 'string' && value.trim() ? [[name, value]] : [],
  );

/** @type {(text?: string) => string[]} */
export const splitLines = (text = '') =>
  text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

/**
 * Creates a form that passes the values of its non-empty fields to `submit`.
 * @type {(fields: Child, label: string, submit: (values: Values) => unknown, ...extraButtons: Child[]) => HTMLFormElement}
 */
export function createForm(fields, label, submit, ...extraButtons) {
  const errorPanel = h('div', 'outcome');
  const submitButton = h('button', 'primary', label);
  const element = h(
    'form',
    'stack',
    fields,
    errorPanel,
    h('div', 'row', submitButton, extraButtons),
  );
  element.addEventListener('submit', async (event) => {
    event.preventDefault();
    if (submitButton.ariaBusy) return;
    submitButton.ariaBusy = 'true';
    setChildren(errorPanel);
    try {
      await submit(Object.fromEntries(getFormEntries(element)));
    } catch (error) {
      setChildren(errorPanel, renderError(error));
    }
    submitButton.ariaBusy = null;
  });
  return element;
}

/**
 * Opens a form in a modal dialog. On success the dialog closes, unless `submit` returns an element
 * to display instead.
 * @type {(title: string, fields: Child, label: string, submit: (values: Values) => Promise<Element | void>) => void}
 */
export function openDialog(title, fields, label, submit) {
  /** @type {() => void} */
  const close = () => element.close();
  const body = h(
    'div',
    'stack',
    createForm(
      fields,
      label,
      async (values) => {
        const resultElement = await submit(values);
        if (resultElement)
          setChildren(body, resultElement, h('div', 'row', createButton('Close', close)))
            .querySelector('button')
            ?.focus();
        else close();
      },
      createButton('Cancel', close),
    ),
  );
  const element = h(
    'dialog',
    { 'aria-label': title, onclose: () => element.remove() },
    h('h2', '', title),
    body,
  );
  document.body.append(element);
  element.showModal();
}

/**
 * Creates a button that requires confirmation before it runs the irreversible `action`.
 * @type {(label: string, warning: string, action: () => Promise<void>) => HTMLElement}
 */
export const createConfirmButton = (label, warning, action) =>
  createButton(
    label,
    () => openDialog(`${label}?`, h('p', '', warning), label, action),
    'small danger',
  );
