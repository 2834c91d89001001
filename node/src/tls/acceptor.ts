import { AsyncResource } from 'node:async_hooks';
import type net from 'node:net';

import { replaceListener } from '../base/listeners';
import { descendsFrom, hiddenValue } from '../base/reflection';
import type { Channel } from '../loop/channel';
import { HandlerKind } from '../loop/protocol';
import type { ServerInfo } from '../loop/server-info';
import type { Protocol } from '../net/native-handle';
import { type Serving, serveNatively } from '../net/native-server';
import { NodeTraffic } from '../net/node-traffic';
import { giveSendFile } from '../net/send-to-socket';
import { AcceptedOptions, Socket } from '../net/socket';
import { passAs } from '../net/socket-identity';
import { type SniCallback, TlsConnection, type TlsHost } from './connection';
import { credentialsFor, type TlsServer } from './contexts';
import { nodeTls } from './node-tls';
import { PlainSecureSocket, type SecureClass, type SecureSocket } from './secure-socket';
import {
  type ConnectionListener,
  needOfNode,
  nodeSocketOn,
  optionForNode,
  serveWithNode,
} from './through-node';

/** @internal A protocol that reads a server's connections natively, above their TLS. */
export interface InnerProtocol extends Pick<Protocol, 'handler' | 'prepare' | 'onClose'> {
  readonly Socket: SecureClass;
  /** Around the `secureConnection` listeners, for sockets of that class. */
  beforeListeners(socket: SecureSocket, channel: Channel): void;
  afterListeners(socket: SecureSocket): void;
}

const isNodesListener = (listener: { name: string }): boolean =>
  listener.name === 'tlsConnectionListener';

/** Whether a tls.Server still has the `connection` listener that starts its TLS. */
export const startsItsOwnTls = (server: net.Server): boolean =>
  server.listeners('connection').some(isNodesListener);

const NO_PROTOCOLS = Buffer.alloc(0);

/** In ALPN's form. A program may assign a list after the server has converted its option. */
function protocolsOf({ ALPNProtocols: given }: TlsServer): Buffer {
  if (Buffer.isBuffer(given)) return given;
  const converted: { ALPNProtocols?: Buffer } = {};
  const convert = Reflect.get(nodeTls(), 'convertALPNProtocols') as (...list: unknown[]) => void;
  if (given) convert(given, converted);
  return converted.ALPNProtocols ?? NO_PROTOCOLS;
}

function findContext(this: SecureSocket, ...[name, choose]: Parameters<SniCallback>): void {
  const contexts = (this.server as TlsServer)._contexts;
  choose(null, contexts.findLast(([pattern]) => pattern.test(name))?.[1]);
}

/** @internal Has the native layer do the TLS of one of Node's own tls.Servers. */
export class TlsAcceptor implements Protocol, TlsHost {
  readonly server: TlsServer;
  readonly handler: HandlerKind;
  readonly startsPaused = true;
  readonly handshakeTimeoutMs: number;
  /** Hears of a connection that one of Node's sockets has taken over. */
  onNodeSocket: ((socket: net.Socket, carrier: net.Socket) => void) | undefined;
  /** What ALPN offers a client, given the server's own list and whether the inner protocol serves. */
  chooseProtocols = (own: Buffer, _isInner: boolean): Buffer => own;

  readonly #inner: InnerProtocol | undefined;
  readonly #nodesListener: ConnectionListener;
  readonly #sniCallback: SniCallback | undefined;
  readonly #optionForNode: string | undefined;
  /** The sockets that this server has accepted. True while their listeners run, once ours has. */
  readonly #accepted = new WeakMap<Socket, boolean>();
  #arriving: Socket | undefined;
  /** The connections whose bytes Node's sockets move, unseen by the loop. */
  #nodeTraffic = new NodeTraffic();

