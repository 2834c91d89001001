import type { IncomingMessage, OutgoingHttpHeaders, Server } from 'node:http';
import type { Server as SecureServer } from 'node:https';

import { checkInteger, LONGEST_TIMER_MS } from '../base/arguments';
import { show } from '../base/errors';
import { type BackendChoice, invalidOption } from '../loop/options';
import type { NativeSettings } from './binding';

export interface ClientInfo {
  origin: string;
  secure: boolean;
  req: IncomingMessage;
}

export type Verdict = (
  verified: boolean,
  status?: number,
  message?: string,
  headers?: OutgoingHttpHeaders,
) => void;

export interface PerMessageDeflateOptions {
  serverNoContextTakeover?: boolean;
  clientNoContextTakeover?: boolean;
  serverMaxWindowBits?: number | boolean;
  clientMaxWindowBits?: number | boolean;
  threshold?: number;
  /** Of these, `level`, `memLevel` and `strategy` count. */
  zlibDeflateOptions?: { level?: number; memLevel?: number; strategy?: number; chunkSize?: number };
  /** Has no effect. */
  zlibInflateOptions?: object;
  /** Has no effect. */
  concurrencyLimit?: number;
}

/** A limit of 0 is none. */
export interface SocketOptions {
  allowSynchronousEvents?: boolean;
  autoPong?: boolean;
  closeTimeout?: number;
  maxFragments?: number;
  maxPayload?: number;
  maxPendingAutoPongs?: number;
  /** In bytes. A subscriber with more than this unsent is cut off by the next publish(). */
  maxSubscriberBacklog?: number;
  /** For one socket. */
  maxSubscriptions?: number;
  skipUTF8Validation?: boolean;
  /** Has no effect: a message is gathered in one piece of memory. */
  maxBufferedChunks?: number;
}

export interface HandshakeOptions {
  path?: string | null;
  perMessageDeflate?: boolean | PerMessageDeflateOptions;
  handleProtocols?: ((protocols: Set<string>, request: IncomingMessage) => string | false) | null;
  /** With two parameters, it answers through the second. */
  verifyClient?: ((info: ClientInfo, verdict: Verdict) => boolean | void) | null;
}

/** Exactly one of `port`, `server` and `noServer` is needed. The rest go with `port`. */
export interface SourceOptions {
  port?: number | null;
  server?: Server | SecureServer | null;
  noServer?: boolean;
  host?: string | null;
  backlog?: number | null;
  backend?: BackendChoice;
  ioThread?: boolean;
}

const MIB = 1024 * 1024;
/** An event counts a payload in 32 bits, and ws has the same bound. */
const LONGEST_MESSAGE_BYTES = 2 ** 31 - 1;

export const DEFAULTS = {
  allowSynchronousEvents: true,
  autoPong: true,
  backlog: null,
  clientTracking: true,
  closeTimeout: 30_000,
  handleProtocols: null,
  host: null,
  maxFragments: 16 * 1024,
  maxPayload: 100 * MIB,
  maxPendingAutoPongs: 60,
  maxSubscriberBacklog: 64 * MIB,
  maxSubscriptions: 16 * 1024,
  noServer: false,
  path: null,
  perMessageDeflate: false,
  port: null,
  server: null,
  skipUTF8Validation: false,
  verifyClient: null,
};

export interface SocketSettings extends NativeSettings {
  allowSynchronousEvents: boolean;
  autoPong: boolean;
  closeTimeout: number;
  maxSubscriptions: number;
}

type Limit = keyof SocketOptions & keyof typeof DEFAULTS & `max${string}`;

/** Takes a numeric string too, as from the environment. */
function toLimit(options: SocketOptions, name: Limit, most = Number.MAX_SAFE_INTEGER): number {
  const limit = Number(options[name] ?? DEFAULTS[name]);
  if (Number.isNaN(limit)) {
    const message = `The option ${name} must be a number. Received ${show(options[name])}`;
    throw invalidOption(message, TypeError);
  }
  return limit < 1 ? most : Math.min(Math.floor(limit), most);
}

export function toSocketSettings(options: SocketOptions): SocketSettings {
  return {
    allowSynchronousEvents: options.allowSynchronousEvents ?? true,
    autoPong: options.autoPong ?? true,
    checksUtf8: !options.skipUTF8Validation,
    closeTimeout: Math.min(options.closeTimeout ?? DEFAULTS.closeTimeout, LONGEST_TIMER_MS),
    maxFragments: toLimit(options, 'maxFragments'),
    maxPayload: toLimit(options, 'maxPayload', LONGEST_MESSAGE_BYTES),
    maxPendingAutoPongs: toLimit(options, 'maxPendingAutoPongs'),
    maxSubscriberBacklog: toLimit(options, 'maxSubscriberBacklog'),
    maxSubscriptions: toLimit(options, 'maxSubscriptions'),
  };
}

export function checkDeflateOptions(options: PerMessageDeflateOptions): void {
  const check = (name: string, value: unknown, least: number, most: number): void => {
    if (value === undefined || typeof value === 'boolean') return;
    checkInteger(value as number, `options.perMessageDeflate.${name}`, least, most);
  };
  const { level, memLevel, strategy } = options.zlibDeflateOptions ?? {};
  check('serverMaxWindowBits', options.serverMaxWindowBits, 8, 15);
  check('clientMaxWindowBits', options.clientMaxWindowBits, 8, 15);
  check('zlibDeflateOptions.level', level, -1, 9);
  check('zlibDeflateOptions.memLevel', memLevel, 1, 9);
  check('zlibDeflateOptions.strategy', strategy, 0, 4);
}
