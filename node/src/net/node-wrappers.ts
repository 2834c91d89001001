// node:tls and node:http2 wrap a JavaScript stream in a net.Socket of their own, which knows nothing
// of the connection. The stream never gets to see that wrapper, so all net.Sockets are watched.

import net from 'node:net';

import { descendsFrom } from '../base/reflection';

interface Wrapper {
  stream?: unknown;
  _handle?: { _parentWrap?: Wrapper } | null;
  _getpeername: (this: Wrapper) => object;
  _getsockname: (this: Wrapper) => object;
}

/** What node:http2 asks of a TLS socket. */
const TLS_MEMBERS = ['encrypted', 'alpnProtocol', 'servername', 'authorized', 'authorizationError'];

const wrapped = new WeakSet<object>();
let watching = false;

/** Whether node:tls or node:http2 reads this stream. */
export const isWrappedByNode = (stream: object): boolean => wrapped.has(stream);

/** What a libuv handle has, and the wrapper's handle lacks. Node skips a missing one in silence. */
function controlsOf(socket: net.Socket): object {
  const setKeepAlive = socket.setKeepAlive.bind(socket) as (...list: unknown[]) => unknown;
  const inMs = (seconds?: number): number | undefined => seconds && seconds * 1000;
  return {
    ref: () => void socket.ref(),
    unref: () => void socket.unref(),
    setNoDelay: (noDelay: boolean) => (socket.setNoDelay(noDelay), 0),
    setKeepAlive(enable: boolean, delay?: number, interval?: number, count?: number): number {
      setKeepAlive(enable, inMs(delay), inMs(interval), count);
      return 0;
    },
  };
}

function adopt(wrapper: Wrapper, socket: net.Socket): void {
  wrapped.add(socket);
  Object.assign(wrapper._handle ?? {}, controlsOf(socket));
  if (!('getPeerCertificate' in socket)) return;
  for (const name of TLS_MEMBERS) Reflect.set(wrapper, name, Reflect.get(socket, name));
  const { getPeerCertificate } = socket as { getPeerCertificate: () => object };
  Reflect.set(wrapper, 'getPeerCertificate', getPeerCertificate.bind(socket));
}

export function watchWrappersOf(Class: new () => net.Socket): void {
  if (watching) return;
  watching = true;
  const prototype = net.Socket.prototype as unknown as Wrapper;
  Object.defineProperty(prototype, 'stream', {
    configurable: true,
    set(this: Wrapper, value: unknown) {
      const plain = { value, writable: true, enumerable: true, configurable: true };
      Object.defineProperty(this, 'stream', plain);
      const isWrapper = this.constructor.name === 'JSStreamSocket';
      if (isWrapper && descendsFrom(Class, value)) adopt(this, value as net.Socket);
    },
  });

  // Kept, since a TLS socket forgets its wrapper when it closes.
  const known = new WeakMap<Wrapper, net.Socket>();
  const below = (wrapper: Wrapper): net.Socket | undefined => {
    const { stream } = wrapper._handle?._parentWrap ?? wrapper;
    if (descendsFrom(Class, stream)) {
      known.set(wrapper, stream as net.Socket);
    }
    return known.get(wrapper);
  };
  const { _getpeername: peerName, _getsockname: socketName } = prototype;
  prototype._getpeername = function () {
    const socket = below(this);
    if (socket === undefined) return peerName.call(this);
    return { address: socket.remoteAddress, family: socket.remoteFamily, port: socket.remotePort };
  };
  prototype._getsockname = function () {
    return below(this)?.address() ?? socketName.call(this);
  };
}
