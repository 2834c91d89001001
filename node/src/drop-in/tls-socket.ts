import type net from 'node:net';
import type tls from 'node:tls';

import { ChannelStream } from '../socket/channel-stream';
import type { Socket } from '../socket/socket';

/** node:tls runs over a JavaScript stream through a wrapper, which it keeps as the parent. */
type WrappingSocket = tls.TLSSocket & { _parent?: (net.Socket & { stream?: unknown }) | null };

/** The ring socket under a TLS socket. Undefined in fallback. */
export function transportOf(secure: WrappingSocket): Socket | undefined {
  const stream = secure._parent?.stream;
  return stream instanceof ChannelStream ? (stream as Socket) : undefined;
}

/** That wrapper knows no addresses or socket options, so they are taken from the socket below. */
function exposeTransport(secure: tls.TLSSocket): void {
  const socket = transportOf(secure);
  if (socket === undefined) return;
  const forward = (method: 'setNoDelay' | 'setKeepAlive' | 'ref' | 'unref') =>
    function (...list: []): tls.TLSSocket {
      socket[method](...list);
      return secure;
    };
  Object.assign(secure, {
    _getpeername: () => ({
      address: socket.remoteAddress,
      family: socket.remoteFamily,
      port: socket.remotePort,
    }),
    _getsockname: () => socket.address(),
    setNoDelay: forward('setNoDelay'),
    setKeepAlive: forward('setKeepAlive'),
    ref: forward('ref'),
    unref: forward('unref'),
  });
}

/** Makes a server's TLS sockets complete before any of the program's listeners sees them. */
export function completeTlsSockets(server: tls.Server): void {
  server.prependListener('secureConnection', exposeTransport);
  server.prependListener('tlsClientError', (_error, secure) => exposeTransport(secure));
}
