// Node makes every context, so its defaults, its checks and its trust apply unchanged.

import type tls from 'node:tls';

import { type NativeContext, nativeTls } from './binding';
import { nodeTls } from './node-tls';

/** What tls.createSecureContext() keeps as `context`. */
interface Handle {
  setTicketKeys(keys: Buffer): void;
  onticketkeycallback?: unknown;
}

export interface Credentials {
  context: Handle;
}

export type TlsServer = tls.Server & {
  _sharedCreds: Credentials;
  _contexts: [name: RegExp, context: Handle][];
  sessionIdContext: string;
  requestCert: boolean;
  rejectUnauthorized: boolean;
  pauseOnConnect: boolean;
  ALPNProtocols?: Buffer;
  ALPNCallback?: unknown;
};

export type TlsUser = 'ferrings' | 'node';

const natives = new WeakMap<object, NativeContext | undefined>();
const firstUsers = new WeakMap<Credentials, TlsUser>();
const twins = new WeakMap<Credentials, Credentials>();

/** Throws unless `context` is a context's. Undefined if the addon cannot call this Node's OpenSSL. */
export function nativeContext(context: object): NativeContext | undefined {
  if (!natives.has(context)) {
    let decoy: tls.TLSSocket | undefined;
    const options = { secureContext: { context }, enableTrace: false };
    const makeDecoy = (): unknown =>
      (decoy = new (nodeTls().TLSSocket)(undefined as never, options));
    natives.set(context, nativeTls().contextOf(makeDecoy));
    decoy?.destroy();
  }
  return natives.get(context);
}

function makeTwin(server: TlsServer): Credentials {
  // A server keeps its options as properties.
  const scratch = Object.create(server) as TlsServer;
  nodeTls().Server.prototype.setSecureContext.call(scratch, server as tls.SecureContextOptions);
  return scratch._sharedCreds;
}

/**
 * Node's TLS and ours each set a context's callbacks, so they cannot share one. The first to ask gets
 * the server's own, and the other an equal one.
 */
export function credentialsFor(server: TlsServer, user: TlsUser): Credentials {
  const own = server._sharedCreds;
  if (!firstUsers.has(own)) firstUsers.set(own, user);
  if (firstUsers.get(own) === user) return own;
  const twin = twins.get(own) ?? makeTwin(server);
  twins.set(own, twin);
  twin.context.setTicketKeys(server.getTicketKeys());
  return twin;
}
