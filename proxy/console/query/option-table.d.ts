// The module option-table.js, which the proxy generates; see proxy/console/option_module.c.

/** An element of a SOAP request that sets an option. */
export interface Field {
  option: string;
  parent: string | null;
  element: string;
  /** The local name of the element's schema type. */
  type: string;
  is_repeated: boolean;
  choices: string[];
}

/** The rows of the option table in common/query/query.c that the console may set. */
export const OPTIONS: { name: string; argument: string; queryKinds: string[] }[];

/** The operation of each query kind, from fedmine.wsdl. */
export const OPERATIONS: Record<string, { operation: string; fields: Field[] }>;
