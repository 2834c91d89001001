'use strict';
// HTTP/2 with real clients and frameworks, over TLS, and at the process's exit.

/* global ferrings */

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const https = require('node:https');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const tls = require('node:tls');
const { promisify } = require('node:util');
const zlib = require('node:zlib');

const { createHttpServer } = require('ferrings');
const { makeCertificates } = require('./support/certificates');
const child = require('./support/child');
const { connect, get, post, serve } = require('./support/http2');
const { PREFACE, request, setting } = require('./support/http2-frames');
const { BACKEND, eventOf, HOST, ignore, KiB, MiB, pattern } = require('./support/traffic');

const { ca, server: identity, client: clientIdentity } = makeCertificates();
const SUITE = { timeout: 120_000, concurrency: true };

async function run(command, list, input) {
  // The sanitizers' runtime is for our addon.
  const options = {
    env: { ...process.env, LD_PRELOAD: '' },
    maxBuffer: 16 * MiB,
    encoding: 'latin1',
  };
  const running = promisify(execFile)(command, list, options);
  running.child.stdin.on('error', ignore).end(input);
  return (await running).stdout;
}

const version = (req, res) => res.end(req.httpVersion);

for (const [scheme, options, h2Flag] of [
  ['http', {}, '--http2-prior-knowledge'],
  ['https', identity, '--http2'],
  ['https', { ...identity, ioThread: true }, '--http2'],
]) {
  describe(`Clients (${scheme}${options.ioThread ? ', ioThread' : ''})`, SUITE, () => {
    const start = async (t, handler, more) => {
      const server = await serve(t, handler, { ...options, ...more });
      return { server, url: `${scheme}://${HOST}:${server.address().port}/` };
    };
    const curl = (list, input) => run('curl', ['-sSk', '--noproxy', '*', ...list], input);

    test('curl gets either version from one port', async (t) => {
      const { url } = await start(t, version);
      assert.equal(await curl([h2Flag, url]), '2.0');
      assert.equal(await curl(['--http1.1', url]), '1.1');
    });

    test('curl uploads and downloads, and is told of too large a body', async (t) => {
      const { url } = await start(t, (req, res) => req.pipe(res), { maxBodySize: 2 * MiB });
      const upload = [h2Flag, '--data-binary', '@-', '-w', '%{http_code}', url];
      const sent = pattern(0, 2 * MiB);
      assert.ok((await curl(upload, sent)) === `${sent.toString('latin1')}200`);
      assert.equal(await curl(upload, pattern(0, 3 * MiB)), '413');
    });

    test('h2load has 100 streams answered on each connection', async (t) => {
      const { server, url } = await start(t, version);
      const report = await run('h2load', ['-n2000', '-c2', '-m100', url]);
      assert.match(report, /protocol: h2.*2000 succeeded.*2000 2xx/s);
      assert.equal(server.info().requests, 2000);
    });

    test('nghttp gets a large body through small windows, and its trailers', async (t) => {
      const { url } = await start(t, (_req, res) => {
        res.addTrailers({ 'X-Done': 'yes' });
        res.end(pattern(0, 300 * KiB));
      });
      const log = await run('nghttp', ['-nv', '-w12', '-W13', '--continuation', url]);
      assert.match(log, /:status: 431/);
      assert.match(await run('nghttp', ['-nv', '-w12', '-W13', url]), /x-done: yes/);
    });
  });
}

