import { EventEmitter } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';

import { checkType, wrongType } from '../base/arguments';
import { serveHttp } from '../http/server';
import { invalidOption } from '../loop/options';
import { Frame, native } from './binding';
import { acceptance, checkRequest, type Offers, originOf, readOffers, Refusal } from './handshake';
import {
  checkDeflateOptions,
  DEFAULTS,
  type HandshakeOptions,
  type PerMessageDeflateOptions,
  type SocketOptions,
  type SourceOptions,
  toSocketSettings,
  type Verdict,
} from './options';
import { isInMemory, type Sendable, toBytes, toPayload } from './payload';
import { Topics } from './topics';
import { attach, dataFrame, senderOf, WebSocket } from './websocket';

export interface ServerOptions<Socket extends WebSocket = WebSocket>
  extends SourceOptions, HandshakeOptions, SocketOptions {
  /** Whether there is a `clients`. */
  clientTracking?: boolean;
  /** A subclass to make the sockets of. */
  WebSocket?: new (address: null, ...rest: never[]) => Socket;
}

export interface PublishOptions {
  binary?: boolean;
  compress?: boolean;
  /** A subscriber to leave out, such as the one that the message came from. */
  except?: WebSocket;
}

export interface ServerEvents<Socket> {
  connection: [socket: Socket, request: IncomingMessage];
  headers: [lines: string[], request: IncomingMessage];
  wsClientError: [error: Error, socket: Duplex, request: IncomingMessage];
  listening: [];
  error: [error: Error];
  close: [];
}

type OnUpgraded<Socket> = (socket: Socket, request: IncomingMessage) => void;

const upgradedSockets = new WeakSet<Duplex>();

function destroyThis(this: Duplex): void {
  this.destroy();
}

function createOwnServer({ backend, ioThread }: SourceOptions): http.Server {
  const server = http.createServer((_request, response) => {
    const fields = { Connection: 'Upgrade', Upgrade: 'websocket', 'Content-Type': 'text/plain' };
    response.statusCode = 426;
    for (const [name, value] of Object.entries(fields)) response.setHeader(name, value);
    response.end(http.STATUS_CODES[426]);
  });
  serveHttp(server, { backend, ioThread }, { lenient: true });
  return server;
}

export interface WebSocketServer<Socket extends WebSocket = WebSocket> {
  on<E extends keyof ServerEvents<Socket>>(
    event: E,
    listener: (this: this, ...list: ServerEvents<Socket>[E]) => void,
  ): this;
  on(event: string | symbol, listener: (this: this, ...list: never[]) => void): this;
  once<E extends keyof ServerEvents<Socket>>(
    event: E,
    listener: (this: this, ...list: ServerEvents<Socket>[E]) => void,
  ): this;
  once(event: string | symbol, listener: (this: this, ...list: never[]) => void): this;
}

/** Takes upgrades, from a server of its own, from the program's, or through handleUpgrade(). */
// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging -- The interface types its events.
export class WebSocketServer<Socket extends WebSocket = WebSocket> extends EventEmitter {
  /** Read anew for each upgrade. */
  options: ServerOptions<Socket>;
  /** Absent without `clientTracking`. */
  declare clients: Set<Socket>;
  /** @internal As ws has it. */
  _server: http.Server | null = null;

