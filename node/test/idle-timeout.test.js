'use strict';
// idleTimeoutMs closes a connection whose peer is silent, and spares one whose program is behind.

const assert = require('node:assert/strict');
const net = require('node:net');
const { Writable } = require('node:stream');
const { text } = require('node:stream/consumers');
const { pipeline } = require('node:stream/promises');
const { describe, test } = require('node:test');
const tls = require('node:tls');

const { createHttpServer, createTcpServer, createTlsServer, UringTcpServer } = require('ferrings');
const http = require('ferrings/http');
const { makeCertificates } = require('./support/certificates');
const { serve } = require('./support/child');
const {
  BACKEND,
  HOST,
  block,
  connect,
  eventOf,
  ignore,
  listen,
  sleep,
  until,
} = require('./support/traffic');

const { ca, server: identity } = makeCertificates();
// Long enough that a busy machine gets the first bytes across in time.
const idleTimeoutMs = 1000;
const outlastTimeout = () => sleep(2.2 * idleTimeoutMs);

/** Each takes "one" at once and "two" later, or both later, and resolves to what it has read. */
const SLOW_READERS = {
  async 'a paused socket'(socket, sendRest) {
    socket.pause();
    sendRest();
    await outlastTimeout();
    return text(socket);
  },
  async 'a pipe to a slow writer'(socket, sendRest) {
    let all = '';
    const write = (chunk, _encoding, done) => {
      if ((all += chunk) !== 'one') return done();
      sendRest();
      outlastTimeout().then(done);
    };
    await pipeline(socket, new Writable({ highWaterMark: 1, write }));
    return all;
  },
  async 'a reader that polls'(socket, sendRest) {
    await until(() => socket.readableLength === 3 || socket.read(0));
    const first = socket.read(1);
    sendRest();
    await outlastTimeout();
    return first + (await text(socket));
  },
  async 'a slow iteration'(socket, sendRest) {
    let all = '';
    for await (const chunk of socket) {
      if ((all += chunk) === 'one') await outlastTimeout(sendRest());
    }
    return all;
  },
};

const WAITING_READERS = {
  'an iteration that waits': (socket) => text(socket).catch(ignore),
  'a read of more than has come': (socket) => socket.on('readable', () => socket.read(4)),
  'no reader': ignore,
};

function idleTests(secure, { ioThread = false, backend = BACKEND }) {
  /** A client that has sent "one" and the server, whose listener is `read`. */
  function start(t, read) {
    let onSocket;
    const reading = new Promise((resolve) => {
      onSocket = (socket) => resolve(read(socket.on('error', ignore), () => client.end('two')));
    });
    const options = { idleTimeoutMs, ioThread, backend, ...(secure && identity) };
    const server = (secure ? createTlsServer : createTcpServer)(options, onSocket);
    const info = server.start();
    assert.equal(info.backend, backend);
    const client = (secure ? tls : net).connect({ host: HOST, port: info.port, ca });
    t.after(() => server.close(() => client.destroy()));
    client.on('error', ignore).resume().write('one');
    return { server, client, reading };
  }

  for (const [name, read] of Object.entries(SLOW_READERS)) {
    test(`spares ${name}`, async (t) => {
      const { server, reading } = start(t, read);
      assert.equal(await reading, 'onetwo');
      assert.equal(server.info().idleTimeouts, 0);
    });
  }

  for (const [name, read] of Object.entries(WAITING_READERS)) {
    test(`closes under ${name}`, async (t) => {
      const { server, client } = start(t, read);
      await eventOf(client, 'close');
      assert.equal(server.info().idleTimeouts, 1);
    });
  }
}

