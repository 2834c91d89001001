'use strict';
// What streams must not share, and how exchanges end when a program or a client leaves them halfway.

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const http = require('node:http');
const { constants } = require('node:http2');
const { text } = require('node:stream/consumers');
const { finished } = require('node:stream/promises');
const { describe, test } = require('node:test');

const { createHttpServer } = require('ferrings');
const { connect, get, onEngine, outcomeOf, post, serve, upload } = require('./support/http2');
const frames = require('./support/http2-frames');
const { eventOf, HOST, ignore, KiB, MiB, sleep, until } = require('./support/traffic');

const { Code, FrameClient, PREFACE, Setting, Type, request, setting, windowUpdate } = frames;
const { NGHTTP2_INTERNAL_ERROR } = constants;

const SUITE = { timeout: 60_000, concurrency: true };
const close = (server) => new Promise((resolve) => server.close(resolve));

onEngine('a stream', (start) => {
  test('has an async context of its own', async (t) => {
    const storage = new AsyncLocalStorage();
    const seen = [];
    const { session } = await start(t, (req, res) => {
      const note = () => seen.push([req.url, storage.getStore()]);
      note();
      storage.enterWith(req.url);
      req.on('data', note).on('end', () => res.end(Buffer.alloc(200 * KiB)));
      for (const each of [req, res, req.socket]) each.on('close', note);
      res.on('finish', note);
    });
    const streams = ['/a', '/b', '/c'].map((path) => upload(session, path));
    await until(() => seen.length === 3);
    streams.pop().destroy();
    await Promise.all(streams.map((stream) => outcomeOf(stream.end('x'))));
    await until(() => seen.length === 16);
    // From Node 24 on, a store does not outlast the call that has entered it.
    for (const [url, store] of seen) assert.equal(store ?? url, url);
  });

  const leave = {
    'says Connection: close': (req, res) => {
      req.once('data', () => req.pause() && res.writeHead(413, { connection: 'close' }).end('no'));
    },
    'has left its iteration': async (req, res) => {
      for await (const chunk of req) if (await sleep(50, chunk)) break;
      res.end('no');
    },
    'leaves its iteration later': async (req, res) => {
      for await (const chunk of req) if (res.end('no') && (await sleep(50, chunk))) break;
    },
    'stays paused': (req, res) => req.once('data', () => req.pause() && res.end('no')),
  };
  for (const [name, handler] of Object.entries(leave)) {
    test(`ends an answered upload whose reader ${name}`, async (t) => {
      const keepAliveTimeout = name === 'stays paused' ? 50 : 0;
      const { server, session } = await start(t, handler, { keepAliveTimeout });
      const { text, code } = await post(session, '/', Buffer.alloc(4 * MiB));
      assert.deepEqual([text, code], ['no', 0]);
      await close(server);
    });
  }

  test('closes its socket last, and not before its body has been read', async (t) => {
    const { server, session } = await start(t, ignore);
    for (const body of ['', 'late']) {
      const outcome = body ? post(session, '/', body) : get(session);
      const [req, res] = await once(server, 'request');
      const events = [];
      res.on('close', () => events.push(`res ${req.socket.destroyed}`));
      req.socket.on('close', (hadError) => events.push(`socket ${hadError}`));
      const done = finished(req.socket);
      if (body) req.read(0);
      if (body) req.on('readable', ignore);
      res.end();
      await outcome;
      if (body) {
        assert.ok(req.socket.readable);
        req.off('readable', ignore);
        assert.equal(await text(req), body);
      }
      await done;
      assert.deepEqual(events, ['res false', 'socket false']);
    }
  });

  test('closes its socket after a response that nothing observes', async (t) => {
    let closed;
    const { session } = await start(t, (req, res) => {
      closed = once(req.socket, 'close');
      res.end();
    });
    await get(session);
    await closed;
  });

  test("outlasts end() on its connection's socket", async (t) => {
    const { server, session } = await start(t, ignore);
    const outcome = get(session);
    const [[socket], [, res]] = await Promise.all([
      once(server, 'connection'),
      once(server, 'request'),
    ]);
    const ended = new Promise((resolve) => socket.end(resolve));
    await once(session, 'goaway');
    res.end('done');
    assert.equal((await outcome).text, 'done');
    assert.ifError(await ended);
    await until(() => socket.closed);
  });

  test('fails when its connection is destroyed', async (t) => {
    const { server, session } = await start(t, (_req, res) => res.write('part'));
    const stream = session.request();
    const outcome = outcomeOf(stream);
    await once(stream, 'data');
    server.closeAllConnections();
    assert.equal((await outcome).code, NGHTTP2_INTERNAL_ERROR);
  });

  test("ends cleanly by its socket's end(), if it owes nothing", async (t) => {
    const { session } = await start(t, (req, res) => {
      if (req.url !== '/unknown') res.setHeader('Content-Length', req.url === '/short' ? 3 : 2);
      res.write('ok');
      req.socket.end();
    });
    const { text, code } = await get(session, '/whole');
    assert.deepEqual([text, code], ['ok', 0]);
    for (const path of ['/short', '/unknown']) {
      assert.equal((await get(session, path)).code, NGHTTP2_INTERNAL_ERROR);
    }
  });

  test('has a socket that drains', async (t) => {
    const { server, session } = await start(t, ignore);
    const outcome = get(session);
    const [{ socket }, res] = await once(server, 'request');
    assert.throws(() => socket.setEncoding('utf8'), { code: 'ERR_HTTP_SOCKET_ENCODING' });
    assert.equal(res.write(Buffer.alloc(MiB)), false);
    await once(socket, 'drain');
    res.end();
    assert.equal((await outcome).body.length, MiB);
  });
});

