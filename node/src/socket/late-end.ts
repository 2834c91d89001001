const PATIENCE_MS = 100;
/** What a socket's send buffer grows to by default, and so the most that node:net writes at once. */
const MOST_BYTES = 4 * 1024 * 1024;
const MOST_WRITES = 65_536;

export interface Writer {
  /** Of all its writes so far. */
  dispatchedBytes(): number;
  isWriting(): boolean;
  /** Whether the kernel has left some of them with us. */
  isStalled(): boolean;
}

/**
 * Holds back the peer's end while writes keep completing. node:net's writes finish at once, so its
 * replies to a half-closed peer are out before it sees the end, which node:http answers by closing.
 * Ours take a turn each.
 */
export class LateEnd {
  readonly #timer = setTimeout(() => this.#checkProgress(), PATIENCE_MS);
  readonly #lastByte: number;
  #writes = 0;
  #over = false;

  constructor(
    private readonly writer: Writer,
    private readonly onEnd: () => void,
  ) {
    this.#lastByte = writer.dispatchedBytes() + MOST_BYTES;
  }

  onWriteDone(): void {
    if (this.#over) return;
    this.#timer.refresh();
    // A program may be writing until it sees the end.
    const endless = ++this.#writes > MOST_WRITES || this.writer.dispatchedBytes() > this.#lastByte;
    setImmediate(() => (endless || !this.writer.isWriting()) && this.#release());
  }

  /** After the loop's next turn, since a busy thread is no sign of a stalled peer. */
  #checkProgress(): void {
    const writes = this.#writes;
    setImmediate(() => {
      if (this.#over || this.#writes > writes) return;
      if (this.writer.isStalled()) this.#release();
      else this.#timer.refresh();
    });
  }

  #release(): void {
    if (this.#over) return;
    this.cancel();
    this.onEnd();
  }

  cancel(): void {
    this.#over = true;
    clearTimeout(this.#timer);
  }
}
