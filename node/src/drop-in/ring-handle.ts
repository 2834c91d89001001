import diagnostics from 'node:diagnostics_channel';
import { chmodSync, closeSync, rmSync, statSync } from 'node:fs';
import type net from 'node:net';
import { resolve } from 'node:path';

import type { BoundAddress, NativeListenOptions } from '../engine/binding';
import type { Channel } from '../engine/channel';
import type { Endpoint, EndpointOwner } from '../engine/endpoint';
import { Command, type HandlerKind } from '../engine/protocol';
import type { SystemError } from '../errors';
import { AcceptedOptions, type CountingServer, Socket } from '../socket/socket';

/** A listening handle, as net.Server uses one. node:cluster also passes objects of its own. */
interface Handle {
  fd?: number;
  listen(backlog: number): number;
  close(callback?: () => void): void;
  ref(): void;
  unref(): void;
  getsockname?(out: object): number;
  fchmod?(mode: number): number;
  onconnection?(error: number, client: Handle): void;
}

export type ListenArguments = [
  address: string | null,
  port: number,
  addressType: number,
  backlog?: number,
  fd?: number,
  flags?: number,
];

/** The parts of net.Server that we stand on. They have been the same since Node 0.10. */
export interface NodeServer extends net.Server, CountingServer {
  _handle: Handle | null;
  _listen2: (...list: ListenArguments) => void;
  allowHalfOpen: boolean;
  pauseOnConnect: boolean;
  noDelay: boolean;
  keepAlive: boolean;
  keepAliveInitialDelay: number;
  highWaterMark: number;
  blockList?: net.BlockList;
}

/** Serves a server's connections in place of Sockets. */
export interface Protocol {
  handler: HandlerKind;
  /** Runs before the endpoint listens. */
  prepare(endpoint: Endpoint): void;
  accept(channel: Channel, inheritsNoDelay: boolean): void;
}

const READABLE = 1;
const WRITABLE = 2;
const EACCES = -13;

const serverSockets = diagnostics.channel('net.server.socket');

/** One period of listening on the ring. To net.Server it is the listening handle. */
export class RingHandle implements Handle, EndpointOwner {
  readonly endpoint: Endpoint;
  declare getsockname?: (out: object) => number;
  /** Connections that the server turned away after the ring had accepted them. */
  dropped = 0;

  readonly #socketOptions: AcceptedOptions;
  #ownPath: string | undefined;
  #ownFd: number | undefined;

