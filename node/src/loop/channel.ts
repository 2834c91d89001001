import { AsyncResource } from 'node:async_hooks';
import type { AddressInfo } from 'node:net';

import { type SystemError, systemError } from '../base/errors';
import type { BoundAddress, HttpTraffic, SocketOption } from './binding';
import { Backlog } from './backlog';
import type { Loop, LoopChannel } from './loop';
import { CloseCause, ClosedEvent, Closing, ConnectedEvent, Event, PeerKind } from './protocol';

/** A write of up to this many bytes or characters is copied. A longer one is offered to the kernel. */
export const LONGEST_COPY = 16 * 1024;
/** Past this, small writes are offered too, which keeps the native outbox far below its limit. */
const MOST_COPIED_BYTES = 1024 * 1024;

const SYSCALLS: Partial<Record<CloseCause, string>> = {
  [CloseCause.Connect]: 'connect',
  [CloseCause.Read]: 'read',
  [CloseCause.Write]: 'write',
  [CloseCause.Shutdown]: 'shutdown',
};

/** A Socket is one, so these names must stay clear of those that programs put on their sockets. */
export interface ChannelOwner {
  onConnected?(): void;
  onChannelData?(chunk: Buffer): void;
  onChannelEnd?(): void;
  /** What was written before the last watch() has gone to the kernel. */
  onChannelSent?(): void;
  onChannelShutdown?(): void;
  /** Whether idleTimeoutMs must spare the connection for now. */
  hasBusyReader?(): boolean;
  /** The last call. */
  onChannelClosed?(error: SystemError | undefined): void;
  /** An event of HTTP or WebSocket, whose fields start at `at` in the loop's events. */
  onProtocolEvent?(type: Event, at: number): void;
  /** The last chance to write what is still buffered. */
  onProcessExit?(): void;
}

/** TLS, which lies between a connection and whoever owns its channel. */
export interface ChannelLayer {
  onLayerEvent(type: Event, at: number): void;
  /** Before the owner hears of it. */
  onLayerClosed(error: SystemError | undefined): void;
}

const dotted = (n: number): string => `${n >>> 24}.${(n >> 16) & 255}.${(n >> 8) & 255}.${n & 255}`;

export const wide = (words: Uint32Array, low: number): number =>
  words[low] + words[low + 1] * 2 ** 32;

const NO_OWNER: ChannelOwner = {};

/** Bits of one field, since there is a channel for every idle connection. */
const enum Is {
  Closed = 1,
  Busy = 2, // Connecting or shutting down.
  Paused = 4,
  Ended = 8,
  Unreferenced = 16,
  Holding = 32,
  /** It was closed with bytes in its backlog. */
  CutShort = 64,
  /** It started paused, and has not been resumed. */
  Unread = 128,
}

/** One native connection, as JavaScript sees it. */
export class Channel extends AsyncResource implements LoopChannel {
  owner = NO_OWNER;
  layer: ChannelLayer | undefined;
  /** The context in which its events run: at first, the one that it was made in. */
  scope: AsyncResource = this;
  round = 0;
  /** Whether ticks must run between two events. A program that takes batches has no use for it. */
  oneEventPerRound = true;
  /** A close was asked for, or has happened. */
  closing = false;

  // Offsets into all that was written.
  #written = 0;
  #confirmed = 0;
  #watched = -1; // Unless a watch is outstanding.
  #backlog: Backlog | undefined;
  #failure: Error | undefined;
  #onFenced: (() => void) | undefined;
  /** The engine's last counts, once the connection has closed. */
  #httpRead = 0;
  #httpWritten = 0;
  #peerHost: number | string = 0; // An IPv4 address stays a number until it is read.
  #peerPortAndKind = 0;
  #state: number = Is.Busy;

  constructor(
    readonly loop: Loop,
    readonly index: number,
  ) {
    super('FERRINGS_SOCKET');
    loop.channels[index] = this;
    loop.use(1);
    this.#updateHold();
  }

  /** Keeps the loop, which is circular, out of a socket's JSON. */
  toJSON(): undefined {}

  #is(any: number): boolean {
    return (this.#state & any) !== 0;
  }

