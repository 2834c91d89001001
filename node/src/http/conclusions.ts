// A response that has ended at once is finished later, when it is known whether anything listens.

import { AsyncResource } from 'node:async_hooks';

import { reportUncaught } from '../base/errors';
import { isObserved } from './lifecycle';
import type { Response } from './node-internals';

export interface Concluder {
  /** Finishes it without events, and without waiting for the kernel. */
  finishIfUnobserved(response: Response): boolean;
  /** Runs in the context in which it has ended. */
  conclude(response: Response): void;
}

const conclude = (owner: Concluder, response: Response): void => owner.conclude(response);

/** A response that has ended with nothing listening, and the context in which it did. */
class Unheard extends AsyncResource {
  static #all: Unheard[] = [];

  constructor(
    readonly owner: Concluder,
    readonly response: Response,
  ) {
    super('FERRINGS_WRITE');
    // Two ticks, so that it comes after those that the handlers ask for, in which they may listen.
    if (Unheard.#all.push(this) === 1)
      process.nextTick(() => process.nextTick(Unheard.#concludeAll));
  }

  static #concludeAll(this: void): void {
    const all = Unheard.#all;
    Unheard.#all = [];
    for (const each of all) {
      const { owner, response } = each;
      try {
        if (!owner.finishIfUnobserved(response))
          each.runInAsyncScope(conclude, undefined, owner, response);
      } catch (error) {
        reportUncaught(error);
      }
    }
  }
}

export function concludeLater(owner: Concluder, response: Response): void {
  if (isObserved(response)) process.nextTick(conclude, owner, response);
  else new Unheard(owner, response);
}
