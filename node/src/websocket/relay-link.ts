import type { Duplex } from 'node:stream';

import { writeAfterDestroy } from '../base/errors';
import { WebSocketFault, WebSocketInput } from '../loop/protocol';
import type { NativeRelay } from './binding';
import { Link, type LinkListener, type SendCallback } from './link';
import { NO_BYTES, type Payload, toBytes } from './payload';

/** For any Duplex: its bytes pass through JavaScript, on their way to and from the session. */
export class RelayLink extends Link {
  readonly backend = 'node';
  #relay: NativeRelay | undefined;

  constructor(socket: Duplex, listener: LinkListener, relay: NativeRelay) {
    super(socket, listener);
    this.#relay = relay;
  }

  get unsentBytes(): number {
    return this.socket.writableLength;
  }

  send(frame: number, payload: Payload, callback: SendCallback | undefined): void {
    const output = this.#relay?.send(frame, toBytes(payload));
    if (output !== undefined) this.socket.write(output, callback as (error?: unknown) => void);
    else if (callback) process.nextTick(callback, writeAfterDestroy());
  }

  publish(frame: number, payload: Uint8Array): void {
    if (this.#relay?.publish(frame, payload, this.unsentBytes) !== false)
      return this.#writeOutput();
    // Not from inside the program's own call.
    process.nextTick(() =>
      this.listener.onInput(WebSocketInput.Fault, NO_BYTES, WebSocketFault.SlowSubscriber),
    );
  }

  #writeOutput(): void {
    const output = this.#relay?.takeOutput();
    if (output !== undefined && this.socket.writable) this.socket.write(output);
  }

  protected decode(input: Buffer): Buffer | undefined {
    return this.#relay?.decode(input, this.unsentBytes);
  }

  protected override onRecord(kind: WebSocketInput, payload: Buffer, fault: WebSocketFault): void {
    if (kind === WebSocketInput.Ping) this.#writeOutput();
    super.onRecord(kind, payload, fault);
  }

  protected release(): void {
    this.#relay?.close();
    this.#relay = undefined;
  }
}
