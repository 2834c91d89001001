'use strict';
// serveStatic, with express.static as the control where the two are meant to agree.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const os = require('node:os');
const path = require('node:path');
const { buffer } = require('node:stream/consumers');
const { after, describe, test } = require('node:test');

const express = require('express');
const { createHttpServer, serveStatic } = require('ferrings');
const { makeCertificates } = require('./support/certificates');
const { HOST, MiB, connect, listen, pattern, times, until } = require('./support/traffic');

const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-static-')));
const root = path.join(folder, 'site');
after(() => fs.rmSync(folder, { recursive: true }));

const FILES = {
  'index.html': '<p>home',
  'small.css': pattern(0, 4096),
  'large.mp4': pattern(0, 3 * MiB),
  'empty.txt': '',
  'no-type': 'x',
  'a b%é.json': '{}',
  'docs/index.html': '<p>docs',
  'bare/file.js': '1',
  '.env': 'secret',
  '.git/config': 'secret',
  '.well-known/security.txt': 'contact',
  '../outside.txt': 'secret',
  '../site-private/key': 'secret',
};
for (const [name, contents] of Object.entries(FILES)) {
  fs.mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
  fs.writeFileSync(path.join(root, name), contents);
}
const LINKS = {
  inner: 'small.css',
  out: '../outside.txt',
  up: '..',
  next: '../site-private',
  loop: 'loop',
};
for (const [name, target] of Object.entries(LINKS)) fs.symlinkSync(target, path.join(root, name));

