import { AsyncResource } from 'node:async_hooks';
import type { Duplex } from 'node:stream';

import { reportUncaught, type SystemError, writeCancelled } from '../base/errors';
import { descendsFrom } from '../base/reflection';
import { type Channel, type ChannelOwner, LONGEST_COPY } from '../loop/channel';
import type { Backend } from '../loop/options';
import { Event, WebSocketInput, WebSocketInputEvent, WebSocketSentEvent } from '../loop/protocol';
import { ChannelStream } from '../net/channel-stream';
import { native, type NativeRelay } from './binding';
import { EarlyInput } from './early-input';
import { Link, type LinkListener, type SendCallback } from './link';
import { type Payload, toBytes } from './payload';
import { LONGEST_IN_SLAB, Slabs } from './slabs';

/** What a Socket keeps from programs. */
type OwnSocket = Duplex &
  ChannelOwner & {
    ringChannel?: Channel;
    engineReader?: unknown;
    timeout?: number;
    noteActivity(): void;
  };

/** The channel of a socket of ours, if frames that are written to it now overtake nothing. */
export function freeChannelOf(socket: Duplex): Channel | undefined {
  if (!descendsFrom(ChannelStream, socket)) return undefined;
  const { ringChannel: channel, engineReader, writableLength } = socket as OwnSocket;
  if (channel === undefined || channel.owner !== (socket as OwnSocket)) return undefined;
  const busy = engineReader || writableLength > 0 || channel.backlogged || channel.closing;
  return busy ? undefined : channel;
}

/** Runs a send's callback in its sender's context. */
class Confirmation extends AsyncResource {
  next: Confirmation | undefined = undefined;

  constructor(readonly callback: SendCallback | undefined) {
    super('FERRINGS_WRITE');
  }
}

const enum Stage {
  /** The socket may still get bytes. */
  TakingOver,
  /** Those that it has must reach the session first. */
  CatchingUp,
  Native,
}

/**
 * For a socket on one of our loops, whose session has taken the channel over. The socket still ends
 * and closes the connection, so all that is not about frames is passed on to it.
 */
export class ChannelLink extends Link implements ChannelOwner {
  /** Hears of the close at once, since the channel's index may be another's by the next tick. */
  onDetach: (() => void) | undefined;

  readonly #socket: OwnSocket;
  readonly #slabs = new Slabs();
  #stage = Stage.TakingOver;
  #paused = false;
  /** While taking over. */
  #early: EarlyInput | undefined;
  #oldest: Confirmation | undefined;
  #newest: Confirmation | undefined;

  constructor(
    socket: Duplex,
    listener: LinkListener,
    readonly channel: Channel,
    makeRelay: () => NativeRelay,
  ) {
    super(socket, listener);
    this.#socket = socket as OwnSocket;
    this.#early = new EarlyInput(makeRelay);
    channel.owner = this;
    const followSocket = (): void => this.#followSocket();
    socket.on('pause', followSocket).on('resume', followSocket);
    this.#followSocket();
  }

  get backend(): Backend {
    return this.channel.loop.backend;
  }

  // ---- Sending ----

  get unsentBytes(): number {
    // What a busy turn holds back is no sign of a slow peer.
    return this.channel.send() ? 0 : this.channel.unsentBytes();
  }

