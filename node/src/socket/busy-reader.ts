// idleTimeoutMs is for a silent peer, and must spare a connection whose program is behind.

import type { Readable } from 'node:stream';

type HttpSocket = Readable & { _httpMessage?: { req?: Readable } | null };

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

function readAndNote(this: Readable, size?: number): unknown {
  const { read } = Object.getPrototypeOf(this) as { read: (size?: number) => unknown };
  return noteRead(this, size, read.call(this, size));
}

/** For one of Node's own sockets, which may be a layer over `transport`. */
export function watchReads(socket: Readable, transport?: Readable): void {
  socket.read = readAndNote;
  if (transport) layers.set(transport, socket);
}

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
  const request = stream._httpMessage?.req;
  return isBehind(stream) || (request !== undefined && isBehind(request));
}
