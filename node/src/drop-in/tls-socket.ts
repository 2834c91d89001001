import type net from 'node:net';
import type tls from 'node:tls';

import { giveSendFile } from '../files/send-to-socket';
import { ChannelStream } from '../socket/channel-stream';

/** node:tls runs over a JavaScript stream through a wrapper, and over a net.Socket directly. */
type WrappingSocket = tls.TLSSocket & {
  _handle?: { _parentWrap?: net.Socket & { stream?: net.Socket } } | null;
};

/** The socket under a TLS socket that is not destroyed. */
export function transportOf(secure: WrappingSocket): net.Socket | undefined {
  const parent = secure._handle?._parentWrap;
  return parent?.stream ?? parent;
}

/** That wrapper knows no addresses or socket options, so they are taken from the socket below. */
function exposeTransport(secure: tls.TLSSocket): void {
  const socket = transportOf(secure);
  if (!(socket instanceof ChannelStream)) return;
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
  server.prependListener('secureConnection', giveSendFile);
  server.prependListener('tlsClientError', (_error, secure) => exposeTransport(secure));
}
