'use strict';
// Each limit's refusal, what a peer can make a server hold below it, and a process that ends.

const assert = require('node:assert/strict');
const net = require('node:net');
const { describe, test } = require('node:test');
const zlib = require('node:zlib');

const { serve } = require('./support/child');
const { BACKEND, HOST, ignore, KiB, MiB, pattern, sleep, times } = require('./support/traffic');
const {
  echo,
  frame,
  listOf,
  onOurs,
  onOursAndWs,
  RawPeer,
  request,
} = require('./support/websocket');

const MORE = { fin: false };
const DEFLATED = { rsv: 4 };
const OFFER = { 'Sec-WebSocket-Extensions': 'permessage-deflate' };
const zeros = (length) =>
  zlib.deflateRawSync(Buffer.alloc(length), { finishFlush: zlib.constants.Z_SYNC_FLUSH });
const bomb = (length) => frame('binary', zeros(length).subarray(0, -4), DEFLATED);

onOursAndWs('limits', (start) => {
  test('maxPayload counts a frame, its fragments, and what it inflates to', async (t) => {
    const measure = (ws) => ws.on('message', (data) => ws.send(data.length, { compress: false }));
    const { raw } = await start(t, { maxPayload: 1000, perMessageDeflate: true }, measure);
    const inTwo = (size) => [frame(2, Buffer.alloc(600), MORE), frame(0, Buffer.alloc(size - 600))];
    for (const [fits, tooLong] of [
      [[frame('binary', Buffer.alloc(1000))], [frame('binary', '', { length: 1001 })]],
      [inTwo(1000), inTwo(1001)],
      [[bomb(1000)], [bomb(1001)]],
    ]) {
      const peer = await raw(OFFER);
      await peer.send(...fits).expect('text', '1000');
      await peer.send(...tooLong).expectClose(1009);
      assert.equal(peer.ws.error.code, 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH');
    }
  });

  test('maxFragments counts empty ones too', async (t) => {
    const peer = await (await start(t, {}, echo)).raw();
    const empty = frame('continuation', '', MORE);
    const message = (count) =>
      Buffer.concat([frame('text', 'a', MORE), ...listOf(count - 2, () => empty), frame(0)]);
    await peer.send(message(16_384)).expect('text', 'a');
    await peer.send(message(16_385)).expectClose(1008);
    assert.equal(peer.ws.error.code, 'WS_ERR_TOO_MANY_BUFFERED_PARTS');
  });
});

onOurs('limits', (start) => {
  test('pings are answered for a peer that reads, and cut off one that does not', async (t) => {
    const peer = await (await start(t)).raw();
    const pings = (count) => Buffer.concat(listOf(count, () => frame('ping', 'a')));
    peer.send(pings(500));
    for (let count = 0; count < 500; count++) await peer.expect('pong', 'a');
    peer.ws.send(Buffer.alloc(16 * MiB));
    peer.send(pings(61));
    assert.deepEqual(await peer.ws.closed, [1006, '']);
    assert.equal(peer.ws.error.code, 'ERR_FERRINGS_WS_PING_FLOOD');
  });

  test('a slow subscriber is cut off, and the others miss nothing', async (t) => {
    const { wss, raw } = await start(t, { maxSubscriberBacklog: MiB });
    const [slow, stuck, quick] = [await raw(), await raw(), await raw()];
    for (const { ws } of [slow, stuck, quick]) ws.subscribe('news');
    stuck.ws.send('never finished', MORE);
    for (let round = 0; wss.subscriberCount('news') > 1; round++) {
      assert.ok(round < 200, 'it was not cut off');
      wss.publish('news', pattern(round, 500 * KiB));
      await quick.expect('binary', pattern(round, 500 * KiB));
    }
    for (const { ws } of [slow, stuck]) {
      assert.deepEqual(await ws.closed, [1006, '']);
      assert.equal(ws.error.code, 'ERR_FERRINGS_WS_SLOW_SUBSCRIBER');
    }
  });

  test('too many topics, or too long a name, close the socket', async (t) => {
    const { wss, raw } = await start(t, { maxSubscriptions: 2 });
    for (const [names, cause] of [
      [['a', 'b', 'b', 'c'], /maxSubscriptions/],
      [['a'.repeat(1024), 'a'.repeat(1025)], /1024 characters/],
    ]) {
      const peer = await raw();
      assert.equal(
        names.findIndex((name) => !peer.ws.subscribe(name)),
        names.length - 1,
      );
      const { data } = await peer.frame();
      assert.deepEqual([data.readUInt16BE(), wss.subscriberCount(names[0])], [1008, 0]);
      assert.match(`${data}`, cause);
      assert.equal(peer.ws.error.code, 'ERR_FERRINGS_WS_TOPIC_LIMIT');
    }
  });
});

/** In a child. Each message is answered with its length, and a text one names a command. */
function scriptedServer(options) {
  const wss = new (require('ferrings/ws').Server)({ port: 0, host: '127.0.0.1', ...options });
  let longOnes = 0;
  const commands = {
    broadcast() {
      const bytes = Buffer.alloc(6 * MiB);
      wss.publish('news', bytes);
      for (const client of wss.clients) client.send(bytes);
    },
    exit(ws) {
      for (let index = 0; index < 300; index++) ws.send(pattern(index, 1000));
      wss.publish('news', 'published');
      process.on('exit', () => ws.send('at exit'));
      process.exit();
    },
    leave(ws) {
      ws.pause();
      ws.send(pattern(0, 12 * MiB));
      wss.close();
    },
  };
  wss.on('listening', () => process.send([wss.address().port, wss._server.info().backend]));
  wss.on('connection', (ws) => {
    ws.on('error', ignore).subscribe('news');
    ws.on('message', (data, isBinary) => {
      if (!isBinary) commands[data](ws);
      ws.send(data.length, { compress: false });
      if (data.length >= MiB && ++longOnes % 8 === 0) global.gc();
    });
  });
  const status = () => require('node:fs').readFileSync('/proc/self/status', 'latin1');
  const mib = (name) => new RegExp(`${name}:\\s+(\\d+)`).exec(status())[1] / 1024;
  process.on('message', () => process.send({ resident: mib('VmHWM'), mapped: mib('VmSize') }));
  process.channel.unref();
}

for (const ioThread of [false, true]) {
  describe(`a process (ioThread: ${ioThread})`, { timeout: 120_000, concurrency: true }, () => {
    async function launch(t, options) {
      // ASan would keep freed memory aside.
      const env = { ASAN_OPTIONS: `${process.env.ASAN_OPTIONS ?? ''}:quarantine_size_mb=1` };
      const args = [{ ioThread, ...options }];
      const child = serve(t, scriptedServer, { args, env, flags: ['--expose-gc'] });
      const [port, backend] = await child.next();
      assert.equal(backend, BACKEND);
      async function connect() {
        const peer = new RawPeer(net.connect(port, HOST)).send(request(OFFER));
        t.after(() => peer.socket.destroy());
        await peer.head();
        return peer;
      }
      return { child, connect };
    }

    /** In MiB. */
    async function growth(child, task) {
      const before = await child.ask();
      await task();
      const after = await child.ask();
      return { resident: after.resident - before.resident, mapped: after.mapped - before.mapped };
    }

    test('holds nothing for a declared length, and a broadcast only once', async (t) => {
      const { child, connect } = await launch(t, {});
      const [asker, ...others] = await times(30, connect);
      const { resident, mapped } = await growth(child, async () => {
        for (const peer of others) peer.send(frame('binary', 'a', { length: 100 * MiB }));
        await asker.send(frame('ping')).expect('pong');
        asker.send(frame('text', 'broadcast'));
        for (let count = 0; count < 2; count++) await asker.frame();
      });
      // 2,900 MiB were declared, and 12 MiB went to each of 30.
      assert.ok(mapped < 500 && resident < 64, `${mapped} and ${resident}`);
    });

    test('inflates no further than maxPayload, and no faster than the program reads', async (t) => {
      const { child, connect } = await launch(t, { perMessageDeflate: true, maxPayload: MiB });
      const [piece, fits] = [zeros(MiB), bomb(MiB)];
      const { resident } = await growth(child, async () => {
        const endless = frame('binary', Buffer.concat(listOf(1000, () => piece)), DEFLATED);
        await (await connect()).send(endless).expectClose(1009);
        const peer = (await connect()).send(...listOf(64, () => fits));
        peer.socket.end();
        for (let count = 0; count < 64; count++) await peer.expect('text', `${MiB}`);
      });
      assert.ok(resident < 56, `${resident}`);
    });

    test('delivers what was sent and published before process.exit()', async (t) => {
      const { child, connect } = await launch(t, {});
      const peer = (await connect()).send(frame('text', 'exit'));
      for (let index = 0; index < 300; index++) await peer.expect('binary', pattern(index, 1000));
      await peer.expect('text', 'published');
      await peer.expect('text', 'at exit');
      assert.equal((await child.result).code, 0);
    });

    test('lives until a paused socket has sent everything, and no longer', async (t) => {
      const { child, connect } = await launch(t, {});
      const peer = (await connect()).send(frame('text', 'leave'));
      await sleep(600); // Past the grace that an exit gives.
      await peer.expect('binary', pattern(0, 12 * MiB));
      await peer.expect('text', '5');
      assert.equal((await child.result).code, 0);
    });
  });
}
