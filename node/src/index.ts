import { type NativeSocket, Socket as NetSocket } from './net';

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
export type { SendFileOptions } from './net/file-range';
export type { FileResponse } from './http/send-to-response';
export type { SendsFiles } from './net/send-to-socket';
export type { RouteHandler, RouteRequest, RouteResponse } from './http/routes';
export { createHttpServer, type HttpEngineOptions, type HttpEngineServer } from './http/server';
export { serveStatic, type StaticHandler, type StaticOptions } from './static/serve-static';
export type Socket = NativeSocket;
export const Socket = NetSocket;
export * as default from './index';
