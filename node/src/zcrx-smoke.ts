// Runs `ferrings zcrx-smoke`, and gives its report.

import { execFile } from 'node:child_process';

import { show } from './base/errors';
import { findNativeFile } from './loop/load';
import type { ServerInfo, ZcrxProbe } from './native';

/** Each option falls back to the variable named beside it. */
export interface ZcrxSmokeOptions {
  /** `ZCRX_INTERFACE` */
  interfaceName?: string;
  /** `ZCRX_RX_QUEUE`. By default, the queue that is set up. */
  rxQueue?: number;
  /** `ZCRX_RX_BUFFER_SIZE` */
  rxBufferSize?: number;
  /** `ZCRX_PEER`: where `ferrings peer` listens, as `HOST:PORT`. */
  peer?: string;
  /** The file of the shared secret, which otherwise comes from `FERRINGS_PEER_TOKEN`. */
  tokenFile?: string;
  /** `ZCRX_CONNECT_HOST`: this host's address, which the peer dials. */
  connectHost?: string;
  /** `ZCRX_BIND_HOST` */
  bindHost?: string;
  /** `ZCRX_PORT`. By default, the port that a rule steers to the queue. */
  port?: number;
  /** `ZCRX_TIMEOUT_MS` */
  timeoutMs?: number;
  /** `ZCRX_REQUIRE_RX_QUEUE_STATS=1` */
  requireRxQueueStats?: boolean;
  /** `ZCRX_REPORT_PATH` */
  reportPath?: string;
}

export interface ZcrxSmokeConfig {
  interfaceName?: string;
  /** Absent if none was named and the run ended before the probe. */
  rxQueue?: number;
  rxBufferSize: number;
  peer?: string;
  bindHost: string;
  port?: number;
  connectHost: string;
  connectAddress?: string;
  connectHostExplicit: boolean;
  connectHostSource: 'option' | 'env' | 'default';
  timeoutMs: number;
  requireRxQueueStats: boolean;
}

interface TrafficRoute {
  connectHost: string;
  resolvedAddress: string;
  resolvedFamily: number;
  resolvedRecords: { address: string; family: number }[];
  command: string[];
  interfaceName: string;
  routeDev: string | null;
  matchesInterface: boolean;
  /** To the peer. */
  route: { dst: string; dev: string; prefsrc: string; gateway: string | null } | null;
  blocker?: string;
}

interface QueueCounters {
  available: boolean;
  reason: string | null;
  /** Decimal strings, since a count can pass 2^53. */
  counters: Record<string, string>;
}

interface CounterDelta {
  name: string;
  delta: string;
}

interface ErrorSummary {
  name: string;
  message: string;
}

export interface ZcrxSmokeResult {
  name: 'http' | 'native-echo' | 'programmable-tcp';
  status: 'passed' | 'failed';
  startInfo: ServerInfo | null;
  finalInfo: ServerInfo | null;
  response: string | null;
  error: ErrorSummary | null;
}

export interface ZcrxSmokeReport {
  schemaVersion: 1;
  status: 'passed' | 'failed' | 'running';
  startedAt: string;
  finishedAt: string | null;
  config: ZcrxSmokeConfig;
  warnings: string[];
  trafficRoute: TrafficRoute | null;
  probe: ZcrxProbe | null;
  queueCounters: {
    before: QueueCounters;
    after: QueueCounters | null;
    positiveDeltas: CounterDelta[];
  } | null;
  smokes: ZcrxSmokeResult[];
  error?: ErrorSummary;
}

const EXIT_USAGE = 64;

const FLAGS: Record<keyof ZcrxSmokeOptions, [flag: string, type: string]> = {
  interfaceName: ['interface', 'string'],
  rxQueue: ['rx-queue', 'number'],
  rxBufferSize: ['rx-buffer-size', 'number'],
  peer: ['peer', 'string'],
  tokenFile: ['token-file', 'string'],
  connectHost: ['connect-host', 'string'],
  bindHost: ['bind-host', 'string'],
  port: ['port', 'number'],
  timeoutMs: ['timeout-ms', 'number'],
  requireRxQueueStats: ['require-rx-queue-stats', 'boolean'],
  reportPath: ['report-path', 'string'],
};

/** The command checks the values. */
function flagsOf(options: ZcrxSmokeOptions): string[] {
  if (typeof options !== 'object' || Array.isArray(options)) {
    throw new TypeError(`The options must be an object, not ${show(options)}`);
  }
  return Object.entries(FLAGS).flatMap(([name, [flag, type]]) => {
    const value = options[name as keyof ZcrxSmokeOptions];
    if (value == null) return [];
    if (typeof value === type) return [`--${flag}=${value}`];
    throw new TypeError(`${name} must be a ${type}, not ${show(value)}`);
  });
}

/** Rejects when the run fails, with the report as `error.report`. */
export function runZcrxHardwareSmoke(options?: ZcrxSmokeOptions): Promise<ZcrxSmokeReport> {
  return new Promise((resolve, reject) => {
    const words = ['zcrx-smoke', '--compact', ...flagsOf(options ?? {})];
    const child = execFile(findNativeFile('ferrings'), words, (failure, stdout, stderr) => {
      const report = stdout.endsWith('}\n') ? (JSON.parse(stdout) as ZcrxSmokeReport) : undefined;
      if (report?.status === 'passed') return resolve(report);
      if (report) return reject(Object.assign(new Error(report.error?.message), { report }));
      const message = stderr.split('\n')[0].replace(/^ferrings: /, '') || failure?.message;
      reject(failure?.code === EXIT_USAGE ? new RangeError(message) : new Error(message));
    });
    child.stdin?.end();
  });
}
