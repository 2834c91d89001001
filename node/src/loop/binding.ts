import type { AddressInfo } from 'node:net';

import type { NativeFiles } from './file-binding';
import type { Backend, Settings } from './options';
import type { Activity } from './server-info';

export type NativeSettings = Settings & { backend: Backend };

/** The memory that a loop shares with the addon, and the call that delivers its events. */
export interface NativePort {
  state: Uint32Array;
  events: Uint32Array;
  commands: Uint32Array;
  payload: Buffer;
  /** Small payloads of events. It is reused, so no program may see it. */
  inbox: Buffer;
  /** The inbox, and then the Buffers that the addon has made for this delivery's events. */
  buffers: Buffer[];
  dispatch(): void;
}

export type NativeAddress = { host: string; port: number } | { path: string };

/** Empty for a Unix socket. */
export type BoundAddress = Partial<AddressInfo>;

export type SocketOption =
  | 'noDelay'
  | 'keepAlive'
  | 'keepAliveIdle'
  | 'keepAliveInterval'
  | 'keepAliveCount'
  | 'typeOfService'
  | 'trafficClass';

export interface NativeRoute {
  methodIndex: number;
  path: string;
  /** Comes back with the requests of a function. Zero for a fixed response. */
  handler: number;
  lines: Buffer;
  body: Buffer;
}

/** A timeout of 0 is never, and so is a `maxRequestsPerSocket` of 0. */
export interface NativeHttpSettings {
  /** Whether the loop accepts clients without waiting for JavaScript to ask for them. */
  acceptsUnasked: boolean;
  lenient: boolean;
  maxHeaderSize: number;
  maxHeadersCount: number;
  maxBodySize: number;
  requireHostHeader: boolean;
  maxPipelinedRequests: number;
  maxRequestsPerSocket: number;
  headersTimeout: number;
  requestTimeout: number;
  keepAliveTimeout: number;
  keepAliveTimeoutBuffer: number;
  routes: NativeRoute[];
}

/** What the HTTP engine has read of a connection, and has written to it by itself. */
export interface HttpTraffic {
  read: number;
  written: number;
  /** Since it last read or sent. */
  silentMs: number;
}

/** Each method takes effect after the commands so far, and throws Node-style system errors. */
export interface NativeLoop {
  /** Asks for the commands to be taken before libuv sleeps. */
  wake(): void;
  /** Takes the commands now. */
  flush(): void;
  /** The same, and sends what they wrote: at once, or in a busy turn within about 1 ms. */
  push(): void;
  keepAlive(wanted: boolean): void;
  /** Returns the Debt flags. If there are any, it first turns the loop for a moment. */
  awaitDelivery(): number;
  /** Ends a threaded loop's thread, and with it its connections and its ring. */
  endThread(): void;
  close(): void;

  openEndpoint(id: number, settings: NativeSettings): void;
  configureHttp(id: number, settings: NativeHttpSettings): void;
  /** A number is a bound socket's descriptor, which is duplicated. */
  listen(id: number, on: NativeAddress | number, settings: Settings): BoundAddress;
  /** Takes one waiting client into the shared state. Returns its IPv6 address, or ''. */
  acceptNext(id: number): string | undefined;
  /**
   * Stops listening, and cuts off each connection whose peer takes nothing for `patienceMs`.
   * `Finished` follows the last connection.
   */
  finish(id: number, patienceMs: number, closesAll: boolean): void;
  /** Open connections live on. */
  stopListening(id: number): void;
  /** The same, and forgets the endpoint. */
  releaseEndpoint(id: number): void;
  endpointInfo(id: number): Activity & { cutOffConnections: number };
  /** Both return a channel, whose first event is `Connected` or `Closed`. */
  connect(id: number, remote: NativeAddress, local?: NativeAddress): number;
  adopt(id: number, fd: number): number;
  /** Treats a duplicate of `fd` as an accepted connection. */
  accept(id: number, fd: number): void;

  /** Sends what the channel has written. Returns whether the kernel has all of it. */
  send(channel: number): boolean;
  /** Sends or copies a first part of `bytes`, from `offset` on. `Room` follows a short count. */
  sendSome(channel: number, bytes: Uint8Array, offset: number): number;
  localAddress(channel: number): BoundAddress;
  bufferedBytes(channel: number): number;
  /** Sends a range of a duplicate of `fd`. If it cannot, the connection fails. */
  writeFile(channel: number, fd: number, offset: number, length: number): void;
  setOption(channel: number, option: SocketOption, value: number): void;
  /** The socket's descriptor, or a duplicate that is the caller's to close. */
  descriptor(channel: number, duplicate: boolean): number;
  httpTraffic(channel: number): HttpTraffic;
  /** Makes an HTTP connection a byte stream. Returns the input that the engine has not parsed. */
  leaveEngine(channel: number): Buffer;
}

export interface ZcrxRequest {
  /** Empty selects the default interface. */
  interfaceName: string;
  rxQueue: number | null;
  rxBufferSize: number;
  activeRegistration: boolean;
}

export interface Binding {
  NativeLoop: new (port: NativePort, settings: NativeSettings) => NativeLoop;
  NativeFiles: new (loop: NativeLoop, settings: NativeSettings) => NativeFiles;
  /** Both return JSON. */
  capabilities(disabledFeatures: string): string;
  zcrxProbe(request: ZcrxRequest, disabledFeatures: string): string;
}
