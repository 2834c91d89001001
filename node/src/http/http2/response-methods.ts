// Node's ServerResponse writes HTTP/1.1 to its socket. These methods take the head, the body and the
// end apart before that. They are each response's own, since frameworks replace the prototype.

import http from 'node:http';

import { undecoded } from '../head-bytes';
import { getHeader, setHeader, storeHeader } from '../heads';
import { callInherited, inherited, type Response } from '../node-internals';
import type { Callback } from '../receipts';
import type { Chunk } from './wire';

/** What the methods write to. */
export interface ResponseSink {
  writeInterim(head: string, callback: unknown): boolean;
  /** `head` comes with the first call. */
  write(head: string | null, data: Chunk, encoding?: BufferEncoding, callback?: Callback): boolean;
  endAtOnce(body: unknown): boolean;
  /** Around Node's end(). */
  beginLastWrites(): void;
  endLastWrites(): void;
  finish(): void;
}

const SINK = Symbol('stream');

type Attached = Response & { [SINK]: ResponseSink };

function storeUnchunkedHeader(this: Response, statusLine: string, headers: unknown): void {
  const hadLength = Boolean(this._contentLength);
  storeHeader.call(this as never, statusLine, headers);
  this._header &&= undecoded(this._header, hadLength);
  this.chunkedEncoding = false;
}

function send(
  this: Attached,
  data: Chunk,
  encoding?: BufferEncoding | null,
  callback?: Callback | null,
): boolean {
  const head = this._headerSent ? null : this._header;
  if (head !== null) this._headerSent = true;
  return this[SINK].write(head, data, encoding ?? undefined, callback ?? undefined);
}

/** Only 1xx responses come here without going through _send(). */
function writeRaw(this: Attached, head: Chunk, encoding: unknown, callback: unknown): boolean {
  return this[SINK].writeInterim(
    String(head),
    typeof encoding === 'function' ? encoding : callback,
  );
}

export const WRITE_PATH = { _send: send, _writeRaw: writeRaw };

function end(this: Attached, chunk: unknown, encoding: unknown, callback: unknown): unknown {
  const sink = this[SINK] as ResponseSink | undefined;
  if (sink !== undefined && !encoding && !callback && sink.endAtOnce(chunk)) return this;
  // eslint-disable-next-line prefer-rest-params -- A list would be made for the case above too.
  const list = arguments as unknown as unknown[];
  sink?.beginLastWrites();
  try {
    return callInherited(this, 'end', end, list);
  } finally {
    sink?.endLastWrites();
  }
}

/** Older versions of Node put the hints into the head unchecked. */
function writeEarlyHints(this: Response, ...list: Parameters<Response['writeEarlyHints']>): void {
  for (const [name, value] of Object.entries(list[0] ?? {})) {
    http.validateHeaderName(name);
    http.validateHeaderValue(name, String(value));
  }
  (Object.getPrototypeOf(this) as Response).writeEarlyHints.apply(this, list);
}

function onFinish(this: Attached): void {
  this[SINK].finish();
}

export function attachResponse(response: Response, sink: ResponseSink): void {
  const own = response as unknown as Record<string | symbol, unknown>;
  const prototype = inherited(response);
  own[SINK] = sink;
  if (own.end === prototype.end) own.end = end;
  if (own.setHeader === prototype.setHeader) own.setHeader = setHeader;
  if (own.getHeader === prototype.getHeader) own.getHeader = getHeader;
  own._storeHeader = storeUnchunkedHeader;
  own._send = send;
  own._writeRaw = writeRaw;
  own.writeEarlyHints = writeEarlyHints;
  response.on('finish', onFinish);
}
