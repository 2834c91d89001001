import { constants, type PathLike, promises as nodeFs, type Stats } from 'node:fs';

import { EIO } from '../base/errno';
import { withCode } from '../base/errors';
import { checkInteger, checkType, wrongType, wrongValue } from '../base/arguments';
import type { Attachment } from '../loop/file-binding';
import { FileAction } from '../loop/protocol';
import { fileError } from '../base/file-errors';
import { type FileRing, fileRing, fileRingIfAny, polledFileRing, type Transfer } from './ring';

export interface OpenOptions {
  flags?: 'r' | 'r+' | 'w' | 'wx' | 'w+' | 'wx+';
  mode?: number;
  /** Bypasses the page cache, with O_DIRECT. */
  direct?: boolean;
  /** `false` keeps direct I/O from pinning 2 MiB. */
  registeredBuffers?: boolean;
  /** Lets a kernel thread take the requests. It spins on a core while there are any. */
  sqpoll?: boolean;
}

/** What a handle really runs with. */
export interface FileInfo extends Attachment {
  backend: 'io_uring' | 'node';
  direct: boolean;
  sqpoll: boolean;
  /** Why the backend is node:fs, or why `sqpoll` was not granted. */
  fallbackReason: string | undefined;
}

export interface ReadRequest {
  position: number;
  /** Defaults to the length of `buffer`. */
  length?: number;
  /** Defaults to a new one. */
  buffer?: Uint8Array;
}

const { O_CREAT, O_DIRECT, O_EXCL, O_NONBLOCK, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY } = constants;
// No appending: it would ignore positions.
const FLAGS = new Map([
  ['r', O_RDONLY],
  ['r+', O_RDWR],
  ['w', O_WRONLY | O_CREAT | O_TRUNC],
  ['wx', O_WRONLY | O_CREAT | O_EXCL],
  ['w+', O_RDWR | O_CREAT | O_TRUNC],
  ['wx+', O_RDWR | O_CREAT | O_EXCL],
]);
const NOT_ATTACHED: Attachment = { alignment: 0, registeredFile: false, registeredBuffers: false };
const NOTHING = Buffer.alloc(0);

function checkRange(buffer: Uint8Array, offset: number, length: number, position: number): void {
  if (!(buffer instanceof Uint8Array)) {
    throw wrongType('buffer', 'an instance of Buffer or Uint8Array', buffer);
  }
  checkInteger(offset, 'offset', 0, Math.min(buffer.length, 2 ** 31 - 1));
  checkInteger(length, 'length', 0, Math.min(buffer.length - offset, 2 ** 31 - 1));
  checkInteger(position, 'position', 0, Number.MAX_SAFE_INTEGER - length);
}

function transferWithNode(file: nodeFs.FileHandle, transfer: Transfer): Promise<number> {
  const { buffer, offset, length, position } = transfer;
  switch (transfer.action) {
    case FileAction.Read:
      return file.read(buffer, offset, length, position).then((done) => done.bytesRead);
    case FileAction.Write:
      return file.write(buffer, offset, length, position).then((done) => done.bytesWritten);
    case FileAction.Sync:
      return file.sync().then(() => 0);
    case FileAction.SyncData:
      return file.datasync().then(() => 0);
  }
}

/** An open file. Every read and write names its position, and they may complete in any order. */
export class FileHandle {
  readonly #file: nodeFs.FileHandle;
  readonly #ring: FileRing | undefined;
  readonly #info: FileInfo;
  readonly #writable: boolean;
  readonly #fd: number;
  /** The same file without O_DIRECT, for the writes that it would refuse. */
  #buffered: Promise<nodeFs.FileHandle> | undefined;
  #operations = 0;
  #onIdle: (() => void) | undefined;
  #closed: Promise<void> | undefined;

  /** @internal */
  constructor(
    file: nodeFs.FileHandle,
    writable: boolean,
    ring: FileRing | undefined,
    info: FileInfo,
  ) {
    this.#file = file;
    this.#fd = file.fd;
    this.#writable = writable;
    this.#ring = ring;
    this.#info = info;
    if (ring !== undefined) forgotten.register(this, { file, ring }, this);
  }

