import type { Stats } from 'node:fs';

import type { FileHandle } from '../fs/handle';
import type { OpenFile } from '../net/file-range';

/** One descriptor for all the responses that send a file at the same time. */
export class SharedFile {
  #users = 0;

  constructor(
    readonly stats: Stats,
    private readonly handle: FileHandle,
    private readonly onUnused: () => void,
  ) {}

  /** The descriptor closes with the last of these. */
  borrow(): OpenFile {
    const { handle } = this;
    let isClosed = false;
    this.#users++;
    return {
      fd: handle.fd,
      read: (...range) => handle.read(...range),
      stat: () => handle.stat(),
      close: async () => {
        if (isClosed) return;
        isClosed = true;
        if (--this.#users > 0) return;
        this.onUnused();
        await handle.close();
      },
    };
  }
}
