// A drop-in for node:net.

import net from 'node:net';

import { callable } from './drop-in/callable';
import { type RingServer, type RingServerOptions, serveOnRing } from './drop-in/ring-server';
import type { ServerInfo } from './server-info';
import { checkBlockList } from './socket/arguments';
import { readConnectArguments, Socket as RingSocket } from './socket/socket';

export * from 'node:net';
// Named again, since an ES module can import only the names that it can see in this file.
export {
  BlockList,
  getDefaultAutoSelectFamily,
  getDefaultAutoSelectFamilyAttemptTimeout,
  isIP,
  isIPv4,
  isIPv6,
  setDefaultAutoSelectFamily,
  setDefaultAutoSelectFamilyAttemptTimeout,
  SocketAddress,
} from 'node:net';
export * as default from './net';

export interface ServerOpts extends net.ServerOpts, RingServerOptions {
  blockList?: net.BlockList;
}

type Listener = (socket: Socket) => void;

class RingNetServer extends net.Server implements RingServer {
  declare info: () => ServerInfo | null;
  declare fallbackReason: string | undefined;

  constructor(listener?: Listener);
  constructor(options?: ServerOpts, listener?: Listener);
  constructor(options?: ServerOpts | Listener, listener?: Listener) {
    super(options as net.ServerOpts, listener as (socket: net.Socket) => void);
    // Node 20 does not know this option.
    const blockList = typeof options === 'object' ? options?.blockList : undefined;
    if (blockList) Object.assign(this, { blockList: checkBlockList(blockList) });
    serveOnRing(this, options);
  }
}

export type Server = RingNetServer;
export const Server = callable(RingNetServer);
export type Socket = RingSocket;
export const Socket = callable(RingSocket);
export const Stream = Socket;

export function createServer(listener?: Listener): Server;
export function createServer(options?: ServerOpts, listener?: Listener): Server;
export function createServer(options?: ServerOpts | Listener, listener?: Listener): Server {
  return new RingNetServer(options as ServerOpts, listener);
}

export function connect(options: net.NetConnectOpts, listener?: () => void): Socket;
export function connect(port: number, host?: string, listener?: () => void): Socket;
export function connect(portOrPath: number | string, listener?: () => void): Socket;
export function connect(...list: unknown[]): Socket {
  const [options, listener] = readConnectArguments(list);
  const socket = new RingSocket(options);
  if (options.timeout) socket.setTimeout(options.timeout);
  return socket.connect(options as net.SocketConnectOpts, listener);
}

export const createConnection = connect;
