import type net from 'node:net';
import { Duplex } from 'node:stream';
import type tls from 'node:tls';

import { giveSendFile } from '../files/send-to-socket';
import { watchReads } from '../socket/busy-reader';
import { ChannelStream } from '../socket/channel-stream';
import { tlsFlushers } from '../socket/native-layer';
import { keepBodiesForReaders } from '../socket/request-bodies';

/** node:tls runs over a JavaScript stream through a wrapper, and over a net.Socket directly. */
interface Wrapper extends net.Socket {
  stream?: net.Socket;
  _handle?: object | null;
  doWrite?: (request: object, pieces: Buffer[]) => number;
  finishWrite?: (handle: object, error: number) => void;
}

type WrappingSocket = tls.TLSSocket & {
  _handle?: { _parentWrap?: Wrapper; writeQueueSize?: number } | null;
};

/** About what a socket takes at once. More than this is not expected to outlive a destroy(). */
const MOST_FLUSHED_BYTES = 64 * 1024;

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

/**
 * node:tls passes on one write at a time, and hears of ours a turn or two later than of its own. So
 * at an exit or a destroy() it may hold bytes that node:net would have sent, such as a first reply
 * behind the session tickets. It is then told early that the write before them is done.
 */
function flushAtTheEnd(secure: WrappingSocket): void {
  const wrapper = secure._handle?._parentWrap;
  const { stream, doWrite, finishWrite } = wrapper ?? {};
  if (!(wrapper && doWrite && finishWrite && stream instanceof ChannelStream)) return;

  let passedBytes = 0; // They count as queued until their write is finished.
  wrapper.doWrite = (request, pieces) => {
    passedBytes = pieces.reduce((sum, piece) => sum + piece.length, 0);
    return doWrite.call(wrapper, request, pieces);
  };
  const flush = (): void => {
    const heldBytes = (secure._handle?.writeQueueSize ?? 0) - passedBytes;
    // With nothing held, finishing would run a write's callback before the kernel has its bytes.
    if (heldBytes <= 0 || heldBytes > MOST_FLUSHED_BYTES) return;
    if (wrapper._handle && stream.writable) finishWrite.call(wrapper, wrapper._handle, 0);
  };
  tlsFlushers.set(stream, flush);

  const destroy = secure._destroy.bind(secure);
  secure._destroy = (error, callback) => {
    flush();
    destroy(error, callback);
  };
}

/** The peer's close_notify must wait for the replies before it, as a plain socket's FIN does. */
function pushAfterWrites(this: tls.TLSSocket, chunk: unknown, encoding?: BufferEncoding): boolean {
  const socket = chunk === null && this.writableLength > 0 ? transportOf(this) : undefined;
  if (!(socket instanceof ChannelStream)) return Duplex.prototype.push.call(this, chunk, encoding);
  socket.holdEnd(() => {
    Duplex.prototype.push.call(this, null);
    this.read(0);
  });
  return false;
}

/** Makes a server's TLS sockets complete before any of the program's listeners sees them. */
export function completeTlsSockets(server: tls.Server): void {
  server.prependListener('secureConnection', exposeTransport);
  server.prependListener('secureConnection', flushAtTheEnd);
  server.prependListener('secureConnection', (secure) => (secure.push = pushAfterWrites));
  server.prependListener('secureConnection', giveSendFile);
  server.prependListener('secureConnection', keepBodiesForReaders);
  server.prependListener('secureConnection', (secure) => watchReads(secure, transportOf(secure)));
  server.prependListener('tlsClientError', (_error, secure) => exposeTransport(secure));
}
