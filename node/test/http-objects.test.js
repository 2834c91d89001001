'use strict';
// What middleware and instrumentation do to a request, a response and their socket.

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const diagnostics = require('node:diagnostics_channel');
const { once } = require('node:events');
const http = require('node:http');
const { PerformanceObserver } = require('node:perf_hooks');
const { Duplex, PassThrough } = require('node:stream');
const { text } = require('node:stream/consumers');
const { finished } = require('node:stream/promises');
const { describe, it } = require('node:test');
const util = require('node:util');
const v8 = require('node:v8');

const express = require('express');
const { WebSocket, WebSocketServer } = require('ws');

const engine = require('./support/http-engine');
const { randomness, SEED } = require('./support/random');

const { bodyOf, CLOSE, exchange, get, head, RawClient, statuses, until, urlOf } = engine;
const UPGRADE = ['Connection: Upgrade', 'Upgrade: echo'];
const hello = (req, res) => res.end('hello');

function patch(t, prototype, name, onCall) {
  const had = Object.hasOwn(prototype, name);
  const original = prototype[name];
  prototype[name] = function (...list) {
    onCall(...list);
    return original.apply(this, list);
  };
  t.after(() => (had ? (prototype[name] = original) : delete prototype[name]));
}

engine.onEveryServer('a response', (serve) => {
  it("is of Node's class or the program's, as its request is", async (t) => {
    class Request extends http.IncomingMessage {
      #mark = 'request';
      get mark() {
        return this.#mark;
      }
    }
    function Response(...list) {
      http.ServerResponse.apply(this, list);
    }
    util.inherits(Response, http.ServerResponse);
    Response.prototype.end = function (body) {
      return http.ServerResponse.prototype.end.call(this, `${body} response`);
    };
    const options = { IncomingMessage: Request, ServerResponse: Response, uniqueHeaders: ['a'] };
    const server = await serve(t, (req, res) => res.setHeader('A', [1, 2]).end(req.mark), options);
    assert.match(await exchange(server, get('/', CLOSE)), /\r\nA: 1; 2\r\n.*request response$/s);
  });

  it('survives a new prototype, in a framework that the server cannot see', async (t) => {
    const app = express().post('/:id', express.text(), (req, res) =>
      res.send(req.params.id + req.body),
    );
    const server = await serve(t, (req, res) => app(req, res));
    const reply = await fetch(urlOf(server, '/7'), { method: 'POST', body: '!' });
    assert.equal(await reply.text(), '7!');
  });

  it('goes through the methods that middleware has wrapped', async (t) => {
    const server = await serve(t, (req, res) => {
      const { end, writeHead } = res;
      res.writeHead = (...list) => writeHead.apply(res.setHeader('Late', 'yes'), list);
      res.end = (body) => {
        if (!res._header) res._implicitHeader();
        res.write(String(res._header.includes('Late: yes')));
        setImmediate(() => end.call(res, body));
      };
      res.end('!');
    });
    const reply = await fetch(urlOf(server));
    assert.deepEqual([reply.headers.get('late'), await reply.text()], ['yes', 'true!']);
  });

  for (const [Class, ...names] of [
    [http.ServerResponse, 'writeHead', '_implicitHeader', 'end', 'assignSocket', 'detachSocket'],
    [http.OutgoingMessage, 'end', 'setHeader', 'getHeader', '_storeHeader', '_send', '_writeRaw'],
  ]) {
    for (const name of names) {
      it(`runs a patch to ${Class.name}.prototype.${name}`, async (t) => {
        const server = await serve(t, (req, res) =>
          res.setHeader('A', 'b').end(res.getHeader('a')),
        );
        let calls = 0;
        patch(t, Class.prototype, name, () => calls++);
        assert.equal(bodyOf(await exchange(server, get('/', CLOSE))), 'b');
        assert.ok(calls > 0);
      });
    }
  }

  it('can be derived from, and have its methods wrapped on a prototype', async (t) => {
    const server = await serve(t, (req, res) => {
      const { end } = res;
      const wrapper = { end: (body) => end.call(res, `wrapped ${body}`) };
      Object.setPrototypeOf(res, Object.setPrototypeOf(wrapper, Object.getPrototypeOf(res)));
      Object.create(req).read(0);
      res.setHeader('A', 'b').end(Object.create(res).getHeader('a'));
    });
    assert.equal(
      await (await fetch(urlOf(server), { method: 'POST', body: 'a' })).text(),
      'wrapped b',
    );
  });

  it('tells the listeners that come a tick after its end', async (t) => {
    const events = [];
    const server = await serve(t, (req, res) => {
      process.nextTick(() => res.on('finish', () => events.push('finish')));
      res.end('hello');
      process.nextTick(() =>
        [req, res].forEach((it) => it.on('close', () => events.push('close'))),
      );
    });
    await new RawClient(server).send(get('/')).until('hello');
    await until(() => events.join() === 'finish,close,close');
  });

  it('sends nothing once it is detached, and counts no raw write ahead of it', async (t) => {
    const server = await serve(t, ({ socket, url }, res) => {
      socket.write('HTTP/1.1 103 Early Hints\r\n\r\n');
      if (url === '/detached') res.detachSocket(socket);
      res.end('hello');
      if (url === '/detached') socket.end();
    });
    const client = new RawClient(server).send(get('/'));
    await client.until('hello');
    assert.deepEqual(statuses(await client.send(get('/detached')).toEnd()), [103, 200, 103]);
  });

  it("shows its events, and its request's, to a patch of emit", async (t) => {
    const server = await serve(t, hello);
    const events = [];
    patch(t, http.ServerResponse.prototype, 'emit', (name) => events.push(`res ${name}`));
    patch(t, http.IncomingMessage.prototype, 'emit', (name) => events.push(`req ${name}`));
    await new RawClient(server).send(get('/')).until('hello');
    const wanted = [
      'res socket',
      'res prefinish',
      'res finish',
      'res close',
      'req end',
      'req close',
    ];
    await until(() => wanted.every((name) => events.includes(name)));
  });

  it('ends in the same state whether or not anything listens', async (t) => {
    const exchanges = [];
    const server = await serve(t, (req, res) => {
      exchanges.push({ req, res });
      if (req.url === '/heard') for (const each of [req, res]) each.on('close', () => {});
      res.end('hello');
    });
    await exchange(server, get('/') + get('/heard') + get('/', CLOSE));
    await until(() => exchanges.every(({ req, res }) => req.closed && res.closed));
    for (const { req, res } of exchanges) {
      const flags = [res.headersSent, res.writableEnded, res.writableFinished, res.destroyed];
      flags.push(res.socket === null, req.complete, req.readableEnded, req.destroyed, !req.aborted);
      assert.deepEqual(
        flags,
        flags.map(() => true),
      );
    }
  });

  it('finishes in the context in which it ended, also in a busy turn', async (t) => {
    const storage = new AsyncLocalStorage();
    const seen = [];
    const server = await serve(t, (req, res) => {
      const end = () =>
        res.end('hello').on('finish', () => seen.push([req.url, storage.getStore()]));
      storage.run(req.url, () => (req.url.endsWith('0') ? Promise.resolve().then(end) : end()));
    });
    const clients = Array.from({ length: 30 }, () => new RawClient(server));
    for (const round of [1, 2]) {
      clients.forEach((client, index) => client.send(get(`/${index}`)));
      await until(() => seen.length === round * clients.length);
    }
    for (const [url, store] of seen) assert.equal(store, url);
  });

  it('is published to diagnostics_channel and perf_hooks', async (t) => {
    const server = await serve(t, hello);
    const heard = [];
    const names = ['net.server.socket', 'http.server.request.start', 'http.server.response.finish'];
    if (parseInt(process.versions.node) >= 24) names.push('http.server.response.created');
    for (const name of names) {
      const listener = ({ socket, request }) => heard.push([name, socket ?? request.socket]);
      diagnostics.subscribe(name, listener);
      t.after(() => diagnostics.unsubscribe(name, listener));
    }
    const entries = [];
    const observer = new PerformanceObserver((list) => entries.push(...list.getEntries()));
    observer.observe({ type: 'http' });
    t.after(() => observer.disconnect());

    await exchange(server, get('/seen', CLOSE));
    // With an I/O thread, the client can have the response before the server hears that it left.
    await until(() => entries.length > 0 && heard.length >= names.length);
    assert.deepEqual(heard.map(([name]) => name).sort(), names.sort());
    assert.equal(new Set(heard.map(([, socket]) => socket)).size, 1);
    const [{ name, detail }] = entries;
    assert.deepEqual([name, detail.req.url, detail.res.statusCode], ['HttpRequest', '/seen', 200]);
  });
});

