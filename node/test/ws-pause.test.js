'use strict';
// What is delivered, each way, around pause(), terminate() and a peer that leaves.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { text } = require('node:stream/consumers');
const { test } = require('node:test');
const zlib = require('node:zlib');

const { KiB, MiB, sleep, until } = require('./support/traffic');
const {
  closePayload,
  echo,
  frame,
  HOSTS,
  listOf,
  NODE_TLS,
  onOurs,
  onOursAndWs,
  request,
  startOn,
} = require('./support/websocket');

const numbers = (count) => listOf(count, String);
const framesOf = (texts) => Buffer.concat(texts.map((each) => frame('text', each)));
const GOODBYE = frame('close', closePayload(1000));

function collect(ws) {
  const seen = [];
  ws.on('message', (data) => seen.push(`${data}`));
  return seen;
}

/** The peer leaves, and the server's pings then fail. */
async function leave(peer, ws) {
  await sleep(30);
  peer.socket.destroy();
  await until(() => (ws.ping(), ws.readyState !== ws.OPEN));
}

onOursAndWs('a paused socket', (start, { api }) => {
  test('delivers what a peer sent before it left', async (t) => {
    const peer = await (await start(t, {}, (ws) => ws.pause())).raw();
    const seen = collect(peer.ws);
    await leave(peer.send(framesOf(numbers(20)), GOODBYE), peer.ws);
    assert.deepEqual([await peer.ws.closed, seen], [[1000, ''], numbers(20)]);
  });

  test('does so with what came with the handshake too', async (t) => {
    const { wss, dial } = await start(t, {}, (ws) => ws.pause());
    const bytes = framesOf(numbers(20));
    const peer = dial().send(request(), bytes.subarray(0, 31));
    const [ws] = await once(wss, 'connection');
    const seen = collect(ws);
    await leave(peer.send(bytes.subarray(31), GOODBYE), ws);
    assert.deepEqual([await ws.closed, seen], [[1000, ''], numbers(20)]);
  });

  test('does so for a stream that is behind', async (t) => {
    const peer = await (await start(t)).raw();
    const stream = api.createWebSocketStream(peer.ws, { highWaterMark: 1 });
    peer.send(framesOf(['a', 'b']));
    await until(() => peer.ws.isPaused);
    await leave(peer.send(framesOf(numbers(20)), GOODBYE), peer.ws);
    assert.deepEqual(await peer.ws.closed, [1000, '']);
    assert.equal(await text(stream), `ab${numbers(20).join('')}`);
  });

  test('delivers a gapless first part of a flood that ends in a reset', async (t) => {
    const peer = await (await start(t, {}, (ws) => ws.pause())).raw();
    const seen = collect(peer.ws);
    const texts = listOf(1000, (index) => `${index}`.padEnd(4 * KiB));
    await leave(peer.send(framesOf(texts), GOODBYE), peer.ws);
    assert.deepEqual(await peer.ws.closed, [1006, '']);
    assert.ok(seen.length > 0 && seen.length < texts.length);
    assert.deepEqual(seen, texts.slice(0, seen.length));
  });

  test('notices that a silent peer has left', async (t) => {
    const peer = await (await start(t, {}, (ws) => ws.pause())).raw();
    peer.socket.end();
    assert.deepEqual(await peer.ws.closed, [1006, '']);
  });
});

onOursAndWs('order', (start, host) => {
  test('a pong follows the replies to earlier messages', async (t) => {
    const peer = await (await start(t, {}, echo)).raw();
    peer.send(frame('text', 'a'), frame('ping', 'b'), frame('text', 'c'));
    await peer.expect('text', 'a');
    await peer.expect('pong', 'b');
    await peer.expect('text', 'c');
  });

  // A socket of Node's gives up what it holds when a write fails, to ws as to us.
  if (!host.isOurs || host.backend === 'node') return;
  for (const pauses of [false, true]) {
    test(`frames outlast a connection that dies in their handshake (paused: ${pauses})`, async (t) => {
      let seen;
      // A socket whose write has failed is not taken over, so its backend may be 'node'.
      const { server, wss, dial } = await startOn({ ...host, backend: undefined }, t, {}, (ws) => {
        seen = collect(ws);
        if (pauses) ws.pause();
        for (const greeting of numbers(3)) ws.send(greeting);
      });
      for (let count = 0; count < 10; count++) {
        const { socket } = dial().send(request(), framesOf(numbers(20)), GOODBYE);
        server.prependOnceListener('upgrade', () =>
          host.scheme === 'ws' ? socket.resetAndDestroy() : socket.destroy(),
        );
        const [ws] = await once(wss, 'connection');
        await until(() => (ws.ping(), ws.readyState !== ws.OPEN));
        assert.deepEqual([await ws.closed, seen], [[1000, ''], numbers(20)]);
      }
    });
  }
});

