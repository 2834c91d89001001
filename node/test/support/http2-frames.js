'use strict';
// An HTTP/2 client that sends whatever frames it is given.

const assert = require('node:assert/strict');
const net = require('node:net');

const { HOST, ignore } = require('./traffic');

const PREFACE = Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n');
const numbered = (names) => Object.fromEntries(names.split(' ').map((name, at) => [name, at]));
const Type = numbered(
  'DATA HEADERS PRIORITY RST_STREAM SETTINGS PUSH_PROMISE PING GOAWAY WINDOW_UPDATE CONTINUATION',
);
const Code = numbered(
  'NO_ERROR PROTOCOL INTERNAL FLOW_CONTROL SETTINGS_TIMEOUT STREAM_CLOSED FRAME_SIZE REFUSED ' +
    'CANCEL COMPRESSION CONNECT CALM',
);
const Flag = { END_STREAM: 1, ACK: 1, END_HEADERS: 4, PADDED: 8, PRIORITY: 32 };
const Setting = { TABLE: 1, PUSH: 2, STREAMS: 3, WINDOW: 4, FRAME: 5, CONNECT: 8 };

function number(value, bytes = 4) {
  const buffer = Buffer.alloc(bytes);
  buffer.writeUIntBE(value, 0, bytes);
  return buffer;
}

function frame(type, flags, stream, ...parts) {
  const payload = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const header = [number(payload.length, 3), Buffer.of(type, flags), number(stream)];
  return Buffer.concat([...header, payload]);
}

/** RFC 7541 5.2, without Huffman coding. */
function literal(text) {
  const length = [Math.min(text.length, 127)];
  for (let rest = text.length - 127; rest >= 0; rest = rest < 128 ? -1 : rest >> 7) {
    length.push(rest < 128 ? rest : (rest & 127) | 128);
  }
  return Buffer.concat([Buffer.from(length), Buffer.from(text, 'latin1')]);
}

/** A header block, of [name, value] pairs. */
const block = (fields) =>
  Buffer.concat(fields.flatMap(([name, value]) => [Buffer.of(0), literal(name), literal(value)]));
const pseudo = (method = 'GET', path = '/') =>
  Object.entries({ ':method': method, ':scheme': 'http', ':authority': 'a', ':path': path });

const headers = (stream, fields, ends = true) =>
  frame(Type.HEADERS, Flag.END_HEADERS | Number(ends), stream, block(fields));
const request = (stream, path, ...more) => headers(stream, [...pseudo('GET', path), ...more]);
const upload = (stream, path, ...more) =>
  headers(stream, [...pseudo('POST', path), ...more], false);
const data = (stream, bytes, ends = false) => frame(Type.DATA, Number(ends), stream, bytes);
const reset = (stream) => frame(Type.RST_STREAM, 0, stream, number(Code.CANCEL));
const setting = (id, value) => frame(Type.SETTINGS, 0, 0, number(id, 2), number(value));
const windowUpdate = (stream, bytes) => frame(Type.WINDOW_UPDATE, 0, stream, number(bytes));
const ping = (text = 'pingping') => frame(Type.PING, 0, 0, text);

const STATIC_STATUSES = [200, 204, 206, 304, 400, 404, 500];

/** The first field of a block that was made without a dynamic table. */
function statusOf(payload) {
  const [first, length, ...rest] = payload.subarray(payload[0] === 0x20 ? 1 : 0);
  if (first & 0x80) return STATIC_STATUSES[first - 0x88];
  if (!(length & 0x80)) return Number(`${Buffer.from(rest.slice(0, 3))}`);
  // RFC 7541 appendix B: 0 to 2 have five bits, and the other digits six.
  const bits = rest.map((byte) => byte.toString(2).padStart(8, '0')).join('');
  const codes = bits.match(/000..|011.../g).slice(0, 3);
  return Number(codes.map((code) => parseInt(code, 2) - (code.length === 6 ? 22 : 0)).join(''));
}

class FrameClient {
  frames = [];
  #unparsed = Buffer.alloc(0);
  #onChange = ignore;

  /** Sends `opening` in place of the preface and settings, if it is given. */
  constructor(t, port, opening = [PREFACE, setting(Setting.TABLE, 0)]) {
    this.socket = net.connect({ port, host: HOST, noDelay: true }).on('error', ignore);
    this.socket.on('data', (chunk) => this.#parse(chunk)).on('close', () => this.#onChange());
    t.after(() => this.socket.destroy());
    this.send(...opening);
  }

  #parse(chunk) {
    let rest = Buffer.concat([this.#unparsed, chunk]);
    for (let end; rest.length >= 9 && rest.length >= (end = 9 + rest.readUIntBE(0, 3));) {
      const payload = rest.subarray(9, end);
      this.frames.push({ type: rest[3], flags: rest[4], stream: rest.readUInt32BE(5), payload });
      rest = rest.subarray(end);
    }
    this.#unparsed = rest;
    this.#onChange();
  }

  send(...frames) {
    this.socket.write(Buffer.concat(frames));
    return this;
  }

  of(type, stream) {
    return this.frames.filter((it) => it.type === type && (stream ?? it.stream) === it.stream);
  }

  /** Resolves to what `find` returns, once that is something. */
  async until(find) {
    while (!find()) {
      assert.ok(!this.socket.closed, `closed while waiting for ${find}`);
      await new Promise((resolve) => (this.#onChange = resolve));
    }
    return find();
  }

  async status(stream) {
    return statusOf((await this.until(() => this.of(Type.HEADERS, stream)[0])).payload);
  }

  bodySoFar(stream) {
    return Buffer.concat(this.of(Type.DATA, stream).map(({ payload }) => payload));
  }

  async body(stream) {
    await this.until(() => this.of(Type.DATA, stream).some((it) => it.flags & Flag.END_STREAM));
    return `${this.bodySoFar(stream)}`;
  }

  /** The server has read all that was sent, and its answers have come. */
  async roundTrip() {
    const before = this.of(Type.PING).length;
    await this.send(ping()).until(() => this.of(Type.PING).length > before);
  }

  goAways() {
    return this.of(Type.GOAWAY).map(({ payload }) => ({
      last: payload.readUInt32BE(0),
      code: payload.readUInt32BE(4),
      reason: `${payload.subarray(8)}`,
    }));
  }

  /** Resolves to the last GOAWAY, once the server has closed. */
  async farewell() {
    await this.until(() => this.socket.closed);
    return this.goAways().at(-1);
  }

  /** The code of a stream error, or of the connection error that RFC 9113 5.4.1 allows for it. */
  async errorOf(stream) {
    await this.until(() => this.of(Type.RST_STREAM, stream)[0] ?? this.of(Type.GOAWAY)[0]);
    return this.of(Type.RST_STREAM, stream)[0]?.payload.readUInt32BE(0) ?? this.goAways()[0].code;
  }
}

module.exports = {
  ...{ Code, Flag, FrameClient, PREFACE, Setting, Type },
  ...{ block, data, frame, headers, literal, number, ping, pseudo, request, reset, setting },
  ...{ upload, windowUpdate },
};