engine.onEveryServer('req.socket', (serve) => {
  it('is one stream for the whole connection, in every event', async (t) => {
    const sockets = new Set();
    const server = await serve(t, (req, res) =>
      hello(sockets.add(req.socket).add(res.socket), res),
    );
    server.on('connection', (socket) => sockets.add(socket));
    server.on('upgrade', (req, socket) => sockets.add(req.socket).add(socket.end('bye')));
    await exchange(server, get('/') + get('/', ...UPGRADE));
    assert.equal(sockets.size, 1);
    assert.ok([...sockets][0] instanceof Duplex);
  });

  it('counts the bytes on the wire, during and after the connection', async (t) => {
    const server = await serve(t, (req, res) => req.resume().on('end', () => res.end('hello')));
    server.route?.('GET', '/fixed', 'hello');
    server.on('upgrade', (req, socket) => socket.pipe(socket).write('upgraded'));
    for (const last of [get('/', CLOSE), get('/', ...UPGRADE)]) {
      const client = new RawClient(server);
      const [socket] = await once(server, 'connection');
      const counts = () => [socket.bytesRead, socket.bytesWritten];
      const clientCounts = () => [client.socket.bytesWritten, client.socket.bytesRead];
      client.send(
        `${head('PUT', '/', 'Transfer-Encoding: chunked')}1\r\na\r\n0\r\n\r\n${get('/fixed')}`,
      );
      await until(() => client.text.match(/hello/g)?.length === 2);
      assert.deepEqual(counts(), clientCounts());
      client.socket.end(last + (last.includes(CLOSE) ? '' : 'more'));
      await Promise.all([client.closed, once(socket, 'close')]);
      assert.deepEqual(counts(), clientCounts());
    }
  });

  it('has an _httpMessage for as long as a response is under way', async (t) => {
    const server = await serve(t, () => {});
    const client = new RawClient(server).send(get('/'));
    const [{ socket }, res] = await once(server, 'request');
    assert.equal(socket._httpMessage, res);
    res.end('hello');
    await client.until('hello');
    assert.equal(socket._httpMessage, null);
  });

  it('has one while a client that does not read is owed a short response', async (t) => {
    const server = await serve(t, (req, res) => res.end(`${'x'.repeat(10_000)}!`));
    const client = new RawClient(server);
    const [socket] = await once(server, 'connection');
    client.socket.pause();
    let delivered = -1;
    do {
      delivered++;
      client.send(get('/'));
      await once(server, 'request');
      await new Promise(setImmediate);
    } while (!socket._httpMessage);
    // Each time that it had none, a shutdown helper could have destroyed it.
    socket.destroy();
    client.socket.resume();
    assert.ok(delivered > 0 && (await client.toEnd()).split('!').length > delivered);
  });

  it("gives the raw input to a listener, and the client's end", async (t) => {
    const server = await serve(t, hello);
    let seen = '';
    server.on('connection', (socket) => {
      socket.on('data', (chunk) => (seen += chunk)).on('end', () => (seen += 'end'));
    });
    const client = new RawClient(server).send(get('/'));
    await client.until('hello');
    client.socket.end();
    await until(() => seen === `${get('/')}end`);
  });

  it('finishes as a stream when the client ends the connection', async (t) => {
    const server = await serve(t, hello);
    const client = new RawClient(server).send(get('/'));
    const [socket] = await once(server, 'connection');
    await Promise.all([finished(socket), client.until('hello').then(() => client.socket.end())]);
  });

  it('can be taken for a WebSocket by a request handler', async (t) => {
    const sockets = new WebSocketServer({ noServer: true });
    const echo = (socket) => socket.on('message', (data) => socket.send(data));
    const server = await serve(t, (req) =>
      sockets.handleUpgrade(req, req.socket, Buffer.alloc(0), echo),
    );
    const client = new WebSocket(urlOf(server).replace('http', 'ws'));
    await once(client, 'open');
    for (const message of ['hi', 'x'.repeat(1 << 20)]) {
      client.send(message);
      assert.ok(String((await once(client, 'message'))[0]) === message);
    }
    client.close(4000);
    assert.equal((await once(client, 'close'))[0], 4000);
  });

  it('serves nothing once a connection listener has destroyed it', async (t) => {
    const server = await serve(t, () => assert.fail('dispatched'));
    server.on('connection', (socket) => socket.destroy());
    assert.equal(await exchange(server, get('/')), '');
  });

  it("can be read by the program before the server's own listener gets it", async (t) => {
    const server = await serve(t, (req, res) => res.end(req.socket.proxied));
    const [own] = server.listeners('connection');
    server.off('connection', own).on('connection', (socket) =>
      socket.once('readable', () => {
        socket.proxied = String(socket.read(5));
        own.call(server, socket);
      }),
    );
    assert.equal(bodyOf(await exchange(server, `PROXY${get('/', CLOSE)}`)), 'PROXY');
  });

  it('may be any Duplex that the program emits', async (t) => {
    const server = await serve(t, hello);
    const [readable, writable] = [new PassThrough(), new PassThrough()];
    server.emit('connection', Duplex.from({ readable, writable }));
    readable.write(get('/', CLOSE));
    assert.match(String((await once(writable, 'data'))[0]), /^HTTP\/1.1 200 OK/);
  });
});

