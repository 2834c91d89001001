import diagnostics from 'node:diagnostics_channel';
import { fstatSync } from 'node:fs';
import net from 'node:net';
import { addAbortSignal, type DuplexOptions } from 'node:stream';

import type { BoundAddress } from '../loop/binding';
import type { Channel } from '../loop/channel';
import { Closing } from '../loop/protocol';
import { EALREADY, EISCONN } from '../base/errno';
import { systemError, withCode } from '../base/errors';
import { giveSendFile } from './send-to-socket';
import {
  checkBlockList,
  checkInteger,
  checkType,
  rejectObjectMode,
  toDuration,
  wrongType,
} from '../base/arguments';
import { BufferReader } from './buffer-reader';
import { noteRead, readerIsBusy } from './busy-reader';
import { ChannelStream, socketClosed } from './channel-stream';
import { type ConnectOptions, Dialer } from './dialer';
import { InactivityTimer } from './inactivity-timer';
import { watchWrappersOf } from './node-wrappers';
import { connectsAreObserved } from './observed';
import { outboundEndpoint, outboundFallsBack } from './outbound';
import { readsAnsweredUpload } from './request-bodies';
import { type KeepAlive, SocketTuning } from './tuning';

export interface SocketOptions
  extends net.SocketConstructorOpts, Pick<DuplexOptions, 'highWaterMark' | 'defaultEncoding'> {
  onread?: net.OnReadOpts;
  noDelay?: boolean;
  keepAlive?: boolean;
  keepAliveInitialDelay?: number;
  blockList?: net.BlockList;
}

/** A server's connection count, as net.Server keeps it. */
export interface CountingServer {
  _connections: number;
  _emitCloseIfDrained(): void;
}

/** What most accepted sockets never have. The last four are a client's. */
interface Extras {
  tuning?: SocketTuning;
  /** The socket whose connection this one has taken over. */
  carrier?: Socket;
  local?: BoundAddress;
  reader?: BufferReader;
  blockList?: net.BlockList;
  dialer?: Dialer;
  unix?: boolean;
}

const STREAM_OPTIONS = { emitClose: false, autoDestroy: true, decodeStrings: false };
const clientSockets = diagnostics.channel('net.client.socket');

/** @internal What a server makes its sockets with. Made once, it skips the argument checks. */
export class AcceptedOptions {
  readonly stream: DuplexOptions;

  constructor(
    options: Pick<DuplexOptions, 'allowHalfOpen' | 'highWaterMark'>,
    /** Whether TCP_NODELAY is inherited from the listener. */
    readonly noDelay: boolean,
  ) {
    this.stream = { ...options, ...STREAM_OPTIONS };
  }
}

/** Whether only node:net can serve these options: on a pipe or one of its handles, observed, or in fallback. */
function needsNodeSocket(options: SocketOptions): boolean {
  if ('handle' in options && options.handle) return true;
  if (outboundFallsBack() || (options.fd === undefined && connectsAreObserved())) return true;
  if (options.fd === undefined) return false;
  checkInteger(options.fd, 'fd', 0);
  // Standard streams are shared with other code, and must not be closed with the socket.
  return options.fd <= 2 || !fstatSync(options.fd).isSocket();
}

/** Turns a subclass of ours into one of net.Socket, so that its methods work on one. */
export function rebaseOnNodeSocket(subclass: object): void {
  let prototype: object | null = subclass;
  while (prototype !== null && Object.getPrototypeOf(prototype) !== Socket.prototype) {
    prototype = Object.getPrototypeOf(prototype) as object | null;
  }
  if (prototype !== null) Object.setPrototypeOf(prototype, net.Socket.prototype);
}

function constructNodeSocket(options: SocketOptions, Class: typeof Socket): Socket {
  if (Class.prototype === Socket.prototype)
    return giveSendFile(new net.Socket(options)) as unknown as Socket;
  rebaseOnNodeSocket(Class.prototype);
  const socket = Reflect.construct<[SocketOptions], net.Socket>(net.Socket, [options], Class);
  return ('sendFile' in socket ? socket : giveSendFile(socket)) as unknown as Socket;
}

function toOptions(given: SocketOptions | number | null | undefined): SocketOptions {
  const options = typeof given === 'number' ? { fd: given } : { ...given };
  rejectObjectMode(options);
  const { keepAliveInitialDelay, blockList } = options;
  if (keepAliveInitialDelay !== undefined) {
    checkType(keepAliveInitialDelay, 'options.keepAliveInitialDelay', 'number');
  }
  if (blockList) checkBlockList(blockList);
  return options;
}

