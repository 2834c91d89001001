import { writeCancelled } from '../../base/errors';
import { Backlog } from '../../loop/backlog';
import { LONGEST_COPY } from '../../loop/channel';
import { isExiting, type Loop } from '../../loop/loop';
import { Http2Part, Http2Step } from '../../loop/protocol';
import { type Callback, type Confirming, Receipts } from '../receipts';
import type { Chunk, Wire } from './wire';

/** The engine holds this much of a response that the kernel has not taken. The rest waits here. */
const MOST_GIVEN_BYTES = 128 * 1024;
const PIECE_BYTES = 64 * 1024;

/** A response that is written in steps, on its way to the engine. Its end counts as a byte. */
export class Outflow implements Confirming {
  readonly loop: Loop;
  isClosed = false;
  bodyBytes = 0;
  // Offsets into all that was written.
  written = 0;
  #given = 0;
  #confirmed = 0;
  #watched = -1; // Unless a watch is outstanding.
  #flushed = 0;

  readonly #receipts = new Receipts(this);
  #callbacks: Callback[] = [];
  #backlog: Backlog | undefined;
  #mostGiven = isExiting() ? Infinity : MOST_GIVEN_BYTES;

  constructor(
    private readonly wire: Wire,
    private readonly id: number,
    private readonly fail: (error: Error) => void,
  ) {
    this.loop = wire.channel.loop;
  }

  get unconfirmedBytes(): number {
    return this.written - this.#confirmed;
  }

  get #room(): number {
    return Math.max(0, this.#mostGiven - (this.#given - this.#confirmed));
  }

  #give(part: Http2Part, data: Chunk, encoding?: BufferEncoding): number {
    const length = this.wire.write(this.id, part, data, encoding);
    this.#given += length;
    return length;
  }

  writeHead(part: Http2Part, head: string): void {
    this.written += this.#give(part, head, 'latin1');
  }

  writeBody(data: Chunk, encoding: BufferEncoding | undefined): void {
    if (data.length === 0) return;
    if (this.#backlog === undefined && data.length <= LONGEST_COPY && this.#room > 0) {
      const length = this.#give(Http2Part.Body, data, encoding);
      this.written += length;
      this.bodyBytes += length;
      return;
    }
    const bytes = typeof data === 'string' ? Buffer.from(data, encoding) : data;
    this.written += bytes.length;
    this.bodyBytes += bytes.length;
    (this.#backlog ??= new Backlog()).add(bytes, 0);
    this.#feed();
  }

  /** Without `trailers`, the engine has been told already. */
  end(trailers?: string): void {
    const end = (): void => {
      if (trailers !== undefined) this.wire.write(this.id, Http2Part.Trailers, trailers, 'latin1');
      this.#given++;
    };
    this.written++;
    if (this.#backlog === undefined) return end();
    this.#backlog.addStep(end);
    this.wire.step(this.id, Http2Step.PromiseEnd);
  }

  #feed(): void {
    const outcome = this.#backlog?.feed((bytes, from) => {
      const end = Math.min(bytes.length, from + this.#room);
      for (let at = from; at < end; at += PIECE_BYTES) {
        this.#give(Http2Part.Body, bytes.subarray(at, Math.min(end, at + PIECE_BYTES)));
      }
      return end - from;
    });
    if (outcome === true) this.#backlog = undefined;
    if (outcome instanceof Error) this.fail(outcome);
  }

  /** It is called once the kernel has what was written up to the next flush(). */
  afterFlush(callback: Callback): void {
    this.#callbacks.push(callback);
  }

  flush(): void {
    const callbacks = this.#callbacks;
    if (this.isClosed || (callbacks.length === 0 && this.#flushed === this.written)) return;
    this.#callbacks = [];
    this.#flushed = this.written;
    this.#receipts.add(callbacks);
  }

  /** Only the engine's event can tell that the kernel has it. */
  send(): boolean {
    return false;
  }

  watch(): void {
    if (this.isClosed) return;
    if (this.#watched >= 0) return this.wire.step(this.id, Http2Step.Send);
    this.#watched = this.#given;
    this.wire.step(this.id, Http2Step.Watch);
  }

  onSent(): void {
    this.#confirmed = Math.max(this.#confirmed, this.#watched);
    this.#watched = -1;
    this.#feed();
    this.#receipts.settle();
  }

  /** The engine has sent the whole response. */
  confirmAll(): void {
    this.#confirmed = this.#given;
    this.#receipts.settle();
  }

  /** There will be no later turn for what waits here. */
  giveAll(): void {
    this.#mostGiven = Infinity;
    this.#feed();
    this.wire.step(this.id, Http2Step.Send);
  }

  close(): void {
    this.isClosed = true;
    this.#backlog = undefined;
  }

  /** After close(). */
  failCallbacks(error = writeCancelled()): void {
    this.#receipts.settle(error);
    for (const callback of this.#callbacks.splice(0)) callback(error);
  }
}