engine.onDropInAndNode('a server takes', (serve) => {
  const echo = async (req, res) => res.end(`${req.url} ${await text(req)} ${req.rawTrailers}`);
  const chunked = (body) => head('PUT', '/', 'Transfer-Encoding: chunked', CLOSE) + body;
  for (const [name, request, body, options] of [
    [
      'an empty coding',
      `${head('PUT', '/', 'Transfer-Encoding: ,chunked', CLOSE)}1\r\na\r\n0\r\n\r\n`,
      '/ a ',
    ],
    ['a path as Host', `GET / HTTP/1.1\r\nHost: /var/run/x.sock\r\n${CLOSE}\r\n\r\n`, '/  '],
    ['a fragment', get('/a#b', CLOSE), '/a#b  '],
    ['loose chunk extensions', chunked('1;a=;=b;c=d"e"\r\na\r\n0\r\n\r\n'), '/ a '],
    ['Host as a trailer', chunked('0\r\nHost: b\r\n\r\n'), '/  Host,b'],
    ['bare LFs if it is told to', 'GET / HTTP/1.0\nA: b\n\n', '/  ', { insecureHTTPParser: true }],
  ]) {
    it(name, async (t) => {
      const server = await serve(t, echo, options);
      assert.equal(bodyOf(await exchange(server, request)), body);
    });
  }

  it("a bad request to clientError, with Node's own error", async (t) => {
    const server = await serve(t, hello);
    server.on('clientError', (error, socket) =>
      setImmediate(() => socket.end(`${error.code} ${error.bytesParsed} ${error.rawPacket}`)),
    );
    assert.equal(await exchange(server, 'Oops'), 'HPE_INVALID_METHOD 1 Oops');
  });

  it("the bytes behind an upgrade as its listener's head", async (t) => {
    const server = await serve(t, hello);
    server.on('upgrade', (req, socket, first) => socket.end(first));
    assert.equal(await exchange(server, `${get('/', ...UPGRADE)}first`), 'first');
  });

  it('requests past maxRequestsPerSocket to dropRequest', async (t) => {
    const server = await serve(t, hello);
    server.maxRequestsPerSocket = 1;
    const dropped = once(server, 'dropRequest');
    assert.deepEqual(statuses(await exchange(server, get('/') + get('/2', CLOSE))), [200, 503]);
    assert.equal((await dropped)[0].url, '/2');
  });
});

