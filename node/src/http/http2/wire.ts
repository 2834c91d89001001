import type { Channel } from '../../loop/channel';
import type { Http2Part, Http2Step } from '../../loop/protocol';

export type Chunk = string | Uint8Array;

/** Of a head or of trailers. Clients take little more, and the loop stages no more in one piece. */
export const LONGEST_FIELDS = 64 * 1024;

/** Commands for the streams of one connection. They wait for the loop's push(). */
export class Wire {
  constructor(readonly channel: Channel) {}

  /** Returns the length in bytes. */
  write(id: number, part: Http2Part, data: Chunk, encoding?: BufferEncoding): number {
    const { closing, index, loop } = this.channel;
    if (closing) return Buffer.byteLength(data, encoding);
    const length = loop.stage(data, encoding);
    loop.http2Write(index, id, part, loop.stagedEnd - length, length);
    return length;
  }

  consume(id: number, bytes: number): void {
    const { closing, index, loop } = this.channel;
    if (!closing) loop.http2Consume(index, id, bytes);
  }

  step(id: number, step: Http2Step): void {
    const { closing, index, loop } = this.channel;
    if (!closing) loop.http2Step(index, id, step);
  }
}
