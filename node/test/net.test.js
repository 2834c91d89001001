'use strict';
// Each test runs against node:net and against ferrings/net, and must come out the same.

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const diagnostics = require('node:diagnostics_channel');
const { once } = require('node:events');
const fs = require('node:fs');
const nodeNet = require('node:net');
const os = require('node:os');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const { inherits } = require('node:util');

const ourNet = require('ferrings/net');
const { serve } = require('./support/child');
const { closedPort, pairOf, record } = require('./support/net');
const traffic = require('./support/traffic');

const { BACKEND, HOST, MiB, block, echo, eventOf, ignore, listen, pattern, sleep, until } = traffic;

process.env.FERRINGS_BACKEND = BACKEND; // A client has no info(), and so must not fall back.

const hasIpv6 = Object.values(os.networkInterfaces())
  .flat()
  .some(({ address }) => address === '::1');
const needsIpv6 = { skip: !hasIpv6 && 'loopback has no IPv6 address' };
const fields = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

function serverTests(net) {
  test('listens asynchronously, on :: by default', needsIpv6, async (t) => {
    const server = net.Server();
    const events = record(server, ['listening']);
    t.after(() => server.close());
    assert.deepEqual([server.listen(0), events], [server, []]);
    await once(server, 'listening');
    assert.equal(server.address().address, '::');
    for (const [host, remoteAddress] of [
      [HOST, '::ffff:127.0.0.1'],
      ['::1', '::1'],
    ]) {
      const client = net.connect(server.address().port, host);
      const [socket] = await once(server, 'connection');
      assert.deepEqual([socket.remoteAddress, socket.remoteFamily], [remoteAddress, 'IPv6']);
      socket.destroy();
      await once(client.resume(), 'close');
    }
  });

  test('a program may keep properties of its own on a socket', async (t) => {
    const { client, socket } = await pairOf(net, t);
    const names = ['channel', 'peer', 'attach', 'onData', 'onEnd', 'onSent', 'onClosed', 'id'];
    for (const name of names) client[name] = socket[name] = 'mine';
    socket.pipe(socket);
    assert.equal(socket.remotePort, client.localPort);
    const closed = once(socket, 'close');
    await new Promise((resolve) => client.write('hello', resolve));
    assert.equal(await text(client.end()), 'hello');
    await closed;
  });

  test('ipv6Only turns IPv4 away', needsIpv6, async (t) => {
    const port = await listen(t, net.createServer(), { port: 0, host: '::', ipv6Only: true });
    await assert.rejects(once(net.connect(port, HOST), 'connect'), { code: 'ECONNREFUSED' });
  });

  test('reports a busy port as an event, and can listen elsewhere then', async (t) => {
    const port = await listen(t, net.createServer());
    const second = net.createServer().listen(port, HOST);
    const [error] = await once(second, 'error');
    assert.deepEqual(fields(error, ['message', 'code', 'errno', 'syscall', 'address', 'port']), {
      message: `listen EADDRINUSE: address already in use ${HOST}:${port}`,
      ...{ code: 'EADDRINUSE', errno: -98, syscall: 'listen', address: HOST, port },
    });
    assert.notEqual(await listen(t, second), port);
  });

  test('close() waits for open connections, which keep working', async (t) => {
    const { server, client, socket } = await pairOf(net, t);
    const { port } = server.address();
    const events = record(server.close(), ['close']);
    await assert.rejects(traffic.connect(port), { code: 'ECONNREFUSED' });
    echo(socket);
    assert.deepEqual(events, []);
    assert.equal(await text(client.end('after close')), 'after close');
    await until(() => events.length === 1);
    const error = await new Promise((resolve) => server.close(resolve));
    assert.equal(error.code, 'ERR_SERVER_NOT_RUNNING');
  });

  test('drops connections past maxConnections', async (t) => {
    const { server } = await pairOf(net, t);
    server.maxConnections = 1;
    const dropped = once(server, 'drop');
    const extra = await traffic.connect(server.address().port);
    const { localPort } = extra;
    assert.equal((await dropped)[0].remotePort, localPort);
    assert.equal(await text(extra), '');
    assert.equal(await new Promise((resolve) => server.getConnections((_, n) => resolve(n))), 1);
  });

  test('pauseOnConnect reads nothing until resumed', async (t) => {
    const { client, socket } = await pairOf(net, t, { pauseOnConnect: true });
    client.end('waiting');
    await sleep(50);
    assert.equal(socket.bytesRead, 0);
    assert.equal(await text(socket), 'waiting');
  });

  test('takes allowHalfOpen and pauseOnConnect that are set while it listens', async (t) => {
    for (const wanted of [true, false]) {
      const server = net.createServer({ allowHalfOpen: !wanted, pauseOnConnect: !wanted });
      const port = await listen(t, server);
      server.allowHalfOpen = server.pauseOnConnect = wanted;
      nodeNet.connect(port, HOST).on('error', ignore).end('sent');
      const [socket] = await once(server, 'connection');
      assert.deepEqual([socket.allowHalfOpen, socket.isPaused()], [wanted, wanted]);
      if (!wanted) await until(() => socket.bytesRead === 4);
      assert.equal(await text(socket), 'sent');
    }
  });

  test('serves Unix and abstract sockets, and removes its file', async (t) => {
    const file = path.join(os.tmpdir(), `ferrings-${process.pid}.sock`);
    for (const name of [file, `\0ferrings-${process.pid}`]) {
      const server = net.createServer(echo);
      await listen(t, server, { path: name, ...(name === file && { writableAll: true }) });
      assert.equal(server.address(), name);
      if (name === file) assert.equal(fs.statSync(file).mode & 0o222, 0o222);
      const client = net.connect(name);
      assert.equal(await traffic.receiveAll(client.end(pattern(0, MiB))), MiB);
      assert.equal(client.remoteAddress, undefined);
      server.close();
    }
    await assert.rejects(once(net.connect(file), 'connect'), { code: 'ENOENT', address: file });
  });

  test('frees its port at close, 200 times', async (t) => {
    const server = net.createServer();
    const port = await listen(t, server);
    for (let round = 0; round < 200; round++) {
      const other = nodeNet.createServer();
      server.close();
      await once(other.listen(port, HOST), 'listening');
      other.close();
      await once(server.listen(port, HOST), 'listening');
    }
  });

  test('can be sent to a child process', async (t) => {
    const server = net.createServer();
    const port = await listen(t, server);
    const child = serve(t, () => {
      process.on('message', (_, received) => {
        received.on('connection', (socket) => socket.end('child'));
        process.send('serving');
      });
    });
    child.send('server', server);
    await child.next();
    server.close();
    assert.equal(await text(await traffic.connect(port)), 'child');
  });

  test('publishes both ends to the diagnostics channels', async (t) => {
    const published = {};
    for (const side of ['server', 'client']) {
      const onMessage = ({ socket }) => (published[side] = socket);
      diagnostics.subscribe(`net.${side}.socket`, onMessage);
      t.after(() => diagnostics.unsubscribe(`net.${side}.socket`, onMessage));
    }
    const { client, socket } = await pairOf(net, t);
    assert.ok(published.server === socket && published.client === client);
  });
}

