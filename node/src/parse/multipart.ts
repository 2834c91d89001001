import { finished, Readable } from 'node:stream';
import { MIMEType } from 'node:util';

import { checkInteger, wrongType, wrongValue } from '../base/arguments';
import { show, withCode } from '../base/errors';
import { malformed } from './errors';
import { type MultipartLimits, MultipartScanner, type PartSink } from './multipart-scanner';
import type { PartHead } from './part-head';

/** A request, or any stream of its body that has its headers. */
export type MultipartSource = Readable & { headers: { 'content-type'?: string } };

/** One field or file, as a stream of its bytes. */
export interface MultipartPart extends Readable, PartHead {}

const DEFAULT_LIMITS: Required<MultipartLimits> = {
  parts: 1000,
  headerSize: 16 * 1024,
  fieldSize: 1024 * 1024,
  fileSize: Infinity,
};
const LARGEST_HEADER_SIZE = 1024 * 1024;
/** A few of the largest chunks, so that a reader that keeps up never pauses the request. */
const PART_BUFFER_BYTES = 1024 * 1024;

function checkLimits(given: MultipartLimits): Required<MultipartLimits> {
  if (typeof given !== 'object' || given === null)
    throw wrongType('limits', 'of type object', given);
  const limits = { ...DEFAULT_LIMITS };
  for (const [name, value] of Object.entries(given) as [keyof MultipartLimits, number][]) {
    if (!Object.hasOwn(limits, name)) {
      throw wrongValue(`limits.${name}`, `is none of ${Object.keys(limits).join(', ')}`, value);
    }
    if (value === undefined) continue;
    if (name === 'headerSize') checkInteger(value, 'limits.headerSize', 1, LARGEST_HEADER_SIZE);
    else if (value !== Infinity) checkInteger(value, `limits.${name}`, 0, Number.MAX_SAFE_INTEGER);
    limits[name] = value;
  }
  return limits;
}

function boundaryOf(contentType: string | undefined): string {
  if (!/^\s*multipart\/form-data\s*(?:;|$)/i.test(contentType ?? '')) {
    throw malformed(`The Content-Type is not multipart/form-data: ${show(contentType)}`, 415);
  }
  const boundary = new MIMEType(contentType ?? '').params.get('boundary');
  if (!boundary) throw malformed(`The Content-Type has no boundary: ${show(contentType)}`);
  return boundary;
}

const hasReader = (part: Readable): boolean =>
  part.listenerCount('data') > 0 ||
  part.listenerCount('readable') > 0 ||
  part.readableFlowing === true;

/** The loop throws a form's error too, so nobody has to listen on the part that it cuts short. */
const ignore = (): void => {};

/** An error that is emitted now would be past by the time a late `pipe()` or listener came. */
function failWhenHeard(part: MultipartPart, error: Error): void {
  if (hasReader(part) || part.listenerCount('error') > 1) return void part.destroy(error);
  part.on('newListener', (event) => event === 'error' && part.destroy(error));
  part.read = (size) => {
    // The stream itself asks for nothing, to fill its buffer.
    if (size !== 0 || hasReader(part)) part.destroy(error);
    return null;
  };
}

/** Not an uncaught error, since the client's size of upload would decide whether a server crashes. */
function warnIfUnheard(this: Readable, error: Error): void {
  const wantsNoBytes = this.readableFlowing === true && this.listenerCount('data') === 0;
  if (this.listenerCount('error') === 1 && !wantsNoBytes) process.emitWarning(error);
}

function drop(part: MultipartPart): void {
  const message = `The part ${show(part.name)} was dropped, since the loop went on before it was read`;
  part.off('error', ignore).on('error', warnIfUnheard);
  failWhenHeard(part, withCode(new Error(message), 'ERR_FERRINGS_PART_DROPPED'));
}

