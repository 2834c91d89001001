export * from './native';
export type { ListenOptions, TransportOptions } from './compat/arguments';
export { IoUringTcpConnection } from './compat/connection';
export {
  type ConnectionSend,
  createTcpServer,
  IoUringTcpTransportServer,
} from './compat/tcp-facade';
export {
  createTlsServer,
  IoUringTlsTransportServer,
  type TlsTransportOptions,
} from './compat/tls-facade';
export type { SendFileOptions } from './files/file-range';
export type { FileResponse } from './files/send-to-response';
export type { SendsFiles } from './files/send-to-socket';
export type { HttpEngineOptions } from './http-engine/limits';
export type { RouteResponse } from './http-engine/routes';
export { createHttpServer, type HttpEngineServer } from './http-engine/server';
export { Socket } from './net';
export * as default from './index';
