import { EventEmitter } from 'node:events';
import { Duplex } from 'node:stream';

import { checkType, toDuration } from '../../base/arguments';
import type { Response } from '../node-internals';
import { encodingRefused, type HttpSocket } from '../socket';
import { rawWrite } from './errors';

/** What a StreamSocket stands for. */
export interface StreamControl {
  readonly connectionSocket: HttpSocket;
  readonly isDestroyed: boolean;
  readonly unsentBytes: number;
  destroy(error: Error | undefined): void;
  endSoon(): void;
  flush(): void;
  pauseBody(): void;
  resumeBody(): void;
  setTimeout(ms: number): void;
}

/** These would read or write the whole connection. */
const NOT_SHARED = new Set<string | symbol>([
  '_readableState',
  '_paused',
  'parser',
  'connect',
  'sendFile',
]);

let connectionOf: (socket: object) => HttpSocket | undefined;

/** Whatever a StreamSocket lacks is its connection's: addresses, TLS, and the program's own. */
const shared = new Proxy(Object.create(EventEmitter.prototype) as object, {
  get(emitter, key, receiver: object): unknown {
    if (key in emitter) return Reflect.get(emitter, key, receiver);
    const socket = connectionOf(receiver);
    if (socket === undefined || key in Duplex.prototype || NOT_SHARED.has(key)) return undefined;
    const value: unknown = Reflect.get(socket, key);
    if (typeof value !== 'function' || Object.hasOwn(socket, key)) return value;
    return (...list: unknown[]): unknown => {
      const result: unknown = Reflect.apply(value, socket, list);
      return result === socket ? receiver : result;
    };
  },
});

/** Without EventEmitter's constructor, whose state its methods make when they need it. */
const Emitter = function () {} as unknown as new () => EventEmitter;
Emitter.prototype = shared;

/** `req.socket` over HTTP/2. Closing, pausing and timeouts reach one stream, and not its neighbours. */
export class StreamSocket extends Emitter {
  static {
    connectionOf = (socket) => (#stream in socket ? socket.#stream.connectionSocket : undefined);
  }

  _httpMessage: Response | null = null;
  declare errored?: Error;
  /** Without it, older versions of Node emit `finish` after a write that has failed. */
  declare _hadError?: boolean;
  declare closed?: boolean;
  declare writableFinished?: boolean;
  declare timeout?: number;

  readonly #stream: StreamControl;
  #corks: { corked: number } | undefined;

  constructor(stream: StreamControl) {
    super();
    this.#stream = stream;
  }

  get server(): object | null {
    return this.#stream.connectionSocket.server;
  }

  get destroyed(): boolean {
    return this.#stream.isDestroyed;
  }

  get readable(): boolean {
    return !this.#stream.isDestroyed;
  }

  get writable(): boolean {
    return !this.#stream.isDestroyed;
  }

  get readableHighWaterMark(): number {
    return this.#stream.connectionSocket.readableHighWaterMark;
  }

  get writableHighWaterMark(): number {
    return this.#stream.connectionSocket.writableHighWaterMark;
  }

  get writableLength(): number {
    return this.#stream.unsentBytes;
  }

  get writableCorked(): number {
    return this.#corks?.corked ?? 0;
  }

  /** Node's end() sets `corked` itself. */
  get _writableState(): { corked: number } {
    return (this.#corks ??= { corked: 0 });
  }

  cork(): void {
    this._writableState.corked++;
  }

  uncork(): void {
    if (this.writableCorked > 0 && --this._writableState.corked === 0) this.#stream.flush();
  }

  pause(): this {
    this.#stream.pauseBody();
    return this;
  }

  resume(): this {
    this.#stream.resumeBody();
    return this;
  }

  setEncoding(): never {
    throw encodingRefused();
  }

  setTimeout(ms: number, listener?: () => void): this {
    const duration = toDuration(ms, 'msecs');
    if (listener !== undefined) checkType(listener, 'callback', 'function');
    this.timeout = ms;
    this.#stream.setTimeout(duration);
    if (listener === undefined) return this;
    return duration === 0 ? this.off('timeout', listener) : this.once('timeout', listener);
  }

  write(...list: unknown[]): false {
    const error = rawWrite();
    const callback = list.at(-1);
    if (typeof callback === 'function') process.nextTick(callback, error);
    this.destroy(error);
    return false;
  }

  /** A response that has ended, or owes nothing, is still sent. Any other is cut off. */
  end(...list: unknown[]): this {
    if (list[0] && typeof list[0] !== 'function') {
      this.write(...list);
      return this;
    }
    const callback = list.at(-1);
    if (typeof callback === 'function') process.nextTick(callback);
    this.#stream.endSoon();
    return this;
  }

  destroySoon(): void {
    this.end();
  }

  resetAndDestroy(): this {
    return this.destroy();
  }

  destroy(error?: Error | null): this {
    this.#stream.destroy(error ?? undefined);
    return this;
  }
}

/** It passes for a tls.TLSSocket, as its connection's socket does. */
export class SecureStreamSocket extends StreamSocket {}
