import { Endpoint, type EndpointOwner } from '../engine/endpoint';
import type { Engine } from '../engine/engine';
import { listenError, show, type SystemError, withCode } from '../errors';
import type { Settings } from '../options';

const EAI_NONAME = -3008;

export function hostNotFound(host: string): SystemError {
  const error = withCode(new Error(`getaddrinfo ENOTFOUND ${host}`), 'ENOTFOUND');
  return Object.assign(error, { errno: EAI_NONAME, syscall: 'getaddrinfo', hostname: host });
}

/** An endpoint that is already listening where its settings say, or an error as Node gives it. */
export function listenNow(engine: Engine, settings: Settings, owner: EndpointOwner): Endpoint {
  const { host, port } = settings;
  const endpoint = new Endpoint(engine, settings, owner);
  try {
    endpoint.listen({ host, port });
    return endpoint;
  } catch (error) {
    endpoint.stop();
    const { errno } = error as SystemError;
    throw errno ? listenError(errno, host, port) : hostNotFound(host);
  }
}

export function invalidArgument(message: string): Error {
  return withCode(new Error(message), 'InvalidArg');
}

export function checkSendList(sends: unknown): void {
  if (Array.isArray(sends)) return;
  throw new TypeError(`The sends must be an array. Received ${show(sends)}`);
}

/** After the peer's FIN, data that has had no reply gets this long for one. */
export const REPLY_GRACE_MS = 500;
/** A send is refused while this much waits for one connection, whatever `sendQueueCapacity` is. */
export const MOST_WAITING_BYTES = 64 * 1024 * 1024;
