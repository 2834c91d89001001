import { Buffer } from 'node:buffer'; // The global is a getter.
import { performance } from 'node:perf_hooks';

import { reportUncaught } from '../base/errors';
import type { NativeLoop, NativeSettings } from './binding';
import type { Backend } from './options';
import { binding } from './load';
import {
  AcceptedEvent,
  ClientsWaitingEvent,
  Closing,
  CommandWriter,
  DataEvent,
  Debt,
  Event,
  hasChannel,
  MESSAGE_WORDS,
  State,
} from './protocol';

const MOST_EVENTS = 4096;
const MOST_COMMANDS = 4096;
const PAYLOAD_BYTES = 256 * 1024;
const INBOX_BYTES = 1024 * 1024;
/** How long an exit waits for bytes of open connections that the kernel had no room for. */
const EXIT_GRACE_MS = 400;
/** A handler's promise waits for the handlers after it, which get this long before it runs. */
export const LONGEST_ROUND_MS = 1;

/** Takes events, and reads their fields from `loop.events`, starting at `at`. */
export interface Receiver {
  receive(type: Event, at: number): void;
}

export interface LoopChannel extends Receiver {
  /** The dispatch round in which it last got an event, if it takes one a round. */
  round: number;
  readonly closing: boolean;
  /** Passes on what it has kept back, as far as there is room. */
  feed(): void;
  prepareForExit(): void;
}

export interface LoopEndpoint extends Receiver {
  /** It has stopped listening, and waits for its connections. */
  readonly finishing: boolean;
  /** Stops that wait, and says how it went. */
  conclude(): void;
  prepareForExit(): void;
}

/** What write() and toString() call, once they have checked their arguments and looked it up. */
interface RawBuffer extends Buffer {
  utf8Write(text: string, offset: number, most: number): number;
  latin1Slice(start: number, end: number): string;
}

// eslint-disable-next-line @typescript-eslint/unbound-method -- It is called on a Buffer.
const { slice: copyOf } = Uint8Array.prototype;

const loops = new Set<Loop>();
/** Servers of one thread share a loop, if they ask for the same one. */
const inlineLoops = new Map<string, Loop>();
let exitHookInstalled = false;
let exitDeadline: number | undefined;

/** Blocks until closed servers have delivered what they accepted, or have given up. */
function deliverBeforeExit(): void {
  for (let waits = true; waits;) {
    let debt = 0;
    for (const loop of loops) debt |= loop.turnBlocking();
    const inGrace = performance.now() < (exitDeadline ?? 0);
    waits = (debt & Debt.Closing) !== 0 || (debt !== 0 && inGrace);
  }
  for (const loop of loops)
    for (const endpoint of loop.endpoints.values()) endpoint.prepareForExit();
}

function onExit(): void {
  for (const loop of loops) for (const channel of loop.channels) channel?.prepareForExit();
  exitDeadline = performance.now() + EXIT_GRACE_MS;
  deliverBeforeExit();
}

/** A request that came with its body is one piece of work, and the clock is not read within it. */
function isWithinRequest(type: Event, next: Event): boolean {
  return next === Event.HttpBodyEnd || (type === Event.HttpRequest && next === Event.Data);
}

/** Whether the loop has had its last ordinary turn. Later 'exit' listeners may still write. */
export const isExiting = (): boolean => exitDeadline !== undefined;

/** One native loop: writes the commands that go down, and routes the events that come up. */
export class Loop extends CommandWriter {
  readonly native: NativeLoop;
  readonly backend: Backend;
  readonly threaded: boolean;
  readonly channels: (LoopChannel | undefined)[] = [];
  readonly endpoints = new Map<number, LoopEndpoint>();
  files: Receiver | undefined;
  readonly state = new Uint32Array(new ArrayBuffer(State.Words * 4));
  readonly events = new Uint32Array(MOST_EVENTS * MESSAGE_WORDS);
  /** Counts the calls of dispatch. */
  round = 0;

