'use strict';

// Runs in the 7.3 guest of ci/lab, on the software NIC.

const assert = require('node:assert/strict');
const { execFileSync, fork } = require('node:child_process');
const { once } = require('node:events');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const ferrings = require('ferrings');
const ringHttp = require('ferrings/http');
const ringNet = require('ferrings/net');
const { makeCertificates } = require('../support/certificates');

assert.equal(process.env.FERRINGS_LAB, '7.3', 'this runs only in a guest of ci/lab');

const MiB = 1 << 20;
const QUEUE = { interfaceName: 'zc0', rxQueue: 3 };
const STEERED = { host: '10.99.0.1', port: 5000 };
const UNSTEERED = { host: '10.99.0.1', port: 5001 };
// 512 buffers of 2 KiB make an area of 1 MiB, so that its chunks are used many times.
const ZCRX = {
  useZeroCopyReceive: true,
  zcrxInterfaceName: 'zc0',
  zcrxRxQueue: 3,
  bufferCount: 512,
};

const setUp = (...flags) => execFileSync('ferrings', ['zcrx-setup', '-i', 'zc0', ...flags]);
const blockerIds = (probe) => probe.checks.filter((c) => c.status === 'fail').map((c) => c.id);

function started(t, server, ...parameters) {
  server.start(...parameters);
  t.after(() => server.stop());
  return server;
}

const echoServer = (options) =>
  new ferrings.UringTcpEchoServer({ ...STEERED, ...ZCRX, keepAlive: true, ...options });

function assertZeroCopy(info, bytes) {
  const { backend, zeroCopyReceive, zcrxReady, zcrxRxBufferSize, zcrxCopiedBytes } = info;
  assert.deepEqual(
    { backend, zeroCopyReceive, zcrxReady, zcrxRxBufferSize, zcrxCopiedBytes },
    {
      backend: 'io_uring',
      zeroCopyReceive: true,
      zcrxReady: true,
      zcrxRxBufferSize: 4096,
      zcrxCopiedBytes: 0,
    },
  );
  assert.ok(info.zcrxPackets > 0);
  assert.equal(info.zcrxBytes, bytes ?? info.bytesReceived);
}

test('before set-up the probe and a server name the same blockers', () => {
  const probe = ferrings.zcrxProbe(QUEUE);
  const ids = ['zcrx.header-split', 'zcrx.split-threshold', 'zcrx.ntuple', 'zcrx.rss'];
  assert.deepEqual(blockerIds(probe), ids);
  assert.deepEqual([probe.ready, probe.headerDataSplit, probe.flowSteering], [false, 'off', 'off']);
  assert.throws(() => echoServer().start(), {
    code: 'ERR_FERRINGS_ZCRX_BLOCKED',
    message: `zero-copy receive: ${probe.blockers.join('\n')}`,
  });
});

