import type { Stats } from 'node:fs';
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import path from 'node:path';

import { checkInteger, checkType, wrongValue } from '../base/arguments';
import { reportUncaught } from '../base/errors';
import { sendRange } from '../http/send-to-response';
import { FileRange } from '../net/file-range';
import { answerTo } from './conditions';
import { loadLibraries } from './libraries';
import { type Found, Root } from './root';

export interface StaticOptions {
  /** The files that stand for a folder. The default is `index.html`. */
  index?: string | string[] | false;
  /** For `Cache-Control`, in milliseconds. The default is 0. */
  maxAge?: number;
  immutable?: boolean;
  /** Whether names that start with a dot are served. `.well-known` always is. */
  dotfiles?: boolean;
  /** Runs before a file's own headers are set, and wins over them. */
  setHeaders?: (response: ServerResponse, file: string, stats: Stats) => void;
}

type Next = (error?: unknown) => void;
type Request = IncomingMessage & { originalUrl?: string };

/** With `next`, it passes on what it does not serve, as middleware does. */
export type StaticHandler = (
  request: IncomingMessage,
  response: ServerResponse,
  next?: Next,
) => void;

const OPTION_NAMES = ['index', 'maxAge', 'immutable', 'dotfiles', 'setHeaders'];

/** These describe the bytes of a file, so an answer without them must not have them. */
const BODY_HEADERS = ['Type', 'Length', 'Range', 'Encoding', 'Language', 'Disposition'].map(
  (name) => `Content-${name}`,
);
/** With these, a cache would keep an error in the file's place. */
const FILE_HEADERS = [...BODY_HEADERS, 'ETag', 'Last-Modified', 'Cache-Control', 'Expires'];

function removeHeaders(response: ServerResponse, names: string[]): void {
  // Removing one that is not there would keep Node from framing the body.
  for (const name of names) if (response.hasHeader(name)) response.removeHeader(name);
}

function answerPlainly(response: ServerResponse, status: number): void {
  response.statusCode = status;
  response.setHeader('Content-Type', 'text/plain; charset=utf-8');
  response.end(STATUS_CODES[status]);
}

