'use strict';
// UringTcpServer, UringTcpEchoServer and UringHttpServer, and the options that all servers share.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');

const {
  UringHttpServer,
  UringTcpEchoServer,
  UringTcpServer,
  capabilities,
} = require('ferrings/native');
const traffic = require('./support/traffic');

const { HOST, KiB, MiB, assertEcho, connect, eventOf, pattern, receiveAll, sleep, times, until } =
  traffic;
const { BACKEND, ON_RING } = traffic;
const host = capabilities();

function started(t, server, ...list) {
  t.after(() => server.stop());
  const info = server.start(...list);
  assert.equal(info.backend, BACKEND);
  return info.port;
}

function rawTests(ioThread) {
  /** `handlers` has a function for each event type of interest. All events are recorded. */
  function serve(t, options, handlers = {}) {
    const server = new UringTcpServer({ ...options, ioThread });
    const events = [];
    const port = started(t, server, (event) => {
      if (event.eventType !== 'data' || !handlers.data) events.push(event);
      handlers[event.eventType]?.(server, event.connectionId, event.data);
    });
    return { server, port, events, types: () => events.map(({ eventType }) => eventType) };
  }
  const echoes = { data: (server, id, data) => assert.ok(server.send(id, data)) };

  test('reports connect, data and close, with ids from 1', async (t) => {
    const { port, events, server } = serve(t, {});
    const client = await connect(port);
    const { localPort } = client;
    client.write('hi');
    await until(() => events.length === 2);
    const reply = Buffer.from('bye');
    assert.equal(server.sendAndClose(1, reply), true);
    reply.fill(0);
    assert.equal(await text(client), 'bye');
    await until(() => events.length === 3);
    const remote = { remoteAddress: HOST, remoteFamily: 'IPv4', remotePort: localPort };
    assert.deepEqual(events, [
      { eventType: 'connect', connectionId: 1, ...remote, remoteAddr: `${HOST}:${localPort}` },
      { eventType: 'data', connectionId: 1, data: Buffer.from('hi') },
      { eventType: 'close', connectionId: 1 },
    ]);
    assert.equal(server.send(1, reply), true, 'an unknown id is no error');
  });

  test('a plain echo is never refused, however small its queues', async (t) => {
    for (const options of [{}, { sendQueueCapacity: 2, eventQueueCapacity: 1, bufferCount: 8 }]) {
      const { port, server } = serve(t, options, echoes);
      await times(4, (index) => assertEcho(port, 4 * MiB, index));
      const { sendQueueDrops, eventQueueDrops, bytesSent } = server.info();
      assert.deepEqual([sendQueueDrops, eventQueueDrops, bytesSent], [0, 0, 16 * MiB]);
    }
  });

  test('past sendQueueCapacity a send takes nothing, and drain follows', async (t) => {
    const [size, count] = [20 * KiB, 200];
    let next = 0;
    let refusals = 0;
    const pump = (server, id) => {
      for (; next < count; next++) {
        if (!server.send(id, pattern(next * size, size))) return refusals++;
      }
      return server.closeConnection(id);
    };
    const { port, server } = serve(t, { sendQueueCapacity: 4 }, { connect: pump, drain: pump });
    assert.equal(await receiveAll(await connect(port)), size * count);
    assert.ok(refusals > 0);
    assert.equal(server.info().sendQueueDrops, refusals);
  });

  test('an echo takes in little from a peer that does not read', async (t) => {
    const { port, server } = serve(t, {}, echoes);
    const client = await connect(port, { allowHalfOpen: true });
    const sent = traffic.send(client, 48 * MiB).then(() => client.end());
    await until(() => server.info().bytesReceived > 0);
    await traffic.settled(() => server.info().bytesReceived);
    const held = server.info().bytesReceived - server.info().bytesSent;
    assert.ok(held < (ioThread ? 6 : 3) * MiB, `holds ${held} bytes`);
    assert.equal(await receiveAll(client), 48 * MiB);
    await sent;
  });

  test('reads on after a pause around a long reply', async (t) => {
    let received = 0;
    const data = (server, id, chunk) => {
      if ((received += chunk.length) !== 300_000) return;
      server.pause(id);
      server.send(id, pattern(0, 300_000));
      server.resume(id);
    };
    const { port } = serve(t, {}, { data });
    const client = await connect(port);
    t.after(() => client.destroy());
    client.write(pattern(0, 300_000));
    await once(client, 'data');
    client.write('more');
    await until(() => received === 300_004);
  });

  test('delivers batches within eventBatchSize, and sends lists in order', async (t) => {
    const server = new UringTcpServer({ eventBatchSize: 3, ioThread });
    t.after(() => server.stop());
    const sizes = new Set();
    const { port } = server.startBatch((events) => {
      sizes.add(events.length);
      const asked = events.filter(({ eventType }) => eventType === 'data');
      const replies = asked.flatMap(({ connectionId, data }) => [
        { connectionId, data },
        { connectionId, data: Buffer.from('!') },
      ]);
      assert.equal(server.sendBatchAndClose(replies), true);
    });
    const clients = await times(20, () => connect(port));
    clients.forEach((client, index) => client.write(`${index}`));
    traffic.block(50);
    await times(20, async (index) => assert.equal(await text(clients[index]), `${index}!`));
    assert.ok(
      sizes.has(3) && [...sizes].every((size) => size >= 1 && size <= 3),
      [...sizes].join(),
    );
  });

  test('sends a list of half a million entries', async (t) => {
    const entry = (_, index) => ({ connectionId: 1, data: pattern(index * 16, 16) });
    const sendAll = (server) =>
      assert.ok(server.sendBatchAndClose(Array.from({ length: 500_000 }, entry)));
    assert.equal(await receiveAll(await connect(serve(t, {}, { connect: sendAll }).port)), 8e6);
  });

  test('pause() stops data events and the sender, until resume()', async (t) => {
    let count = 0;
    const { port, server, types } = serve(
      t,
      {},
      {
        connect: (self, id) => self.pause(id),
        data: (_self, _id, data) =>
          traffic.assertPattern(data, (count += data.length) - data.length),
      },
    );
    const client = (await connect(port)).resume();
    const sent = traffic.send(client, 48 * MiB).then(() => client.end());
    await until(() => types().length === 1);
    assert.ok((await traffic.settled(() => server.info().bytesReceived)) < 8 * MiB);
    assert.equal(count, 0);
    server.resume(1);
    await sent;
    await until(() => types().includes('close'));
    assert.equal(count, 48 * MiB);
  });

  test('a late reply to a half-closed peer arrives, within the grace or with allowHalfOpen', async (t) => {
    const later = (ms) => (server, id) =>
      setTimeout(() => server.sendAndClose(id, Buffer.from('late')), ms);
    const plain = serve(t, {}, { data: later(100) });
    const halfOpen = serve(t, { allowHalfOpen: true }, { data() {}, end: later(700) });
    for (const { port } of [plain, halfOpen]) {
      assert.equal(await text((await connect(port, { allowHalfOpen: true })).end('?')), 'late');
    }
    assert.ok(!plain.types().includes('end'));
  });

  test('close names the error of a connection that failed', async (t) => {
    const { port, events } = serve(t, {});
    const client = await connect(port);
    await until(() => events.length === 1);
    client.resetAndDestroy();
    await until(() => events.length === 2);
    assert.equal(events[1].errorCode, 'ECONNRESET');
  });

  test('stop() sends what is pending, emits nothing more, and allows a restart', async (t) => {
    const { port, server, types } = serve(t, {});
    const client = await connect(port);
    await until(() => types().length === 1);
    assert.throws(() => server.start(() => {}), { code: 'InvalidArg' });
    server.send(1, pattern(0, 50 * KiB));
    assert.equal(server.stop(), undefined);
    assert.deepEqual(
      [server.info(), server.send(1, Buffer.of(1)), server.sendBatch([])],
      [null, false, false],
    );
    assert.equal(await receiveAll(client), 50 * KiB);
    assert.deepEqual(types(), ['connect']);
    assert.equal(server.start(() => {}).acceptedConnections, 0);
  });

  test('maxConnections rejects the excess, and idleTimeoutMs closes the silent', async (t) => {
    const { port, server } = serve(t, { maxConnections: 1, idleTimeoutMs: 1000 });
    const first = text(await connect(port));
    await eventOf((await connect(port)).resume(), 'close');
    await first;
    await until(() => server.info().closedConnections === 1);
    const { acceptedConnections, rejectedConnections, idleTimeouts } = server.info();
    assert.deepEqual([acceptedConnections, rejectedConnections, idleTimeouts], [1, 1, 1]);
  });

  const onRing = { skip: !ON_RING && 'these are features of io_uring' };
  test('counts bundles, zero-copy and registered sends when they are used', onRing, async (t) => {
    const after = async (options) => {
      const { port, server } = serve(t, options, echoes);
      await assertEcho(port, 64);
      await assertEcho(port, MiB);
      await until(() => server.info().activeConnections === 0);
      return server.info();
    };
    const bundled = await after({ useRecvBundle: true });
    assert.equal(bundled.recvBundleBytes, bundled.recvBundle ? MiB + 64 : 0);
    assert.equal(bundled.recvBundleBuffers > bundled.recvBundleCompletions, bundled.recvBundle);
    const zeroCopy = await after({ useZeroCopySend: true });
    assert.equal(zeroCopy.zeroCopySendRequests > 0, host.sendZc);
    assert.equal(zeroCopy.zeroCopySendNotifications, zeroCopy.zeroCopySendRequests);
    const registered = await after({ useRegisteredSendBuffer: true });
    assert.equal(registered.registeredSendRequests > 0, host.registeredSendBuffer);
    assert.equal(registered.fixedSendBufferMisses > 0, host.registeredSendBuffer);
    assert.equal(registered.zeroCopySendRequests + bundled.registeredSendRequests, 0);
  });
}

