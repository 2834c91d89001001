import { createHash } from 'node:crypto';
import { constants, type PathLike, promises as nodeFs, type Stats } from 'node:fs';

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
  /** Otherwise Nagle's algorithm may keep a short one until a delayed acknowledgement. */
  sendsShortWrites?: boolean;
  write(chunk: Buffer, sent: Sent): void;
  /** Has the addon read the range, so that no byte enters JavaScript. */
  sendNatively?(fd: number, offset: number, length: number, sent: Sent): void;
}

/** A handle of node:fs or of ferrings/fs. */
export interface OpenFile {
  readonly fd: number;
  read(into: Buffer, offset: number, length: number, at: number): Promise<{ bytesRead: number }>;
  stat(): Promise<Stats>;
  close(): Promise<void>;
}

/** Each holds a buffer. Further files are streamed, so none waits for a slow peer. */
const MOST_NATIVE_SENDS = 64;
const CHUNK_BYTES = 64 * 1024;
const SHORT_END_BYTES = 4096;
/** A file that was written this recently may well be written again, as a log or a database is. */
const IN_USE_MS = 60_000;

let nativeSends = 0;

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

const endedEarly = (): Error =>
  withCode(new Error('The file ended before the range that was being sent'), 'ENODATA');
const overwritten = (): Error =>
  withCode(new Error('The file was written to while it was being sent'), 'ESTALE');

/** Fewer than `length` bytes only at the end of the file. */
export async function readAt(file: OpenFile, position: number, length: number): Promise<Buffer> {
  // Not reused: a sink's middleware may keep it.
  const bytes = Buffer.allocUnsafeSlow(length);
  for (let filled = 0; filled < length;) {
    const { bytesRead } = await file.read(bytes, filled, length - filled, position + filled);
    if (bytesRead === 0) return bytes.fill(0, filled).subarray(0, filled);
    filled += bytesRead;
  }
  return bytes;
}

const completion = (start: (sent: Sent) => void): Promise<void> =>
  new Promise((resolve, reject) => start((error) => (error ? reject(error) : resolve())));

const writerTo = (sink: FileSink) => (chunk: Buffer) =>
  completion((sent) => sink.write(chunk, sent));

/** Part of an open regular file, on its way to a connection. */
export class FileRange {
  private constructor(
    private readonly file: OpenFile,
    private readonly offset: number,
    /** Undefined if only reading the file can tell. */
    readonly length: number | undefined,
    /** From when it was opened. Undefined for a file whose size says nothing. */
    private readonly stats: Stats | undefined,
  ) {}

  /** Of a regular file that is open already. */
  static of(file: OpenFile, stats: Stats, offset: number, length: number): FileRange {
    return new FileRange(file, offset, length, stats);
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
        return new FileRange(file, offset, length, undefined);
      }
      const end = offset + (length ?? 0);
      if (end > stats.size) throw beyondEnd(end, stats.size);
      return new FileRange(file, offset, length ?? stats.size - offset, stats);
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  /**
   * Resolves to the number of bytes. The end is read first, and sent only if the file is
   * still the same, so that no peer takes parts of two versions for a whole file.
   */
  async sendTo(sink: FileSink): Promise<number> {
    const { offset, length, stats } = this;
    if (stats === undefined || !length) return this.#stream(length, writerTo(sink));
    const heldBack = sink.sendsShortWrites ? SHORT_END_BYTES : CHUNK_BYTES;
    const leading = length > CHUNK_BYTES ? length - heldBack : 0;
    const last = await readAt(this.file, offset + leading, length - leading);
    if (leading + last.length < length) throw endedEarly();
    if (leading > 0) {
      const isInUse = Math.abs(Date.now() - stats.mtimeMs) < IN_USE_MS;
      if (isInUse) await this.#sendInUse(sink, leading, last, stats);
      else await this.#sendAtRest(sink, leading, last, stats);
    }
    await writerTo(sink)(last);
    return length;
  }

  /** The addon may send it unseen, so any write to it meanwhile has to count as harm. */
  async #sendAtRest(sink: FileSink, length: number, last: Buffer, before: Stats): Promise<void> {
    if (sink.sendNatively && nativeSends < MOST_NATIVE_SENDS)
      await this.#sendNatively(sink, length);
    else await this.#stream(length, writerTo(sink));
    const now = await this.#changedStats(before, length, last);
    if (now !== undefined && now.mtimeMs !== before.mtimeMs) throw overwritten();
  }

  /** Only its bytes tell a log that has grown from a database that has grown and changed. */
  async #sendInUse(sink: FileSink, length: number, last: Buffer, before: Stats): Promise<void> {
    const [sent, found] = [createHash('sha256'), createHash('sha256')];
    const write = writerTo(sink);
    await this.#stream(length, (chunk) => (sent.update(chunk), write(chunk)));
    if ((await this.#changedStats(before, length, last)) === undefined) return;
    await this.#stream(length, (chunk) => found.update(chunk));
    if (!sent.digest().equals(found.digest())) throw overwritten();
  }

  async #sendNatively(sink: FileSink, length: number): Promise<void> {
    nativeSends++;
    try {
      await completion((sent) => sink.sendNatively?.(this.file.fd, this.offset, length, sent));
    } finally {
      nativeSends--;
    }
  }

  async #stream(
    length: number | undefined = Infinity,
    take: (chunk: Buffer) => unknown,
  ): Promise<number> {
    let total = 0;
    while (total < length) {
      const wanted = Math.min(length - total, CHUNK_BYTES);
      const chunk = await readAt(this.file, this.offset + total, wanted);
      if (chunk.length < wanted && length !== Infinity) throw endedEarly();
      if (chunk.length > 0) await take(chunk);
      total += chunk.length;
      if (chunk.length < wanted) break;
    }
    return total;
  }

  /** Undefined if nothing has happened to the file. Throws unless `last` still follows `length`. */
  async #changedStats(before: Stats, length: number, last: Buffer): Promise<Stats | undefined> {
    const now = await this.file.stat();
    if (now.ctimeMs === before.ctimeMs && now.size === before.size) return undefined;
    const end = await readAt(this.file, this.offset + length, last.length);
    if (end.length < last.length) throw endedEarly();
    if (!end.equals(last)) throw overwritten();
    return now;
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
