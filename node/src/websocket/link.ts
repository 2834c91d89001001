import type { Duplex } from 'node:stream';

import { reportUncaught } from '../base/errors';
import type { Backend } from '../loop/options';
import type { WebSocketFault, WebSocketInput } from '../loop/protocol';
import type { Payload } from './payload';

export type SendCallback = (error?: Error) => void;

/** What a link tells of its peer, in order. */
export interface LinkListener {
  onInput(kind: WebSocketInput, payload: Buffer, fault: WebSocketFault): void;
  /** The peer will send no more. */
  onEnd(): void;
  /** The socket has failed. onClose() follows. */
  onBreak(): void;
  /** The connection is gone. What was read ahead follows, and then onClose(). May be repeated. */
  onGone(): void;
  onClose(): void;
}

const COUNT_BYTES = 4;
const RECORD_HEAD_BYTES = 6;

/** Joins a socket to a native session, which reads and makes its frames. */
export abstract class Link {
  abstract readonly backend: Backend | 'node';
  readonly #onData = (chunk: Buffer): void => this.onData(chunk);
  #isGone = false;

  constructor(
    readonly socket: Duplex,
    protected readonly listener: LinkListener,
  ) {
    socket.on('data', this.#onData);
    socket.on('end', () => listener.onEnd());
    socket.on('error', () => listener.onBreak());
    socket.once('close', () => {
      this.readLastInput();
      this.release();
      listener.onClose();
    });
  }

  /** What the kernel has yet to take. */
  abstract get unsentBytes(): number;
  /** Is done with `payload` when it returns. `callback` runs later, once the kernel has the frame. */
  abstract send(frame: number, payload: Payload, callback: SendCallback | undefined): void;

  /** Returns the session's records for a first part of `input`, unless it has closed. */
  protected abstract decode(input: Buffer): Buffer | undefined;
  protected abstract release(): void;

  protected onData(chunk: Buffer): void {
    for (let input = chunk; input.length > 0;) {
      const records = this.decode(input);
      if (records === undefined) return;
      input = input.subarray(records.readUInt32LE(0));
      for (let at = COUNT_BYTES; at < records.length;) {
        const start = at + RECORD_HEAD_BYTES;
        const end = start + records.readUInt32LE(at + 2);
        try {
          this.listener.onInput(records[at], records.subarray(start, end), records[at + 1]);
        } catch (error) {
          reportUncaught(error);
        }
        at = end;
      }
      // The rest may inflate to far more than a paused socket should hold.
      if (input.length > 0 && !this.#isGone && this.socket.isPaused()) {
        return this.socket.unshift(input);
      }
    }
  }

  /** A paused socket may close with messages unread. */
  protected readLastInput(): void {
    const { socket } = this;
    this.#isGone = true;
    socket.off('data', this.#onData);
    this.listener.onGone();
    for (let rest; socket.readableLength > 0 && (rest = socket.read() as Buffer | null);) {
      this.onData(rest);
    }
  }
}
