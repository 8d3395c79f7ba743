// Concatenates the pages of a query result and formats its patterns.
import { callOperation } from '../core/soap.js';

export const PAGE_SIZE = 5000;
const MAX_ROWS = 250_000;

/** @type {(queryResult: QueryResult, page: Result) => QueryResult} */
function appendPage(queryResult, page) {
  queryResult.rows = queryResult.rows.concat(page.rule, page.itemset, page.graph);
  for (const { item, text } of page.label) queryResult.labels.set(item, text);
  return queryResult;
}

/**
 * Creates a QueryResult from `head`, the first page.
 * @type {(head: Result, directed: boolean) => QueryResult}
 */
export function createQueryResult(head, directed) {
  if (head.sequence.length)
    throw new Error('The console cannot display sequences; use `fedmine knowledge show`.');
  if (head.comparison.length)
    throw new Error('The console cannot display comparisons; use `fedmine knowledge show`.');
  if (head.recommendation.length || head.evaluation.length)
    throw new Error('The console cannot display this result; use `fedmine knowledge show`.');
  const kind = head.rule.length ? 'rules' : head.graph.length ? 'graphs' : 'itemsets';
  return appendPage({ head, directed, kind, rows: [], labels: new Map() }, head);
}

/** @type {(queryResult: QueryResult, onPage: () => void, signal: AbortSignal) => Promise<void>} */
export async function fetchRemainingPages(queryResult, onPage, signal) {
  for (let page = queryResult.head; page.nextPage && queryResult.rows.length < MAX_ROWS; onPage()) {
    page = (await callOperation('GetPage', { token: page.nextPage }, signal)).result;
    appendPage(queryResult, page);
  }
}

/** @type {(queryResult: QueryResult, items?: string[]) => string[]} */
export const getItemLabels = (queryResult, items = []) =>
  items.map((item) => queryResult.labels.get(item) ?? item);

/** @type {(pattern: Pattern) => string[]} */
export const getItems = (pattern) =>
  pattern.item ?? [...(pattern.antecedent ?? []), ...(pattern.consequent ?? [])];

/** @type {(graph: Pattern, directed: boolean) => string[]} */
export function formatEdges({ vertex = [], edge = [] }, directed) {
  return edge.map(
    ({ source, target, label }) =>
      `(${source}:${vertex[source]})-[${label}]-${directed ? '>' : ''}(${target}:${vertex[target]})`,
  );
}
