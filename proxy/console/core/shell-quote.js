// POSIX shell quoting and argument splitting.

/** @type {(argument: string) => string} */
const quoteArgument = (argument) =>
  /^[\w%+,./:@-][\w%+,./:=@-]*$/.test(argument)
    ? argument
    : `'${argument.replaceAll("'", "'\\''")}'`;

/** @type {(args: string[]) => string} */
export const joinArguments = (args) => args.map(quoteArgument).join(' ');

/** @type {(line: string) => string[]} */
export const splitArguments = (line) =>
  (line.match(/(?:'[^']*'|\\.|[^\s'\\])+/gs) ?? []).map((argument) =>
    argument.replace(/'([^']*)'|\\(.)/gs, '$1$2'),
  );
