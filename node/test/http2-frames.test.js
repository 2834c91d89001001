'use strict';
// RFC 9113 and the limits, frame by frame.

/* global ferrings */

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { buffer } = require('node:stream/consumers');
const { describe, test } = require('node:test');

const child = require('./support/child');
const { serve } = require('./support/http2');
const frames = require('./support/http2-frames');
const { BACKEND, ignore, KiB, MiB, pattern, settled, until } = require('./support/traffic');

const { Code, Flag, FrameClient, PREFACE, Setting, Type } = frames;
const { block, data, frame, headers, number, ping, pseudo, request, reset, setting } = frames;
const { upload, windowUpdate } = frames;

const SUITE = { timeout: 120_000, concurrency: true };

function handler(req, res) {
  if (req.url === '/wait') return;
  buffer(req).then((body) => res.end(body.length > 0 ? body : 'hello'), ignore);
}

async function start(t, options, opening) {
  const server = await serve(t, handler, options);
  return { server, client: new FrameClient(t, server.address().port, opening) };
}

const open = upload(1, '/wait');
const unfinished = frame(Type.HEADERS, Flag.END_STREAM, 1, block(pseudo()));
const without = (name) => pseudo().filter(([each]) => each !== name);
const repeated = (count, make) => Array.from({ length: count }, (_, index) => make(2 * index + 1));

const CONNECTION_ERRORS = [
  ['4.2 HEADERS past the frame size', Code.FRAME_SIZE, request(1, '/', ['a', 'a'.repeat(17_000)])],
  ['4.3 a block that cannot be decoded', Code.COMPRESSION, frame(Type.HEADERS, 5, 1, [0x80])],
  ['4.3 another frame inside a block', Code.PROTOCOL, unfinished, ping()],
  ['5.1 RST_STREAM on an idle stream', Code.PROTOCOL, reset(1)],
  ['5.1 DATA on an idle stream', Code.PROTOCOL, data(1, 'a')],
  ['5.1 WINDOW_UPDATE on an idle stream', Code.PROTOCOL, windowUpdate(1, 1)],
  ['5.1.1 an even stream', Code.PROTOCOL, request(2, '/')],
  ['5.5 an unknown frame inside a block', Code.PROTOCOL, unfinished, frame(99, 0, 1)],
  ['6.1 DATA on stream 0', Code.PROTOCOL, data(0, 'a')],
  ['6.1 padding past the payload', Code.PROTOCOL, open, frame(Type.DATA, Flag.PADDED, 1, [9, 0])],
  ['6.2 HEADERS on stream 0', Code.PROTOCOL, request(0, '/')],
  ['6.4 RST_STREAM on stream 0', Code.PROTOCOL, reset(0)],
  ['6.4 a short RST_STREAM', Code.FRAME_SIZE, open, frame(Type.RST_STREAM, 0, 1, [0])],
  ['6.5 an acknowledgement with a payload', Code.FRAME_SIZE, frame(Type.SETTINGS, 1, 0, 'sixsix')],
  ['6.5 SETTINGS on a stream', Code.PROTOCOL, frame(Type.SETTINGS, 0, 1)],
  ['6.5 SETTINGS of a wrong length', Code.FRAME_SIZE, frame(Type.SETTINGS, 0, 0, 'odd')],
  ['6.5.2 a wrong ENABLE_PUSH', Code.PROTOCOL, setting(Setting.PUSH, 2)],
  ['6.5.2 too large a window', Code.FLOW_CONTROL, setting(Setting.WINDOW, 2 ** 31)],
  ['6.5.2 too small a frame size', Code.PROTOCOL, setting(Setting.FRAME, 100)],
  ['6.7 PING on a stream', Code.PROTOCOL, frame(Type.PING, 0, 1, 'pingping')],
  ['6.7 a short PING', Code.FRAME_SIZE, ping('ping')],
  ['6.8 GOAWAY on a stream', Code.PROTOCOL, frame(Type.GOAWAY, 0, 1, number(0), number(0))],
  ['6.9 an increment of 0', Code.PROTOCOL, windowUpdate(0, 0)],
  ['6.9.1 a window past its maximum', Code.FLOW_CONTROL, windowUpdate(0, 2 ** 31 - 1)],
  ['6.10 CONTINUATION without HEADERS', Code.PROTOCOL, open, frame(Type.CONTINUATION, 4, 1)],
  ['8.4 PUSH_PROMISE', Code.PROTOCOL, open, frame(Type.PUSH_PROMISE, 4, 1, number(2))],
];

