// The steps that node:http's server takes a response and its request through. Each leaves the state
// that Node's leaves, and skips only work that nothing could notice.

import { Buffer } from 'node:buffer'; // The global is a getter.
import diagnostics from 'node:diagnostics_channel';
import { EventEmitter } from 'node:events';
import http from 'node:http';

import { symbolOf } from '../base/reflection';
import { LONGEST_COPY } from '../loop/channel';
import { hasReader } from '../net/request-bodies';
import { BareObject, inherited, nodesOwn, type Request, type Response } from './node-internals';
import type { HttpSocket } from './socket';

type WithSymbols<Value> = Record<symbol, Value>;

const sample = new http.OutgoingMessage();
const NEEDS_DRAIN = symbolOf(sample, 'kNeedDrain') as symbol;
// These three are Node 26's.
const WRITABLE_FINISHED = symbolOf(sample, 'kWritableFinished');
const END_CALLBACKS = symbolOf(sample, 'kEndCallbacks');
const DETACH_SIGNAL = symbolOf(http.IncomingMessage.prototype, 'kDetachAbortSignal');

const { prototype } = http.ServerResponse;
const END = nodesOwn(prototype, 'end', 'ERR_STREAM_WRITE_AFTER_END');
const SEND = nodesOwn(prototype, '_send', '_headerSent');
const WRITE_RAW = nodesOwn(prototype, '_writeRaw', '_onPendingData');
const ASSIGN_SOCKET = nodesOwn(prototype, 'assignSocket', 'onServerResponseClose');
const DETACH_SOCKET = nodesOwn(prototype, 'detachSocket', 'onServerResponseClose');
const { emit: EMIT, on: ON } = EventEmitter.prototype as Record<'emit' | 'on', unknown>;

/** With a usual head, that is one copy. */
const LONGEST_BODY = LONGEST_COPY - 2048;

const finishes = diagnostics.channel('http.server.response.finish');

/** Node's own two only add a listener for the socket's close, which the connection has already. */
function hasPlainSocketMethods(response: Response): boolean {
  const methods = response as Record<'assignSocket' | 'detachSocket', unknown>;
  return methods.assignSocket === ASSIGN_SOCKET && methods.detachSocket === DETACH_SOCKET;
}

export function assignSocket(response: Response, socket: HttpSocket): void {
  if (!hasPlainSocketMethods(response)) return response.assignSocket(socket);
  socket.engineResponse = response;
  response.socket = socket;
  if (response._eventsCount === 0 && (response as { emit: unknown }).emit === EMIT) return; // It is new.
  response.emit('socket', socket);
  response._flush();
}

export function detachSocket(response: Response, socket: HttpSocket): void {
  if (!hasPlainSocketMethods(response)) return response.detachSocket(socket);
  socket.engineResponse = response.socket = null;
}

/** A new response's listeners are in a dictionary, which is slow to add to and to look at. */
export function listenForFinish(response: Response, listener: () => void): void {
  if (response._eventsCount !== 0 || (response as { on: unknown }).on !== ON) {
    response.on('finish', listener);
  } else {
    response._events = new BareObject();
    response._events.finish = listener;
    response._eventsCount = 1;
  }
}

/** What takes a short response in one go. */
export interface WholeResponseSink {
  takesWholeResponse(): boolean;
  writeWholeResponse(head: string, body: string | Uint8Array): void;
}

/** The methods through which a response's bytes would reach that sink. */
type WritePath = Pick<Response, '_send' | '_writeRaw'>;
const NODE_PATH: WritePath = { _send: SEND, _writeRaw: WRITE_RAW };

function mayEndInOneWrite(response: Response, socket: WholeResponseSink): boolean {
  return (
    !(response.finished || response.destroyed || response._headerSent) &&
    !(response.chunkedEncoding || response.strictContentLength) &&
    response._hasBody &&
    response.outputSize === 0 &&
    socket.takesWholeResponse()
  );
}

/** Does what end(body) does, short of _finish(), for a short response that has sent nothing yet. */
export function endInOneWrite(
  response: Response,
  socket: WholeResponseSink,
  given: unknown,
  path = NODE_PATH,
): boolean {
  const body = given ?? '';
  if (typeof body !== 'string' && !(body instanceof Uint8Array)) return false;
  const plain =
    response._send === path._send &&
    response._writeRaw === path._writeRaw &&
    inherited(response).end === END;
  if (!plain || body.length > LONGEST_BODY || !mayEndInOneWrite(response, socket)) return false;
  if (!response._header) {
    response._contentLength = typeof body === 'string' ? Buffer.byteLength(body) : body.length;
    response._implicitHeader();
    // That was the program's writeHead(), which may have done anything.
    if (!response._header || !mayEndInOneWrite(response, socket)) return false;
  }
  socket.writeWholeResponse(response._header, body);
  response._headerSent = response.finished = true;
  return true;
}

/** Whether anything but the connection would hear of its `finish` and `close`. */
export function isObserved(response: Response): boolean {
  return (
    response._eventsCount !== 1 ||
    typeof response._events.finish !== 'function' ||
    (response as { emit: unknown }).emit !== EMIT ||
    finishes.hasSubscribers ||
    (END_CALLBACKS !== undefined &&
      (response as unknown as WithSymbols<unknown>)[END_CALLBACKS] !== null)
  );
}

function markFinished(response: Response): void {
  if (WRITABLE_FINISHED) (response as unknown as WithSymbols<boolean>)[WRITABLE_FINISHED] = true;
}

export function finishUnobserved(response: Response): void {
  markFinished(response);
  response.destroyed = response._closed = true;
}

export function emitFinish(response: Response): void {
  markFinished(response);
  if (END_CALLBACKS !== undefined) {
    const hidden = response as unknown as WithSymbols<((error: null) => void)[] | null>;
    const callbacks = hidden[END_CALLBACKS] ?? [];
    hidden[END_CALLBACKS] = null;
    for (const callback of callbacks) callback(null);
  }
  response.emit('finish');
}

export function emitClose(response: Response): void {
  if (response._closed) return;
  response.destroyed = response._closed = true;
  response.emit('close');
}

export function emitDrain(response: Response): void {
  const hidden = response as unknown as WithSymbols<boolean>;
  // It may have corked more since.
  if (response.finished || !hidden[NEEDS_DRAIN] || response.writableLength > 0) return;
  hidden[NEEDS_DRAIN] = false;
  response.emit('drain');
}

const isUntouched = (request: Request): boolean =>
  request._eventsCount === 0 &&
  !request._consuming &&
  request.readableFlowing === null &&
  (request as { emit: unknown }).emit === EMIT;

/** All of its body has come. */
export function completeRequest(request: Request): void {
  // Without a reader, push(null) would only spend a tick on finding that out.
  if (isUntouched(request)) request._readableState.ended = true;
  else request.push(null);
}

/** Its response has finished: a body that nobody has begun to read is dropped. */
export function releaseRequest(
  request: Request,
  response: Response,
  socket: Pick<HttpSocket, 'server'>,
): void {
  if (finishes.hasSubscribers)
    finishes.publish({ request, response, socket, server: socket.server });
  if (DETACH_SIGNAL) (request as unknown as WithSymbols<() => void>)[DETACH_SIGNAL]();
  if (
    request.complete &&
    request.readableLength === 0 &&
    isUntouched(request) &&
    !isObserved(response)
  ) {
    const state = request._readableState;
    request._dumped = state.endEmitted = state.destroyed = state.closed = state.closeEmitted = true;
  } else if (!request._consuming && !hasReader(request)) {
    request._dump();
  }
}