describe('UringTcpServer, inline', () => rawTests(false));
describe('UringTcpServer, threaded', () => rawTests(true));

describe('native handlers', () => {
  test('echo closes after its reply, unless keepAlive', async (t) => {
    const client = await connect(started(t, new UringTcpEchoServer()));
    client.write('once');
    assert.equal(await text(client), 'once');
    await assertEcho(started(t, new UringTcpEchoServer({ keepAlive: true })), 16 * MiB);
  });

  test('HTTP answers while JavaScript is blocked', (t) => {
    const port = started(t, new UringHttpServer({ responseBody: 'grüß' }));
    const script = `fetch('http://${HOST}:${port}').then(async (reply) =>
      console.log(reply.status, reply.headers.get('connection'), await reply.text()))`;
    assert.equal(String(execFileSync(process.execPath, ['-e', script])), '200 close grüß\n');
  });

  test('HTTP with keepAlive answers each pipelined request', async (t) => {
    const client = await connect(started(t, new UringHttpServer({ keepAlive: true })));
    const replies = await text(client.end('GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(3)));
    assert.equal(replies.match(/HTTP\/1.1 200/g).length, 3);
  });
});

describe('options', () => {
  test('info() has every field, with the defaults', (t) => {
    const raw = new UringTcpServer({ unknown: 1 });
    const port = started(t, raw, () => {});
    const info = raw.info();
    const settings = {
      ...{ host: HOST, port, backend: BACKEND, backlog: 1024, bufferCount: 512 },
      ...{ bufferSize: 2048, sendQueueCapacity: 1024, sendBufferCount: 256, sendBufferSize: 2048 },
      ...{ commandQueueCapacity: 65536, eventQueueCapacity: 65536, eventBatchSize: 64 },
      ...{ tcpNoDelay: true, leftOut: {} },
      ...(ON_RING && { queueDepth: 64, providedBufferRing: true }),
      ...(ON_RING && { multishotAccept: true, multishotRecv: true }),
    };
    assert.deepEqual(
      Object.fromEntries(Object.entries(info).filter(([, value]) => value)),
      settings,
    );
    assert.equal(Object.keys(info).filter((name) => name !== 'zcrxCopiedBytes').length, 58);

    const [echo, http] = [new UringTcpEchoServer(), new UringHttpServer()];
    for (const server of [echo, http]) started(t, server);
    assert.deepEqual([echo.info().sendBufferCount, echo.info().eventBatchSize], [256, 0]);
    assert.deepEqual([http.info().sendBufferCount, http.info().eventBatchSize], [0, 0]);
  });

  test('a bad one is named with its range, at once', () => {
    for (const [options, message] of [
      [{ port: 65536 }, /port must be an integer from 0 to 65535. Received 65536/],
      [{ bufferCount: 3 }, /bufferCount must be a power of two from 1 to 32768/],
      [{ bufferSize: 511 }, /bufferSize must be an integer from 512/],
      [{ backlog: '1' }, /backlog must be an integer from 1 to 2147483647. Received '1'/],
      [{ idleTimeoutMs: 1.5 }, /idleTimeoutMs/],
      [{ useZeroCopySend: 'yes' }, /useZeroCopySend must be true, false or 'auto'/],
      [{ eventQueueCapacity: 4, eventBatchSize: 5 }, /eventBatchSize .* eventQueueCapacity \(4\)/],
      [{ backend: 'uring' }, /backend must be 'auto', 'io_uring', 'epoll' or 'node'/],
      [{ closeTimeoutMs: 0 }, /closeTimeoutMs must be an integer from 1/],
      [{ backend: 'epoll', useZeroCopyReceive: true }, /needs io_uring/],
      [{ useRecvBundle: true, useZeroCopyReceive: true }, /exclude each other/],
    ]) {
      assert.throws(() => new UringTcpServer(options), {
        code: 'ERR_FERRINGS_INVALID_OPTION',
        message,
      });
    }
    assert.throws(() => new UringTcpServer().send(-1, Buffer.of(1)), { code: 'InvalidArg' });
    const start = () => new UringTcpEchoServer().start();
    assert.throws(() => traffic.withEnvironment({ FERRINGS_DISABLE: 'bufer-ring' }, start), {
      code: 'ERR_FERRINGS_INVALID_OPTION',
      message: /FERRINGS_DISABLE.*bufer-ring/,
    });
  });

  test("a busy port throws as Node's does, unless both ask for reusePort", (t) => {
    const port = started(t, new UringTcpEchoServer({ reusePort: true }));
    const expected = { code: 'EADDRINUSE', errno: -98, syscall: 'listen', port };
    assert.throws(() => new UringTcpEchoServer({ port }).start(), expected);
    assert.equal(started(t, new UringTcpEchoServer({ port, reusePort: true })), port);
  });

  test('socket options reach the kernel', async (t) => {
    const sizes = { socketRecvBufferSize: 20_000, socketSendBufferSize: 30_000 };
    const server = new UringTcpEchoServer({
      ...sizes,
      backlog: 77,
      tcpDeferAcceptSeconds: 30,
      keepAlive: true,
    });
    const port = started(t, server);
    const client = await connect(port);
    await sleep(100);
    assert.equal(server.info().acceptedConnections, 0, 'not before it has sent something');
    client.write('x');
    await once(client, 'data');
    const sockets = String(execFileSync('ss', ['-Htanm', `sport = :${port}`]));
    assert.match(sockets, /LISTEN +0 +77 /);
    assert.match(sockets, /ESTAB[^]*rb40000,t\d+,tb60000/);
    client.destroy();
  });
});