async function get(port, target, headers, method) {
  const request = http.request({ host: HOST, port, path: target, headers, method, agent: false });
  const [response] = await once(request.end(), 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

const mounted = (middleware) =>
  express()
    .use('/m', middleware)
    .use((_req, res) => res.status(404).end());
const SERVERS = {
  'express.static': () => [http.createServer(mounted(express.static(root))), '/m'],
  'under Express': () => [createHttpServer(mounted(serveStatic(root))), '/m'],
  'on node:http': () => [http.createServer(serveStatic(root)), ''],
  alone: () => [createHttpServer(serveStatic(root)), ''],
};

for (const [name, create] of Object.entries(SERVERS)) {
  describe(name, () => {
    async function serve(t) {
      const [server, base] = create();
      const port = await listen(t, server);
      return [(target, ...rest) => get(port, base + target, ...rest), base];
    }

    test('sends each file with its type and length', async (t) => {
      const [ask] = await serve(t);
      for (const [target, file, type] of [
        ['/', 'index.html', 'text/html; charset=utf-8'],
        ['/docs/?q', 'docs/index.html', 'text/html; charset=utf-8'],
        ['/small.css', 'small.css', 'text/css; charset=utf-8'],
        ['/large.mp4', 'large.mp4', 'video/mp4'],
        ['/empty.txt', 'empty.txt', 'text/plain; charset=utf-8'],
        ['/inner', 'small.css', 'application/octet-stream'],
        ['/a%20b%25%C3%A9.json', 'a b%é.json', 'application/json; charset=utf-8'],
      ]) {
        const bytes = Buffer.from(FILES[file]);
        for (const method of ['GET', 'HEAD']) {
          const { status, headers, body } = await ask(target, {}, method);
          assert.deepEqual(
            [status, headers['content-type'], +headers['content-length']],
            [200, type, bytes.length],
          );
          assert.ok(body.equals(method === 'GET' ? bytes : Buffer.alloc(0)), target);
        }
      }
    });

    test('redirects a folder to its slash, and lists none', async (t) => {
      const [ask, base] = await serve(t);
      assert.equal((await ask('/docs?a=1')).headers.location, `${base}/docs/?a=1`);
      if (base) assert.equal((await ask('')).headers.location, `${base}/`);
      else assert.equal((await ask('//docs')).headers.location, '/docs/');
      for (const target of [
        '/bare/',
        '/missing',
        '/small.css/',
        '/.env',
        '/.git/config',
        `/${'x'.repeat(5000)}`,
      ]) {
        assert.equal((await ask(target)).status, 404, target.slice(0, 20));
      }
    });

    for (const file of ['small.css', 'large.mp4']) {
      test(`answers conditions and ranges for ${file}`, async (t) => {
        const [ask] = await serve(t);
        const bytes = FILES[file];
        const { etag, 'last-modified': date } = (await ask(`/${file}`, {}, 'HEAD')).headers;
        const long = new Date(0).toUTCString();
        for (const [headers, status, start, end] of [
          [{ 'If-None-Match': etag }, 304, 0, 0],
          [{ 'If-Modified-Since': date }, 304, 0, 0],
          [{ 'If-None-Match': '"other"', 'If-Modified-Since': date }, 200],
          [{ Range: 'bytes=10-19' }, 206, 10, 20],
          [{ Range: 'bytes=-5' }, 206, bytes.length - 5, bytes.length],
          [{ Range: 'bytes=100-99999999', 'If-Range': date }, 206, 100, bytes.length],
          [{ Range: 'bytes=10-19', 'If-Range': '"other"' }, 200],
          [{ Range: 'bytes=0-0,5-5' }, 200],
          [{ Range: 'lines=1-2' }, 200],
        ]) {
          const got = await ask(`/${file}`, headers);
          const range = status === 206 ? `bytes ${start}-${end - 1}/${bytes.length}` : undefined;
          assert.deepEqual(
            [got.status, got.headers['content-range']],
            [status, range],
            JSON.stringify(headers),
          );
          assert.ok(got.body.equals(bytes.subarray(start, end)));
        }
        if (name === 'express.static') return; // It leaves these to an error handler.
        assert.equal((await ask(`/${file}`, { Range: 'bytes=99999999-' })).status, 416);
        assert.equal((await ask(`/${file}`, { 'If-Match': '"other"' })).status, 412);
        assert.equal((await ask(`/${file}`, { 'If-Unmodified-Since': long })).status, 412);
      });
    }
  });
}

test('nothing outside the root is served, by any spelling or link', async (t) => {
  const port = await listen(t, createHttpServer(serveStatic(root, { dotfiles: true })));
  for (const target of [
    '/../outside.txt',
    '/%2e%2e/outside.txt',
    '/docs/..%2f..%2foutside.txt',
    '/..%5coutside.txt',
    '/a%00',
    '/%ff',
  ]) {
    assert.equal((await get(port, target)).status, 400, target);
  }
  for (const target of [
    '/out',
    '/up',
    '/up/outside.txt',
    '/next/key',
    '/loop',
    `/${folder}/outside.txt`,
  ]) {
    assert.equal((await get(port, target)).status, 404, target);
  }
  assert.equal(String((await get(port, '/.env')).body), 'secret');
  assert.equal((await get(port, '/', {}, 'POST')).headers.allow, 'GET, HEAD');
});

test('a link that keeps changing never gives its outer end away', async (t) => {
  const port = await listen(t, createHttpServer(serveStatic(root)));
  const [link, spare] = ['moving', 'spare'].map((name) => path.join(root, name));
  let count = 0;
  const timer = setInterval(() => {
    fs.symlinkSync(count++ % 2 ? 'no-type' : '../outside.txt', spare);
    fs.renameSync(spare, link);
  }, 0);
  t.after(() => clearInterval(timer));
  const bodies = new Set();
  await times(8, async () => {
    for (let left = 40; left > 0; left--) bodies.add(String((await get(port, '/moving')).body));
  });
  assert.deepEqual([...bodies].sort(), ['Not Found', 'x']);
});

test('a file that is kept in memory is never served stale', async (t) => {
  // Only a file that has not changed lately is kept.
  t.mock.method(Date, 'now', () => performance.timeOrigin + performance.now() + 60_000);
  const port = await listen(t, createHttpServer(serveStatic(root)));
  const file = path.join(root, 'changing');
  const opened = t.mock.method(fs.promises, 'open');
  for (const contents of ['one', 'two']) {
    const before = fs.statSync(file, { throwIfNoEntry: false })?.ctimeMs;
    await until(() => (fs.writeFileSync(file, contents), fs.statSync(file).ctimeMs !== before));
    for (let left = 3; left > 0; left--)
      assert.equal(String((await get(port, '/changing')).body), contents);
  }
  assert.equal(opened.mock.callCount(), 2);
  fs.rmSync(file);
  assert.equal((await get(port, '/changing')).status, 404);
});

test('takes its options, and names a bad one', async (t) => {
  const setHeaders = (response, file) =>
    response.setHeader('Content-Type', `x/${path.basename(file)}`);
  const options = { index: ['none', 'file.js'], maxAge: 60_000, immutable: true, setHeaders };
  const port = await listen(t, createHttpServer(serveStatic(root, options)));
  const { headers } = await get(port, '/bare/');
  assert.deepEqual(
    [headers['content-type'], headers['cache-control']],
    ['x/file.js', 'public, max-age=60, immutable'],
  );
  assert.equal((await get(port, '/.well-known/security.txt')).status, 200);
  assert.throws(() => serveStatic(root, { maxAge: '1d' }), /options.maxAge/);
  assert.throws(() => serveStatic(root, { dotfiles: 'deny' }), /options.dotfiles/);
  assert.throws(() => serveStatic(root, { extensions: [] }), /extensions/);
  assert.throws(() => serveStatic(''), /root/);
});

test('clients that leave cost no descriptor', async (t) => {
  const port = await listen(t, createHttpServer(serveStatic(root)));
  await times(20, async () => {
    const client = await connect(port);
    await once(client.end('GET /large.mp4 HTTP/1.1\r\nHost: a\r\n\r\n'), 'finish');
    client.destroy();
  });
  await get(port, '/large.mp4');
  const isOurs = (fd) =>
    fs.existsSync(`/proc/self/fd/${fd}`) && fs.readlinkSync(`/proc/self/fd/${fd}`).startsWith(root);
  await until(() => !fs.readdirSync('/proc/self/fd').some(isOurs));
});

test('works over HTTP/2 and TLS', async (t) => {
  const { ca, server: identity } = makeCertificates();
  const port = await listen(t, createHttpServer({ ...identity, http2: true }, serveStatic(root)));
  const session = http2.connect(`https://${HOST}:${port}`, { ca }).on('error', () => {});
  t.after(() => session.destroy());
  for (const file of ['small.css', 'large.mp4']) {
    const body = await buffer(session.request({ ':path': `/${file}`, range: 'bytes=7-' }));
    assert.ok(body.equals(FILES[file].subarray(7)));
  }
});
