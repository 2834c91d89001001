/** `instanceof` by the prototype chain alone, whatever Symbol.hasInstance the class has. */
export const descendsFrom = (ancestor: unknown, value: unknown): boolean =>
  Function.prototype[Symbol.hasInstance].call(ancestor, value);

/** Node keeps some state under symbols that it does not export. Undefined if this version has none. */
export function symbolOf(object: object, description: string): symbol | undefined {
  for (let from: object | null = object; from; from = Reflect.getPrototypeOf(from)) {
    const found = Object.getOwnPropertySymbols(from).find((it) => it.description === description);
    if (found) return found;
  }
  return undefined;
}

export function hiddenValue(object: object, description: string): unknown {
  const symbol = symbolOf(object, description);
  return symbol && Reflect.get(object, symbol);
}
