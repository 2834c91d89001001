// The servers and probes that sit directly on the addon.

export { type Capabilities, capabilities } from './capabilities';
export { UringHttpServer, UringTcpEchoServer } from './compat/native-servers';
export type { TcpEvent } from './compat/raw-connection';
export { type TcpSend, UringTcpServer } from './compat/raw-server';
export { FerringsNativeLoadError } from './load';
export type {
  EchoServerOptions,
  HttpServerOptions,
  RingOptions,
  ServerOptions,
  TcpServerOptions,
} from './options';
export type { ServerInfo } from './server-info';
export { type ZcrxCheck, type ZcrxProbe, zcrxProbe, type ZcrxProbeOptions } from './zcrx-probe';
export * as default from './native';
