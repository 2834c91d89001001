import { EventEmitter } from 'node:events';
import type net from 'node:net';

import type { Channel } from '../engine/channel';
import { giveSendFile } from '../files/send-to-socket';
import { type AcceptedOptions, Socket } from '../socket/socket';
import { REPLY_GRACE_MS } from './listen';

/** The open connections of one run of a server. */
export interface Roster {
  readonly server: EventEmitter;
  readonly members: Map<number, IoUringTcpConnection>;
  readonly allowHalfOpen: boolean;
}

/** What a facade connection has beyond a socket. */
export class Membership {
  /** The socket's bytesWritten when data last came, or -1 before any has. */
  writtenAtData = -1;
  grace: NodeJS.Timeout | undefined;

  constructor(
    readonly id: number,
    readonly roster: Roster,
  ) {}
}

export const membership = Symbol('membership');

/** Ends a connection whose peer has ended, once the program has had its chance to reply. */
function endAfterReply(connection: IoUringTcpConnection): void {
  const member = connection[membership];
  if (member.roster.allowHalfOpen || !connection.writable) return;
  const endUnlessSending = (): void => {
    // A program that waits for 'drain' has more to write.
    if (connection.writableNeedDrain) member.grace?.refresh();
    else connection.end();
  };
  if (member.writtenAtData === connection.bytesWritten || connection.writableNeedDrain) {
    member.grace = setTimeout(endUnlessSending, REPLY_GRACE_MS);
  } else {
    process.nextTick(() => connection.end());
  }
}

/** Emits on the connection, and then its twin on the server. */
function emitWithTwin(
  this: IoUringTcpConnection,
  event: string | symbol,
  ...list: unknown[]
): boolean {
  const member = this[membership] as Membership | undefined;
  if (member === undefined) return EventEmitter.prototype.emit.call(this, event, ...list);
  switch (event) {
    case 'data': {
      member.writtenAtData = this.bytesWritten;
      const heard = EventEmitter.prototype.emit.call(this, event, list[0]);
      return member.roster.server.emit('data', this, list[0]) || heard;
    }
    case 'error':
      // Programs for the Rust package never listen for errors, and a reset must not end them.
      if (this.listenerCount('error') === 0) return false;
      break;
    case 'end':
      endAfterReply(this);
      break;
    case 'finish':
      // Input that nobody will read would keep the connection from ever closing.
      if (this.readableFlowing === null && !member.roster.allowHalfOpen) this.resume();
      break;
    case 'close':
      // A server that closes emits this at once, and the socket would again later.
      if (!member.roster.members.delete(member.id)) return false;
      clearTimeout(member.grace);
      try {
        return EventEmitter.prototype.emit.call(this, event, ...list);
      } finally {
        member.roster.server.emit('connectionClose', this);
      }
  }
  return EventEmitter.prototype.emit.call(this, event, ...list);
}

/** A connection of createTcpServer: a Socket with an id, whose events its server repeats. */
export class IoUringTcpConnection extends Socket {
  /** @internal */
  readonly [membership]: Membership;

  /** @internal */
  constructor(options: AcceptedOptions, channel: Channel, member: Membership) {
    super(options, channel);
    this[membership] = member;
  }

  /** @internal In fallback, node:net's socket is given the same manners. */
  static fromNodeSocket(socket: net.Socket, member: Membership): IoUringTcpConnection {
    void socket.remoteAddress; // node:net keeps it past the close only once it has been read.
    return Object.defineProperties(giveSendFile(socket), {
      [membership]: { value: member },
      id: { value: member.id, enumerable: true },
      emit: { value: emitWithTwin, writable: true, configurable: true },
    }) as unknown as IoUringTcpConnection;
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && membership in value;
  }

  /** Counts from 1 on each start. */
  get id(): number {
    return this[membership].id;
  }

  static {
    this.prototype.emit = emitWithTwin;
  }
}
