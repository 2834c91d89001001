// Preloaded, or imported first: servers made through node:http, https, net and tls become ours.

import { lookLikeNodeSockets } from './net/socket-identity';
import { passSocketsOn } from './net/socket-passing';
import { adoptServers } from './register/servers';

/** A process may load two copies of the package. */
const REGISTERED = Symbol.for('ferrings.registered');

if (!(REGISTERED in process)) {
  Object.defineProperty(process, REGISTERED, { value: true });
  adoptServers();
  lookLikeNodeSockets();
  passSocketsOn();
}
