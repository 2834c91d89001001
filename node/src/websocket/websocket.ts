import type { Socket } from 'node:net';

import { checkType, wrongType } from '../base/arguments';
import { show, withCode } from '../base/errors';
import type { Backend } from '../loop/options';
import { Frame } from './binding';
import { Connection, ReadyState, type Upgrade } from './connection';
import { BrowserEvents } from './event-target';
import { maySendCloseCode } from './faults';
import type { SendCallback } from './link';
import { DEFLATE } from './negotiation';
import {
  BINARY_TYPES,
  type BinaryType,
  isText,
  NO_BYTES,
  type RawData,
  type Sendable,
  sizeOf,
  toPayload,
} from './payload';
import type { Sender } from './sender';

export interface SendOptions {
  /** By default, all but strings and numbers are. */
  binary?: boolean;
  compress?: boolean;
  /** False makes it a fragment, which the next send() continues. */
  fin?: boolean;
  /** Has no effect: a server's frames are never masked. */
  mask?: boolean;
}

export interface WebSocketEvents {
  message: [data: RawData, isBinary: boolean];
  ping: [data: Buffer];
  pong: [data: Buffer];
  close: [code: number, reason: Buffer];
  error: [error: Error];
  open: [];
}

const STATE_NAMES = ['CONNECTING', 'OPEN', 'CLOSING', 'CLOSED'];
const LONGEST_CONTROL_BYTES = 125;
const CLOSE_CODE_BYTES = 2;

/** @internal */
export function dataFrame(data: Sendable, options: SendOptions | null | undefined): number {
  const opcode = (options?.binary ?? !isText(data)) ? Frame.Binary : Frame.Text;
  return opcode | ((options?.compress ?? true) ? Frame.MayCompress : 0);
}

function closePayload(code: number | undefined, reason: string | Uint8Array | undefined): Buffer {
  if (code === undefined) return NO_BYTES;
  if (typeof code !== 'number' || !maySendCloseCode(code)) {
    throw new TypeError(`The close code ${show(code)} may not be sent`);
  }
  const text = reason?.length ? reason : '';
  if (typeof text !== 'string' && !ArrayBuffer.isView(text)) {
    throw wrongType('reason', 'a string or a Uint8Array', text);
  }
  const payload = Buffer.concat([Buffer.alloc(CLOSE_CODE_BYTES), Buffer.from(text)]);
  if (payload.length > LONGEST_CONTROL_BYTES) {
    const most = LONGEST_CONTROL_BYTES - CLOSE_CODE_BYTES;
    throw new RangeError(`A close reason must not be longer than ${most} bytes`);
  }
  payload.writeUInt16BE(code);
  return payload;
}

/** @internal For the server. They are not methods, so that no subclass can clash with them. */
export let attach: (webSocket: WebSocket, upgrade: Upgrade) => void;
/** @internal */
export let senderOf: (webSocket: WebSocket) => Sender | undefined;

// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging -- It types the events.
export interface WebSocket {
  on<E extends keyof WebSocketEvents>(
    event: E,
    listener: (this: this, ...list: WebSocketEvents[E]) => void,
  ): this;
  on(event: string | symbol, listener: (this: this, ...list: never[]) => void): this;
  once<E extends keyof WebSocketEvents>(
    event: E,
    listener: (this: this, ...list: WebSocketEvents[E]) => void,
  ): this;
  once(event: string | symbol, listener: (this: this, ...list: never[]) => void): this;
}

/** A server's side of one connection. */
// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging -- As above.
export class WebSocket extends BrowserEvents {
  static readonly CONNECTING = 0;
  static readonly OPEN = 1;
  static readonly CLOSING = 2;
  static readonly CLOSED = 3;
  declare readonly CONNECTING: 0;
  declare readonly OPEN: 1;
  declare readonly CLOSING: 2;
  declare readonly CLOSED: 3;

  /** The connection, as the upgrade gave it. */
  _socket: Socket | null = null;
  /** @internal engine.io looks for it. */
  _sender: Sender | null = null;

  #connection: Connection | undefined;
  #binaryType: BinaryType = 'nodebuffer';
  #protocol = '';
  #extensions = '';
  /** Given to send() too late. A browser counts them for ever, and so does ws. */
  #discardedBytes = 0;

  static {
    STATE_NAMES.forEach((name, value) => Object.defineProperty(this.prototype, name, { value }));
    senderOf = (webSocket) => webSocket.#connection?.sender;
    attach = (webSocket, upgrade) => {
      webSocket.#protocol = upgrade.protocol;
      webSocket.#extensions = upgrade.compression ? DEFLATE : '';
      webSocket.#connection = new Connection(webSocket, upgrade);
      webSocket._socket = upgrade.socket as Socket;
      webSocket._sender = webSocket.#connection.sender;
      webSocket.emit('open');
    };
  }

