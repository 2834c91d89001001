// idleTimeoutMs is for a silent peer, and must spare a connection whose program is behind.

import type { Readable } from 'node:stream';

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

/** Whether the program has paused a connection, or has yet to come back for what is waiting. */
export function readerIsBusy(connection: Readable): boolean {
  const stream = layers.get(connection) ?? connection;
  if (stream.readableFlowing !== false) return false;
  // Such a listener, as in `for await`, makes a stream count as paused even while it waits.
  if (stream.listenerCount('readable') === 0) return true;
  return stream.readableLength > 0 && stream.readableLength !== starved.get(stream);
}
