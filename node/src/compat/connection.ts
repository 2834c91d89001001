import { EventEmitter } from 'node:events';
import net from 'node:net';

import type { Channel } from '../loop/channel';
import { giveSendFile } from '../net/send-to-socket';
import { type AcceptedOptions, Socket } from '../net/socket';
import { refuseWrite } from './close-after-writes';
import { followPeer } from './late-reply';
import { REPLY_GRACE_MS } from './limits';
import { id, isListed, place, type Roster } from './roster';
import {
  afterPatience,
  holdsUnreadInput,
  peerHasEnded,
  retire,
  UNREAD_PATIENCE_MS,
} from './unread-input';

export const roster = Symbol('roster');
const unanswered = Symbol('unanswered');
const lingering = Symbol('lingering');

/** What a connection has once one side has ended, and it waits for its program. */
interface Lingering {
  timer?: NodeJS.Timeout;
  /** It has closed with its input unread, which a late reader still gets. */
  retired?: boolean;
}

const wasNeverRead = (connection: IoUringTcpConnection): boolean =>
  connection.readableFlowing === null && !connection.readableDidRead;

/** One side has ended. The stream itself goes no further unless the program reads. */
function closeIfNeverRead(connection: IoUringTcpConnection): void {
  if (!wasNeverRead(connection) || connection[roster].allowHalfOpen || connection.destroyed) return;
  if (peerHasEnded(connection) && !holdsUnreadInput(connection)) return;
  const state = (connection[lingering] ??= {});
  clearTimeout(state.timer);
  if (connection.writableFinished && peerHasEnded(connection)) {
    state.retired = true;
    retire(connection);
  } else {
    const check = (): unknown => afterPatience(connection) && state.timer?.refresh();
    state.timer = setTimeout(check, UNREAD_PATIENCE_MS).unref();
  }
}

/** Ends a connection whose peer has ended, once the program has had its chance to reply. */
function endAfterReply(connection: IoUringTcpConnection): void {
  if (connection[roster].allowHalfOpen || !connection.writable) return;
  if (connection[unanswered] > 0 || connection.writableNeedDrain) {
    const state = (connection[lingering] ??= {});
    clearTimeout(state.timer);
    state.timer = setTimeout(endUnlessSending, REPLY_GRACE_MS, connection);
  } else {
    process.nextTick(followPeer, connection);
  }
}

/** A program that waits for 'drain' has more to write. */
function endUnlessSending(connection: IoUringTcpConnection): void {
  if (connection.writableNeedDrain) connection[lingering]?.timer?.refresh();
  else followPeer(connection);
}

/** Emits on the connection, and then its twin on the server. */
function emitWithTwin(
  this: IoUringTcpConnection,
  event: string | symbol,
  ...list: unknown[]
): boolean {
  const own = this[roster] as Roster<IoUringTcpConnection> | undefined;
  if (own === undefined) return EventEmitter.prototype.emit.call(this, event, ...list);
  switch (event) {
    case 'data': {
      // Its server has closed it, and it stays only to finish sending.
      if (!isListed(this) && !this[lingering]?.retired) return false;
      this[unanswered]++;
      const heard = EventEmitter.prototype.emit.call(this, event, list[0]);
      return own.server.emit('data', this, list[0]) || heard;
    }
    case 'error':
      // Programs for the Rust package never listen for errors, and a reset must not end them.
      if (this.listenerCount('error') === 0) return false;
      break;
    case 'drain':
      this[lingering]?.timer?.refresh();
      break;
    case 'end':
      endAfterReply(this);
      break;
    case 'finish':
      if (wasNeverRead(this)) process.nextTick(closeIfNeverRead, this);
      break;
    case 'close':
      // A server that closes emits this at once, and the socket would again later.
      if (!isListed(this)) return false;
      own.remove(this);
      clearTimeout(this[lingering]?.timer);
      try {
        return EventEmitter.prototype.emit.call(this, event, ...list);
      } finally {
        own.server.emit('connectionClose', this);
      }
  }
  return EventEmitter.prototype.emit.call(this, event, ...list);
}

/** Counts replies, and only refuses a write after the end where nobody would hear the error. */
function facadeWrite(write: (...list: unknown[]) => boolean): (...list: unknown[]) => boolean {
  return function (this: IoUringTcpConnection, chunk, encoding, callback) {
    if (!this.writableEnded || this.listenerCount('error') > 0) {
      if (this[unanswered] > 0) this[unanswered]--;
      this[lingering]?.timer?.refresh();
      return write.call(this, chunk, encoding, callback);
    }
    return refuseWrite(chunk, encoding, callback);
  };
}

const writeOf = (prototype: object): ((...list: unknown[]) => boolean) =>
  Reflect.get(prototype, 'write') as (...list: unknown[]) => boolean;
const writeToNodeSocket = facadeWrite(writeOf(net.Socket.prototype));

function pushToNodeSocket(this: IoUringTcpConnection, chunk: unknown): boolean {
  if (chunk === null) process.nextTick(closeIfNeverRead, this);
  return net.Socket.prototype.push.call(this, chunk);
}

/** A connection of createTcpServer: a Socket with an id, whose events its server repeats. */
export class IoUringTcpConnection extends Socket {
  /** @internal */
  readonly [roster]: Roster<IoUringTcpConnection>;
  /** @internal */
  [id] = 0;
  /** @internal */
  [place] = 0;
  /** @internal Chunks received, less the writes that followed them. */
  [unanswered] = 0;
  /** @internal */
  [lingering]: Lingering | undefined = undefined;

  /** @internal */
  constructor(options: AcceptedOptions, channel: Channel, own: Roster<IoUringTcpConnection>) {
    super(options, channel);
    this[roster] = own;
    own.add(this);
  }

  /** @internal On Node's own modules, node:net's socket is given the same manners. */
  static fromNodeSocket(
    socket: net.Socket,
    own: Roster<IoUringTcpConnection>,
  ): IoUringTcpConnection {
    void socket.remoteAddress; // node:net keeps it past the close only once it has been read.
    const connection = giveSendFile(socket) as unknown as IoUringTcpConnection;
    own.add(connection);
    return Object.defineProperties(connection, {
      [roster]: { value: own },
      [unanswered]: { value: 0, writable: true },
      id: { value: connection[id], enumerable: true },
      write: { value: writeToNodeSocket, writable: true, configurable: true },
      push: { value: pushToNodeSocket, writable: true, configurable: true },
      emit: { value: emitWithTwin, writable: true, configurable: true },
    });
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && roster in value;
  }

  /** Counts from 1 on each start. */
  get id(): number {
    return this[id];
  }

  /** @internal */
  override onChannelEnd(): void {
    super.onChannelEnd();
    closeIfNeverRead(this);
  }

  static {
    this.prototype.write = facadeWrite(writeOf(Socket.prototype));
    this.prototype.emit = emitWithTwin;
  }
}
