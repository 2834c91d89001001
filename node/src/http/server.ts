import http from 'node:http';
import type https from 'node:https';
import type tls from 'node:tls';

import { invalidOption } from '../loop/options';
import type { HttpServerInfo } from '../loop/server-info';
import type { RingServer, RingServerOptions } from '../net/native-server';
import { Host, type HostOptions } from './host';
import { checkHttp2Option } from './http2/offer';
import type { EngineLimitOptions, Http2Options } from './limits';
import type { RouteHandler, RouteResponse } from './routes';
import { type FileResponse, sendFile } from './send-to-response';

type RequestClass = typeof http.IncomingMessage;

/** What the engine adds to an http.Server. */
export interface EngineServer<Response = http.ServerResponse> extends RingServer<HttpServerInfo> {
  /**
   * Answers `method` and `path` ahead of the `request` listeners. A fixed response is sent without
   * entering JavaScript. The path of a function may have `:name` segments and a last `*`.
   */
  route(method: string, path: string, answer: RouteResponse | RouteHandler<Response>): this;
}

export interface HttpEngineOptions
  extends
    Omit<http.ServerOptions, 'insecureHTTPParser'>,
    tls.TlsOptions,
    RingServerOptions,
    EngineLimitOptions,
    Http2Options {}

export type HttpEngineServer = http.Server & EngineServer<FileResponse>;

/** @internal Puts a server of the program's on the engine, and gives it `route`. */
export function serveHttp(server: http.Server, options: unknown, how: HostOptions): void {
  const host = new Host(server, options, how);
  const route = (...list: Parameters<Host['route']>): http.Server => (host.route(...list), server);
  if ('route' in server) return; // It is a subclass's own.
  Object.defineProperty(server, 'route', { value: route, writable: true, configurable: true });
}

/** For the versions of Node that have no `req.signal`. */
class IncomingMessage extends http.IncomingMessage {
  #aborter: AbortController | undefined;

  get signal(): AbortSignal {
    this.#aborter ??= new AbortController();
    if (this.aborted) this.#aborter.abort();
    return this.#aborter.signal;
  }

  override _destroy(error: Error | null, callback: (error?: Error | null) => void): void {
    super._destroy(error, callback);
    if (this.aborted) this.#aborter?.abort();
  }
}

class ServerResponse extends http.ServerResponse {}
Object.defineProperty(ServerResponse.prototype, 'sendFile', {
  value: sendFile,
  writable: true,
  configurable: true,
});

const REQUEST_CLASS: RequestClass =
  'signal' in http.IncomingMessage.prototype ? http.IncomingMessage : IncomingMessage;

type RequestListener = (request: http.IncomingMessage, response: FileResponse) => void;

/** Any of these gives a server TLS. */
const IDENTITY_OPTIONS = ['key', 'cert', 'pfx', 'SNICallback', 'pskCallback'] as const;

function nodeServerFor(options: https.ServerOptions, listener?: RequestListener): http.Server {
  const named = IDENTITY_OPTIONS.find((name) => name in options);
  const secure = IDENTITY_OPTIONS.some((name) => options[name]);
  // An unset variable must not turn into a server without TLS.
  if (named && !secure)
    throw invalidOption(
      `The option ${named} is empty. Leave it out to serve without TLS.`,
      TypeError,
    );
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- It is slow to load.
  const module = secure ? (require('node:https') as typeof http) : http;
  return module.createServer(options, listener as http.RequestListener);
}

/**
 * An http.Server on the native engine, which takes only what RFC 9112 allows. With a key and a
 * certificate, it is an https.Server.
 */
export function createHttpServer(listener?: RequestListener): HttpEngineServer;
export function createHttpServer(
  options: HttpEngineOptions,
  listener?: RequestListener,
): HttpEngineServer;
export function createHttpServer(
  given?: HttpEngineOptions | RequestListener,
  listener?: RequestListener,
): HttpEngineServer {
  if (typeof given === 'function') return createHttpServer({}, given);
  const options = { ...given } as http.ServerOptions & { httpValidation?: string };
  const relaxed = (options.httpValidation ?? 'strict') !== 'strict';
  if (options.insecureHTTPParser || relaxed) {
    const name = relaxed ? 'httpValidation' : 'insecureHTTPParser';
    const message = `createHttpServer() has no option ${name}. createServer() of 'ferrings/http' has.`;
    throw invalidOption(message, TypeError);
  }
  checkHttp2Option(given?.http2);
  options.IncomingMessage ??= REQUEST_CLASS;
  options.ServerResponse ??= ServerResponse as typeof http.ServerResponse;
  const server = nodeServerFor(options, listener);
  serveHttp(server, options, { lenient: false, ownClasses: [REQUEST_CLASS, ServerResponse] });
  return server as HttpEngineServer;
}
