export * from './native';
export { IoUringTcpConnection } from './compat/connection';
export type { ListenOptions, TransportOptions } from './compat/facade';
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
export { Socket } from './net';
export * as default from './index';
