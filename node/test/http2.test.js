'use strict';
// Requests and responses over HTTP/2, with node:http2 as the client.

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { once } = require('node:events');
const http = require('node:http');
const { constants } = require('node:http2');
const { Readable } = require('node:stream');
const { buffer, text } = require('node:stream/consumers');
const { test } = require('node:test');

const { get, onEngine, onEngineAndNode, outcomeOf, post, upload } = require('./support/http2');
const {
  eventOf,
  ignore,
  KiB,
  MiB,
  pattern,
  settled,
  sleep,
  times,
  until,
} = require('./support/traffic');

const { NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR } = constants;

const nextRequest = (server) => once(server, 'request');

onEngineAndNode('HTTP/2', (start) => {
  test('answers many streams at once, each with its own response', async (t) => {
    const { session } = await start(t, (req, res) => {
      res.setHeader('X-Path', req.url);
      if (req.url.endsWith('0')) setTimeout(() => res.end(`é ${req.url}`), 5);
      else res.end(`é ${req.url}`);
    });
    await get(session);
    await times(300, async (index) => {
      const { headers, text, code } = await get(session, `/${index}`);
      assert.deepEqual([headers['x-path'], text, code], [`/${index}`, `é /${index}`, 0]);
      assert.ok(Date.parse(headers.date) > 0);
    });
  });

  test('gives the version, the method, the target and joined cookies', async (t) => {
    const { server, session } = await start(t, (_req, res) => res.end());
    get(session, '/a?b=c', { ':method': 'OPTIONS', cookie: ['a=1', 'b=2'], 'x-two': ['1', '2'] });
    const [req] = await nextRequest(server);
    assert.deepEqual(
      [req.httpVersion, req.httpVersionMajor, req.httpVersionMinor, req.method, req.url],
      ['2.0', 2, 0, 'OPTIONS', '/a?b=c'],
    );
    assert.deepEqual([req.headers.cookie, req.headers['x-two']], ['a=1; b=2', '1, 2']);
  });

  test('echoes large bodies on several streams', async (t) => {
    const { session } = await start(t, (req, res) => req.pipe(res));
    await times(3, async (index) => {
      const sent = pattern(index, 2 * MiB + index);
      assert.ok((await post(session, '/', sent)).body.equals(sent));
    });
  });

  test('sends a large body whole, and in pieces of any size', async (t) => {
    const whole = pattern(0, 900 * KiB);
    function* pieces() {
      for (let at = 0, size = 1; at < whole.length; at += size, size = (size * 7) % 150_001) {
        yield whole.subarray(at, at + size);
      }
    }
    const { session } = await start(t, (req, res) => {
      if (req.url === '/whole') res.end(whole);
      else if (req.url === '/text') res.end(whole.toString('hex'), 'hex');
      else Readable.from(pieces()).pipe(res);
    });
    for (const path of ['/whole', '/text', '/pieces']) {
      assert.ok((await get(session, path)).body.equals(whole), path);
    }
  });

  test('carries trailers both ways', async (t) => {
    const { session } = await start(t, async (req, res) => {
      const body = await text(req);
      res.addTrailers({ 'X-Echo': req.trailers['x-sum'] });
      res.end(body);
    });
    for (const body of ['body', '']) {
      const stream = upload(session, '/', {}, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'x-sum': '7' }));
      const outcome = await outcomeOf(stream.end(body));
      assert.deepEqual([outcome.text, outcome.trailers['x-echo']], [body, '7']);
    }
  });

  test('waits for trailers behind a whole Content-Length', async (t) => {
    const { session } = await start(t, async (req, res) => {
      res.setHeader('Content-Length', 2);
      res.write('ok');
      if (req.url === '/early') res.addTrailers({ 'X-Sum': '7' });
      await sleep(300);
      if (req.url === '/late') res.addTrailers({ 'X-Sum': '7' });
      res.end();
    });
    for (const outcome of await Promise.all([get(session, '/early'), get(session, '/late')])) {
      assert.deepEqual([outcome.text, outcome.trailers?.['x-sum']], ['ok', '7']);
    }
  });

  test("gives each request a socket of its own, which is not the connection's", async (t) => {
    const sockets = new Set();
    const { server, session } = await start(t, (req, res) => sockets.add(req.socket) && res.end());
    server.on('connection', (socket) => sockets.add(socket));
    await Promise.all([get(session), get(session)]);
    assert.equal(sockets.size, 3);
  });

  test('sends 100 Continue and early hints ahead of the response', async (t) => {
    const { session } = await start(t, (req, res) => {
      res.writeEarlyHints({ link: '</a.css>; rel=preload' });
      req.pipe(res);
    });
    const stream = upload(session, '/', { expect: '100-continue' });
    const { interim, text } = await outcomeOf(stream.on('continue', () => stream.end('body')));
    assert.deepEqual(
      [interim.at(-1)[':status'], interim.at(-1).link],
      [103, '</a.css>; rel=preload'],
    );
    assert.equal(text, 'body');
  });

  test('sends no body for HEAD, 204 and 304', async (t) => {
    const { session } = await start(t, (req, res) => {
      res.writeHead(Number(req.url.slice(1)), req.method === 'HEAD' ? { 'Content-Length': 4 } : {});
      res.end('body');
    });
    const head = await get(session, '/200', { ':method': 'HEAD' });
    assert.deepEqual([head.text, head.headers['content-length'], head.code], ['', '4', 0]);
    for (const status of [204, 304]) {
      const outcome = await get(session, `/${status}`);
      assert.deepEqual([outcome.status, outcome.text, outcome.code], [status, '', 0]);
    }
  });

  test('a response that is not read waits, and holds up no other', async (t) => {
    let written = 0;
    const { session } = await start(t, async (req, res) => {
      if (req.url === '/small') return res.end('small');
      for (; written < 4 * MiB; written += 16 * KiB) {
        if (!res.write(pattern(written, 16 * KiB))) await once(res, 'drain');
      }
      res.end();
    });
    const stalled = session.request({ ':path': '/large' });
    await once(stalled, 'response');
    assert.equal((await get(session, '/small')).text, 'small');
    assert.ok((await settled(() => written)) < MiB, `${written} bytes were taken`);
    assert.ok((await buffer(stalled)).equals(pattern(0, 4 * MiB)));
  });

  test('an upload that is not read waits, and holds up no other', async (t) => {
    const { server, session } = await start(t, (req, res) => req.url === '/echo' && req.pipe(res));
    upload(session, '/stalled').end(pattern(0, 4 * MiB));
    const [req, res] = await nextRequest(server);
    assert.ok((await post(session, '/echo', pattern(1, MiB))).body.equals(pattern(1, MiB)));
    assert.ok(req.readableLength <= 192 * KiB, `${req.readableLength} bytes were taken`);
    assert.ok((await buffer(req)).equals(pattern(0, 4 * MiB)));
    res.end();
  });

  test('a destroyed response is an error for its client alone', async (t) => {
    const { session } = await start(t, (req, res) => {
      if (req.url === '/whole') return res.end('whole');
      res.on('error', ignore).write('part', () => res.destroy(new Error('gave up')));
    });
    assert.equal((await get(session, '/cut')).code, NGHTTP2_INTERNAL_ERROR);
    assert.equal((await get(session, '/whole')).text, 'whole');
  });
});

