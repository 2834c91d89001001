// Whether a server can serve HTTP/2, and which of its clients are told so.

import type net from 'node:net';

import { show, withCode } from '../../base/errors';
import { descendsFrom } from '../../base/reflection';
import { binding, FerringsNativeLoadError } from '../../loop/load';
import { invalidOption } from '../../loop/options';
import { Socket } from '../../net/socket';
import { passAs } from '../../net/socket-identity';
import type { TlsServer } from '../../tls/contexts';
import { nodeTls } from '../../tls/node-tls';
import { needOfNode, optionForNode } from '../../tls/through-node';
import { SecureStreamSocket } from './stream-socket';

function lacksNghttp2(): boolean {
  try {
    return !(binding() as { hasNghttp2?: boolean }).hasNghttp2;
  } catch (error) {
    // Node's own modules will serve, and listen() warns of that.
    if (error instanceof FerringsNativeLoadError) return false;
    throw error;
  }
}

export function checkHttp2Option(value: unknown): void {
  if (value !== undefined && typeof value !== 'boolean') {
    throw invalidOption(`The option http2 must be a boolean. Received ${show(value)}`, TypeError);
  }
  if (!value || !lacksNghttp2()) return;
  const message =
    `The option http2 needs a Node that exports nghttp2 1.52 or later, and ${process.execPath} ` +
    'does not. The builds of nodejs.org do';
  throw withCode(new Error(message), 'ERR_FERRINGS_HTTP2_UNAVAILABLE');
}

/** In ALPN's form: a name after a byte with its length. */
const H2 = Buffer.from('\x02h2');

function splitProtocols(list: Buffer): Buffer[] {
  const names: Buffer[] = [];
  for (let at = 0; at < list.length; at += list[at] + 1) {
    names.push(list.subarray(at, at + list[at] + 1));
  }
  return names;
}

/** Offers h2 to the clients that the engine will serve. Node's TLS and parser could not keep to it. */
export function offerHttp2ByAlpn(given: net.Server): void {
  const server = given as TlsServer;
  const option = optionForNode(server);
  const own = splitProtocols(server.ALPNProtocols ?? Buffer.alloc(0));
  const others = own.filter((name) => !name.equals(H2));
  const withHttp2 = Buffer.concat(others.length < own.length ? own : [H2, ...own]);
  const without = others.length > 0 ? Buffer.concat(others) : undefined;
  passAs(SecureStreamSocket, nodeTls().TLSSocket);
  server.ALPNProtocols = without;
  server.prependListener('connection', (socket: net.Socket) => {
    const accepted = descendsFrom(Socket, socket) && Reflect.get(socket, 'server') === server;
    server.ALPNProtocols = accepted && !needOfNode(server, option) ? withHttp2 : without;
  });
}
