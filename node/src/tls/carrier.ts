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
}

const carried = Symbol('carried');

type Carrier = Socket & {
  [carried]: Carried;
  countsBefore: number[];
  countsSeen?: string;
  hasTimedOut?: boolean;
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
    /** Whether bytes have moved shows only now, so a timeout comes up to one period late. */
    _onTimeout(): void {
      const counts = String(this[carried].wireBytes());
      const isSilent = counts === (this.countsSeen ?? '0,0');
      const isNews = isSilent && !this.hasTimedOut;
      this.setTimeout(this.timeout ?? 0);
      [this.countsSeen, this.hasTimedOut] = [counts, isSilent];
      if (isNews) this.emit('timeout');
    },
    setTimeout(...list: Parameters<Socket['setTimeout']>): Socket {
      this.hasTimedOut = false;
      return base.setTimeout.apply(this, list);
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
}
