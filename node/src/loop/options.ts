import { HandlerKind } from './protocol';
import { show, withCode } from '../base/errors';

/** What the native transport runs on. */
export type Backend = 'io_uring' | 'epoll';
const BACKEND_CHOICES = ['auto', 'io_uring', 'epoll', 'node'] as const;
export type BackendChoice = (typeof BACKEND_CHOICES)[number];

/** How a server uses its backend. Every server takes these. */
export interface RingOptions {
  /** Defaults to FERRINGS_BACKEND, or else 'auto': io_uring, then epoll, then Node's own modules. */
  backend?: BackendChoice;
  queueDepth?: number;
  bufferCount?: number;
  bufferSize?: number;
  sendBufferCount?: number;
  sendBufferSize?: number;
  eventQueueCapacity?: number;
  idleTimeoutMs?: number;
  tcpDeferAcceptSeconds?: number;
  socketRecvBufferSize?: number;
  socketSendBufferSize?: number;
  useRecvBundle?: boolean;
  /** `true` for every send, `'auto'` for large ones. */
  useZeroCopySend?: boolean | 'auto';
  useRegisteredSendBuffer?: boolean;
  useZeroCopyReceive?: boolean;
  zcrxInterfaceName?: string;
  /** By default, the queue that is set up. */
  zcrxRxQueue?: number;
  zcrxRxBufferSize?: number;
  /** Runs zero-copy receive without a NIC, for tests: the kernel copies every byte. */
  zcrxDeviceless?: boolean;
  /** Runs the I/O on a thread of its own. */
  ioThread?: boolean;
}

export interface FallbackOptions {
  /** `false` demands io_uring. */
  fallback?: boolean;
}

export interface ServerOptions extends RingOptions {
  host?: string;
  port?: number;
  backlog?: number;
  maxConnections?: number;
  tcpNoDelay?: boolean;
  reusePort?: boolean;
  /** How long a closed server waits for a peer that takes none of its reply. */
  closeTimeoutMs?: number;
}

export interface QueueOptions {
  commandQueueCapacity?: number;
  eventBatchSize?: number;
  sendQueueCapacity?: number;
}

export interface TcpServerOptions extends ServerOptions, QueueOptions {
  /** Keeps a connection open after the peer's FIN, until the program ends it. */
  allowHalfOpen?: boolean;
}

export interface EchoServerOptions extends ServerOptions, QueueOptions {
  /** Keeps a connection open after its first reply. */
  keepAlive?: boolean;
}

export interface HttpServerOptions extends ServerOptions {
  responseBody?: string;
  /** Keeps a connection open after its first reply. */
  keepAlive?: boolean;
}

type AllOptions = Omit<
  Required<TcpServerOptions & EchoServerOptions & HttpServerOptions & FallbackOptions>,
  'zcrxRxQueue'
> & { zcrxRxQueue: number | null };

/** Validated options with their defaults, as the addon reads them. */
export interface Settings extends AllOptions {
  handler: HandlerKind;
  /** Whether the option chose `backend`, and not the environment. */
  backendIsOwn: boolean;
  /** Whether bulk traffic may bypass the receive buffers. */
  bulkReceive: boolean;
  /** 0 leaves the size to the addon, which makes it large enough that loss stalls no flow. */
  zcrxAreaBytes: number;
  startPaused: boolean;
  /** Only for the ring of files that ask for it. */
  sqpoll?: boolean;
  disabledFeatures: string;
}

interface Rule<T> {
  initial: T;
  type: string;
  expected: string;
  valid(value: T): boolean;
}

const U32 = 0xffff_ffff;
const I31 = 0x7fff_ffff;
const SMALLEST_QUEUE_DEPTH = 8;
const GREETING = 'hello from ferrings\n';

function integer(initial: number, least: number, most: number): Rule<number> {
  return {
    initial,
    type: 'number',
    expected: `an integer from ${least} to ${most}`,
    valid: (value) => Number.isInteger(value) && value >= least && value <= most,
  };
}

function flag(initial: boolean): Rule<boolean> {
  return { initial, type: 'boolean', expected: 'true or false', valid: () => true };
}

function name(initial: string): Rule<string> {
  const valid = (value: string): boolean => value !== '' && !value.includes('\0');
  return { initial, type: 'string', expected: 'a string that is not empty', valid };
}

