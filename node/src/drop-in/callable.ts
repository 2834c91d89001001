/** Node's constructors also work without `new`, and programs use that. */
export function callable<Class extends new (...list: never[]) => object>(target: Class): Class {
  return new Proxy(target, { apply: (_target, _self, list: never[]) => new target(...list) });
}
