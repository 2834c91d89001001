import type { Duplex } from 'node:stream';

import { writeAfterDestroy } from '../base/errors';
import { WebSocketInput } from '../loop/protocol';
import { Frame, type NativeRelay } from './binding';
import { Link, type LinkListener, type SendCallback } from './link';
import { NO_BYTES, type Payload, toBytes } from './payload';

/** For any Duplex: its bytes pass through JavaScript, on their way to and from the session. */
export class RelayLink extends Link {
  readonly backend = 'node';
  #relay: NativeRelay | undefined;
  /** A socket that held nothing when input came is trusted with the answers to all of its pings. */
  #wasDrained = false;

  constructor(socket: Duplex, listener: LinkListener, relay: NativeRelay) {
    super(socket, listener);
    this.#relay = relay;
  }

  get unsentBytes(): number {
    return this.socket.writableLength;
  }

  send(frame: number, payload: Payload, callback: SendCallback | undefined): void {
    const unsent = frame & Frame.Answer && this.#wasDrained ? 0 : this.unsentBytes;
    const outcome = this.#relay?.send(frame, toBytes(payload), unsent);
    if (typeof outcome === 'number') {
      // Not from inside the program's own call.
      process.nextTick(() => this.listener.onInput(WebSocketInput.Fault, NO_BYTES, outcome));
    } else if (outcome !== undefined && this.socket.writable) {
      this.socket.write(outcome, callback as (error?: unknown) => void);
    } else if (callback) {
      process.nextTick(callback, writeAfterDestroy());
    }
  }

  protected decode(input: Buffer): Buffer | undefined {
    this.#wasDrained = this.unsentBytes === 0;
    return this.#relay?.decode(input);
  }

  protected release(): void {
    this.#relay?.close();
    this.#relay = undefined;
  }
}
