import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';

import { withCode } from '../base/errors';
import { type WebSocketFault, WebSocketInput } from '../loop/protocol';
import { type Compression, Frame, native, type NativeRelay } from './binding';
import { ChannelLink, freeChannelOf } from './channel-link';
import { CloseCode, describeFault } from './faults';
import { Inbox } from './inbox';
import type { Link, LinkListener } from './link';
import type { SocketSettings } from './options';
import { asBinaryType, type BinaryType, NO_BYTES } from './payload';
import { RelayLink } from './relay-link';
import { Sender, type SenderListener } from './sender';
import type { Topics } from './topics';

export const enum ReadyState {
  Connecting,
  Open,
  Closing,
  Closed,
}

const LONGEST_TOPIC = 1024;

/** The program's object. Its close() may be a subclass's. */
export type Face = EventEmitter & {
  binaryType: BinaryType;
  close(code?: number, reason?: Uint8Array): void;
};

/** What a handshake has settled. */
export interface Upgrade {
  socket: Duplex;
  head: Buffer;
  protocol: string;
  compression: Compression | undefined;
  settings: SocketSettings;
  topics: Topics;
}

function openLink({ socket, settings, compression }: Upgrade, listener: LinkListener): Link {
  const channel = freeChannelOf(socket);
  const makeRelay = (): NativeRelay => new (native().Relay)(settings, compression);
  if (channel && native().takeOver(channel.loop.native, channel.index, settings, compression)) {
    return new ChannelLink(socket, listener, channel, makeRelay);
  }
  return new RelayLink(socket, listener, makeRelay());
}

/** The life of a WebSocket after its handshake: its events, its topics and its closing. */
export class Connection implements LinkListener, SenderListener {
  readonly link: Link;
  readonly sender: Sender;
  state = ReadyState.Open;
  subscriptions: Set<string> | undefined;

  readonly #face: Face;
  readonly #settings: SocketSettings;
  readonly #topics: Topics;
  readonly #inbox: Inbox;
  #input: 'open' | 'closed' | 'faulted' = 'open';
  #closeIsSent = false;
  #closeCode: number = CloseCode.Abnormal;
  #closeReason: Buffer = NO_BYTES;
  #closeTimer: NodeJS.Timeout | undefined;
  #hasReportedError = false;

  constructor(face: Face, upgrade: Upgrade) {
    const { head, settings } = upgrade;
    const socket = upgrade.socket as Duplex & Partial<Socket>;
    this.#face = face;
    this.#settings = settings;
    this.#topics = upgrade.topics;
    socket.setTimeout?.(0);
    socket.setNoDelay?.(true);
    socket.allowHalfOpen = true; // onEnd() ends it, after the messages that still wait.
    if (head.length > 0) socket.unshift(head);
    this.#inbox = new Inbox(this, socket, !settings.allowSynchronousEvents);
    this.link = openLink(upgrade, this.#inbox);
    if (this.link instanceof ChannelLink) this.link.onDetach = () => this.#stopBeingOpen();
    this.sender = new Sender(this.link, settings, this);
  }

  get closedCleanly(): boolean {
    return this.#input === 'closed' && this.#closeIsSent;
  }

  // ---- Reading ----

  get paused(): boolean {
    return this.#inbox.paused;
  }

  setPaused(paused: boolean): void {
    this.#inbox.setPaused(paused);
  }

  onInput(kind: WebSocketInput, payload: Buffer, fault: WebSocketFault): void {
    const face = this.#face;
    if (kind === WebSocketInput.Text) face.emit('message', payload, false);
    else if (kind === WebSocketInput.Binary) {
      face.emit('message', asBinaryType(payload, face.binaryType), true);
    } else if (kind === WebSocketInput.Ping) this.#onPing(payload);
    else if (kind === WebSocketInput.Pong) face.emit('pong', payload);
    else if (kind === WebSocketInput.Close) this.#onCloseFrame(payload);
    else this.#onFault(fault);
  }

  /** Only now, so that the answer follows the replies to earlier messages. */
  #onPing(payload: Buffer): void {
    if (this.#settings.autoPong && this.state === ReadyState.Open) this.sender.answer(payload);
    this.#face.emit('ping', payload);
  }

  #onCloseFrame(payload: Buffer): void {
    const code = payload.length > 0 ? payload.readUInt16BE(0) : undefined;
    this.#closeCode = code ?? CloseCode.NoStatus;
    this.#closeReason = payload.subarray(2);
    this.#finishInput('closed', code, this.#closeReason);
  }

