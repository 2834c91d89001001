import http from 'node:http';

import { type SystemError, withCode, writeAfterDestroy, writeCancelled } from '../base/errors';
import { vanished } from '../loop/backlog';
import type { HttpTraffic } from '../loop/binding';
import type { Channel } from '../loop/channel';
import { type Event, HttpStep } from '../loop/protocol';
import { type AcceptedOptions, Socket } from '../net/socket';
import { narrowed } from './head-bytes';
import type { Request, Response } from './node-internals';
import { type Callback, Receipts } from './receipts';

type Chunk = string | Uint8Array;

/** What reads a socket while the engine has it. */
export interface Reader {
  /** The newest request, until it has been read. */
  incoming: Request | null;
  /** Whether the socket hears of all activity, so that the engine need not be asked. */
  readonly reportsActivity?: boolean;
  /** Whether responses are under way that do not have this socket. */
  readonly hasOpenStreams?: boolean;
  onProtocolEvent(type: Event, at: number): void;
  onBody(chunk: Buffer): void;
  onPeerEnd(): void;
  onHoldChange(): void;
  onProcessExit(): void;
  /** Takes the place of the socket's end, and closes it once its streams are done. */
  endAfterStreams?(): void;
  /** The socket is about to be destroyed. */
  cutOff?(): void;
}

export const encodingRefused = (): Error =>
  withCode(
    new Error('Changing the socket encoding is not allowed per RFC7230 Section 3.'),
    'ERR_HTTP_SOCKET_ENCODING',
  );

const isDetached = (chunk: unknown): boolean =>
  chunk instanceof Uint8Array &&
  chunk.length === 0 &&
  Reflect.get(chunk.buffer, 'detached') === true;

function endedResponse(): Response {
  const response = new http.ServerResponse(new http.IncomingMessage(null as never));
  return response.end() as unknown as Response;
}

/**
 * `req.socket`: one object for a connection's whole life. While the engine reads it, the stream gets
 * input only if the program listens for it. After leaveEngine() it is a Socket like any other.
 * Its names stay clear of those that programs put on their sockets.
 */
export class HttpSocket extends Socket {
  /** As node:http has them. */
  parser: Reader | null = null;
  _paused = false;

  /** @internal The response that has the socket. */
  engineResponse: Response | null = null;
  /** @internal A response has finished without waiting for the kernel, since nothing listened. */
  finishedEarly = false;
  /** @internal Whether the engine waits with its parsing, as it does for the `connection` listeners. */
  engineWaits = true;
  /** @internal Whether the program has called setTimeout() since the last response. */
  hasOwnTimeout = false;
  /** @internal What went ahead of responses' heads, which no Content-Length counts. */
  interimBytes = 0;

  readonly #channel: Channel;
  #reader: Reader | undefined;
  #sharesInput = false;
  #timed = false;
  /** What the stream had counted of the engine's input, when it left the engine. */
  #readTwice = 0;
  /** The callbacks of the writes since beginLastWrites(). */
  #lastWrites: Callback[] | undefined;
  #receipts: Receipts | undefined;
  /** The callback of _final(), while the reader's streams go on. */
  #afterStreams: Callback | undefined;

  /** @internal */
  constructor(options: AcceptedOptions, channel: Channel) {
    super(options, channel);
    this.#channel = channel;
  }

  /** @internal Not `parser`, which a program may have tampered with. */
  get engineReader(): Reader | undefined {
    return this.#reader;
  }

  /** @internal */
  enterEngine(reader: Reader): void {
    this.parser = this.#reader = reader;
    this.#channel.enterEngine();
  }

  /** @internal Returns the input that the engine has not parsed. */
  leaveEngine(): Buffer {
    this.parser = null;
    this.#reader = undefined;
    this.#readTwice = super.bytesRead;
    return this.#channel.leaveEngine();
  }

  /** @internal */
  engineStep(step: HttpStep): void {
    const channel = this.#channel;
    if (!channel.closing) channel.loop.httpStep(channel.index, step);
  }

  /** Shutdown helpers destroy a socket that has none. So it has one for as long as it owes bytes. */
  get _httpMessage(): Response | null {
    if (this.#reader?.hasOpenStreams) return endedResponse();
    if (this.engineResponse !== null || !this.finishedEarly) return this.engineResponse;
    this.finishedEarly = this.#reader !== undefined && !this.destroyed && !this.#channel.send();
    return this.finishedEarly ? endedResponse() : null;
  }

  set _httpMessage(message: Response | null) {
    this.engineResponse = message;
  }

  #traffic(): HttpTraffic {
    return this.#channel.httpTraffic();
  }

