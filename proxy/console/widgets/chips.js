// Multi-value input field with autocompletion.
import { setChildren, h } from '../core/dom.js';

/**
 * Creates the field. Each chip, and any uncommitted input text, is submitted under `name`.
 * @param {{label: string, name: string, values: string[], completions?: string, hint?: string, onChange?: (values: string[]) => void}} options
 */
export function createChipsField({ label, name, values, completions, hint, onChange }) {
  const selectedValues = new Set(values);
  const chipList = h('span', 'shelf');
  const input = h('input', {
    name,
    list: completions,
    'aria-label': label,
    placeholder: hint ?? 'Type an item',
    autocomplete: 'off',
  });

  const renderChips = () =>
    setChildren(
      chipList,
      [...selectedValues].map((value) =>
        h(
          'span',
          'chip',
          value,
          h('input', { type: 'hidden', name, value }),
          h(
            'button',
            {
              type: 'button',
              'aria-label': `Remove ${value}`,
              onclick: () => applyEdit(() => selectedValues.delete(value)),
            },
            '×',
          ),
        ),
      ),
    );

  /** @param {() => unknown} edit */
  function applyEdit(edit) {
    edit();
    input.value = '';
    renderChips();
    input.focus();
    onChange?.([...selectedValues]);
  }

  /** @param {string} value */
  const add = (value) => applyEdit(() => selectedValues.add(value));

  input.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' && input.value.trim()) {
      event.preventDefault();
      add(input.value.trim());
    } else if (event.key === 'Backspace' && !input.value && selectedValues.size) {
      applyEdit(() => selectedValues.delete([...selectedValues][selectedValues.size - 1]));
    }
  });
  input.addEventListener('input', (event) => {
    const isCompletion =
      !(event instanceof InputEvent) || event.inputType === 'insertReplacementText';
    if (isCompletion && input.value) add(input.value);
  });
  renderChips();
  return {
    element: h('div', 'field', h('span', '', label), h('div', 'chips', chipList, input)),
    add,
  };
}