  /** @internal */
  get fd(): number {
    return this.#fd;
  }

  info(): FileInfo {
    return { ...this.#info };
  }

  read<T extends Uint8Array>(
    buffer: T,
    offset: number,
    length: number,
    position: number,
  ): Promise<{ bytesRead: number; buffer: T }> {
    return new Promise((resolve, reject) => {
      checkRange(buffer, offset, length, position);
      this.#checkOpen('read');
      this.#start(FileAction.Read, buffer, offset, length, position, (result) =>
        typeof result === 'number' ? resolve({ bytesRead: result, buffer }) : reject(result),
      );
    });
  }

  /** The bytes of each range, in order, cut short at the end of the file. */
  readMany(requests: readonly ReadRequest[]): Promise<Buffer[]> {
    return new Promise((resolve, reject) => {
      if (!Array.isArray(requests)) throw wrongType('requests', 'an instance of Array', requests);
      this.#checkOpen('read');
      const ranges = requests.map(({ position, buffer, length = buffer?.length }: ReadRequest) => {
        checkInteger(length as number, 'length', 0);
        const into = buffer ?? Buffer.allocUnsafeSlow(length as number);
        checkRange(into, 0, length as number, position);
        return { into, length: length as number, position };
      });
      const results = new Array<Buffer>(ranges.length);
      let left = ranges.length;
      let failure: Error | undefined;
      if (left === 0) resolve(results);
      ranges.forEach(({ into, length, position }, index) => {
        this.#start(FileAction.Read, into, 0, length, position, (result) => {
          if (typeof result !== 'number') failure ??= result;
          else results[index] = Buffer.from(into.buffer, into.byteOffset, result);
          // Not before the last: until then the caller's buffers may be written to.
          if (--left > 0) return;
          if (failure === undefined) resolve(results);
          else reject(failure);
        });
      });
    });
  }

  /** Writes all `length` bytes, or fails. */
  async write<T extends Uint8Array>(
    buffer: T,
    offset: number,
    length: number,
    position: number,
  ): Promise<{ bytesWritten: number; buffer: T }> {
    checkRange(buffer, offset, length, position);
    this.#checkOpen('write');
    this.#operations++;
    try {
      for (let done = 0; done < length;) {
        const count = await this.#writeSome(buffer, offset + done, length - done, position + done);
        if (count === 0) throw fileError(EIO, 'write');
        done += count;
      }
      return { bytesWritten: length, buffer };
    } finally {
      this.#finishOperation();
    }
  }

  /** Makes the writes that have completed durable. */
  async sync(): Promise<void> {
    this.#checkOpen('fsync');
    await this.#run(FileAction.Sync, NOTHING, 0, 0, 0);
  }

  async datasync(): Promise<void> {
    this.#checkOpen('fdatasync');
    await this.#run(FileAction.SyncData, NOTHING, 0, 0, 0);
  }

  stat(): Promise<Stats> {
    return this.#file.stat();
  }

  /** Waits for the operations that have been started. */
  close(): Promise<void> {
    return (this.#closed ??= this.#closeWhenIdle());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #closeWhenIdle(): Promise<void> {
    if (this.#operations > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
    forgotten.unregister(this);
    this.#ring?.native.detach(this.#fd);
    const buffered = await this.#buffered?.catch(() => undefined);
    await Promise.all([this.#file.close(), buffered?.close()]);
  }

  #checkOpen(syscall: string): void {
    if (this.#closed === undefined) return;
    throw Object.assign(withCode(new Error('file closed'), 'EBADF'), { syscall });
  }

  /** Reading, changing and writing back whole blocks would lose a concurrent write to the rest. */
  async #writeSome(
    buffer: Uint8Array,
    offset: number,
    length: number,
    position: number,
  ): Promise<number> {
    const unit = this.#info.alignment || 1;
    if (!this.#writable || (position % unit === 0 && length % unit === 0)) {
      return this.#run(FileAction.Write, buffer, offset, length, position);
    }
    this.#buffered ??= nodeFs.open(`/proc/self/fd/${this.#fd}`, O_WRONLY).catch((error) => {
      this.#buffered = undefined; // The next write tries again.
      throw error;
    });
    return (await (await this.#buffered).write(buffer, offset, length, position)).bytesWritten;
  }

  #run(
    action: FileAction,
    buffer: Uint8Array,
    offset: number,
    length: number,
    position: number,
  ): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#start(action, buffer, offset, length, position, (result) =>
        typeof result === 'number' ? resolve(result) : reject(result),
      );
    });
  }

  #start(
    action: FileAction,
    buffer: Uint8Array,
    offset: number,
    length: number,
    position: number,
    report: Transfer['done'],
  ): void {
    const done: Transfer['done'] = (result) => {
      this.#finishOperation();
      report(result);
    };
    const transfer = { fd: this.#fd, action, buffer, offset, length, position, done };
    this.#operations++;
    if (this.#ring === undefined) transferWithNode(this.#file, transfer).then(done, done);
    else this.#ring.transfer(transfer);
  }

  #finishOperation(): void {
    if (--this.#operations === 0) this.#onIdle?.();
  }
}

/** A handle that was never closed would keep its file in the ring's table for good. */
const forgotten = new FinalizationRegistry<{ file: nodeFs.FileHandle; ring: FileRing }>(
  ({ file, ring }) => {
    process.emitWarning(`Closing file descriptor ${file.fd} on garbage collection`);
    ring.native.detach(file.fd);
    file.close().catch(() => undefined);
  },
);

export async function open(path: PathLike, options: OpenOptions = {}): Promise<FileHandle> {
  if (typeof options !== 'object' || !options)
    throw wrongType('options', 'of type object', options);
  const { flags = 'r', mode, direct = false, registeredBuffers = true, sqpoll = false } = options;
  checkType(direct, 'options.direct', 'boolean');
  checkType(registeredBuffers, 'options.registeredBuffers', 'boolean');
  checkType(sqpoll, 'options.sqpoll', 'boolean');
  const bits = FLAGS.get(flags);
  if (bits === undefined) {
    throw wrongValue('options.flags', `must be one of ${[...FLAGS.keys()].join(', ')}`, flags);
  }
  return openOn(fileRing(), path, bits, { flags, mode, direct, registeredBuffers, sqpoll });
}

/** @internal For a name that a client chose: a FIFO would hold a thread until it had a writer. */
export const openWithoutWaiting = (path: string): Promise<FileHandle> =>
  openOn(fileRingIfAny(), path, O_RDONLY | O_NONBLOCK, { flags: 'r' });

async function openOn(
  shared: FileRing | string,
  path: PathLike,
  bits: number,
  { flags, mode, direct = false, registeredBuffers = false, sqpoll = false }: OpenOptions,
): Promise<FileHandle> {
  if (typeof shared === 'string') {
    // O_DIRECT needs aligned memory, which node:fs does not provide.
    return new FileHandle(await nodeFs.open(path, bits, mode), flags !== 'r', undefined, {
      ...NOT_ATTACHED,
      backend: 'node',
      direct: false,
      sqpoll: false,
      fallbackReason: shared,
    });
  }
  const wanted = sqpoll ? polledFileRing() : shared;
  const ring = typeof wanted === 'string' ? shared : wanted;
  // Never on the ring: one that is polled would open with the rights of its creator.
  const file = await nodeFs.open(path, direct ? bits | O_DIRECT : bits, mode);
  try {
    return new FileHandle(file, flags !== 'r', ring, {
      ...ring.native.attach(file.fd, registeredBuffers),
      backend: 'io_uring',
      direct,
      sqpoll: ring !== shared,
      fallbackReason: typeof wanted === 'string' ? wanted : undefined,
    });
  } catch (error) {
    await file.close();
    throw error;
  }
}
