import type tls from 'node:tls';

import { LONGEST_TIMER_MS } from '../base/arguments';
import { type SystemError, withCode } from '../base/errors';
import { type Channel, type ChannelLayer, wide } from '../loop/channel';
import {
  Event,
  TlsClosedEvent,
  TlsFact,
  TlsFailedEvent,
  TlsFlag,
  TlsHandshakeEvent,
} from '../loop/protocol';
import type { Socket } from '../net/socket';
import { type NativeTls, nativeTls } from './binding';
import { type Carried, makeCarrier } from './carrier';
import { type Credentials, nativeContext, type TlsServer } from './contexts';
import { authorizationErrorOf, failureError, hangUp, opensslError } from './errors';
import { nodeTls } from './node-tls';
import type { SecureSocket } from './secure-socket';

type Choose = (error?: Error | null, context?: unknown) => void;
export type SniCallback = (this: SecureSocket, name: string, choose: Choose) => void;

/** What a connection needs of its server. */
export interface TlsHost {
  readonly server: TlsServer;
  readonly handshakeTimeoutMs: number;
  /** Undefined if every name gets the server's own certificate. */
  sniCallback(): SniCallback | undefined;
  /** The peer is accepted. Its socket is paused. */
  admit(socket: SecureSocket, channel: Channel): void;
}

const NO_BYTES = Buffer.alloc(0);
const ignore = (): void => {};
const toUint32 = (value: number): number => Math.max(0, Math.min(value, LONGEST_TIMER_MS));

/** Does for the native layer's events what a tls.Server does for its own sockets'. */
export class TlsConnection implements ChannelLayer, Carried {
  readonly #native: NativeTls = nativeTls();
  readonly #host: TlsHost;
  readonly #channel: Channel;
  readonly #sniCallback: SniCallback | undefined;
  /** Kept alive, since OpenSSL asks them for the ticket keys. */
  #credentials: Credentials | undefined;
  #identity: object | undefined;
  #requestsCertificate: boolean;
  #rejectsUnauthorized: boolean;
  #mayRenegotiate = true;
  #lastWireBytes: [number, number] | undefined;

  constructor(
    host: TlsHost,
    readonly carrier: Socket,
    readonly socket: SecureSocket,
    channel: Channel,
  ) {
    this.#host = host;
    this.#channel = channel;
    this.#sniCallback = host.sniCallback();
    this.#requestsCertificate = Boolean(host.server.requestCert);
    this.#rejectsUnauthorized = Boolean(host.server.rejectUnauthorized);
    socket.ringTls = this;
    socket.server = host.server;
    // As in node:tls, a socket that fails with nobody listening does not end the process.
    socket.on('error', ignore);
  }