function streamOptions(options: SocketOptions): DuplexOptions {
  // Not the signal: an aborted one would destroy the stream before the socket's fields exist.
  const allowHalfOpen = Boolean(options.allowHalfOpen);
  return { ...options, allowHalfOpen, signal: undefined, ...STREAM_OPTIONS };
}

/** `(options)`, `(path)` or `(port[, host])`, each with an optional listener last. */
export function readConnectArguments(list: unknown[]): [ConnectOptions, (() => void) | undefined] {
  const [first, second] = list;
  // Instrumentation passes on the list that net._normalizeArgs() made.
  if (Array.isArray(first) && list.length === 1) return readConnectArguments(first);
  const last = list.at(-1);
  const listener = typeof last === 'function' ? (last as () => void) : undefined;
  if (typeof first === 'object' && first !== null) return [first, listener];
  if (typeof first === 'string' && !(Number(first) >= 0)) return [{ path: first }, listener];
  const host = typeof second === 'string' ? { host: second } : {};
  return [{ port: first as number, ...host }, listener];
}

/** A TCP or Unix connection on the ring, with the interface of net.Socket. */
export class Socket extends ChannelStream {
  declare autoSelectFamilyAttemptedAddresses: string[];
  declare timeout?: number;
  /** The server that accepted this connection. */
  server: object | null = null;
  /** @internal Set while the server counts this connection. */
  _server: CountingServer | null = null;

  #extras: Extras | undefined;
  #timer: InactivityTimer | undefined;
  #inheritsNoDelay = false;

  constructor(options?: SocketOptions);
  /** @internal */
  constructor(options: AcceptedOptions, channel: Channel);
  constructor(given?: SocketOptions | AcceptedOptions, channel?: Channel) {
    const options = given instanceof AcceptedOptions ? undefined : toOptions(given);
    if (options && needsNodeSocket(options)) return constructNodeSocket(options, new.target);
    super(options ? streamOptions(options) : (given as AcceptedOptions).stream);
    if (options) {
      this.#configure(options);
    } else if (channel) {
      this.#inheritsNoDelay = (given as AcceptedOptions).noDelay;
      this.attachChannel(channel);
    }
  }

