'use strict';

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { createHash, randomBytes } = require('node:crypto');
const { once } = require('node:events');
const http = require('node:http');
const { Readable } = require('node:stream');
const { text } = require('node:stream/consumers');
const { it } = require('node:test');

const {
  bodyOf,
  CLOSE,
  exchange,
  get,
  head,
  onEngine,
  onEngineAndNode,
  RawClient,
  settled,
  statuses,
  until,
} = require('./support/http-engine');
const { sleep } = require('./support/traffic');

const CHUNKED = 'Transfer-Encoding: chunked';
const echo = (req, res) =>
  text(req).then(
    (body) => res.end(body),
    () => {},
  );

onEngineAndNode('requests', (serve) => {
  it('have the head, with duplicates joined by the rules', async (t) => {
    let req;
    const server = await serve(t, (request, res) => {
      req = request;
      res.end(
        JSON.stringify([req.socket.remoteAddress, req.socket.remotePort, req.socket.localPort]),
      );
    });
    const fields = [
      'X-A: 1',
      'x-a:\t2 ',
      'Cookie: a',
      'Cookie: b',
      'Set-Cookie: c',
      'Age: 1',
      'Age: 2',
      'Empty:',
      'Constructor: \xe9\xa0',
    ];
    const client = new RawClient(server).send(head('PATCH', '/a?b=c:d', ...fields));
    const addresses = JSON.parse(bodyOf(await client.until(']')));
    assert.deepEqual(addresses, ['127.0.0.1', client.socket.localPort, server.address().port]);
    assert.ok(req instanceof http.IncomingMessage && req instanceof Readable);
    assert.deepEqual([req.method, req.url, req.httpVersion], ['PATCH', '/a?b=c:d', '1.1']);
    assert.deepEqual(req.headers, {
      host: 'a',
      'x-a': '1, 2',
      cookie: 'a; b',
      'set-cookie': ['c'],
      age: '1',
      empty: '',
      constructor: '\xe9\xa0',
    });
    assert.deepEqual(req.rawHeaders.slice(0, 6), ['Host', 'a', 'X-A', '1', 'x-a', '2']);
    assert.deepEqual(req.headersDistinct.age, ['1', '2']);
  });

  it('have each method of http.METHODS', async (t) => {
    const seen = [];
    const server = await serve(t, (req, res) => res.end(void seen.push(req.method)));
    const methods = http.METHODS.filter((method) => method !== 'CONNECT');
    await exchange(server, methods.map((method) => head(method, '/')).join('') + get('/', CLOSE));
    assert.deepEqual(seen, [...methods, 'GET']);
  });

  it('give a chunked body and its trailers, whatever the case and extensions', async (t) => {
    const server = await serve(t, async (req, res) => {
      res.end(JSON.stringify([await text(req), req.trailers, req.rawTrailers, req.complete]));
    });
    const request = head('POST', '/', 'transfer-encoding: Chunked', CLOSE);
    const reply = await exchange(
      server,
      `${request}2;a="b"\r\nhe\r\n3\r\nllo\r\n0\r\nSum: 5\r\n\r\n`,
    );
    assert.deepEqual(JSON.parse(bodyOf(reply)), ['hello', { sum: '5' }, ['Sum', '5'], true]);
  });

  it('give an HTTP/1.0 body, and then the connection closes', async (t) => {
    const server = await serve(t, echo);
    const reply = await exchange(server, 'POST / HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi');
    assert.equal(bodyOf(reply), 'hi');
  });

  it('end and close even without a body', async (t) => {
    const events = [];
    const server = await serve(t, (req, res) => {
      for (const event of ['end', 'close', 'aborted']) req.on(event, () => events.push(event));
      res.end();
    });
    await exchange(server, get('/', CLOSE));
    await until(() => events.includes('close'));
    assert.deepEqual(events, ['end', 'close']);
  });

  it('can be read after the response that closes the connection', async (t) => {
    let body;
    const server = await serve(t, (req, res) => {
      body = '';
      req.on('data', (chunk) => (body += chunk));
      res.end();
    });
    await exchange(server, `${head('POST', '/', 'Content-Length: 2', CLOSE)}hi`);
    assert.equal(body, 'hi');
  });

  it('have an unread body skipped', async (t) => {
    const server = await serve(t, (req, res) => setImmediate(() => res.end(req.url)));
    const upload = head('PUT', '/1', 'Content-Length: 1000000') + 'x'.repeat(1e6);
    assert.match(await exchange(server, upload + get('/2', CLOSE)), /\/1HTTP.*\/2$/s);
  });

  it('can be answered after a `for await` is left early', async (t) => {
    const server = await serve(t, async (req, res) => {
      for await (const chunk of req) if (chunk.length > 0) break;
      res.writeHead(413, { Connection: 'close' }).end();
    });
    const reply = await exchange(server, `${head('PUT', '/', 'Content-Length: 9')}x`);
    assert.deepEqual(statuses(reply), [413]);
  });

  it('hold the sender back while they are not read, and lose nothing', async (t) => {
    const content = Buffer.concat(Array(64).fill(randomBytes(1 << 20)));
    let req, res;
    const server = await serve(t, (...pair) => ([req, res] = pair));
    const client = new RawClient(server).send(
      head('PUT', '/', `Content-Length: ${content.length}`),
    );
    client.socket.write(content);
    assert.ok((await settled(() => req?.readableLength)) < 8 << 20);
    assert.ok(client.socket.writableLength > 0);

    const hash = createHash('sha1');
    for await (const chunk of req) hash.update(chunk);
    res.end(hash.digest('hex'));
    await client.until(createHash('sha1').update(content).digest('hex'));
  });

  it('get a 100 that was expected, unless it is refused', async (t) => {
    const server = await serve(t, echo);
    const expecting = (value) => head('PUT', '/', 'Content-Length: 2', `Expect: ${value}`);
    const client = new RawClient(server).send(expecting('100-continue'));
    assert.equal(await client.until('\r\n\r\n'), 'HTTP/1.1 100 Continue\r\n\r\n');
    assert.deepEqual(statuses(await client.send('hi').until('hi')), [100, 200]);

    await new RawClient(server).send(expecting('magic')).until('HTTP/1.1 417 ');

    server.on('checkContinue', (req, res) => res.writeHead(403).end());
    assert.deepEqual(statuses(await exchange(server, expecting('100-continue'))), [403]);
  });

  it('do not share an AsyncLocalStorage store between connections', async (t) => {
    const storage = new AsyncLocalStorage();
    t.after(() => storage.disable());
    const server = await serve(t, async (req, res) => {
      const inherited = storage.getStore();
      storage.enterWith(req.url);
      await sleep(1);
      res.end(`${inherited} ${storage.getStore()}`);
    });
    const urls = Array.from({ length: 20 }, (_, index) => `/${index}`);
    const replies = await Promise.all(urls.map((url) => exchange(server, get(url, CLOSE))));
    assert.deepEqual(
      replies.map(bodyOf),
      urls.map((url) => `undefined ${url}`),
    );
  });

  for (const how of ['destroy', 'resetAndDestroy']) {
    const expected = ['aborted', 'req close', 'res close'];
    const stages = { body: `${head('PUT', '/', 'Content-Length: 9')}x`, reply: get('/') };
    for (const [stage, request] of Object.entries(stages)) {
      it(`abort once if the client calls ${how}() during the ${stage}`, async (t) => {
        const events = [];
        let late;
        const server = await serve(t, (req, res) => {
          if (req.url === '/other') return void setImmediate(() => res.end('mine'));
          late = res;
          req
            .on('aborted', () => events.push('aborted'))
            .on('close', () => events.push('req close'));
          res.on('finish', () => events.push('finish')).on('close', () => events.push('res close'));
          if (stage === 'reply') res.write('part');
        });
        const client = new RawClient(server).send(request);
        await until(() => late !== undefined);
        client.socket[how]();
        await until(() => events.length >= expected.length);

        // The next connection takes the place of the one that has gone.
        const other = new RawClient(server).send(get('/other', CLOSE));
        await once(server, 'request');
        const error = await new Promise((resolve) => late.write('late', resolve));
        late.end('later');
        assert.equal(error.code, 'ERR_STREAM_DESTROYED');
        assert.equal(bodyOf(await other.toEnd()), 'mine');
        assert.deepEqual(events.sort(), expected);
      });
    }
  }

  it('reach no handler if the client leaves during the headers', async (t) => {
    const server = await serve(t, () => assert.fail('dispatched'));
    const client = new RawClient(server);
    client.socket.end('GET / HTTP/1.1\r\nHo');
    assert.deepEqual(statuses(await client.toEnd()), [400]);
  });
});

