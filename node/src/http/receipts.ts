import { AsyncResource } from 'node:async_hooks';

import { reportUncaught, writeCancelled } from '../base/errors';
import type { Channel } from '../loop/channel';

export type Callback = (error?: Error | null) => void;

/** Callbacks that wait until the kernel has what was written up to `offset`. */
class Receipt extends AsyncResource {
  next: Receipt | undefined = undefined;

  constructor(
    readonly offset: number,
    readonly callbacks: Callback[],
  ) {
    super('FERRINGS_WRITE');
  }
}

function callEach(callbacks: Callback[], error: Error | null): void {
  for (const callback of callbacks) {
    try {
      callback(error);
    } catch (thrown) {
      reportUncaught(thrown);
    }
  }
}

/** A channel, or one HTTP/2 stream of it. */
export type Confirming = Pick<
  Channel,
  'isClosed' | 'loop' | 'send' | 'unconfirmedBytes' | 'watch' | 'written'
>;

/** Confirms, in order, the writes that went to a channel past its stream. */
export class Receipts {
  #oldest: Receipt | undefined;
  #newest: Receipt | undefined;

  constructor(private readonly channel: Confirming) {}

  get areAwaited(): boolean {
    return this.#oldest !== undefined;
  }

  /** Calls back once the kernel has what was written, which may be at once. */
  add(callbacks: Callback[]): void {
    const { channel } = this;
    if (channel.isClosed) {
      return callEach(callbacks, channel.unconfirmedBytes > 0 ? writeCancelled() : null);
    }
    const newest = this.#newest;
    if (newest === undefined && !channel.loop.sendsLater && channel.send()) {
      return callEach(callbacks, null);
    }
    const receipt = (this.#newest = new Receipt(channel.written, callbacks));
    if (newest === undefined) this.#oldest = receipt;
    else newest.next = receipt;
    channel.watch();
    channel.loop.push();
  }

  /** Calls back for what the kernel has. With `failure`, also for the rest. */
  settle(failure?: Error): void {
    const { channel } = this;
    for (let receipt; (receipt = this.#oldest);) {
      const sent = receipt.offset <= channel.written - channel.unconfirmedBytes;
      const error = sent ? null : failure;
      if (error === undefined) return channel.watch();
      this.#oldest = receipt.next;
      if (receipt.next === undefined) this.#newest = undefined;
      receipt.runInAsyncScope(callEach, undefined, receipt.callbacks, error);
    }
  }
}
