// When a response finishes, node:http drops its request's body unless _read() was ever called. On
// its own sockets a reader starts between two chunks. Here the whole body can be in the stream by
// then, so that _read() is never needed, and a slow reader would lose the rest.

import type { Readable } from 'node:stream';

interface Request extends Readable {
  _dump(): void;
}

const response = Symbol('response');

interface HttpSocket {
  [response]?: { req?: Request } | null;
}

/** Whether the program has begun to read a request's body, or is about to. */
export function hasReader(request: Readable): boolean {
  return (
    request.readableDidRead ||
    request.readableFlowing === true ||
    request.listenerCount('data') > 0 ||
    request.listenerCount('readable') > 0
  );
}

function dumpUnlessRead(this: Request): void {
  if (!hasReader(this)) (Object.getPrototypeOf(this) as Request)._dump.call(this);
}

const CURRENT_RESPONSE: PropertyDescriptor & ThisType<HttpSocket> = {
  configurable: true,
  get() {
    return this[response];
  },
  set(assigned: HttpSocket[typeof response]) {
    this[response] = assigned;
    if (assigned?.req) assigned.req._dump = dumpUnlessRead;
  },
};

/** node:http gives a socket each response in turn, whichever server it was handed to. */
export function keepBodiesForReaders(socketOrPrototype: object): void {
  Object.defineProperty(socketOrPrototype, '_httpMessage', CURRENT_RESPONSE);
}
