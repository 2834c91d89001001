// A file takes its place among a socket's writes as a one-byte stand-in in the stream's own queue.
// Only a socket that sends a file gets the methods that look for those, so no other pays for it.

import type { PathLike } from 'node:fs';
import type { Duplex } from 'node:stream';

import { withCode } from '../base/errors';
import {
  FileRange,
  type FileSink,
  type SendFileOptions,
  type Sent,
  toRangeOptions,
} from './file-range';

export interface SendsFiles {
  /** Sends a file in order with the other writes. Resolves to its length once the kernel has it. */
  sendFile(path: PathLike, options?: SendFileOptions): Promise<number>;
}

interface Piece {
  chunk: unknown;
  encoding: BufferEncoding;
}

interface QueuedFile {
  path: PathLike;
  options: SendFileOptions;
  resolve(length: number): void;
  reject(error: Error): void;
}

/** Tells a file's sender how it went. */
type Settle = () => void;

type Stream = Duplex & {
  writableBuffer?: Piece[];
  resetAndDestroy?(): void;
  writeFileRange?: FileSink['sendNatively'];
  encrypted?: boolean;
};

const queuedFiles = new WeakMap<object, QueuedFile>();
const senders = new WeakMap<object, FileSender>();

const fileOf = ({ chunk }: { chunk: unknown }): QueuedFile | undefined =>
  queuedFiles.get(chunk as object);
const closedError = (): Error => withCode(new Error('Socket is closed'), 'ERR_SOCKET_CLOSED');

class FileSender {
  /** Whether a file, or a write before one, is on its way. */
  busy = false;
  readonly #stream: Stream;
  readonly #writev: (pieces: Piece[], sent: Sent) => void;
  readonly #replaced: Pick<Duplex, '_write' | '_writev'>;
  /** Of the batch under way. */
  #sent: Sent | undefined;
  #abandoned = false;

  constructor(stream: Stream) {
    this.#stream = stream;
    this.#writev = (stream as Required<Duplex>)._writev.bind(stream);
    // eslint-disable-next-line @typescript-eslint/unbound-method -- They are only put back.
    this.#replaced = { _write: stream._write, _writev: stream._writev };
    stream._write = (chunk, encoding, sent) => this.#take([{ chunk, encoding }], sent);
    stream._writev = (pieces, sent) => this.#take(pieces, sent);
  }

  /** Fails the batch under way, and never touches the stream again. */
  abandon(): void {
    this.#abandoned = true;
    Object.assign(this.#stream, this.#replaced);
    this.#sent?.(this.#stream.errored ?? closedError());
  }

  get #closed(): boolean {
    return this.#abandoned || this.#stream.destroyed;
  }

