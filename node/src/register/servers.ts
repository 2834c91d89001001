// Each server is adopted when it first listens. So it makes no difference how or when the program got
// hold of Node's module, and every export stays Node's own.

import http from 'node:http';
import net from 'node:net';
import { debuglog } from 'node:util';

import { Host, NODE_LISTENER } from '../http/host';
import type { ListenArguments, NodeServer } from '../net/native-handle';
import { infoOf, type Serving, serveNatively } from '../net/native-server';
import { serveTlsNatively, startsItsOwnTls } from '../tls/acceptor';

const debug = debuglog('ferrings');

type Kind = 'http' | 'https' | 'tls' | 'net' | 'http2';

/** By their methods, since loading node:tls for a program without it would slow its start. */
function kindOf(server: net.Server): Kind {
  if (server instanceof http.Server) return 'http';
  if ('updateSettings' in server) return 'http2';
  if (!('setSecureContext' in server && 'addContext' in server)) return 'net';
  return 'closeIdleConnections' in server ? 'https' : 'tls';
}

function whyNot(server: NodeServer, kind: Kind): string | undefined {
  const listeners = server.listeners('connection');
  if (kind === 'http2') return "node:http2 reads Node's own sockets natively";
  // It gives that server assert.fail() as its listener, and then takes the handle away.
  if (listeners[0]?.name === 'fail') return 'node:cluster accepts on it for its workers';
  if (server.pauseOnConnect) return 'pauseOnConnect says that it passes its sockets on';
  const parses = server.listeners(kind === 'https' ? 'secureConnection' : 'connection');
  if (kind.startsWith('http') && !parses.includes(NODE_LISTENER)) {
    return "the program has replaced node:http's own connection listener";
  }
  if ((kind === 'https' || kind === 'tls') && !startsItsOwnTls(server)) {
    return "the program has replaced node:tls's own connection listener";
  }
  return Object.isExtensible(server) ? undefined : 'it is sealed';
}

function adopt(server: NodeServer, kind: Kind, serving: Serving): void {
  if (kind === 'http' || kind === 'https')
    new Host(server as unknown as http.Server, undefined, { ...serving, lenient: true });
  else if (kind === 'tls') serveTlsNatively(server, undefined, serving);
  else serveNatively(server, undefined, serving);
}

function describe(server: net.Server, kind: Kind): string {
  const bound = server.address();
  const place = typeof bound === 'string' ? bound : `port ${bound?.port}`;
  return `the ${kind} server on ${place}`;
}

export function adoptServers(): void {
  const prototype = net.Server.prototype as NodeServer;
  const listenWithNode = prototype._listen2;
  prototype._listen2 = function (this: NodeServer, ...list: ListenArguments): void {
    // One that is ours has its own, which comes here to go on as Node does.
    if (Object.hasOwn(this, '_listen2')) return listenWithNode.apply(this, list);
    const kind = kindOf(this);
    const onPlaced: Serving['onPlaced'] = (backend, reason) => {
      if (!debug.enabled) return;
      const place = backend === 'node' ? 'stays on Node' : `runs on ${backend}`;
      debug('%s %s%s', describe(this, kind), place, reason === undefined ? '' : `: ${reason}`);
    };
    const reason = whyNot(this, kind);
    if (reason === undefined) {
      adopt(this, kind, { onPlaced });
      return this._listen2(...list);
    }
    listenWithNode.apply(this, list);
    if (this._handle) onPlaced('node', reason);
  };
  Object.defineProperty(prototype, 'info', {
    value(this: net.Server) {
      return infoOf(this);
    },
    writable: true,
    configurable: true,
  });
}