const MALFORMED = [
  ['8.1 trailers that do not end the stream', open, headers(1, [['a', 'b']], false)],
  ['8.1 a pseudo-header among trailers', open, headers(1, [[':path', '/']])],
  ['8.1.1 a short body', upload(1, '/', ['content-length', '2']), data(1, 'a', true)],
  ['8.1.1 a long body', upload(1, '/', ['content-length', '1']), data(1, 'ab', true)],
  ['8.2.1 a name in upper case', request(1, '/', ['Name', 'a'])],
  ['8.2.1 a colon in a name', request(1, '/', ['a: b', 'c'])],
  ['8.2.1 a line end in a value', request(1, '/', ['a', 'b\r\nx-added: 1'])],
  ['8.2.1 a line end in the path', request(1, '/ HTTP/1.1\r\nx-added: 1\r\nx: ')],
  ['8.2.1 a NUL in a value', request(1, '/', ['a', 'b\0'])],
  ['8.2.2 Connection', request(1, '/', ['connection', 'close'])],
  ['8.2.2 Transfer-Encoding', upload(1, '/', ['transfer-encoding', 'chunked'])],
  ['8.2.2 TE other than trailers', request(1, '/', ['te', 'gzip'])],
  ['8.3 an unknown pseudo-header', request(1, '/', [':other', 'a'])],
  ['8.3 a late pseudo-header', headers(1, [['a', 'b'], ...pseudo()])],
  ['8.3 two paths', request(1, '/', [':path', '/'])],
  ['8.3.1 an empty path', request(1, '')],
  ...[':method', ':scheme', ':path'].map((name) => [`8.3.1 no ${name}`, headers(1, without(name))]),
  ['RFC 8441 extended CONNECT', headers(1, [...pseudo('CONNECT'), [':protocol', 'websocket']])],
];

const REFUSED = [
  ['an unknown method', 400, headers(1, pseudo('BREW'))],
  ['a Host that differs from :authority', 400, request(1, '/', ['host', 'b'])],
  ['a target that is not ASCII', 400, request(1, '/\xe9')],
  ['a trailer that would route', 400, open, headers(1, [['host', 'b']])],
  ['too many fields', 431, request(1, '/', ...repeated(2001, () => ['a', '']))],
  [
    'CONNECT',
    501,
    headers(1, Object.entries({ ':method': 'CONNECT', ':authority': 'a:1' }), false),
  ],
];

