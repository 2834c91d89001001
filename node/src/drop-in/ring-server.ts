import diagnostics from 'node:diagnostics_channel';
import type net from 'node:net';

import { Endpoint } from '../engine/endpoint';
import { listenError, type SystemError } from '../errors';
import { engineOrReason, NodeTraffic } from '../fallback';
import { giveSendFile } from '../files/send-to-socket';
import {
  type FallbackOptions,
  type OptionName,
  type RingOptions,
  type Settings,
  toSettings,
} from '../options';
import { type ServerInfo, serverInfo } from '../server-info';
import { type ListenArguments, type NodeServer, type Protocol, RingHandle } from './ring-handle';

export type RingServerOptions = RingOptions & FallbackOptions;

/** What ferrings adds to one of Node's servers. */
export interface RingServer {
  /** Null unless the server is listening. */
  info(): ServerInfo | null;
  /** Why the server runs on Node's own sockets. Undefined while it does not. */
  fallbackReason: string | undefined;
}

/** These keep the meaning that Node gives them. */
const NODE_OPTIONS: OptionName[] = [
  'host',
  'port',
  'backlog',
  'reusePort',
  'maxConnections',
  'keepAlive',
  'allowHalfOpen',
  'tcpNoDelay',
];
const DEFAULT_BACKLOG = 511;
const FLAG_IPV6_ONLY = 1;
const FLAG_REUSE_PORT = 2;

const listenErrors = diagnostics.channel('tracing:net.server.listen:error');

/** Decides at each listen() whether a server runs on the ring, and answers its info(). */
class RingBackend {
  #settings: Settings;
  #traffic: NodeTraffic | undefined;

  constructor(
    private readonly server: NodeServer & RingServer,
    private readonly options: object | undefined,
    private readonly protocol: Protocol | undefined,
  ) {
    this.#settings = toSettings(options, undefined, NODE_OPTIONS);
  }

  listen(list: ListenArguments, listenWithNode: () => void): void {
    const { server } = this;
    const [address, port, , backlog, , flags = 0] = list;
    const settings = (this.#settings = {
      ...toSettings(this.options, undefined, NODE_OPTIONS),
      backlog: backlog || DEFAULT_BACKLOG,
      tcpNoDelay: server.noDelay,
      reusePort: (flags & FLAG_REUSE_PORT) !== 0,
      startPaused: server.pauseOnConnect,
      ...(this.protocol && { handler: this.protocol.handler }),
    });
    const given = server._handle;
    let handle: RingHandle | undefined;
    try {
      const engine = engineOrReason(settings);
      server.fallbackReason = typeof engine === 'string' ? engine : undefined;
      if (typeof engine === 'string') {
        this.#countNodeTraffic();
      } else {
        handle = new RingHandle(
          server,
          (owner) => new Endpoint(engine, settings, owner),
          given,
          this.protocol,
        );
        handle.bind(list, { ...settings, ipv6Only: (flags & FLAG_IPV6_ONLY) !== 0 });
        server._handle = handle;
        // Node names the listener by these, and has not chosen the default address itself.
        if (!address && handle.endpoint.address?.family === 'IPv6') [list[0], list[2]] = ['::', 6];
      }
    } catch (thrown) {
      let error = thrown as SystemError;
      if (handle && error.errno) {
        error = listenError(error.errno, error.address ?? address ?? undefined, port);
      }
      (handle ?? given)?.close();
      server._handle = null;
      if (listenErrors.hasSubscribers) listenErrors.publish({ server, error });
      process.nextTick(() => server.emit('error', error));
      return;
    }
    listenWithNode();
    handle?.passOwnerOn();
  }

  #countNodeTraffic(): void {
    if (this.#traffic === undefined) {
      this.server.prependListener('connection', (socket) =>
        this.#traffic?.track(giveSendFile(socket)),
      );
      this.server.on('drop', () => this.#traffic && this.#traffic.rejected++);
    }
    this.#traffic = new NodeTraffic();
  }

  info(): ServerInfo | null {
    const { server } = this;
    const handle = server._handle;
    if (handle === null) return null;
    const bound = server.address();
    const address = typeof bound === 'string' ? { address: bound } : (bound ?? {});
    const settings = {
      ...this.#settings,
      maxConnections: server.maxConnections ?? 0,
      sendQueueCapacity: 0,
      commandQueueCapacity: 0,
      eventBatchSize: 0,
    };
    if (!(handle instanceof RingHandle)) {
      const activity = { ...this.#traffic?.activity(), idleTimeoutMs: 0 };
      return serverInfo('node', address, settings, activity);
    }
    const info = serverInfo('io_uring', address, settings, handle.endpoint.activity());
    info.multishotAccept &&= !handle.fed;
    info.rejectedConnections += handle.dropped;
    info.acceptedConnections -= handle.dropped;
    info.activeConnections = Math.min(info.activeConnections, server._connections);
    info.closedConnections = info.acceptedConnections - info.activeConnections;
    return info;
  }
}

/**
 * Puts one of Node's own servers on the ring. Node keeps the lifecycle: arguments, DNS, cluster,
 * events and closing. Only the step that binds and accepts is replaced.
 */
export function serveOnRing(server: net.Server, options: unknown, protocol?: Protocol): void {
  const target = server as NodeServer & RingServer;
  const backend = new RingBackend(
    target,
    typeof options === 'object' ? { ...options } : undefined,
    protocol,
  );
  const listenWithNode = target._listen2;
  target.fallbackReason = undefined;
  const hidden = { writable: true, configurable: true };
  Object.defineProperties(server, {
    info: { ...hidden, value: () => backend.info() },
    _listen2: {
      ...hidden,
      value: (...list: ListenArguments) =>
        backend.listen(list, () => listenWithNode.apply(server, list)),
    },
  });
}
