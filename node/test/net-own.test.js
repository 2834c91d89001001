'use strict';
// What holds for ferrings/net alone. net.test.js has what it shares with node:net.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const nodeNet = require('node:net');
const { text } = require('node:stream/consumers');
const { test } = require('node:test');

const ourNet = require('ferrings/net');
const { serve } = require('./support/child');
const { makeFile } = require('./support/files');
const { closedPort, pairOf, record } = require('./support/net');
const { BACKEND, HOST, KiB, block, echo, listen, pattern, until } = require('./support/traffic');

process.env.FERRINGS_BACKEND = BACKEND; // A client has no info(), and so must not fall back.

// node:net does not survive a reconnect with a write pending.
test('connects again straight after destroy(), with a write under way', async (t) => {
  const received = [];
  const server = nodeNet.createServer(async (peer) => received.push(await text(peer)));
  const port = await listen(t, server);
  const socket = ourNet.connect(port, HOST);
  const events = record(socket, ['close']);
  await once(socket, 'connect');
  socket.write('first', () => events.push('callback'));
  socket.destroy().connect(port, HOST, () => socket.end('second'));
  await until(() => received.length === 2 && events.length === 3);
  assert.deepEqual(received.sort(), ['first', 'second']);
  assert.deepEqual(events, ['callback', 'close', 'close']);
});

test('a connect() after destroy() leaves the earlier writes their true outcome', async (t) => {
  const main = () => {
    const server = require('node:net').createServer((peer) => {
      peer.on('error', () => {}).on('end', () => process.send(peer.bytesRead));
      process.once('message', () => peer.resume().write('go'));
    });
    server.listen(0, HOST, () => process.send(server.address().port));
  };
  for (const reads of [true, false]) {
    const child = serve(t, main);
    const port = await child.next();
    const socket = ourNet.connect(port, HOST);
    await once(socket, 'connect');
    const outcomes = [];
    const write = () =>
      outcomes.push(new Promise((resolve) => socket.write(pattern(0, 8 * KiB), resolve)));
    while (socket.writableLength === 0) write();
    write();
    const reconnect = () => socket.destroy().connect(port, HOST);
    if (reads) {
      // The data and the room come in one turn, so the writes are sent and not yet confirmed.
      child.send('read');
      socket.once('data', reconnect);
      block(2000);
    } else {
      for (let more = 0; more < 2048; more++) write();
      reconnect();
    }
    const reconnected = once(socket, 'connect');
    const received = reads && child.next();
    const codes = (await Promise.all(outcomes)).map((error) => error?.code);
    assert.equal(codes.at(-1), reads ? undefined : 'ECANCELED');
    if (reads) assert.deepEqual([await received, codes.join('')], [codes.length * 8 * KiB, '']);
    await reconnected;
    await new Promise((resolve) => socket.write('new', resolve)).then(assert.ifError);
    socket.destroy();
  }
});

test('a write behind a file fails when a connect() cuts that file short', async (t) => {
  const server = nodeNet.createServer((peer) => peer.on('error', () => {}).resume());
  const port = await listen(t, server);
  const { path } = makeFile(200_000);
  fs.utimesSync(path, 1e9, 1e9);
  const socket = ourNet.connect(port, HOST);
  t.after(() => socket.destroy());
  await once(socket, 'connect');
  // The one moment at which all that the connection was given is sent, and the file is not.
  socket.onChannelSent = () => {
    delete socket.onChannelSent;
    socket.destroy().connect(port, HOST);
  };
  socket.cork();
  const file = socket.sendFile(path);
  const tail = new Promise((resolve) => socket.write('tail', resolve));
  socket.uncork();
  await assert.rejects(file, { code: 'ERR_SOCKET_CLOSED' });
  assert.ok((await tail) instanceof Error);
});

test('a file that was queued before destroy() does not reach the next peer', async (t) => {
  const received = [];
  const server = nodeNet.createServer(async (peer) => received.push(await text(peer)));
  const port = await listen(t, server);
  const socket = ourNet.connect(port, HOST);
  await once(socket, 'connect');
  const refused = assert.rejects(socket.sendFile(__filename), { code: 'ERR_SOCKET_CLOSED' });
  socket.write('old');
  socket.destroy().connect(port, HOST).end('new');
  await Promise.all([refused, until(() => received.length === 2)]);
  assert.deepEqual(received.sort(), ['', 'new']);
});

test('a write to a refused connection does not reach the next one', async (t) => {
  const server = nodeNet.createServer();
  const port = await listen(t, server);
  const socket = ourNet.connect(await closedPort(t), HOST);
  const first = new Promise((resolve) => socket.write('first', resolve));
  socket.once('error', () => socket.connect(port, HOST).end('second'));
  assert.equal(await text((await once(server, 'connection'))[0]), 'second');
  assert.equal((await first).code, 'ERR_SOCKET_CLOSED_BEFORE_CONNECTION');
});

test('ferrings/net has every export of node:net, and its clients are native', async (t) => {
  assert.deepEqual(
    Object.keys(nodeNet).filter((name) => !(name in ourNet)),
    [],
  );
  const { client, socket, server } = await pairOf(ourNet, t, { ioThread: true });
  assert.ok(!(client instanceof nodeNet.Socket) && !(socket instanceof nodeNet.Socket));
  assert.equal(socket.constructor, client.constructor);
  assert.equal(await text(echo(socket) && client.end('threaded')), 'threaded');
  await until(() => server.info().closedConnections === 1);
});