  constructor(given: net.Server, inner?: InnerProtocol) {
    const server = (this.server = given as TlsServer);
    this.#inner = inner;
    this.handler = inner?.handler ?? HandlerKind.Stream;
    this.handshakeTimeoutMs = hiddenValue(server, 'handshake-timeout') as number;
    this.#sniCallback = hiddenValue(server, 'snicallback') as SniCallback | undefined;
    this.#optionForNode = optionForNode(server);
    for (const Class of [PlainSecureSocket, inner?.Socket])
      if (Class) passAs(Class, nodeTls().TLSSocket);

    const listeners = server.rawListeners('connection') as ConnectionListener[];
    const ours = (socket: net.Socket): void => this.#onConnection(socket);
    this.#nodesListener = listeners.find(isNodesListener) as ConnectionListener;
    replaceListener(server, 'connection', this.#nodesListener, ours);
    server.prependListener('secureConnection', (socket: net.Socket) => {
      if (!('sendFile' in socket)) giveSendFile(socket);
    });
  }

  sniCallback(): SniCallback | undefined {
    return this.#sniCallback || (this.server._contexts.length > 0 ? findContext : undefined);
  }

  describe(info: ServerInfo): void {
    const need = info.backend === 'node' ? undefined : needOfNode(this.server, this.#optionForNode);
    info.tls = info.backend === 'node' || need !== undefined ? 'node' : 'native';
    if (need !== undefined)
      info.leftOut = { ...info.leftOut, tls: `Node's TLS serves, because of ${need}` };
    const { bytesReceived = 0, bytesSent = 0 } = this.#nodeTraffic.activity();
    info.bytesReceived += bytesReceived;
    info.bytesSent += bytesSent;
  }

  // ---- The listening period ----

  resetCounts(): void {
    this.#nodeTraffic = new NodeTraffic();
  }

  prepare(...list: Parameters<Protocol['prepare']>): void {
    this.resetCounts();
    this.#inner?.prepare(...list);
  }

  onClose(): void {
    this.#inner?.onClose();
  }

  // ---- Connections ----

  createSocket(options: AcceptedOptions, channel: Channel): Socket {
    const socket = (this.#arriving = new Socket(options, channel));
    this.#accepted.set(socket, false);
    return socket;
  }

  #onConnection(socket: net.Socket): void {
    // As in node:tls, what follows runs in the context of this event.
    const channel = descendsFrom(Socket, socket) && (socket as unknown as Socket).ringChannel;
    if (channel) channel.scope = new AsyncResource('FERRINGS_TLS');
    // The listeners after ours may yet write to it, or close it.
    if (socket === (this.#arriving as unknown)) this.#accepted.set(this.#arriving as Socket, true);
    else this.#serve(socket);
  }

  afterListeners(socket: Socket): void {
    this.#arriving = undefined;
    if (this.#accepted.get(socket) === true) this.#serve(socket);
    // The program has put itself before our listener, as for the PROXY protocol.
    else if (!socket.isPaused()) socket.read(0);
  }

  /** Starts TLS on any stream. */
  #serve(stream: net.Socket): void {
    const { server } = this;
    const socket = descendsFrom(Socket, stream) ? (stream as unknown as Socket) : undefined;
    const onError = (error: Error): unknown => server.emit('tlsClientError', error, socket);
    if (socket?.destroyed || socket?.writableEnded)
      return void socket.on('error', onError).resume();
    const channel = socket?.connecting ? undefined : socket?.ringChannel;
    if (socket === undefined || channel === undefined || channel.layer !== undefined) {
      return this.#serveWithNode(stream);
    }
    const untouched = channel.hasNeverRead && socket.readableLength + channel.written === 0;
    if (needOfNode(server, this.#optionForNode) !== undefined) {
      const substitute = untouched ? nodeSocketOn(socket) : undefined;
      if (substitute) {
        this.#nodeTraffic.track(stream);
        this.onNodeSocket?.(substitute, stream);
      }
      this.#serveWithNode(substitute ?? stream);
    } else if (untouched) {
      this.#start(socket, channel);
    } else {
      socket
        .on('error', onError)
        .surrender(channel, (input) => this.#start(socket.off('error', onError), channel, input));
    }
  }

  #serveWithNode(stream: net.Socket): void {
    const protocols = this.chooseProtocols(protocolsOf(this.server), false);
    serveWithNode(this.server, this.#nodesListener, stream, protocols);
  }

  #start(carrier: Socket, channel: Channel, input?: Buffer): void {
    const Class = (this.#accepted.has(carrier) && this.#inner?.Socket) || PlainSecureSocket;
    const { allowHalfOpen, readableHighWaterMark: highWaterMark } = carrier;
    const socket = new Class(new AcceptedOptions({ allowHalfOpen, highWaterMark }, false), channel);
    socket.tuneAs(carrier);
    const connection = new TlsConnection(this, carrier, socket, channel);
    const protocols = this.chooseProtocols(protocolsOf(this.server), Class !== PlainSecureSocket);
    connection.start(credentialsFor(this.server, 'ferrings'), protocols, input);
  }

  admit(socket: SecureSocket, channel: Channel): void {
    const { server } = this;
    const inner = descendsFrom(this.#inner?.Socket, socket) ? this.#inner : undefined;
    inner?.beforeListeners(socket, channel);
    if (server.pauseOnConnect) socket.pause();
    channel.resume();
    try {
      server.emit('secureConnection', socket);
    } finally {
      inner?.afterListeners(socket);
    }
  }
}

/** @internal */
export function serveTlsNatively(server: net.Server, options: unknown, serving?: Serving): void {
  serveNatively(server, options, { ...serving, protocol: new TlsAcceptor(server) });
}