  constructor(
    private readonly server: NodeServer,
    open: (owner: EndpointOwner) => Endpoint,
    /** A handle that the program or node:cluster gave the server. */
    private readonly given: Handle | null,
    private readonly protocol?: Protocol,
  ) {
    this.endpoint = open(this);
    protocol?.prepare(this.endpoint);
    const { allowHalfOpen, highWaterMark, noDelay } = server;
    this.#socketOptions = new AcceptedOptions(
      { allowHalfOpen, highWaterMark },
      noDelay && !this.fed,
    );
  }

  /** Whether node:cluster's primary accepts, and passes connections on through the given handle. */
  get fed(): boolean {
    return this.given !== null && this.given.fd === undefined;
  }

  bind([address, port, addressType, , fd]: ListenArguments, options: NativeListenOptions): void {
    const { endpoint, given } = this;
    let bound: BoundAddress;
    if (given !== null && this.fed) {
      bound = {};
      given.getsockname?.(bound);
      given.onconnection = (error, client) => this.#takeFromPrimary(error, client);
    } else if (given !== null || (typeof fd === 'number' && fd >= 0)) {
      bound = endpoint.listen(given?.fd ?? fd ?? -1, options);
      if (given === null) this.#ownFd = fd;
    } else if (addressType === -1 && address !== null) {
      bound = endpoint.listen({ path: address }, options);
      if (!address.startsWith('\0')) this.#ownPath = resolve(address);
    } else {
      bound = this.#bindTcp(address, port || 0, options);
    }
    if (bound.port !== undefined) this.getsockname = (out) => (Object.assign(out, bound), 0);
  }

  /**
   * Node has marked this handle with its server, under a symbol of its own. A cluster worker that
   * disconnects looks for that mark on the handle that it gave, to close the server.
   */
  passOwnerOn(): void {
    if (this.given === null) return;
    for (const mark of Object.getOwnPropertySymbols(this)) {
      if (Reflect.get(this, mark) === this.server) Reflect.set(this.given, mark, this.server);
    }
  }

  #bindTcp(address: string | null, port: number, options: NativeListenOptions): BoundAddress {
    const listen = (host: string): BoundAddress => {
      try {
        return this.endpoint.listen({ host, port }, options);
      } catch (error) {
        throw Object.assign(error as SystemError, { address: host });
      }
    };
    if (address) return listen(address);
    try {
      return listen('::');
    } catch (error) {
      const lacksIpv6 = ['EAFNOSUPPORT', 'EADDRNOTAVAIL'].includes(
        (error as SystemError).code ?? '',
      );
      if (lacksIpv6) return listen('0.0.0.0');
      throw error;
    }
  }

  #takeFromPrimary(error: number, client: Handle): void {
    if (error !== 0) return;
    try {
      this.endpoint.accept(client.fd ?? -1);
    } catch (failure) {
      this.onAcceptError(failure as SystemError);
    } finally {
      client.close();
    }
  }

  listen(): number {
    return 0;
  }

  close(callback?: () => void): void {
    this.endpoint.close();
    this.given?.close();
    if (this.#ownFd !== undefined) closeSync(this.#ownFd);
    if (this.#ownPath !== undefined) rmSync(this.#ownPath, { force: true });
    this.#ownFd = this.#ownPath = undefined;
    if (callback) process.nextTick(callback);
  }

  ref(): void {
    if (this.fed) this.given?.ref();
    this.endpoint.setReferenced(true);
  }

  unref(): void {
    if (this.fed) this.given?.unref();
    this.endpoint.setReferenced(false);
  }

  /** `readableAll` and `writableAll`. */
  fchmod(access: number): number {
    const path = this.#ownPath;
    if (path === undefined) return this.given?.fchmod?.(access) ?? EACCES;
    try {
      const more = (access & READABLE ? 0o444 : 0) | (access & WRITABLE ? 0o222 : 0);
      chmodSync(path, statSync(path).mode | more);
      return 0;
    } catch (error) {
      return (error as SystemError).errno ?? EACCES;
    }
  }

  onAcceptError(error: SystemError): void {
    // Like libuv, ride out a lack of descriptors in silence.
    if (error.code !== 'EMFILE' && error.code !== 'ENFILE') this.server.emit('error', error);
  }

  onConnection(channel: Channel): void {
    const { server } = this;
    if (this.#turnsAway(channel)) return;
    if (this.protocol) return this.protocol.accept(channel, this.#socketOptions.noDelay);
    const socket = new Socket(this.#socketOptions, channel);
    if (this.endpoint.settings.startPaused) {
      channel.startPaused();
      socket.pause();
    }
    if (server.noDelay && this.fed) socket.setNoDelay(true);
    if (server.keepAlive) socket.setKeepAlive(true, server.keepAliveInitialDelay * 1000);
    server._connections++;
    socket.server = socket._server = server;
    server.emit('connection', socket);
    if (serverSockets.hasSubscribers) serverSockets.publish({ socket });
  }

  #turnsAway(channel: Channel): boolean {
    const { server } = this;
    const full = server._connections >= (server.maxConnections ?? Infinity);
    if (!full && server.blockList === undefined) return false;
    const peer = channel.peer();
    const family = peer?.family === 'IPv4' ? 'ipv4' : 'ipv6';
    if (!full && !(peer && server.blockList?.check(peer.address, family))) return false;

    const local = channel.local();
    this.dropped++;
    channel.close(Command.Destroy);
    if (!full) return true;
    const details = peer && {
      __proto__: null,
      localAddress: local.address,
      localPort: local.port,
      localFamily: local.family,
      remoteAddress: peer.address,
      remotePort: peer.port,
      remoteFamily: peer.family,
    };
    server.emit('drop', details);
    return true;
  }
}