  readonly #topics = new Topics();
  #state: 'running' | 'closing' | 'awaiting clients' | 'closed' = 'running';
  readonly #forwarded = Object.entries({
    listening: () => this.emit('listening'),
    error: (error: Error) => this.emit('error', error),
    upgrade: (request: IncomingMessage, socket: Duplex, head: Buffer) =>
      this.handleUpgrade(request, socket, head, (...list) => this.emit('connection', ...list)),
  });

  constructor(options: ServerOptions<Socket>, onListening?: () => void) {
    super();
    const all = (this.options = { ...DEFAULTS, WebSocket, ...options } as ServerOptions<Socket>);
    const { port, host, backlog, server, noServer } = all;
    const listens = port !== null && port !== undefined;
    if ([listens, server, noServer].filter(Boolean).length !== 1) {
      throw invalidOption('Give exactly one of the options port, server and noServer', TypeError);
    }
    if (all.perMessageDeflate === true) all.perMessageDeflate = {};
    // All three throw now, and not at the first client.
    checkDeflateOptions(all.perMessageDeflate || {});
    toSocketSettings(all);
    native();

    if (all.clientTracking) this.clients = new Set();
    this._server = listens ? createOwnServer(all) : (server ?? null);
    for (const [event, listener] of this.#forwarded) this._server?.on(event, listener);
    if (listens) this._server?.listen(port, host as string, backlog as number, onListening);
  }

  address(): AddressInfo | string | null {
    if (this.options.noServer) throw new Error('A server with "noServer" has no address');
    return this._server?.address() ?? null;
  }

  // ---- Upgrades ----

  shouldHandle(request: IncomingMessage): boolean {
    const { path } = this.options;
    return !path || request.url?.split('?', 1)[0] === path;
  }

  handleUpgrade(
    request: IncomingMessage,
    socket: Duplex,
    head: Buffer,
    callback: OnUpgraded<Socket>,
  ): void {
    socket.on('error', destroyThis);
    const refusal = checkRequest(request);
    if (refusal !== undefined) return this.#refuseClient(refusal, socket, request);
    if (!this.shouldHandle(request)) return new Refusal(400).sendOn(socket);
    const { perMessageDeflate, verifyClient } = this.options;
    const deflate = (perMessageDeflate || undefined) as PerMessageDeflateOptions | undefined;
    const offers = readOffers(request, deflate);
    if (offers instanceof Refusal) return this.#refuseClient(offers, socket, request);

    const verdict: Verdict = (verified, status, message, headers) => {
      if (verified) this.#accept(request, socket, head, offers, callback);
      else new Refusal(status || 401, message, headers).sendOn(socket);
    };
    if (!verifyClient) return verdict(true);
    const { authorized, encrypted } = request.socket as { authorized?: true; encrypted?: true };
    const info = {
      origin: originOf(request),
      secure: Boolean(authorized || encrypted),
      req: request,
    };
    if (verifyClient.length === 2) verifyClient.call(this.options, info, verdict);
    else verdict(Boolean(Reflect.apply(verifyClient, this.options, [info])));
  }

  #refuseClient(refusal: Refusal, socket: Duplex, request: IncomingMessage): void {
    if (this.listenerCount('wsClientError') === 0) refusal.sendOn(socket);
    else this.emit('wsClientError', new Error(refusal.message), socket, request);
  }

  #accept(
    request: IncomingMessage,
    socket: Duplex,
    head: Buffer,
    { protocols, deflate }: Offers,
    callback: OnUpgraded<Socket>,
  ): void {
    if (!socket.readable || !socket.writable) return void socket.destroy();
    if (upgradedSockets.has(socket)) {
      throw new Error(
        'handleUpgrade() was called more than once for this socket. ' +
          'WebSocket servers that share an HTTP server need "noServer"',
      );
    }
    if (this.#state !== 'running') return new Refusal(503).sendOn(socket);

    const { options } = this;
    const settings = toSocketSettings(options);
    const Class = options.WebSocket ?? WebSocket;
    const webSocket = Reflect.construct(Class, [null, undefined, options]) as Socket;
    const protocol = this.#chooseProtocol(protocols, request);
    const lines = acceptance(request, protocol, deflate);
    this.emit('headers', lines, request);
    socket.write(`${lines.join('\r\n')}\r\n\r\n`);
    socket.off('error', destroyThis);
    upgradedSockets.add(socket);
    const compression = deflate?.compression;
    attach(webSocket, { socket, head, protocol, compression, settings, topics: this.#topics });
    if (this.clients) this.#track(webSocket);
    callback(webSocket, request);
  }

  #chooseProtocol(offered: Set<string>, request: IncomingMessage): string {
    if (offered.size === 0) return '';
    const { options } = this;
    return options.handleProtocols
      ? options.handleProtocols(offered, request) || ''
      : [...offered][0];
  }

  #track(webSocket: Socket): void {
    this.clients.add(webSocket);
    webSocket.on('close', () => {
      this.clients.delete(webSocket);
      this.#finishIfDeserted();
    });
  }

  // ---- Topics ----

  /** Sends one message to each subscriber, behind what it has been sent. Returns their number. */
  publish(topic: string, data: Exclude<Sendable, Blob>, options?: PublishOptions): number {
    checkType(topic, 'topic', 'string');
    const payload = toPayload(data);
    if (!isInMemory(payload)) throw wrongType('data', 'a string or bytes', data);
    const except = options?.except && senderOf(options.except);
    return this.#topics.publish(
      topic,
      dataFrame(data, options) | Frame.Fin,
      toBytes(payload),
      except,
    );
  }

  subscriberCount(topic: string): number {
    return this.#topics.count(topic);
  }

  // ---- Closing ----

  /** Takes no more upgrades. Open sockets stay open, and 'close' follows the last of them. */
  close(callback?: (error?: Error) => void): void {
    if (this.#state === 'closed') {
      if (callback) this.once('close', () => callback(new Error('The server is not running')));
      return process.nextTick(() => this.#finish());
    }
    if (callback) this.once('close', callback);
    if (this.#state !== 'running') return;
    const server = this._server;
    this._server = null;
    for (const [event, listener] of this.#forwarded) server?.off(event, listener);
    const ownsServer = server !== null && server !== this.options.server;
    this.#state = ownsServer ? 'closing' : 'awaiting clients';
    if (ownsServer) server.close(() => this.#finish());
    else this.#finishIfDeserted();
  }

  #finishIfDeserted(): void {
    if (this.#state !== 'awaiting clients' || this.clients?.size > 0) return;
    this.#state = 'closing';
    process.nextTick(() => this.#finish());
  }

  #finish(): void {
    this.#state = 'closed';
    this.emit('close');
  }
}