function socketTests(net) {
  const pair = (...list) => pairOf(net, ...list);

  test('goes through its states and events in order', async (t) => {
    const port = await listen(t, net.createServer(echo));
    const client = new net.Socket();
    const events = record(client, ['connect', 'ready', 'data', 'finish', 'end', 'close']);
    const state = () => [client.pending, client.connecting, client.readyState];
    client.connect(port, HOST).write('early');
    assert.deepEqual(state(), [true, true, 'opening']);
    assert.equal(client.bytesWritten, 5);
    await once(client, 'data');
    assert.deepEqual(state(), [false, false, 'open']);
    assert.deepEqual(await once(client.end(), 'close'), [false]);
    assert.deepEqual(events, ['connect', 'ready', 'data', 'finish', 'end', 'close']);
    assert.deepEqual([...state(), client.bytesRead], [true, false, 'closed', 5]);
  });

  test('knows both addresses', async (t) => {
    const { client, socket } = await pair(t, {}, { localAddress: '127.0.0.2' });
    const end = (of, side) => ['Address', 'Port', 'Family'].map((field) => of[side + field]);
    assert.deepEqual(end(socket, 'remote'), ['127.0.0.2', client.localPort, 'IPv4']);
    assert.deepEqual(end(client, 'remote'), end(socket, 'local'));
    assert.ok(socket instanceof net.Socket && client instanceof net.Socket);
  });

  test('writes in every encoding, and decodes across chunks', async (t) => {
    const { client, socket } = await pair(t);
    const received = socket.setEncoding('utf8').toArray();
    client.write('é');
    client.write('e282', 'hex');
    await until(() => socket.bytesRead === 4);
    client.setDefaultEncoding('base64').write('rA==');
    client.end(new Uint8Array([33]));
    assert.equal((await received).join(''), 'é€!');
    assert.equal(client.bytesWritten, 6);
  });

  test('runs ticks and promises between two chunks', async (t) => {
    const { client, socket } = await pair(t);
    let settled = true;
    socket.on('data', () => {
      assert.ok(settled);
      settled = false;
      Promise.resolve().then(() => (settled = true));
    });
    await once(client.end(pattern(0, 4 * MiB)).resume(), 'close');
    assert.equal(socket.bytesRead, 4 * MiB);
  });

  test('delivers what was written just before destroy()', async (t) => {
    const { client, socket } = await pair(t);
    socket.write('a');
    const write = (chunk) => new Promise((resolve) => socket.write(chunk, resolve));
    const calledBack = Promise.all([write('b'), write('c')]);
    socket.destroy();
    assert.equal(await text(client), 'abc');
    (await calledBack).forEach(assert.ifError);
  });

  test("calls a write back in its writer's context", async (t) => {
    const { socket } = await pair(t);
    const storage = new AsyncLocalStorage();
    const storeAtCallback = (store) =>
      new Promise((resolve) =>
        storage.run(store, () => socket.write('x', () => resolve(storage.getStore()))),
      );
    assert.deepEqual(await Promise.all([storeAtCallback('a'), storeAtCallback('b')]), ['a', 'b']);
  });

  test('can be subclassed with util.inherits', async (t) => {
    const subclassOf = (Base) => {
      function Subclass(...list) {
        Base.call(this, ...list);
      }
      inherits(Subclass, Base);
      return Subclass;
    };
    const port = await listen(t, new (subclassOf(net.Server))(echo));
    const client = new (subclassOf(net.Socket))().connect(port, HOST);
    assert.equal(await text(client.end('inherited')), 'inherited');
  });

  test("a subclass's _write() and push() see every chunk", async (t) => {
    const upper = (chunk) => chunk && Buffer.from(`${chunk}`.toUpperCase());
    class Loud extends net.Socket {
      _write(chunk, encoding, callback) {
        super._write(upper(chunk), 'buffer', callback);
      }
      push(chunk) {
        return super.push(upper(chunk));
      }
    }
    const server = nodeNet.createServer((peer) => peer.once('data', (got) => peer.end(`${got} b`)));
    const socket = new Loud().connect(await listen(t, server), HOST);
    server.on('connection', (peer) => peer.once('data', (got) => (server.got = `${got}`)));
    await once(socket, 'connect');
    socket.write('a');
    assert.deepEqual([`${await once(socket, 'data')}`, server.got], ['A B', 'A']);
  });

  test('looks like an ordinary stream to other code', async (t) => {
    const { server, client, socket } = await pairOf(net, t);
    assert.deepEqual([client.constructor, server.constructor], [net.Socket, net.Server]);
    assert.equal(JSON.parse(JSON.stringify(client)).connecting, false);
    client.write('x');
    await once(socket, 'data');
    assert.equal(socket.readableDidRead, true);
  });

  test("a failed write's callback runs before 'error'", async (t) => {
    const { client, socket } = await pairOf(net, t, { allowHalfOpen: true });
    client.destroy();
    await once(socket.resume(), 'end');
    const events = record(socket, ['error']);
    const write = () => socket.write('x', (error) => (error ? events.push('callback') : write()));
    write();
    await eventOf(socket, 'close');
    assert.deepEqual(events, ['callback', 'error']);
  });

  test("a program that writes until the peer's end does see that end", async (t) => {
    const { client, socket } = await pairOf(net, t, {}, { allowHalfOpen: true });
    const write = () => socket.writable && socket.write(pattern(0, 8192), write);
    write();
    client.resume().end();
    await once(socket.resume(), 'end');
    assert.ok(socket.bytesWritten > 0);
  });

  test('refuses writes once ended, destroyed or never connected', async (t) => {
    const codeOf = (socket) =>
      new Promise((resolve) => socket.on('error', ignore).write('x', ({ code }) => resolve(code)));
    const { client, socket } = await pair(t);
    assert.equal(await codeOf(client.end()), 'ERR_STREAM_WRITE_AFTER_END');
    await eventOf(socket.resume(), 'close');
    assert.equal(await codeOf(socket), 'EPIPE');
    assert.equal(await codeOf(new net.Socket()), 'ERR_SOCKET_CLOSED');
    assert.equal(await codeOf(new net.Socket().destroy()), 'ERR_STREAM_DESTROYED');
  });

  test('resetAndDestroy() reaches the peer as ECONNRESET', async (t) => {
    const { client, socket } = await pair(t);
    const closed = eventOf(client, 'close');
    socket.resetAndDestroy();
    assert.equal((await once(client, 'error'))[0].message, 'read ECONNRESET');
    assert.equal(await closed, true);
  });

  test('times out on silence without closing, and can be switched off', async (t) => {
    const { client, socket } = await pair(t);
    const events = record(client.setTimeout(20).setTimeout(0), ['timeout']);
    await new Promise((resolve) => socket.setTimeout(60, resolve));
    assert.deepEqual([events, socket.destroyed, socket.timeout], [[], false, 60]);
  });

  test('keep-alive reaches the kernel', async (t) => {
    const { client, socket } = await pair(t, { keepAlive: true, keepAliveInitialDelay: 30_000 });
    const keepAliveTimer = ({ localPort, remotePort }) => {
      const hex = (port) => port.toString(16).toUpperCase().padStart(4, '0');
      const row = new RegExp(`:${hex(localPort)} \\w+:${hex(remotePort)} \\w+ \\S+ (\\d\\d)`);
      return row.exec(fs.readFileSync('/proc/net/tcp', 'utf8'))?.[1] === '02';
    };
    await until(() => keepAliveTimer(socket) && !keepAliveTimer(client));
    client.setKeepAlive(true, 30_000);
    await until(() => keepAliveTimer(client));
  });

  test('onread fills the given buffer, and can pause', async (t) => {
    const parts = [];
    const callback = (count, buffer) => parts.push(buffer.toString('utf8', 0, count)) !== 1;
    const { client, socket } = await pair(t, {}, { onread: { buffer: Buffer.alloc(4), callback } });
    socket.end('abcdefghij');
    await until(() => parts.length === 1);
    await sleep(20);
    assert.deepEqual(parts, ['abcd']);
    await once(client.resume(), 'end');
    assert.deepEqual(parts, ['abcd', 'efgh', 'ij']);
  });
}

