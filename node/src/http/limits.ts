import http from 'node:http';

import type { NativeHttpSettings } from '../loop/binding';
import { integerOption } from '../loop/options';
import type { NodeHttpServer } from './node-internals';

export interface EngineLimitOptions {
  /** A longer request body gets 413. No limit by default. */
  maxBodySize?: number;
  /** Requests of one connection that may wait for their responses. */
  maxPipelinedRequests?: number;
}

export interface Http2Options {
  /** Also serves HTTP/2: by ALPN with TLS, and by prior knowledge without. */
  http2?: boolean;
  /** Open requests of one HTTP/2 connection. */
  maxConcurrentStreams?: number;
}

export type Limits = Omit<NativeHttpSettings, 'routes' | 'acceptsUnasked'> & {
  /** Zero without HTTP/2. */
  maxConcurrentStreams: number;
};

const U32 = 0xffff_ffff;
const LARGEST_HEAD = 16 * 1024 * 1024;
const MOST_PIPELINED = 1024;
const MOST_STREAMS = 10_000;

/** The properties of http.Server that a program may assign at any time, and what null stands for. */
const LIVE_DEFAULTS = {
  headersTimeout: 0,
  requestTimeout: 0,
  keepAliveTimeout: 0,
  keepAliveTimeoutBuffer: 1000,
  maxHeadersCount: 2000,
  maxRequestsPerSocket: 0,
};
type LiveName = keyof typeof LIVE_DEFAULTS;

/** node:http takes any number here, with 0 and Infinity for no limit, and ignores the rest. */
function liveLimit(name: LiveName, given: unknown, lenient: boolean): number {
  const value = given ?? LIVE_DEFAULTS[name];
  if (typeof value !== 'number' || !(value >= 0)) {
    if (!lenient) return integerOption(name, value, 0, U32);
    // A timeout that is read from the environment is a string.
    return Number(value) > 0 ? liveLimit(name, Number(value), true) : LIVE_DEFAULTS[name];
  }
  if (name === 'maxHeadersCount' && value === 0) return U32;
  return Math.min(Math.ceil(value), U32);
}

/** Returns a server's limits, and keeps them up to date with what the program assigns. */
export function watchLimits(
  server: NodeHttpServer,
  options: EngineLimitOptions & Http2Options,
  lenient: boolean,
  onChange: () => void,
): Limits {
  const most = Number.MAX_SAFE_INTEGER;
  const headBytes = server.maxHeaderSize || http.maxHeaderSize;
  const pipelined = options.maxPipelinedRequests ?? (lenient ? MOST_PIPELINED : 64);
  const limits: Limits = {
    ...LIVE_DEFAULTS,
    lenient,
    // A lenient server leaves a longer head to node:http.
    maxHeaderSize: lenient
      ? Math.min(headBytes, LARGEST_HEAD)
      : integerOption('maxHeaderSize', headBytes, 1, LARGEST_HEAD),
    maxBodySize: integerOption('maxBodySize', options.maxBodySize ?? most, 0, most),
    maxPipelinedRequests: integerOption('maxPipelinedRequests', pipelined, 1, MOST_PIPELINED),
    maxConcurrentStreams:
      options.http2 && !lenient
        ? integerOption(
            'maxConcurrentStreams',
            options.maxConcurrentStreams ?? 128,
            1,
            MOST_STREAMS,
          )
        : 0,
    requireHostHeader: server.requireHostHeader ?? true,
  };
  for (const name of Object.keys(LIVE_DEFAULTS) as LiveName[]) {
    let assigned = Reflect.get(server, name) as unknown;
    limits[name] = liveLimit(name, assigned, lenient);
    Object.defineProperty(server, name, {
      configurable: true,
      enumerable: name in server,
      get: () => assigned,
      set(value: unknown) {
        limits[name] = liveLimit(name, value, lenient);
        assigned = value;
        onChange();
      },
    });
  }
  return limits;
}
