'use strict';
// idleTimeoutMs closes a connection whose peer is silent, and spares one whose program is behind.

const assert = require('node:assert/strict');
const net = require('node:net');
const { Writable } = require('node:stream');
const { text } = require('node:stream/consumers');
const { pipeline } = require('node:stream/promises');
const { describe, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const tls = require('node:tls');

const { createTcpServer, createTlsServer, UringTcpServer } = require('ferrings');
const { makeCertificates } = require('./support/certificates');
const {
  HOST,
  block,
  connect,
  eventOf,
  ignore,
  until,
  withEnvironment,
} = require('./support/traffic');

process.removeAllListeners('warning');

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

function idleTests(secure, { ioThread = false, backend = 'io_uring' }) {
  /** A client that has sent "one" and the server, whose listener is `read`. */
  function start(t, read) {
    let onSocket;
    const reading = new Promise((resolve) => {
      onSocket = (socket) => resolve(read(socket.on('error', ignore), () => client.end('two')));
    });
    const options = { idleTimeoutMs, ioThread, ...(secure && identity) };
    const server = (secure ? createTlsServer : createTcpServer)(options, onSocket);
    const FERRINGS_DISABLE = backend === 'node' ? 'io-uring' : '';
    const info = withEnvironment({ FERRINGS_DISABLE }, () => server.start());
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

describe('idleTimeoutMs', { concurrency: true, timeout: 120_000 }, () => {
  for (const secure of [false, true]) {
    for (const mode of [{}, { ioThread: true }, { backend: 'node' }]) {
      const name = `${secure ? 'TLS' : 'TCP'} ${JSON.stringify(mode)}`;
      describe(name, { concurrency: true }, () => idleTests(secure, mode));
    }
  }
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
