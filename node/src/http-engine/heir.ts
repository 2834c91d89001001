/**
 * A base class that has the methods of `parent`, and passes `instanceof` for it, but does not run its
 * constructor. What that would have set up is made on first use, or never.
 */
export function heirOf<T extends object>(parent: { prototype: T }): new () => T {
  function Heir(): void {}
  Heir.prototype = parent.prototype;
  return Heir as unknown as new () => T;
}