/** The path and the query of a request's target, which may be a whole URL. */
function split(target: string): [path: string, query: string] {
  const [, pathname, query] = /^(?:https?:\/\/[^/?#]*)?([^?#]*)([^#]*)/i.exec(target) as string[];
  return [pathname || '/', query];
}

/** Undefined if it can name no file below a root. */
function decode(pathname: string): string | undefined {
  try {
    const name = decodeURIComponent(pathname);
    const isBelow = name.startsWith('/') && !/\0|[/\\]\.\.(?:[/\\]|$)/.test(name);
    return isBelow ? path.posix.normalize(name) : undefined;
  } catch {
    return undefined;
  }
}

function redirectToFolder(request: Request, response: ServerResponse): void {
  const [pathname, query] = split(request.originalUrl ?? request.url ?? '');
  // A browser takes two leading slashes, of either kind, for another host.
  response.setHeader('Location', `${pathname.replace(/^[/\\]+/, '/')}/${query}`);
  answerPlainly(response, 301);
}

class StaticFiles {
  readonly #libraries = loadLibraries();
  readonly #root: Root;
  readonly #indexes: string[];
  readonly #cacheControl: string;

  constructor(
    folder: string,
    private readonly options: StaticOptions,
  ) {
    checkType(folder, 'root', 'string');
    if (folder === '') throw wrongValue('root', 'must name a folder', folder);
    const unknown = Object.keys(options).find((name) => !OPTION_NAMES.includes(name));
    if (unknown) throw wrongValue('options', `takes only ${OPTION_NAMES.join(', ')}`, unknown);
    const {
      index = 'index.html',
      maxAge = 0,
      immutable = false,
      dotfiles = false,
      setHeaders,
    } = options;
    checkInteger(maxAge, 'options.maxAge', 0, Number.MAX_SAFE_INTEGER);
    checkType(immutable, 'options.immutable', 'boolean');
    checkType(dotfiles, 'options.dotfiles', 'boolean');
    if (setHeaders !== undefined) checkType(setHeaders, 'options.setHeaders', 'function');
    this.#indexes = index === false ? [] : [index].flat();
    for (const name of this.#indexes) checkType(name, 'options.index', 'string');
    this.#root = new Root(folder);
    this.#cacheControl = `public, max-age=${Math.floor(maxAge / 1000)}${immutable ? ', immutable' : ''}`;
  }

  /** Resolves to the status of a request that it does not serve. */
  async serve(request: Request, response: ServerResponse): Promise<number | undefined> {
    if (request.method !== 'GET' && request.method !== 'HEAD') return 405;
    const name = decode(split(request.url ?? '')[0]);
    if (name === undefined) return 400;
    if (!this.options.dotfiles && /[/\\]\.(?!well-known(?:\/|$))/.test(name)) return 404;
    const namesFolder = name.endsWith('/');
    for (const each of namesFolder ? this.#indexes.map((index) => name + index) : [name]) {
      const found = await this.#root.find(each);
      if (found === undefined || (found === 'folder' && namesFolder)) continue;
      try {
        // Other middleware has answered meanwhile, as for a timeout.
        if (response.headersSent) return undefined;
        // Where it is mounted, Express makes `/` of a path that lacks its slash.
        const lacksSlash = name === '/' && !split(request.originalUrl ?? '/')[0].endsWith('/');
        if (found === 'folder' || lacksSlash) redirectToFolder(request, response);
        else await this.#send(request, response, each, found);
      } finally {
        if (found !== 'folder' && 'handle' in found) found.handle.close().catch(() => undefined);
      }
      return undefined;
    }
    return 404;
  }

  async #send(
    request: Request,
    response: ServerResponse,
    name: string,
    found: Found,
  ): Promise<void> {
    const { stats } = found;
    const size = 'bytes' in found ? found.bytes.length : stats.size;
    this.options.setHeaders?.(response, path.join(this.#root.folder, name), stats);
    const offer = (header: string, value: string): string => {
      if (!response.hasHeader(header)) response.setHeader(header, value);
      return String(response.getHeader(header));
    };
    const validators = {
      etag: offer('ETag', `"${size.toString(16)}-${stats.mtimeMs.toString(16)}"`),
      'last-modified': offer('Last-Modified', stats.mtime.toUTCString()),
    };
    const answer = answerTo(request.headers, validators, size, this.#libraries);
    if (answer === 412 || answer === 416) {
      removeHeaders(response, FILE_HEADERS);
      if (answer === 416) response.setHeader('Content-Range', `bytes */${size}`);
      return answerPlainly(response, answer);
    }
    offer('Cache-Control', this.#cacheControl);
    if (answer === 304) {
      removeHeaders(response, BODY_HEADERS);
      return void response.writeHead(304).end();
    }

    offer('Accept-Ranges', 'bytes');
    offer(
      'Content-Type',
      this.#libraries.contentType(path.extname(name)) || 'application/octet-stream',
    );
    const { start, end } = answer === 200 ? { start: 0, end: size - 1 } : answer;
    if (answer !== 200) {
      response.statusCode = 206;
      response.setHeader('Content-Range', `bytes ${start}-${end}/${size}`);
    }
    const length = end + 1 - start;
    response.setHeader('Content-Length', length);
    if (request.method === 'HEAD') response.end();
    // A copy, since middleware may change what it is given.
    else if ('bytes' in found) response.end(Buffer.from(found.bytes.subarray(start, end + 1)));
    else {
      const range = FileRange.of(found.handle, stats, start, length);
      await sendRange(response, () => Promise.resolve(range));
    }
  }
}

/** Serves the files below `root`, and nothing outside it. */
export function serveStatic(root: string, options: StaticOptions = {}): StaticHandler {
  const files = new StaticFiles(root, { ...options });
  const warnedOf = new Set<unknown>();
  /** Without `next`, nobody else would hear of it. Once for each kind, since clients can repeat it. */
  const warn = (error: unknown): void => {
    const { code, name } = Object(error) as NodeJS.ErrnoException;
    if (!warnedOf.has(code ?? name))
      process.emitWarning(error instanceof Error ? error : String(error));
    warnedOf.add(code ?? name);
  };
  return (request, response, next) => {
    const pass = (status: number | undefined): void => {
      if (status === undefined) return;
      if (next) return next();
      if (response.headersSent) return;
      if (status === 405) response.setHeader('Allow', 'GET, HEAD');
      answerPlainly(response, status);
    };
    const fail = (error: unknown): void => {
      // Its client has left, or has had part of the file.
      if (response.destroyed || request.socket.destroyed || response.headersSent)
        return void response.destroy();
      removeHeaders(response, FILE_HEADERS);
      if (next) return next(error);
      warn(error);
      answerPlainly(response, 500);
    };
    files.serve(request, response).then(pass, fail).catch(reportUncaught);
  };
}
