'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { test } = require('node:test');

const { WebSocketServer } = require('ferrings/ws');
const { KiB, MiB, pattern, until } = require('./support/traffic');
const { frame, HOSTS, listOf, NODE_TLS, onOurs, request, startOn } = require('./support/websocket');

class SlowBlob extends Blob {
  #finished = new Promise((resolve) => (this.finishReading = resolve));

  async arrayBuffer() {
    await this.#finished;
    return super.arrayBuffer();
  }
}

onOurs('topics', (start) => {
  test('reach their subscribers, in order with their own sends', async (t) => {
    const { wss, raw } = await start(t);
    const [a, b, c] = [await raw(), await raw(), await raw()];
    for (const { ws } of [a, b, c, a]) assert.equal(ws.subscribe('news'), true);
    assert.deepEqual([a.ws.unsubscribe('news'), a.ws.unsubscribe('news')], [true, false]);
    assert.deepEqual([a.ws.info().topics, b.ws.info().topics], [[], ['news']]);
    b.ws.send(pattern(0, 8 * MiB));
    assert.equal(wss.publish('news', 'one'), 2);
    b.ws.send('own');
    assert.equal(wss.publish('news', pattern(1, MiB), { except: c.ws }), 1);
    assert.equal(wss.publish('news', 'two', { binary: true, except: a.ws }), 2);
    assert.equal(wss.publish('other', 'none'), 0);
    for (const { ws } of [a, b, c]) ws.close();
    assert.deepEqual([wss.publish('news', 'late'), b.ws.subscribe('news')], [0, false]);

    await b.expect('binary', pattern(0, 8 * MiB));
    for (const peer of [b, c]) await peer.expect('text', 'one');
    await b.expect('text', 'own');
    await b.expect('binary', pattern(1, MiB));
    for (const peer of [b, c]) await peer.expect('binary', 'two');
    for (const peer of [a, b, c]) await peer.expect('close');
  });

  test('wait behind a Blob, and for that subscriber only', async (t) => {
    const { wss, raw } = await start(t);
    const [a, b] = [await raw(), await raw()];
    const blob = new SlowBlob(['blob']);
    for (const { ws } of [a, b]) ws.subscribe('news');
    a.ws.send(blob);
    a.ws.subscribe('later');
    const bytes = Buffer.from('one');
    assert.equal(wss.publish('news', bytes), 2);
    bytes.fill(0);
    a.ws.send('own');
    wss.publish('later', 'two');
    wss.publish('news', 'not for a', { except: a.ws });
    await b.expect('binary', 'one');
    await b.expect('text', 'not for a');
    blob.finishReading();
    for (const data of ['blob', 'one']) await a.expect('binary', data);
    for (const data of ['own', 'two']) await a.expect('text', data);
    assert.equal(wss.publish('news', 'three'), 2);
    for (const peer of [a, b]) await peer.expect('text', 'three');
  });

  test('that wait behind a Blob are bounded, and so are pongs', async (t) => {
    const { wss, raw } = await start(t, { maxSubscriberBacklog: KiB });
    const [subscriber, pinger] = [await raw(), await raw()];
    for (const { ws } of [subscriber, pinger]) ws.send(new SlowBlob(['blob']));
    subscriber.ws.subscribe('news');
    for (let count = 0; count < 3; count++) wss.publish('news', pattern(0, KiB));
    pinger.send(...listOf(61, () => frame('ping')));
    for (const { ws } of [subscriber, pinger]) assert.deepEqual(await ws.closed, [1006, '']);
    assert.equal(subscriber.ws.error.code, 'ERR_FERRINGS_WS_SLOW_SUBSCRIBER');
    assert.equal(pinger.ws.error.code, 'ERR_FERRINGS_WS_PING_FLOOD');
  });

  test('wait for the end of a fragmented message', async (t) => {
    const { wss, raw } = await start(t);
    const peer = await raw();
    peer.ws.subscribe('news');
    peer.ws.send('a', { fin: false });
    wss.publish('news', 'between');
    peer.ws.send('b');
    await peer.expect('text', 'a', { fin: false });
    await peer.expect('continuation', 'b');
    await peer.expect('text', 'between');
  });

  test("are compressed for each window, and leave a socket's own compression right", async (t) => {
    const { wss, pair } = await start(t, { perMessageDeflate: true });
    const pairs = [];
    for (const perMessageDeflate of [true, { serverMaxWindowBits: 9 }, false]) {
      pairs.push(await pair({ perMessageDeflate }));
    }
    const own = pattern(0, 300);
    const news = Buffer.concat([...listOf(200, () => pattern(500, 200)), pattern(0, 100)]);
    const sendOwn = () => pairs.forEach(({ ws }) => ws.subscribe('news') && ws.send(own));
    sendOwn();
    wss.publish('news', news);
    sendOwn();
    wss.publish('news', 'short');
    sendOwn();
    for (const { client, ws } of pairs) {
      await until(() => client.received.length === 5);
      assert.deepEqual(client.received, [own, news, own, 'short', own]);
      assert.equal(client._socket.bytesRead < 10 * KiB, ws.extensions !== '');
    }
  });

  test("forget a socket that has closed, and never reach its channel's next user", async (t) => {
    const { wss, raw } = await start(t);
    const [gone, stays] = [await raw(), await raw()];
    for (const { ws } of [gone, stays]) ws.subscribe('news');
    gone.socket.destroy();
    await gone.ws.closed;
    const next = await raw();
    assert.deepEqual([wss.subscriberCount('news'), wss.publish('news', 'secret')], [1, 1]);
    await stays.expect('text', 'secret');
    await next.send(frame('ping')).expect('pong');
  });
});

test('one topic spans servers of every kind', async (t) => {
  const wss = new WebSocketServer({ noServer: true });
  const peers = [];
  for (const host of [...Object.values(HOSTS), NODE_TLS]) {
    const { server, dial } = await startOn(host, t, { noServer: true });
    peers.push(dial().send(request()));
    wss.handleUpgrade(...(await once(server, 'upgrade')), (ws) => ws.subscribe('news'));
  }
  assert.equal(wss.publish('news', 'to all'), peers.length);
  for (const peer of peers) await peer.head().then(() => peer.expect('text', 'to all'));
  assert.throws(() => wss.publish(1, 'a'), { code: 'ERR_INVALID_ARG_TYPE' });
  assert.throws(() => wss.publish('news', new Blob([])), { code: 'ERR_INVALID_ARG_TYPE' });
});
