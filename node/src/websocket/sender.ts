import { WebSocketFault } from '../loop/protocol';
import { Frame, type NativeSettings } from './binding';
import type { Link, SendCallback } from './link';
import { isInMemory, NO_BYTES, type Payload, sizeOf } from './payload';

interface Waiting {
  frame: number;
  payload: Payload | Blob;
  callback: SendCallback | undefined;
}

export interface SenderListener {
  /** Frames have begun or ceased to wait. */
  onHolding(): void;
  /** A limit refuses a frame that would have to wait. */
  onOverrun(fault: WebSocketFault): void;
  onUnreadable(error: Error): void;
}

/** Keeps a socket's frames in order while a Blob among them is being read. */
export class Sender {
  /** Not yet given to the link. */
  heldBytes = 0;
  #heldAnswers = 0;
  #waiting: Waiting[] | undefined;

  constructor(
    readonly link: Link,
    private readonly settings: NativeSettings,
    private readonly listener: SenderListener,
  ) {}

  /** Whether a frame that went straight to the link would overtake others. */
  get isHolding(): boolean {
    return this.#waiting !== undefined;
  }

  send(frame: number, payload: Payload | Blob, callback: SendCallback | undefined): void {
    if (!this.isHolding && isInMemory(payload)) return this.link.send(frame, payload, callback);
    this.#hold(frame, payload instanceof Uint8Array ? new Uint8Array(payload) : payload, callback);
  }

  answer(ping: Buffer): void {
    if (this.isHolding && ++this.#heldAnswers > this.settings.maxPendingAutoPongs) {
      return this.listener.onOverrun(WebSocketFault.PingFlood);
    }
    this.send(Frame.Pong | Frame.Fin | Frame.Answer, ping, undefined);
  }

  /** If it is holding, it keeps `payload`, which all subscribers can then share. */
  publish(frame: number, payload: Uint8Array): void {
    if (!this.isHolding) {
      this.link.send(frame | Frame.Publication, payload, undefined);
    } else if (this.heldBytes + this.link.unsentBytes <= this.settings.maxSubscriberBacklog) {
      this.#hold(frame | Frame.Publication, payload, undefined);
    } else {
      this.listener.onOverrun(WebSocketFault.SlowSubscriber);
    }
  }

  #hold(frame: number, payload: Payload | Blob, callback: SendCallback | undefined): void {
    this.heldBytes += sizeOf(payload);
    if (this.#waiting !== undefined) return void this.#waiting.push({ frame, payload, callback });
    const waiting = (this.#waiting = [{ frame, payload, callback }]);
    this.listener.onHolding();
    void this.#sendWaiting(waiting);
  }

  /** Takes a frame as the ws package makes them for a server. socket.io broadcasts with it. */
  sendFrame([head, payload = NO_BYTES]: Uint8Array[], callback?: SendCallback): void {
    this.send(head[0] & (Frame.Fin | Frame.OpcodeBits), payload, callback);
  }

  async #sendWaiting(waiting: Waiting[]): Promise<void> {
    let sent = 0;
    try {
      for (; sent < waiting.length; sent++) {
        const { frame, payload, callback } = waiting[sent];
        const bytes = isInMemory(payload) ? payload : new Uint8Array(await payload.arrayBuffer());
        this.heldBytes -= sizeOf(payload);
        waiting[sent].payload = NO_BYTES;
        if (frame & Frame.Answer) this.#heldAnswers--;
        this.link.send(frame, bytes, callback);
      }
    } catch (error) {
      for (const { callback } of waiting.slice(sent))
        if (callback) process.nextTick(callback, error);
      process.nextTick(() => this.listener.onUnreadable(error as Error));
    }
    this.#waiting = undefined;
    this.listener.onHolding();
  }
}
