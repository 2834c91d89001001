import type net from 'node:net';

import { writeAfterEnd } from '../base/errors';
import { ChannelStream } from '../net/channel-stream';
import { holdsFile } from '../net/send-to-socket';

/** A stream would destroy itself for such a write, and with it what it is still sending. */
export function refuseWrite(_chunk: unknown, ...rest: unknown[]): boolean {
  const callback = rest.find((each) => typeof each === 'function');
  if (callback) process.nextTick(callback, writeAfterEnd());
  return false;
}

/** Closes a connection of a closing server, once what it has accepted is sent. Input is dropped. */
export function closeAfterWrites(socket: net.Socket): void {
  const native = socket instanceof ChannelStream ? socket : undefined;
  if (native && !holdsFile(native)) return native.destroyGracefully();

  // Here node:tls, node:net or a queue of files still has bytes, and needs the stream to send them.
  // With input unread, destroy() would send a reset that can destroy the reply.
  const close = (): void => native?.destroyGracefully();
  socket.unpipe().removeAllListeners('data').removeAllListeners('readable');
  socket.on('data', () => {}).resume(); // Without a listener, the line above would stop the flow.
  // Node's own socket stays until its peer ends, since a later heartbeat would cause a reset too.
  if (native !== undefined && socket.writableFinished) close();
  else if (native !== undefined) socket.once('finish', close);
  if (!socket.destroyed) socket.end();
  socket.write = refuseWrite;
  socket.end = (...list: unknown[]) => (refuseWrite(undefined, ...list), socket);
}
