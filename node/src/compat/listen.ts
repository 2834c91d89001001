import { Endpoint, type EndpointOwner } from '../loop/endpoint';
import type { Loop } from '../loop/loop';
import { listenError, type SystemError, withCode } from '../base/errors';
import type { Settings } from '../loop/options';
import { freeZcrxQueue } from '../loop/zcrx-queues';
import { sendBeforeKill } from '../net/self-kill';

const EAI_NONAME = -3008;

export function hostNotFound(host: string): SystemError {
  const error = withCode(new Error(`getaddrinfo ENOTFOUND ${host}`), 'ENOTFOUND');
  return Object.assign(error, { errno: EAI_NONAME, syscall: 'getaddrinfo', hostname: host });
}

/** An endpoint that is already listening where its settings say, or an error as Node gives it. */
export function listenNow(loop: Loop, settings: Settings, owner: EndpointOwner): Endpoint {
  const { host, port } = settings;
  sendBeforeKill(loop);
  const endpoint = new Endpoint(loop, settings, owner);
  try {
    endpoint.listen({ host, port });
    return endpoint;
  } catch (error) {
    endpoint.close();
    if (settings.useZeroCopyReceive) freeZcrxQueue(loop);
    const { errno } = error as SystemError;
    throw errno ? listenError(errno, host, port) : hostNotFound(host);
  }
}