onOurs('input', (start) => {
  const MANY = numbers(300);

  for (const allowSynchronousEvents of [true, false]) {
    const manner = allowSynchronousEvents ? 'in batches' : 'paced';

    test(`stops at pause(), and goes on in order (${manner})`, async (t) => {
      const peer = await (await start(t, { allowSynchronousEvents })).raw();
      const { ws } = peer;
      const seen = collect(ws);
      ws.on('message', () => seen.length <= 3 && ws.pause());
      peer.send(framesOf(MANY), GOODBYE).socket.end();
      for (let count = 1; count <= 3; count++) {
        await until(() => ws.isPaused);
        await sleep(10);
        assert.deepEqual([seen.length, ws.readyState], [count, ws.OPEN]);
        ws.resume();
      }
      await peer.expectClose(1000);
      assert.deepEqual([await ws.closed, seen], [[1000, ''], MANY]);
    });

    test(`stops at terminate() (${manner})`, async (t) => {
      const { raw } = await start(t, { allowSynchronousEvents });
      for (const pausesFirst of [false, true]) {
        const peer = await raw();
        const seen = collect(peer.ws);
        peer.send(framesOf(MANY));
        peer.ws.once('message', pausesFirst ? peer.ws.pause : peer.ws.terminate);
        if (pausesFirst) {
          await until(() => peer.ws.isPaused);
          peer.send(framesOf(MANY));
          await sleep(10);
          peer.ws.terminate();
        }
        assert.deepEqual([await peer.ws.closed, seen], [[1006, ''], ['0']]);
      }
    });
  }

  test('is read only a little ahead of a pause', async (t) => {
    const peer = await (await start(t, {}, (ws) => ws.pause())).raw();
    const { ws } = peer;
    peer.send(frame('binary', Buffer.alloc(4 * MiB), { length: 5 * MiB }));
    await until(() => ws._socket.bytesRead > 8 * KiB);
    await sleep(50);
    assert.ok(ws._socket.bytesRead < 512 * KiB);
  });

  test('that waits to be inflated outlasts the connection', async (t) => {
    const { raw } = await start(t, { perMessageDeflate: true });
    const peer = await raw({ 'Sec-WebSocket-Extensions': 'permessage-deflate' });
    const options = { finishFlush: zlib.constants.Z_SYNC_FLUSH };
    const zeros = zlib.deflateRawSync(Buffer.alloc(MiB), options).subarray(0, -4);
    const sizes = [];
    peer.ws.on('message', (data) => sizes.push(data.length) && peer.ws.pause());
    peer.send(...listOf(6, () => frame('binary', zeros, { rsv: 4 })), frame('ping'), GOODBYE);
    await until(() => peer.ws.isPaused);
    await leave(peer, peer.ws);
    assert.deepEqual([await peer.ws.closed, sizes], [[1000, ''], listOf(6, () => MiB)]);
  });

  test('that waits does not spare a slow subscriber', async (t) => {
    const { wss, raw } = await start(t, { maxSubscriberBacklog: KiB }, (ws) => ws.pause());
    const { ws } = await raw();
    ws.subscribe('news');
    ws.send(Buffer.alloc(16 * MiB));
    wss.publish('news', 'too much');
    assert.deepEqual(await ws.closed, [1006, '']);
    assert.equal(ws.error.code, 'ERR_FERRINGS_WS_SLOW_SUBSCRIBER');
  });
});

onOursAndWs('closing at once', (start) => {
  test("terminate() in 'connection' confirms what it has sent", async (t) => {
    let outcome;
    const { raw } = await start(t, {}, (ws) => {
      outcome = new Promise((resolve) => ws.send('hello', resolve));
      ws.terminate();
    });
    for (let count = 0; count < 5; count++) {
      await (await raw()).expect('text', 'hello');
      assert.ifError(await outcome);
    }
  });

  test('closeTimeout: 0 does not wait for the peer', async (t) => {
    const { ws } = await (await start(t, { closeTimeout: 0 })).raw();
    ws.close();
    assert.deepEqual(await ws.closed, [1006, '']);
  });
});

test('on node:https, send() and terminate() end as they do in ws', async (t) => {
  async function outcomeOn(host) {
    let sent;
    const { dial } = await startOn(host, t, {}, (ws) => {
      sent = new Promise((resolve) => ws.send('hello', resolve));
      ws.terminate();
    });
    const received = await text(dial().send(request()).socket);
    return [received.endsWith('hello'), (await sent)?.code];
  }
  const control = { ...NODE_TLS, api: HOSTS['the ws package'].api, backend: undefined };
  assert.deepEqual(await outcomeOn(NODE_TLS), await outcomeOn(control));
});