describe('TLS', SUITE, () => {
  test('req.socket has what a TLS socket has', async (t) => {
    const server = await serve(t, undefined, { ...identity, ca, requestCert: true });
    const outcome = get(connect(t, server, { ca, ...clientIdentity, servername: 'localhost' }));
    const [{ socket }, res] = await once(server, 'request');
    assert.deepEqual(
      [socket.encrypted, socket.authorized, socket.alpnProtocol, socket.servername],
      [true, true, 'h2', 'localhost'],
    );
    assert.equal(socket.getPeerCertificate().subject.CN, 'client.test');
    assert.equal(socket.getProtocol(), 'TLSv1.3');
    assert.ok(socket instanceof tls.TLSSocket);
    res.sendFile(__filename);
    assert.equal((await outcome).text, fs.readFileSync(__filename, 'utf8'));
  });

  test('an upgrade is taken on a connection of its own', async (t) => {
    const server = await serve(t, version, identity);
    server.on('upgrade', (_req, socket) => {
      socket.end('HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n');
    });
    const session = connect(t, server, { ca });
    assert.equal((await get(session)).text, '2.0');
    assert.equal(session.remoteSettings.enableConnectProtocol, false);
    const headers = { Connection: 'upgrade', Upgrade: 'x' };
    const options = { host: HOST, port: server.address().port, ca, headers, agent: false };
    const [, socket] = await once(
      https.get({ ...options, ALPNProtocols: ['http/1.1'] }),
      'upgrade',
    );
    socket.destroy();
  });

  test('a client gets only the version that ALPN has chosen', async (t) => {
    const server = await serve(t, version, identity);
    server.route('GET', '/', 'fixed');
    const exchange = (ALPNProtocols, sent) => {
      const socket = tls.connect({ host: HOST, port: server.address().port, ca, ALPNProtocols });
      socket.write(sent);
      return text(socket);
    };
    const frames = Buffer.concat([PREFACE, setting(1, 0), request(1, '/')]);
    assert.match(await exchange(['http/1.1'], frames), /^HTTP\/1\.1 400 /);
    assert.match(await exchange(undefined, frames), /^HTTP\/1\.1 400 /);
    assert.match(await exchange(['h2'], 'GET / HTTP/1.1\r\nHost: a\r\n\r\n'), /bad client magic/i);
  });

  test('ALPNProtocols may be assigned later, and stays as it was assigned', async (t) => {
    const server = await serve(t, version, identity);
    const chosen = async (...ALPNProtocols) => {
      const socket = tls.connect({ host: HOST, port: server.address().port, ca, ALPNProtocols });
      await once(socket, 'secureConnect');
      const { alpnProtocol } = socket;
      socket.destroy();
      return alpnProtocol;
    };
    const list = (server.ALPNProtocols = ['x', 'http/1.1']);
    assert.deepEqual([await chosen('x'), await chosen('x', 'h2')], ['x', 'h2']);
    assert.equal(server.ALPNProtocols, list);
    server.ALPNProtocols = ['http/1.1', 'h2'];
    assert.equal(await chosen('h2', 'http/1.1'), 'http/1.1');
    const own = (server.ALPNProtocols = ['h2', 'x']);
    assert.equal(await chosen('h2', 'x'), 'h2');
    server.on('OCSPRequest', ignore);
    assert.equal(await chosen('h2', 'x'), 'x');
    assert.equal(server.ALPNProtocols, own);
  });

  test("where Node's own modules serve, clients are offered HTTP/1.1 alone", async (t) => {
    const options = { ...identity, http2: true, ALPNProtocols: ['h2', 'http/1.1'] };
    for (const server of [
      createHttpServer({ ...options, backend: 'node' }, version),
      createHttpServer(options, version).on('OCSPRequest', (_cert, _issuer, done) => done()),
    ]) {
      await once(server.listen(0, HOST), 'listening');
      t.after(() => server.close());
      const url = `https://${HOST}:${server.address().port}/`;
      assert.equal(await run('curl', ['-sSk', '--noproxy', '*', '--http2', url]), '1.1');
    }
  });
});

for (const whose of ['ferrings', 'node:http2']) {
  test(`req.socket.unref() lets a process of ${whose} exit`, SUITE, async (t) => {
    const main = (ours) => {
      const server = ours
        ? ferrings.createHttpServer({ http2: true })
        : require('node:http2').createServer();
      server.on('request', (req) => {
        req.socket.unref();
        server.unref();
      });
      server.listen(0, HOST, () => process.send(server.address().port));
    };
    const subject = child.serve(t, main, { args: [whose === 'ferrings'] });
    const port = await subject.next();
    get(connect(t, { address: () => ({ port }) }));
    assert.equal((await subject.result).code, 0);
  });
}

