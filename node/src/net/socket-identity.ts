// A program takes the sockets of its server for instances of net.Socket, with a `_handle`. But Node
// itself must not, or its TLS would wait for a libuv handle that never comes. So it matters who asks.

import net from 'node:net';

import { descendsFrom } from '../base/reflection';
import { Socket } from './socket';

/** Whether Node's own code has called `callee`. */
function isCalledByNode(callee: (...list: never[]) => unknown): boolean {
  const { stackTraceLimit } = Error;
  const prepareStackTrace: unknown = Reflect.get(Error, 'prepareStackTrace');
  const holder: { stack?: NodeJS.CallSite[] } = {};
  // Frozen intrinsics leave no way to tell.
  if (!Reflect.set(Error, 'stackTraceLimit', 1)) return true;
  try {
    Error.prepareStackTrace = (_error, sites) => sites;
    Error.captureStackTrace(holder, callee);
    return holder.stack?.[0]?.getFileName()?.startsWith('node:') ?? false;
  } finally {
    Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  }
}

/** Classes of ours, each with the class of Node's that its instances pass for. */
const standIns = new Map<unknown, { prototype: object }>();

function hasInstance(this: { prototype: object }, value: unknown): boolean {
  if (descendsFrom(this, value)) return true;
  for (const [Ours, Theirs] of standIns) {
    const fits = Theirs === this || descendsFrom(this, Theirs.prototype);
    if (fits && descendsFrom(Ours, value)) return !isCalledByNode(hasInstance);
  }
  return false;
}

/** `Theirs` is net.Socket or a subclass. */
export function passAs(Ours: unknown, Theirs: { prototype: object }): void {
  if (standIns.size === 0) {
    Object.defineProperty(net.Socket, Symbol.hasInstance, {
      value: hasInstance,
      configurable: true,
    });
  }
  standIns.set(Ours, Theirs);
}

function handle(this: Socket): { fd: number } | null {
  if (this.destroyed || isCalledByNode(handle)) return null;
  const fd = this.ringDescriptor(false);
  return fd === undefined ? null : { fd };
}

export function lookLikeNodeSockets(): void {
  passAs(Socket, net.Socket);
  Object.defineProperty(Socket.prototype, '_handle', { get: handle });
}
