import { AsyncResource } from 'node:async_hooks';

import { Http2Part, Http2Step } from '../../loop/protocol';
import { isStillRead } from '../../net/busy-reader';
import { InactivityTimer } from '../../net/inactivity-timer';
import { type Concluder, concludeLater } from '../conclusions';
import {
  emitClose,
  emitDrain,
  emitFinish,
  endInOneWrite,
  finishUnobserved,
  isObserved,
  releaseRequest,
  type WholeResponseSink,
} from '../lifecycle';
import type { NodeHttpServer, Request, Response } from '../node-internals';
import type { Callback } from '../receipts';
import { abortError } from '../response-queue';
import type { HttpSocket } from '../socket';
import { fieldsTooLong } from './errors';
import { Inflow } from './inflow';
import { Outflow } from './outflow';
import { attachResponse, type ResponseSink, WRITE_PATH } from './response-methods';
import { SecureStreamSocket, type StreamControl, StreamSocket } from './stream-socket';
import { type Chunk, LONGEST_FIELDS, type Wire } from './wire';

/** What a stream needs of its connection. */
export interface StreamHost {
  readonly socket: HttpSocket;
  readonly server: NodeHttpServer;
  readonly wire: Wire;
  readonly isSecure: boolean;
  readonly keepAliveMs: number;
  /** Asks for the stream's events. */
  track(stream: Http2Stream): void;
  untrack(stream: Http2Stream): void;
}

const SAYS_CLOSE = /^connection:.*\bclose\b/im;
/** How long a whole body waits for its reader before its socket closes, without keepAliveTimeout. */
const UNREAD_BODY_MS = 5000;

/** Of the response. */
const enum Stage {
  Open,
  /** Node's end() is running. */
  Ending,
  Ended,
  Finished,
}