/** Feeds a request to its parts, no faster than they are taken and read. */
class Upload implements PartSink {
  readonly #source: Readable;
  readonly #scanner: MultipartScanner;
  readonly #stopWatching: () => void;
  /** Those that the loop has yet to take. */
  readonly #waiting: MultipartPart[] = [];
  /** The part whose bytes are arriving. */
  #open: MultipartPart | undefined;
  #failure: Error | undefined;
  /** Set while the loop waits for a part. */
  #wake: (() => void) | undefined;
  #loopHasEnded = false;
  #detached = false;

  constructor(source: MultipartSource, limits: Required<MultipartLimits>) {
    this.#source = source;
    this.#scanner = new MultipartScanner(boundaryOf(source.headers['content-type']), limits, this);
    if (source.readableDidRead || source.readableEncoding !== null) {
      throw wrongValue(
        'request',
        'has been read already, or has an encoding',
        source.readableEncoding,
      );
    }
    this.#stopWatching = finished(source, { writable: false }, (error) =>
      this.#fail(error ?? malformed('The form ends before its closing boundary')),
    );
    source.on('data', this.#onData);
  }

  readonly #onData = (chunk: Uint8Array): void => {
    try {
      this.#scanner.write(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length));
    } catch (error) {
      return this.#fail(error as Error);
    }
    if (this.#scanner.done) this.#detach();
    this.#pace();
  };

  begin(head: PartHead): void {
    const part = new Readable({
      highWaterMark: PART_BUFFER_BYTES,
      read: () => this.#pace(true),
      destroy: (error, callback) => {
        callback(error);
        this.#pace();
      },
    });
    this.#open = Object.assign(part.on('error', ignore), head);
    if (!this.#loopHasEnded) this.#waiting.push(this.#open);
  }

  data(bytes: Buffer): void {
    if (this.#open?.destroyed === false) this.#open.push(bytes);
  }

  end(): void {
    this.#open?.push(null);
    this.#open = undefined;
  }

  #pace(partAsks = false): void {
    const open = this.#open?.destroyed === false ? this.#open : undefined;
    const hasNews = this.#waiting.length > 0 || this.#detached;
    if (hasNews) this.#wake?.();
    if (this.#detached) return;
    if (this.#loopHasEnded && !(open && hasReader(open))) return this.#abandon();
    const full = open !== undefined && !partAsks && open.readableLength >= PART_BUFFER_BYTES;
    const isSkipped = full && !hasNews && this.#wake !== undefined && !hasReader(open);
    if (isSkipped) this.#dropOpenPart();
    if (hasNews || (full && !isSkipped)) this.#source.pause();
    else this.#source.resume();
  }

  #dropOpenPart(): void {
    const part = this.#open;
    this.#open = undefined;
    if (part?.destroyed === false) drop(part);
  }

  #fail(error: Error): void {
    this.#failure = error;
    this.#detach();
    if (this.#open) failWhenHeard(this.#open, error);
    this.#pace();
  }

  #abandon(): void {
    this.#detach();
    this.#dropOpenPart();
  }

  /** The rest of the request is dropped, and not destroyed, so that it can still be answered. */
  #detach(): void {
    this.#detached = true;
    this.#stopWatching();
    this.#source.off('data', this.#onData).resume();
  }

  async *parts(): AsyncGenerator<MultipartPart, void> {
    try {
      for (;;) {
        const part = this.#waiting.shift();
        if (part !== undefined) {
          this.#pace();
          yield part;
        } else if (this.#failure !== undefined) {
          throw this.#failure;
        } else if (this.#detached) {
          return;
        } else {
          await new Promise<void>((resolve) => {
            this.#wake = resolve;
            this.#pace();
          });
          this.#wake = undefined;
        }
      }
    } finally {
      // A part that is being read still gets the rest of its bytes.
      this.#loopHasEnded = true;
      this.#waiting.length = 0;
      this.#pace();
    }
  }
}

/**
 * Reads a multipart/form-data request part by part. Begin to read each part before asking for the
 * next: one that nothing reads may be dropped. It throws a ParseError for a form that it refuses.
 */
export async function* parseMultipart(
  request: MultipartSource,
  limits: MultipartLimits = {},
): AsyncGenerator<MultipartPart, void> {
  yield* new Upload(request, checkLimits(limits)).parts();
}
