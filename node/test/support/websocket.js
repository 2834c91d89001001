'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const { describe } = require('node:test');
const tls = require('node:tls');

const { createHttpServer } = require('ferrings');
const dropIn = require('ferrings/http');
const secureDropIn = require('ferrings/https');
const ours = require('ferrings/ws');
const control = require('ws');
const { makeCertificates } = require('./certificates');
const { BACKEND, HOST, ignore, listen } = require('./traffic');
const { closePayload, frame, OPCODES, request } = require('./websocket-frames');

/** A client that sends any bytes, and reads only when it is asked to. */
class RawPeer {
  #chunks;
  #held = Buffer.alloc(0);

  constructor(socket) {
    this.socket = socket.on('error', ignore);
    this.#chunks = socket.iterator({ destroyOnReturn: false });
  }

  send(...parts) {
    this.socket.write(Buffer.concat(parts.map((part) => Buffer.from(part))));
    return this;
  }

  async #hold(count) {
    const chunks = [this.#held];
    for (let size = this.#held.length; size < count; size += chunks.at(-1).length) {
      const { value } = await this.#chunks.next();
      assert.ok(value, 'the server has ended the connection');
      chunks.push(value);
    }
    if (chunks.length > 1) this.#held = Buffer.concat(chunks);
  }

  async take(count) {
    await this.#hold(count);
    const taken = this.#held.subarray(0, count);
    this.#held = this.#held.subarray(count);
    return taken;
  }

  /** The lines of a response's head. */
  async head() {
    while (!this.#held.includes('\r\n\r\n')) await this.#hold(this.#held.length + 1);
    return `${await this.take(this.#held.indexOf('\r\n\r\n') + 4)}`.trim().split('\r\n');
  }

  async frame() {
    const [first, second] = await this.take(2);
    assert.equal(second & 0x80, 0, 'a server must not mask');
    let length = second;
    if (second === 126) length = (await this.take(2)).readUInt16BE();
    if (second === 127) length = Number((await this.take(8)).readBigUInt64BE());
    assert.equal(second, length < 126 ? length : length < 65536 ? 126 : 127, 'a length is minimal');
    const type = Object.keys(OPCODES).find((name) => OPCODES[name] === (first & 15));
    return { type, fin: first >= 0x80, rsv: (first >> 4) & 7, data: await this.take(length) };
  }

  async expect(type, data = '', { fin = true, rsv = 0 } = {}) {
    const { data: got, ...head } = await this.frame();
    assert.deepEqual(head, { type, fin, rsv });
    assert.ok(got.equals(Buffer.from(data)), `got ${got.length}: ${got.toString('hex', 0, 40)}`);
  }

  /** A close frame, and then the server's FIN. */
  async expectClose(code, reason) {
    await this.expect('close', code === undefined ? '' : closePayload(code, reason));
    await this.expectEnd();
  }

  async expectEnd() {
    assert.equal(this.#held.length, 0);
    assert.equal((await this.#chunks.next()).value, undefined);
    this.socket.end();
  }
}

const plain = { scheme: 'ws', dial: (port) => net.connect({ port, host: HOST, noDelay: true }) };

const { ca, server: identity } = makeCertificates();
const secureContext = tls.createSecureContext({ ca });
const secure = {
  scheme: 'wss',
  dial: (port) => tls.connect({ port, host: HOST, secureContext }).setNoDelay(),
  clientOptions: { ca },
};

const HOSTS = {
  inline: { ...plain, api: ours, backend: BACKEND, create: () => dropIn.createServer() },
  ioThread: {
    ...plain,
    api: ours,
    backend: BACKEND,
    create: () => createHttpServer({ ioThread: true }),
  },
  TLS: {
    ...secure,
    api: ours,
    backend: BACKEND,
    create: () => secureDropIn.createServer(identity),
  },
  'on node:http': { ...plain, api: ours, backend: 'node', create: () => http.createServer() },
  'the ws package': { ...plain, api: control, create: () => http.createServer() },
};

/** It differs too little from the others to have every test. */
const NODE_TLS = {
  ...secure,
  api: ours,
  backend: 'node',
  create: () => https.createServer(identity),
};

/** A WebSocket server, and ways to reach it. They last until the test ends. */
async function startOn(host, t, options = {}, onSocket = ignore) {
  const server = host.create();
  const port = await listen(t, server);
  const wss = new host.api.WebSocketServer(options.noServer ? options : { server, ...options });
  const url = `${host.scheme}://${HOST}:${port}`;
  const sockets = [];
  wss.on('connection', (ws, req) => {
    sockets.push(ws);
    // Not once(), which an 'error' would reject.
    ws.closed = new Promise((resolve) =>
      ws.on('close', (code, text) => resolve([code, `${text}`])),
    );
    ws.on('error', (error) => (ws.error = error));
    onSocket(ws, req);
  });

  const peers = [];
  t.after(() => {
    for (const peer of peers) peer.destroy();
    for (const ws of sockets) if (host.backend) assert.equal(ws.info().backend, host.backend);
  });

  function dial() {
    const peer = new RawPeer(host.dial(port));
    peer.socket.allowHalfOpen = true;
    peers.push(peer.socket);
    return peer;
  }

  /** `peer.ws` is the server's side. One at a time. */
  async function raw(headers) {
    const accepted = once(wss, 'connection');
    const peer = dial().send(request(headers));
    peer.response = await peer.head();
    assert.equal(peer.response[0], 'HTTP/1.1 101 Switching Protocols');
    [peer.ws] = await accepted;
    return peer;
  }

  /** A client of the ws package, and the server's side. One at a time. */
  async function pair(...list) {
    const [protocols, more] = Array.isArray(list[0]) ? list : [[], ...list];
    const client = new control.WebSocket(url, protocols, { ...host.clientOptions, ...more });
    client.on('upgrade', ({ socket }) => peers.push(socket));
    client.received = [];
    client.on('message', (data, isBinary) => client.received.push(isBinary ? data : `${data}`));
    const [[ws]] = await Promise.all([once(wss, 'connection'), once(client, 'open')]);
    return { client, ws };
  }

  return { server, wss, port, url, dial, raw, pair };
}

function suitesOn(names, title, body) {
  for (const name of names) {
    const host = HOSTS[name];
    describe(`${title} (${name})`, { timeout: 120_000, concurrency: true }, () =>
      body((...list) => startOn(host, ...list), { ...host, isOurs: host.api === ours }),
    );
  }
}

/** The run on the ws package shows that what the tests expect is its behaviour. */
const onOursAndWs = (title, body) => suitesOn(Object.keys(HOSTS), title, body);
const onOurs = (title, body) => suitesOn(Object.keys(HOSTS).slice(0, -1), title, body);

const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));
const echo = (ws) => ws.on('message', (data, binary) => ws.send(data, { binary }));

module.exports = {
  ...{ closePayload, echo, frame, listOf, RawPeer, request },
  ...{ HOSTS, NODE_TLS, onOurs, onOursAndWs, startOn },
};