describe('RFC 9113', SUITE, () => {
  for (const [name, code, ...sent] of CONNECTION_ERRORS) {
    test(`${name} ends the connection`, async (t) => {
      const { server, client } = await start(t);
      const reported = once(server, 'sessionError');
      assert.equal((await client.send(...sent).farewell()).code, code);
      assert.equal((await reported)[0].errorCode, code);
    });
  }

  for (const [name, ...sent] of MALFORMED) {
    test(`${name} is malformed`, async (t) => {
      const { client } = await start(t);
      assert.equal(await client.send(...sent).errorOf(1), Code.PROTOCOL);
      assert.deepEqual(client.of(Type.HEADERS), []);
    });
  }

  for (const [name, status, ...sent] of REFUSED) {
    test(`${name} gets ${status}`, async (t) => {
      const { client } = await start(t);
      assert.equal(await client.send(...sent).status(1), status);
      assert.equal(await client.send(request(3, '/', ['host', 'A'])).body(3), 'hello');
    });
  }

  test('3.4 the preface may come byte by byte, and SETTINGS is the first answer', async (t) => {
    const { client } = await start(t, { maxConcurrentStreams: 7 }, []);
    for (const byte of Buffer.concat([PREFACE, setting(99, 1), request(1, '/')])) {
      client.send(Buffer.of(byte));
      await new Promise(setImmediate);
    }
    assert.equal(await client.body(1), 'hello');
    const [{ type, flags, payload }] = client.frames;
    // The streams, and no priorities of RFC 7540. Not extended CONNECT.
    assert.deepEqual([type, flags, payload.toString('hex')], [4, 0, '000300000007000900000001']);
    assert.ok(client.of(Type.SETTINGS).some((each) => each.flags === Flag.ACK));
  });

  test('3.4 a preface without SETTINGS ends the connection', async (t) => {
    const { client } = await start(t, {}, [PREFACE, ping()]);
    assert.equal((await client.farewell()).code, Code.PROTOCOL);
  });

  test('3.4 a preface that goes wrong ends the connection', async (t) => {
    const { client } = await start(t, {}, [PREFACE.subarray(0, 16)]);
    await client.until(() => client.frames[0]);
    assert.equal(
      (await client.send(Buffer.from('Host: a\r\n\r\n')).farewell()).code,
      Code.PROTOCOL,
    );
  });

  test('without the option, the preface gets 400', async (t) => {
    const { client } = await start(t, { http2: false });
    assert.match(`${(await once(client.socket, 'data'))[0]}`, /^HTTP\/1\.1 400 /);
  });

  test('4.1, 5.5, 6 what is unknown, padding and priorities are ignored', async (t) => {
    const { client } = await start(t);
    const whole = block(pseudo('POST'));
    client.send(
      frame(99, 255, 0, 'unknown'),
      frame(Type.PRIORITY, 0, 5, number(0), [9]),
      frame(
        Type.HEADERS,
        Flag.PADDED | Flag.PRIORITY,
        1,
        [2],
        number(0),
        [9],
        whole.subarray(0, 5),
        [0, 0],
      ),
      frame(Type.CONTINUATION, Flag.END_HEADERS, 1, whole.subarray(5)),
      frame(Type.DATA, Flag.PADDED | 0x40, 1, [3], 'body', [0, 0, 0]),
      data(1, '', true),
      ping('12345678'),
    );
    assert.equal(await client.body(1), 'body');
    assert.equal(`${client.of(Type.PING)[0].payload}`, '12345678');
  });

  test('5.1 DATA after the end of a request is an error', async (t) => {
    const { client } = await start(t);
    assert.equal(
      await client.send(request(1, '/wait'), data(1, 'a')).errorOf(1),
      Code.STREAM_CLOSED,
    );
  });

  test('5.1.2 a stream past the limit is refused, and the others are served', async (t) => {
    const { server, client } = await start(t, { maxConcurrentStreams: 2 });
    client.send(upload(1, '/'), upload(3, '/'), request(5, '/'));
    assert.equal(await client.errorOf(5), Code.REFUSED);
    assert.equal(await client.send(data(3, 'three', true)).body(3), 'three');
    assert.equal(server.info().requests, 2);
  });

  test('6.9 a response keeps within its window, which may go below zero', async (t) => {
    const { client } = await start(t);
    await client.send(setting(Setting.WINDOW, 3), request(1, '/')).until(() => client.of(0)[0]);
    await client.send(setting(Setting.WINDOW, 1), windowUpdate(1, 3)).roundTrip();
    await client.roundTrip();
    assert.equal(`${client.bodySoFar(1)}`, 'hell');
    assert.equal(await client.send(windowUpdate(1, 1)).body(1), 'hello');
  });

  test('6.9.1 an upload past its window is an error', async (t) => {
    const { client } = await start(t);
    client.send(open, ...repeated(20, () => data(1, pattern(0, 16 * KiB))));
    assert.equal(await client.errorOf(1), Code.FLOW_CONTROL);
  });

  test('6.8 close() warns first, and serves a request that crosses the warning', async (t) => {
    const { server, client } = await start(t);
    await client.roundTrip();
    server.close();
    const { payload } = await client.until(() => client.of(Type.PING).find(({ flags }) => !flags));
    client.send(upload(1, '/'), frame(Type.PING, Flag.ACK, 0, payload), request(3, '/'));
    await client.until(() => client.goAways().length === 2);
    assert.equal(await client.send(data(1, 'crossed', true)).body(1), 'crossed');
    await client.farewell();
    assert.deepEqual(
      client.goAways().map(({ last, code }) => [last, code]),
      [
        [2 ** 31 - 1, 0],
        [1, 0],
      ],
    );
    assert.deepEqual(client.of(Type.HEADERS, 3), []);
  });

  test('maxRequestsPerSocket names the last stream', async (t) => {
    const { server, client } = await start(t);
    server.maxRequestsPerSocket = 2;
    const { last, code } = await client.send(...repeated(3, (id) => request(id, '/'))).farewell();
    assert.deepEqual([last, code, await client.body(3)], [3, Code.NO_ERROR, 'hello']);
    assert.equal(server.info().requests, 2);
  });

  test('a header block that stalls ends the connection', async (t) => {
    const { client } = await start(t, { headersTimeout: 250 });
    client.send(request(1, '/wait'), frame(Type.HEADERS, 0, 3, block(pseudo())));
    assert.match((await client.farewell()).reason, /did not arrive in time/);
  });

  test("the server's timeout ends a connection whose window never opens", async (t) => {
    const { server, client } = await start(t, { keepAliveTimeout: 0 });
    server.timeout = 200;
    await client.send(setting(Setting.WINDOW, 0), request(1, '/')).farewell();
    assert.deepEqual([await client.status(1), client.of(Type.DATA)], [200, []]);
  });

  test('a body in single bytes arrives whole, and in few Buffers', async (t) => {
    const { server, client } = await start(t);
    const sent = pattern(0, 5000);
    client.send(open, ...[...sent].map((byte) => data(1, [byte])), data(1, '', true));
    const [req] = await once(server, 'request');
    await until(() => req.complete);
    const chunks = [];
    await once(
      req.on('data', (chunk) => chunks.push(chunk)),
      'end',
    );
    assert.ok(Buffer.concat(chunks).equals(sent));
    assert.ok(chunks.length < 200, `${chunks.length} Buffers`);
  });

  test('endless responses take turns with a later one', async (t) => {
    const server = await serve(t, (req, res) => {
      const pour = () => res.write(pattern(0, 512 * KiB));
      if (req.url === '/small') res.end('small');
      else pour(res.on('drain', pour));
    });
    const client = new FrameClient(t, server.address().port);
    client.send(setting(Setting.WINDOW, 2 ** 30), ...repeated(3, (id) => request(id, '/')));
    await client.send(request(7, '/small')).status(7);
    assert.equal(await client.send(windowUpdate(0, 96 * KiB)).body(7), 'small');
  });
});

