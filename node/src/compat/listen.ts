import { Endpoint, type EndpointOwner } from '../engine/endpoint';
import type { Engine } from '../engine/engine';
import { listenError, type SystemError, withCode } from '../errors';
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
