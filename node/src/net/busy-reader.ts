// Timeouts are for a silent peer, and must spare a connection whose program is behind.

import type net from 'node:net';
import type { Readable } from 'node:stream';

import { LONGEST_TIMER_MS } from '../base/arguments';

const enum LastRead {
  FoundNothing,
  /** Until isStillRead() has seen it. */
  Took,
}

const lastRead = Symbol('lastRead');

type Watched = Readable & { [lastRead]?: LastRead };

/** node:http's parser keeps the newest request until its body has been read. */
export type HttpSocket = Readable & {
  parser?: { incoming?: (Readable & { complete: boolean }) | null } | null;
};

/** The TLS socket that reads from a connection. */
const layers = new WeakMap<Readable, Readable>();
/** Streams whose last read(size) found too little. Their unread bytes wait for the peer. */
const starved = new WeakMap<Readable, number>();

/** Passes on `chunk`, which is what `stream.read(size)` gave. */
export function noteRead<Chunk>(stream: Readable, size: number | undefined, chunk: Chunk): Chunk {
  if (!size) return chunk;
  if (chunk === null) starved.set(stream, stream.readableLength);
  else starved.delete(stream);
  return chunk;
}

/** The same for a request, of which more is asked. */
export function noteBodyRead<Chunk>(body: Watched, size: number | undefined, chunk: Chunk): Chunk {
  if (chunk === null) body[lastRead] ??= LastRead.FoundNothing;
  else body[lastRead] = LastRead.Took;
  return noteRead(body, size, chunk);
}

function readAndNote(this: Readable, size?: number): unknown {
  let from: { read: (size?: number) => unknown } = Object.getPrototypeOf(this) as Readable;
  while (from.read === readAndNote) from = Object.getPrototypeOf(from) as Readable;
  return noteBodyRead(this, size, from.read.call(this, size));
}

/** For one of Node's own streams, which may be a layer over `transport`. */
export function watchReads(stream: Readable, transport?: Readable): void {
  stream.read = readAndNote;
  if (transport) layers.set(transport, stream);
}

export const hasCalledRead = (body: Watched): boolean => body[lastRead] !== undefined;

function isBehind(stream: Readable): boolean {
  if (stream.readableFlowing === true || stream.readableEnded) return false;
  // A listener for 'readable', as in `for await`, makes a stream count as paused even while it waits.
  if (stream.listenerCount('readable') === 0) {
    if (stream.readableFlowing === false) return true;
    if (!stream.readableDidRead) return false;
  }
  return stream.readableLength > 0 && stream.readableLength !== starved.get(stream);
}

/** Whether the program has paused a connection or its request, or has yet to come back for bytes. */
export function readerIsBusy(connection: Readable): boolean {
  const stream: HttpSocket = layers.get(connection) ?? connection;
  const request = stream.parser?.incoming;
  return isBehind(stream) || (!!request && isBehind(request));
}

/** Whether its reader has read since the last call, or is a pipe or an iteration that is behind. */
export function isStillRead(body: Watched): boolean {
  const took = body[lastRead] === LastRead.Took;
  if (took) body[lastRead] = LastRead.FoundNothing;
  const { pipes } = Reflect.get(body, '_readableState') as { pipes: unknown[] };
  return took || (isBehind(body) && (pipes.length > 0 || body.listenerCount('readable') > 0));
}

/** idleTimeoutMs, for one of Node's own sockets. */
export function closeWhenIdle(socket: net.Socket, idleMs: number, onClosing?: () => void): void {
  const ms = Math.min(idleMs, LONGEST_TIMER_MS);
  watchReads(socket);
  const traffic = (): number => socket.bytesRead + socket.bytesWritten;
  const closeIfStill = (before: number): void => {
    // The program may have set a timeout of its own.
    if (socket.destroyed || socket.timeout !== ms) return;
    const writer = (layers.get(socket) ?? socket) as net.Socket;
    if (traffic() !== before || writer.writableLength > 0 || readerIsBusy(socket)) {
      return void socket.setTimeout(ms);
    }
    onClosing?.();
    socket.destroy();
  };
  // Timers run before reads, so what came while the program was busy has yet to show.
  socket.setTimeout(ms).on('timeout', () => setImmediate(closeIfStill, traffic()));
}
