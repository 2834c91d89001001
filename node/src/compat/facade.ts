import { EventEmitter } from 'node:events';
import type net from 'node:net';

import type { Channel } from '../loop/channel';
import type { Endpoint } from '../loop/endpoint';
import { reportUncaught } from '../base/errors';
import { placeSockets } from '../loop/backend-choice';
import { type Settings, toSettings } from '../loop/options';
import type { Activity, ServerInfo } from '../loop/server-info';
import { AcceptedOptions } from '../net/socket';
import {
  checkListener,
  type ListenOptions,
  type OnListening,
  readListenArguments,
  type TransportOptions,
} from './arguments';
import { listenNow } from './listen';
import { NodeListener } from './node-listener';

/** The lifecycle that the TCP and TLS facades share. Unlike Node's, it is synchronous. */
export abstract class TransportServer<Connection> extends EventEmitter {
  /** Why the server does not run on io_uring. Undefined while it does. */
  fallbackReason: string | undefined;

  readonly #options: TransportOptions;
  #listener: Endpoint | NodeListener | undefined;
  #referenced = true;

  /** @internal */
  constructor(options: TransportOptions) {
    super();
    this.#options = { ...options };
  }

  /** @internal Called before each start, and may change the settings. Returns whether its sockets stay open after a FIN. */
  protected abstract prepare(settings: Settings): boolean;
  /** @internal */
  protected abstract acceptChannel(channel: Channel, options: AcceptedOptions): void;
  /** @internal */
  protected abstract acceptNodeSocket(socket: net.Socket): void;
  /** @internal Begins to close the connections. Returns the events that are due. */
  protected abstract closeConnections(): (() => void)[];
  /** @internal Counters that the facade itself keeps. */
  protected refusals(): Activity {
    return {};
  }

  abstract connections(): Connection[];

  get listening(): boolean {
    return this.#listener !== undefined;
  }

  listen(options?: ListenOptions, callback?: OnListening): this;
  listen(port?: number | string, callback?: OnListening): this;
  listen(port: number | string, hostOrBacklog?: string | number, callback?: OnListening): this;
  listen(
    port: number | string,
    host?: string,
    backlog?: number | string,
    callback?: OnListening,
  ): this;
  listen(callback: OnListening): this;
  listen(...list: unknown[]): this {
    this.#start(...readListenArguments(list));
    return this;
  }

  start(options?: ListenOptions, callback?: OnListening): ServerInfo;
  start(callback: OnListening): ServerInfo;
  start(...list: unknown[]): ServerInfo {
    return this.#start(...readListenArguments(list));
  }

  #start(options: TransportOptions, callback: OnListening | undefined): ServerInfo {
    if (this.#listener) throw new Error('The server is already listening');
    const all = { ...this.#options, ...options };
    const settings = toSettings(all, undefined, ['responseBody', 'keepAlive']);
    const { native: loop, fallbackReason } = placeSockets(settings);
    const allowHalfOpen = this.prepare(settings);
    if (loop === undefined) {
      const accept = (socket: net.Socket): void => this.acceptNodeSocket(socket);
      this.#listener = new NodeListener(settings, allowHalfOpen, accept);
    } else {
      const socketOptions = new AcceptedOptions({ allowHalfOpen }, settings.tcpNoDelay);
      this.#listener = listenNow(loop, settings, {
        onConnection: (channel) => this.acceptChannel(channel, socketOptions),
      });
    }
    this.fallbackReason = fallbackReason;
    this.#listener.setReferenced(this.#referenced);

    const info = this.info() as ServerInfo;
    callback?.(info);
    this.emit('listening', info);
    return info;
  }

  /** Closes every connection. What was written is still delivered, and then `flushed` is emitted. */
  close(callback?: () => void): this {
    checkListener(callback, 'The close callback');
    const listener = this.#listener;
    if (listener === undefined) {
      callback?.();
      return this;
    }
    this.#listener = undefined;
    const events = this.closeConnections();
    listener.finish((error) => this.emit('flushed', error));
    const errors: unknown[] = [];
    for (const step of [...events, callback, () => this.emit('close')]) {
      try {
        step?.();
      } catch (error) {
        errors.push(error);
      }
    }
    errors.slice(1).forEach(reportUncaught);
    if (errors.length > 0) throw errors[0];
    return this;
  }

  stop(): void {
    this.close();
  }

  info(): ServerInfo | null {
    return this.#listener?.info(this.refusals()) ?? null;
  }

  address(): net.AddressInfo | null {
    return this.#listener ? ({ ...this.#listener.address } as net.AddressInfo) : null;
  }

  getConnections(callback: (error: Error | null, count: number) => void): this {
    checkListener(callback ?? null, 'The getConnections callback');
    process.nextTick(callback, null, this.connections().length);
    return this;
  }

  ref(): this {
    this.#listener?.setReferenced(true);
    this.#referenced = true;
    return this;
  }

  unref(): this {
    this.#referenced = false;
    this.#listener?.setReferenced(false);
    return this;
  }
}