const RULES: { [Name in keyof AllOptions]: Rule<AllOptions[Name]> } = {
  backend: {
    initial: 'auto',
    type: 'string',
    expected: "'auto', 'io_uring', 'epoll' or 'node'",
    valid: (value) => BACKEND_CHOICES.includes(value),
  },
  host: name('127.0.0.1'),
  port: integer(0, 0, 65535),
  backlog: integer(1024, 1, I31),
  queueDepth: integer(64, 1, U32),
  bufferCount: {
    ...integer(512, 1, 32768),
    expected: 'a power of two from 1 to 32768',
    valid: (value) => value >= 1 && value <= 32768 && Number.isInteger(Math.log2(value)),
  },
  bufferSize: integer(2048, 512, U32),
  maxConnections: integer(0, 0, U32),
  idleTimeoutMs: integer(0, 0, U32),
  closeTimeoutMs: integer(30_000, 1, I31),
  tcpNoDelay: flag(true),
  reusePort: flag(false),
  tcpDeferAcceptSeconds: integer(0, 0, I31),
  socketRecvBufferSize: integer(0, 0, I31),
  socketSendBufferSize: integer(0, 0, I31),
  useRecvBundle: flag(false),
  useZeroCopySend: {
    initial: false,
    type: 'boolean string',
    expected: "true, false or 'auto'",
    valid: (value) => typeof value === 'boolean' || value === 'auto',
  },
  useRegisteredSendBuffer: flag(false),
  useZeroCopyReceive: flag(false),
  zcrxInterfaceName: name(''),
  zcrxRxQueue: { ...integer(0, 0, U32), initial: null },
  zcrxRxBufferSize: {
    ...integer(0, 0, U32),
    expected: `0, or an integer from 512 to ${U32}`,
    valid: (value) => value === 0 || integer(0, 512, U32).valid(value),
  },
  zcrxDeviceless: flag(false),
  responseBody: { initial: GREETING, type: 'string', expected: 'a string', valid: () => true },
  commandQueueCapacity: integer(65536, 1, U32),
  eventQueueCapacity: integer(65536, 1, 65536),
  eventBatchSize: integer(64, 1, 65536),
  sendQueueCapacity: integer(1024, 1, U32),
  sendBufferCount: integer(256, 1, 65535),
  sendBufferSize: integer(2048, 64, U32),
  allowHalfOpen: flag(false),
  keepAlive: flag(false),
  ioThread: flag(false),
  fallback: flag(true),
};

export type OptionName = keyof AllOptions;
export const OPTION_NAMES = Object.keys(RULES) as OptionName[];

export function invalidOption(message: string, Kind: ErrorConstructor = RangeError): Error {
  return withCode(new Kind(message), 'ERR_FERRINGS_INVALID_OPTION');
}

function checked(option: string, rule: Rule<unknown>, value: unknown): unknown {
  if (value === undefined || value === null) return rule.initial;
  const rightType = rule.type.includes(typeof value);
  if (rightType && rule.valid(value)) return value;
  const message = `The option ${option} must be ${rule.expected}. Received ${show(value)}`;
  throw invalidOption(message, rightType ? RangeError : TypeError);
}

export function integerOption(option: string, value: unknown, least: number, most: number): number {
  return checked(option, integer(least, least, most), value) as number;
}

function backendOfEnvironment(): BackendChoice {
  const text = process.env.FERRINGS_BACKEND || 'auto';
  const choice = BACKEND_CHOICES.find((each) => each === text);
  if (choice !== undefined) return choice;
  throw invalidOption(`FERRINGS_BACKEND must be ${RULES.backend.expected}. Received ${show(text)}`);
}

/** Runs a probe. With another backend chosen it must try nothing of io_uring, and says so. */
export function probeWithinLimits(probe: (featuresOffLimits: string) => string): unknown {
  const { FERRINGS_BACKEND: backend, FERRINGS_DISABLE: disabled = '' } = process.env;
  if (backend !== 'epoll' && backend !== 'node') return JSON.parse(probe(disabled));
  return JSON.parse(probe('io-uring').replaceAll('FERRINGS_DISABLE', 'FERRINGS_BACKEND'));
}

/** Checks every option and fills in the defaults. Unknown keys, and those `ignored`, do nothing. */
export function toSettings(
  options: object | null | undefined,
  handler = HandlerKind.Stream,
  ignored: readonly OptionName[] = [],
): Settings {
  if (typeof (options ??= {}) !== 'object') {
    throw invalidOption(`The options must be an object. Received ${show(options)}`, TypeError);
  }
  const given: Partial<Record<OptionName, unknown>> = options;
  const pick = (option: OptionName): unknown =>
    ignored.includes(option) ? undefined : given[option];
  const chosen = (option: OptionName): boolean => (pick(option) ?? null) !== null;
  const all = Object.fromEntries(
    OPTION_NAMES.map((option) => [option, checked(option, RULES[option], pick(option))]),
  ) as AllOptions;

  if (all.useRecvBundle && all.useZeroCopyReceive) {
    throw invalidOption('The options useRecvBundle and useZeroCopyReceive exclude each other');
  }
  if (all.useZeroCopyReceive && (all.backend === 'epoll' || all.backend === 'node')) {
    throw invalidOption(
      `The option useZeroCopyReceive needs io_uring, not backend '${all.backend}'`,
    );
  }
  const backendIsOwn = all.backend !== 'auto';
  if (all.eventBatchSize > all.eventQueueCapacity && chosen('eventBatchSize')) {
    throw invalidOption(
      `The option eventBatchSize must be an integer from 1 to eventQueueCapacity ` +
        `(${all.eventQueueCapacity}). Received ${all.eventBatchSize}`,
    );
  }
  const sizesBuffers = chosen('bufferCount') || chosen('bufferSize');
  return {
    ...all,
    backend: backendIsOwn ? all.backend : backendOfEnvironment(),
    backendIsOwn,
    queueDepth: Math.max(all.queueDepth, SMALLEST_QUEUE_DEPTH),
    eventBatchSize: Math.min(all.eventBatchSize, all.eventQueueCapacity),
    responseBody: all.responseBody || GREETING,
    // Native handlers serve while JavaScript is busy, and ZCRX needs a ring that is waited in.
    ioThread: all.ioThread || all.useZeroCopyReceive || handler !== HandlerKind.Stream,
    handler,
    // A program that has chosen how to receive gets just that.
    bulkReceive: !sizesBuffers && !all.useRecvBundle && !all.useZeroCopyReceive,
    zcrxAreaBytes: sizesBuffers ? all.bufferCount * all.bufferSize : 0,
    startPaused: false,
    disabledFeatures: process.env.FERRINGS_DISABLE ?? '',
  };
}