function httpTests(createServer, ioThread) {
  /** A client that has sent "one" of a body, and the server, whose handler is `read`. */
  async function start(t, read) {
    let handler;
    const reading = new Promise((resolve) => {
      handler = (request, response) =>
        resolve(read(request.on('error', ignore), () => client.write('two'), response));
    });
    const server = createServer({ idleTimeoutMs, ioThread, keepAliveTimeout: 0 }, handler);
    const client = await connect(await listen(t, server));
    t.after(() => client.destroy());
    client.on('error', ignore).resume();
    client.write('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 6\r\n\r\none');
    return { server, client, reading };
  }

  for (const [name, read] of Object.entries(SLOW_READERS)) {
    test(`spares ${name}`, async (t) => {
      const { server, reading } = await start(t, read);
      assert.equal(await reading, 'onetwo');
      assert.equal(server.info().idleTimeouts, 0);
    });
  }

  test('spares a request that is paused after its response', async (t) => {
    const { reading } = await start(t, async (request, sendRest, response) => {
      request.on('data', ignore).once('data', () => response.end(void request.pause()));
      await outlastTimeout();
      sendRest();
      return text(request);
    });
    assert.equal(await reading, 'two');
  });

  for (const [name, read] of Object.entries(WAITING_READERS)) {
    test(`closes under ${name}`, async (t) => {
      const { server, client } = await start(t, read);
      await eventOf(client, 'close');
      assert.equal(server.info().idleTimeouts, 1);
    });
  }
}

describe('idleTimeoutMs', { concurrency: true, timeout: 120_000 }, () => {
  for (const secure of [false, true]) {
    for (const mode of [{}, { ioThread: true }, { backend: 'node' }]) {
      const name = `${secure ? 'TLS' : 'TCP'} ${JSON.stringify(mode)}`;
      describe(name, { concurrency: true }, () => idleTests(secure, mode));
    }
  }
  for (const ioThread of [false, true]) {
    const servers = { 'ferrings/http': http.createServer, 'the engine': createHttpServer };
    for (const [name, create] of Object.entries(servers)) {
      describe(`${name}, ioThread ${ioThread}`, { concurrency: true }, () =>
        httpTests(create, ioThread),
      );
    }
  }
});

/** In a child: once its client has sent a byte it is busy for longer than the timeout. */
function echoAfterWork(kind, options) {
  const server = require('ferrings')[kind](options, (socket) => {
    const work = () => process.send('busy', () => block(1.3 * options.idleTimeoutMs));
    socket.once('data', () => {
      setImmediate(work);
      socket.once('data', (chunk) => socket.end(chunk));
    });
  });
  process.send(server.start());
}

describe('a request that comes while the program is busy', { concurrency: 3 }, () => {
  for (const [kind, dial] of Object.entries({ createTcpServer: net, createTlsServer: tls })) {
    for (const mode of [{}, { ioThread: true }, { backend: 'node' }]) {
      test(`is answered: ${kind} ${JSON.stringify(mode)}`, async (t) => {
        const options = { idleTimeoutMs, backend: BACKEND, ...mode, ...(dial === tls && identity) };
        const child = serve(t, echoAfterWork, { args: [kind, options] });
        const { port, backend } = await child.next();
        assert.equal(backend, options.backend);
        const client = dial.connect({ host: HOST, port, ca });
        client.write('?');
        await child.next();
        client.write('request');
        assert.equal(await text(client), 'request');
      });
    }
  }
});

test("the engine's I/O thread does not time out a handler that is busy", async (t) => {
  const server = createHttpServer({ idleTimeoutMs, ioThread: true }, (_request, response) => {
    block(1.3 * idleTimeoutMs);
    response.end('late');
  });
  const client = await connect(await listen(t, server));
  client.write('GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n');
  assert.match(await text(client), /late$/);
});

test('an I/O thread does not time out a request that JavaScript is busy with', async (t) => {
  const server = new UringTcpServer({ idleTimeoutMs, ioThread: true });
  const { port } = server.start(({ eventType, connectionId, data }) => {
    if (eventType !== 'data') return;
    block(1.3 * idleTimeoutMs);
    server.send(connectionId, data);
  });
  t.after(() => server.stop());
  const client = await connect(port);
  client.write('late');
  assert.equal(await text(client), 'late');
  await until(() => server.info().idleTimeouts === 1);
});
