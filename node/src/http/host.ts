import http from 'node:http';
import type net from 'node:net';
import { debuglog } from 'node:util';

import { LONGEST_TIMER_MS } from '../base/arguments';
import { replaceListener } from '../base/listeners';
import { findNodeFlag } from '../base/node-flags';
import type { Channel } from '../loop/channel';
import type { Endpoint } from '../loop/endpoint';
import { HandlerKind, HttpStep } from '../loop/protocol';
import type { Protocol } from '../net/native-handle';
import { type Serving, serveNatively } from '../net/native-server';
import { keepBodiesForReaders } from '../net/request-bodies';
import type { AcceptedOptions, Socket } from '../net/socket';
import { type InnerProtocol, TlsAcceptor } from '../tls/acceptor';
import { type SecureSocket, withTls } from '../tls/secure-socket';
import { type ConnectionHost, type HostedConnection, HttpConnection } from './connection';
import { Dispatcher } from './dispatcher';
import { Http2Connection } from './http2/connection';
import { offerHttp2ByAlpn } from './http2/offer';
import { type EngineLimitOptions, type Limits, watchLimits } from './limits';
import { Messages } from './messages';
import type { NodeHttpServer } from './node-internals';
import { countNodeRequests, screenFor } from './node-parser';
import { type Route, type RouteAnswer, RouteTable, toRoute } from './routes';
import { HttpSocket } from './socket';

type ConnectionListener = (this: http.Server, socket: net.Socket) => void;

const SecureHttpSocket = withTls(HttpSocket);

const debug = debuglog('ferrings');

export const NODE_LISTENER = Reflect.get(http, '_connectionListener') as ConnectionListener;

const INSECURE_BY_DEFAULT = findNodeFlag(/insecure[-_]http[-_]parser/) !== undefined;

/** Redefined properties make an object a slow dictionary, until V8 sees it used as a prototype. */
function regainFastProperties(object: object): void {
  for (const key in Object.create(object)) void key;
}

export interface HostOptions extends Serving {
  /** Whether it takes all that node:http does, and not only what RFC 9112 allows. */
  lenient: boolean;
  /** Classes of ours that the server may have been made with. */
  ownClasses?: unknown[];
}

/** Has the native engine serve one of Node's own http.Servers or https.Servers. Node keeps its lifecycle. */
export class Host implements ConnectionHost, Protocol, InnerProtocol {
  readonly handler = HandlerKind.HttpEngine;
  readonly Socket = SecureHttpSocket;
  readonly lenient: boolean;
  readonly dispatcher: Dispatcher;
  keepAliveMs = 0;

  readonly #server: NodeHttpServer;
  readonly #secure: boolean;
  readonly #routes = new RouteTable();
  readonly #limits: Limits;
  /** Not a Set, whose discarded tables keep short connections alive until a full collection. */
  readonly #connections: HostedConnection[] = [];
  /** Those that node:http reads. Undefined until there has been one. */
  #nodeSockets: WeakSet<object> | undefined;
  #endpoint: Endpoint | undefined;
  #acceptsUnasked = false;

