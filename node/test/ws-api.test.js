'use strict';
// The server API of the ws package, with real clients.

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { once } = require('node:events');
const { Duplex, PassThrough, Readable } = require('node:stream');
const { buffer } = require('node:stream/consumers');
const { test } = require('node:test');

const ours = require('ferrings/ws');
const control = require('ws');
const { BACKEND, HOST, KiB, MiB, pattern, scaled, sleep, until } = require('./support/traffic');
const {
  echo,
  frame,
  listOf,
  onOurs,
  onOursAndWs,
  RawPeer,
  request,
} = require('./support/websocket');

const arrived = (client, count) => until(() => client.received.length >= count);

onOursAndWs('a socket', (start, { api, isOurs }) => {
  test('sends every type of data, in order, and calls back', async (t) => {
    const { client, ws } = await (await start(t)).pair();
    const bytes = Uint8Array.of(1, 2, 3, 4, 5, 6);
    const cases = [
      ['é', 'é'],
      [0, '0'],
      [undefined, Buffer.of()],
      [new Blob(['blob']), Buffer.from('blob')],
      [bytes.buffer, Buffer.from(bytes)],
      [new Uint16Array(bytes.buffer, 2, 1), Buffer.of(3, 4)],
      [new DataView(bytes.buffer, 4), Buffer.of(5, 6)],
      [[7, 8], Buffer.of(7, 8)],
      ['€'.repeat(20_000), '€'.repeat(20_000)],
      ['a', Buffer.from('a'), { binary: true }],
      [Buffer.from('b'), 'b', { binary: false }],
    ];
    const called = [];
    for (const [index, [data, , options = {}]] of cases.entries()) {
      ws.send(data, options, (error) => called.push(error ?? index));
    }
    assert.throws(() => ws.send({}), TypeError);
    assert.deepEqual(called, []);
    await until(() => called.length === cases.length && client.received.length === cases.length);
    assert.deepEqual(called, [...cases.keys()]);
    assert.deepEqual(
      client.received,
      cases.map(([, expected]) => expected),
    );
    assert.equal(ws.bufferedAmount, 0);
  });

  test('sends fragments, pings and pongs', async (t) => {
    const peer = await (await start(t, { autoPong: false })).raw();
    const { ws } = peer;
    peer.send(frame('ping', 'in'), frame('pong', 'too'));
    assert.equal(`${await Promise.all([once(ws, 'ping'), once(ws, 'pong')])}`, 'in,too');
    ws.send('a', { fin: false });
    ws.ping(7);
    ws.send(Buffer.from('b'));
    await new Promise((resolve) => ws.pong(resolve));
    assert.throws(() => ws.ping('é'.repeat(63)), RangeError);
    await peer.expect('text', 'a', { fin: false });
    await peer.expect('ping', '7');
    await peer.expect('continuation', 'b');
    await peer.expect('pong');
  });

  test('compresses both ways with a real client', async (t) => {
    for (const perMessageDeflate of [true, { serverNoContextTakeover: true, threshold: 0 }]) {
      const { client, ws } = await (await start(t, { perMessageDeflate }, echo)).pair();
      const messages = ['', 'again '.repeat(50_000), pattern(0, 100 * KiB), '', 'again'];
      for (const part of ['in ', '', 'parts']) ws.send(part, { fin: false });
      ws.send('');
      for (const message of messages) client.send(message);
      await arrived(client, messages.length + 1);
      assert.deepEqual(client.received, ['in parts', ...messages]);
      for (const count of [ws._socket.bytesRead, ws._socket.bytesWritten]) {
        assert.ok(count > 100 * KiB && count < 110 * KiB, `${count}`);
      }
    }
  });

  test('gives binary data as binaryType says', async (t) => {
    const { client, ws } = await (await start(t)).pair();
    const receive = async (type) => {
      ws.binaryType = type;
      client.send(Buffer.of(1, 2));
      return (await once(ws, 'message'))[0];
    };
    assert.deepEqual(await receive('unknown'), Buffer.of(1, 2));
    assert.deepEqual(await receive('arraybuffer'), Uint8Array.of(1, 2).buffer);
    assert.deepEqual(await receive('fragments'), [Buffer.of(1, 2)]);
    assert.equal(await (await receive('blob')).text(), '\x01\x02');
  });

  test('has the listeners of a browser', async (t) => {
    const { client, ws } = await (await start(t)).pair();
    const seen = [];
    const note = (name) => (event) => seen.push(`${name} ${event.type} ${event.data}`);
    const [twice, removed, attribute] = ['twice', 'removed', 'attribute'].map(note);
    ws.onmessage = note('replaced');
    ws.onmessage = attribute;
    for (const each of [twice, twice, removed]) ws.addEventListener('message', each);
    ws.removeEventListener('message', removed);
    ws.addEventListener('message', { handleEvent: note('once') }, { once: true });
    assert.equal(ws.onmessage, attribute);
    client.send('a');
    client.send('b');
    client.close(4000, 'bye');
    const { code, reason, wasClean, target } = await new Promise(
      (resolve) => (ws.onclose = resolve),
    );
    assert.deepEqual([code, reason, wasClean, target === ws], [4000, 'bye', true, true]);
    assert.deepEqual(seen, [
      ...['attribute message a', 'twice message a', 'once message a'],
      ...['attribute message b', 'twice message b'],
    ]);
  });

  test('delivers all that was sent before close(), to a peer that reads late', async (t) => {
    const peer = await (await start(t)).raw();
    const { ws } = peer;
    const sizes = [...listOf(scaled(3000), () => 1000), 12 * MiB, ...listOf(100, (n) => n * 301)];
    sizes.forEach((size, index) => ws.send(pattern(index, size)));
    assert.throws(() => ws.close(1005), TypeError);
    assert.throws(() => ws.close(1000, 'a'.repeat(124)), RangeError);
    assert.equal(ws.readyState, ws.OPEN);
    ws.close(1000, 'done');
    assert.equal(ws.readyState, api.CLOSING);
    assert.ok(ws.bufferedAmount > MiB);
    assert.match((await new Promise((resolve) => ws.send('late', resolve))).message, /not open/);
    for (const [index, size] of sizes.entries()) await peer.expect('binary', pattern(index, size));
    await peer.send(frame('close')).expectClose(1000, 'done');
    assert.deepEqual([await ws.closed, ws.readyState], [[1005, ''], ws.CLOSED]);
  });

  test("delivers all that was sent before the peer's FIN", async (t) => {
    const peer = await (await start(t, {}, echo)).raw();
    peer.ws.on('message', () => peer.ws.send(pattern(0, 8 * MiB)));
    peer.send(frame('text', 'last')).socket.end();
    await until(() => peer.ws.readyState !== peer.ws.OPEN);
    await peer.expect('text', 'last');
    await peer.expect('binary', pattern(0, 8 * MiB));
    await peer.expectEnd();
    assert.deepEqual(await peer.ws.closed, [1006, '']);
  });

  test('gives up on a close after closeTimeout', async (t) => {
    const peer = await (await start(t, { closeTimeout: 20 })).raw();
    peer.ws.close();
    await peer.expectClose();
    assert.deepEqual(await peer.ws.closed, [1006, '']);
  });

  test('terminate() sends what the kernel takes', async (t) => {
    const peer = await (await start(t)).raw();
    for (let count = 0; count < 100; count++) peer.ws.send(pattern(count, KiB));
    peer.ws.terminate();
    for (let count = 0; count < 100; count++) await peer.expect('binary', pattern(count, KiB));
    await peer.expectEnd();
    assert.deepEqual(await peer.ws.closed, [1006, '']);
  });

  test('fails the callback of a send that a reset cuts off', async (t) => {
    const peer = await (await start(t)).raw();
    peer.ws.send(Buffer.alloc(16 * MiB));
    const outcome = new Promise((resolve) => peer.ws.send('behind', resolve));
    peer.socket.destroy();
    assert.ok((await outcome) instanceof Error);
    assert.deepEqual([await peer.ws.closed, peer.ws.error], [[1006, ''], undefined]);
  });

  test("runs a callback in its sender's context", async (t) => {
    const { ws } = await (await start(t)).pair();
    const storage = new AsyncLocalStorage();
    const send = () => new Promise((resolve) => ws.send('a', () => resolve(storage.getStore())));
    assert.equal(await storage.run('mine', send), 'mine');
  });

  test('pause() holds messages, from the very first, and stalls the peer', async (t) => {
    const { wss, dial } = await start(t, {}, (ws) => ws.pause());
    const peer = dial().send(request(), frame('text', 'early'));
    const [ws] = await once(wss, 'connection');
    const sizes = [];
    ws.on('message', (data) => sizes.push(data.length));
    const large = frame('binary', Buffer.alloc(MiB));
    for (let count = 0; count < 16; count++) peer.socket.write(large);
    await sleep(50);
    assert.deepEqual([sizes, ws.isPaused, peer.socket.writableLength > 0], [[], true, true]);
    ws.resume();
    await until(() => sizes.length === 17);
    assert.deepEqual(sizes, [5, ...listOf(16, () => MiB)]);
  });

  test('allowSynchronousEvents: false lets promises run between messages', async (t) => {
    const peer = await (await start(t, { allowSynchronousEvents: false })).raw();
    const seen = [];
    peer.ws.on('message', async (data) => seen.push(`${data}`) && seen.push(await 'then'));
    await peer.send(frame('text', 'a'), frame('text', 'b'), frame('close')).expectClose();
    assert.deepEqual(seen, ['a', 'then', 'b', 'then']);
  });

  test('skipUTF8Validation lets any text through', async (t) => {
    const peer = await (await start(t, { skipUTF8Validation: true }, echo)).raw();
    await peer.send(frame('text', [0xff])).expect('text', [0xff]);
  });

  test('_socket is the connection', async (t) => {
    const { client, ws } = await (await start(t)).pair();
    assert.equal(ws._socket.remotePort, client._socket.localPort);
    await once(ws._socket.setTimeout(10), 'timeout');
    ws._socket.destroy();
    assert.deepEqual(await ws.closed, [1006, '']);
  });

  test('is a stream, with createWebSocketStream()', async (t) => {
    const { client, ws } = await (await start(t)).pair();
    const [near, far] = [api.createWebSocketStream(ws), control.createWebSocketStream(client)];
    near.pipe(near);
    const parts = listOf(20, (index) => pattern(index * 50_000, 50_000));
    Readable.from(parts).pipe(far, { end: false });
    const closed = once(near.on('error', assert.fail), isOurs ? 'close' : 'end');
    const echoed = buffer(far);
    await arrived(client, parts.length);
    near.unpipe(near).resume().end();
    assert.ok((await echoed).equals(pattern(0, 1_000_000)));
    await closed;
  });
});

