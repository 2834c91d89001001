import diagnostics from 'node:diagnostics_channel';
import type net from 'node:net';

import type { Channel } from '../loop/channel';
import type { Endpoint, EndpointOwner } from '../loop/endpoint';
import { Closing, type HandlerKind } from '../loop/protocol';
import type { SystemError } from '../base/errors';
import type { ServerInfo } from '../loop/server-info';
import { AcceptedOptions, type CountingServer, Socket } from './socket';
import type { NodeHandle } from './node-handle';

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
  _handle: NodeHandle | null;
  _listen2: (...list: ListenArguments) => void;
  allowHalfOpen: boolean;
  pauseOnConnect: boolean;
  noDelay: boolean;
  keepAlive: boolean;
  keepAliveInitialDelay: number;
  highWaterMark: number;
  blockList?: net.BlockList;
}

/** @internal Reads a server's connections natively, ahead of their Sockets. */
export interface Protocol {
  readonly handler: HandlerKind;
  /** Whether nothing is read of a connection until the protocol asks. */
  readonly startsPaused?: boolean;
  /** Runs before the endpoint listens. */
  prepare(endpoint: Endpoint): void;
  createSocket(options: AcceptedOptions, channel: Channel): Socket;
  /** The server's `connection` listeners have run. */
  afterListeners(socket: Socket): void;
  /** The server has stopped listening. */
  onClose(): void;
  /** Adds to the server's info(). */
  describe?(info: ServerInfo): void;
}

const serverSockets = diagnostics.channel('net.server.socket');

/**
 * @internal One period of listening natively. Node's own handle stays the server's, so that it can still be
 * named, shared and sent to another process, but libuv never accepts from it.
 */
export class NativeHandle implements EndpointOwner {
  readonly endpoint: Endpoint;
  /** Connections that the server turned away after they were accepted. */
  dropped = 0;

  #socketOptions: AcceptedOptions;

  constructor(
    private readonly server: NodeServer,
    open: (owner: EndpointOwner) => Endpoint,
    readonly handle: NodeHandle,
    private readonly protocol?: Protocol,
  ) {
    const { allowHalfOpen, highWaterMark, noDelay } = server;
    this.#socketOptions = new AcceptedOptions(
      { allowHalfOpen, highWaterMark },
      noDelay && !this.fed,
    );
    const endpoint = (this.endpoint = open(this));
    protocol?.prepare(endpoint);

    const { listen, close, ref, unref } = handle;
    handle.listen = () => {
      handle.listen = listen;
      return this.#listen();
    };
    handle.close = (callback) => {
      endpoint.stopListening();
      protocol?.onClose();
      close.call(handle, callback);
    };
    handle.ref = () => {
      endpoint.setReferenced(true);
      ref.call(handle);
    };
    handle.unref = () => {
      endpoint.setReferenced(false);
      unref.call(handle);
    };
  }

  /** Whether node:cluster's primary accepts, and passes connections on through the handle. */
  get fed(): boolean {
    return this.handle.fd === undefined;
  }

  /** Returns zero or a negative errno. */
  #listen(): number {
    const { endpoint, handle } = this;
    if (handle.fd === undefined) {
      handle.onconnection = (error, client) => this.#takeFromPrimary(error, client);
      return 0;
    }
    try {
      endpoint.listen(handle.fd);
      return 0;
    } catch (error) {
      return (error as Required<SystemError>).errno;
    }
  }

  #takeFromPrimary(error: number, client: NodeHandle): void {
    if (error !== 0) return;
    try {
      this.endpoint.accept(client.fd ?? -1);
    } catch (failure) {
      this.onAcceptError(failure as SystemError);
    } finally {
      client.close();
    }
  }

  onAcceptError(error: SystemError): void {
    // Like libuv, ride out a lack of descriptors in silence.
    if (error.code !== 'EMFILE' && error.code !== 'ENFILE') this.server.emit('error', error);
  }

  onConnection(channel: Channel): void {
    const { server } = this;
    if (this.#turnsAway(channel)) return;
    const options = this.#currentSocketOptions();
    const socket = this.protocol?.createSocket(options, channel) ?? new Socket(options, channel);
    const { startPaused } = this.endpoint.settings;
    if (startPaused) channel.startPaused();
    if (server.pauseOnConnect) socket.pause();
    else if (startPaused && !this.protocol) channel.resume();
    if (server.noDelay && this.fed) socket.setNoDelay(true);
    if (server.keepAlive) socket.setKeepAlive(true, server.keepAliveInitialDelay * 1000);
    server._connections++;
    socket.server = socket._server = server;
    try {
      server.emit('connection', socket);
    } finally {
      this.protocol?.afterListeners(socket);
    }
    if (serverSockets.hasSubscribers) serverSockets.publish({ socket });
  }

  /** A program may change these while the server listens. */
  #currentSocketOptions(): AcceptedOptions {
    const { allowHalfOpen, highWaterMark } = this.server;
    const { stream, noDelay } = this.#socketOptions;
    if (stream.allowHalfOpen !== allowHalfOpen || stream.highWaterMark !== highWaterMark) {
      this.#socketOptions = new AcceptedOptions({ allowHalfOpen, highWaterMark }, noDelay);
    }
    return this.#socketOptions;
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
    channel.close(Closing.Destroy);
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
