// Node passes only its own sockets to another process or thread. So one of ours is first made one of
// those, on a duplicate of its descriptor.

import { ChildProcess } from 'node:child_process';
import type { EventEmitter } from 'node:events';
import net from 'node:net';
import { MessagePort, Worker } from 'node:worker_threads';

import { withCode } from '../base/errors';
import { descendsFrom, symbolOf } from '../base/reflection';
import { Socket } from './socket';

type Method = (this: unknown, ...list: unknown[]) => unknown;

const isOurs = (value: unknown): value is Socket =>
  descendsFrom(Socket, value) && (value as Socket).ringChannel?.layer === undefined;

/** Undefined if it has closed. */
function toNodeSocket(socket: Socket): net.Socket | undefined {
  const fd = socket.destroyed ? undefined : socket.ringDescriptor(true);
  if (fd === undefined) return undefined;
  const options = { fd, allowHalfOpen: socket.allowHalfOpen, pauseOnCreate: true };
  return new net.Socket(options).on('error', () => {});
}

function wrap(target: object, name: string, wrapper: (original: Method) => Method): void {
  const original: unknown = Reflect.get(target, name);
  if (typeof original === 'function') Reflect.set(target, name, wrapper(original as Method));
}

interface TrackingServer {
  _connectionKey: string;
  _usingWorkers: boolean;
  _workers: unknown[];
  _setupWorker(sockets: EventEmitter): void;
}

/**
 * What Node needs of a passed socket's server, so that close() and getConnections() ask the receiver.
 * Not the server itself, whose own count falls when our socket is destroyed.
 */
function trackerFor(socket: Socket): object | undefined {
  if (!(socket.server instanceof net.Server)) return undefined;
  const server = socket.server as unknown as TrackingServer;
  return {
    _connectionKey: server._connectionKey,
    _connections: 1,
    _setupWorker(sockets: EventEmitter): void {
      server._setupWorker(sockets);
      // With no receiver left to answer, close() would wait for ever.
      sockets.once('exit', () => (server._usingWorkers = server._workers.length > 0));
    },
  };
}

const sendingSockets = (send: Method): Method =>
  function (...list) {
    const [message, socket, ...rest] = list;
    if (!isOurs(socket)) return send.apply(this, list);
    // Node reports that, and the socket stays the program's.
    if (!(this as ChildProcess).connected) return send.apply(this, list);
    const options = rest.find((it) => typeof it === 'object') as { keepOpen?: boolean } | undefined;
    const callback = rest.find((it) => typeof it === 'function');
    const copy = toNodeSocket(socket);
    if (copy) Reflect.set(copy, 'server', trackerFor(socket));
    try {
      // Node closes the copy once the other side has it.
      const sent = send.call(this, message, copy, { ...options, keepOpen: false }, callback);
      if (!options?.keepOpen) socket.destroy();
      return sent;
    } catch (error) {
      copy?.destroy();
      throw error;
    }
  };

const spawningWithSockets = (spawn: Method): Method =>
  function (given) {
    const options = given as { stdio?: unknown } | undefined;
    if (Array.isArray(options?.stdio) && options.stdio.some(isOurs)) {
      // As Node does, so that the input is the child's.
      options.stdio = options.stdio.map((each: unknown) =>
        isOurs(each) ? { fd: each.leaveInputToOthers() } : each,
      );
    }
    const result = spawn.call(this, given);
    wrap(this as object, 'send', sendingSockets);
    return result;
  };

/** A copy of a message, with `copies` in the place of their sockets. */
function replaced(value: unknown, copies: Map<unknown, unknown>): unknown {
  if (copies.has(value)) return copies.get(value);
  const plain =
    typeof value === 'object' && value && Object.getPrototypeOf(value) === Object.prototype;
  if (!plain && !Array.isArray(value)) return value;
  const copy = Array.isArray(value) ? [] : {};
  copies.set(value, copy);
  for (const [key, each] of Object.entries(value)) Reflect.set(copy, key, replaced(each, copies));
  return copy;
}

/** Its bytes would stay behind. */
const isUsed = (socket: Socket): boolean =>
  socket.pending ||
  socket.bytesRead > 0 ||
  socket.bytesWritten > 0 ||
  socket.readableEncoding !== null;

const transferringSockets = (postMessage: Method): Method =>
  function (...list) {
    const given = list[1] as unknown[] | { transfer?: unknown[] } | undefined;
    const transfers = Array.isArray(given) ? given : given?.transfer;
    if (!Array.isArray(transfers) || !transfers.some(isOurs)) return postMessage.apply(this, list);
    const sockets = transfers.filter(isOurs);
    if (sockets.some(isUsed)) {
      const message = 'net.Socket cannot be transferred in its current state';
      throw withCode(new Error(message), 'ERR_WORKER_HANDLE_NOT_TRANSFERABLE');
    }
    const copies = sockets.map(toNodeSocket);
    try {
      const replacements = new Map(sockets.map((socket, at) => [socket, copies[at]]));
      postMessage.apply(this, replaced(list, replacements) as unknown[]);
    } finally {
      for (const copy of copies) copy?.destroy();
    }
    for (const socket of sockets) socket.destroy();
    return undefined;
  };

let installed = false;

/** Before the program starts its children, each of which gets a send() of its own. */
export function passSocketsOn(): void {
  if (installed) return;
  installed = true;
  wrap(process, 'send', sendingSockets);
  wrap(ChildProcess.prototype, 'spawn', spawningWithSockets);
  // Only from Node 26 can a socket go to another thread.
  if (symbolOf(net.Socket.prototype, 'messaging_transfer_symbol') === undefined) return;
  wrap(Worker.prototype, 'postMessage', transferringSockets);
  wrap(MessagePort.prototype, 'postMessage', transferringSockets);
}