onOursAndWs('a server', (start, { api, scheme, clientOptions }) => {
  test('loses no byte that comes before a late handleUpgrade()', async (t) => {
    const { server, wss, dial } = await start(t, { noServer: true }, echo);
    for (const delay of [0, 1, 20]) {
      server.once('upgrade', async (req, socket, head) => {
        if (delay > 0) await sleep(delay);
        wss.handleUpgrade(req, socket, head, (ws) => wss.emit('connection', ws, req));
      });
      const messages = listOf(60, (index) => pattern(index, 3000));
      const bytes = Buffer.concat(messages.map((message) => frame('binary', message)));
      const peer = dial().send(request(), bytes.subarray(0, 1000));
      for (let at = 1000; at < bytes.length; at += 7000) {
        peer.send(bytes.subarray(at, at + 7000));
        await sleep(1);
      }
      peer.socket.end();
      await peer.head();
      for (const message of messages) await peer.expect('binary', message);
      await peer.expectEnd();
    }
  });

  test('chooses a protocol, adds headers, and makes a subclass', async (t) => {
    class Mine extends api.WebSocket {}
    const handleProtocols = (offered) => offered.has('b') && 'b';
    const { wss, raw } = await start(t, { handleProtocols, WebSocket: Mine });
    wss.on('headers', (lines, req) => lines.push(`X-Path: ${req.url}`));
    const { ws, response } = await raw({ 'Sec-WebSocket-Protocol': 'a, b' });
    assert.deepEqual(response.slice(-2), ['Sec-WebSocket-Protocol: b', 'X-Path: /']);
    assert.deepEqual([ws.protocol, ws.extensions, ws instanceof Mine], ['b', '', true]);
    assert.equal((await raw({ 'Sec-WebSocket-Protocol': 'a' })).ws.protocol, '');
    assert.equal((await (await start(t)).pair(['x', 'y'])).ws.protocol, 'x');
  });

  test('asks verifyClient', async (t) => {
    const isWelcome = ({ origin, secure }) => origin === 'good' && secure === (scheme === 'wss');
    const later = (info, done) => setImmediate(done, isWelcome(info), 403, 'No', { 'X-Why': 'a' });
    for (const [verifyClient, status, last] of [
      [isWelcome, '401 Unauthorized', 'Content-Length: 12'],
      [later, '403 Forbidden', 'X-Why: a'],
    ]) {
      const { raw, dial } = await start(t, { verifyClient });
      await raw({ Origin: 'good' });
      const head = await dial()
        .send(request({ Origin: 'bad' }))
        .head();
      assert.deepEqual([head[0], head.at(-1)], [`HTTP/1.1 ${status}`, last]);
    }
  });

  test("leaves a bad handshake to 'wsClientError'", async (t) => {
    const { wss, dial } = await start(t);
    wss.on('wsClientError', (error, socket) => socket.end(`${error.message}\r\n\r\n`));
    assert.deepEqual(
      await dial()
        .send(request({ Upgrade: 'a' }))
        .head(),
      ['Invalid Upgrade header'],
    );
  });

  test('tracks its clients, and closes after the last', async (t) => {
    const { server, wss, pair, dial } = await start(t, { noServer: true });
    server.on('upgrade', (...list) =>
      wss.handleUpgrade(...list, (ws) => wss.emit('connection', ws)),
    );
    const { client, ws } = await pair();
    assert.deepEqual([...wss.clients], [ws]);
    const closed = new Promise((resolve) => wss.close(() => resolve(wss.clients.size)));
    assert.match((await dial().send(request()).head())[0], / 503 /);
    client.close();
    assert.equal(await closed, 0);
    assert.ok((await new Promise((resolve) => wss.close(resolve))) instanceof Error);
    assert.throws(() => wss.address(), /noServer/);
  });

  test('refuses to upgrade a socket twice', async (t) => {
    const { server, wss, raw } = await start(t);
    const again = once(server, 'upgrade');
    await raw();
    const list = await again;
    assert.throws(() => wss.handleUpgrade(...list, assert.fail), /more than once/);
  });

  test("is socket.io's wsEngine", async (t) => {
    const { server, url } = await start(t, { noServer: true });
    const io = new (require('socket.io').Server)(server, { wsEngine: api.WebSocketServer });
    io.on('connection', (socket) => socket.on('ask', (data, answer) => answer(data)));
    const client = require('socket.io-client').io(url, { ...clientOptions, reconnection: false });
    t.after(() => client.close());
    await Promise.all([once(client, 'connect'), once(client.io.engine, 'upgrade')]);
    const [socket] = io.sockets.sockets.values();
    await until(() => socket.conn.transport.socket instanceof api.WebSocket);
    assert.deepEqual(await client.emitWithAck('ask', pattern(0, 99_999)), pattern(0, 99_999));
    for (const news of ['é', 'é'.repeat(99_999)]) {
      io.emit('news', news);
      assert.deepEqual(await once(client, 'news'), [news]);
    }
  });
});

