import http from 'node:http';
import type net from 'node:net';

import { hiddenValue, symbolOf } from '../base/reflection';
import { trimmed } from '../base/text';
import { RequestFlag } from '../loop/protocol';
import { METHODS } from './methods';
import {
  type NodeHttpServer,
  type Request,
  type RequestClass,
  type Response,
  type ResponseClass,
} from './node-internals';

interface Classes {
  Request: RequestClass;
  Response: ResponseClass;
}

interface ExpressApplication {
  request: object;
  response: object;
}

/** Names and values in turn. Each line of `text`, from `start` on, is valid and ends in CRLF. */
export function splitFields(text: string, start: number): string[] {
  const raw: string[] = [];
  for (let colon; (colon = text.indexOf(':', start)) !== -1;) {
    const lineEnd = text.indexOf('\r', colon);
    raw.push(text.slice(start, colon), trimmed(text, colon + 1, lineEnd));
    start = lineEnd + 2;
  }
  return raw;
}

function isExpress(listener: unknown): listener is ExpressApplication {
  if (typeof listener !== 'function' || !('handle' in listener)) return false;
  const { request, response } = listener as Partial<ExpressApplication>;
  return request instanceof http.IncomingMessage && response instanceof http.ServerResponse;
}

/**
 * Express gives each request and response a new prototype. From then on V8 makes a new shape for
 * every property that is added, and no cache ever hits. These are born with that prototype.
 */
function expressClasses({ request, response }: ExpressApplication): Classes {
  // The inheritance tells V8 how many properties to make room for.
  function ExpressRequest(this: object, socket: net.Socket): void {
    (http.IncomingMessage as unknown as typeof ExpressRequest).call(this, socket);
  }
  function ExpressResponse(this: object, to: Request, options: object): void {
    (http.ServerResponse as unknown as typeof ExpressResponse).call(this, to, options);
  }
  Object.setPrototypeOf(ExpressRequest, http.IncomingMessage);
  Object.setPrototypeOf(ExpressResponse, http.ServerResponse);
  ExpressRequest.prototype = request;
  ExpressResponse.prototype = response;
  return { Request: ExpressRequest, Response: ExpressResponse } as unknown as Classes;
}

/** Makes a server's requests and responses, from Node's classes or the program's, as Node does. */
export class Messages {
  readonly #server: NodeHttpServer;
  readonly #usual: Classes;
  readonly #mayAnticipate: boolean;
  readonly #uniqueHeaders: symbol | undefined;
  #listener: unknown;
  #forListener: Classes;

  /** `ownClasses` are those of ours that the server may have been made with. */
  constructor(server: NodeHttpServer, ownClasses: unknown[]) {
    const classes = ['IncomingMessage', 'ServerResponse'].map((name) => hiddenValue(server, name));
    const known = [http.IncomingMessage, http.ServerResponse, ...ownClasses];
    this.#server = server;
    this.#usual = this.#forListener = { Request: classes[0], Response: classes[1] } as Classes;
    this.#mayAnticipate = classes.every((each) => known.includes(each));
    if (hiddenValue(server, 'kUniqueHeaders')) {
      this.#uniqueHeaders = symbolOf(server, 'kUniqueHeaders');
    }
  }

  /** For a request that goes to the `request` listeners and nowhere else. */
  forListeners(): Classes {
    const listener = this.#server._events.request;
    if (listener !== this.#listener) {
      this.#listener = listener;
      const anticipates = this.#mayAnticipate && isExpress(listener);
      this.#forListener = anticipates ? expressClasses(listener) : this.#usual;
    }
    return this.#forListener;
  }

  get usual(): Classes {
    return this.#usual;
  }

  /** `head` starts with the target. */
  request(
    classes: Classes,
    socket: net.Socket,
    method: number,
    flags: number,
    head: string,
  ): Request {
    const request = new classes.Request(socket);
    const http11 = (flags & RequestFlag.Http11) !== 0;
    const targetEnd = head.indexOf(' ');
    const fields = splitFields(head, targetEnd + ' HTTP/1.1\r\n'.length);
    request.httpVersionMajor = 1;
    request.httpVersionMinor = http11 ? 1 : 0;
    request.httpVersion = http11 ? '1.1' : '1.0';
    request.joinDuplicateHeaders = this.#server.joinDuplicateHeaders;
    request.url = head.slice(0, targetEnd);
    request.upgrade = (flags & RequestFlag.Upgrade) !== 0;
    request._addHeaderLines(fields, fields.length);
    request.method = METHODS[method];
    return request;
  }

  response(classes: Classes, request: Request, flags: number): Response {
    const server = this.#server;
    const { highWaterMark, rejectNonStandardBodyWrites } = server;
    const response = new classes.Response(request, { highWaterMark, rejectNonStandardBodyWrites });
    response._keepAliveTimeout = server.keepAliveTimeout;
    response._maxRequestsPerSocket = server.maxRequestsPerSocket;
    response.shouldKeepAlive = (flags & RequestFlag.Last) === 0;
    const unique = this.#uniqueHeaders;
    if (unique !== undefined) Reflect.set(response, unique, Reflect.get(server, unique));
    return response;
  }
}