describe('Content-Disposition', SUITE, () => {
  const ends = {
    '/string': (res) => res.end('ok'),
    '/buffer': (res) => res.end(Buffer.from('ok')),
    '/steps': (res) => res.write(Buffer.from('o'), () => res.end('k')),
    '/latin1': (res) => res.end('ok', 'latin1'),
  };
  for (const name of ['报告.txt', 'ačĊSet-Cookie: x=1', 'é.txt']) {
    test(`keeps the bytes of ${name}`, async (t) => {
      const value = Buffer.from(`attachment; filename=${name}`).toString('latin1');
      const server = await serve(t, (req, res) => {
        ends[req.url](res.setHeader('Content-Length', 2).setHeader('Content-Disposition', value));
      });
      const session = connect(t, server);
      for (const path of Object.keys(ends)) {
        const answers = [await get(session, path)];
        // HTTP/1.1 sends a character that latin1 has as node:http does.
        if (name !== 'é.txt') {
          const options = { host: HOST, port: server.address().port, path, agent: false };
          answers.push((await once(http.get(options), 'response'))[0].resume());
        }
        for (const { headers } of answers) {
          assert.equal(headers['content-disposition'], value, path);
          assert.equal(headers['set-cookie'], undefined);
        }
      }
    });
  }
});

describe('an ended response behind a shut window', SUITE, () => {
  async function start(t, bytes) {
    const options = { requestTimeout: 400, headersTimeout: 400 };
    const server = await serve(t, (_req, res) => res.end(Buffer.alloc(bytes)), options);
    const opening = [PREFACE, setting(Setting.WINDOW, 0), request(1, '/')];
    const client = new FrameClient(t, server.address().port, opening);
    await client.until(() => client.of(Type.HEADERS, 1)[0]);
    return { server, client };
  }

  test('is reset after requestTimeout', async (t) => {
    const { client } = await start(t, 2);
    assert.equal(await client.errorOf(1), Code.INTERNAL);
  });

  test('goes on while it moves', async (t) => {
    const { server, client } = await start(t, 20);
    server.close();
    const timer = setInterval(() => client.send(windowUpdate(1, 1)), 50);
    t.after(() => clearInterval(timer));
    assert.equal((await client.body(1)).length, 20);
  });

  test('may pause with much left, until the server closes', async (t) => {
    const { server, client } = await start(t, MiB);
    await sleep(800);
    assert.deepEqual(client.of(Type.RST_STREAM), []);
    await close(server);
    await client.until(() => client.of(Type.RST_STREAM, 1)[0]);
  });
});

describe('at an exit', SUITE, () => {
  const cases = [
    ['process.exit()', NGHTTP2_INTERNAL_ERROR],
    ["throw new Error('crash')", NGHTTP2_INTERNAL_ERROR],
    ["process.on('exit', () => {}).exit()", NGHTTP2_INTERNAL_ERROR],
    ["process.on('exit', () => res.end()).exit()", 0],
    ["process.on('exit', () => res.end()); setImmediate(() => process.exit())", 0],
  ];
  for (const [action, code] of cases) {
    test(`a client sees the code ${code} after ${action}`, async (t) => {
      const program = `
        const { createHttpServer } = require(${JSON.stringify(require.resolve('ferrings'))});
        const server = createHttpServer({ http2: true }, (req, res) => {
          res.write('part');
          ${action};
        }).listen(0, '${HOST}', () => process.stdout.write(String(server.address().port)));`;
      const child = spawn(process.execPath, ['-e', program], {
        stdio: ['ignore', 'pipe', 'ignore'],
      });
      t.after(() => child.kill());
      const exited = eventOf(child, 'exit');
      const port = Number((await once(child.stdout, 'data'))[0]);
      const outcome = await get(connect(t, { address: () => ({ port }) }));
      assert.deepEqual([outcome.text, outcome.code], ['part', code]);
      await exited;
    });
  }
});

describe('frameworks', SUITE, () => {
  async function check(session) {
    const json = { 'content-type': 'application/json' };
    assert.equal((await post(session, '/echo', '{"a":1}', json)).text, '{"a":1}');
    assert.equal((await get(session, '/missing')).status, 404);
  }

  test('Fastify', async (t) => {
    const serverFactory = (handler) => createHttpServer({ http2: true }, handler);
    const app = require('fastify')({ serverFactory }).post('/echo', async (req) => req.body);
    t.after(() => app.close());
    await app.listen({ port: 0, host: HOST });
    await check(connect(t, app.server));
  });

  test('Hono', async (t) => {
    const { Hono } = require('hono');
    const { getRequestListener } = require('@hono/node-server');
    const app = new Hono().post('/echo', async (c) => c.json(await c.req.json()));
    const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
    await check(connect(t, await serve(t, listener)));
  });
});
