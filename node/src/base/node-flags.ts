/** The first of Node's flags that `name` matches, on the command line or in NODE_OPTIONS. */
export function findNodeFlag(name: RegExp): string | undefined {
  const flags = `${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS ?? ''}`;
  return new RegExp(`(?:^|\\s)(--(?:${name.source}))\\b`).exec(flags)?.[1];
}
