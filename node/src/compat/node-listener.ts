import net from 'node:net';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';

import { bindHandle, FLAG_REUSE_PORT, type NodeHandle } from '../net/node-handle';
import { ENOTSUP } from '../base/errno';
import { listenError } from '../base/errors';
import { type OnDelivered, reportDelivery } from '../loop/delivery';
import { NodeTraffic } from '../net/node-traffic';
import type { Settings } from '../loop/options';
import { type Activity, type ServerInfo, serverInfo } from '../loop/server-info';
import { closeWhenIdle } from '../net/busy-reader';
import { holdsFile } from '../net/send-to-socket';
import { hostNotFound } from './listen';

const PROGRESS_CHECK_MS = 250;
const LOOKUP_TIMEOUT_MS = 30_000;
const LOOKUP = `
  const { host, port, done } = require('node:worker_threads').workerData;
  require('node:dns').lookup(host, { verbatim: false }, (_error, address) => {
    port.postMessage(address);
    Atomics.store(done, 0, 1);
    Atomics.notify(done, 0);
  });`;

/** The facades listen synchronously, and Node resolves names only asynchronously. */
function resolveNow(host: string): string {
  if (net.isIP(host)) return host;
  if (host === '0') return '0.0.0.0';
  if (host === 'localhost') return '127.0.0.1';
  if (host.includes('\0')) throw hostNotFound(host);
  const { port1, port2: port } = new MessageChannel();
  const done = new Int32Array(new SharedArrayBuffer(4));
  // Without the program's flags and environment, so that its preloads do not run again.
  const alone = { eval: true, execArgv: [], env: {} };
  new Worker(LOOKUP, { ...alone, workerData: { host, port, done }, transferList: [port] })
    .on('error', () => {}) // It comes after the error below has been thrown.
    .unref();
  Atomics.wait(done, 0, 0, LOOKUP_TIMEOUT_MS);
  const address = receiveMessageOnPort(port1)?.message as string | undefined;
  port1.close();
  if (!address) throw hostNotFound(host);
  return address;
}

function supportsReusePort(): boolean {
  const [major, minor] = process.versions.uv.split('.').map(Number);
  return major > 1 || minor >= 49;
}

/** net.Server reports a busy port only on a later tick. Its handle says so at once. */
function listeningHandle({ host, port, backlog, reusePort }: Settings): NodeHandle {
  if (reusePort && !supportsReusePort()) throw listenError(ENOTSUP, host, port);
  const address = resolveNow(host);
  const handle = bindHandle(
    address,
    port,
    net.isIP(address),
    undefined,
    reusePort ? FLAG_REUSE_PORT : 0,
  );
  if (typeof handle === 'number') throw listenError(handle, host, port);
  const errno = handle.listen(backlog);
  if (errno === 0) return handle;
  handle.close();
  throw listenError(errno, host, port);
}

/** Only the handle knows how far a long write has got. */
function progressOf(socket: net.Socket): { taken: number; unsent: number } {
  const handle = Reflect.get(socket, '_handle') as Record<string, number> | null;
  const { bytesWritten = 0, writeQueueSize = 0 } = handle ?? {};
  return { taken: bytesWritten - writeQueueSize, unsent: writeQueueSize + socket.writableLength };
}

/** Serves a facade through node:net. It is listening once constructed. */
export class NodeListener {
  readonly address: net.AddressInfo;
  readonly #server: net.Server;
  readonly #traffic = new NodeTraffic();

  constructor(
    private readonly settings: Settings,
    allowHalfOpen: boolean,
    onSocket: (socket: net.Socket) => void,
  ) {
    const handle = listeningHandle(settings);
    this.#server = net.createServer({ allowHalfOpen, noDelay: settings.tcpNoDelay }, (socket) => {
      this.#traffic.track(socket);
      if (settings.idleTimeoutMs > 0) {
        closeWhenIdle(socket, settings.idleTimeoutMs, () => this.#traffic.idleTimeouts++);
      }
      onSocket(socket);
    });
    if (settings.maxConnections > 0) this.#server.maxConnections = settings.maxConnections;
    this.#server.on('drop', () => this.#traffic.rejected++);
    this.#server.on('error', () => {}); // A failed accept. The next one is tried.
    this.#server.listen(handle, settings.backlog);
    this.address = this.#server.address() as net.AddressInfo;
  }

  info(more: Activity = {}): ServerInfo {
    return serverInfo('node', this.address, this.settings, {
      ...this.#traffic.activity(),
      ...more,
    });
  }

  setReferenced(referenced: boolean): void {
    if (referenced) this.#server.ref();
    else this.#server.unref();
  }

  /** As an Endpoint's, though here a write that the kernel has taken counts as delivered. */
  finish(tell: OnDelivered): void {
    const { closeTimeoutMs } = this.settings;
    const interval = Math.min(closeTimeoutMs, PROGRESS_CHECK_MS);
    const timers: NodeJS.Timeout[] = [];
    let cutOff = 0;
    for (const socket of this.#traffic.sockets()) {
      // Not its own timeout, which a peer that only sends would keep from coming. Checks are
      // counted, so that time in which the program was too busy to send is not.
      let before = -1;
      let stalledMs = 0;
      const timer = setInterval(() => {
        if (socket.destroyed) return;
        const { taken, unsent } = progressOf(socket);
        stalledMs = taken === before ? stalledMs + interval : 0;
        before = taken;
        if (stalledMs < closeTimeoutMs) return;
        if (unsent === 0) return void socket.destroy();
        cutOff++;
        socket.resetAndDestroy();
      }, interval);
      timers.push(timer.unref());
      if (socket.bytesWritten === 0 && !holdsFile(socket)) socket.destroy();
    }
    this.#server.close(() => {
      timers.forEach(clearInterval);
      reportDelivery(tell, cutOff, closeTimeoutMs);
    });
  }
}
