// A drop-in for node:tls: its own server, on our sockets. The client side is Node's.

import tls from 'node:tls';

import { callableServer } from './net/callable';
import { passOn } from './net/pass-on';
import type { RingServer, RingServerOptions } from './net/native-server';
import { serveTlsNatively } from './tls/acceptor';
import type { SendsFiles } from './net/send-to-socket';

passOn(exports as object, tls, ['Server', 'createServer']);

export * from 'node:tls';
// Named again, since an ES module can import only the names that it can see in this file.
export {
  checkServerIdentity,
  connect,
  createSecureContext,
  DEFAULT_CIPHERS,
  DEFAULT_ECDH_CURVE,
  DEFAULT_MAX_VERSION,
  DEFAULT_MIN_VERSION,
  getCiphers,
  rootCertificates,
  TLSSocket,
} from 'node:tls';
export * as default from './tls';

export type TlsOptions = tls.TlsOptions & RingServerOptions;

type Listener = (socket: tls.TLSSocket & SendsFiles) => void;

/** Node's own type, so that each stands in for the other. */
export type Server = tls.Server;
/** What createServer() and `new Server()` make. */
export type NativeServer = Server & RingServer;

interface ServerConstructor {
  readonly prototype: NativeServer;
  new (listener?: Listener): NativeServer;
  new (options: TlsOptions, listener?: Listener): NativeServer;
}

class RingTlsServer extends tls.Server {
  constructor(options?: unknown, listener?: unknown) {
    super(options as TlsOptions, listener as (socket: tls.TLSSocket) => void);
    serveTlsNatively(this, options);
  }
}

export const Server = callableServer(
  RingTlsServer,
  tls.Server,
  serveTlsNatively,
) as unknown as ServerConstructor;

export function createServer(listener?: Listener): NativeServer;
export function createServer(options: TlsOptions, listener?: Listener): NativeServer;
export function createServer(options?: unknown, listener?: unknown): unknown {
  return new RingTlsServer(options, listener);
}