  #onFault(fault: WebSocketFault): void {
    const { closeCode, error } = describeFault(fault);
    if (closeCode === CloseCode.Abnormal) {
      this.#cutOff();
      this.#reportIfHeard(error);
    } else {
      this.#finishInput('faulted', closeCode);
      this.#report(error);
    }
  }

  #finishInput(how: 'closed' | 'faulted', code: number | undefined, reason?: Buffer): void {
    this.#input = how;
    this.link.socket.resume(); // To see the peer's end.
    if (this.state === ReadyState.Open) this.#face.close(code, reason);
    else this.#endIfBothAreDone();
  }

  #report(error: Error): void {
    if (this.#hasReportedError) return;
    this.#hasReportedError = true;
    this.#face.emit('error', error);
  }

  /** A program that was written for ws expects no such error, and must not die of it. */
  #reportIfHeard(error: Error): void {
    if (this.#face.listenerCount('error') > 0) this.#report(error);
  }

  // ---- Topics ----

  subscribe(topic: string): boolean {
    if (this.state !== ReadyState.Open) return false;
    const subscriptions = (this.subscriptions ??= new Set());
    if (subscriptions.has(topic)) return true;
    if (topic.length > LONGEST_TOPIC) {
      return this.#refuseTopic(`A topic is longer than ${LONGEST_TOPIC} characters`);
    }
    if (subscriptions.size >= this.#settings.maxSubscriptions) {
      return this.#refuseTopic('A socket has more topics than maxSubscriptions');
    }
    subscriptions.add(topic);
    this.#topics.add(topic, this.sender);
    return true;
  }

  /** It does not throw, since it is usually the peer that names topics. */
  #refuseTopic(message: string): false {
    this.#face.close(CloseCode.PolicyViolation, Buffer.from(message));
    const error = withCode(new RangeError(message), 'ERR_FERRINGS_WS_TOPIC_LIMIT');
    process.nextTick(() => this.#reportIfHeard(error));
    return false;
  }

  unsubscribe(topic: string): boolean {
    if (!this.subscriptions?.delete(topic)) return false;
    this.#topics.delete(topic, this.sender);
    return true;
  }

  onHolding(): void {
    for (const topic of this.subscriptions ?? []) this.#topics.regroup(topic, this.sender);
  }

  // ---- Closing ----

  #stopBeingOpen(): void {
    if (this.state === ReadyState.Open) this.state = ReadyState.Closing;
    for (const topic of this.subscriptions ?? []) this.unsubscribe(topic);
  }

  close(payload: Buffer): void {
    this.#stopBeingOpen();
    this.#closeTimer = setTimeout(() => this.link.socket.destroy(), this.#settings.closeTimeout);
    this.sender.send(Frame.Close | Frame.Fin, payload, (error) => {
      this.#closeIsSent = !error;
      this.#endIfBothAreDone();
    });
  }

  #endIfBothAreDone(): void {
    const { socket } = this.link;
    if (this.#closeIsSent && this.#input !== 'open' && socket.writable) socket.end();
  }

  terminate(): void {
    this.#inbox.discardInput();
    this.#cutOff();
  }

  #cutOff(): void {
    this.#stopBeingOpen();
    this.link.socket.destroy();
  }

  onOverrun(fault: WebSocketFault): void {
    this.#cutOff();
    // Not from inside the program's own call.
    process.nextTick(() => this.#reportIfHeard(describeFault(fault).error));
  }

  onUnreadable(error: Error): void {
    if (this.state === ReadyState.Closed) return;
    this.#stopBeingOpen();
    this.#closeTimer ??= setTimeout(() => this.link.socket.destroy(), this.#settings.closeTimeout);
    this.link.socket.end();
    this.#report(error);
  }

  onEnd(): void {
    this.#stopBeingOpen();
    if (this.link.socket.writable) this.link.socket.end();
  }

  onBreak(): void {
    this.#cutOff();
  }

  onGone(): void {
    this.#stopBeingOpen();
  }

  onClose(): void {
    this.#stopBeingOpen();
    clearTimeout(this.#closeTimer);
    this.state = ReadyState.Closed;
    this.#face.emit('close', this.#closeCode, this.#closeReason);
  }
}
