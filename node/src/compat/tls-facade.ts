import type net from 'node:net';
import tls from 'node:tls';

import { TlsAcceptor } from '../tls/acceptor';
import { closeWhenIdle, watchReads } from '../net/busy-reader';
import type { ServerInfo } from '../loop/server-info';
import type { Channel } from '../loop/channel';
import { OPTION_NAMES, type Settings } from '../loop/options';
import { LONGEST_TIMER_MS } from '../base/arguments';
import { descendsFrom } from '../base/reflection';
import { type AcceptedOptions, Socket } from '../net/socket';
import { checkListener, checkPlainObject, type TransportOptions } from './arguments';
import { TransportServer } from './facade';
import { closeAfterWrites } from './close-after-writes';

/** TCP options may stand at the top level, under `tcp` or under `transport`; the later wins. */
export interface TlsTransportOptions extends tls.TlsOptions, TransportOptions {
  tcp?: TransportOptions;
  transport?: TransportOptions;
}

type OnSecureConnection = (socket: tls.TLSSocket) => void;

function splitOptions(options: TlsTransportOptions): [TransportOptions, tls.TlsOptions] {
  checkPlainObject(options, 'The options');
  const { tcp = {}, transport = {}, ...rest } = options;
  checkPlainObject(tcp, 'options.tcp');
  checkPlainObject(transport, 'options.transport');
  const isTcp = ([name]: [string, unknown]): boolean => (OPTION_NAMES as string[]).includes(name);
  const entries = Object.entries(rest);
  const secure: tls.TlsOptions = Object.fromEntries(entries.filter((entry) => !isTcp(entry)));
  // node:tls would read 0 as its default.
  if (secure.handshakeTimeout === 0) secure.handshakeTimeout = LONGEST_TIMER_MS;
  return [{ ...Object.fromEntries(entries.filter(isTcp)), ...tcp, ...transport }, secure];
}

/**
 * Emits `listening(info)`, `secureConnection(socket)`, `tlsClientError(error, socket)` before a
 * handshake ends, `clientError(error, socket)` after it, `close` and `flushed(error)`.
 */
export class IoUringTlsTransportServer extends TransportServer<tls.TLSSocket> {
  /** Does the TLS work on the sockets that it is handed. It never listens. */
  readonly #tls: tls.Server;
  readonly #acceptor: TlsAcceptor;
  readonly #handshaking = new Set<net.Socket>();
  /** Those of ours that one of Node's sockets has taken the place of. */
  readonly #carriers = new WeakMap<net.Socket, net.Socket>();
  readonly #secure = new Set<tls.TLSSocket>();

  constructor(onSecureConnection?: OnSecureConnection);
  constructor(options?: TlsTransportOptions, onSecureConnection?: OnSecureConnection);
  constructor(
    options: TlsTransportOptions | OnSecureConnection = {},
    onSecure?: OnSecureConnection,
  ) {
    if (typeof options === 'function') [options, onSecure] = [{}, options];
    const [tcpOptions, tlsOptions] = splitOptions(options);
    checkListener(onSecure, 'The secure connection listener');
    super(tcpOptions);
    this.#tls = tls.createServer(tlsOptions, (socket) => this.#admit(socket));
    this.#tls.on('tlsClientError', (error, socket) => {
      // node:tls leaves the socket open after a handshake timeout.
      process.nextTick(() => socket.destroy());
      if (this.listening) this.emit('tlsClientError', error, socket);
    });
    this.#acceptor = new TlsAcceptor(this.#tls);
    if (onSecure) this.on('secureConnection', onSecure);
  }

  /** Those whose handshake has ended. */
  connections(): tls.TLSSocket[] {
    return [...this.#secure];
  }

  /** Replaces the key and certificate for the connections to come. */
  setSecureContext(options: tls.SecureContextOptions): void {
    this.#tls.setSecureContext(options);
  }

  override info(): ServerInfo | null {
    const info = super.info();
    if (info !== null) this.#acceptor.describe(info);
    return info;
  }

  #admit(socket: tls.TLSSocket): void {
    const carrier = (socket as { _parent?: net.Socket })._parent ?? socket;
    this.#handshaking.delete(this.#carriers.get(carrier) ?? carrier);
    if (!descendsFrom(Socket, socket)) watchReads(socket, carrier);
    this.#secure.add(socket);
    socket.on('close', () => this.#secure.delete(socket));
    socket.on('error', (error) => this.emit('clientError', error, socket));
    this.emit('secureConnection', socket);
  }

  /** @internal */
  protected prepare(settings: Settings): boolean {
    settings.startPaused = true;
    this.#acceptor.resetCounts();
    this.#acceptor.onNodeSocket = (socket, carrier) => {
      this.#carriers.set(socket, carrier);
      if (settings.idleTimeoutMs > 0) closeWhenIdle(socket, settings.idleTimeoutMs);
    };
    return settings.allowHalfOpen;
  }

  /** @internal */
  protected acceptChannel(channel: Channel, options: AcceptedOptions): void {
    channel.startPaused();
    this.acceptNodeSocket(new Socket(options, channel));
  }

  /** @internal */
  protected acceptNodeSocket(socket: net.Socket): void {
    this.#handshaking.add(socket);
    socket.on('close', () => this.#handshaking.delete(socket));
    this.#tls.emit('connection', socket);
  }

  /** @internal */
  protected closeConnections(): (() => void)[] {
    for (const socket of this.#handshaking) socket.destroy();
    this.connections().forEach(closeAfterWrites);
    this.#secure.clear();
    return [];
  }
}

export function createTlsServer(onSecureConnection?: OnSecureConnection): IoUringTlsTransportServer;
export function createTlsServer(
  options?: TlsTransportOptions,
  onSecureConnection?: OnSecureConnection,
): IoUringTlsTransportServer;
export function createTlsServer(
  options?: TlsTransportOptions | OnSecureConnection,
  onSecureConnection?: OnSecureConnection,
): IoUringTlsTransportServer {
  return new IoUringTlsTransportServer(options as TlsTransportOptions, onSecureConnection);
}