describe('Frameworks', SUITE, () => {
  for (const name of ['express', 'express4']) {
    test(`${name} runs with its usual middleware`, async (t) => {
      const express = require(name);
      const app = express().use(require('compression')({ threshold: 0 }), express.json());
      app.use(require('express-session')({ secret: 's', resave: false, saveUninitialized: true }));
      app.use('/static', express.static(__dirname));
      app.post('/json', (req, res) => res.json([req.body, req.protocol, req.hostname, req.ip]));
      const session = connect(t, await serve(t, app, identity), { ca });

      const json = await post(session, '/json', '{"a":1}', { 'content-type': 'application/json' });
      assert.deepEqual(JSON.parse(json.text), [{ a: 1 }, 'https', HOST, HOST]);
      assert.match(json.headers['set-cookie'][0], /^connect\.sid=/);

      const path = '/static/http2-programs.test.js';
      const zipped = await get(session, path, { 'accept-encoding': 'gzip' });
      assert.ok(zlib.gunzipSync(zipped.body).equals(fs.readFileSync(__filename)));
      assert.equal((await get(session, path, { range: 'bytes=1-3' })).text, 'use');
      assert.equal(
        (await get(session, path, { 'if-none-match': zipped.headers.etag })).status,
        304,
      );
      assert.equal((await post(session, '/missing', pattern(0, 200 * KiB))).status, 404);
    });
  }

  test('a handler proxies to an HTTP/1.1 server', async (t) => {
    const upstream = http.createServer((req, res) => req.pipe(res)).listen(0, HOST);
    t.after(() => upstream.close());
    await once(upstream, 'listening');
    const server = await serve(t, (req, res) => {
      const { method, headers } = req;
      const options = { host: HOST, port: upstream.address().port, method, headers, agent: false };
      req.pipe(http.request(options, (reply) => reply.pipe(res.writeHead(200, reply.headers))));
    });
    const sent = pattern(0, MiB);
    assert.ok((await post(connect(t, server), '/', sent)).body.equals(sent));
  });
});

describe('The process', SUITE, () => {
  function exitsInHandler(options, length) {
    const server = ferrings.createHttpServer({ ...options, http2: true }, (_req, res) => {
      res.end(pattern(0, length));
      process.exit();
    });
    server.listen(0, HOST, () => process.send(server.info()));
  }

  // The longer one is past the client's window, and past what the engine is given at a time.
  for (const [name, options, length] of [
    ['a short response', {}, 5],
    ['a long response', {}, 150 * KiB],
    ['a long response over TLS, with ioThread', { ...identity, ioThread: true }, 150 * KiB],
  ]) {
    test(`${name} is delivered before an exit`, async (t) => {
      const server = child.serve(t, exitsInHandler, { args: [options, length] });
      const { port, backend } = await server.next();
      assert.equal(backend, BACKEND);
      const session = http2.connect(`${options.key ? 'https' : 'http'}://${HOST}:${port}`, { ca });
      const closed = eventOf(session.on('error', ignore), 'close');
      assert.ok((await get(session)).body.equals(pattern(0, length)));
      await closed;
    });
  }

  test('a Node without nghttp2 is named as the cause', () => {
    const addon = require('../dist/loop/load').binding();
    assert.equal(addon.hasNghttp2, true);
    addon.hasNghttp2 = false;
    try {
      const code = 'ERR_FERRINGS_HTTP2_UNAVAILABLE';
      assert.throws(() => createHttpServer({ http2: true }), { code, message: /nghttp2/ });
    } finally {
      addon.hasNghttp2 = true;
    }
  });

  test('a wrong option is refused by name', () => {
    assert.throws(() => createHttpServer({ http2: 'yes' }), /http2/);
    assert.throws(
      () => createHttpServer({ http2: true, maxConcurrentStreams: 0 }),
      /maxConcurrentS/,
    );
  });
});
