import type { AsyncResource } from 'node:async_hooks';
import type { AddressInfo } from 'node:net';

import { type SystemError, systemError } from '../errors';
import type { BoundAddress, SocketOption } from './binding';
import type { Endpoint } from './endpoint';
import type { Engine } from './engine';
import { CloseCause, Command, Event, PeerKind } from './protocol';

/** A write of up to this many bytes or characters is copied; a longer one is sent in place. */
export const LONGEST_COPY = 16 * 1024;
/** Past this, small writes are lent too, which keeps the native outbox far below its limit. */
const MOST_COPIED_BYTES = 1024 * 1024;

const SYSCALLS: Partial<Record<CloseCause, string>> = {
  [CloseCause.Connect]: 'connect',
  [CloseCause.Read]: 'read',
  [CloseCause.Write]: 'write',
  [CloseCause.Shutdown]: 'shutdown',
};

export interface ChannelOwner {
  onConnected?(): void;
  onData?(chunk: Buffer): void;
  onEnd?(): void;
  /** What was written before the last watch() has gone to the kernel. */
  onSent?(): void;
  onShutdown?(): void;
  /** The last call. Lent Buffers are free again. */
  onClosed?(error: SystemError | undefined): void;
  /** One of the HTTP engine's events. Its payload, if it has one, is that part of `slab`. */
  onHttpEvent?(type: Event, slab: Buffer, offset: number, length: number): void;
  /** The last chance to write what is still buffered. */
  onProcessExit?(): void;
}

const NO_OWNER: ChannelOwner = {};

/** One native connection, as JavaScript sees it. */
export class Channel {
  owner = NO_OWNER;
  /** The dispatch round in which the owner last got an event, if it takes one a round. */
  round = 0;
  /** Whether ticks must run between two events. A program that takes batches has no use for it. */
  oneEventPerRound = true;
  /** Written, and not yet known to have gone to the kernel. */
  unconfirmedBytes = 0;
  /** A close was asked for, or has happened. */
  closing = false;

  #watchedBytes = -1; // Unless a watch is outstanding.
  #lent: Uint8Array[] | undefined;
  #watchedLoans = 0;
  #peerNumber = 0;
  #peerPortAndKind = 0;
  #peerHost: string | undefined;
  #closed = false;
  #busy = true; // Connecting or shutting down.
  #paused = false;
  #ended = false;
  #referenced = true;
  #holding = false;

  constructor(
    readonly engine: Engine,
    readonly index: number,
    private readonly scope: AsyncResource,
  ) {
    engine.channels[index] = this;
    engine.use(1);
    this.#updateHold();
  }

  get watching(): boolean {
    return this.#watchedBytes >= 0;
  }

  /** Undefined for a Unix socket. */
  peer(): AddressInfo | undefined {
    const kind: PeerKind = this.#peerPortAndKind >> 16;
    if (kind === PeerKind.None) return undefined;
    const n = this.#peerNumber;
    const dotted = `${n >>> 24}.${(n >> 16) & 255}.${(n >> 8) & 255}.${n & 255}`;
    const address = this.#peerHost ?? (kind === PeerKind.IPv4 ? dotted : `::ffff:${dotted}`);
    const family = kind === PeerKind.IPv4 ? 'IPv4' : 'IPv6';
    return { address, family, port: this.#peerPortAndKind & 0xffff };
  }

  setPeer(ipv4: number, portAndKind: number, host: string | undefined): void {
    const kind: PeerKind = portAndKind >> 16;
    this.#peerNumber = ipv4 | 0;
    this.#peerPortAndKind = portAndKind;
    if (kind === PeerKind.IPv6) this.#peerHost = host;
  }

  local(): BoundAddress {
    return this.#ask(() => this.engine.native.localAddress(this.index)) ?? {};
  }

  bufferedBytes(): number {
    return this.#ask(() => this.engine.native.bufferedBytes(this.index)) ?? 0;
  }

  /** As in node:net, an option that the socket refuses is no error. */
  setOption(option: SocketOption, value: number): void {
    this.#ask(() => this.engine.native.setOption(this.index, option, value));
  }

  /** The connection may have closed without our having heard of it yet. */
  #ask<T>(question: () => T): T | undefined {
    try {
      return this.#closed ? undefined : question();
    } catch {
      return undefined;
    }
  }

  /** Whether write() is done with `data` when it returns. */
  copies(data: string | Uint8Array): boolean {
    return data.length <= LONGEST_COPY && this.unconfirmedBytes < MOST_COPIED_BYTES;
  }