  protected readonly words = new Uint32Array(MOST_COMMANDS * MESSAGE_WORDS);
  /** Where commands put their bytes. */
  readonly #payload = Buffer.allocUnsafeSlow(PAYLOAD_BYTES) as RawBuffer;
  readonly #buffers = [Buffer.allocUnsafeSlow(INBOX_BYTES) as RawBuffer];
  #holds = 0;
  #users = 0;
  #threadEnded = false;

  static for(settings: NativeSettings): Loop {
    if (settings.ioThread) return new Loop(settings);
    const { backend, sqpoll, disabledFeatures } = settings;
    const depth = Math.ceil(Math.log2(settings.queueDepth));
    const key = backend === 'epoll' ? backend : `${depth} ${sqpoll === true} ${disabledFeatures}`;
    const loop = inlineLoops.get(key) ?? new Loop(settings);
    inlineLoops.set(key, loop);
    return loop;
  }

  private constructor(settings: NativeSettings) {
    super();
    const port = {
      state: this.state,
      events: this.events,
      commands: this.words,
      payload: this.#payload,
      inbox: this.#buffers[0],
      buffers: this.#buffers,
      dispatch: () => this.#dispatch(),
    };
    this.native = new (binding().NativeLoop)(port, settings);
    this.backend = settings.backend;
    this.threaded = settings.ioThread;
    loops.add(this);
    if (!exitHookInstalled) process.on('exit', onExit);
    exitHookInstalled = true;
  }

  // ---- Lifetime ----

  /** Whether its backend is still open. */
  get running(): boolean {
    return loops.has(this) && !this.#threadEnded;
  }

