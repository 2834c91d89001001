import type { PathLike } from 'node:fs';
import { OutgoingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

import { writeAfterDestroy, writeAfterEnd } from '../base/errors';
import {
  FileRange,
  type FileSink,
  type SendFileOptions,
  type Sent,
  toRangeOptions,
} from '../net/file-range';
import { HttpSocket } from './socket';

/** What the handlers of createHttpServer() get. */
export interface FileResponse extends ServerResponse {
  /** Sends a file as the rest of the body, and ends the response. Resolves to the bytes sent. */
  sendFile(path: PathLike, options?: SendFileOptions): Promise<number>;
}

type Response = ServerResponse & { _hasBody?: boolean };

const sending = new WeakSet<object>();

/** Whether a response's file cannot be sent without further turns of the event loop. */
export const strandsFile = (response: object): boolean => sending.has(response);

/** Treats the response as ended, so that no write overtakes the file. Returns how to undo that. */
function seal(response: Response): () => void {
  const earlier = ['write', 'end'].map(
    (name) => [name, Object.getOwnPropertyDescriptor(response, name)] as const,
  );
  const callbackIn = (list: unknown[]): Sent | undefined =>
    list.find((each): each is Sent => typeof each === 'function');
  const write = (...list: unknown[]): boolean => {
    process.nextTick(() => {
      const error = writeAfterEnd();
      callbackIn(list)?.(error);
      if (!response.destroyed) response.emit('error', error);
    });
    return false;
  };
  const end = (...list: unknown[]): Response => {
    const callback = callbackIn(list);
    if (list[0] && list[0] !== callback) write(...list);
    else if (callback) response.once('finish', callback);
    return response;
  };
  sending.add(Object.assign(response, { write, end }));
  return () => {
    sending.delete(response);
    for (const [name, descriptor] of earlier) {
      if (descriptor) Object.defineProperty(response, name, descriptor);
      else Reflect.deleteProperty(response, name);
    }
  };
}

/** One lasting listener: pipelined responses share a socket, and node:http2's has no off(). */
const closeWaiters = new WeakMap<object, Set<() => void>>();

function waitersOf(socket: Socket): Set<() => void> {
  const known = closeWaiters.get(socket);
  if (known !== undefined) return known;
  const waiters = new Set<() => void>();
  closeWaiters.set(socket, waiters);
  const wake = (): void => waiters.forEach((waiter) => waiter());
  socket.once('close', wake);
  // In Node 20, a node:http2 stream that is reset during a write says only this.
  socket.once('aborted', wake);
  return waiters;
}

/** Node drops the callback of a write to a response whose socket has gone. */
function whileOpen(response: Response, start: (sent: Sent) => void, sent: Sent): void {
  const { socket } = response.req;
  if (response.destroyed || socket.destroyed) return sent(writeAfterDestroy());
  const onClose = (): void => sent(writeAfterDestroy());
  const waiters = waitersOf(socket).add(onClose);
  start((error) => {
    waiters.delete(onClose);
    sent(error);
  });
}

function sinkFor(response: Response): FileSink {
  const write = response.write.bind(response);
  const sink: FileSink = {
    // HTTP servers have noDelay by default.
    sendsShortWrites: true,
    // Not by its callback, which middleware may drop.
    write: (chunk, sent) =>
      whileOpen(response, (done) => (write(chunk) ? done() : onNextDrain(response, done)), sent),
  };
  // Middleware that has replaced write(), as for compression, has to see the bytes. And it is
  // write() that holds a body to its declared length.
  const { socket } = response.req;
  const plain = response.write === OutgoingMessage.prototype.write && !response.strictContentLength;
  if (!plain || !(socket instanceof HttpSocket) || socket.ringChannel?.layer) return sink;

  sink.sendNatively = (fd, offset, length, sent) => {
    const sendNow = (done: Sent): void =>
      socket.writeRange(fd, offset, length, response.chunkedEncoding, done);
    // An empty write sends the head, and calls back when it is this response's turn.
    const start = (done: Sent): unknown =>
      write('', (error) => (error ? done(error) : sendNow(done)));
    whileOpen(response, start, sent);
  };
  return sink;
}

/** One lasting listener, since middleware may redirect on() and not its removal. */
const drainWaiters = new WeakMap<object, (() => void) | undefined>();

function onNextDrain(response: Response, waiter: () => void): void {
  if (!drainWaiters.has(response)) {
    response.on('drain', () => {
      const waiting = drainWaiters.get(response);
      drainWaiters.set(response, undefined);
      waiting?.();
    });
  }
  drainWaiters.set(response, waiter);
}

function declareLength(response: Response, length: number | undefined): void {
  const framed = response.hasHeader('content-length') || response.hasHeader('transfer-encoding');
  const forbidden = response.statusCode === 204 || response.statusCode === 304;
  if (length === undefined || response.headersSent || framed || forbidden) return;
  response.setHeader('Content-Length', length);
}

export async function sendFile(
  this: ServerResponse,
  path: PathLike,
  given?: SendFileOptions,
): Promise<number> {
  const options = toRangeOptions(given);
  return sendRange(this, () => FileRange.open(path, options));
}

/** Sends a range as the rest of the body, closes it, and ends the response. */
export async function sendRange(
  response: Response,
  open: () => Promise<FileRange>,
): Promise<number> {
  if (response.writableEnded || sending.has(response)) throw writeAfterEnd();
  const sink = sinkFor(response);
  const unseal = seal(response);
  let range: FileRange | undefined;
  let length = 0;
  try {
    range = await open();
    if (response.destroyed) throw writeAfterDestroy();
    declareLength(response, range.length);
    const bodiless = response._hasBody === false || [204, 304].includes(response.statusCode);
    if (!bodiless) length = await range.sendTo(sink);
  } catch (error) {
    // While nothing is sent, the handler can still answer with an error of its own.
    if (range !== undefined || response.headersSent) response.destroy();
    throw error;
  } finally {
    unseal();
    range?.close();
  }
  try {
    response.end();
  } catch (error) {
    // The body is shorter than declared, so the client would wait for the rest.
    response.destroy();
    throw error;
  }
  return length;
}
