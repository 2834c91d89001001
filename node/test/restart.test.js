'use strict';
// Closing a server whose listening socket outlives it must cost no client its request.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const nodeNet = require('node:net');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');

const { createHttpServer } = require('ferrings');
const http = require('ferrings/http');
const net = require('ferrings/net');
const { HOST, block, connect, eventOf, ignore, listen } = require('./support/traffic');

const CLIENTS = 20;
const REQUEST = 'GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n';

const peerOf = (socket) => `${socket.remoteFamily} ${socket.remoteAddress} ${socket.remotePort}`;
const answer = (request, response) => response.end(peerOf(request.socket));
const servers = {
  'ferrings/net': (options) =>
    net.createServer(options, (socket) => socket.once('data', () => socket.end(peerOf(socket)))),
  'ferrings/http': (options) => http.createServer(options, answer),
  createHttpServer: (options) => createHttpServer(options, answer),
};

/** Listens as a worker of node:cluster does, on a socket that it was given. */
const listenShared = (t, server) => listen(t, server, nodeNet._createServerHandle(HOST, 0, 4));

/** Resolves to clients that the ring has accepted while JavaScript was busy. */
async function unseenClients(port) {
  await text((await connect(port)).end(REQUEST)); // So the ring is accepting.
  const clients = Array.from({ length: CLIENTS }, () => nodeNet.connect(port, HOST));
  await new Promise((resolve) => process.nextTick(resolve));
  block(200);
  return clients;
}

for (const ioThread of [false, true]) {
  describe(ioThread ? 'threaded' : 'inline', () => {
    for (const [name, create] of Object.entries(servers)) {
      test(`${name} serves what its ring accepted before close()`, async (t) => {
        const server = create({ ioThread });
        const clients = await unseenClients(await listenShared(t, server));
        const seen = [];
        server.on('connection', (socket) => seen.push(socket.remotePort));
        const closed = once(server.close(), 'close');
        assert.equal(seen.length, CLIENTS);
        await Promise.all(
          clients.map(async (client) => {
            const peer = `IPv4 ${HOST} ${client.localPort}`;
            client.write(REQUEST);
            assert.equal((await text(client)).slice(-peer.length), peer);
          }),
        );
        await closed;
        assert.equal(seen.length, CLIENTS);
      });
    }

    for (const name of ['ferrings/http', 'createHttpServer']) {
      test(`${name} ends those too in closeAllConnections()`, async (t) => {
        const server = servers[name]({ ioThread });
        const clients = await unseenClients(await listenShared(t, server));
        const closed = once(server.close(), 'close');
        server.closeAllConnections();
        const ends = clients.map((client) => eventOf(client.on('error', ignore).resume(), 'close'));
        await Promise.all([closed, ...ends]);
        assert.equal(server._connections, 0);
      });
    }

    test("close() from a 'connection' listener loses none of the others", async (t) => {
      const server = servers['ferrings/net']({ ioThread });
      const clients = await unseenClients(await listenShared(t, server));
      server.on('connection', () => server.close());
      const replies = await Promise.all(clients.map((client) => text(client.end(REQUEST))));
      assert.equal(new Set(replies).size, CLIENTS);
      assert.ok(replies.every((reply) => reply.startsWith('IPv4')));
    });

    test("a listener's close() joins the one that is under way", async (t) => {
      const server = servers['ferrings/net']({ ioThread });
      const clients = await unseenClients(await listenShared(t, server));
      const outcomes = [];
      server.setMaxListeners(0);
      server.on('close', () => outcomes.push(server._connections));
      server.on('connection', (socket) => {
        if (outcomes.push('connection') === 1) socket.destroy();
        server.close((error) => outcomes.push(error));
      });
      const closed = once(server.close(), 'close');
      for (const client of clients) client.on('error', ignore).end(REQUEST).resume();
      await closed;
      assert.deepEqual(outcomes.slice(CLIENTS), [0, ...Array(CLIENTS).fill(undefined)]);
    });

    test('ferrings/http closes those connections once they are idle', async (t) => {
      const server = servers['ferrings/http']({ ioThread, keepAliveTimeout: 3_600_000 });
      const clients = await unseenClients(await listenShared(t, server));
      for (const client of clients) client.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
      server.close();
      for (const reply of await Promise.all(clients.map(text))) assert.match(reply, /200 OK/);
    });

    test('a server with a socket of its own announces nothing more, as in node:net', async (t) => {
      const server = servers['ferrings/net']({ ioThread });
      const clients = await unseenClients(await listen(t, server));
      server.on('connection', () => assert.fail('announced after close()')).close();
      await Promise.all(clients.map((client) => eventOf(client.on('error', ignore), 'close')));
    });
  });
}

for (const policy of ['rr', 'none']) {
  for (const name of ['ferrings/net', 'createHttpServer']) {
    test(`a rolling restart of ${name} fails no request, policy ${policy}`, () => {
      const program = path.join(__dirname, 'support', 'rolling-restart.js');
      const output = execFileSync(process.execPath, [program, name], {
        env: { ...process.env, FERRINGS_FALLBACK: '0', NODE_CLUSTER_SCHED_POLICY: policy },
        timeout: 60_000,
      });
      const { answered, failures } = JSON.parse(output);
      assert.deepEqual(failures, []);
      assert.ok(answered > 0);
    });
  }
}
