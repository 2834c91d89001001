import { Frame } from './binding';
import type { Link, SendCallback } from './link';
import { isInMemory, NO_BYTES, type Payload, sizeOf } from './payload';

interface Waiting {
  frame: number;
  payload: Payload | Blob;
  callback: SendCallback | undefined;
}

/** Keeps a socket's frames in order while a Blob among them is being read. */
export class Sender {
  /** Not yet given to the link. */
  heldBytes = 0;
  #waiting: Waiting[] | undefined;

  constructor(
    private readonly link: Link,
    private readonly onUnreadable: (error: Error) => void,
  ) {}

  send(frame: number, payload: Payload | Blob, callback: SendCallback | undefined): void {
    if (this.#waiting === undefined && isInMemory(payload)) {
      return this.link.send(frame, payload, callback);
    }
    this.heldBytes += sizeOf(payload);
    const kept = payload instanceof Uint8Array ? new Uint8Array(payload) : payload;
    const waiting = { frame, payload: kept, callback };
    if (this.#waiting === undefined) void this.#sendWaiting((this.#waiting = [waiting]));
    else this.#waiting.push(waiting);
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
        this.link.send(frame, bytes, callback);
      }
    } catch (error) {
      for (const { callback } of waiting.slice(sent))
        if (callback) process.nextTick(callback, error);
      process.nextTick(this.onUnreadable, error);
    }
    this.#waiting = undefined;
  }
}
