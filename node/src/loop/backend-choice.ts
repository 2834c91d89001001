import { type SystemError, withCode } from '../base/errors';
import { Loop } from './loop';
import { type Backend, invalidOption, type Settings } from './options';

/** Where something runs. */
export interface Placement<T = Loop> {
  /** Undefined on Node's own modules. */
  native: T | undefined;
  /** Why that is not io_uring. */
  fallbackReason: string | undefined;
  /** Whether the next try would end the same way. */
  lasts: boolean;
}

const DOCTOR = 'Run "ferrings doctor" for the fix.';
/** Of errno and of dlopen(), which gives only the text. */
const SHORTAGE = /Too many open files|Cannot allocate memory|Resource temporarily unavailable/i;

let warned = false;

const isShortage = (error: Error): boolean => SHORTAGE.test(error.message);

/** Node's permission model covers the network from version 25, and cannot see our sockets. */
function checkNetworkPermission(): void {
  if (!('permission' in process) || process.permission.has('net')) return;
  if (!process.allowedNodeEnvironmentFlags.has('--allow-net')) return;
  const message = "Node's permission model denies the network; pass --allow-net";
  throw withCode(new Error(message), 'ERR_ACCESS_DENIED');
}

function openLoop(settings: Settings, backend: Backend): Loop {
  checkNetworkPermission();
  return Loop.for({ ...settings, backend });
}

function attempt<T>(open: () => T): T | SystemError {
  try {
    return open();
  } catch (thrown) {
    const error = thrown as SystemError;
    if (error.syscall === 'FERRINGS_DISABLE' || error.syscall === 'FERRINGS_ADVISORIES') {
      throw invalidOption(error.message);
    }
    return error;
  }
}

function unavailable(backend: Backend, cause: SystemError): Error {
  const error = new Error(`${backend} is not available: ${cause.message}. ${DOCTOR}`, { cause });
  Object.assign(error, { errno: cause.errno, syscall: cause.syscall });
  return withCode(error, 'ERR_FERRINGS_UNAVAILABLE');
}

const chosenBy = ({ backend, backendIsOwn }: Settings): string =>
  backendIsOwn ? `the option backend is '${backend}'` : `FERRINGS_BACKEND is ${backend}`;

/**
 * Opens something on io_uring if the settings allow it and the host can. Throws if they demand it in
 * vain. Otherwise `native` may be undefined, and the caller goes on to the next backend.
 */
function tryRing<T>(settings: Settings, open: () => T): Placement<T> {
  const { backend } = settings;
  const programDemands = !settings.fallback || settings.useZeroCopyReceive;
  if (backend === 'epoll' || backend === 'node') {
    const reason = chosenBy(settings);
    if (programDemands && !settings.backendIsOwn) throw unavailable('io_uring', new Error(reason));
    return { native: undefined, fallbackReason: `io_uring is not used: ${reason}`, lasts: true };
  }
  const opened = attempt(open);
  if (!(opened instanceof Error)) return { native: opened, fallbackReason: undefined, lasts: true };
  const environmentDemands = ['0', 'false'].includes(process.env.FERRINGS_FALLBACK ?? '');
  if (backend === 'io_uring' || programDemands || environmentDemands) {
    throw unavailable('io_uring', opened);
  }
  const fallbackReason = `io_uring is not available: ${opened.message}`;
  return { native: undefined, fallbackReason, lasts: !isShortage(opened) };
}

function warnOfNode(settings: Settings, reason: string | undefined): void {
  if (warned || settings.backend !== 'auto') return;
  warned = true;
  const message = `ferrings is using Node's own modules, since ${reason}`;
  process.emitWarning(message, { code: 'FERRINGS_FALLBACK', detail: DOCTOR });
}

/** For sockets: io_uring, then epoll, then Node's own modules. */
export function placeSockets(settings: Settings): Placement {
  const ring = tryRing(settings, () => openLoop(settings, 'io_uring'));
  if (ring.native !== undefined || settings.backend === 'node') return ring;
  const epoll = attempt(() => openLoop(settings, 'epoll'));
  if (!(epoll instanceof Error)) return { ...ring, native: epoll };
  if (settings.backend === 'epoll') throw unavailable('epoll', epoll);
  if (isShortage(epoll)) return { ...ring, lasts: false };
  warnOfNode(settings, ring.fallbackReason);
  return ring;
}

/** For the servers that Node's own modules cannot stand in for. Throws the cause as it is. */
export function nativeLoopFor(settings: Settings): Loop {
  if (settings.backend === 'node' && settings.backendIsOwn) {
    throw invalidOption("This server cannot run on backend 'node'");
  }
  try {
    const ring = tryRing(settings, () => openLoop(settings, 'io_uring'));
    const loop = ring.native ?? attempt(() => openLoop(settings, 'epoll'));
    if (loop instanceof Error) throw loop;
    return loop;
  } catch (error) {
    const { cause, code } = error as SystemError & { cause?: SystemError };
    throw code === 'ERR_FERRINGS_UNAVAILABLE' && cause?.code !== undefined ? cause : error;
  }
}

/** For files, which epoll cannot serve: io_uring, then Node's own modules. */
export function placeFiles<T>(settings: Settings, open: () => T): Placement<T> {
  const ring = tryRing(settings, open);
  if (ring.native === undefined && ring.lasts) warnOfNode(settings, ring.fallbackReason);
  return ring;
}