  /** `input` is what has been read from the carrier. */
  start(credentials: Credentials, protocols: Buffer, input: Buffer = NO_BYTES): void {
    const { server, handshakeTimeoutMs } = this.#host;
    const channel = this.#channel;
    const { CLIENT_RENEG_LIMIT, CLIENT_RENEG_WINDOW } = nodeTls();
    makeCarrier(this.carrier, this, input.length);
    this.#credentials = credentials;
    channel.coverWith(this);
    this.#native.start(
      channel.loop.native,
      channel.index,
      nativeContext(this.#credentials.context) as object,
      (this.#requestsCertificate ? TlsFlag.RequestsCertificate : 0) |
        (this.#rejectsUnauthorized ? TlsFlag.RejectsUnauthorized : 0) |
        (this.#sniCallback ? TlsFlag.ChoosesIdentity : 0) |
        (server.listenerCount('keylog') > 0 ? TlsFlag.LogsKeys : 0),
      protocols,
      handshakeTimeoutMs > 0 ? toUint32(handshakeTimeoutMs) : LONGEST_TIMER_MS,
      toUint32(CLIENT_RENEG_LIMIT),
      toUint32(CLIENT_RENEG_WINDOW),
      input,
      server.sessionIdContext,
    );
  }

  // ---- Events ----

  onLayerEvent(type: Event, at: number): void {
    const { socket } = this;
    const { loop } = this.#channel;
    const { events } = loop;
    if (type === Event.TlsClosed) {
      const counts = [TlsClosedEvent.ReadLow, TlsClosedEvent.WrittenLow];
      this.#lastWireBytes = counts.map((low) => wide(events, at + low)) as [number, number];
    } else if (type === Event.TlsKey) {
      this.#host.server.emit('keylog', loop.chunk(at), socket);
    } else if (this.#channel.closing) {
      return;
    } else if (type === Event.TlsHandshake) {
      const names = loop.text(at);
      const split = events[at + TlsHandshakeEvent.ProtocolLength];
      socket.alpnProtocol = names.slice(0, split) || false;
      socket.servername ??= names.slice(split) || false;
      this.#onHandshake(events[at + TlsHandshakeEvent.Verdict]);
    } else if (type === Event.TlsServerName) {
      this.#onServerName((socket.servername = loop.text(at)));
    } else {
      const [name, ...words] = loop.text(at).split('\0');
      socket.servername ??= name || null;
      this.#fail(failureError(events[at + TlsFailedEvent.Failure], words, this.#mayRenegotiate));
    }
  }

  #fail(error: Error): void {
    // Gracefully, for the alert's sake.
    if (this.socket.secureConnecting) this.socket.destroyGracefully(error);
    else this.socket.destroy(error);
  }

  #onHandshake(verdict: number): void {
    const { socket } = this;
    socket.authorized = this.#requestsCertificate && verdict === 0;
    socket.authorizationError = verdict === 0 ? null : authorizationErrorOf(verdict);
    if (verdict !== 0 && this.#rejectsUnauthorized) return void socket.destroy();
    if (!socket.secureConnecting) return void socket.emit('secure');
    socket.secureConnecting = false;
    this.#channel.startPaused();
    this.#host.admit(socket, this.#channel);
  }

  #onServerName(name: string): void {
    const { socket } = this;
    let answered = false;
    const choose: Choose = (error, context) => {
      if (answered)
        error = withCode(new Error('Callback called multiple times'), 'ERR_MULTIPLE_CALLBACK');
      answered = true;
      if (error) socket.destroy(error);
      else if (!this.#channel.closing) this.#chooseIdentity(context);
    };
    try {
      this.#sniCallback?.call(socket, name, choose);
    } catch (error) {
      socket.destroy(error as Error);
    }
  }

  #chooseIdentity(given: unknown): void {
    const { loop, index } = this.#channel;
    const context: unknown = given
      ? (Reflect.get(Object(given), 'context') ?? given)
      : this.#identity;
    let identity;
    try {
      identity = Object(context) === context ? nativeContext(context as object) : undefined;
    } catch {
      return void this.socket.destroy(new TypeError('Invalid SNI context'));
    }
    this.#native.chooseIdentity(loop.native, index, identity);
  }

  // ---- Closing ----

  onDestroyed(error: Error | null): void {
    const { socket } = this;
    this.carrier.destroy();
    if (!socket.secureConnecting) return;
    process.nextTick(() => this.#host.server.emit('tlsClientError', error ?? hangUp(), socket));
  }

  onLayerClosed(error: SystemError | undefined): void {
    if (this.carrier.destroyed) this.carrier.onChannelClosed(error);
  }

  // ---- For the socket's methods ----

  fact(fact: TlsFact): Buffer[] {
    const { loop, index, isClosed } = this.#channel;
    return isClosed ? [] : this.#native.fact(loop.native, index, fact);
  }

  wireBytes(): [number, number] {
    if (this.#lastWireBytes) return this.#lastWireBytes;
    const [read = 0, written = 0] = this.fact(TlsFact.WireBytes).map(Number);
    return [read, written];
  }

  silentMs(): number {
    const { loop, index, isClosed } = this.#channel;
    return isClosed ? 0 : this.#native.silentMs(loop.native, index);
  }

  setIdentity(given: tls.SecureContext | tls.SecureContextOptions): void {
    const made = 'context' in given ? given : nodeTls().createSecureContext(given);
    this.#identity = made.context as object;
  }

  exportKeys(length: number, label: string, context: Buffer | undefined): Buffer {
    const { loop, index, isClosed } = this.#channel;
    const keys = Buffer.alloc(length);
    if (!isClosed && this.#native.exportKeys(loop.native, index, keys, label, context)) return keys;
    throw new Error(`OpenSSL cannot export ${length} bytes under that label`);
  }

  limitRecords(size: number): boolean {
    const { loop, index, isClosed } = this.#channel;
    return !isClosed && this.#native.limitRecords(loop.native, index, size);
  }

  forbidRenegotiation(): void {
    const { loop, index, isClosed } = this.#channel;
    this.#mayRenegotiate = false;
    if (!isClosed) this.#native.forbidRenegotiation(loop.native, index);
  }

  /** Returns why not. */
  renegotiate(
    options: Pick<tls.TlsOptions, 'requestCert' | 'rejectUnauthorized'>,
  ): Error | undefined {
    const { loop, index, isClosed } = this.#channel;
    if (isClosed) return hangUp();
    const requests = Boolean(options.requestCert ?? this.#requestsCertificate);
    const rejects = Boolean(options.rejectUnauthorized ?? this.#rejectsUnauthorized);
    const refusal = this.#native.renegotiate(loop.native, index, requests, rejects);
    if (refusal !== undefined) return opensslError(refusal.split('\0'));
    [this.#requestsCertificate, this.#rejectsUnauthorized] = [requests, rejects];
    return undefined;
  }
}