/** One request and its response, from the head's arrival until both are done, and their context. */
export class Http2Stream
  extends AsyncResource
  implements Concluder, ResponseSink, StreamControl, WholeResponseSink
{
  readonly socket: StreamSocket;
  isDestroyed = false;
  isTracked = false;

  readonly #host: StreamHost;
  // Both need the socket first.
  #request!: Request;
  #response!: Response;
  #stage = Stage.Open;
  /** While a body is arriving. */
  #inflow: Inflow | undefined;
  #outflow: Outflow | undefined;
  #timer: InactivityTimer | undefined;
  /** For a request that outlasts its response. */
  #readerTimer: InactivityTimer | undefined;
  #owesDrain = false;

  constructor(
    host: StreamHost,
    readonly id: number,
  ) {
    super('FERRINGS_HTTP2_STREAM');
    this.#host = host;
    this.socket = host.isSecure ? new SecureStreamSocket(this) : new StreamSocket(this);
  }

  open(request: Request, response: Response, hasBody: boolean): void {
    this.#request = request;
    this.#response = this.socket._httpMessage = response;
    if (hasBody) this.#inflow = new Inflow(this.#host.wire, this.id, request);
    response.socket = this.socket as never;
    attachResponse(response, this);
    const { timeout } = this.#host.socket;
    if (timeout) this.socket.setTimeout(timeout);
  }

  get connectionSocket(): HttpSocket {
    return this.#host.socket;
  }

  get hasEnded(): boolean {
    return this.#stage >= Stage.Ended;
  }

  /** Most responses end at once and unobserved, and need no event. */
  get awaitsEvents(): boolean {
    if (this.isDestroyed) return false;
    if (this.#inflow !== undefined || !this.hasEnded) return true;
    return this.#outflow !== undefined && this.#stage !== Stage.Finished;
  }

  // ---- The request ----

  onBody(chunk: Buffer): void {
    this.#timer?.restart();
    this.#readerTimer?.restart();
    this.#inflow?.add(chunk);
  }

  onBodyEnd(trailers: string): void {
    const inflow = this.#inflow;
    this.#inflow = undefined;
    try {
      inflow?.end(trailers);
    } finally {
      this.#leaveIfDone();
    }
  }

  pauseBody(): void {
    this.#inflow?.pause();
  }

  resumeBody(): void {
    this.#inflow?.resume();
  }

  // ---- A response in one go ----

  endAtOnce(body: unknown): boolean {
    const response = this.#response;
    if (!endInOneWrite(response, this, body, WRITE_PATH)) return false;
    this.#stage = Stage.Ended;
    this.#host.wire.channel.loop.push();
    concludeLater(this, response);
    response._finish();
    return true;
  }

  takesWholeResponse(): boolean {
    const { _header: head, _trailer: trailers } = this.#response;
    return (
      this.#outflow === undefined &&
      this.#stage === Stage.Open &&
      !this.isDestroyed &&
      trailers === '' &&
      (head === null || head.length <= LONGEST_FIELDS)
    );
  }

  writeWholeResponse(head: string, body: Chunk): void {
    const { wire } = this.#host;
    wire.write(this.id, body.length > 0 ? Http2Part.Head : Http2Part.WholeHead, head, 'latin1');
    if (body.length > 0) wire.write(this.id, Http2Part.LastBody, body);
  }

  finishIfUnobserved(response: Response): boolean {
    if (this.isDestroyed) return true;
    if (isObserved(response)) return false;
    this.#host.socket.finishedEarly = true;
    this.#release(false);
    finishUnobserved(response);
    return true;
  }

  conclude(response: Response): void {
    if (this.finishIfUnobserved(response)) return;
    const outflow = this.#output();
    this.#host.track(this);
    outflow.end();
    outflow.afterFlush((error) => error || emitFinish(response));
    outflow.flush();
  }

  // ---- A response in steps ----

  #output(): Outflow {
    return (this.#outflow ??= new Outflow(this.#host.wire, this.id, this.destroy.bind(this)));
  }

  /** Never zero inside Node's end(), which would then finish without waiting for us. */
  get unsentBytes(): number {
    return (this.#outflow?.unconfirmedBytes ?? 0) + Number(this.#stage === Stage.Ending);
  }

  #fits(fields: string): boolean {
    if (fields.length > LONGEST_FIELDS) this.destroy(fieldsTooLong());
    return !this.isDestroyed;
  }

  writeInterim(head: string, callback: unknown): boolean {
    if (this.hasEnded || !this.#fits(head)) return false;
    this.#output().writeHead(Http2Part.Interim, head);
    return this.#afterWrite(typeof callback === 'function' ? (callback as Callback) : undefined);
  }

  write(head: string | null, data: Chunk, encoding?: BufferEncoding, callback?: Callback): boolean {
    if (this.hasEnded || !this.#fits(head ?? '')) return false;
    const outflow = this.#output();
    if (head !== null) outflow.writeHead(Http2Part.Head, head);
    outflow.writeBody(data, encoding);
    return this.#afterWrite(callback);
  }

  #afterWrite(callback: Callback | undefined): boolean {
    if (callback) this.#output().afterFlush(callback);
    this.#timer?.restart();
    const { socket } = this;
    if (socket.writableCorked === 0) this.flush();
    const hasRoom = this.unsentBytes === 0 || this.unsentBytes < socket.writableHighWaterMark;
    this.#owesDrain ||= !hasRoom;
    return hasRoom;
  }

  flush(): void {
    if (this.#stage !== Stage.Ending) this.#outflow?.flush();
  }

  beginLastWrites(): void {
    if (this.#stage === Stage.Open) this.#stage = Stage.Ending;
  }

  /** Node's end() may have thrown. */
  endLastWrites(): void {
    if (this.#stage !== Stage.Ending) return;
    this.#stage = Stage.Open;
    if (this.#response.finished) this.#end();
    this.flush();
  }

  #end(): void {
    const { _trailer: trailers } = this.#response;
    this.#stage = Stage.Ended;
    if (this.#fits(trailers)) this.#output().end(trailers);
  }

  onSent(): void {
    this.#timer?.restart();
    this.#outflow?.onSent();
    if (this.isDestroyed) return;
    const drained = this.#owesDrain && this.unsentBytes === 0;
    if (drained) this.#owesDrain = false;
    emitDrain(this.#response);
    if (drained) this.socket.emit('drain');
  }

  /** The response has emitted `finish`. */
  finish(): void {
    if (this.isDestroyed || this.#stage === Stage.Finished || !this.#response.finished) return;
    // The program has called Node's end() past ours.
    if (!this.hasEnded) this.#end();
    this.flush();
    this.#release(true);
    process.nextTick(emitClose, this.#response);
  }

  #release(observed: boolean): void {
    const request = this.#request;
    const response = this.#response;
    this.#stage = Stage.Finished;
    releaseRequest(request, response, this.socket);
    response.socket = this.socket._httpMessage = null;
    if (this.#inflow === undefined) return this.#leaveIfDone(observed);
    const awaits100 = request._dumped && response._expect_continue && !response._sent100;
    if (awaits100 || request.destroyed || SAYS_CLOSE.test(response._header ?? '')) {
      this.#giveUpOnReader();
    } else {
      this.#awaitReader(this.#host.keepAliveMs);
    }
  }

  /** Until the request closes, or for `ms` in which it neither gets nor gives any of its body. */
  #awaitReader(ms: number): void {
    if (this.#readerTimer === undefined) {
      this.#request.once('close', () => this.#giveUpOnReader());
      this.#readerTimer = new InactivityTimer(() => {
        if (isStillRead(this.#request)) this.#readerTimer?.restart();
        else this.#giveUpOnReader();
      });
    }
    this.#readerTimer.set(ms);
  }

  #giveUpOnReader(): void {
    if (this.isDestroyed) return;
    if (this.#inflow === undefined) return this.#closeSocketSoon();
    this.#host.wire.step(this.id, Http2Step.DeclineBody);
    this.#host.wire.channel.loop.push();
  }

  #leaveIfDone(observed = true): void {
    if (this.#stage !== Stage.Finished || this.#inflow !== undefined || this.isDestroyed) return;
    const { socket } = this;
    const request = this.#request;
    this.#timer?.clear();
    this.#host.untrack(this);
    if (!request.destroyed && !request._dumped) {
      // Body parsers take a closed socket for a client that has left.
      this.#awaitReader(this.#host.keepAliveMs || UNREAD_BODY_MS);
    } else if (observed || this.#readerTimer || socket.listenerCount('close') > 0) {
      this.#closeSocketSoon();
    } else {
      this.isDestroyed = socket.closed = socket.writableFinished = true;
    }
  }

  /** Two ticks, so that the response's `close` comes first. */
  #closeSocketSoon(): void {
    this.#readerTimer?.clear();
    process.nextTick(() => process.nextTick(() => this.runInAsyncScope(this.#closeSocket, this)));
  }

  #closeSocket(): void {
    if (this.isDestroyed) return;
    const { socket } = this;
    this.isDestroyed = socket.closed = socket.writableFinished = true;
    socket.emit('close', false);
  }

  // ---- Time ----

  setTimeout(ms: number): void {
    if (this.isDestroyed || (this.#stage === Stage.Finished && !this.#inflow)) return;
    if (ms > 0) this.#timer ??= new InactivityTimer(() => this.#onTimeout());
    this.#timer?.set(ms);
  }

  #onTimeout(): void {
    const { socket } = this;
    const heard = [
      this.#inflow && this.#request.emit('timeout', socket),
      socket._httpMessage?.emit('timeout', socket),
      this.#host.server.emit('timeout', socket),
    ];
    if (!heard.includes(true)) this.destroy(undefined);
    socket.emit('timeout');
  }

  // ---- Closing ----

  /** A response that has finished may be waiting for its window still, and is left to do so. */
  destroy(error: Error | undefined): void {
    if (this.isDestroyed) return;
    const { wire } = this.#host;
    wire.step(this.id, this.#stage === Stage.Finished ? Http2Step.DeclineBody : Http2Step.Reset);
    this.close(error);
    wire.channel.loop.push();
  }

  /** The socket's end(). */
  endSoon(): void {
    if (this.hasEnded || this.isDestroyed) return;
    const outflow = this.#outflow;
    const { _headerSent, _hasBody, _contentLength } = this.#response;
    const isWhole = !_hasBody || Number(_contentLength ?? NaN) === outflow?.bodyBytes;
    if (outflow === undefined || !_headerSent || !isWhole) return this.destroy(undefined);
    this.#end();
    outflow.afterFlush(() => this.destroy(undefined));
    outflow.flush();
  }

  onAbort(error: Error | undefined, answered: boolean): void {
    if (answered) this.#outflow?.confirmAll();
    this.close(error);
  }

  /** The engine has done with the stream. */
  close(error: Error | undefined): void {
    if (this.isDestroyed) return;
    this.isDestroyed = true;
    this.socket.errored = error;
    this.#timer?.clear();
    this.#readerTimer?.clear();
    this.#outflow?.close();
    this.#host.untrack(this);
    process.nextTick(() => this.runInAsyncScope(this.#emitClose, this, error));
  }

  #emitClose(error: Error | undefined): void {
    const { socket } = this;
    const request = this.#request;
    socket.closed = socket._hadError = true;
    this.#outflow?.failCallbacks(error);
    if (error && socket.listenerCount('error') > 0) socket.emit('error', error);
    if (this.#stage !== Stage.Finished || !request.complete) {
      request.destroy(Object.assign(abortError(), error && { cause: error }));
    }
    emitClose(this.#response);
    socket.emit('close', error !== undefined);
  }

  onProcessExit(): void {
    if (this.#response.finished && !this.hasEnded) this.#end();
    this.#outflow?.giveAll();
  }
}
