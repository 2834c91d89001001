// Node makes every context, so its defaults, its checks and its trust apply unchanged.

import type tls from 'node:tls';

import { type NativeContext, nativeTls } from './binding';
import { nodeTls } from './node-tls';

/** What tls.createSecureContext() keeps as `context`. */
interface Handle {
  getTicketKeys(): Buffer;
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

/** The program may have changed these since, or the context, so they are taken from the context. */
const IDENTITY_OPTIONS = [
  'key',
  'cert',
  'pfx',
  'ca',
  'crl',
  'privateKeyEngine',
  'privateKeyIdentifier',
];

function makeTwin(server: TlsServer): Credentials {
  // A server keeps its options as properties.
  const [options, scratch] = [0, 1].map(() => Object.create(server) as TlsServer);
  for (const name of IDENTITY_OPTIONS) Reflect.set(options, name, undefined);
  nodeTls().Server.prototype.setSecureContext.call(scratch, options as tls.SecureContextOptions);
  const [into, from] = [scratch, server].map((each) => nativeContext(each._sharedCreds.context));
  if (into && from && nativeTls().copyIdentity(into, from)) return scratch._sharedCreds;
  throw new Error("OpenSSL cannot copy the server's certificates");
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
  const keys = server.getTicketKeys();
  if (!keys.equals(twin.context.getTicketKeys())) twin.context.setTicketKeys(keys);
  return twin;
}
