import { constants, type PathLike, promises as nodeFs } from 'node:fs';

import { EINVAL, EISDIR } from '../base/errno';
import { withCode } from '../base/errors';
import { checkInteger, wrongType } from '../base/arguments';
import { fileError } from '../base/file-errors';

export interface SendFileOptions {
  offset?: number;
  /** Defaults to the rest of the file. */
  length?: number;
}

export type Sent = (error?: Error | null) => void;

/** Where a file goes. Each call ends in `sent`, once the kernel has the bytes or cannot get them. */
export interface FileSink {
  write(chunk: Buffer, sent: Sent): void;
  splice?(fd: number, offset: number, length: number, sent: Sent): void;
}

/** Each holds a pipe and its pages. Further files are streamed, so none waits for a slow peer. */
const MOST_SPLICES = 64;
const CHUNK_BYTES = 64 * 1024;

let splices = 0;

/** Checks the options, and copies them, since the file is opened later. */
export function toRangeOptions(options: SendFileOptions = {}): SendFileOptions {
  if (typeof options !== 'object' || !options)
    throw wrongType('options', 'of type object', options);
  const { offset = 0, length } = options;
  checkInteger(offset, 'options.offset', 0, Number.MAX_SAFE_INTEGER);
  if (length !== undefined) checkInteger(length, 'options.length', 0, Number.MAX_SAFE_INTEGER);
  return { offset, length };
}

function beyondEnd(end: number, size: number): RangeError {
  const message = `The range ends at byte ${end}, but the file has only ${size}`;
  return withCode(new RangeError(message), 'ERR_OUT_OF_RANGE');
}

const completion = (start: (sent: Sent) => void): Promise<void> =>
  new Promise((resolve, reject) => start((error) => (error ? reject(error) : resolve())));

/** Part of an open regular file, on its way to a connection. */
export class FileRange {
  private constructor(
    private readonly file: nodeFs.FileHandle,
    private readonly offset: number,
    /** Undefined if only reading the file can tell. */
    readonly length: number | undefined,
    private readonly splices: boolean,
  ) {}

  /** Of a regular file that is open already. */
  static of(file: nodeFs.FileHandle, offset: number, length: number): FileRange {
    return new FileRange(file, offset, length, true);
  }

  static async open(path: PathLike, { offset = 0, length }: SendFileOptions): Promise<FileRange> {
    // Without O_NONBLOCK, a FIFO would hold a thread until it had a writer.
    const file = await nodeFs.open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const stats = await file.stat();
      if (stats.isDirectory()) throw fileError(EISDIR, 'read', String(path));
      if (!stats.isFile()) {
        const error = fileError(EINVAL, 'sendfile', String(path));
        error.message += ': not a regular file';
        throw error;
      }
      // Files of /proc and /sys have no blocks, and report a size of nothing or of one page.
      if (
        stats.blocks === 0 &&
        stats.size <= CHUNK_BYTES &&
        (await hasOtherSize(file, stats.size))
      ) {
        return new FileRange(file, offset, length, false);
      }
      const end = offset + (length ?? 0);
      if (end > stats.size) throw beyondEnd(end, stats.size);
      return new FileRange(file, offset, length ?? stats.size - offset, true);
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  /** Resolves to the number of bytes. */
  async sendTo(sink: FileSink): Promise<number> {
    const { file, offset, length } = this;
    if (!sink.splice || !this.splices || !length || splices >= MOST_SPLICES) {
      return this.#streamTo(sink);
    }
    splices++;
    try {
      await completion((sent) => sink.splice?.(file.fd, offset, length, sent));
      return length;
    } finally {
      splices--;
    }
  }

  async #streamTo(sink: FileSink): Promise<number> {
    const { file, offset, length = Infinity } = this;
    let total = 0;
    while (total < length) {
      // Not reused: a sink's middleware may keep it.
      const chunk = Buffer.allocUnsafe(Math.min(length - total, CHUNK_BYTES));
      const { bytesRead } = await file.read(chunk, 0, chunk.length, offset + total);
      if (bytesRead === 0 && length === Infinity) break;
      if (bytesRead === 0) {
        const message = `The file ended after ${total} of ${length} bytes`;
        throw withCode(new Error(message), 'ENODATA');
      }
      await completion((sent) => sink.write(chunk.subarray(0, bytesRead), sent));
      total += bytesRead;
    }
    return total;
  }

  /** The file was only read, so a failure to close it loses nothing. */
  close(): void {
    this.file.close().catch(() => undefined);
  }
}

/** Whether the file does not end where its size says. */
async function hasOtherSize(file: nodeFs.FileHandle, size: number): Promise<boolean> {
  const { bytesRead } = await file.read(Buffer.alloc(2), 0, 2, Math.max(0, size - 1));
  return bytesRead !== Math.min(size, 1);
}