  constructor(
    given: http.Server,
    options: unknown,
    { lenient, ownClasses = [], ...serving }: HostOptions,
  ) {
    const server = (this.#server = given as NodeHttpServer);
    const own = (typeof options === 'object' ? { ...options } : {}) as EngineLimitOptions;
    this.lenient = lenient;
    this.#secure = 'setSecureContext' in server;
    this.dispatcher = new Dispatcher(server, new Messages(server, ownClasses), this.#routes);
    this.#limits = watchLimits(server, own, lenient, () => this.#configure([]));
    this.#configure([]);
    const protocol = this.#secure ? new TlsAcceptor(server, this) : this;
    if (protocol instanceof TlsAcceptor && this.#limits.maxConcurrentStreams > 0) {
      offerHttp2ByAlpn(protocol);
    }
    serveNatively(server, options, { ...serving, protocol, counts: this.dispatcher.counts });
    const event = this.#secure ? 'secureConnection' : 'connection';
    replaceListener(server, event, NODE_LISTENER, (socket: net.Socket) =>
      this.#onConnection(socket),
    );
    this.#extend('closeIdleConnections', (connection) => connection.closeIfIdle());
    this.#extend('closeAllConnections', (connection) => connection.destroy());
    regainFastProperties(server);
  }

  /** Node's method reaches only the connections that its own parser reads. */
  #extend(method: keyof http.Server, each: (connection: HostedConnection) => void): void {
    const server = this.#server;
    const earlier = Object.getOwnPropertyDescriptor(server, method)?.value as unknown;
    const value = (): void => {
      [...this.#connections].forEach(each);
      const next: unknown = earlier ?? Reflect.get(Object.getPrototypeOf(server) as object, method);
      (next as () => void).call(server);
    };
    Object.defineProperty(server, method, { value, writable: true, configurable: true });
  }

  route(method: string, path: string, answer: RouteAnswer): void {
    this.#configure([this.#routes.add(toRoute(method, path, answer))]);
  }

  #configure(routes: Route[]): void {
    const limits = this.#limits;
    const ms = limits.keepAliveTimeout;
    this.keepAliveMs = ms && Math.min(ms + limits.keepAliveTimeoutBuffer, LONGEST_TIMER_MS);
    const endpoint = this.#endpoint;
    if (endpoint === undefined) return;
    // An I/O thread serves routes by itself. With rivals, a busy worker must leave them the clients.
    const mayBeAlone = endpoint.loop.threaded && !endpoint.hasRivals && !this.#secure;
    this.#acceptsUnasked = mayBeAlone && !this.#routes.empty;
    endpoint.configureHttp({ ...limits, routes, acceptsUnasked: this.#acceptsUnasked });
  }

  // ---- The listening period ----

  prepare(endpoint: Endpoint): void {
    this.#endpoint = endpoint;
    this.#configure(this.#routes.all());
  }

  /** In node:http, a connection that is busy goes on being served. */
  onClose(): void {
    if (this.lenient) return;
    for (const connection of this.#connections) connection.closeWhenIdle();
  }

  // ---- Connections ----

  createSocket(options: AcceptedOptions, channel: Channel): HttpSocket {
    const socket = new HttpSocket(options, channel);
    this.#enlist(new HttpConnection(this, socket, channel));
    return socket;
  }

  beforeListeners(socket: SecureSocket, channel: Channel): void {
    channel.loop.serveHttp(channel.index);
    const connection = new HttpConnection(this, socket as SecureSocket & HttpSocket, channel);
    this.#enlist(connection);
    // The server may have closed during the handshake.
    if (!this.lenient && !this.#server.listening) connection.closeWhenIdle();
  }

  #enlist(connection: HostedConnection): HostedConnection {
    connection.place = this.#connections.push(connection) - 1;
    return connection;
  }

  #onConnection(socket: net.Socket): void {
    const connection = socket instanceof HttpSocket ? socket.engineReader : null;
    if (!(
      connection instanceof HttpConnection && this.#connections[connection.place] === connection
    )) {
      return this.#giveToNode(socket);
    }
    connection.claimed = true;
    if (this.#server.timeout) socket.setTimeout(this.#server.timeout);
  }

  afterListeners(given: Socket): void {
    const socket = given as HttpSocket;
    const connection = socket.engineReader;
    if (!(connection instanceof HttpConnection) || socket.destroyed) return;
    if (!connection.claimed && !this.#acceptsUnasked) {
      // The program has put itself before our listener, as for the PROXY protocol.
      const input = connection.leave();
      if (input.length > 0) socket.unshift(input);
      if (socket.listenerCount('data') > 0 && !socket.isPaused()) socket.resume();
    } else if (this.lenient && (socket.readableLength > 0 || this.#wantsInsecureParser())) {
      // Behind what a listener has put into the stream.
      const input = connection.leave();
      if (input.length > 0) socket.push(input);
      this.serveWithNode(socket, Buffer.alloc(0));
    } else {
      socket.shareIfListenedTo();
      if (socket.readableFlowing === false) socket.engineStep(HttpStep.Hold);
      else socket.holdEngine(false);
    }
  }

  #wantsInsecureParser(): boolean {
    const { httpValidation, insecureHTTPParser } = this.#server;
    if (httpValidation !== undefined) return httpValidation !== 'strict';
    return insecureHTTPParser ?? INSECURE_BY_DEFAULT;
  }

  serveWithNode(socket: HttpSocket, input: Buffer): void {
    debug("a connection goes on with Node's parser, which takes more than the engine's");
    socket.resetTimeout(0, false);
    this.#giveToNode(socket);
    // The program's own listeners have had these bytes.
    if (input.length > 0) socket.listeners('data').at(-1)?.call(socket, input);
  }

  serveHttp2(socket: HttpSocket, channel: Channel): HostedConnection {
    return this.#enlist(new Http2Connection(this, socket, channel));
  }

  #giveToNode(socket: net.Socket): void {
    if (this.#nodeSockets === undefined) {
      const sockets = (this.#nodeSockets = new WeakSet());
      const screen = screenFor(this.dispatcher, this.#limits.maxBodySize);
      countNodeRequests(this.#server, this.dispatcher.counts, (it) => sockets.has(it), screen);
    }
    this.#nodeSockets.add(socket);
    if (socket instanceof HttpSocket) keepBodiesForReaders(socket);
    NODE_LISTENER.call(this.#server, socket);
  }

  forget(connection: HostedConnection): void {
    const connections = this.#connections;
    if (connections[connection.place] !== connection) return;
    const last = connections.pop() as HostedConnection;
    if (last !== connection) connections[(last.place = connection.place)] = last;
  }
}
