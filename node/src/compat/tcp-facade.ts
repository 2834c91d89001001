import type net from 'node:net';

import type { Channel } from '../loop/channel';
import { show } from '../base/errors';
import type { Settings } from '../loop/options';
import type { Activity } from '../loop/server-info';
import type { AcceptedOptions } from '../net/socket';
import { checkListener, checkPlainObject, checkSendList, type TransportOptions } from './arguments';
import { IoUringTcpConnection, roster } from './connection';
import { TransportServer } from './facade';
import { LARGEST_ID, MOST_WAITING_BYTES } from './limits';
import { Roster } from './roster';
import { closeAfterWrites } from './close-after-writes';

/** Names its target by exactly one of `connection` and `connectionId`. */
export interface ConnectionSend {
  connection?: IoUringTcpConnection;
  connectionId?: number;
  data: string | Uint8Array;
}

type OnConnection = (connection: IoUringTcpConnection) => void;

/**
 * Emits `listening(info)`, `connection(connection)`, `data(connection, chunk)`,
 * `connectionClose(connection)`, `close` and `flushed(error)`.
 */
export class IoUringTcpTransportServer extends TransportServer<IoUringTcpConnection> {
  #roster = new Roster<IoUringTcpConnection>(this, false);
  #sendQueueCapacity = 0;
  #sendQueueDrops = 0;

  constructor(onConnection?: OnConnection);
  constructor(options?: TransportOptions, onConnection?: OnConnection);
  constructor(options: TransportOptions | OnConnection = {}, onConnection?: OnConnection) {
    if (typeof options === 'function') [options, onConnection] = [{}, options];
    checkPlainObject(options, 'The options');
    checkListener(onConnection, 'The connection listener');
    super(options);
    if (onConnection) this.on('connection', onConnection);
    this.on('newListener', (event) => {
      if (event !== 'data') return;
      for (const each of this.connections()) if (each.readableFlowing === null) each.resume();
    });
  }

  connections(): IoUringTcpConnection[] {
    return this.#roster.connections();
  }

  /** Takes the whole list or nothing: a destroyed target, or one with a full queue, refuses it. */
  sendBatch(sends: readonly ConnectionSend[]): boolean {
    return this.#send(sends) !== undefined;
  }

  sendBatchAndClose(sends: readonly ConnectionSend[]): boolean {
    const targets = this.#send(sends);
    for (const connection of new Set(targets)) connection?.end();
    return targets !== undefined;
  }

  /** Returns the targets, or undefined if it refuses. An unknown id is no target and no error. */
  #send(sends: readonly ConnectionSend[]): (IoUringTcpConnection | undefined)[] | undefined {
    checkSendList(sends);
    const targets = sends.map((send) => this.#targetOf(send));
    if (!this.listening || targets.some((target) => target?.writable === false)) return undefined;
    if ([...new Set(targets)].some((target) => target && this.#isFull(target))) {
      this.#sendQueueDrops++;
      return undefined;
    }
    // A copy, since the caller is free to reuse its bytes, and a stream may send them later.
    sends.forEach(({ data }, index) => targets[index]?.write(Buffer.from(data)));
    return targets;
  }

  #isFull(connection: IoUringTcpConnection): boolean {
    if (!connection.writableNeedDrain) return false;
    const { writableBuffer } = connection as unknown as { writableBuffer: unknown[] };
    const messages = writableBuffer.length + 1;
    return messages >= this.#sendQueueCapacity || connection.writableLength >= MOST_WAITING_BYTES;
  }

  #targetOf(send: ConnectionSend): IoUringTcpConnection | undefined {
    const { connection, connectionId, data } = (send as ConnectionSend | null) ?? {};
    if (typeof data !== 'string' && !(data instanceof Uint8Array)) {
      throw new TypeError(`data must be a string, Buffer or Uint8Array. Received ${show(data)}`);
    }
    if ((connection === undefined) === (connectionId === undefined)) {
      throw new TypeError('A send needs exactly one of connection and connectionId');
    }
    if (connectionId === undefined) {
      if (connection?.[roster]?.server === this) return connection;
      throw new TypeError('connection must be a connection of this server');
    }
    if (connectionId >>> 0 === connectionId) return this.#roster.find(connectionId);
    const Kind = typeof connectionId === 'number' ? RangeError : TypeError;
    const expected = `an integer from 0 to ${LARGEST_ID}`;
    throw new Kind(`connectionId must be ${expected}. Received ${show(connectionId)}`);
  }

  /** @internal */
  protected prepare(settings: Settings): boolean {
    this.#roster = new Roster(this, settings.allowHalfOpen);
    this.#sendQueueDrops = 0;
    this.#sendQueueCapacity = settings.sendQueueCapacity;
    return true; // Without the option, a connection ends itself after the reply grace.
  }

  /** @internal */
  protected acceptChannel(channel: Channel, options: AcceptedOptions): void {
    this.#admit(new IoUringTcpConnection(options, channel, this.#roster));
  }

  /** @internal */
  protected acceptNodeSocket(socket: net.Socket): void {
    this.#admit(IoUringTcpConnection.fromNodeSocket(socket, this.#roster));
  }

  #admit(connection: IoUringTcpConnection): void {
    connection.server = this;
    if (this.listenerCount('data') > 0) connection.resume();
    this.emit('connection', connection);
  }

  /** @internal */
  protected closeConnections(): (() => void)[] {
    const connections = this.connections();
    connections.forEach(closeAfterWrites);
    return connections.map((connection) => () => connection.emit('close', false));
  }

  /** @internal */
  protected override refusals(): Activity {
    return { sendQueueDrops: this.#sendQueueDrops };
  }
}

export function createTcpServer(onConnection?: OnConnection): IoUringTcpTransportServer;
export function createTcpServer(
  options?: TransportOptions,
  onConnection?: OnConnection,
): IoUringTcpTransportServer;
export function createTcpServer(
  options?: TransportOptions | OnConnection,
  onConnection?: OnConnection,
): IoUringTcpTransportServer {
  return new IoUringTcpTransportServer(options as TransportOptions, onConnection);
}