  #configure(options: SocketOptions): void {
    this.#extras = { reader: BufferReader.for(this, options.onread), blockList: options.blockList };
    if (options.noDelay) this.setNoDelay(true);
    if (options.keepAlive) this.setKeepAlive(true, options.keepAliveInitialDelay);
    if (options.signal) addAbortSignal(options.signal, this);
    if (options.fd === undefined) return;
    const channel = outboundEndpoint().adopt(options.fd);
    // Like node:net's, such a socket is open at once; the ring takes it over on its next turn.
    this.attachChannel(channel);
    channel.startPaused();
    this.#extras?.tuning?.applyTo(channel);
    if (options.readable !== false) this.read(0);
  }

  // ---- Connecting ----

  connect(options: net.SocketConnectOpts, listener?: () => void): this;
  connect(port: number, host: string, listener?: () => void): this;
  connect(portOrPath: number | string, listener?: () => void): this;
  connect(...list: unknown[]): this {
    const [options, listener] = readConnectArguments(list);
    if (listener) this.once('connect', listener);
    if (options.port === undefined && (options.path ?? null) === null) {
      const message = 'The "options" or "port" or "path" argument must be specified';
      throw withCode(new TypeError(message), 'ERR_MISSING_ARGS');
    }
    rejectObjectMode(options);
    if (clientSockets.hasSubscribers) clientSockets.publish({ socket: this });

    const extras = (this.#extras ??= {});
    if (this.destroyed) {
      this.reviveStream();
      extras.local = undefined;
      extras.reader?.reset();
      if (extras.tuning) extras.tuning.referenced = true;
    } else if (this.connecting || this.ringChannel) {
      return this.destroy(systemError(this.connecting ? EALREADY : EISCONN, 'connect'));
    }
    extras.unix = Boolean(options.path);
    this.connecting = true;
    this.noteActivity();
    const all = { ...options, blockList: options.blockList ?? extras.blockList };
    extras.dialer = new Dialer(this, all, outboundEndpoint, (channel) => this.#onDialed(channel));
    try {
      extras.dialer.start();
    } catch (error) {
      this.connecting = false;
      throw error;
    }
    return this;
  }

  #onDialed(channel: Channel): void {
    this.#extras?.tuning?.applyTo(channel);
    channel.startPaused();
    this.attachChannel(channel);
    this.noteActivity();
    try {
      this.emit('connect');
      this.emit('ready');
    } finally {
      if (!this.isPaused()) channel.resume();
    }
  }

  /** @internal Older programs read these two. There is never a libuv handle. */
  get _handle(): null {
    return null;
  }

  /** @internal */
  set _handle(_ignored: unknown) {}

  /** @internal */
  get _connecting(): boolean {
    return this.connecting;
  }

  get pending(): boolean {
    return this.ringChannel === undefined || this.destroyed;
  }

  get readyState(): net.SocketReadyState {
    if (this.connecting) return 'opening';
    if (this.readable) return this.writable ? 'open' : 'readOnly';
    return this.writable ? 'writeOnly' : 'closed';
  }

  /** @deprecated Use `writableLength`. */
  get bufferSize(): number {
    return (this.pending && !this.connecting ? undefined : this.writableLength) as number;
  }

  // ---- Addresses ----

  address(): net.AddressInfo | Record<string, never> {
    if (!(#extras in this) || this.destroyed) return {};
    const local = this.ringChannel
      ? ((this.#extras ??= {}).local ??= this.ringChannel.local())
      : this.#extras?.dialer?.channel?.local();
    return { ...local } as net.AddressInfo;
  }

  get remoteAddress(): string | undefined {
    return this.ringChannel?.peer()?.address;
  }

  get remoteFamily(): string | undefined {
    return this.ringChannel?.peer()?.family;
  }

  get remotePort(): number | undefined {
    return this.ringChannel?.peer()?.port;
  }

  get localAddress(): string | undefined {
    return this.address().address;
  }

  get localFamily(): string | undefined {
    return this.address().family;
  }

  get localPort(): number | undefined {
    return this.address().port;
  }

  /** @internal The descriptor, or a duplicate that is the caller's to close. Undefined once closed. */
  ringDescriptor(duplicate: boolean): number | undefined {
    return this.ringChannel?.descriptor(duplicate);
  }

  /** @internal Stops reading until the program reads again. Returns the descriptor. */
  leaveInputToOthers(): number | undefined {
    this.pause().ringChannel?.pause();
    return this.ringDescriptor(false);
  }

  /** @internal Stops reading for good, and calls back with what the program has not read. */
  surrender(channel: Channel, callback: (input: Buffer) => void): void {
    const unread: Buffer[] = [];
    const late: Buffer[] = [];
    this.pause();
    this._read = () => {};
    this.onChannelData = (chunk) => (this.countRead(chunk.length), void late.push(chunk));
    this.onChannelEnd = () => void this.destroy();
    const fence = (): void => channel.fence(() => callback(Buffer.concat([...unread, ...late])));
    // As in node:tls, the program has until the next tick to put bytes back.
    process.nextTick(() => {
      for (let chunk; (chunk = this.read() as Buffer | null) !== null;) unread.push(chunk);
      if (this.writableLength > 0) this.write('', fence);
      else fence();
    });
  }

  // ---- Settings ----

  /** @internal Leaves the connection's options to the socket that has had it so far. */
  tuneAs(carrier: Socket): void {
    (this.#extras ??= {}).carrier = carrier;
  }

  #tune(change: (tuning: SocketTuning) => void): this {
    const extras = (this.#extras ??= {});
    if (extras.carrier) return (extras.carrier.#tune(change), this);
    change((extras.tuning ??= new SocketTuning(this.#inheritsNoDelay)));
    if (this.ringChannel) extras.tuning.applyTo(this.ringChannel);
    return this;
  }

  setNoDelay(noDelay = true): this {
    // Many libraries ask every connection for what it has already.
    if (noDelay && this.#inheritsNoDelay && this.#extras === undefined) return this;
    return this.#tune((tuning) => tuning.setNoDelay(Boolean(noDelay)));
  }

  setKeepAlive(options: KeepAlive): this;
  setKeepAlive(enable?: boolean, initialDelay?: number, interval?: number, count?: number): this;
  setKeepAlive(
    first?: boolean | KeepAlive,
    initialDelay?: number,
    interval?: number,
    count?: number,
  ): this {
    const positional = { enable: Boolean(first), initialDelay, interval, count };
    const keepAlive = typeof first === 'object' && first !== null ? first : positional;
    return this.#tune((tuning) => tuning.setKeepAlive(keepAlive));
  }

  setTypeOfService(typeOfService: number): this {
    if (Number.isNaN(typeOfService)) throw wrongType('tos', 'of type number', typeOfService);
    checkInteger(typeOfService, 'tos', 0, 255);
    return this.#tune((tuning) => tuning.setTypeOfService(typeOfService));
  }

  getTypeOfService(): number {
    return (this.#extras?.carrier ?? this).#extras?.tuning?.typeOfService ?? 0;
  }

  ref(): this {
    return this.#tune((tuning) => (tuning.referenced = true));
  }

  unref(): this {
    return this.#tune((tuning) => (tuning.referenced = false));
  }

  setTimeout(ms: number, listener?: () => void): this {
    if (this.destroyed) return this;
    const duration = toDuration(ms, 'msecs');
    if (listener !== undefined) checkType(listener, 'callback', 'function');
    this.timeout = ms;
    if (duration > 0) this.#timer ??= new InactivityTimer(() => this._onTimeout());
    this.#timer?.set(duration);
    if (listener === undefined) return this;
    return duration === 0 ? this.off('timeout', listener) : this.once('timeout', listener);
  }

  /** @internal */
  _onTimeout(): void {
    const left = Math.floor((this.timeout ?? 0) - this.silentMs());
    if (left > 0) return this.#timer?.postpone(left);
    // A long write that is getting on is activity too.
    const unsent = this.ringChannel?.unsentBytes() ?? 0;
    const progress = unsent > 0 && unsent !== this.#timer?.unsentBytes;
    if (this.#timer) this.#timer.unsentBytes = unsent;
    if (progress || readsAnsweredUpload(this)) this.noteActivity();
    else this.emit('timeout');
  }

  /** @internal For how long nothing has happened that noteActivity() was not told of. */
  protected silentMs(): number {
    return Infinity;
  }

  /** @internal */
  protected noteActivity(): void {
    this.#timer?.restart();
  }

  /** @internal */
  hasBusyReader(): boolean {
    return readerIsBusy(this);
  }

  // ---- Reading through `onread` ----

  /** @internal */
  override onChannelData(chunk: Buffer): void {
    const reader = this.#extras?.reader;
    if (reader === undefined) return super.onChannelData(chunk);
    reader.add(chunk);
    this.#drainReader(reader);
  }

  /** @internal */
  override onChannelEnd(): void {
    const reader = this.#extras?.reader;
    if (reader === undefined) return super.onChannelEnd();
    reader.add(null);
    this.#drainReader(reader);
  }

  #drainReader(reader: BufferReader): void {
    if (this.destroyed) return;
    if (reader.drain((bytes) => this.countRead(bytes))) super.onChannelEnd();
    if (reader.paused) this.ringChannel?.pause();
    else this.ringChannel?.resume();
  }

  override pause(): this {
    watchWrappersOf(Socket); // Node's wrapper for streams begins with this call.
    if (this.#extras?.reader) this.#extras.reader.paused = true;
    return super.pause();
  }

  override resume(): this {
    this.#wakeReader();
    return super.resume();
  }

  /** @internal */
  override read(size?: number): ReturnType<net.Socket['read']> {
    this.#wakeReader();
    return noteRead<unknown>(this, size, super.read(size));
  }

  #wakeReader(): void {
    const reader = this.#extras?.reader;
    if (!reader?.paused) return;
    reader.paused = false;
    process.nextTick(() => this.#drainReader(reader));
  }

  // ---- Closing ----

  destroySoon(): void {
    if (this.writable) this.end();
    if (this.writableFinished) this.destroy();
    else this.once('finish', () => this.destroy());
  }

  resetAndDestroy(): this {
    if (this.pending && !this.connecting) return this.destroy(socketClosed());
    if (this.connecting ? this.#extras?.unix : this.ringChannel?.peer() === undefined) {
      const error = new TypeError('This handle type cannot be sent');
      throw withCode(error, 'ERR_INVALID_HANDLE_TYPE');
    }
    if (this.connecting) return this.once('connect', () => this.resetAndDestroy());
    return this.destroyBy(Closing.Reset);
  }

  override _destroy(error: Error | null, callback: (error?: Error | null) => void): void {
    this.connecting = false;
    this.#extras?.dialer?.cancel();
    this.#timer?.clear();
    super._destroy(error, callback);
    if (this._server === null) return;
    this._server._connections--;
    this._server._emitCloseIfDrained();
    this._server = null;
  }
}
