// Types from fedmine.wsdl that the console uses, and types shared between its modules.

interface Grant {
  right: string;
  on: string;
}
interface User {
  name: string;
  grant: Grant[];
  maxRate: number;
  configured: boolean;
}
interface Site {
  name: string;
  dataset: string;
  problem?: string;
  baskets?: number;
  distinctItems?: number;
  asOf?: string;
  note: string[];
}
interface Category {
  name: string;
  graphs: number;
}
interface ResultPrivacy {
  epsilon: number;
  delta: number;
  unit: string;
  release: number;
}
/** The bounds of the 95% intervals of a differentially private pattern. */
type EstimateInterval = Partial<Record<`${EstimatedMeasure}${'Low' | 'High'}`, number>>;
type EstimatedMeasure = 'count' | 'support' | 'confidence';
/** An itemset, a rule or a graph. */
interface Pattern {
  count: number;
  support: number;
  item?: string[];
  antecedent?: string[];
  consequent?: string[];
  confidence?: number;
  lift?: number;
  score?: number;
  interval?: EstimateInterval;
  measure?: { name: string; value: number }[];
  siteCount?: { site: string; count: number }[];
  contrast?: { site: string; supportHere: number; supportElsewhere: number; chiSquare: number };
  vertex?: string[];
  edge?: Edge[];
  category?: string;
  interestingness?: number;
  adjustedP?: number;
  categoryCount?: { category: string; count: number }[];
}
interface Edge {
  source: number;
  target: number;
  label: string;
}
interface Result {
  baskets: number;
  minCount: number;
  complete: boolean;
  cached: boolean;
  site: Site[];
  note: string[];
  category: Category[];
  privacy?: ResultPrivacy;
  total: number;
  nextPage?: string;
  itemset: Pattern[];
  rule: Pattern[];
  graph: Pattern[];
  sequence: unknown[];
  recommendation: unknown[];
  evaluation: unknown[];
  comparison: unknown[];
  label: { item: string; text: string }[];
}
interface Job {
  id: string;
  dataset: string;
  question: string;
  state: string;
  submitted: string;
  rounds: number;
  patterns: number;
  problem?: string;
}
interface CachedQuery {
  dataset: string;
  question: string;
  accessCount: number;
  lastUsed: string;
}
interface MiningPlugin {
  name: string;
  version: string;
  summary?: string;
  parameter: string[];
}
interface SavedVersion {
  path: string;
  version: number;
  question: string;
  size: number;
  baskets?: number;
  user: string;
  saved: string;
  dataset?: string;
  periodStart?: string;
  periodEnd?: string;
  parameter: string[];
}
interface Change {
  kind: string;
  before?: number;
  after?: number;
  countBefore?: number;
  countAfter?: number;
  epsilon?: number;
  beforeLow?: number;
  beforeHigh?: number;
  afterLow?: number;
  afterHigh?: number;
  item: string[];
  consequent: string[];
}
interface HistoryPoint extends EstimateInterval {
  epsilon?: number;
  path: string;
  version: number;
  saved: string;
  periodStart?: string;
  minCount: number;
  count?: number;
  support?: number;
  confidence?: number;
  lift?: number;
}
interface StreamStatus {
  dataset: string;
  site: string;
  problem?: string;
  baskets?: number;
  bytes?: number;
  newest?: string;
  dropped?: number;
  filtered?: number;
  late?: number;
  shed?: number;
  bad?: number;
}
interface Watch {
  name: string;
  dataset: string;
  question: string;
  updated?: string;
  baskets?: number;
  patterns?: number;
  problem?: string;
}
interface PatternChange {
  status: string;
  pattern: { item: string[]; consequent: string[] };
  count?: number;
  baskets: number;
  earlierCount?: number;
  earlierBaskets: number;
}
interface WatchEvent {
  time: string;
  kind: string;
  source: string;
  site?: string;
  message: string;
}
interface ProcessRun {
  id: string;
  name: string;
  version: number;
  trigger: string;
  state: string;
  submitted: string;
  started?: string;
  ended?: string;
  problem?: string;
}
interface Process {
  name: string;
  version: number;
  triggers: { schedule: string[]; onChange: string[]; onAlert: string[] };
  nextRun?: string;
  lastRun?: ProcessRun;
}
interface StoredUpload {
  site: string;
  id: string;
  fileName: string;
  size?: number;
  baskets?: number;
  user: string;
  time: string;
  note: string[];
}
interface Enrolment {
  site: string;
  state: string;
  url?: string;
  certificateExpires?: string;
  dataset: string[];
  granted: string[];
  offered: string[];
}
interface AuditEntry {
  time: string;
  user?: string;
  address?: string;
  action: string;
  subject?: string;
  outcome: string;
  times: number;
  detail?: string;
}

type Child = Node | string | false | null | undefined | Child[];

/** Context of the current page. Navigating away aborts `signal`, which cancels pending calls. */
interface View {
  root: HTMLElement;
  params: URLSearchParams;
  signal: AbortSignal;
  call(operation: string, request?: object): Promise<any>;
}

/**
 * A table column. `value` returns the sort and export value, `render` returns the cell content, and
 * `flexGrow` is the column's proportion of the remaining width.
 */
interface Column<Row> {
  name: string;
  value(row: Row): string | number | string[] | undefined;
  render?(row: Row): Child;
  numeric?: boolean;
  flexGrow?: number;
  /** Columns that follow this column in a CSV download only. */
  exportColumns?: Column<Row>[];
}

/** A query result with its pages concatenated. */
interface QueryResult {
  head: Result;
  kind: 'itemsets' | 'rules' | 'graphs';
  rows: Pattern[];
  labels: Map<string, string>;
  directed: boolean;
}
