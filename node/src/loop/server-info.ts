import type { BoundAddress } from './binding';
import type { Backend, Settings } from './options';

const MODES = [
  'multishotAccept',
  'multishotRecv',
  'providedBufferRing',
  'recvBundle',
  'registeredSendBuffer',
  'zeroCopySend',
  'zeroCopyReceive',
  'zcrxReady',
] as const;

const COUNTERS = [
  'activeConnections',
  'acceptedConnections',
  'closedConnections',
  'rejectedConnections',
  'idleTimeouts',
  'bytesReceived',
  'bytesSent',
  'commandQueueDrops',
  'eventQueueDrops',
  'sendQueueDrops',
  'recvBundleCompletions',
  'recvBundleBuffers',
  'recvBundleBytes',
  'recvBufferStarvations',
  'recvMultishotResubmits',
  'recvCopyEvents',
  'recvCopyBytes',
  'registeredSendRequests',
  'registeredSendErrors',
  'fixedSendBufferMisses',
  'fixedSendBufferMissBytes',
  'zeroCopySendRequests',
  'zeroCopySendNotifications',
  'zeroCopySendCopied',
  'zeroCopySendErrors',
  'zcrxRxBufferSize',
  'zcrxAreaBytes',
  'zcrxPackets',
  'zcrxBytes',
] as const;

/** Settings that hold on every backend. */
const COMMON_SETTINGS = [
  'backlog',
  'maxConnections',
  'idleTimeoutMs',
  'tcpNoDelay',
  'reusePort',
] as const;

/** Settings that read 0 on Node's own modules. */
const NATIVE_SETTINGS = [
  'bufferCount',
  'bufferSize',
  'tcpDeferAcceptSeconds',
  'socketRecvBufferSize',
  'socketSendBufferSize',
  'sendQueueCapacity',
  'sendBufferCount',
  'sendBufferSize',
  'commandQueueCapacity',
  'eventQueueCapacity',
  'eventBatchSize',
] as const;

/** What a server runs with and has done. The API reference describes each field. */
export interface ServerInfo
  extends
    Record<(typeof MODES)[number], boolean>,
    Record<(typeof COUNTERS)[number] | (typeof NATIVE_SETTINGS)[number] | 'queueDepth', number>,
    Pick<Settings, (typeof COMMON_SETTINGS)[number]> {
  host: string;
  port: number;
  backend: Backend | 'node';
  /** On a TLS server: whose TLS the next connection gets. */
  tls?: 'native' | 'node';
  /** For `tls`, and each io_uring feature, that the server would use and does not, the reason. */
  leftOut: Record<string, string>;
  /** What the kernel copied after all. Null without zero-copy receive, or if it cannot say. */
  zcrxCopiedBytes: number | null;
}

export interface HttpServerInfo extends ServerInfo {
  /** Those whose head was accepted, with the hits of routes. */
  requests: number;
  routeHits: number;
  /** How many requests the server itself has refused, by status. */
  refusals: Record<number, number>;
}

/** The modes that are on and the counters that a backend keeps. The others are false or 0. */
export type Activity = Partial<HttpServerInfo>;

export function serverInfo(
  backend: ServerInfo['backend'],
  address: BoundAddress,
  settings: Settings,
  activity: Activity,
): ServerInfo {
  const fields = [
    ...COMMON_SETTINGS.map((name) => [name, settings[name]]),
    ['queueDepth', backend === 'io_uring' ? settings.queueDepth : 0],
    ...NATIVE_SETTINGS.map((name) => [name, backend === 'node' ? 0 : settings[name]]),
    ...MODES.map((name) => [name, false]),
    ...COUNTERS.map((name) => [name, 0]),
  ];
  return {
    host: address.address ?? '',
    port: address.port ?? 0,
    backend,
    ...Object.fromEntries(fields),
    zcrxCopiedBytes: null,
    leftOut: {},
    ...activity,
  } as ServerInfo;
}
