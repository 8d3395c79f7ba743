import js from '@eslint/js';

const markupProperties = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'html'].map(
  (property) => ({ property, message: "Users' text stays text: build elements with h()." }),
);

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc already reports undefined names, and has the declarations of the browser globals.
      'no-undef': 'off',
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-eval': 'error',
      'no-new-func': 'error',
      'no-restricted-properties': ['error', ...markupProperties],
    },
  },
];
