// Labels and layout of the query form. The options themselves come from the proxy's option table.
import { OPERATIONS, OPTIONS } from './option-table.js';

/** @type {Record<string, {label: string, description: string}>} */
export const QUERY_KINDS = {
  rules: { label: 'Rules', description: 'Who has these, also has that.' },
  itemsets: { label: 'Itemsets', description: 'Items that often occur together.' },
  recommend: { label: 'Recommend', description: 'What to offer for a basket.' },
  contrast: { label: 'Contrast', description: 'What sets a site apart.' },
  count: { label: 'Counts', description: 'How often given itemsets occur.' },
  graphs: { label: 'Graphs', description: 'Subgraphs that are frequent, or mark out a category.' },
  plugin: { label: 'Plug-in', description: 'An algorithm that was installed here.' },
};

/**
 * @typedef {object} Option
 * @property {string} name
 * @property {string} label
 * @property {string} type Input control and value conversion; see request.js.
 * @property {string} path Dot-separated element path in the SOAP request.
 * @property {string} hint Placeholder text, or the space-separated values of a choice.
 * @property {string} group
 */

const MEASURES =
  'count support confidence lift leverage conviction jaccard kulczynski imbalance certainty zhang cosine odds_ratio chi_square p_value adjusted_p antecedent_support consequent_support';

/**
 * The groups of the form, each with rows of option name, label and hint. An option that is not
 * listed appears in DEFAULT_GROUP, labelled with its name.
 * @type {Record<string, string[][]>}
 */
const LAYOUT = {
  '': [
    ['name', 'Plug-in'],
    ['set', 'Parameters', 'name=value'],
    ['basket', 'Basket'],
    ['itemset', 'Itemsets', 'bread,butter'],
    ['site', 'Site'],
    ['min-support', 'Min support', 'as 1%'],
    ['min-confidence', 'Min confidence', 'as 50%'],
    ['min-lift', 'Min lift', 'any'],
    ['max-edges', 'Max edges', 'any'],
    ['top', 'Only the top', 'all'],
    ['min-size', 'Min items', 'any'],
    ['max-size', 'Max items', 'any'],
    ['category', 'Category', 'any'],
    ['with', 'With'],
    ['without', 'Without'],
    ['consequent', 'Leading to'],
    ['directed', 'Edges have a direction'],
    ['non-redundant', 'Drop redundant rules'],
  ],
  'Shape and measures': [
    ['min-count', 'Min count'],
    ['kind', 'Kind'],
    ['level', 'Hierarchy level', 'a name, or all'],
    ['sort', 'Rank by', MEASURES],
    ['min-edges', 'Min edges'],
    ['min-interestingness', 'Min interestingness'],
    ['significance', 'Significance', '5%'],
    ['keep-redundant', 'Keep redundant patterns'],
    ['ignore-categories', 'Ignore categories'],
    ['min-antecedent', 'Min items in If'],
    ['max-antecedent', 'Max items in If'],
    ['min-consequent', 'Min items in Then'],
    ['max-consequent', 'Max items in Then', '1'],
    ['antecedent', 'If has'],
    ['not-antecedent', 'If lacks'],
    ['not-consequent', 'Then lacks'],
    ['with-any', 'With any of', 'an item, or age=*'],
    ['without-any', 'With none of', 'an item, or age=*'],
    ['antecedent-any', 'If has any of', 'an item, or age=*'],
    ['not-antecedent-any', 'If has none of', 'an item, or age=*'],
    ['consequent-any', 'Then has any of', 'an item, or age=*'],
    ['not-consequent-any', 'Then has none of', 'an item, or age=*'],
    ['measures', 'More measures', 'conviction, or all'],
    ['filter', 'Tests', 'leverage>=0.01'],
    ['plugin-version', 'Version', 'newest'],
  ],
  'Time and window': [
    ['from', 'From (UTC)', '2024-03-01'],
    ['before', 'Before (UTC)', '2024-04-01'],
    ['last', 'Last baskets'],
    ['within', 'Within', 'as 2h'],
    ['tumbling', 'Period', 'as 1d'],
    ['periods-back', 'Periods back'],
  ],
  'Sites and running': [
    ['sites', 'Only these sites', 'Type a site'],
    ['allow-missing', 'Allow missing sites'],
    ['per-site', 'Count at each site'],
    ['refresh', 'Do not use the cache'],
    ['algorithm', 'Algorithm'],
    ['max-age', 'Max age', 'as 5m'],
  ],
};
const DEFAULT_GROUP = 'More options';

/** @type {Record<string, string>} Hints that differ for graph queries, by option name. */
const GRAPH_HINTS = { with: 'Type a label', without: 'Type a label', kind: 'closed maximal' };

/** @type {Record<string, string>} Options that have a dedicated control. */
const TYPES_BY_OPTION = { name: 'plugin', site: 'site', sort: 'choice' };
/** @type {Record<string, string>} */
const TYPES_BY_SCHEMA_TYPE = {
  boolean: 'flag',
  decimal: 'real',
  Positive: 'whole',
  Share: 'share',
  Seconds: 'span',
  Moment: 'time',
  Items: 'itemsets',
  PluginParameter: 'assignments',
};
/** @type {Record<string, string>} Repeated text, by the placeholder in the option's help. */
const TYPES_BY_ARGUMENT = { ITEM: 'items', 'A,B': 'names' };

/** @type {(field: import('./option-table.js').Field, argument: string) => string} */
function getType(field, argument) {
  const type = TYPES_BY_OPTION[field.option] ?? TYPES_BY_SCHEMA_TYPE[field.type];
  if (type) return type;
  if (field.is_repeated) return TYPES_BY_ARGUMENT[argument] ?? 'texts';
  return field.choices.length > 0 ? 'choice' : 'text';
}

const LISTED_ROWS = Object.entries(LAYOUT).flatMap(([group, rows]) =>
  rows.map(([name, label, hint]) => ({ name, label, hint, group })),
);
const UNLISTED_ROWS = OPTIONS.filter(
  ({ name }) => !LISTED_ROWS.some((row) => row.name === name),
).map(({ name }) => ({ name, label: name, hint: undefined, group: DEFAULT_GROUP }));

/** @type {(queryKind: string) => string} */
export const getOperation = (queryKind) => OPERATIONS[queryKind].operation;

/** @type {(queryKind: string) => Option[]} */
export const getOptions = (queryKind) =>
  [...LISTED_ROWS, ...UNLISTED_ROWS].flatMap(({ name, label, hint, group }) => {
    const option = OPTIONS.find((entry) => entry.name === name);
    if (!option?.queryKinds.includes(queryKind)) return [];
    const field = OPERATIONS[queryKind].fields.find((entry) => entry.option === name);
    if (!field) return [];
    const graphHint = queryKind === 'graphs' ? GRAPH_HINTS[name] : undefined;
    return {
      name,
      label,
      type: getType(field, option.argument),
      path: field.parent ? `${field.parent}.${field.element}` : field.element,
      // The first choice is the default, which the control offers separately.
      hint: graphHint ?? hint ?? field.choices.slice(1).join(' '),
      group,
    };
  });