onEngine('requests', (serve) => {
  it('get the rest of their body after a response that closes the connection', async (t) => {
    let body;
    const server = await serve(t, (req, res) => {
      body = text(req);
      res.end('early');
    });
    const client = new RawClient(server).send(head('POST', '/', 'Content-Length: 4', CLOSE));
    client.socket.allowHalfOpen = true;
    await client.until('early');
    client.socket.end('late');
    assert.equal(await body, 'late');
  });

  const post = (...fields) => head('POST', '/', ...fields);
  const MALFORMED = {
    'two lengths': `${post('Content-Length: 1', 'Content-Length: 1')}x`,
    'a length and chunked': `${post('Content-Length: 5', CHUNKED)}0\r\n\r\n`,
    'an empty length': post('Content-Length:'),
    'a signed length': `${post('Content-Length: +1')}x`,
    'an overflowing length': `${post('Content-Length: 18446744073709551617')}x`,
    '0x1 as a chunk size': `${post(CHUNKED)}0x1\r\nx\r\n0\r\n\r\n`,
    'a bare LF': post('A: b\nC: d'),
    'a folded header': post('A: b', ' c'),
    'a space before the colon': post('A : b'),
    'no Host': 'GET / HTTP/1.1\r\n\r\n',
    'two Hosts': post('Host: b'),
  };
  for (const [name, request] of Object.entries(MALFORMED)) {
    it(`with ${name} get 400 and a close, wherever they are split`, async (t) => {
      const server = await serve(t, (req, res) => {
        assert.notEqual(req.url, '/smuggled');
        echo(req, res);
      });
      const split = async (at) => {
        const client = new RawClient(server).send(request.slice(0, at));
        await once(client.socket, 'connect');
        await sleep(5);
        return statuses(await client.send(request.slice(at) + get('/smuggled')).toEnd());
      };
      const results = await Promise.all(Array.from(request, (_, at) => split(at)));
      assert.deepEqual(results, Array(request.length).fill([400]));
    });
  }

  it('before a malformed one are answered first', async (t) => {
    const server = await serve(t, (req, res) => sleep(10).then(() => echo(req, res)));
    for (const malformed of [MALFORMED['no Host'], MALFORMED['0x1 as a chunk size']]) {
      assert.deepEqual(statuses(await exchange(server, get('/') + malformed)), [200, 400]);
    }
  });

  it('that are malformed go to a clientError listener, which may answer', async (t) => {
    const server = await serve(t, echo);
    const codes = [];
    server.on('clientError', (error) => codes.push(error.code));
    assert.deepEqual(statuses(await exchange(server, 'NOPE / HTTP/1.1\r\n\r\n')), [400]);
    server.on('clientError', (error, socket) => socket.end('HTTP/1.1 418 Mine\r\n\r\n'));
    assert.equal(await exchange(server, post('Content-Length: x')), 'HTTP/1.1 418 Mine\r\n\r\n');
    assert.deepEqual(codes, ['HPE_INVALID_METHOD', 'HPE_INVALID_CONTENT_LENGTH']);
  });

  it('past a limit get its status and a close', async (t) => {
    const server = await serve(t, echo, { maxHeaderSize: 200, maxBodySize: 4 });
    server.maxHeadersCount = 3;
    const status = async (request) => statuses(await exchange(server, request));
    assert.deepEqual(await status(`${post('Content-Length: 4', CLOSE)}four`), [200]);
    assert.deepEqual(await status(get('/', `A: ${'a'.repeat(200)}`)), [431]);
    assert.deepEqual(await status(get('/', 'A: 1', 'B: 2', 'C: 3')), [431]);
    assert.deepEqual(await status(post('Content-Length: 5', 'Expect: 100-continue')), [413]);
    assert.deepEqual(await status(`${post(CHUNKED)}3\r\nabc\r\n2\r\n`), [413]);
  });

  it('that are too slow get 408', async (t) => {
    const server = await serve(t, echo, { headersTimeout: 30, requestTimeout: 60 });
    for (const start of ['', 'GET / HT', `${post('Content-Length: 2')}x`]) {
      assert.deepEqual(statuses(await exchange(server, start)), [408]);
    }
  });
});
