// When a response finishes, node:http drops its request's body unless _read() was ever called, and
// starts the keep-alive timeout. On its own sockets a reader starts between two chunks, and is never
// far behind the socket. Here much more of the body can be in the stream at once, so that a slow
// reader would lose the rest either way.

import type { Readable } from 'node:stream';

import { hasCalledRead, type HttpSocket, isStillRead, watchReads } from './busy-reader';

interface Request extends Readable {
  _dump(): void;
}

const response = Symbol('response');

type ServerSocket = HttpSocket & { [response]?: { req?: Request } | null; _httpMessage?: unknown };

/** Whether the program has begun to read a request's body, or is about to. */
export function hasReader(request: Readable): boolean {
  return (
    request.readableDidRead ||
    request.readableFlowing === true ||
    request.listenerCount('readable') > 0 ||
    // One that paused before it listened has not called read(), and Node drops its body.
    (hasCalledRead(request) && request.listenerCount('data') > 0)
  );
}

function dumpUnlessRead(this: Request): void {
  if (!hasReader(this)) (Object.getPrototypeOf(this) as Request)._dump.call(this);
}

const CURRENT_RESPONSE: PropertyDescriptor & ThisType<ServerSocket> = {
  configurable: true,
  get() {
    return this[response];
  },
  set(assigned: ServerSocket[typeof response]) {
    this[response] = assigned;
    const request = assigned?.req;
    if (!request) return;
    request._dump = dumpUnlessRead;
    watchReads(request);
  },
};

/** node:http gives a socket each response in turn, whichever server it was handed to. */
export function keepBodiesForReaders(socketOrPrototype: object): void {
  Object.defineProperty(socketOrPrototype, '_httpMessage', CURRENT_RESPONSE);
}

/** Whether a timeout would cut off an answered upload. The server's requestTimeout still bounds it. */
export function readsAnsweredUpload(socket: ServerSocket): boolean {
  const request = socket.parser?.incoming;
  return !socket._httpMessage && !!request && !request.complete && isStillRead(request);
}
