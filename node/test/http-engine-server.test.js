'use strict';

const assert = require('node:assert/strict');
const { execFile, execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { it } = require('node:test');
const { promisify } = require('node:util');

const { createHttpServer, Socket } = require('ferrings');

const {
  bodyOf,
  CLOSE,
  exchange,
  get,
  head,
  listen,
  onEngine,
  onEngineAndNode,
  RawClient,
  statuses,
  until,
  urlOf,
} = require('./support/http-engine');
const { BACKEND, block, sleep } = require('./support/traffic');

const UPGRADE = ['Connection: Upgrade', 'Upgrade: echo'];
const hello = (req, res) => res.end('hello');
const countOf = (server) => promisify(server.getConnections).call(server);

async function runScript(source, env = {}) {
  const options = { cwd: __dirname, env: { ...process.env, ...env }, timeout: 60_000 };
  return (await promisify(execFile)(process.execPath, ['-e', source], options)).stdout.trim();
}

it("refuses a head limit that is too large, even if it is Node's default", async () => {
  const source = "require('ferrings').createHttpServer()";
  const env = { NODE_OPTIONS: `--max-http-header-size=${32 << 20}` };
  await assert.rejects(runScript(source, env), /maxHeaderSize must be an integer from 1 to/);
});

onEngine('at close()', (serve) => {
  it('a request that has reached the kernel is answered', async (t) => {
    const server = await serve(t, hello);
    const client = new RawClient(server).send(get('/'));
    await client.until('hello');
    client.send(get('/'));
    block(100);
    server.close();
    assert.deepEqual(statuses(await client.toEnd()), [200, 200]);
  });

  it('so are more of them than there are receive buffers', async (t) => {
    const server = await serve(t, hello, { bufferCount: 4 });
    const clients = Array.from({ length: 40 }, () => new RawClient(server).send(get('/')));
    for (const client of clients) await client.until('hello');
    for (const client of clients) client.send(get('/'));
    block(100);
    server.close();
    for (const client of clients) assert.deepEqual(statuses(await client.toEnd()), [200, 200]);
  });

  it('a new connection gets its first request answered, and no other', async (t) => {
    const server = await serve(t, hello);
    const client = new RawClient(server);
    await once(server, 'connection');
    server.close();
    await sleep(50); // For an I/O thread to hear of it.
    const reply = await client.send(get('/') + get('/')).toEnd();
    assert.deepEqual(statuses(reply), [200]);
    assert.match(reply, /Connection: close\r\n/);
  });

  it('a new connection is closed without a word if it stays silent', async (t) => {
    const server = await serve(t, hello, { headersTimeout: 0, requestTimeout: 0 });
    const client = new RawClient(server);
    await once(server, 'connection');
    await once(server.close(), 'close');
    assert.equal(await client.toEnd(), '');
  });
});

onEngineAndNode('a server', (serve) => {
  it("does not count a busy handler's time against the response that it then writes", async (t) => {
    const body = Buffer.alloc(24 << 20);
    const server = await serve(t, (req, res) => {
      block(1200);
      res.end(body);
    });
    server.timeout = 1000;
    assert.equal((await (await fetch(urlOf(server))).arrayBuffer()).byteLength, body.length);
  });

  it("sends what a response has written before the client's FIN, and a raw write behind it", async (t) => {
    const piece = 'x'.repeat(1 << 20);
    for (const last of ['', 'raw']) {
      const server = await serve(t, (req, res) => {
        res.setHeader('Content-Length', 16 << 20);
        for (let count = 0; count < 8; count++) res.write(piece);
        if (last) req.socket.write(last);
      });
      const client = new RawClient(server);
      client.socket.end(get('/'));
      assert.ok(bodyOf(await client.toEnd()) === piece.repeat(8) + last);
    }
  });

  it('counts and announces its connections, and drops those over maxConnections', async (t) => {
    const server = await serve(t, (req, res) => res.end(req.socket.mark));
    server.maxConnections = 1;
    let closed;
    server.on('connection', (socket) => {
      socket.mark = 'marked';
      closed = once(socket, 'close');
    });
    const client = new RawClient(server).send(get('/'));
    await client.until('marked');
    assert.equal(await exchange(server, get('/')), '');
    assert.equal(await countOf(server), 1);
    client.socket.end();
    await closed;
    assert.equal(await countOf(server), 0);
  });

  it('closes idle connections at close(), and can listen again', async (t) => {
    const server = await serve(t, hello, { keepAliveTimeout: 600_000 });
    const idle = new RawClient(server).send(get('/'));
    await idle.until('hello');
    await Promise.all([once(server.close(), 'close'), idle.closed]);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    assert.equal(bodyOf(await exchange(server, get('/', CLOSE))), 'hello');
  });

  it('spares a busy connection in closeIdleConnections(), but not closeAllConnections()', async (t) => {
    const server = await serve(t, () => {});
    const busy = new RawClient(server).send(get('/'));
    const [, res] = await once(server, 'request');
    server.closeIdleConnections();
    res.write('still');
    await busy.until('still');
    server.closeAllConnections();
    await Promise.all([busy.closed, once(res, 'close')]);
  });

  it('takes a keepAliveTimeout that is set after it listens', async (t) => {
    const server = await serve(t, hello);
    server.keepAliveTimeout = 10;
    server.keepAliveTimeoutBuffer = 0;
    assert.match(await exchange(server, get('/')), /Keep-Alive: timeout=0\r\n.*hello$/s);
  });

  it('closes a connection whose answered upload is left unread', async (t) => {
    const refuse = (req, res) => req.once('data', () => res.writeHead(413).end(void req.pause()));
    const server = await serve(t, refuse, { keepAliveTimeout: 10, keepAliveTimeoutBuffer: 0 });
    const client = new RawClient(server).send(head('POST', '/', 'Content-Length: 2000000'));
    assert.deepEqual(statuses(await client.send('x'.repeat(1_000_000)).toEnd()), [413]);
  });

  it('tells a listener of inactivity, and closes the connection if there is none', async (t) => {
    const server = await serve(t, (req, res) => {
      // It is told again if that write takes as long.
      if (req.url === '/heard') res.setTimeout(10, () => res.writableEnded || res.end('timed out'));
    });
    assert.equal(bodyOf(await exchange(server, get('/heard', CLOSE))), 'timed out');
    server.setTimeout(10);
    assert.equal(await exchange(server, get('/')), '');
  });

  it('hands over the socket and every later byte for an upgrade or a tunnel', async (t) => {
    const server = await serve(t, hello);
    const plain = await new RawClient(server).send(get('/', ...UPGRADE)).until('hello');
    assert.equal(statuses(plain)[0], 200, 'without a listener it is an ordinary request');
    assert.equal(await exchange(server, head('CONNECT', 'a:1')), '');

    const echo = (req, socket, first) => {
      socket.write(`${req.method} ${req.url} ${req.socket === socket} ${first}`);
      socket.pipe(socket);
    };
    server.on('upgrade', echo).on('connect', echo);
    const bulk = 'x'.repeat(1 << 20);
    for (const [request, start] of [
      [get('/ws', ...UPGRADE), 'GET /ws'],
      [head('CONNECT', 'a:1'), 'CONNECT a:1'],
    ]) {
      const client = new RawClient(server);
      client.socket.end(request + get('/not-http') + bulk);
      assert.ok((await client.toEnd()) === `${start} true ${get('/not-http')}${bulk}`);
    }
    await once(server.close(), 'close');
  });
});

onEngine('a server', (serve) => {
  it('finishes a request under way at close(), and says that it closes', async (t) => {
    const server = await serve(t, () => {});
    const busy = new RawClient(server).send(get('/'));
    const [, res] = await once(server, 'request');
    const closed = once(server.close(), 'close');
    res.end('last');
    assert.match(await busy.toEnd(), /Connection: close\r\n.*last$/s);
    await closed;
    assert.equal(server.info(), null);
  });

  it('cuts off a closing connection whose client does not read, in closeAllConnections()', async (t) => {
    const server = await serve(t, (req, res) => res.end(Buffer.alloc(64 << 20)));
    const client = new RawClient(server).send(get('/', CLOSE));
    client.socket.pause();
    t.after(() => client.socket.destroy());
    await until(() => server.info().bytesSent > 0);
    server.close().closeAllConnections();
    await once(server, 'close');
  });

  it('ends a connection at maxRequestsPerSocket', async (t) => {
    const server = await serve(t, hello);
    server.maxRequestsPerSocket = 2;
    const reply = await exchange(server, get('/').repeat(3));
    assert.deepEqual(reply.match(/Connection: .+/g), ['Connection: keep-alive', CLOSE]);
  });

  it('upgrades to a ferrings Socket, after the responses before it', async (t) => {
    const server = await serve(t, (req, res) => setImmediate(() => res.end(Buffer.alloc(1 << 20))));
    server.on('upgrade', (req, socket) => socket.end(`ours: ${socket instanceof Socket}`));
    const reply = await exchange(server, get('/') + get('/', ...UPGRADE));
    assert.ok(bodyOf(reply) === `${'\0'.repeat(1 << 20)}ours: true`);
    await until(async () => (await countOf(server)) === 0);
  });

  it('answers a route itself, in its place among the responses', async (t) => {
    const seen = [];
    const server = await serve(t, (req, res) => {
      seen.push(`${req.method} ${req.url}`);
      setImmediate(hello, req, res);
    });
    server.route('GET', '/up', 'old').route('GET', '/up', 'up');
    server.route('post', '/sink', { status: 204, headers: { A: 'b' } });
    const requests = [
      get('/1'),
      get('/up?x'),
      head('HEAD', '/up'),
      `${head('POST', '/sink', 'Content-Length: 2')}hi`,
      head('PUT', '/up', CLOSE),
    ];
    const kept = 'Connection: keep-alive\r\nKeep-Alive: timeout=5\r\n';
    const up = `200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 2\r\n${kept}\r\n`;
    assert.deepEqual((await exchange(server, requests.join(''))).split('HTTP/1.1 ').slice(1), [
      `200 OK\r\n${kept}Content-Length: 5\r\n\r\nhello`,
      `${up}up`,
      up,
      `204 No Content\r\nA: b\r\n${kept}\r\n`,
      `200 OK\r\n${CLOSE}\r\nContent-Length: 5\r\n\r\nhello`,
    ]);
    assert.deepEqual(seen, ['GET /1', 'PUT /up']);
  });

  it('serves 200 clients through four small buffers, and counts their bytes', async (t) => {
    const options = { bufferCount: 4, bufferSize: 512, eventQueueCapacity: 8 };
    const server = await serve(
      t,
      (req, res) => req.pipe(res.setHeader('Content-Length', 20_000)),
      options,
    );
    const bodies = Array.from({ length: 200 }, (_, index) =>
      `${index}`.padEnd(20_000, `,${index}`),
    );
    const start = head('PUT', '/', 'Content-Length: 20000', CLOSE);
    const replies = await Promise.all(bodies.map((body) => exchange(server, start + body)));
    assert.ok(replies.every((reply, index) => bodyOf(reply) === bodies[index]));
    await until(() => server.info().activeConnections === 0);
    assert.equal(server.info().bytesReceived, 200 * (start.length + 20_000));
  });
});

it('a route is answered while JavaScript is blocked, with ioThread', async (t) => {
  const server = createHttpServer({ ioThread: true, backend: BACKEND }).route('GET', '/', 'up');
  await listen(t, server);
  const source = `fetch('${urlOf(server)}').then((r) => r.text()).then(console.log)`;
  const output = execFileSync(process.execPath, ['-e', source], { timeout: 60_000 });
  assert.equal(String(output), 'up\n');
});

it('a server listens on a Unix socket', async (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-'));
  const socketPath = path.join(folder, 'http');
  const server = createHttpServer({ backend: BACKEND }, hello).listen(socketPath);
  t.after(() => server.close(() => fs.rmSync(folder, { recursive: true })));
  const [response] = await once(http.get({ socketPath, agent: false }), 'response');
  assert.equal(await text(response), 'hello');
});

it('bad options and routes are refused with their names', () => {
  const code = 'ERR_FERRINGS_INVALID_OPTION';
  const server = createHttpServer();
  for (const [action, message] of [
    [() => createHttpServer({ maxBodySize: -1 }), /maxBodySize/],
    [() => createHttpServer({ maxPipelinedRequests: 0 }), /maxPipelinedRequests/],
    [() => createHttpServer({ bufferCount: 3 }), /bufferCount/],
    [() => createHttpServer({ insecureHTTPParser: true }), /insecureHTTPParser.*ferrings\/http/],
    [() => (server.headersTimeout = 'soon'), /headersTimeout/],
    [() => server.route('FETCH', '/', ''), /method/],
    [() => server.route('GET', '/a?b', ''), /path/],
    [() => server.route('GET', '/', { status: 100 }), /status/],
    [() => server.route('GET', '/', { status: 204, body: 'x' }), /body/],
    [() => server.route('GET', '/', { headers: { 'content-length': 1 } }), /content-length/],
  ]) {
    assert.throws(action, { code, message });
  }
  assert.throws(() => server.route('GET', '/', { headers: { A: '\r\n' } }), {
    code: 'ERR_INVALID_CHAR',
  });
});

it('a handler that throws is reported, and the rest of its batch is served', async () => {
  const output = await runScript(`
    const { get, RawClient } = require('./support/http-engine');
    const seen = [];
    process.on('uncaughtException', (error) => seen.push(error.message));
    const server = require('ferrings').createHttpServer({ backend: '${BACKEND}' }, (req, res) => {
      res.end(req.url);
      if (req.url === '/1') throw new Error('boom');
    });
    server.listen(0, '127.0.0.1', async () => {
      await new RawClient(server).send(get('/1') + get('/2')).until('/2');
      server.close(() => console.log(seen.join()));
    });`);
  assert.equal(output, 'boom');
});

it('cluster workers share a port', async () => {
  const source = `
    const cluster = require('node:cluster');
    const { bodyOf, CLOSE, exchange, get } = require('./support/http-engine');
    if (cluster.isWorker) {
      const server = require('ferrings').createHttpServer((req, res) => {
        res.end(server.info().backend + ' ' + cluster.worker.id);
      });
      server.listen(0, '127.0.0.1');
    } else {
      let listening = 0;
      cluster.on('listening', async (worker, { port }) => {
        if (++listening < 2) return;
        const seen = new Set();
        const server = { address: () => ({ port }) };
        while (seen.size < 2) seen.add(bodyOf(await exchange(server, get('/', CLOSE))));
        console.log([...seen].sort().join());
        cluster.disconnect();
      });
      cluster.setupPrimary({ exec: 'worker', execArgv: [...process.execArgv] });
      cluster.fork();
      cluster.fork();
    }`;
  assert.equal(await runScript(source), `${BACKEND} 1,${BACKEND} 2`);
});

it('with the backend node, node:http runs the same handler, routes and body limit', async () => {
  const source = `
    const { CLOSE, exchange, get, head, statuses } = require('./support/http-engine');
    const handler = (req, res) => req.resume().on('end', () => res.writeHead(201).end());
    const server = require('ferrings').createHttpServer({ maxBodySize: 2 }, handler);
    server.route('GET', '/up', { status: 202, body: 'up' }).listen(0, '127.0.0.1', async () => {
      const replies = await Promise.all([
        get('/', CLOSE),
        get('/up?x', CLOSE),
        head('PUT', '/', 'Content-Length: 3'),
        head('PUT', '/', 'Transfer-Encoding: chunked') + '3\\r\\nabc\\r\\n0\\r\\n\\r\\n',
      ].map((request) => exchange(server, request)));
      console.log(JSON.stringify([server.info().backend, server.fallbackReason, replies.map(statuses)]));
      server.close();
    });`;
  const [backend, reason, results] = JSON.parse(
    await runScript(source, { FERRINGS_BACKEND: 'node' }),
  );
  assert.equal(backend, 'node');
  assert.match(reason, /FERRINGS_BACKEND is node/);
  assert.deepEqual(results, [[201], [202], [413], [413]]);
});
