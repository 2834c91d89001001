import { watchReads } from '../../net/busy-reader';
import { completeRequest } from '../lifecycle';
import { splitFields } from '../messages';
import type { Request } from '../node-internals';
import type { Wire } from './wire';

/** A Buffer costs far more than a byte, so unread pieces past this many are joined. */
const MOST_UNREAD_PIECES = 128;
const NOTHING = Buffer.alloc(0);

/** A request's body, on its way to the request. The client's window opens as it is read. */
export class Inflow {
  #paused = false;
  #uncreditedBytes = 0;
  #unreadPieces = 0;
  #joined = NOTHING;
  #joinedBytes = 0;

  constructor(
    private readonly wire: Wire,
    private readonly id: number,
    private readonly request: Request,
  ) {
    watchReads(request);
  }

  add(chunk: Buffer): void {
    const { request } = this;
    this.#uncreditedBytes += chunk.length;
    if (request._dumped || request.destroyed) return this.#credit();
    if (request.readableLength === 0) this.#unreadPieces = 0;
    if (this.#joinedBytes > 0 || ++this.#unreadPieces > MOST_UNREAD_PIECES) this.#join(chunk);
    else if (!request.push(chunk)) this.#paused = true;
    if (!this.#paused) this.#credit();
  }

  #join(chunk: Buffer): void {
    const length = this.#joinedBytes + chunk.length;
    if (length > this.#joined.length) {
      const larger = Buffer.alloc(length * 2);
      this.#joined.copy(larger);
      this.#joined = larger;
    }
    chunk.copy(this.#joined, this.#joinedBytes);
    this.#joinedBytes = length;
    this.#paused = true;
  }

  #pushJoined(): void {
    if (this.#joinedBytes === 0) return;
    const chunk = this.#joined.subarray(0, this.#joinedBytes);
    this.#joined = NOTHING;
    this.#joinedBytes = 0;
    if (!this.request.push(chunk)) this.#paused = true;
  }

  #credit(): void {
    if (this.#uncreditedBytes > 0) this.wire.consume(this.id, this.#uncreditedBytes);
    this.#uncreditedBytes = 0;
  }

  pause(): void {
    this.#paused = true;
  }

  /** The request wants more, and will not ask again before it has had some. */
  resume(): void {
    this.#paused = false;
    this.#unreadPieces = 0;
    this.#pushJoined();
    if (!this.#paused) this.#credit();
  }

  end(trailers: string): void {
    const { request } = this;
    this.#pushJoined();
    request.complete = true;
    const fields = splitFields(trailers, 0);
    request._addHeaderLines(fields, fields.length);
    completeRequest(request);
  }
}
