// When a response finishes, node:http drops its request's body unless _read() was ever called. On
// its own sockets a reader starts between two chunks. Here the whole body can be in the stream by
// then, so that _read() is never needed, and a slow reader would lose the rest.

import type { Readable } from 'node:stream';

const resumed = Symbol('resumed');
const response = Symbol('response');

type Body = Readable & { [resumed]?: boolean };

interface Request extends Body {
  _dump(): void;
}

interface HttpSocket {
  [response]?: { req?: Request } | null;
}

/** Whether the program has begun to read a request's body, or is about to. */
export function hasReader(request: Body): boolean {
  return (
    request.readableDidRead || request[resumed] === true || request.listenerCount('readable') > 0
  );
}

/** A reader that pauses before its first chunk has still begun. One that pauses first has not. */
export function noteResumed(request: Body): void {
  request[resumed] = true;
}

function resumeAndNote(this: Request): Request {
  noteResumed(this);
  return (Object.getPrototypeOf(this) as Request).resume.call(this);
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
    const request = assigned?.req;
    if (!request) return;
    request._dump = dumpUnlessRead;
    request.resume = resumeAndNote;
    // A pipelined request's handler has run already.
    if (request.listenerCount('data') > 0) noteResumed(request);
  },
};

/** node:http gives a socket each response in turn, whichever server it was handed to. */
export function keepBodiesForReaders(socketOrPrototype: object): void {
  Object.defineProperty(socketOrPrototype, '_httpMessage', CURRENT_RESPONSE);
}
