import type { Duplex } from 'node:stream';

import { reportUncaught } from '../base/errors';
import { WebSocketFault, type WebSocketInput } from '../loop/protocol';
import type { LinkListener } from './link';

interface Waiting {
  /** Only input waits for resume(). An end or a close just keeps its place behind it. */
  isInput: boolean;
  deliver: () => void;
  next: Waiting | undefined;
}

/** Their peer does not read, so they must not wait for a program that does not either. */
const cutsOff = (fault: WebSocketFault): boolean =>
  fault === WebSocketFault.PingFlood || fault === WebSocketFault.SlowSubscriber;

/**
 * Input is decoded in batches, so more may come after the program has asked for none. This keeps
 * that back, and has the socket wait meanwhile. If `paced`, it passes on one event in each turn of
 * the event loop.
 */
export class Inbox implements LinkListener {
  #oldest: Waiting | undefined;
  #newest: Waiting | undefined;
  #paused = false;
  #isGone = false;
  #discards = false;
  #isScheduled = false;
  #holdsSocket = false;

  constructor(
    private readonly listener: LinkListener,
    private readonly socket: Duplex,
    private readonly paced: boolean,
  ) {}

  get paused(): boolean {
    return this.#paused;
  }

  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.#steerSocket();
    this.#schedule();
  }

  /** Both what waits and what is still to come. */
  discardInput(): void {
    this.#discards = true;
    this.#schedule();
  }

  onInput(kind: WebSocketInput, payload: Buffer, fault: WebSocketFault): void {
    if (this.#discards) return;
    const mustWait = this.paced || this.#oldest !== undefined || this.#keepsInput;
    if (mustWait && !cutsOff(fault)) this.#addInput(kind, payload, fault);
    else this.listener.onInput(kind, payload, fault);
  }

  onEnd(): void {
    this.#passInOrder(() => this.listener.onEnd());
  }

  onBreak(): void {
    this.listener.onBreak();
  }

  /** As in ws, a pause does not outlast the connection. */
  onGone(): void {
    this.#isGone = true;
    this.listener.onGone();
    if (this.paced) this.#schedule();
    else this.#deliver();
  }

  onClose(): void {
    this.#passInOrder(() => this.listener.onClose());
  }

  get #keepsInput(): boolean {
    return this.#paused && !this.#isGone && !this.#discards;
  }

  #addInput(kind: WebSocketInput, payload: Buffer, fault: WebSocketFault): void {
    this.#add(true, () => this.listener.onInput(kind, payload, fault));
  }

  #passInOrder(deliver: () => void): void {
    if (this.paced || this.#oldest !== undefined) this.#add(false, deliver);
    else deliver();
  }

  #add(isInput: boolean, deliver: () => void): void {
    const waiting = { isInput, deliver, next: undefined };
    if (this.#newest === undefined) {
      this.#oldest = waiting;
    } else {
      this.#newest.next = waiting;
      this.#holdSocket(true);
    }
    this.#newest = waiting;
    this.#schedule();
  }

  #due(): Waiting | undefined {
    return this.#oldest?.isInput && this.#keepsInput ? undefined : this.#oldest;
  }

  #schedule(): void {
    if (this.#isScheduled || this.#due() === undefined) return;
    this.#isScheduled = true;
    const run = (): void => {
      this.#isScheduled = false;
      this.#deliver();
    };
    if (this.paced) setImmediate(run);
    else process.nextTick(run);
  }

  #deliver(): void {
    for (let due; (due = this.#due());) {
      this.#oldest = due.next;
      if (due.next === undefined) {
        this.#newest = undefined;
        this.#holdSocket(false);
      }
      if (due.isInput && this.#discards) continue;
      try {
        due.deliver();
      } catch (error) {
        reportUncaught(error);
      }
      if (this.paced) return this.#schedule();
    }
  }

  #holdSocket(holds: boolean): void {
    if (holds === this.#holdsSocket) return;
    this.#holdsSocket = holds;
    this.#steerSocket();
  }

  #steerSocket(): void {
    if (this.#paused || this.#holdsSocket) this.socket.pause();
    else this.socket.resume();
  }
}
