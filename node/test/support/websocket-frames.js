'use strict';
// What a WebSocket client sends, made by hand so that it can be wrong.

const { randomBytes } = require('node:crypto');

const OPCODES = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 };
const KEY = 'dGhlIHNhbXBsZSBub25jZQ=='; // That of RFC 6455, section 1.3.

/** A client's frame. `length` is what it declares. */
function frame(type, data = '', { fin = true, rsv = 0, masked = true, length } = {}) {
  const payload = Buffer.from(data);
  const declared = BigInt(length ?? payload.length);
  const size = declared < 126 ? 0 : declared < 65536 ? 2 : 8;
  const wide = Buffer.alloc(8);
  wide.writeBigUInt64BE(declared);
  const first = (fin ? 0x80 : 0) | (rsv << 4) | (OPCODES[type] ?? type);
  const second = (masked ? 0x80 : 0) | { 0: Number(declared), 2: 126, 8: 127 }[size];
  const mask = randomBytes(masked ? 4 : 0);
  if (masked) for (let at = 0; at < payload.length; at++) payload[at] ^= mask[at & 3];
  return Buffer.concat([Buffer.of(first, second), wide.subarray(8 - size), mask, payload]);
}

const closePayload = (code, reason = '') =>
  Buffer.concat([Buffer.of(code >> 8, code & 255), Buffer.from(reason)]);

function request({ line = 'GET / HTTP/1.1', ...headers } = {}) {
  const fields = Object.entries({
    Host: 'localhost',
    Connection: 'Upgrade',
    Upgrade: 'websocket',
    'Sec-WebSocket-Key': KEY,
    'Sec-WebSocket-Version': '13',
    ...headers,
  }).filter(([, value]) => value !== undefined);
  return `${[line, ...fields.map((field) => field.join(': '))].join('\r\n')}\r\n\r\n`;
}

module.exports = { closePayload, frame, OPCODES, request };
