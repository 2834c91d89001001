// Node's setHeader() and _storeHeader() cost more than all the rest of a short response. These leave
// the same state as they do. Most responses repeat the headers of the one before, so a line is
// checked and put together once. Whatever is unusual, or patched, is left to the prototype.

import http from 'node:http';

import { symbolOf } from '../base/reflection';
import { BareObject, callInherited, inherited, nodesOwn, type Response } from './node-internals';

type Entries = Record<string, [name: string, value: unknown] | undefined>;
type Holder = Response & Record<symbol, Entries | null>;

const enum Kind {
  Plain,
  ContentLength,
  /** Node does more with it than send it. */
  Special,
}

interface Field {
  /** The name in lower case. */
  readonly key: string;
  readonly kind: Kind;
  /** The newest value, and its line. */
  value: unknown;
  line: string;
}

const HEADERS = symbolOf(new http.OutgoingMessage(), 'kOutHeaders') as symbol;

const { prototype } = http.OutgoingMessage;
const SET_HEADER = nodesOwn(prototype, 'setHeader', 'kOutHeaders');
const GET_HEADER = nodesOwn(prototype, 'getHeader', 'kOutHeaders');
const STORE_HEADER = nodesOwn(prototype, '_storeHeader', 'processHeader');

const MOST_FIELDS = 512;
const LONGEST_NAME = 256;
const LONGEST_VALUE = 1024;
const TOKEN = /^[\^_`a-zA-Z\-0-9!#$%&'*+.|~]+$/;
const NOT_PRINTABLE = /[^\t\x20-\x7e]/;
const SPECIAL =
  /^(?:connection|transfer-encoding|date|expect|trailer|keep-alive|content-disposition)$/;

// A test's fake clock must no more reach the Date line than it does Node's.
const RealDate = Date;
const { now } = Date;

const fields = new Map<unknown, Field>();

function newField(name: unknown): Field | undefined {
  if (typeof name !== 'string' || name.length > LONGEST_NAME || !TOKEN.test(name)) return undefined;
  // As a key it is interned, once.
  const [key] = Object.keys({ [name.toLowerCase()]: true });
  const plain = key === 'content-length' ? Kind.ContentLength : Kind.Plain;
  const field = { key, kind: SPECIAL.test(key) ? Kind.Special : plain, value: NaN, line: '' };
  if (fields.size === MOST_FIELDS) fields.clear();
  fields.set(name, field);
  return field;
}

/** The field, now with that value. Undefined unless both are valid, and the value is plain text. */
function fieldWith(name: unknown, value: unknown): Field | undefined {
  const field = fields.get(name) ?? newField(name);
  if (field === undefined || field.value === value) return field;
  const plain =
    typeof value === 'string'
      ? value.length <= LONGEST_VALUE && !NOT_PRINTABLE.test(value)
      : typeof value === 'number';
  if (!plain) return undefined;
  field.value = value;
  field.line = `${name as string}: ${value as string}\r\n`;
  return field;
}

export function setHeader(this: Holder, name: string, value: unknown): unknown {
  const plain = !this._header && inherited(this).setHeader === SET_HEADER;
  const field = plain ? fieldWith(name, value) : undefined;
  if (field === undefined) return callInherited(this, 'setHeader', setHeader, [name, value]);
  (this[HEADERS] ??= new BareObject<Entries>())[field.key] = [name, value];
  return this;
}

export function getHeader(this: Holder, name: string): unknown {
  const entries = this[HEADERS];
  const plain = inherited(this).getHeader === GET_HEADER;
  const field = plain ? (fields.get(name) ?? newField(name)) : undefined;
  if (field === undefined) return callInherited(this, 'getHeader', getHeader, [name]);
  return entries?.[field.key]?.[1];
}

const automatic = { until: 0, keepAliveMs: NaN, lines: '' };

/** The Date and Connection lines. Without `keepAliveMs`, the connection closes. */
function automaticLines(keepAliveMs: number | undefined): string {
  const time = now();
  const wanted = keepAliveMs ?? -1;
  // The clock may also be set back.
  const stale = time >= automatic.until || time < automatic.until - 1000;
  if (stale || wanted !== automatic.keepAliveMs) {
    const hint = wanted > 0 ? `Keep-Alive: timeout=${Math.floor(wanted / 1000)}\r\n` : '';
    const connection = wanted < 0 ? 'close\r\n' : `keep-alive\r\n${hint}`;
    const date = stale
      ? `Date: ${new RealDate(time).toUTCString()}`
      : automatic.lines.split('\r', 1)[0];
    automatic.until = time - (time % 1000) + 1000;
    automatic.keepAliveMs = wanted;
    automatic.lines = [date, '\r\nConnection: ', connection].join(''); // Joined, so that it is flat.
  }
  return automatic.lines;
}

function isUsual(response: Response): boolean {
  return (
    response.sendDate &&
    response.useChunkedEncodingByDefault &&
    response._defaultKeepAlive &&
    response._keepAliveTimeout >= 0 &&
    !(response._removedConnection || response._removedContLen || response._removedTE) &&
    !(response.chunkedEncoding || response._maxRequestsPerSocket) &&
    !response.maxRequestsOnConnectionReached
  );
}

function storeUsualHead(response: Holder, statusLine: string, headers: unknown): boolean {
  if (Array.isArray(headers)) return false;
  let head = statusLine;
  let declared: unknown;
  if (headers) {
    const asEntries = headers === response[HEADERS];
    for (const key in headers) {
      if (!asEntries && !Object.prototype.hasOwnProperty.call(headers, key)) continue;
      const given = (headers as Record<string, [unknown, unknown]>)[key];
      const field = asEntries ? fieldWith(given[0], given[1]) : fieldWith(key, given);
      if (field === undefined || field.kind === Kind.Special) return false;
      if (field.kind === Kind.ContentLength) declared = field.value;
      head += field.line;
    }
  }
  head += automaticLines(response.shouldKeepAlive ? response._keepAliveTimeout : undefined);
  if (!response.shouldKeepAlive) response._last = true;
  if (declared !== undefined) response._contentLength = Number(declared);

  if (declared !== undefined || !response._hasBody) {
    head += '\r\n';
  } else if (typeof response._contentLength === 'number') {
    head += `Content-Length: ${response._contentLength}\r\n\r\n`;
  } else {
    head += 'Transfer-Encoding: chunked\r\n\r\n';
    response.chunkedEncoding = true;
  }
  response._header = head;
  response._headerSent = false;
  return true;
}

export function storeHeader(this: Holder, statusLine: string, headers: unknown): void {
  const plain = isUsual(this) && inherited(this)._storeHeader === STORE_HEADER;
  if (plain && storeUsualHead(this, statusLine, headers)) return;
  callInherited(this, '_storeHeader', storeHeader, [statusLine, headers]);
}
