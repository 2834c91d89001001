// A stream ends only once it is read, and a program that only sends never reads. Its connections must
// close all the same, and a program that is only late must still get its input.

import type net from 'node:net';

import { withCode } from '../base/errors';
import { ChannelStream } from '../net/channel-stream';
import { followPeer } from './late-reply';

/** How long input that nobody has begun to read keeps a connection that one side has ended. */
export const UNREAD_PATIENCE_MS = 10_000;

export const holdsUnreadInput = (socket: net.Socket): boolean =>
  socket.readableFlowing === null && !socket.readableDidRead && socket.readableLength > 0;

export const peerHasEnded = (socket: net.Socket): boolean =>
  (Reflect.get(socket, '_readableState') as { ended: boolean }).ended;

function giveUp(socket: net.Socket): void {
  const message = `Nothing read the connection's input for ${UNREAD_PATIENCE_MS} ms after its end`;
  socket.destroy(withCode(new Error(message), 'ERR_FERRINGS_INPUT_NOT_READ'));
}

/** Both sides have ended. Frees the socket, and leaves the stream as it is for a late reader. */
export function retire(socket: net.Socket): void {
  if (socket instanceof ChannelStream) socket.releaseChannel();
  // Node's own socket closes only with its stream.
  else setTimeout(() => holdsUnreadInput(socket) && giveUp(socket), UNREAD_PATIENCE_MS).unref();
  socket.emit('close', false);
}

/** For a connection that has waited its time for a reader. Returns whether to wait again. */
export function afterPatience(socket: net.Socket): boolean {
  if (!holdsUnreadInput(socket)) return !socket.readableDidRead && socket.readableFlowing === null;
  if (socket.writable) {
    if (!socket.writableNeedDrain) followPeer(socket);
    return socket.writable;
  }
  // A full stream is not read from, so the peer's end would never be seen.
  if (socket.writableFinished && socket.readableLength >= socket.readableHighWaterMark)
    giveUp(socket);
  return !socket.destroyed;
}
