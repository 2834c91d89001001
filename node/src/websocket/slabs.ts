// An ArrayBuffer for each short message would cost more than all else that JavaScript does for it.

export const LONGEST_IN_SLAB = 2048;
const LONGEST_SLAB = 16 * 1024;
const KEPT_MS = 1000;

const NO_SLAB = Buffer.alloc(0);
const inUse: Slabs[] = [];

/**
 * Memory for one connection's short messages, which no other connection shares. Each slab is twice as
 * long as the last, and all are dropped every second, so a quiet connection holds nothing.
 */
export class Slabs {
  #slab = NO_SLAB;
  #memory: ArrayBufferLike = NO_SLAB.buffer;
  #used = 0;

  static #dropAll(this: void): void {
    for (const slabs of inUse.splice(0)) {
      slabs.#slab = NO_SLAB;
      slabs.#memory = NO_SLAB.buffer;
    }
  }

  /** `length` is not 0. */
  copy(source: Buffer, offset: number, length: number): Buffer {
    // A slab that the program has moved to another thread has a length of 0.
    if (this.#used + length > this.#slab.length) this.#renew(length);
    const start = this.#used;
    this.#used += length;
    source.copy(this.#slab, start, offset, offset + length);
    return Buffer.from(this.#memory, start, length);
  }

  #renew(least: number): void {
    if (this.#slab === NO_SLAB && inUse.push(this) === 1)
      setTimeout(Slabs.#dropAll, KEPT_MS).unref();
    this.#slab = Buffer.alloc(Math.max(least, Math.min(this.#slab.length * 2, LONGEST_SLAB)));
    this.#memory = this.#slab.buffer;
    this.#used = 0;
  }
}
