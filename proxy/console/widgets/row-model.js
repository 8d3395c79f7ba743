// Filters and sorts rows. Search strings and sort orders are cached to keep filtering responsive.

const collator = new Intl.Collator('en', { numeric: true });
const COMPARISON_PATTERN = /^([\p{L}\p{N}_]+)(<=|>=|<|>|=)(-?[\d.]+(?:e[+-]?\d+)?)(%?)$/u;

/** @type {Record<string, (a: number, b: number) => boolean>} */
const COMPARATORS = {
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
  '=': (a, b) => a === b,
};

/**
 * Returns a unique key for each column, for use in filters and URLs. Duplicates get a `_` suffix.
 * @type {(columns: {name: string}[]) => string[]}
 */
export function getColumnKeys(columns) {
  /** @type {string[]} */
  const keys = [];
  for (const { name } of columns) {
    let key = name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '_') || '_';
    while (keys.includes(key)) key += '_';
    keys.push(key);
  }
  return keys;
}

/**
 * Returns the filter token that matches `item` exactly.
 * @type {(item: string) => string}
 */
export const formatExactFilter = (item) => `="${item.replaceAll('"', '""')}"`;

/** @type {(token: string) => string} */
const unquoteToken = (token) =>
  token.replace(/"((?:[^"]|"")*)"?/g, (_, inner) => inner.replaceAll('""', '"'));

/** @template Row */
export class RowModel {
  /** @type {Map<Column<Row>, string[]>} */
  #texts = new Map();
  /** @type {Map<string, number[]>} */
  #orders = new Map();

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} allRows
   * @param {Map<string, string>} labels Display labels by item, which filters also match.
   */
  constructor(columns, allRows, labels = new Map()) {
    this.columns = columns;
    this.keys = getColumnKeys(columns);
    this.all = allRows;
    this.labels = labels;
  }

  /**
   * Returns the search string of each row for `column`, with every value enclosed in newlines.
   * @param {Column<Row>} column
   */
  #getTexts(column) {
    /** @type {(item: string | number) => string} */
    const addLabel = (item) =>
      this.labels.has(`${item}`) ? `${this.labels.get(`${item}`)}\n${item}` : `${item}`;
    const texts =
      this.#texts.get(column) ??
      this.all.map((row) => {
        const value = column.value(row) ?? '';
        return `\n${Array.isArray(value) ? value.map(addLabel).join('\n') : value}\n`.toLowerCase();
      });
    this.#texts.set(column, texts);
    return texts;
  }

  /**
   * Compiles a filter token such as `milk`, `=milk`, `-milk`, `then:milk` or `lift>2`.
   * @param {string} token
   * @returns {(index: number) => boolean}
   */
  #compilePredicate(token) {
    if (/^-./.test(token)) {
      const predicate = this.#compilePredicate(token.slice(1));
      return (index) => !predicate(index);
    }
    const [, name, operator, numberText, percent] = COMPARISON_PATTERN.exec(token) ?? [];
    const comparedColumn = this.columns[this.keys.indexOf(name)];
    if (comparedColumn?.numeric) {
      const bound = Number(percent ? `${numberText}e-2` : numberText);
      return (index) => COMPARATORS[operator](Number(comparedColumn.value(this.all[index])), bound);
    }
    const textColumns = this.columns.filter((column) => !column.numeric);
    const namedColumn = this.columns.find(
      (column, index) => !column.numeric && token.startsWith(`${this.keys[index]}:`),
    );
    const text = namedColumn ? token.slice(token.indexOf(':') + 1) : token;
    const searchText = /^=./.test(text) ? `\n${unquoteToken(text.slice(1))}\n` : unquoteToken(text);
    const texts = (namedColumn ? [namedColumn] : textColumns).map((column) =>
      this.#getTexts(column),
    );
    return (index) => texts.some((columnTexts) => columnTexts[index].includes(searchText));
  }

  /** @param {Column<Row>} column */
  #computeRanks(column) {
    if (column.numeric) return this.all.map((row) => Number(column.value(row)));
    const texts = this.#getTexts(column);
    const ranks = new Map(
      [...new Set(texts)].sort(collator.compare).map((text, rank) => [text, rank]),
    );
    return texts.map((text) => ranks.get(text) ?? 0);
  }

  /** @param {string} sort A column key, prefixed with "-" for descending order. */
  #getSortOrder(sort) {
    let order = this.#orders.get(sort);
    if (order) return order;
    order = this.all.map((_, index) => index);
    const column = this.columns[this.keys.indexOf(sort.replace(/^-/, ''))];
    if (column) {
      const sign = sort.startsWith('-') ? -1 : 1;
      // Missing values sort last in both directions.
      const ranks = this.#computeRanks(column).map((rank) =>
        Number.isNaN(rank) ? Infinity : Math.min(sign * rank, Number.MAX_VALUE),
      );
      order.sort((a, b) => (ranks[a] < ranks[b] ? -1 : ranks[a] > ranks[b] ? 1 : a - b));
    }
    this.#orders.set(sort, order);
    return order;
  }

  /** @param {string} filter @param {string} sort */
  selectRows(filter, sort) {
    const tokens =
      filter
        .normalize()
        .toLowerCase()
        .replace(/("[^"]*"?)|\s*([<>]=?)\s*(?=[\d.-])/g, '$1$2')
        .match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];
    const predicates = tokens.map((token) => this.#compilePredicate(token));
    return this.#getSortOrder(sort)
      .filter((index) => predicates.every((predicate) => predicate(index)))
      .map((index) => this.all[index]);
  }
}