onOurs('memory', (start) => {
  test('a Buffer may be changed or freed once send() has returned', async (t) => {
    const peer = await (await start(t)).raw();
    const sizes = [100, 8 * MiB, 100];
    for (const size of sizes) {
      const bytes = new Uint8Array(pattern(0, size));
      peer.ws.send(bytes);
      structuredClone(bytes.fill(0).buffer, { transfer: [bytes.buffer] });
    }
    const reused = Buffer.alloc(100 * KiB);
    const fillings = [1, 2, 2, 3];
    for (const filling of fillings) peer.ws.send(reused.fill(filling));
    for (const size of sizes) await peer.expect('binary', pattern(0, size));
    for (const filling of fillings) await peer.expect('binary', reused.fill(filling));
  });

  test("a message never shows another connection's bytes", async (t) => {
    const kept = [];
    const { raw } = await start(t, {}, (ws) => ws.on('message', (data) => kept.push(data)));
    const peers = { 'first!': await raw(), second: await raw() };
    for (let round = 0; round < 20; round++) {
      for (const [name, peer] of Object.entries(peers)) peer.send(frame('text', name));
    }
    await until(() => kept.length === 40);
    for (const data of kept) {
      const visible = Object.keys(peers).filter((name) => Buffer.from(data.buffer).includes(name));
      assert.deepEqual(visible, [`${data}`]);
    }
  });
});