  /** The process stays alive while anything holds a loop. */
  hold(change: 1 | -1): void {
    this.#holds += change;
    if (this.#holds === (change > 0 ? 1 : 0)) this.native.keepAlive(change > 0);
  }

  /** Counts endpoints and channels. A threaded loop ends with the last of them. */
  use(change: 1 | -1): void {
    this.#users += change;
    if (this.#users > 0 || !this.threaded) return;
    // Not now: the addon may be in the middle of delivering.
    setImmediate(() => {
      if (this.#users === 0 && loops.delete(this)) this.native.close();
    });
  }

  /** One turn that delivers no events. Returns the Debt flags. */
  turnBlocking(): number {
    for (const channel of this.channels) channel?.feed();
    return this.native.awaitDelivery();
  }

  /** Ends a threaded loop now. Its channels still hear that they have closed. */
  endThread(): void {
    for (const endpoint of this.endpoints.values()) endpoint.conclude();
    this.native.endThread();
    this.#threadEnded = true;
  }

  // ---- Commands ----

  /** Whether a write is better confirmed by an event than by asking for it to be sent at once. */
  get sendsLater(): boolean {
    return this.threaded || this.state[State.Batching] !== 0;
  }

  protected reserveCommand(): number {
    const { state } = this;
    if (state[State.CommandCount] === MOST_COMMANDS) this.native.flush();
    if (state[State.Awake] === 0) this.native.wake();
    return state[State.CommandCount]++ * MESSAGE_WORDS;
  }

  /** Returns the offset of that much room in the payload, for the next command. */
  #reserve(length: number): number {
    const { state } = this;
    const fits = state[State.PayloadBytes] + length <= PAYLOAD_BYTES;
    if (!fits || state[State.CommandCount] === MOST_COMMANDS) this.native.flush();
    return state[State.PayloadBytes];
  }

  /**
   * Copies `data`, of at most a third of the payload buffer, for the very next command. Returns its
   * length in bytes. It starts that much before `stagedEnd`.
   */
  stage(data: string | Uint8Array, encoding?: BufferEncoding): number {
    const longest = typeof data === 'string' ? data.length * 3 : data.length;
    const offset = this.#reserve(longest);
    let length = longest;
    if (typeof data !== 'string') {
      if (length > 0) this.#payload.set(data, offset);
    } else if (encoding === undefined || encoding === 'utf8') {
      length = this.#payload.utf8Write(data, offset, longest);
    } else {
      length = this.#payload.write(data, offset, longest, encoding);
    }
    this.state[State.PayloadBytes] += length;
    return length;
  }

  get stagedEnd(): number {
    return this.state[State.PayloadBytes];
  }

  /** Returns the length in bytes. */
  writeCopy(channel: number, data: string | Uint8Array, encoding?: BufferEncoding): number {
    const length = this.stage(data, encoding);
    this.write(channel, this.stagedEnd - length, length);
    return length;
  }

  /** Sends what has been written, so that it does not wait for whatever the program does next. */
  push(): void {
    if (exitDeadline !== undefined) deliverBeforeExit();
    else if (this.state[State.CommandCount] > 0) this.native.push();
  }

  // ---- Events ----

  /** A buffer that an event names. */
  buffer(index: number): Buffer {
    return this.#buffers[index];
  }

  /**
   * The payload of the event at `at`, in memory that holds nothing else: a program may keep, show or
   * move it. Every event has its payload where `Data` has.
   */
  chunk(at: number): Buffer {
    const { events } = this;
    const index = events[at + DataEvent.Buffer];
    const length = events[at + DataEvent.Length];
    const buffer = this.#buffers[index];
    if (index > 0) return length === buffer.length ? buffer : buffer.subarray(0, length);
    const offset = events[at + DataEvent.Offset];
    // Unlike Buffer's copy(), this leaves a short chunk in V8's heap, with no memory to free.
    return copyOf.call(buffer, offset, offset + length) as Buffer;
  }

  /** The same, as Latin-1 text. */
  text(at: number): string {
    const { events } = this;
    const length = events[at + DataEvent.Length];
    if (length === 0) return '';
    const offset = events[at + DataEvent.Offset];
    return this.#buffers[events[at + DataEvent.Buffer]].latin1Slice(offset, offset + length);
  }

  /**
   * Programs count on ticks and microtasks running between two events of one socket. So a socket's
   * later events stay in the array, and the addon calls again. So do all once the round is long.
   */
  #dispatch(): void {
    const { events, state } = this;
    const end = state[State.EventsLeft] * MESSAGE_WORDS;
    const round = (this.round = (this.round % 0x3fff_ffff) + 1);
    const deadline = end > MESSAGE_WORDS ? performance.now() + LONGEST_ROUND_MS : 0;
    let kept = 0;
    state[State.EventsLeft] = 0;
    for (let at = 0; at < end; at += MESSAGE_WORDS) {
      const type: Event = events[at];
      const channel = hasChannel(type) ? this.channels[events[at + 1]] : undefined;
      if (channel?.round === round) {
        for (let word = 0; word < MESSAGE_WORDS; word++) events[kept++] = events[at + word];
        continue;
      }
      try {
        (channel ?? this.#receiverOf(type, at))?.receive(type, at);
      } catch (error) {
        reportUncaught(error);
      }
      this.push();
      const next = at + MESSAGE_WORDS;
      if (next < end && !isWithinRequest(type, events[next]) && performance.now() > deadline) {
        events.copyWithin(kept, next, end);
        kept += end - next;
        break;
      }
    }
    state[State.EventsLeft] = kept / MESSAGE_WORDS;
  }

  #receiverOf(type: Event, at: number): Receiver | undefined {
    if (type >= Event.FileContents) return this.files;
    if (!hasChannel(type))
      return this.endpoints.get(this.events[at + ClientsWaitingEvent.Endpoint]);
    if (type !== Event.Accepted) return undefined;
    const endpoint = this.endpoints.get(this.events[at + AcceptedEvent.Endpoint]);
    return endpoint ?? { receive: () => this.#turnAway(this.events[at + AcceptedEvent.Channel]) };
  }

  /** Its server has closed since it was accepted. */
  #turnAway(index: number): void {
    const ignore = (): void => {};
    const receive = (type: Event): void => {
      if (type !== Event.Closed) return;
      this.channels[index] = undefined;
      this.release(index);
    };
    this.channels[index] = {
      round: 0,
      closing: true,
      receive,
      feed: ignore,
      prepareForExit: ignore,
    };
    this.close(index, Closing.Destroy);
  }
}
