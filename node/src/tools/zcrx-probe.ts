import { show, withCode } from '../base/errors';
import { binding } from '../loop/load';
import { probeWithinLimits } from '../loop/options';

export interface ZcrxProbeOptions {
  /** By default the first interface that is set up, or else the first that is up. */
  interfaceName?: string;
  /** By default the queue that is set up, or else the last. */
  rxQueue?: number;
  rxBufferSize?: number;
  /** Really binds the queue and releases it, which restarts it. Otherwise nothing changes. */
  activeRegistration?: boolean;
}

export interface ZcrxCheck {
  /** Stable, such as `zcrx.header-split`. `ferrings explain` describes each. */
  id: string;
  /** `fail` and `unknown` are blockers. */
  status: 'pass' | 'warn' | 'fail' | 'unknown' | 'skipped';
  evidence: string;
  fix: string;
}

export interface ZcrxProbe {
  interfaceName?: string;
  interfaceExists: boolean;
  interfaceIndex: number;
  operstate?: string;
  driver?: string;
  isLoopback: boolean;
  isVirtual: boolean;
  rxQueue: number;
  rxQueueCount: number;
  rxBufferSize: number;
  kernelOpcode: boolean;
  ethtoolAvailable: boolean;
  headerDataSplit: 'on' | 'off' | 'unknown';
  flowSteering: 'on' | 'off' | 'unknown';
  activeRegistration: boolean;
  activeRegistrationResult?: string;
  activeRegistrationErrno?: number;
  ready: boolean;
  note: string;
  blockers: string[];
  kernelSecurityWarnings: string[];
  checks: ZcrxCheck[];
  /** What the checks were judged from, as reports store it. */
  facts: Record<string, unknown>;
}

const U32 = 0xffff_ffff;

function refuse(Kind: ErrorConstructor, subject: string, expected: string, value: unknown): never {
  throw withCode(new Kind(`${subject} must be ${expected}. Received ${show(value)}`), 'InvalidArg');
}

function interfaceName(value: unknown): string {
  if (value === undefined || value === null) return '';
  if (typeof value === 'string' && value !== '') return value;
  const Kind = typeof value === 'string' ? RangeError : TypeError;
  return refuse(Kind, 'The option interfaceName', 'a string that is not empty', value);
}

function unsigned(name: string, value: unknown): number {
  const expected = `an integer from 0 to ${U32}`;
  if (typeof value !== 'number') refuse(TypeError, `The option ${name}`, expected, value);
  if (Number.isInteger(value) && value >= 0 && value <= U32) return value;
  return refuse(RangeError, `The option ${name}`, expected, value);
}

function flag(name: string, value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  return refuse(TypeError, `The option ${name}`, 'true or false', value);
}

/** Whether one RX queue can do zero-copy receive, and if not, why and what to do about it. */
export function zcrxProbe(options?: ZcrxProbeOptions | null): ZcrxProbe {
  const given = options ?? {};
  if (typeof given !== 'object' || Array.isArray(given)) {
    refuse(TypeError, 'The options', 'an object', given);
  }
  const request = {
    interfaceName: interfaceName(given.interfaceName),
    rxQueue: given.rxQueue == null ? null : unsigned('rxQueue', given.rxQueue),
    rxBufferSize: unsigned('rxBufferSize', given.rxBufferSize ?? 0),
    activeRegistration: flag('activeRegistration', given.activeRegistration ?? false),
  };
  return probeWithinLimits((off) => binding().zcrxProbe(request, off)) as ZcrxProbe;
}
