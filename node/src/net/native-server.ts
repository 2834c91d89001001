import diagnostics from 'node:diagnostics_channel';
import net from 'node:net';

import type { BoundAddress } from '../loop/binding';
import { Endpoint, type EndpointOwner } from '../loop/endpoint';
import { EADDRINUSE } from '../base/errno';
import { listenError } from '../base/errors';
import { symbolOf } from '../base/reflection';
import { placeSockets } from '../loop/backend-choice';
import { NodeTraffic } from './node-traffic';
import { sendBeforeKill } from './self-kill';
import { giveSendFile } from './send-to-socket';
import {
  type FallbackOptions,
  type OptionName,
  type RingOptions,
  type Settings,
  toSettings,
} from '../loop/options';
import { type ServerInfo, serverInfo } from '../loop/server-info';
import { bindHandle, FLAG_REUSE_PORT, type NodeHandle } from './node-handle';
import {
  type ListenArguments,
  type NodeServer,
  type Protocol,
  NativeHandle,
} from './native-handle';

export type RingServerOptions = RingOptions & FallbackOptions;

/** What ferrings adds to one of Node's servers. */
export interface RingServer<Info extends ServerInfo = ServerInfo> {
  /** Null before the server listens, and once it has closed and its last connection has ended. */
  info(): Info | null;
  /** Why the server does not run on io_uring. Undefined while it does. */
  fallbackReason: string | undefined;
}

/** @internal How a server is put on the native transport. */
export interface Serving {
  protocol?: Protocol;
  /** What JavaScript counts for info(). */
  counts?: { reset(): void; addTo(info: ServerInfo): void };
  /**
   * For a server whose program knows nothing of ferrings. It is told what the server runs on. Unless a
   * backend is demanded, a failure of ours leaves the server to Node.
   */
  onPlaced?: (backend: ServerInfo['backend'], reason: string | undefined) => void;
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
  'closeTimeoutMs',
];
const DEFAULT_BACKLOG = 511;

/** From Node 26, postMessage() calls this method to move a listening server to a worker. */
const TRANSFER = symbolOf(net.Server.prototype, 'messaging_transfer_symbol');

const listenErrors = diagnostics.channel('tracing:net.server.listen:error');

/** Binds as net.Server would. Without an address it chooses one, and writes that into `list`. */
function bind(list: ListenArguments): NodeHandle {
  const [address, port, , , fd, flags = 0] = list;
  const attempt = (): NodeHandle | number => bindHandle(list[0], port, list[2], fd, flags);
  const anyAddress = !address && typeof fd !== 'number';
  if (anyAddress) [list[0], list[2]] = ['::', 6];
  let handle = attempt();
  if (anyAddress && typeof handle === 'number' && handle !== EADDRINUSE) {
    [list[0], list[2]] = ['0.0.0.0', 4];
    handle = attempt();
  }
  if (typeof handle === 'number') throw listenError(handle, list[0] ?? undefined, port);
  return handle;
}

/** Decides at each listen() what a server runs on, and answers its info(). */
class Placer {
  #settings: Settings;
  #native: NativeHandle | undefined;
  #traffic: NodeTraffic | undefined;
  #watchesNode = false;
  #address: BoundAddress = {};
  /** Those that have stopped listening, and may have connections still. */
  #draining: Endpoint[] = [];

  constructor(
    private readonly server: NodeServer & RingServer,
    private readonly options: object | undefined,
    private readonly serving: Serving,
  ) {
    this.#settings = toSettings(options, undefined, NODE_OPTIONS);
  }

