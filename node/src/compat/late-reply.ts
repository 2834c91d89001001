// A peer that has sent its FIN may wait for a reply, or for our FIN, and nothing tells which. So a
// connection ends as node:net's does, and a program that had more to say is told.

import type net from 'node:net';

import { withCode } from '../base/errors';

const MESSAGE =
  'This socket has been ended by the other party. Set allowHalfOpen to write after that';

/** The servers whose program has had the warning. */
const warned = new WeakSet<object>();

function writeAfterFin(this: net.Socket, _chunk: unknown, ...rest: unknown[]): boolean {
  const error = withCode(new Error(MESSAGE), 'EPIPE');
  const callback = rest.find((each) => typeof each === 'function');
  const server = Reflect.get(this, 'server') as object;
  if (callback) process.nextTick(callback, error);
  if (!this.destroyed && this.listenerCount('error') > 0) {
    this.destroy(error);
  } else if (!callback && !warned.has(server)) {
    warned.add(server);
    process.emitWarning(error);
  }
  return false;
}

function endAfterFin(this: net.Socket, ...list: unknown[]): net.Socket {
  const [chunk, ...rest] = list;
  if (!ArrayBuffer.isView(chunk) && typeof chunk !== 'string') {
    return (Object.getPrototypeOf(this) as net.Socket).end.apply(this, list as never);
  }
  writeAfterFin.call(this, chunk, ...rest);
  return this;
}

/** Ends a connection whose peer has ended, unless the program has done so. */
export function followPeer(socket: net.Socket): void {
  if (!socket.writable) return;
  socket.end();
  socket.write = writeAfterFin;
  socket.end = endAfterFin;
}
