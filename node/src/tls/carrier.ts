// The socket of a `connection` event stays with the program while TLS runs over its connection. It
// still has addresses, options, counts and a timeout, and closing either socket closes both.

import type net from 'node:net';

import { withCode } from '../base/errors';
import type { Socket } from '../net/socket';

type Callback = (error?: Error | null) => void;

export interface Carried {
  /** The socket that has the connection now. */
  readonly socket: net.Socket;
  wireBytes(): [read: number, written: number];
  /** Absent if `socket` keeps the carrier's time itself. */
  silentMs?(): number;
}

const carried = Symbol('carried');

type Carrier = Socket & {
  [carried]: Carried;
  countsBefore: number[];
  countsAtTimeout?: string;
};

const countBeneath = (carrier: Carrier, side: 0 | 1): number =>
  carrier.countsBefore[side] + carrier[carried].wireBytes()[side];

function refuseWrite(...list: unknown[]): void {
  const message = 'This connection has TLS now: write to the socket of `secureConnection`';
  (list.at(-1) as Callback)(withCode(new Error(message), 'ERR_FERRINGS_WRITE_BENEATH_TLS'));
}

const prototypes = new WeakMap<object, object>();

function carrierPrototype(base: Socket): object {
  const members: ThisType<Carrier> & object = {
    _read(): void {},
    _write: refuseWrite,
    _writev: refuseWrite,
    _final(callback: Callback): void {
      const { socket } = this[carried];
      if (Reflect.get(socket, 'secureConnecting')) return (socket.end(), callback());
      socket.end(() => callback());
    },
    /** Bytes that move do not restart its timer, so that keeps running. A silence counts once. */
    _onTimeout(): void {
      const { timeout = 0, [carried]: what } = this;
      if (what.silentMs === undefined) return;
      const left = Math.floor(timeout - what.silentMs());
      base.setTimeout.call(this, left > 0 ? left : timeout).timeout = timeout;
      const counts = String(what.wireBytes());
      if (left > 0 || counts === this.countsAtTimeout) return;
      this.countsAtTimeout = counts;
      this.emit('timeout');
    },
    setTimeout(ms: number, listener?: () => void): Socket {
      const what = this[carried];
      this.countsAtTimeout = undefined;
      if (what.silentMs === undefined) what.socket.setTimeout(ms);
      return base.setTimeout.call(this, ms, listener);
    },
    get bytesRead(): number {
      return countBeneath(this, 0);
    },
    get bytesWritten(): number {
      return countBeneath(this, 1);
    },
  };
  return Object.setPrototypeOf(members, base) as object;
}

function passOnError(this: Carrier, error: Error): void {
  this[carried].socket.destroy(error);
}

/** From now on, `socket` moves no bytes itself. */
export function makeCarrier(socket: Socket, what: Carried, unreadBytes: number): void {
  const countsBefore = [socket.bytesRead - unreadBytes, socket.bytesWritten];
  const base = Object.getPrototypeOf(socket) as Socket;
  if (!prototypes.has(base)) prototypes.set(base, carrierPrototype(base));
  Object.setPrototypeOf(socket, prototypes.get(base) as object);
  (socket as Carrier)[carried] = what;
  (socket as Carrier).countsBefore = countsBefore;
  socket.on('error', passOnError);
  if (what.silentMs !== undefined) return;
  what.socket.setTimeout(socket.timeout ?? 0).on('timeout', () => socket.emit('timeout'));
}