describe('Limits', { timeout: 120_000 }, () => {
  const cookie = Buffer.concat([Buffer.of(0x60), frames.literal('a'.repeat(4000))]);
  const FLOODS = {
    'cancelled streams': [/streams reset/, (id) => [request(id, '/wait'), reset(id)]],
    'malformed requests': [/streams reset/, (id) => [request(id, '/', ['a', '\0'])]],
    // Newer versions of nghttp2 end the connection at the first, and give no reason.
    'streams that the server must reset': [
      /streams reset|^$/,
      (id) => [upload(id, '/wait', ['content-length', '1']), data(id, 'ab')],
    ],
    pings: [/PING/, () => [ping()]],
    settings: [/SETTINGS/, () => [setting(Setting.WINDOW, 1)]],
    'window updates': [/serve no request/, () => [windowUpdate(0, 1)]],
    'empty DATA frames': [/empty DATA/, (id) => [id === 1 ? open : data(1, '')]],
    'CONTINUATION frames': [/CONTINUATION/, (id) => [id === 1 ? unfinished : frame(9, 0, 1)]],
    'references to one long field': [
      /header list/,
      (id) => (id > 1 ? [] : [frame(1, 5, 1, block(pseudo()), cookie, Buffer.alloc(9000, 0xbe))]),
    ],
  };

  function main() {
    const large = Buffer.alloc(64 * 1024 * 1024);
    const server = ferrings.createHttpServer({ http2: true }, (req, res) => {
      if (req.url !== '/wait') res.end(req.url === '/large' ? large : 'hello');
    });
    server.route('GET', '/fixed', { status: 204, headers: { 'X-Long': '~'.repeat(8000) } });
    process.on('message', () => process.send({ ...server.info(), rss: process.memoryUsage.rss() }));
    server.listen(0, '127.0.0.1', () => process.send(server.info()));
  }

  test('floods are refused by name, within a cap on memory', async (t) => {
    const server = child.serve(t, main, { flags: ['--max-old-space-size=64'] });
    const { port, backend } = await server.next();
    assert.equal(backend, BACKEND);

    for (const [name, [reason, make]] of Object.entries(FLOODS)) {
      await t.test(name, async (t) => {
        const before = await server.ask();
        const client = new FrameClient(t, port);
        const farewell = await client.send(...repeated(8000, make).flat()).farewell();
        assert.match(farewell.reason, reason);
        assert.equal(farewell.code, farewell.reason ? Code.CALM : Code.PROTOCOL);
        assert.ok((await server.ask()).requests - before.requests < 1500);
      });
    }

    await t.test('what a busy client cancels and pings is no flood', async (t) => {
      const client = new FrameClient(t, port);
      client.send(...repeated(1000, (id) => [request(id, '/wait'), reset(id), ping()]).flat());
      assert.equal(await client.send(request(2001, '/')).body(2001), 'hello');
    });

    await t.test('a client that reads nothing is sent a bounded amount', async (t) => {
      const before = await server.ask();
      const client = new FrameClient(t, port);
      client.socket.pause();
      client.send(setting(Setting.WINDOW, 2 ** 30), windowUpdate(0, 2 ** 30));
      client.send(...repeated(100, (id) => request(id, '/large')));
      for (let id = 201; id < 8000; id += 40) {
        client.send(...repeated(20, (offset) => request(id + offset - 1, '/fixed')));
        await server.ask();
      }
      const requests = await settled(async () => (await server.ask()).requests - before.requests);
      assert.ok(requests >= 100 && requests < 2000, `${requests} requests were taken`);
      const grown = (await server.ask()).rss - before.rss;
      assert.ok(grown < 128 * MiB, `it grew by ${grown} bytes`);
      assert.equal(await new FrameClient(t, port).send(request(1, '/')).body(1), 'hello');
    });
  });
});