  /** Only a server makes one. The other arguments are for subclasses to pass on. */
  constructor(address: null, ..._rest: unknown[]);
  constructor(address: null) {
    super();
    if (address === null) return;
    const message = "'ferrings/ws' has no client. Use the global WebSocket, or the ws package";
    throw withCode(new TypeError(message), 'ERR_FERRINGS_WS_NO_CLIENT');
  }

  get readyState(): 0 | 1 | 2 | 3 {
    return this.#connection?.state ?? ReadyState.Connecting;
  }

  get protocol(): string {
    return this.#protocol;
  }

  get extensions(): string {
    return this.#extensions;
  }

  get binaryType(): BinaryType {
    return this.#binaryType;
  }

  set binaryType(type: BinaryType) {
    if (BINARY_TYPES.includes(type)) this.#binaryType = type;
  }

  /** What has been sent or published to it, and the kernel has yet to take. */
  get bufferedAmount(): number {
    const connection = this.#connection;
    if (connection === undefined) return 0;
    return connection.link.unsentBytes + connection.sender.heldBytes + this.#discardedBytes;
  }

  get isPaused(): boolean {
    return this.#connection?.paused ?? false;
  }

  /** `backend` is 'node' if its bytes pass through JavaScript. */
  info(): { backend: Backend | 'node'; topics: string[] } {
    const { link, subscriptions = [] } = this.#connected();
    return { backend: link.backend, topics: [...subscriptions] };
  }

  /** @internal */
  protected closedCleanly(): boolean {
    return this.#connected().closedCleanly;
  }

  #notOpen(): Error {
    const { readyState } = this;
    return new Error(
      `WebSocket is not open: readyState ${readyState} (${STATE_NAMES[readyState]})`,
    );
  }

  #connected(): Connection {
    if (this.#connection === undefined) throw this.#notOpen();
    return this.#connection;
  }

  send(data: Sendable, callback?: SendCallback): void;
  send(data: Sendable, options: SendOptions | undefined, callback?: SendCallback): void;
  send(data: Sendable, options?: SendOptions | SendCallback, callback?: SendCallback): void {
    if (typeof options === 'function') [options, callback] = [undefined, options];
    const fin = (options?.fin ?? true) ? Frame.Fin : 0;
    this.#send(dataFrame(data, options) | fin, data, callback);
  }

  ping(callback?: SendCallback): void;
  ping(data: Sendable, callback?: SendCallback): void;
  ping(data: Sendable, mask: boolean | undefined, callback?: SendCallback): void;
  ping(...list: unknown[]): void {
    this.#sendControl(Frame.Ping, list);
  }

  pong(callback?: SendCallback): void;
  pong(data: Sendable, callback?: SendCallback): void;
  pong(data: Sendable, mask: boolean | undefined, callback?: SendCallback): void;
  pong(...list: unknown[]): void {
    this.#sendControl(Frame.Pong, list);
  }

  #sendControl(opcode: Frame, list: unknown[]): void {
    const callback = list.find((each) => typeof each === 'function') as SendCallback | undefined;
    const payload = toPayload(list[0] === callback ? undefined : (list[0] as Sendable));
    if (this.#connected().state === ReadyState.Open && sizeOf(payload) > LONGEST_CONTROL_BYTES) {
      throw new RangeError(`A ping or pong must not be longer than ${LONGEST_CONTROL_BYTES} bytes`);
    }
    this.#send(opcode | Frame.Fin, payload, callback);
  }

  #send(frame: number, data: Sendable, given: SendCallback | undefined): void {
    const { state, sender } = this.#connected();
    const payload = toPayload(data);
    const callback = typeof given === 'function' ? given : undefined;
    if (state === ReadyState.Open) return sender.send(frame, payload, callback);
    this.#discardedBytes += sizeOf(payload);
    if (callback) process.nextTick(callback, this.#notOpen());
  }

  /** Returns whether the socket is subscribed now. Past a limit, it is closed with code 1008. */
  subscribe(topic: string): boolean {
    checkType(topic, 'topic', 'string');
    return this.#connected().subscribe(topic);
  }

  /** Returns whether it was subscribed. */
  unsubscribe(topic: string): boolean {
    checkType(topic, 'topic', 'string');
    return this.#connected().unsubscribe(topic);
  }

  pause(): void {
    if (this.#connection?.state !== ReadyState.Closed) this.#connection?.setPaused(true);
  }

  resume(): void {
    if (this.#connection?.state !== ReadyState.Closed) this.#connection?.setPaused(false);
  }

  /** Sends a close frame behind what has been sent, and waits `closeTimeout` for the peer's. */
  close(code?: number, reason?: string | Uint8Array): void {
    const connection = this.#connection;
    if (connection?.state === ReadyState.Open) connection.close(closePayload(code, reason));
  }

  /** Closes at once. Of what has been sent, the peer gets only what the kernel has room for. */
  terminate(): void {
    this.#connection?.terminate();
  }
}