  override get bytesRead(): number {
    return this.#traffic().read + (this.#reader ? 0 : super.bytesRead - this.#readTwice);
  }

  override get bytesWritten(): number {
    return #channel in this ? super.bytesWritten + this.#traffic().written : (undefined as never);
  }

  // ---- Reading ----

  /** @internal */
  onProtocolEvent(type: Event, at: number): void {
    if (this.#timed) this.noteActivity();
    this.#reader?.onProtocolEvent(type, at);
  }

  /** @internal */
  override onChannelData(chunk: Buffer): void {
    if (this.#reader === undefined) return super.onChannelData(chunk);
    if (this.#timed) this.noteActivity();
    this.#reader.onBody(chunk);
  }

  /** @internal */
  override onChannelEnd(): void {
    if (this.#reader === undefined) super.onChannelEnd();
    else this.#reader.onPeerEnd();
  }

  /** @internal Input as it arrived, or its end, for a program that reads beside the engine. */
  shareRawInput(chunk: Buffer | null): void {
    if (chunk === null) super.onChannelEnd();
    else if (this.#isListenedTo()) super.onChannelData(chunk);
  }

  #isListenedTo(): boolean {
    return this.listenerCount('data') > 0 || this.listenerCount('readable') > 0;
  }

  /** @internal */
  shareIfListenedTo(): void {
    if (this.#sharesInput || !this.#isListenedTo()) return;
    this.#sharesInput = true;
    if (this.readableFlowing === null && this.listenerCount('data') > 0) super.resume();
    this.engineStep(HttpStep.ShareInput);
  }

  /** @internal */
  holdEngine(held: boolean): void {
    if (held === this.engineWaits) return;
    this.engineWaits = held;
    this.engineStep(held ? HttpStep.Hold : HttpStep.Release);
    this.#reader?.onHoldChange();
  }

  override pause(): this {
    if (this.#reader) this.holdEngine(true);
    return super.pause();
  }

  override resume(): this {
    if (this.#reader === undefined) return super.resume();
    this.shareIfListenedTo();
    this.holdEngine(false);
    // Each request that is read calls this, and a stream without a listener need not flow.
    return this.#sharesInput || this.readableFlowing === false ? super.resume() : this;
  }

  override prependListener(event: string, listener: (...list: never[]) => void): this {
    super.prependListener(event, listener as () => void);
    if (this.#reader) this.shareIfListenedTo();
    return this;
  }

  override _read(): void {
    if (this.#reader) this.shareIfListenedTo();
    super._read();
  }

  override setEncoding(encoding: BufferEncoding): this {
    if (this.#reader === undefined) return super.setEncoding(encoding);
    throw encodingRefused();
  }

  // ---- Time ----

  override setTimeout(ms: number, listener?: () => void): this {
    super.setTimeout(ms, listener);
    this.#timed = ms > 0;
    this.hasOwnTimeout = true;
    return this;
  }

  /** @internal Replaces the timeout. With `byEngine`, it is the engine that keeps the time. */
  resetTimeout(ms: number, byEngine: boolean): void {
    const own = byEngine ? 0 : ms;
    if (this.#timed || own > 0) this.setTimeout(own);
    this.timeout = ms;
    this.hasOwnTimeout = false;
  }

  /** @internal Of a head that trickles in, or of a fixed route, only the engine knows. */
  protected override silentMs(): number {
    return this.#reader && !this.#reader.reportsActivity ? this.#traffic().silentMs : Infinity;
  }

  // ---- Writing ----

  /** @internal Whether a short response may skip the stream, which nothing watches or has corked. */
  takesWholeResponse(): boolean {
    const channel = this.#channel;
    return (
      this.write === WRITE &&
      this.writableCorked === 0 &&
      !channel.backlogged &&
      (this.hasRoomToCopy() || (channel.send() && this.hasRoomToCopy()))
    );
  }

  /** @internal Encodes the head as node:http does, but truncates no character. */
  writeWholeResponse(head: string, body: Chunk): void {
    if (typeof body === 'string' && body !== '') return this.copyUnchecked(head + body, 'utf8');
    this.copyUnchecked(narrowed(head), 'latin1');
    if (body.length > 0) this.copyUnchecked(body, undefined);
  }

  /**
   * @internal Until endLastWrites(), short writes skip the stream's queue and its cork, so that a
   * response is one copy, and can leave with those of other connections. False if they cannot.
   */
  beginLastWrites(): boolean {
    if (this.#lastWrites !== undefined || this.writableLength !== 0) return false;
    this.#lastWrites = [];
    return true;
  }

  override write(chunk: Chunk, callback?: Callback): boolean;
  override write(chunk: Chunk, encoding?: BufferEncoding, callback?: Callback): boolean;
  override write(chunk: Chunk, encoding?: BufferEncoding | Callback, callback?: Callback): boolean {
    if (encoding === 'latin1' && typeof chunk === 'string') {
      const head = this.engineResponse?._header;
      if (head && chunk.startsWith(head)) chunk = narrowed(head) + chunk.slice(head.length);
    }
    // Node gives that encoding to its interim responses, which may have waited behind the head.
    const interim =
      encoding === 'ascii' && typeof chunk === 'string' && chunk.startsWith('HTTP/1.1 1');
    if (interim || (this.engineResponse?._headerSent === false && chunk?.length > 0)) {
      this.interimBytes += Buffer.byteLength(chunk, encoding as BufferEncoding);
    }
    // A response may have kept it back, and has announced its length.
    if (this.engineResponse !== null && isDetached(chunk)) this.#channel.fail(vanished());
    const lastWrites = this.#lastWrites;
    if (
      lastWrites === undefined ||
      typeof encoding === 'function' ||
      !this.copyToChannel(chunk, encoding)
    ) {
      return super.write(chunk, encoding as BufferEncoding, callback);
    }
    if (callback) lastWrites.push(callback);
    return true;
  }

  /** @internal Returns the callbacks of those writes, which the caller owes to confirmWrites(). */
  endLastWrites(): Callback[] {
    const callbacks = this.#lastWrites ?? [];
    this.#lastWrites = undefined;
    return callbacks;
  }

  /** @internal Calls back once the kernel has what was written, which may be at once. */
  confirmWrites(callbacks: Callback[]): void {
    (this.#receipts ??= new Receipts(this.#channel)).add(callbacks);
  }

  /** @internal Sends a range of a file, as a chunk or bare. Nothing may be in the stream's queue. */
  writeRange(fd: number, offset: number, length: number, chunked: boolean, sent: Callback): void {
    if (!this.writable) return sent(writeAfterDestroy());
    if (chunked) this.write(`${length.toString(16)}\r\n`);
    this.dispatchFile(this.#channel, fd, offset, length);
    if (chunked) this.write('\r\n');
    this.confirmWrites([sent]);
  }

  override _writev(...list: Parameters<Socket['_writev']>): void {
    // If this one is done at once, its callback must not overtake theirs.
    if (this.#receipts?.areAwaited) process.nextTick(() => this.#receipts?.settle());
    super._writev(...list);
  }

  /** @internal */
  override onChannelSent(): void {
    this.#receipts?.settle();
    super.onChannelSent();
  }

  /** @internal */
  override onChannelClosed(error: SystemError | undefined): void {
    if (this.#receipts?.areAwaited) this.#receipts.settle(error ?? writeCancelled());
    const byEngine = error === undefined && this.#reader !== undefined && !this.destroyed;
    if (byEngine && this.#afterStreams) {
      this.#afterStreams();
      return this.destroySoon();
    }
    if (!byEngine || this.#channel.unconfirmedBytes > 0 || this.listenerCount('finish') === 0) {
      return super.onChannelClosed(error);
    }
    // The engine has ended the connection, and the stream has yet to go through that.
    this.onChannelShutdown();
    this.destroySoon();
  }

  override _final(callback: Callback): void {
    if (this.#channel.isClosed) return callback();
    if (this.#reader?.endAfterStreams === undefined) return super._final(callback);
    this.#afterStreams = callback;
    this.#reader.endAfterStreams();
  }

  override _destroy(error: Error | null, callback: Callback): void {
    this.#reader?.cutOff?.();
    super._destroy(error, callback);
  }

  /** @internal */
  override onProcessExit(): void {
    this.#reader?.onProcessExit();
    super.onProcessExit();
  }
}

// eslint-disable-next-line @typescript-eslint/unbound-method -- It is only compared.
const WRITE = HttpSocket.prototype.write;