for (const [name, api] of Object.entries({ ours, control })) {
  test(`with a port, it has a server of its own (${name})`, async (t) => {
    assert.throws(() => new api.Server({ port: 0, noServer: true }), TypeError);
    assert.throws(() => new api.Server({}), TypeError);
    const wss = new api.Server({ port: 0, host: HOST });
    t.after(() => wss.close());
    await once(wss, 'listening');
    const { port } = wss.address();
    const refused = await fetch(`http://${HOST}:${port}`);
    assert.deepEqual([refused.status, await refused.text()], [426, 'Upgrade Required']);
    const [taken] = await once(new api.Server({ port, host: HOST }), 'error');
    assert.equal(taken.code, 'EADDRINUSE');

    // Node has a client of its own from version 22.
    const client = new (globalThis.WebSocket ?? control.WebSocket)(`ws://${HOST}:${port}`);
    const [[ws]] = await Promise.all([once(wss, 'connection'), once(client, 'open')]);
    if (api === ours) assert.equal(ws.info().backend, BACKEND);
    const closed = new Promise((resolve) => wss.close(resolve));
    echo(ws);
    client.send('é');
    assert.equal(
      await new Promise((resolve) => (client.onmessage = ({ data }) => resolve(data))),
      'é',
    );
    ws.close(4001);
    assert.equal(
      await new Promise((resolve) => (client.onclose = ({ code }) => resolve(code))),
      4001,
    );
    await closed;
  });

  test(`takes any Duplex (${name})`, async () => {
    const [up, down] = [new PassThrough(), new PassThrough()];
    const peer = new RawPeer(Duplex.from({ readable: down, writable: up }));
    const headers = {
      upgrade: 'websocket',
      'sec-websocket-key': 'A'.repeat(22) + '==',
      'sec-websocket-version': '13',
    };
    const socket = Duplex.from({ readable: up, writable: down });
    const head = frame('text', 'head');
    new api.Server({ noServer: true }).handleUpgrade(
      { method: 'GET', headers },
      socket,
      head,
      echo,
    );
    await peer.head();
    await peer.expect('text', 'head');
    await peer.send(frame('binary', pattern(0, 3 * MiB))).expect('binary', pattern(0, 3 * MiB));
  });
}

test('a mistake in the options, or a client, is refused with its cause', () => {
  const create = (options) => () => new ours.Server({ noServer: true, ...options });
  assert.throws(create({ maxPayload: '1 MB' }), /maxPayload must be a number/);
  assert.throws(create({ perMessageDeflate: { serverMaxWindowBits: 16 } }), /serverMaxWindowBits/);
  assert.throws(() => new ours.WebSocket('ws://localhost'), { code: 'ERR_FERRINGS_WS_NO_CLIENT' });
});
