// RFC 6455, section 4.2.

import { createHash } from 'node:crypto';
import { type IncomingMessage, type OutgoingHttpHeaders, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';

import { type Agreement, negotiateDeflate, readProtocols } from './negotiation';
import type { PerMessageDeflateOptions } from './options';

const KEY_SUFFIX = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
const SIXTEEN_BYTES_IN_BASE64 = /^[A-Za-z0-9+/]{22}==$/;
const VERSIONS = ['13', '8'];

export class Refusal {
  constructor(
    readonly status: number,
    readonly message?: string,
    readonly headers?: OutgoingHttpHeaders,
  ) {}

  /** Answers with it, and closes the socket. */
  sendOn(socket: Duplex): void {
    const body = this.message || (STATUS_CODES[this.status] ?? '');
    const fields = Object.entries({
      Connection: 'close',
      'Content-Type': 'text/html',
      'Content-Length': Buffer.byteLength(body),
      ...this.headers,
    }).flatMap(([name, values]) => [values].flat().map((value) => `${name}: ${value}\r\n`));
    socket.once('finish', () => socket.destroy());
    socket.end(
      `HTTP/1.1 ${this.status} ${STATUS_CODES[this.status]}\r\n${fields.join('')}\r\n${body}`,
    );
  }
}

/** Undefined if it does ask for a WebSocket. */
export function checkRequest({ method, headers }: IncomingMessage): Refusal | undefined {
  if (method !== 'GET') return new Refusal(405, 'Invalid HTTP method', { Allow: 'GET' });
  if (headers.upgrade?.toLowerCase() !== 'websocket') {
    return new Refusal(400, 'Invalid Upgrade header');
  }
  if (!SIXTEEN_BYTES_IN_BASE64.test(headers['sec-websocket-key'] ?? '')) {
    return new Refusal(400, 'Missing or invalid Sec-WebSocket-Key header');
  }
  if (VERSIONS.includes(headers['sec-websocket-version'] ?? '')) return undefined;
  return new Refusal(400, 'Missing or invalid Sec-WebSocket-Version header', {
    'Sec-WebSocket-Version': VERSIONS.join(', '),
  });
}

export interface Offers {
  protocols: Set<string>;
  deflate: Agreement | undefined;
}

export function readOffers(
  { headers }: IncomingMessage,
  deflate: PerMessageDeflateOptions | undefined,
): Offers | Refusal {
  const protocols = readProtocols(headers['sec-websocket-protocol']);
  if (protocols === undefined) return new Refusal(400, 'Invalid Sec-WebSocket-Protocol header');
  const extensions = headers['sec-websocket-extensions'];
  if (deflate === undefined || extensions === undefined) return { protocols, deflate: undefined };
  const outcome = negotiateDeflate(extensions, deflate);
  if (outcome === 'unacceptable') {
    return new Refusal(400, 'Invalid or unacceptable Sec-WebSocket-Extensions header');
  }
  return { protocols, deflate: outcome === 'not offered' ? undefined : outcome };
}

export function originOf({ headers }: IncomingMessage): string {
  const name = headers['sec-websocket-version'] === '8' ? 'sec-websocket-origin' : 'origin';
  return headers[name] as string;
}

/** The lines of the response. */
export function acceptance(
  { headers }: IncomingMessage,
  protocol: string,
  deflate: Agreement | undefined,
): string[] {
  const hash = createHash('sha1').update(`${headers['sec-websocket-key']}${KEY_SUFFIX}`);
  return [
    'HTTP/1.1 101 Switching Protocols',
    'Upgrade: websocket',
    'Connection: Upgrade',
    `Sec-WebSocket-Accept: ${hash.digest('base64')}`,
    ...(protocol ? [`Sec-WebSocket-Protocol: ${protocol}`] : []),
    ...(deflate ? [`Sec-WebSocket-Extensions: ${deflate.header}`] : []),
  ];
}
