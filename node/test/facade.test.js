'use strict';
// createTcpServer beyond what a Socket does, on both drivers and on node:net.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');

const ferrings = require('ferrings');
const traffic = require('./support/traffic');

const { BACKEND, HOST, KiB, MiB, connect, eventOf, pattern, receiveAll, sleep, times, until } =
  traffic;

function facadeTests({ ioThread = false, backend = BACKEND }) {
  const create = (t, options, listener) => {
    const server = ferrings.createTcpServer({ ...options, ioThread, backend }, listener);
    t.after(() => server.close());
    return server;
  };
  const serve = (t, options, listener) => {
    const server = create(t, options, listener);
    const info = server.start();
    assert.equal(info.backend, backend);
    return { server, port: info.port };
  };
  const withClients = async (server, count) => {
    const clients = [];
    while (clients.length < count) clients.push(await connect(server.address().port));
    await until(() => server.connections().length === count);
    return clients;
  };

  test('listens synchronously, and throws when it cannot', (t) => {
    const server = create(t, {});
    const order = [];
    server.on('listening', (info) => order.push(['listening', info.backlog]));
    const returned = server.listen('0', 'localhost', '9', (info) => order.push(['cb', info.host]));
    assert.deepEqual(
      [returned, order],
      [
        server,
        [
          ['cb', HOST],
          ['listening', 9],
        ],
      ],
    );
    const { port } = server.info();
    assert.deepEqual(server.address(), { address: HOST, family: 'IPv4', port });
    assert.equal(server.fallbackReason === undefined, backend === 'io_uring');
    assert.throws(() => server.listen(), /already listening/);
    assert.throws(() => create(t, {}).listen({ port }), { code: 'EADDRINUSE' });
    assert.throws(() => create(t, {}).listen(65536), RangeError);
    assert.throws(() => create(t, { bufferCount: 3 }).listen(), /bufferCount/);
    assert.throws(() => ferrings.createTcpServer(new Map()), TypeError);
  });

  test("repeats a connection's events on the server, after the connection's own", async (t) => {
    const order = [];
    const { server, port } = serve(t, {}, (connection) => {
      assert.ok(connection instanceof ferrings.IoUringTcpConnection);
      connection.on('data', () => order.push('data')).on('close', () => order.push('close'));
    });
    server.on('data', (connection, chunk) => order.push(`${chunk}`) && connection.end());
    const closed = once(server, 'connectionClose');
    const client = await connect(port);
    const { localPort } = client;
    client.resume().write('twin');
    const [connection] = await closed;
    assert.deepEqual(order, ['data', 'twin', 'close']);
    assert.deepEqual(
      [connection.id, connection.remoteAddress, connection.remotePort],
      [1, HOST, localPort],
    );
  });

  test('a listener on the server alone gets the data', async (t) => {
    const { server, port } = serve(t, {});
    server.on('data', (connection, chunk) => connection.write(chunk));
    await traffic.assertEcho(port, MiB);
    await until(() => server.info().closedConnections === 1);
    assert.deepEqual([server.info().bytesReceived, server.info().bytesSent], [MiB, MiB]);
  });

  test('closes synchronously and in order, and still sends what was written', async (t) => {
    const { server } = serve(t, {});
    const [client] = await withClients(server, 1);
    const [connection] = server.connections();
    const order = [];
    connection.on('close', () => order.push('connection'));
    server.on('close', () => order.push('server'));
    for (let at = 0; at < 90 * KiB; at += 30 * KiB) connection.write(pattern(at, 30 * KiB));
    server.close(() => order.push('callback')).close(() => order.push('again'));
    assert.deepEqual([...order], ['connection', 'callback', 'server', 'again']);
    assert.deepEqual([server.info(), server.address(), server.connections()], [null, null, []]);
    assert.equal(await receiveAll(client), 90 * KiB);
    assert.equal(order.length, 4);
  });

  test('sends a batch whole or not at all', async (t) => {
    const { server } = serve(t, {});
    const clients = await withClients(server, 3);
    const [first, second, gone] = server.connections();
    gone.destroy();
    const lost = { connection: first, data: 'refused' };
    assert.equal(server.sendBatch([lost, { connection: gone, data: 'x' }]), false);
    assert.throws(() => server.sendBatch([{ ...lost, connectionId: 1 }]), /exactly one/);
    assert.throws(() => create(t, {}).sendBatch([lost]), /of this server/);
    const sends = [
      { connection: first, data: 'a' },
      { connectionId: second.id, data: Buffer.from('b') },
      { connectionId: first.id, data: new Uint8Array([99]) },
    ];
    assert.equal(server.sendBatchAndClose(sends), true);
    assert.deepEqual(await times(3, (index) => text(clients[index])), ['ac', 'b', '']);
  });

  test('refuses a batch for a full send queue', async (t) => {
    const { server } = serve(t, { sendQueueCapacity: 4 });
    const [client] = await withClients(server, 1);
    let sent = 0;
    while (server.sendBatch([{ connectionId: 1, data: pattern(sent, MiB) }])) sent += MiB;
    assert.equal(server.info().sendQueueDrops, 1);
    server.connections()[0].end();
    assert.equal(await receiveAll(client), sent);
  });

  test('gives unanswered data time for a reply after the FIN', async (t) => {
    const { port } = serve(t, {}, (connection) => {
      connection.on('data', () => setTimeout(() => connection.write('late'), 100));
    });
    assert.equal(await text((await connect(port, { allowHalfOpen: true })).end('?')), 'late');
  });

  test('does not cut off a reply that keeps coming after the FIN', async (t) => {
    const { port } = serve(t, {}, (socket) =>
      socket.once('data', async () => {
        await once(socket, 'end');
        for (let piece = 0; piece < 12; piece++) {
          socket.write('x');
          await sleep(60);
        }
      }),
    );
    assert.equal(await text((await connect(port)).end('request')), 'x'.repeat(12));
  });

  test('waits for the reply to a second request, when the first has had one', async (t) => {
    const { port } = serve(t, {}, (connection) => {
      connection.on(
        'data',
        (chunk) =>
          `${chunk}` === '2' &&
          connection.write('1', () => setTimeout(() => connection.write('2'), 100)),
      );
    });
    const client = await connect(port, { allowHalfOpen: true });
    client.write('1');
    await sleep(200);
    client.write('2');
    await once(client, 'readable');
    assert.equal(await text(client.end()), '12');
  });

  test('a reply after the connection has followed its peer fails with EPIPE', async (t) => {
    const { server, port } = serve(t, {}, (connection) => connection.resume());
    const closed = once(server, 'connectionClose');
    assert.equal(await text((await connect(port)).end('?')), '');
    const [connection] = await closed;
    for (const method of ['write', 'end']) {
      const error = await new Promise((resolve) => connection[method]('late', resolve));
      assert.equal(error.code, 'EPIPE');
    }
    const warned = once(process, 'warning');
    connection.end('unheard');
    assert.equal((await warned)[0].code, 'EPIPE');
  });

  test('such a reply does not cut short what is still being sent', async (t) => {
    const { server, port } = serve(t, { socketSendBufferSize: 4 * KiB });
    const client = await connect(port, { allowHalfOpen: true });
    await until(() => server.connections().length === 1);
    const [connection] = server.connections();
    let sent = 0;
    for (; connection.writableLength === 0; sent += KiB) connection.write(pattern(sent, KiB));
    client.end();
    await until(() => connection.writableEnded);
    const error = await new Promise((resolve) => connection.end('late', resolve));
    assert.deepEqual([error.code, await receiveAll(client)], ['EPIPE', sent]);
  });

  test('lists and finds its connections as they come and go', async (t) => {
    const { server } = serve(t, {});
    const clients = await withClients(server, 4);
    const ids = () => server.connections().map(({ id }) => id);
    await once(server.connections()[0].destroy(), 'close');
    assert.deepEqual(ids(), [2, 3, 4]);
    server.sendBatchAndClose([{ connectionId: 4, data: 'four' }]);
    assert.equal(await text(clients[3]), 'four');
    const fifth = await connect(server.address().port);
    await until(() => String(ids()) === '2,3,5');
    server.sendBatchAndClose([4, 5].map((id) => ({ connectionId: id, data: `${id}` })));
    assert.equal(await text(fifth), '5');
  });

  test('resolves a name at once, also where process.execPath is not Node', (t) => {
    const { execPath } = process;
    t.after(() => (process.execPath = execPath));
    process.execPath = '/bin/false';
    // The resolver needs no name server for either.
    assert.equal(create(t, {}).start({ host: '127.1' }).host, HOST);
    assert.throws(() => create(t, {}).start({ host: 'x'.repeat(300) }), { code: 'ENOTFOUND' });
  });

  test('a write after end() is refused, and does not cut the end short', async (t) => {
    const results = [];
    const { port } = serve(t, {}, (connection) => {
      connection.end(pattern(0, 16 * MiB));
      results.push(connection.write('late', ({ code }) => results.push(code)));
    });
    assert.equal(await receiveAll(await connect(port)), 16 * MiB);
    assert.deepEqual(results, [false, 'ERR_STREAM_WRITE_AFTER_END']);
  });

  test('a listener that is added to the server late gets the waiting data', async (t) => {
    const { server } = serve(t, {});
    const [client] = await withClients(server, 1);
    client.write('early');
    await until(() => server.info().bytesReceived === 5);
    assert.equal(String((await once(server, 'data'))[1]), 'early');
    client.destroy();
  });

  test('closes connections whose input nobody reads, and survives a reset', async (t) => {
    const { server, port } = serve(t, {}, (connection) => connection.id === 1 && connection.end());
    await eventOf((await connect(port)).end('unread').resume(), 'close');
    await until(() => server.connections().length === 0);
    const [client] = await withClients(server, 1);
    client.resetAndDestroy();
    await once(server, 'connectionClose');
  });

  test('close() delivers a queued file, and what is behind it', async (t) => {
    let sent;
    const { server, port } = serve(t, {}, (connection) => {
      connection.write('header');
      sent = connection.sendFile(__filename, { length: 12 });
      connection.end('trailer');
      server.close();
    });
    assert.equal(await text(await connect(port)), "header'use strict'trailer");
    assert.equal(await sent, 12);
  });

  test('close() with a file queued treats the other connections as usual', async (t) => {
    const { server } = serve(t, {});
    const [stalled, talker, last] = await withClients(server, 3);
    const [toStalled, toTalker, toLast] = server.connections();
    toStalled.write(pattern(0, 32 * MiB));
    toTalker.pause();
    talker.write(pattern(0, 8 * MiB));
    await until(() => toTalker.readableLength > 0);
    toTalker.write(pattern(0, 256 * KiB));
    const sent = toLast.sendFile(__filename, { length: 12 });
    server.close();
    toLast.on('data', () => assert.fail('data after close'));
    last.write('late');
    assert.deepEqual([await text(last), await sent], ["'use strict'", 12]);
    await sleep(1000);
    assert.equal(await receiveAll(talker), 256 * KiB);
    assert.equal(await receiveAll(stalled.end('x')), 32 * MiB);
  });

  test('applies maxConnections and idleTimeoutMs', async (t) => {
    const { server, port } = serve(t, { maxConnections: 1, idleTimeoutMs: 1000 });
    const [idle] = await withClients(server, 1);
    await Promise.all([text(await connect(port)), text(idle)]);
    await until(() => server.connections().length === 0);
    assert.deepEqual([server.info().rejectedConnections, server.info().idleTimeouts], [1, 1]);
  });
}

describe('inline', () => facadeTests({}));
describe('threaded', () => facadeTests({ ioThread: true }));
describe('on node:net', () => facadeTests({ backend: 'node' }));