  /** Returns the length in bytes. What is not copied must stay unchanged until it is sent. */
  write(data: string | Uint8Array, encoding?: BufferEncoding): number {
    let length;
    if (this.closing) {
      length = Buffer.byteLength(data, encoding);
    } else if (this.copies(data)) {
      length = this.engine.writeCopy(this.index, data, encoding);
    } else {
      const bytes = typeof data === 'string' ? Buffer.from(data, encoding) : data;
      (this.#lent ??= []).push(bytes);
      this.engine.writeBorrowed(this.index, bytes);
      length = bytes.length;
    }
    this.unconfirmedBytes += length;
    if (!this.#holding) this.#updateHold();
    return length;
  }

  /** Splices a range of a regular file. `fd` may be closed as soon as this returns. */
  writeFile(fd: number, offset: number, length: number): void {
    if (!this.closing) this.engine.native.writeFile(this.index, fd, offset, length);
    this.unconfirmedBytes += length;
    if (!this.#holding) this.#updateHold();
  }

  /** Asks for onSent(), unless that is already on its way for earlier writes. */
  watch(): void {
    if (this.watching || this.closing) return;
    this.#watchedBytes = this.unconfirmedBytes;
    this.#watchedLoans = this.#lent?.length ?? 0;
    this.#send(Command.Watch);
  }

  /** Records that the connection was opened paused. */
  startPaused(): void {
    this.#paused = true;
    this.#updateHold();
  }

  pause(): void {
    if (this.#paused) return;
    this.#paused = true;
    this.#send(Command.Pause);
  }

  resume(): void {
    if (!this.#paused) return;
    this.#paused = false;
    this.#send(Command.Resume);
  }

  end(): void {
    this.#busy = true;
    this.#send(Command.End);
  }

  close(how: Command.Close | Command.Destroy | Command.Reset): void {
    this.#send(how);
    this.closing = true;
    this.#updateHold();
  }

  setReferenced(referenced: boolean): void {
    this.#referenced = referenced;
    this.#updateHold();
  }

  #send(command: Command): void {
    if (this.closing) return;
    this.engine.command(command, this.index);
    this.#updateHold();
  }

  /** As in libuv: a referenced socket that reads keeps the process alive, and so does any request. */
  #updateHold(): void {
    const reading = this.#referenced && !this.#paused && !this.#ended;
    const holding = !this.#closed && (reading || this.#busy || this.closing || this.watching);
    if (!holding && !this.#closed && this.unconfirmedBytes > 0) {
      this.watch();
    } else if (holding !== this.#holding) {
      this.#holding = holding;
      this.engine.hold(holding ? 1 : -1);
    }
  }

  deliver(round: number, type: Event, a: number | Buffer | Endpoint | undefined, b: number): void {
    try {
      // eslint-disable-next-line @typescript-eslint/unbound-method -- `this` is passed beside it.
      this.scope.runInAsyncScope(this.handle, this, type, a, b);
    } finally {
      if (this.oneEventPerRound) this.round = round;
    }
  }

  deliverHttp(type: Event, slab: Buffer, offset: number, length: number): void {
    const { owner } = this;
    if (owner.onHttpEvent === undefined) return;
    // eslint-disable-next-line @typescript-eslint/unbound-method -- `owner` is passed beside it.
    this.scope.runInAsyncScope(owner.onHttpEvent, owner, type, slab, offset, length);
  }

  private handle(type: Event, a: number | Buffer | Endpoint | undefined, b: number): void {
    switch (type) {
      case Event.Data:
        if (!this.closing) this.owner.onData?.(a as Buffer);
        break;
      case Event.Accepted:
        this.#busy = false;
        if (a === undefined)
          this.close(Command.Destroy); // Its server has closed meanwhile.
        else (a as Endpoint).owner.onConnection(this);
        break;
      case Event.Connected:
        this.#busy = false;
        this.#updateHold();
        if (!this.closing) this.owner.onConnected?.();
        break;
      case Event.End:
        this.#ended = true;
        this.#updateHold();
        if (!this.closing) this.owner.onEnd?.();
        break;
      case Event.Sent:
        this.unconfirmedBytes = Math.max(0, this.unconfirmedBytes - this.#watchedBytes);
        this.#watchedBytes = -1;
        this.#lent?.splice(0, this.#watchedLoans);
        try {
          this.owner.onSent?.();
        } finally {
          this.#updateHold();
        }
        break;
      case Event.Shutdown:
        this.#busy = false;
        this.unconfirmedBytes = 0;
        this.#updateHold();
        this.owner.onShutdown?.();
        break;
      case Event.Closed:
        this.#finish(SYSCALLS[a as CloseCause], b);
        break;
    }
  }

  #finish(syscall: string | undefined, errno: number): void {
    this.#closed = this.closing = true;
    this.#lent = undefined;
    this.#updateHold();
    this.engine.channels[this.index] = undefined;
    this.engine.command(Command.Release, this.index);
    this.engine.use(-1);
    this.owner.onClosed?.(syscall === undefined ? undefined : systemError(-errno, syscall));
  }
}