  #take(pieces: Piece[], sent: Sent): void {
    if (!pieces.some(fileOf)) return this.#writev(pieces, sent);
    this.busy = true;
    this.#sent = sent;
    const finish = (error?: Error, settle?: Settle): void => {
      if (this.#abandoned) return;
      this.busy = false;
      this.#sent = undefined;
      settle?.();
      sent(error);
    };
    // Outside the promise, so that what a listener throws is an uncaught exception as usual.
    this.#sendAll(pieces).then(
      (settle) => process.nextTick(finish, undefined, settle),
      (error: Error) => process.nextTick(finish, error),
    );
  }

  /**
   * A file's promise settles only once it holds no write back: whoever awaits it may destroy the
   * socket or exit at once. If a file is the last piece, that is left to the caller.
   */
  async #sendAll(pieces: Piece[]): Promise<Settle | undefined> {
    let from = 0;
    let settle: Settle | undefined;
    for (const [at, piece] of pieces.entries()) {
      const file = fileOf(piece);
      if (file === undefined) continue;
      settle?.();
      await this.#writeAll(pieces.slice(from, at));
      from = at + 1;
      settle = await this.#sendFile(file, from < pieces.length);
    }
    if (from === pieces.length) return settle;
    this.busy = false;
    settle?.();
    await this.#writeAll(pieces.slice(from));
    return undefined;
  }

  #writeAll(pieces: Piece[]): Promise<void> {
    return new Promise((resolve, reject) => {
      if (pieces.length === 0) return resolve();
      this.#whileOpen(
        (sent) => this.#writev(pieces, sent),
        (error) => (error ? reject(error) : resolve()),
      );
    });
  }

  /** Node's sockets may report a write as done, or not at all, once they are destroyed. */
  #whileOpen(start: (sent: Sent) => void, sent: Sent): void {
    const stream = this.#stream;
    const finish: Sent = (error) => {
      stream.off('close', onClose);
      sent(this.#closed ? (stream.errored ?? error ?? closedError()) : error);
    };
    const onClose = (): void => finish();
    if (this.#closed) return finish();
    stream.once('close', onClose);
    start(finish);
  }

  async #sendFile(file: QueuedFile, moreInBatch: boolean): Promise<Settle> {
    const stream = this.#stream;
    let range: FileRange;
    try {
      range = await FileRange.open(file.path, file.options);
    } catch (error) {
      // What follows would reach the peer as if the file had been empty.
      if (moreInBatch || stream.writableBuffer?.length || stream.writableEnded)
        throw this.#cutOff(error);
      return () => file.reject(error as Error);
    }
    const sink: FileSink = {
      write: (chunk, sent) =>
        this.#whileOpen(
          (done) => this.#writev([{ chunk, encoding: 'buffer' as never }], done),
          sent,
        ),
    };
    if (stream.writeFileRange && !stream.encrypted) {
      sink.sendNatively = (fd, offset, length, sent) =>
        this.#whileOpen((done) => stream.writeFileRange?.(fd, offset, length, done), sent);
    }
    try {
      const length = await range.sendTo(sink);
      return () => file.resolve(length);
    } catch (error) {
      throw this.#cutOff(error);
    } finally {
      range.close();
    }
  }

  /** With a reset where there can be one, so that the peer cannot take a part for the whole. */
  #cutOff(error: unknown): Error {
    const stream = this.#stream;
    if (this.#closed) return error as Error;
    // resetAndDestroy() has no way to pass an error on.
    const destroy = stream.destroy.bind(stream);
    stream.destroy = () => destroy(error as Error);
    try {
      stream.resetAndDestroy?.();
    } catch {
      // A TLS or Unix socket.
    } finally {
      Reflect.deleteProperty(stream, 'destroy');
    }
    stream.destroy(error as Error);
    return error as Error;
  }
}

export function sendFile(this: Duplex, path: PathLike, given?: SendFileOptions): Promise<number> {
  return new Promise((resolve, reject) => {
    const options = toRangeOptions(given);
    if (!senders.has(this)) senders.set(this, new FileSender(this));
    const standIn = Buffer.alloc(1);
    queuedFiles.set(standIn, { path, options, resolve, reject });
    this.write(standIn, (error) => error && reject(this.errored ?? error));
  });
}

/** For a destroyed stream that is about to connect again: no file may reach the new peer. */
export function abandonFiles(stream: Duplex): void {
  senders.get(stream)?.abandon();
  senders.delete(stream);
}

/** Gives one of Node's own sockets a `sendFile` that streams. */
export function giveSendFile<T extends Duplex>(socket: T): T & SendsFiles {
  const property = { value: sendFile, writable: true, configurable: true };
  return Object.defineProperty(socket, 'sendFile', property) as T & SendsFiles;
}

/** Whether a file has yet to leave the stream, so that only the stream itself can finish its writes. */
export function holdsFile(stream: Stream): boolean {
  const sender = senders.get(stream);
  return sender !== undefined && (sender.busy || (stream.writableBuffer ?? []).some(fileOf));
}

/** Those of a stream's queued writes that can be sent out of turn without overtaking a file. */
export function aheadOfFiles<T extends { chunk: unknown }>(stream: Duplex, queued: T[]): T[] {
  const sender = senders.get(stream);
  if (sender === undefined) return queued;
  const firstFile = sender.busy ? 0 : queued.findIndex(fileOf);
  return firstFile < 0 ? queued : queued.slice(0, firstFile);
}