  #set(bit: Is, on: boolean): void {
    this.#state = on ? this.#state | bit : this.#state & ~bit;
  }

  get isClosed(): boolean {
    return this.#is(Is.Closed);
  }

  get watching(): boolean {
    return this.#watched >= 0;
  }

  get written(): number {
    return this.#written;
  }

  /** Written, and not yet known to have gone to the kernel. */
  get unconfirmedBytes(): number {
    return this.#written - this.#confirmed;
  }

  /** Whether the native side has yet to be given some of what was written. */
  get backlogged(): boolean {
    return this.#backlog !== undefined;
  }

  /** Undefined for a Unix socket. */
  peer(): AddressInfo | undefined {
    const kind: PeerKind = this.#peerPortAndKind >> 16;
    if (kind === PeerKind.None) return undefined;
    const host = this.#peerHost;
    const text = typeof host === 'string' ? host : dotted(host);
    const address = kind === PeerKind.Ipv4Mapped ? `::ffff:${text}` : text;
    const family = kind === PeerKind.Ipv4 ? 'IPv4' : 'IPv6';
    return { address, family, port: this.#peerPortAndKind & 0xffff };
  }

  /** Records that the connection is open. */
  opened(ipv4: number, portAndKind: number, ipv6: string): void {
    this.#peerHost = ipv6 || ipv4 | 0;
    this.#peerPortAndKind = portAndKind;
    this.#set(Is.Busy, false);
  }

  local(): BoundAddress {
    return this.#ask(() => this.loop.native.localAddress(this.index)) ?? {};
  }

  /** What the kernel has not taken yet. */
  unsentBytes(): number {
    const native = this.#ask(() => this.loop.native.bufferedBytes(this.index)) ?? 0;
    return native + (this.#backlog?.length ?? 0);
  }

  /** The socket's descriptor, or a duplicate that is the caller's to close. */
  descriptor(duplicate: boolean): number | undefined {
    return this.#ask(() => this.loop.native.descriptor(this.index, duplicate));
  }

  /** A request's events need no ticks between them. */
  enterEngine(): void {
    this.oneEventPerRound = false;
  }

  /** Returns the input that the HTTP engine has not parsed. */
  leaveEngine(): Buffer {
    this.oneEventPerRound = true;
    return this.#ask(() => this.loop.native.leaveEngine(this.index)) ?? Buffer.alloc(0);
  }

  httpTraffic(): HttpTraffic {
    const live = this.#ask(() => this.loop.native.httpTraffic(this.index));
    return live ?? { read: this.#httpRead, written: this.#httpWritten, silentMs: Infinity };
  }

  /** As in node:net, an option that the socket refuses is no error. */
  setOption(option: SocketOption, value: number): void {
    this.#ask(() => this.loop.native.setOption(this.index, option, value));
  }

  /** The connection may have closed without our having heard of it yet. */
  #ask<T>(question: () => T): T | undefined {
    try {
      return this.#is(Is.Closed) ? undefined : question();
    } catch {
      return undefined;
    }
  }

  /**
   * Returns the length in bytes. A short write is copied, and waits for send() or the loop's push().
   * Of a long one, only what a full socket leaves over must stay unchanged until it is sent.
   */
  write(data: string | Uint8Array, encoding?: BufferEncoding): number {
    const short = data.length <= LONGEST_COPY;
    let length;
    if (this.closing) {
      length = Buffer.byteLength(data, encoding);
    } else if (short && this.#backlog === undefined && this.unconfirmedBytes < MOST_COPIED_BYTES) {
      length = this.loop.writeCopy(this.index, data, encoding);
    } else if (typeof data === 'string') {
      length = this.#offer(Buffer.from(data, encoding), false);
    } else {
      length = this.#offer(data, short);
    }
    return this.#count(length);
  }

  /** The same, but the caller is free to change `data` at once, however long it is. */
  writeSnapshot(data: Uint8Array): number {
    const plain = this.closing || data.length <= LONGEST_COPY;
    return plain ? this.write(data) : this.#count(this.#offer(data, true));
  }

  #offer(bytes: Uint8Array, copiesRest: boolean): number {
    const taken = this.#backlog ? 0 : this.loop.native.sendSome(this.index, bytes, 0);
    if (taken === bytes.length) return taken;
    this.#backlog ??= new Backlog();
    if (copiesRest) this.#backlog.add(new Uint8Array(bytes.subarray(taken)), 0);
    else this.#backlog.add(bytes, taken);
    return bytes.length;
  }

  #count(length: number): number {
    this.#written += length;
    if (!this.#is(Is.Holding)) this.#updateHold();
    return length;
  }

  /** Sends a range of a regular file. `fd` must stay open until it is sent. */
  writeFile(fd: number, offset: number, length: number): void {
    this.afterWrites(() => this.loop.native.writeFile(this.index, fd, offset, length));
    this.#count(length);
  }

  /** Runs `step` once the native side has everything that was written so far. */
  afterWrites(step: () => void): void {
    if (this.closing) return;
    if (this.#backlog === undefined) step();
    else this.#backlog.addStep(step);
  }

  /** Sends what was written. Returns whether the kernel has all of it now. */
  send(): boolean {
    if (this.closing || this.#backlog || !this.loop.native.send(this.index)) return false;
    this.#confirmed = this.#written;
    return true;
  }

  feed(): void {
    const { native } = this.loop;
    const outcome = this.#backlog?.feed((bytes, from) => native.sendSome(this.index, bytes, from));
    if (outcome === true) this.#backlog = undefined;
    if (outcome instanceof Error) this.fail(outcome);
  }

  /** Resets the connection, whose owner then gets `error`. */
  fail(error: Error): void {
    this.#failure ??= error;
    this.close(Closing.Reset);
  }

  /** Asks for onChannelSent(), unless that is already on its way for earlier writes. */
  watch(): void {
    if (this.watching || this.closing) return;
    this.#watched = this.#written;
    if (this.#backlog === undefined) this.loop.watch(this.index);
    else this.#backlog.addStep(() => this.loop.watch(this.index));
    this.#updateHold();
  }

  /** Records that the connection was opened paused. */
  startPaused(): void {
    this.#set(Is.Paused, true);
    this.#set(Is.Unread, true);
    this.#updateHold();
  }

  get hasNeverRead(): boolean {
    return this.#is(Is.Unread);
  }

  /** Records that `layer` reads the connection now. */
  coverWith(layer: ChannelLayer): void {
    this.layer = layer;
    this.#set(Is.Paused, false);
    this.#updateHold();
  }

  /** Pauses, and calls back once all that was read has been delivered, unless it closes first. */
  fence(callback: () => void): void {
    this.pause();
    this.#onFenced = callback;
    this.#set(Is.Busy, true);
    this.afterWrites(() => this.loop.fence(this.index));
    this.#updateHold();
  }

  pause(): void {
    if (this.closing || this.#is(Is.Paused)) return;
    this.#set(Is.Paused, true);
    this.loop.pause(this.index);
    this.#updateHold();
  }

  resume(): void {
    if (this.closing || !this.#is(Is.Paused)) return;
    this.#set(Is.Paused, false);
    this.#set(Is.Unread, false);
    this.loop.resume(this.index);
    this.#updateHold();
  }

  end(): void {
    this.#set(Is.Busy, true);
    this.afterWrites(() => this.loop.end(this.index));
    this.#updateHold();
  }

  /** May be called again, since a graceful close waits for as long as the peer does not read. */
  close(how: Closing): void {
    if (this.#is(Is.Closed)) return;
    if (this.#backlog !== undefined && how === Closing.Gracefully) {
      this.resume(); // The peer may have to finish sending before it reads.
      this.afterWrites(() => this.loop.close(this.index, how));
    } else {
      if (this.#backlog !== undefined) this.#set(Is.CutShort, true);
      this.#backlog = undefined;
      this.loop.close(this.index, how);
    }
    this.closing = true;
    this.#updateHold();
  }

  get referenced(): boolean {
    return !this.#is(Is.Unreferenced);
  }

  setReferenced(referenced: boolean): void {
    this.#set(Is.Unreferenced, !referenced);
    this.#updateHold();
  }

  prepareForExit(): void {
    this.owner.onProcessExit?.();
  }

  /** As in libuv: a referenced socket that reads keeps the process alive, and so does any request. */
  #updateHold(): void {
    const reading = !this.#is(Is.Unreferenced | Is.Paused | Is.Ended);
    const holding =
      !this.#is(Is.Closed) && (reading || this.#is(Is.Busy) || this.closing || this.watching);
    if (!holding && !this.#is(Is.Closed) && this.unconfirmedBytes > 0) {
      this.watch();
    } else if (holding !== this.#is(Is.Holding)) {
      this.#set(Is.Holding, holding);
      this.loop.hold(holding ? 1 : -1);
    }
  }

  receive(type: Event, at: number): void {
    const { owner } = this;
    if (type < Event.HttpRequest) {
      // eslint-disable-next-line @typescript-eslint/unbound-method -- `this` is passed beside it.
      this.inItsTurn(this.handle, this, type, at);
    } else if (owner.onProtocolEvent !== undefined) {
      // eslint-disable-next-line @typescript-eslint/unbound-method -- `owner` is passed beside it.
      this.scope.runInAsyncScope(owner.onProtocolEvent, owner, type, at);
    }
  }

  /** Runs `task` as this round's event of the channel. */
  inItsTurn<This, A, B>(task: (this: This, a: A, b: B) => void, self: This, a: A, b: B): void {
    try {
      this.scope.runInAsyncScope(task as (...list: unknown[]) => void, self, a, b);
    } finally {
      if (this.oneEventPerRound) this.round = this.loop.round;
    }
  }

  private handle(type: Event, at: number): void {
    const { loop } = this;
    const { events } = loop;
    switch (type) {
      case Event.Data:
        if (this.closing) break;
        this.owner.onChannelData?.(loop.chunk(at));
        break;
      case Event.Connected:
        this.opened(
          events[at + ConnectedEvent.Ipv4],
          events[at + ConnectedEvent.PortAndKind],
          loop.text(at),
        );
        this.#updateHold();
        if (!this.closing) this.owner.onConnected?.();
        break;
      case Event.End:
        this.#set(Is.Ended, true);
        this.#updateHold();
        if (!this.closing) this.owner.onChannelEnd?.();
        break;
      case Event.Sent:
        this.#confirmed = Math.max(this.#confirmed, this.#watched);
        this.#watched = -1;
        try {
          this.owner.onChannelSent?.();
        } finally {
          this.#updateHold();
        }
        break;
      case Event.Room:
        this.feed();
        break;
      case Event.Shutdown:
        this.#set(Is.Busy, false);
        this.#confirmed = this.#written;
        this.#updateHold();
        this.owner.onChannelShutdown?.();
        break;
      case Event.Idle:
        loop.answerIdle(this.index, Number(!this.backlogged && !this.owner.hasBusyReader?.()));
        break;
      case Event.Closed:
        this.#httpRead = wide(events, at + ClosedEvent.ReadLow);
        this.#httpWritten = wide(events, at + ClosedEvent.WrittenLow);
        this.#finish(events[at + ClosedEvent.Cause], events[at + ClosedEvent.Error]);
        break;
      case Event.Fenced:
        this.#set(Is.Busy, false);
        if (!this.closing) this.#onFenced?.();
        this.#updateHold();
        break;
      default:
        this.layer?.onLayerEvent(type, at);
    }
  }

  #finish(cause: CloseCause, errno: number): void {
    const whole = this.#backlog === undefined && !this.#is(Is.CutShort);
    if (whole && cause === CloseCause.Requested) this.#confirmed = this.#written;
    this.#set(Is.Closed, true);
    this.closing = true;
    this.#backlog = undefined;
    this.#updateHold();
    this.loop.channels[this.index] = undefined;
    this.loop.release(this.index);
    this.loop.use(-1);
    const syscall = SYSCALLS[cause];
    const error = syscall === undefined ? undefined : systemError(-errno, syscall);
    this.layer?.onLayerClosed(error);
    this.owner.onChannelClosed?.(this.#failure ?? error);
  }
}
