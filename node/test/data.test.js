'use strict';
// The promise that no byte is lost, in every mode of the transport and on both drivers.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { describe, test } = require('node:test');

const ferrings = require('ferrings');
const traffic = require('./support/traffic');

const { KiB, MiB, assertEcho, connect, echo, eventOf, ignore, pattern, scaled, sleep, times } =
  traffic;
const host = ferrings.capabilities();

// `expect` is what info() must say, so that a mode cannot pass by running as another.
const RING_MODES = {
  default: { expect: { multishotRecv: true, providedBufferRing: !reasonAgainst('buffer-ring') } },
  bundles: { options: { useRecvBundle: true }, needs: 'recv-bundle', expect: { recvBundle: true } },
  'zero-copy': { options: { useZeroCopySend: true }, expect: { zeroCopySend: host.sendZc } },
  registered: {
    options: { useRegisteredSendBuffer: true, useZeroCopySend: 'auto' },
    expect: { registeredSendBuffer: host.registeredSendBuffer },
  },
  'classic buffers': { disable: 'buffer-ring', expect: { providedBufferRing: false } },
  'single-shot': {
    disable: 'multishot-accept,multishot-recv,socket-commands,coop-taskrun,defer-taskrun',
    expect: { multishotAccept: false, multishotRecv: false },
  },
};
const EPOLL_MODES = {
  default: { expect: { multishotRecv: false, providedBufferRing: false } },
};
const MODES = traffic.ON_RING ? RING_MODES : EPOLL_MODES;

function dataTests(serve) {
  test('echoes a long stream exactly', async (t) => {
    const { port, server } = await serve(t, {}, echo);
    const total = scaled(16 * MiB);
    await assertEcho(port, total);
    assert.equal(server.info().bytesReceived, total);
    assert.equal(server.info().bytesSent, total);
  });

  test('serves 200 clients from four buffers of 1 KiB', async (t) => {
    const { port, server } = await serve(t, { bufferCount: 4, bufferSize: KiB }, echo);
    await times(scaled(200), (index) => assertEcho(port, 32 * KiB, index * 4099));
    // Single receives may happen never to outnumber the buffers.
    assert.ok(server.info().recvBufferStarvations > 0 || !server.info().multishotRecv);
  });

  test('calls back once and in order for writes to a slow reader', async (t) => {
    const count = scaled(10_000);
    const called = [];
    const { port } = await serve(t, { socketSendBufferSize: 4 * KiB }, async (socket) => {
      const write = (index) =>
        socket.write(pattern(index * 10, 10), (error) => called.push(error ?? index));
      for (let index = 0; index < count; index++) if (!write(index)) await once(socket, 'drain');
      socket.cork();
      for (let index = count; index < count + 2000; index++) write(index);
      socket.end();
    });
    assert.equal(await traffic.receiveAll(await connect(port), 0, 1), (count + 2000) * 10);
    await traffic.until(() => called.length === count + 2000);
    assert.ok(called.every((index, position) => index === position));
  });

  test('is done with a Buffer by the time of its callback', async (t) => {
    const [rounds, size] = [scaled(16), 128 * KiB];
    const { port } = await serve(t, {}, async (socket) => {
      const buffer = Buffer.alloc(size);
      for (let round = 0; round < rounds; round++) {
        pattern(round * size, size).copy(buffer);
        await new Promise((resolve) => socket.write(buffer, resolve));
        buffer.fill(0);
      }
      socket.end();
    });
    const client = await connect(port);
    await sleep(50);
    assert.equal(await traffic.receiveAll(client), rounds * size);
  });

  test('sends only the original bytes when destroyed in the middle of a write', async (t) => {
    const buffer = Buffer.from(pattern(0, 16 * MiB));
    let calledBack;
    const { port } = await serve(t, { socketSendBufferSize: 64 * KiB }, (socket) => {
      calledBack = new Promise((resolve) => socket.write(buffer, resolve)).finally(() =>
        buffer.fill(0),
      );
      setTimeout(() => socket.destroy(), 20);
    });
    const client = (await connect(port)).on('error', ignore);
    await traffic.until(() => calledBack);
    assert.equal((await calledBack).code, 'ECANCELED');
    let count = 0;
    client.on('data', (chunk) =>
      traffic.assertPattern(chunk, (count += chunk.length) - chunk.length),
    );
    await eventOf(client, 'close');
    assert.ok(count > 0 && count < buffer.length);
  });

  test('stalls the sender while paused, and then delivers everything', async (t) => {
    const total = 48 * MiB;
    const { port, server } = await serve(t, {}, (socket) => socket.pause());
    const client = await connect(port);
    const sent = traffic.send(client, total).then(() => client.end());
    await traffic.until(() => server.info().bytesReceived > 0);
    const taken = await traffic.settled(() => server.info().bytesReceived);
    assert.ok(taken < 8 * MiB, `took in ${taken} bytes`);
    assert.ok(client.bytesWritten < total);
    assert.equal(await traffic.receiveAll(server.connections()[0]), total);
    await sent;
  });

  test('replies in full after the client has half-closed', async (t) => {
    const total = scaled(8 * MiB);
    const { port } = await serve(t, { allowHalfOpen: true }, (socket) => {
      socket.resume().on('end', () => setTimeout(() => socket.end(pattern(0, total)), 20));
    });
    const client = await connect(port, { allowHalfOpen: true });
    assert.equal(await traffic.receiveAll(client.end('request')), total);
  });

  test('ends cleanly towards a slow reader that keeps sending', async (t) => {
    const total = scaled(8 * MiB);
    const { port } = await serve(t, {}, (socket) => socket.end(pattern(0, total)));
    const client = await connect(port, { allowHalfOpen: true });
    const chatter = setInterval(() => client.write('more'), 1);
    t.after(() => (clearInterval(chatter), client.destroy()));
    assert.equal(await traffic.receiveAll(client, 0, 1), total);
  });

  test('reports a real reset as ECONNRESET', async (t) => {
    const { port, server } = await serve(t, {}, (socket) => socket.write('hello'));
    const client = await connect(port);
    await once(client, 'data');
    const failed = once(server.connections()[0], 'error');
    client.resetAndDestroy();
    const [{ code, errno, syscall }] = await failed;
    assert.deepEqual(
      { code, errno, syscall },
      { code: 'ECONNRESET', errno: -104, syscall: 'read' },
    );
  });
}

/** Why this host's plan leaves that feature out, if it does. */
function reasonAgainst(feature, options) {
  const server = ferrings.createTcpServer(options);
  const { leftOut } = server.start();
  server.close();
  return leftOut[feature];
}

for (const ioThread of [false, true]) {
  for (const [name, { options, disable = '', needs, expect }] of Object.entries(MODES)) {
    const skip = needs && reasonAgainst(needs, options);
    describe(`${name}, ${ioThread ? 'threaded' : 'inline'}`, { skip }, () => {
      dataTests(async (t, more, listener) => {
        const server = ferrings.createTcpServer({ ...options, ...more, ioThread }, listener);
        const port = await traffic.withEnvironment({ FERRINGS_DISABLE: disable }, () =>
          traffic.listen(t, server),
        );
        const info = server.info();
        assert.deepEqual(info, { ...info, ...expect });
        return { port, server };
      });
    });
  }
}
