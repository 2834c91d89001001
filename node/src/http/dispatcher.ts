import diagnostics from 'node:diagnostics_channel';
import type net from 'node:net';

import { hiddenValue } from '../base/reflection';
import { RequestFlag } from '../loop/protocol';
import type { Activity } from '../loop/server-info';
import type { Messages } from './messages';
import type { NodeHttpServer, Request, Response } from './node-internals';
import { paramsOf, type Route, type RouteTable } from './routes';

const starts = diagnostics.channel('http.server.request.start');

const CONTINUE = /(?:^|\W)100-continue(?:$|\W)/i;
const UNUSUAL =
  RequestFlag.ExpectsContinue |
  RequestFlag.ExpectsOther |
  RequestFlag.LacksHost |
  RequestFlag.AtLimit |
  RequestFlag.PastLimit;

/** What JavaScript has seen of a server's requests. The engine counts its fixed routes itself. */
export class RequestCounts {
  requests = 0;
  routeHits = 0;
  #refusals: Record<number, number> = {};

  refuse(status: number): void {
    this.#refusals[status] = (this.#refusals[status] ?? 0) + 1;
  }

  reset(): void {
    this.requests = this.routeHits = 0;
    this.#refusals = {};
  }

  addTo(info: Activity): void {
    info.requests = (info.requests ?? 0) + this.requests;
    info.routeHits = (info.routeHits ?? 0) + this.routeHits;
    info.refusals = { ...this.#refusals };
  }
}

/** Takes a request to its route, or to the server's event for it. */
export class Dispatcher {
  readonly counts = new RequestCounts();
  readonly #skipsEmptyBodies: boolean;

  constructor(
    readonly server: NodeHttpServer,
    readonly messages: Messages,
    readonly routes: RouteTable,
  ) {
    this.#skipsEmptyBodies = hiddenValue(server, 'OptimizeEmptyRequestsOption') === true;
  }

  /** Before the response gets the socket. */
  begin(request: Request, response: Response, hasBody: boolean): void {
    this.counts.requests++;
    if (starts.hasSubscribers) {
      starts.publish({ request, response, socket: request.socket, server: this.server });
    }
    if (this.#skipsEmptyBodies && !hasBody && !('content-length' in request.headers)) {
      request._dumpAndCloseReadable?.();
      request._read(0);
    }
  }

  dispatch(request: Request, response: Response, flags: number, handler: number): void {
    const route = handler === 0 ? undefined : this.routes.byHandler(handler);
    if (flags & UNUSUAL && flags & RequestFlag.Http11) {
      if (this.#answersUnusual(request, response, flags, route)) return;
    }
    if (route !== undefined) this.runRoute(route, request, response);
    else if (!this.server.emit('request', request, response)) this.answerUnheard(response);
  }

  #answersUnusual(request: Request, response: Response, flags: number, route?: Route): boolean {
    const { server } = this;
    if (flags & RequestFlag.LacksHost) return this.refuse(response, 400, ['Connection', 'close']);
    if (flags & (RequestFlag.AtLimit | RequestFlag.PastLimit)) {
      response.maxRequestsOnConnectionReached = true;
    }
    if (flags & RequestFlag.PastLimit) {
      server.emit('dropRequest', request, request.socket);
      return this.refuse(response, 503);
    }
    const { expect } = request.headers;
    if (expect === undefined) return false;
    if (!CONTINUE.test(expect)) {
      return server.emit('checkExpectation', request, response) || this.refuse(response, 417);
    }
    response._expect_continue = true;
    if (route === undefined && server.emit('checkContinue', request, response)) return true;
    response.writeContinue();
    return false;
  }

  refuse(response: Response, status: number, headers?: string[]): true {
    this.counts.refuse(status);
    response.writeHead(status, headers);
    response.end();
    return true;
  }

  /** A server of nothing but routes has no other page. */
  answerUnheard(response: Response): void {
    if (!this.routes.empty) this.refuse(response, 404);
  }

  runRoute(route: Route, request: Request, response: Response): void {
    const { answer } = route;
    if (typeof answer !== 'function') {
      this.counts.routeHits++;
      response.writeHead(answer.status, answer.headers);
      response.end(request.method === 'HEAD' ? undefined : route.body);
      return;
    }
    const params = paramsOf(route, request.url ?? '');
    if (params === undefined) return void this.refuse(response, 400);
    request.params = params;
    this.counts.routeHits++;
    answer(request as never, response as never);
  }

  wantsUpgrade(request: Request): boolean {
    const { server } = this;
    if (request.method === 'CONNECT') return true;
    return Boolean(
      server.shouldUpgradeCallback
        ? server.shouldUpgradeCallback(request)
        : server.listenerCount('upgrade') > 0,
    );
  }

  upgrade(request: Request, socket: net.Socket, head: Buffer): void {
    this.counts.requests++;
    const event = request.method === 'CONNECT' ? 'connect' : 'upgrade';
    if (!this.server.emit(event, request, socket, head)) socket.destroy();
  }
}
