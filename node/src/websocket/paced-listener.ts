import type { WebSocketFault, WebSocketInput } from '../loop/protocol';
import type { LinkListener } from './link';

/** Passes on one event in each turn of the event loop, and has the socket wait meanwhile. */
export class PacedListener implements LinkListener {
  #waiting: (() => void)[] = [];
  /** Those to run first, the oldest last. */
  #due: (() => void)[] = [];
  #busy = false;

  constructor(
    private readonly listener: LinkListener,
    private readonly holdSocket: (held: boolean) => void,
  ) {}

  onInput(kind: WebSocketInput, payload: Buffer, fault: WebSocketFault): void {
    this.#add(() => this.listener.onInput(kind, payload, fault));
  }

  onEnd(): void {
    this.#add(() => this.listener.onEnd());
  }

  onBreak(): void {
    this.listener.onBreak();
  }

  onClose(): void {
    this.#add(() => this.listener.onClose());
  }

  #add(event: () => void): void {
    if (!this.#busy) setImmediate(() => this.#runOldest());
    else this.holdSocket(true);
    this.#busy = true;
    this.#waiting.push(event);
  }

  #runOldest(): void {
    if (this.#due.length === 0) [this.#due, this.#waiting] = [this.#waiting.reverse(), this.#due];
    const event = this.#due.pop();
    this.#busy = this.#due.length + this.#waiting.length > 0;
    if (this.#busy) setImmediate(() => this.#runOldest());
    else this.holdSocket(false);
    event?.();
  }
}
