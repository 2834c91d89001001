// The one place where Node's own TLS serves a connection of ours.

import net from 'node:net';

import { findNodeFlag } from '../base/node-flags';
import { hiddenValue } from '../base/reflection';
import type { Socket } from '../net/socket';
import { makeCarrier } from './carrier';
import { credentialsFor, nativeContext, type TlsServer } from './contexts';

export type ConnectionListener = (this: net.Server, socket: net.Socket) => void;

const FLAG = findNodeFlag(/trace[-_]tls|tls[-_]keylog/);
const EVENTS = ['newSession', 'resumeSession', 'OCSPRequest'];

/** These never change. Each has OpenSSL call into JavaScript in the middle of its work. */
export function optionForNode(server: TlsServer): string | undefined {
  if (hiddenValue(server, 'pskcallback')) return 'the option pskCallback';
  return hiddenValue(server, 'enableTrace') ? 'the option enableTrace' : FLAG;
}

/** What keeps the server's next connection from the native layer. */
export function needOfNode(server: TlsServer, option: string | undefined): string | undefined {
  if (option !== undefined) return option;
  if (server.ALPNCallback) return 'the option ALPNCallback';
  const event = EVENTS.find((name) => server.listenerCount(name) > 0);
  if (event !== undefined) return `a listener for '${event}'`;
  if (server._sharedCreds.context.onticketkeycallback) return 'a callback for ticket keys';
  if (nativeContext(server._sharedCreds.context)) return undefined;
  return `this Node's OpenSSL (${process.versions.openssl}), which the addon cannot call`;
}

export function serveWithNode(
  server: TlsServer,
  listener: ConnectionListener,
  socket: net.Socket,
  protocols: Buffer,
): void {
  const { _sharedCreds, ALPNProtocols } = server;
  server._sharedCreds = credentialsFor(server, 'node');
  server.ALPNProtocols = protocols.length > 0 ? protocols : undefined;
  try {
    listener.call(server, socket);
  } finally {
    Object.assign(server, { _sharedCreds, ALPNProtocols });
  }
}

/**
 * One of Node's sockets on the connection of `carrier`, which must have read nothing. The carrier keeps
 * its own descriptor, so that its server goes on counting the connection and can cut it off.
 */
export function nodeSocketOn(carrier: Socket): net.Socket | undefined {
  const fd = carrier.ringDescriptor(true);
  if (fd === undefined) return undefined;
  const options = { fd, allowHalfOpen: carrier.allowHalfOpen, manualStart: true };
  const socket = new net.Socket(options);
  // Once it has closed, it has no handle to ask.
  const written = (): number => Number(Reflect.get(socket, '_bytesDispatched'));
  makeCarrier(carrier, { socket, wireBytes: () => [socket.bytesRead, written()] }, 0);
  if (carrier.ringChannel?.referenced === false) socket.unref();
  carrier.ref = () => (socket.ref(), carrier);
  carrier.unref = () => (socket.unref(), carrier);
  socket.once('close', () => carrier.destroy());
  carrier.once('close', () => socket.destroy());
  return socket;
}