describe('the short cuts', () => {
  const NAMES = [
    'A',
    'a',
    'X-Y',
    'Content-Type',
    '__proto__',
    '1',
    'bad name',
    'Set-Cookie',
    'Cookie',
  ];
  NAMES.push('Date', 'Keep-Alive', 'Content-Disposition', 'Expect');
  const VALUES = ['b', 'c', '', 7, ' d\t', 'é', '€', 'a\r\nb', ['e', 'f'], undefined, null, true];
  const FRAMING = ['Content-Length', 'Transfer-Encoding', 'Connection', 'Date'];

  it(`send what Node sends (seed ${SEED})`, async (t) => {
    const { below, pick, some } = randomness();
    const body = () => pick([undefined, '', 'text', 'é', Buffer.from('bytes'), 'x'.repeat(20_000)]);
    const step = () =>
      pick([
        ...Array(4).fill(['setHeader', pick(NAMES), pick(VALUES)]),
        ['appendHeader', pick(NAMES), 'g'],
        ['getHeader', pick(NAMES)],
        ['removeHeader', pick([...NAMES, ...FRAMING])],
        ['setHeader', 'Connection', pick(['close', 'keep-alive'])],
        [
          'writeHead',
          pick([200, 204, 304, 404]),
          Object.fromEntries(some(3, () => [pick(NAMES), pick(VALUES)])),
        ],
        ['getHeaders'],
      ]);
    const scripts = Array.from({ length: 1500 }, () => {
      const last = body();
      const length =
        below(3) === 0 ? [['setHeader', 'content-length', Buffer.byteLength(last ?? '')]] : [];
      return [...length, ...some(4, step), ['end', last]];
    });
    const outcomes = await Promise.all(
      [require('ferrings/http'), http].map(async ({ createServer }) => {
        const results = [];
        const server = createServer({ backend: engine.BACKEND }, (req, res) => {
          const returned = scripts[req.url.slice(1)].map(([method, ...list]) => {
            try {
              const value = res[method](
                ...list.map((it) => (it instanceof Buffer ? it : structuredClone(it))),
              );
              return value === res ? 'itself' : value;
            } catch (error) {
              return error.code;
            }
          });
          if (!res.writableEnded) req.socket.destroy();
          results.push([returned, res._last, res.chunkedEncoding, res._contentLength]);
        });
        await engine.listen(t, server);
        for (const index of scripts.keys()) {
          const client = new RawClient(server);
          client.socket.end(
            head(index % 7 ? 'GET' : 'HEAD', `/${index}`, ...(index % 5 ? [] : [CLOSE])),
          );
          await client.closed;
          results.at(-1).push(client.text, client.socket.bytesRead);
        }
        return results;
      }),
    );
    for (const [index, script] of scripts.entries()) {
      assert.deepEqual(
        outcomes[0][index],
        outcomes[1][index],
        util.inspect([script, outcomes[0][index], outcomes[1][index]], {
          depth: 4,
          maxStringLength: 300,
        }),
      );
    }
  });

  engine.onEngine('with Express', (serve) => {
    v8.setFlagsFromString('--allow-natives-syntax');
    const haveOneFastShape = new Function(
      'a',
      'b',
      'return %HaveSameMap(a, b) && %HasFastProperties(a)',
    );

    for (const name of ['express', 'express4']) {
      it(`give the objects of ${name} one shape`, async (t) => {
        const seen = [];
        const app = require(name)().get('/', (req, res) => seen.push([req, res.send('hello')]));
        const server = await serve(t, app);
        await exchange(server, get('/').repeat(20) + get('/', CLOSE));
        for (const side of [0, 1]) assert.ok(haveOneFastShape(seen[18][side], seen[19][side]));
      });
    }

    it("leave an upgrade's request plain", async (t) => {
      const server = await serve(t, express());
      server.on('upgrade', (req, socket) => socket.end((req.query = 'assignable')));
      assert.equal(await exchange(server, get('/', ...UPGRADE)), 'assignable');
    });
  });
});