function connectTests(net) {
  test('onread goes on after read(), stops at destroy(), and starts afresh', async (t) => {
    const port = await listen(
      t,
      nodeNet.createServer((peer) => peer.on('error', ignore).end('abcdefgh')),
    );
    const pieces = [];
    const callback = (count, buffer) => {
      pieces.push(`${buffer.toString('latin1', 0, count)}${socket.bytesRead}`);
      if (pieces.length === 1) setImmediate(() => socket.read());
      if (pieces.length === 2) socket.destroy();
      return pieces.length !== 1;
    };
    const socket = new net.Socket({ onread: { buffer: Buffer.alloc(2), callback } });
    await once(socket.connect(port, HOST), 'close');
    await once(socket.connect(port, HOST), 'close');
    assert.equal(pieces.join(' '), 'ab2 cd4 ab2 cd4 ef6 gh8');
  });

  test('reports a refusal, and connects again afterwards', async (t) => {
    const port = await closedPort(t);
    const client = net.connect(port, HOST);
    const closed = eventOf(client, 'close');
    const [error] = await once(client, 'error');
    assert.deepEqual(fields(error, ['message', 'errno', 'syscall', 'address', 'port']), {
      message: `connect ECONNREFUSED ${HOST}:${port}`,
      ...{ errno: -111, syscall: 'connect', address: HOST, port },
    });
    await closed;
    client.connect(await listen(t, net.createServer(echo)), HOST);
    assert.equal(await text(client.end('again')), 'again');
  });

  test('resolves names, and reports one that does not resolve', async (t) => {
    const port = await listen(t, net.createServer(echo));
    assert.equal(await text(net.connect({ port, family: 4 }).end('localhost')), 'localhost');
    const failure = Object.assign(new Error('no such name'), { code: 'ENOTFOUND' });
    const lookup = (_host, _options, callback) => callback(failure);
    await assert.rejects(once(net.connect({ host: 'x.test', port, lookup }), 'connect'), failure);
  });

  test('tries both families in turn', needsIpv6, async (t) => {
    const answers = [
      { address: '::1', family: 6 },
      { address: HOST, family: 4 },
    ];
    const lookup = (_host, _options, callback) => setImmediate(callback, null, answers);
    const dial = (port) => net.connect({ host: 'both.test', port, lookup, autoSelectFamily: true });
    const port = await listen(t, net.createServer(echo));
    const client = dial(port);
    await once(client, 'connect');
    assert.equal(await text(client.end('second')), 'second');
    assert.deepEqual(client.autoSelectFamilyAttemptedAddresses, [`::1:${port}`, `${HOST}:${port}`]);

    const [error] = await once(dial(await closedPort(t)), 'error');
    assert.ok(error instanceof AggregateError);
    assert.deepEqual([error.code, error.errors.length], ['ECONNREFUSED', 2]);
  });

  test('a connection that hangs times out, and an AbortSignal ends it', async (t) => {
    const neverAccepts = () => {
      const server = require('node:net').createServer();
      server.listen(0, HOST, 1, () => process.send(server.address().port, () => block()));
    };
    const port = await serve(t, neverAccepts).next();
    const fillers = await traffic.times(2, () => traffic.connect(port));
    t.after(() => fillers.forEach((filler) => filler.on('error', ignore).destroy()));
    const controller = new AbortController();
    const client = net.connect({ host: HOST, port, timeout: 50, signal: controller.signal });
    await once(client, 'timeout');
    assert.equal(client.connecting, true);
    controller.abort();
    assert.equal((await once(client, 'error'))[0].name, 'AbortError');
    const aborted = net.connect({ host: HOST, port, signal: AbortSignal.abort() });
    assert.equal((await once(aborted, 'error'))[0].name, 'AbortError');
  });

  test('keeps the context of the connect() call', async (t) => {
    const storage = new AsyncLocalStorage();
    const port = await listen(t, net.createServer(echo));
    const storeAtData = (store) =>
      new Promise((resolve) => {
        const client = storage.run(store, () => net.connect(port, HOST));
        client.end('x').on('data', () => resolve(storage.getStore()));
      });
    assert.deepEqual(await Promise.all([storeAtData('a'), storeAtData('b')]), ['a', 'b']);
  });

  test("rejects bad arguments with Node's codes", () => {
    for (const [call, code] of [
      [() => net.connect(), 'ERR_MISSING_ARGS'],
      [() => net.connect(65536), 'ERR_SOCKET_BAD_PORT'],
      [() => net.connect({ port: true }), 'ERR_INVALID_ARG_TYPE'],
      [() => net.connect({ port: 1, localAddress: 'x' }), 'ERR_INVALID_IP_ADDRESS'],
      [() => net.connect({ port: 1, lookup: 1 }), 'ERR_INVALID_ARG_TYPE'],
      [() => net.connect({ port: 1, objectMode: true }), 'ERR_INVALID_ARG_VALUE'],
      [() => new net.Socket({ fd: -1 }), 'ERR_OUT_OF_RANGE'],
      [() => new net.Socket().setTimeout(-1), 'ERR_OUT_OF_RANGE'],
      [() => new net.Socket().write(1), 'ERR_INVALID_ARG_TYPE'],
      [() => net.createServer(1), 'ERR_INVALID_ARG_TYPE'],
      [() => net.createServer().listen(-1), 'ERR_SOCKET_BAD_PORT'],
    ]) {
      assert.throws(call, { code }, String(call));
    }
  });

  const lacksBlockList = net === nodeNet && parseInt(process.versions.node) < 22;
  test(
    'honours a blockList at both ends',
    { skip: lacksBlockList && 'needs Node 22' },
    async (t) => {
      const blockList = new net.BlockList();
      blockList.addAddress(HOST);
      const port = await listen(
        t,
        net.createServer({ blockList }, () => assert.fail('let in')),
      );
      assert.equal(await text(await traffic.connect(port)), '');
      const [error] = await once(net.connect({ host: HOST, port, blockList }), 'error');
      assert.equal(error.code, 'ERR_IP_BLOCKED');
    },
  );
}

for (const [name, net] of [
  ['node:net', nodeNet],
  ['ferrings/net', ourNet],
]) {
  describe(name, () => [serverTests, socketTests, connectTests].forEach((tests) => tests(net)));
}