  listen(list: ListenArguments, listenWithNode: () => void): void {
    const { server } = this;
    const { counts, onPlaced } = this.serving;
    if (this.#native) this.#draining.push(this.#native.endpoint);
    this.#native = undefined;
    counts?.reset();
    try {
      this.#place(list);
    } catch (thrown) {
      const error = thrown as NodeJS.ErrnoException;
      if (onPlaced === undefined || error.code?.startsWith('ERR_FERRINGS_')) {
        server._handle?.close();
        server._handle = null;
        if (listenErrors.hasSubscribers) listenErrors.publish({ server, error });
        process.nextTick(() => server.emit('error', error));
        return;
      }
      server.fallbackReason = error.message;
      this.#countNodeTraffic();
    }
    listenWithNode();
    if (server._handle === null) return this.releaseIfDrained();
    const bound = server.address();
    this.#address = typeof bound === 'string' ? { address: bound } : (bound ?? {});
    onPlaced?.(this.#backend, server.fallbackReason);
  }

  get #backend(): ServerInfo['backend'] {
    return this.#native?.endpoint.loop.backend ?? 'node';
  }

  #place(list: ListenArguments): void {
    const { server } = this;
    const { protocol } = this.serving;
    const [, , , backlog, fd, flags = 0] = list;
    const settings = (this.#settings = {
      ...toSettings(this.options, undefined, NODE_OPTIONS),
      backlog: backlog || DEFAULT_BACKLOG,
      tcpNoDelay: server.noDelay,
      reusePort: (flags & FLAG_REUSE_PORT) !== 0,
      startPaused: protocol ? protocol.startsPaused === true : server.pauseOnConnect,
      ...(protocol && { handler: protocol.handler }),
    });
    const { native: loop, fallbackReason } = placeSockets(settings);
    server.fallbackReason = fallbackReason;
    if (loop === undefined) return this.#countNodeTraffic();
    sendBeforeKill(loop);
    const inherited = server._handle !== null || typeof fd === 'number';
    const open = (owner: EndpointOwner): Endpoint => new Endpoint(loop, settings, owner, inherited);
    server._handle ??= bind(list);
    this.#native = new NativeHandle(server, open, server._handle, protocol);
  }

  /** A closed server's counters are kept until its last connection has ended. */
  releaseIfDrained(): void {
    const { server } = this;
    if (server._connections > 0) return;
    if (this.#draining.length > 0)
      for (const endpoint of this.#draining.splice(0)) endpoint.close();
    if (server._handle !== null) return;
    this.#native?.endpoint.close();
    this.#native = this.#traffic = undefined;
  }

  #countNodeTraffic(): void {
    if (!this.#watchesNode) {
      this.#watchesNode = true;
      this.server.prependListener('connection', (socket) =>
        this.#traffic?.track(giveSendFile(socket)),
      );
      this.server.on('drop', () => this.#traffic && this.#traffic.rejected++);
    }
    this.#traffic = new NodeTraffic();
  }

  /** Node has given the server's handle to another thread. */
  leave(): void {
    this.#native?.endpoint.stopListening();
    this.releaseIfDrained();
  }

  info(): ServerInfo | null {
    const info = this.#transportInfo();
    if (info === null) return null;
    this.serving.counts?.addTo(info);
    this.serving.protocol?.describe?.(info);
    return info;
  }

  #transportInfo(): ServerInfo | null {
    const { server } = this;
    const handle = this.#native;
    if (server._handle === null && (server._connections === 0 || !(handle ?? this.#traffic)))
      return null;
    const address = this.#address;
    const settings = {
      ...this.#settings,
      maxConnections: server.maxConnections ?? 0,
      sendQueueCapacity: 0,
      commandQueueCapacity: 0,
      eventBatchSize: 0,
    };
    if (handle === undefined) {
      const activity = { ...this.#traffic?.activity(), idleTimeoutMs: 0 };
      return serverInfo('node', address, settings, activity);
    }
    const { endpoint } = handle;
    const info = serverInfo(endpoint.loop.backend, address, settings, endpoint.activity());
    info.rejectedConnections += handle.dropped;
    info.acceptedConnections -= handle.dropped;
    info.activeConnections = Math.min(info.activeConnections, server._connections);
    info.closedConnections = info.acceptedConnections - info.activeConnections;
    return info;
  }
}

const placers = new WeakMap<object, Placer>();

export const infoOf = (server: object): ServerInfo | null => placers.get(server)?.info() ?? null;

/**
 * @internal Puts one of Node's own servers on the native transport. Node keeps the lifecycle: arguments, DNS, cluster,
 * events and closing. Only accepting is taken over.
 */
export function serveNatively(server: net.Server, options: unknown, serving: Serving = {}): void {
  const target = server as NodeServer & RingServer;
  const placer = new Placer(
    target,
    typeof options === 'object' ? { ...options } : undefined,
    serving,
  );
  const listenWithNode = target._listen2;
  const emitCloseIfDrained = target._emitCloseIfDrained.bind(server);
  target.fallbackReason = undefined;
  const hidden = { writable: true, configurable: true };
  placers.set(server, placer);
  // A program that knows nothing of ferrings may have its own.
  if (!serving.onPlaced)
    Object.defineProperty(server, 'info', { ...hidden, value: () => placer.info() });
  Object.defineProperties(server, {
    _emitCloseIfDrained: {
      ...hidden,
      value() {
        placer.releaseIfDrained();
        emitCloseIfDrained();
      },
    },
    _listen2: {
      ...hidden,
      value: (...list: ListenArguments) =>
        placer.listen(list, () => listenWithNode.apply(server, list)),
    },
  });
  if (TRANSFER === undefined) return;
  const transfer = Reflect.get(server, TRANSFER) as () => unknown;
  const value = (): unknown => {
    const moved = transfer.call(server);
    placer.leave();
    return moved;
  };
  Object.defineProperty(server, TRANSFER, { ...hidden, value });
}
