// A drop-in for node:https: its own server, on the native engine and TLS. The client side is Node's.

import https from 'node:https';
import type http from 'node:http';

import { callableServer } from './net/callable';
import { passOn } from './net/pass-on';
import type { RingServerOptions } from './net/native-server';
import type { EngineLimitOptions } from './http/limits';
import { type EngineServer, serveHttp } from './http/server';

passOn(exports as object, https, ['Server', 'createServer']);

export * from 'node:https';
// Named again, since an ES module can import only the names that it can see in this file.
export { Agent, get, globalAgent, request } from 'node:https';
export * as default from './https';

type RequestClass = typeof http.IncomingMessage;
type ResponseClass<Request extends RequestClass> = typeof http.ServerResponse<
  InstanceType<Request>
>;

export type ServerOptions<
  Request extends RequestClass = RequestClass,
  Response extends ResponseClass<Request> = typeof http.ServerResponse,
> = https.ServerOptions<Request, Response> & RingServerOptions & EngineLimitOptions;

/** Node's own type, so that each stands in for the other. */
export type Server<
  Request extends RequestClass = RequestClass,
  Response extends ResponseClass<Request> = typeof http.ServerResponse,
> = https.Server<Request, Response>;

/** What createServer() and `new Server()` make. */
export type NativeServer<
  Request extends RequestClass = RequestClass,
  Response extends ResponseClass<Request> = typeof http.ServerResponse,
> = Server<Request, Response> & EngineServer<InstanceType<Response>>;

interface ServerConstructor {
  readonly prototype: NativeServer;
  new <
    Request extends RequestClass = RequestClass,
    Response extends ResponseClass<Request> = typeof http.ServerResponse,
  >(
    listener?: http.RequestListener<Request, Response>,
  ): NativeServer<Request, Response>;
  new <
    Request extends RequestClass = RequestClass,
    Response extends ResponseClass<Request> = typeof http.ServerResponse,
  >(
    options: ServerOptions<Request, Response>,
    listener?: http.RequestListener<Request, Response>,
  ): NativeServer<Request, Response>;
}

const serveHttps = (server: https.Server, options: unknown): void =>
  serveHttp(server, options, { lenient: true });

class RingHttpsServer extends https.Server {
  constructor(options?: unknown, listener?: unknown) {
    super(options as https.ServerOptions, listener as http.RequestListener);
    serveHttps(this, options);
  }
}

export const Server = callableServer(
  RingHttpsServer,
  https.Server,
  serveHttps,
) as unknown as ServerConstructor;

export function createServer<
  Request extends RequestClass = RequestClass,
  Response extends ResponseClass<Request> = typeof http.ServerResponse,
>(listener?: http.RequestListener<Request, Response>): NativeServer<Request, Response>;
export function createServer<
  Request extends RequestClass = RequestClass,
  Response extends ResponseClass<Request> = typeof http.ServerResponse,
>(
  options: ServerOptions<Request, Response>,
  listener?: http.RequestListener<Request, Response>,
): NativeServer<Request, Response>;
export function createServer(options?: unknown, listener?: unknown): unknown {
  return new RingHttpsServer(options, listener);
}
