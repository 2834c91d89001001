// Whether a server can serve HTTP/2, and which of its clients are told so.

import { show, withCode } from '../../base/errors';
import { binding, FerringsNativeLoadError } from '../../loop/load';
import { invalidOption } from '../../loop/options';
import { passAs } from '../../net/socket-identity';
import type { TlsAcceptor } from '../../tls/acceptor';
import { nodeTls } from '../../tls/node-tls';
import { SecureStreamSocket } from './stream-socket';

function lacksNghttp2(): boolean {
  try {
    return !(binding() as { hasNghttp2?: boolean }).hasNghttp2;
  } catch (error) {
    // Node's own modules will serve, and listen() warns of that.
    if (error instanceof FerringsNativeLoadError) return false;
    throw error;
  }
}

export function checkHttp2Option(value: unknown): void {
  if (value !== undefined && typeof value !== 'boolean') {
    throw invalidOption(`The option http2 must be a boolean. Received ${show(value)}`, TypeError);
  }
  if (!value || !lacksNghttp2()) return;
  const message =
    `The option http2 needs a Node that exports nghttp2 1.52 or later, and ${process.execPath} ` +
    'does not. The builds of nodejs.org do';
  throw withCode(new Error(message), 'ERR_FERRINGS_HTTP2_UNAVAILABLE');
}

/** In ALPN's form: a name after a byte with its length. */
const H2 = Buffer.from('\x02h2');

function splitProtocols(list: Buffer): Buffer[] {
  const names: Buffer[] = [];
  for (let at = 0; at < list.length; at += list[at] + 1) {
    names.push(list.subarray(at, at + list[at] + 1));
  }
  return names;
}

/** Node's parser could not keep to an offer of h2. */
function chooseProtocols(own: Buffer, isEngine: boolean): Buffer {
  const names = splitProtocols(own);
  const others = names.filter((name) => !name.equals(H2));
  if (!isEngine) return Buffer.concat(others);
  return others.length < names.length ? own : Buffer.concat([H2, own]);
}

export function offerHttp2ByAlpn(acceptor: TlsAcceptor): void {
  passAs(SecureStreamSocket, nodeTls().TLSSocket);
  acceptor.chooseProtocols = chooseProtocols;
}
