// What node:http keeps on its objects without declaring it. Its own server uses them in the same way.

import http from 'node:http';
import type net from 'node:net';

import type { NodeServer } from '../net/native-handle';

export interface Request extends http.IncomingMessage {
  upgrade: boolean;
  joinDuplicateHeaders: boolean | undefined;
  params?: Record<string, string>;
  _consuming: boolean;
  _dumped: boolean;
  _eventsCount: number;
  _readableState: Record<'ended' | 'endEmitted' | 'destroyed' | 'closed' | 'closeEmitted', boolean>;
  _addHeaderLines(lines: string[], count: number): void;
  _dump(): void;
  _dumpAndCloseReadable?(): void;
}

export interface Response extends Omit<http.ServerResponse<Request>, 'socket' | 'finished'> {
  socket: net.Socket | null;
  finished: boolean;
  maxRequestsOnConnectionReached: boolean;
  outputSize: number;
  _closed: boolean;
  _contentLength: number | string | null;
  _eventsCount: number;
  _expect_continue: boolean;
  _hasBody: boolean;
  _header: string | null;
  _headerSent: boolean;
  _keepAliveTimeout: number;
  _last: boolean;
  _maxRequestsPerSocket: number | null;
  _defaultKeepAlive: boolean;
  _removedConnection: boolean;
  _removedContLen: boolean;
  _removedTE: boolean;
  _sent100: boolean;
  _trailer: string;
  _events: { finish?: unknown };
  _send: unknown;
  _writeRaw: unknown;
  _finish(): void;
  _flush(): void;
  _implicitHeader(): void;
}

type Method = (...list: unknown[]) => unknown;
export type Methods = Record<'end' | 'setHeader' | 'getHeader' | '_storeHeader', Method>;

/** Inherits nothing, like Node's objects without a prototype, but is not a slow dictionary. */
export const BareObject = function () {} as unknown as new <Fields>() => Fields;
BareObject.prototype = Object.create(null) as object;

/**
 * The methods that a response would have without its own. It is free once a property of the response
 * has been read, since V8 then knows its shape.
 */
export const inherited = (response: Response): Methods =>
  Object.getPrototypeOf(response) as Methods;

const { prototype: NODE_METHODS } = http.ServerResponse as unknown as { prototype: Methods };
const AT_LOAD: Methods = {
  end: NODE_METHODS.end,
  setHeader: NODE_METHODS.setHeader,
  getHeader: NODE_METHODS.getHeader,
  _storeHeader: NODE_METHODS._storeHeader,
};
/** Responses and methods in turn, of the calls of callInherited() that have not returned. */
const running: unknown[] = [];

/**
 * Calls the method that `shortCut` stands before. Middleware may have saved the short cut itself, and
 * call it from a wrapper on a prototype. So a method that is running already is passed over.
 */
export function callInherited(
  response: object,
  name: keyof Methods,
  shortCut: unknown,
  list: unknown[],
): unknown {
  const isNext = (method: unknown): boolean =>
    method !== shortCut &&
    !running.some((each, at) => each === response && running[at + 1] === method);
  let from = Object.getPrototypeOf(response) as Partial<Methods>;
  while (from[name] !== undefined && !isNext(from[name]))
    from = Object.getPrototypeOf(from) as Methods;
  const method = from[name] ?? AT_LOAD[name];
  running.push(response, method);
  try {
    return method.apply(response, list);
  } finally {
    running.length -= 2;
  }
}

/**
 * Node's own method, or a value that equals nothing if it was patched before we were loaded, or has
 * been rewritten. Node's mentions `word`, which a wrapper has no use for. The short cuts are taken
 * only while a response's method is this one.
 */
export function nodesOwn(prototype: object, name: string, word: string): unknown {
  const method: unknown = Reflect.get(prototype, name);
  const genuine =
    typeof method === 'function' && Function.prototype.toString.call(method).includes(word);
  return genuine ? method : Symbol(name);
}

export type RequestClass = new (socket: net.Socket) => Request;
export type ResponseClass = new (request: Request, options: object) => Response;

export type NodeHttpServer = http.Server &
  NodeServer & {
    httpAllowHalfOpen: boolean;
    httpValidation?: string;
    insecureHTTPParser?: boolean;
    joinDuplicateHeaders?: boolean;
    maxHeaderSize?: number;
    rejectNonStandardBodyWrites?: boolean;
    requireHostHeader?: boolean;
    shouldUpgradeCallback?: (request: Request) => boolean;
    _events: { request?: unknown };
  };