describe('after set-up', () => {
  let peer;
  before(() => {
    setUp('--port', `${STEERED.port}`, '--apply');
    peer = fork(path.join(__dirname, 'peer.js'), {
      execPath: 'ip',
      execArgv: ['netns', 'exec', 'peer', process.execPath],
    });
  });
  after(() => {
    peer.disconnect();
    setUp('--revert');
  });

  async function fromPeer(job, options) {
    peer.send({ job, ...STEERED, ...options });
    const [{ result, error }] = await once(peer, 'message');
    assert.equal(error, undefined);
    return result;
  }

  test('an active probe is ready, and a server can start at once', async (t) => {
    const probe = ferrings.zcrxProbe({ ...QUEUE, activeRegistration: true });
    assert.deepEqual(probe.blockers, []);
    assert.match(probe.activeRegistrationResult, /^registered on queue 3/);
    assert.deepEqual([probe.ready, probe.headerDataSplit, probe.flowSteering], [true, 'on', 'on']);
    started(t, echoServer());
    assert.deepEqual(blockerIds(ferrings.zcrxProbe(QUEUE)), ['zcrx.queue-owner']);
  });

  test('by default a server takes the queue that is set up, with a large area', async (t) => {
    const options = { ...STEERED, useZeroCopyReceive: true, keepAlive: true };
    const server = started(t, new ferrings.UringTcpEchoServer(options));
    assert.equal(await fromPeer('echo', { bytes: MiB }), MiB);
    assertZeroCopy(server.info(), MiB);
    assert.ok(server.info().zcrxAreaBytes > 64 * MiB);
    assert.equal(ferrings.zcrxProbe().rxQueue, 3);
  });

  test('native echo returns 64 MiB', async (t) => {
    const server = started(t, echoServer());
    assert.equal(await fromPeer('echo', { bytes: 64 * MiB }), 64 * MiB);
    assertZeroCopy(server.info(), 64 * MiB);
  });

  test('fixed HTTP answers a run of requests', async (t) => {
    const options = { ...STEERED, ...ZCRX, responseBody: 'in place', keepAlive: true };
    const server = started(t, new ferrings.UringHttpServer(options));
    assert.deepEqual(await fromPeer('get', { requests: 100 }), Array(100).fill('200 in place'));
    assertZeroCopy(server.info());
  });

  test('the raw API returns 64 MiB from Buffers that it kept', async (t) => {
    const server = new ferrings.UringTcpServer({ ...STEERED, ...ZCRX });
    const kept = [];
    let received = 0;
    started(t, server, ({ eventType, connectionId, data }) => {
      if (eventType === 'data') {
        kept.push(data);
        received += data.length;
      }
      // Only now, when the area has been overwritten 64 times.
      if (received < 64 * MiB) return;
      while (kept.length > 0 && server.send(connectionId, kept[0])) kept.shift();
    });
    assert.equal(await fromPeer('echo', { bytes: 64 * MiB }), 64 * MiB);
    assertZeroCopy(server.info(), 64 * MiB);
  });

  test('the facade returns 64 MiB after a pause', async (t) => {
    const server = ferrings.createTcpServer({ ...STEERED, ...ZCRX });
    started(t, server);
    const echoed = fromPeer('echo', { bytes: 64 * MiB });
    const [socket] = await once(server, 'connection');
    socket.pause();
    await sleep(1000);
    assert.ok(server.info().bytesReceived < 16 * MiB, 'a paused reader makes the sender wait');
    socket.pipe(socket);
    assert.equal(await echoed, 64 * MiB);
    assertZeroCopy(server.info(), 64 * MiB);
  });

  test('the facade serves 100 connections at once', async (t) => {
    const server = ferrings.createTcpServer({ ...STEERED, ...ZCRX }, (c) => c.pipe(c));
    started(t, server);
    assert.equal(await fromPeer('echo', { bytes: 50_000, connections: 100 }), 5_000_000);
    assertZeroCopy(server.info(), 5_000_000);
  });

  test('the TLS facade decrypts what it receives', async () => {
    const { ca, server: identity } = makeCertificates();
    const server = ferrings.createTlsServer({ ...STEERED, ...ZCRX, ...identity }).listen();
    const reply = fromPeer('ask', { ca, question: 'in place?' });
    const [socket] = await once(server, 'secureConnection');
    socket.end(`${await once(socket, 'data')} yes`);
    assert.equal(await reply, 'in place? yes');
    assertZeroCopy(server.info());
    if (!socket.closed) await once(socket, 'close');
    server.close();
  });

  test('a closed node:net drop-in keeps the queue while a connection is open', async (t) => {
    const server = ringNet.createServer(ZCRX).listen(STEERED);
    await once(server, 'listening');
    const reply = fromPeer('ask');
    const [socket] = await once(server, 'connection');
    const closed = once(server.close(), 'close');
    assert.throws(() => echoServer().start(), { message: /held by an earlier server of this/ });
    socket.resume().end('last words');
    await closed;
    started(t, echoServer());
    assert.equal(await reply, 'last words');
  });

  test('a raw server restarts at once with a connection open', async (t) => {
    const server = new ferrings.UringTcpServer({ ...STEERED, ...ZCRX });
    started(t, server, ({ connectionId }) => {
      server.send(connectionId, Buffer.from('last words'));
      server.stop();
      server.start(() => {});
    });
    assert.equal(await fromPeer('ask'), 'last words');
  });

  test('a facade restarts at once with a connection open', async (t) => {
    const server = started(t, ferrings.createTcpServer({ ...STEERED, ...ZCRX }));
    server.on('connection', (socket) => {
      socket.write('last words');
      server.close().listen();
    });
    assert.equal(await fromPeer('ask'), 'last words');
  });

  test('the node:http drop-in answers', async (t) => {
    const server = ringHttp.createServer(ZCRX, (_, response) => response.end('dropped in'));
    await once(server.listen(STEERED), 'listening');
    t.after(() => once(server.close(), 'close'));
    assert.deepEqual(await fromPeer('get', { requests: 5 }), Array(5).fill('200 dropped in'));
    assertZeroCopy(server.info());
  });

  for (const [name, options] of [
    ['an unsteered flow', UNSTEERED],
    ['device-less mode', { zcrxDeviceless: true }],
  ]) {
    test(`${name} is exact, and shows as copied`, async (t) => {
      const server = started(t, echoServer(options));
      assert.equal(await fromPeer('echo', { ...options, bytes: 4 * MiB }), 4 * MiB);
      assert.ok(server.info().zcrxCopiedBytes > 3.9 * MiB);
    });
  }

  test('a server restarts 20 times', async () => {
    const server = echoServer();
    for (let round = 0; round < 20; round++) {
      server.start();
      try {
        assert.equal(await fromPeer('echo', { bytes: 20_000 }), 20_000);
        assertZeroCopy(server.info(), 20_000);
      } finally {
        server.stop();
      }
    }
  });
});
