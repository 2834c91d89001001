'use strict';
// A handler may answer first and go on reading. Node's own servers show what is expected.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const nodeHttp = require('node:http');
const nodeHttps = require('node:https');
const net = require('node:net');
const { Writable } = require('node:stream');
const { pipeline } = require('node:stream/promises');
const { describe, test } = require('node:test');
const tls = require('node:tls');

const { createHttpServer } = require('ferrings');
const http = require('ferrings/http');
const https = require('ferrings/https');
const ringNet = require('ferrings/net');
const { makeCertificates } = require('./support/certificates');
const { HOST, KiB, MiB, ignore, listen, pattern, sleep, until } = require('./support/traffic');

const { ca, server: identity } = makeCertificates();
const PIECES = 8;

function handedOver(handler) {
  const server = nodeHttp.createServer(handler);
  return ringNet.createServer((socket) => server.emit('connection', socket));
}

const SERVERS = {
  'node:http': nodeHttp.createServer,
  'node:https': (handler) => nodeHttps.createServer(identity, handler),
  'ferrings/http': http.createServer,
  'ferrings/https': (handler) => https.createServer(identity, handler),
  'node:http on ferrings/net': handedOver,
  'the engine': createHttpServer,
  'the engine with ioThread': (handler) => createHttpServer({ ioThread: true }, handler),
};

const READERS = {
  async pipe(request, chunks) {
    const write = (chunk, _encoding, done) => setTimeout(done, 2, null, chunks.push(chunk));
    await pipeline(request, new Writable({ highWaterMark: 1, write }));
  },
  async 'pause and resume'(request, chunks) {
    request.on('data', (chunk) => {
      chunks.push(chunk);
      request.pause();
      setTimeout(() => request.resume(), 2);
    });
    await once(request, 'end');
  },
  async 'a listener that starts paused'(request, chunks) {
    request.on('data', (chunk) => chunks.push(chunk)).pause();
    setTimeout(() => request.resume(), 20);
    await once(request, 'end');
  },
  async iteration(request, chunks) {
    for await (const chunk of request) await sleep(2, chunks.push(chunk));
  },
};

const NON_READERS = {
  paused: (request) => void request.pause(),
  'paused before it is listened to': (request) => void request.pause().on('data', ignore),
  'never touched': () => sleep(50),
};

function post(size, chunked) {
  const head = (field) => Buffer.from(`POST / HTTP/1.1\r\nHost: a\r\n${field}\r\n\r\n`);
  const whole = pattern(0, PIECES * size);
  if (!chunked) return Buffer.concat([head(`Content-Length: ${whole.length}`), whole]);
  const pieces = Array.from({ length: PIECES }, (_, index) => [
    Buffer.from(`${size.toString(16)}\r\n`),
    pattern(index * size, size),
    Buffer.from('\r\n'),
  ]);
  const end = Buffer.from('0\r\n\r\n');
  return Buffer.concat([head('Transfer-Encoding: chunked'), ...pieces.flat(), end]);
}

for (const [name, create] of Object.entries(SERVERS)) {
  async function connect(t, handler) {
    const address = { host: HOST, port: await listen(t, create(handler)), ca };
    const client = (name.endsWith('https') ? tls : net).connect(address).on('error', ignore);
    t.after(() => client.destroy());
    return client;
  }

  describe(name, () => {
    for (const [how, read] of Object.entries(READERS)) {
      const nodeDrops = how.endsWith('starts paused') && /^node:https?$/.test(name);
      const skip = nodeDrops && 'Node keeps that body only while its first piece is small';
      test(`a body that is read slowly by ${how} outlives its response`, { skip }, async (t) => {
        let onBody;
        const client = await connect(t, (request, response) => {
          const chunks = [];
          onBody(read(request, chunks).then(() => Buffer.concat(chunks)));
          response.end();
        });
        client.resume();
        for (const size of [100, 8 * KiB, 30 * KiB]) {
          for (const chunked of [true, false]) {
            client.write(post(size, chunked));
            const body = await new Promise((resolve) => (onBody = resolve));
            assert.equal(body.length, PIECES * size);
            assert.ok(body.equals(pattern(0, body.length)));
          }
        }
      });
    }

    for (const [how, ignoreBody] of Object.entries(NON_READERS)) {
      test(`a body that is ${how} does not hold up the next request`, async (t) => {
        const client = await connect(t, async (request, response) => {
          await ignoreBody(request);
          response.end('answered');
        });
        let replies = '';
        client.on('data', (chunk) => (replies += chunk));
        const posts = Buffer.concat([post(MiB, true), post(100 * KiB, false), post(1, false)]);
        const first = how === 'never touched' ? 100 : posts.length;
        client.write(posts.subarray(0, first));
        await sleep(10);
        client.write(posts.subarray(first));
        await until(() => replies.match(/answered/g)?.length === 3);
      });
    }
  });
}

// Node's own servers are never this far behind their sockets.
describe('the keep-alive timeout', { concurrency: true }, () => {
  for (const name of [
    'ferrings/http',
    'ferrings/https',
    'the engine',
    'the engine with ioThread',
  ]) {
    test(`spares an answered upload that ${name} is still piping`, async (t) => {
      const server = SERVERS[name](ignore);
      Object.assign(server, { keepAliveTimeout: 100, keepAliveTimeoutBuffer: 1000 });
      const address = { host: HOST, port: await listen(t, server), ca };
      const client = (name.endsWith('https') ? tls : net).connect(address).on('error', ignore);
      t.after(() => client.destroy());
      client.resume().write(post(512 * KiB, false));
      const [request, response] = await once(server, 'request');
      let length = 0;
      const write = (chunk, _encoding, done) => {
        setTimeout(done, length === 0 ? 2600 : 0);
        length += chunk.length;
      };
      pipeline(request, new Writable({ highWaterMark: 1, write })).catch(ignore);
      response.end();
      await until(() => length === PIECES * 512 * KiB);
    });
  }
});