onEngine('HTTP/2 as node:http', (start) => {
  test("makes the program's subclasses, and gives them Host and a socket", async (t) => {
    class Request extends http.IncomingMessage {}
    class Response extends http.ServerResponse {}
    const options = { IncomingMessage: Request, ServerResponse: Response };
    const { server, session } = await start(t, undefined, options);
    server.on('connection', (socket) => (socket.tenant = 'blue'));
    const outcome = get(session, '/', { ':authority': 'example.test:8' });
    const [req, res] = await nextRequest(server);
    assert.ok(req instanceof Request && res instanceof Response);
    assert.deepEqual(req.rawHeaders, ['host', 'example.test:8']);
    const { socket } = req;
    assert.deepEqual(
      [socket.remoteAddress, socket.remotePort, socket.localPort, socket.tenant, socket.encrypted],
      ['127.0.0.1', session.socket.localPort, server.address().port, 'blue', undefined],
    );
    assert.ok(res.socket === socket && socket.setNoDelay() === socket && socket.server === server);
    res.end();
    assert.equal((await outcome).status, 200);
  });

  test('marks a body of unknown length, as body parsers need', async (t) => {
    const { session } = await start(t, (req, res) => {
      res.end(`${req.headers['transfer-encoding']} ${req.headers['content-length']}`);
    });
    assert.equal((await post(session, '/', 'ab')).text, 'chunked undefined');
    assert.equal((await post(session, '/', 'ab', { 'content-length': 2 })).text, 'undefined 2');
    assert.equal((await get(session)).text, 'undefined undefined');
  });

  test('drops the fields of a connection, and keeps repeated ones', async (t) => {
    const { session } = await start(t, (_req, res) => {
      res.writeHead(200, 'Fine', {
        ...{ Connection: 'close', 'Keep-Alive': 'timeout=1', 'Transfer-Encoding': 'chunked' },
        ...{ Upgrade: 'x', 'Set-Cookie': ['a=1', 'b=2'], 'X-Padded': ' \xe9\t' },
      });
      res.write('a');
      res.end('b');
    });
    const { headers, text } = await get(session);
    assert.deepEqual(Object.keys(headers), [':status', 'set-cookie', 'x-padded', 'date']);
    assert.deepEqual([headers['set-cookie'], headers['x-padded']], [['a=1', 'b=2'], '\xe9']);
    assert.equal(text, 'ab');
    assert.equal((await get(session)).text, 'ab');
  });

  test('no header text adds a field', async (t) => {
    const { server, session } = await start(t);
    const outcome = get(session);
    const [, res] = await nextRequest(server);
    const link = '</a>; rel=preload';
    for (const value of ['a\r\nx-added: 1', 'a\u010d\u010ax-added: 1']) {
      assert.throws(() => res.setHeader('a', value), { code: 'ERR_INVALID_CHAR' });
      assert.throws(() => res.addTrailers({ a: value }), { code: 'ERR_INVALID_CHAR' });
      assert.throws(() => res.writeEarlyHints({ link, a: value }), { code: 'ERR_INVALID_CHAR' });
      assert.throws(() => res.writeEarlyHints({ link: `<${value}>` }), TypeError);
    }
    assert.throws(() => res.setHeader(':status', '500'), { code: 'ERR_INVALID_HTTP_TOKEN' });
    res.end('HTTP/1.1 103 Early Hints\r\nx-added: 1\r\n\r\n', 'ascii');
    const { interim, text } = await outcome;
    assert.deepEqual([interim, text.length], [[], 40]);
  });

  test('resets a response that cannot be sent, and says why', async (t) => {
    const { server, session } = await start(t);
    const withLength = (res, length) => res.setHeader('Content-Length', length);
    for (const [code, answer] of [
      ['ERR_HTTP_CONTENT_LENGTH_MISMATCH', (res) => withLength(res, 5).end('abc')],
      ['ERR_HTTP_CONTENT_LENGTH_MISMATCH', (res) => withLength(res, 2).write('abc')],
      ['ERR_FERRINGS_HTTP2_INVALID_RESPONSE', (res) => withLength(res, 'many').end('abc')],
      ['ERR_FERRINGS_HTTP2_INVALID_RESPONSE', (res) => res.writeHead(101).end()],
      [
        'ERR_FERRINGS_HTTP2_INVALID_RESPONSE',
        (res) => res.setHeader('a', 'a'.repeat(70_000)).end(),
      ],
      ['ERR_HTTP2_NO_SOCKET_MANIPULATION', (res) => res.socket.write('HTTP/1.1 200 OK\r\n\r\n')],
    ]) {
      const outcome = get(session);
      const [req, res] = await nextRequest(server);
      const failed = eventOf(req, 'error');
      answer(res.on('finish', () => assert.fail(`${answer} finished`)));
      assert.equal((await outcome).code, NGHTTP2_INTERNAL_ERROR, `${answer}`);
      assert.equal((await failed).cause.code, code);
    }
  });

  test("emits a response's events in node:http's order, and in the writer's context", async (t) => {
    const storage = new AsyncLocalStorage();
    const { server, session } = await start(t);
    for (const steps of [false, true]) {
      const outcome = get(session);
      const [, res] = await nextRequest(server);
      const seen = [];
      const note = (name) => () => seen.push(`${name} ${storage.getStore()}`);
      storage.run('mine', () => {
        if (steps) res.write('a', note('write'));
        res.end('b');
        res.on('finish', note('finish')).on('close', note('close'));
      });
      await Promise.all([outcome, once(res, 'close')]);
      assert.deepEqual(seen, [...(steps ? ['write mine'] : []), 'finish mine', 'close mine']);
      assert.ok(res.writableFinished && res.socket === null);
    }
  });

  test("ends a response whose end() is called from Node's prototype", async (t) => {
    const { session } = await start(t, (_req, res) => {
      http.ServerResponse.prototype.end.call(res, 'direct');
    });
    assert.equal((await get(session)).text, 'direct');
  });

  for (const [name, leave] of Object.entries({
    'a reset': (stream) => stream.close(NGHTTP2_CANCEL),
    'a lost connection': (stream) => stream.session.destroy(),
  })) {
    test(`${name} aborts the request, and fails what is unsent`, async (t) => {
      const { server, session } = await start(t);
      const stream = session.request({ ':path': '/' }).on('error', ignore);
      const [req, res] = await nextRequest(server);
      const { signal } = req;
      res.on('finish', () => assert.fail('finished'));
      const written = new Promise((resolve) => res.write(pattern(0, 900 * KiB), resolve));
      const events = Promise.all([eventOf(req, 'error'), eventOf(res, 'close'), written]);
      await once(stream, 'response');
      leave(stream);
      const [error, , writeError] = await events;
      assert.deepEqual([error.code, writeError.code], ['ECONNRESET', 'ECANCELED']);
      assert.ok(req.aborted && signal.aborted && req.socket.destroyed && !res.write('late'));
    });
  }

  test('req.destroy() resets its stream, and closes the request', async (t) => {
    const { server, session } = await start(t);
    const outcome = outcomeOf(upload(session));
    const [req] = await nextRequest(server);
    await once(req.destroy(), 'close');
    assert.equal((await outcome).code, NGHTTP2_INTERNAL_ERROR);
    assert.ok(!session.closed);
  });

  test('a handler may answer first and read afterwards, or never', async (t) => {
    const { server, session } = await start(t, (req, res) => req.url === '/never' && res.end('no'));
    assert.equal((await post(session, '/never', pattern(0, MiB))).text, 'no');
    post(session, '/later', pattern(0, MiB));
    const [req, res] = await nextRequest(server);
    const body = buffer(req);
    res.end();
    assert.ok((await body).equals(pattern(0, MiB)));
  });

  test('an expectation can be refused without its body', async (t) => {
    const { server, session } = await start(t);
    server.on('checkContinue', (_req, res) => res.writeHead(401).end('who?'));
    const stream = upload(session, '/', { expect: '100-continue' });
    const outcome = outcomeOf(stream);
    const [req] = await once(server, 'checkContinue');
    await Promise.all([eventOf(req, 'close'), once(stream, 'end')]);
    stream.end();
    const refused = await outcome;
    assert.deepEqual([refused.status, refused.text, refused.interim], [401, 'who?', []]);
    assert.equal((await get(session, '/', { expect: 'more' })).status, 417);
  });

  test('serves routes and files, and counts requests', async (t) => {
    const { server, session } = await start(t);
    const large = pattern(0, 500 * KiB);
    server.route('GET', '/large', large).route('POST', '/fixed', { status: 201, body: 'made' });
    server.route('GET', '/file/:from', (req, res) =>
      res.sendFile(__filename, { offset: Number(req.params.from), length: 10 }),
    );
    assert.ok((await get(session, '/large')).body.equals(large));
    const head = await get(session, '/large', { ':method': 'HEAD' });
    assert.deepEqual([head.text, head.headers['content-length']], ['', `${large.length}`]);
    const made = await post(session, '/fixed', pattern(0, 200 * KiB));
    assert.deepEqual([made.status, made.text], [201, 'made']);
    assert.equal((await get(session, '/file/1')).text, 'use strict');
    assert.equal((await get(session, '/other')).status, 404);
    const { requests, routeHits, refusals, activeConnections } = server.info();
    assert.deepEqual([requests, routeHits, refusals, activeConnections], [5, 4, { 404: 1 }, 1]);
  });

  test('refuses a large body or head, and keeps the connection', async (t) => {
    const errors = [];
    const handler = (req, res) =>
      text(req).then(
        (body) => res.end(body),
        (error) => errors.push(error.cause.code),
      );
    const { server, session } = await start(t, handler, { maxBodySize: 5, maxHeaderSize: 500 });
    assert.equal((await post(session, '/', '123456', { 'content-length': 6 })).status, 413);
    assert.equal((await post(session, '/', pattern(0, MiB))).status, 413);
    assert.equal((await get(session, '/', { large: 'a'.repeat(500) })).status, 431);
    assert.equal((await post(session, '/', '12345')).text, '12345');
    assert.deepEqual(errors, ['ERR_FERRINGS_BODY_TOO_LARGE']);
    assert.deepEqual(server.info().refusals, { 413: 2, 431: 1 });
  });

  test('a slow upload gets 408, and a silent stream times out alone', async (t) => {
    const handler = (req, res) => {
      if (req.url === '/silent') res.setTimeout(20);
      if (req.url === '/heard') res.setTimeout(20, () => res.end('late'));
    };
    const { session } = await start(t, handler, { requestTimeout: 250, headersTimeout: 250 });
    const slow = once(upload(session), 'response');
    assert.equal((await get(session, '/silent')).code, NGHTTP2_INTERNAL_ERROR);
    assert.equal((await get(session, '/heard')).text, 'late');
    assert.equal((await slow)[0][':status'], 408);
  });

  test("the server's timeout applies to each stream, and then to the connection", async (t) => {
    const { server, session } = await start(t, ignore, { keepAliveTimeout: 0 });
    server.timeout = 250;
    const goAway = once(session, 'goaway');
    assert.equal((await get(session)).code, NGHTTP2_INTERNAL_ERROR);
    assert.equal((await goAway)[0], 0);
  });

  test('keepAliveTimeout closes an idle connection, and spares a busy one', async (t) => {
    const { server, session } = await start(t, (_req, res) => setTimeout(() => res.end('ok'), 100));
    Object.assign(server, { keepAliveTimeout: 20, keepAliveTimeoutBuffer: 0 });
    const [{ text }, [code]] = await Promise.all([get(session), once(session, 'goaway')]);
    assert.deepEqual([text, code], ['ok', 0]);
    await until(() => server.info().activeConnections === 0);
  });

  test('close() sends GOAWAY, and finishes the open streams', async (t) => {
    const { server, session } = await start(t);
    const outcome = get(session);
    const [, res] = await nextRequest(server);
    let closed = false;
    server.close(() => (closed = true));
    await once(session, 'goaway');
    await sleep(20);
    assert.ok(!closed);
    res.end(pattern(0, 900 * KiB));
    assert.ok((await outcome).body.equals(pattern(0, 900 * KiB)));
    await until(() => closed);
  });

  test('closeIdleConnections() spares a busy one, and closeAllConnections() does not', async (t) => {
    const { server, session } = await start(t);
    const first = get(session);
    const [, res] = await nextRequest(server);
    server.closeIdleConnections();
    const second = get(session);
    const [req] = await nextRequest(server);
    res.end('whole');
    assert.equal((await first).text, 'whole');
    assert.ok(!session.closed);
    server.closeAllConnections();
    await eventOf(req, 'close');
    assert.ok(req.aborted && (await second).code !== 0);
  });

  test('a shutdown helper can tell a busy connection by its _httpMessage', async (t) => {
    const { server, session } = await start(t);
    const outcome = get(session);
    const [[socket], [, res]] = await Promise.all([
      once(server, 'connection'),
      nextRequest(server),
    ]);
    assert.ok(socket._httpMessage);
    res.end();
    await outcome;
    assert.equal(socket._httpMessage, null);
  });

  test('closeIdleConnections() closes an idle one', async (t) => {
    const { server, session } = await start(t, (_req, res) => res.end(), { keepAliveTimeout: 0 });
    await get(session);
    server.closeIdleConnections();
    await once(session, 'close');
  });
});