  send(frame: number, payload: Payload, callback: SendCallback | undefined): void {
    const { loop, index, closing } = this.channel;
    if (closing) {
      if (callback) process.nextTick(callback, writeCancelled());
      return;
    }
    const short = payload.length <= LONGEST_COPY;
    if (short) {
      const length = loop.stage(payload);
      loop.webSocketSend(index, loop.stagedEnd - length, length, frame);
    } else {
      native().send(loop.native, index, frame, toBytes(payload));
    }
    if (callback || !short || this.#paused) this.#confirm(callback);
    if (this.#socket.timeout) this.#socket.noteActivity();
    loop.push();
  }

  /** Keeps the process alive until then, which a socket that does not read would not. */
  #confirm(callback: SendCallback | undefined): void {
    const { loop, index } = this.channel;
    const confirmation = new Confirmation(callback);
    if (this.#newest === undefined) {
      this.#oldest = confirmation;
      loop.hold(1);
    } else {
      this.#newest.next = confirmation;
    }
    this.#newest = confirmation;
    loop.webSocketConfirm(index);
  }

  #settle(count: number, error?: Error): void {
    for (let left = count, oldest; left > 0 && (oldest = this.#oldest); left--) {
      this.#oldest = oldest.next;
      if (oldest.next === undefined) {
        this.#newest = undefined;
        this.channel.loop.hold(-1);
      }
      try {
        if (oldest.callback) oldest.runInAsyncScope(oldest.callback, undefined, error ?? null);
      } catch (thrown) {
        reportUncaught(thrown);
      }
    }
  }

  // ---- Reading ----

  #followSocket(): void {
    const { channel } = this;
    this.#paused = this.socket.isPaused();
    if (!this.#paused) return channel.resume();
    channel.pause();
    if (!channel.closing && this.#socket.writable) this.#confirm(undefined);
  }

  protected decode(input: Buffer): Buffer | undefined {
    const { loop, index, isClosed } = this.channel;
    const records = isClosed ? undefined : native().decode(loop.native, index, input);
    return this.#early === undefined ? records : this.#early.follow(input, records);
  }

  protected override onData(chunk: Buffer): void {
    super.onData(chunk);
    this.#startIfCaughtUp();
  }

  #startIfCaughtUp(): void {
    const { channel } = this;
    if (this.#stage !== Stage.CatchingUp || this.socket.readableLength > 0) return;
    this.#stage = Stage.Native;
    this.#followSocket(); // The stream resumes its channel whenever it runs low.
    if (!channel.closing) channel.loop.webSocketStart(channel.index);
  }

  #payloadOf(at: number): Buffer {
    const { loop } = this.channel;
    const { events } = loop;
    const length = events[at + WebSocketInputEvent.Length];
    const inInbox = events[at + WebSocketInputEvent.Buffer] === 0;
    if (!inInbox || length === 0 || length > LONGEST_IN_SLAB) return loop.chunk(at);
    return this.#slabs.copy(loop.buffer(0), events[at + WebSocketInputEvent.Offset], length);
  }

  /** The channel's close comes next. What the socket holds is older than `bytes`. */
  #onUndecoded(bytes: Buffer): void {
    const { loop, index } = this.channel;
    this.onDetach?.();
    try {
      this.readLastInput();
      this.onData(bytes);
    } finally {
      native().dismiss(loop.native, index);
    }
  }

  onProtocolEvent(type: Event, at: number): void {
    const { events } = this.channel.loop;
    if (type === Event.WebSocketInput) {
      if (this.#socket.timeout) this.#socket.noteActivity();
      const kind: WebSocketInput = events[at + WebSocketInputEvent.Kind];
      if (kind === WebSocketInput.Nothing) return this.#onUndecoded(this.#payloadOf(at));
      this.listener.onInput(kind, this.#payloadOf(at), events[at + WebSocketInputEvent.Fault]);
    } else if (type === Event.WebSocketSent) {
      this.#settle(events[at + WebSocketSentEvent.Count]);
    } else if (type === Event.WebSocketTaken) {
      this.#stage = Stage.CatchingUp;
      this.#early = undefined;
      this.#startIfCaughtUp();
    } else {
      this.#socket.onProtocolEvent?.(type, at);
    }
  }

  // ---- The socket's own ----

  onChannelData(chunk: Buffer): void {
    this.#socket.onChannelData?.(chunk);
  }

  onChannelEnd(): void {
    this.#socket.onChannelEnd?.();
  }

  onChannelSent(): void {
    this.#socket.onChannelSent?.();
  }

  onChannelShutdown(): void {
    this.#socket.onChannelShutdown?.();
  }

  hasBusyReader(): boolean {
    return this.#paused;
  }

  onProcessExit(): void {
    this.#socket.onProcessExit?.();
  }

  onChannelClosed(error: SystemError | undefined): void {
    this.onDetach?.();
    if (this.#oldest !== undefined) this.#settle(Infinity, error ?? writeCancelled());
    this.#socket.onChannelClosed?.(error);
  }

  protected release(): void {
    this.#early?.release();
    this.#early = undefined;
    if (this.#oldest !== undefined) this.#settle(Infinity, writeCancelled());
  }
}
