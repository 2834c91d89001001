'use strict';
// serveStatic, with express.static as the control where the two are meant to agree.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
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
const { inChild } = require('./support/files');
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
// A file that has just been written goes through JavaScript.
fs.utimesSync(path.join(root, 'large.mp4'), 1e9, 1e9);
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

/** Only a file that has not changed lately is kept. */
const keepAtOnce = (t) =>
  t.mock.method(Date, 'now', () => performance.timeOrigin + performance.now() + 60_000);

function holdsNoFile() {
  const isOurs = (fd) => {
    try {
      return fs.readlinkSync(`/proc/self/fd/${fd}`).startsWith(root);
    } catch {
      return false;
    }
  };
  return !fs.readdirSync('/proc/self/fd').some(isOurs);
}

function warningsOf(t) {
  const warnings = [];
  t.mock.method(process, 'emitWarning', (warning) => warnings.push(String(warning)));
  return warnings;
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
        ['/.//small.css/.', 'small.css', 'text/css; charset=utf-8'],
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
  keepAtOnce(t);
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
  await until(holdsNoFile);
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

test('a kept file is no longer served once its folder has moved out', async (t) => {
  keepAtOnce(t);
  const port = await listen(t, createHttpServer(serveStatic(root)));
  const [inside, outside] = [root, folder].map((each) => path.join(each, 'drafts'));
  fs.mkdirSync(inside);
  fs.writeFileSync(path.join(inside, 'plan'), 'secret');
  fs.symlinkSync('drafts/plan', path.join(root, 'plan'));
  const statuses = async () => [
    (await get(port, '/drafts/plan')).status,
    (await get(port, '/plan')).status,
  ];
  assert.deepEqual(await statuses(), [200, 200]);
  fs.renameSync(inside, outside);
  fs.symlinkSync(outside, inside);
  assert.deepEqual(await statuses(), [404, 404]);
});

test("no request is turned away while the root's link moves between releases", async (t) => {
  const [link, spare] = ['current', 'coming'].map((name) => path.join(folder, name));
  for (const release of ['0', '1']) {
    fs.mkdirSync(path.join(folder, release));
    fs.writeFileSync(path.join(folder, release, 'version'), release.repeat(70_000));
  }
  let count = 0;
  const deploy = () => (fs.symlinkSync(`${count++ % 2}`, spare), fs.renameSync(spare, link));
  deploy();
  const timer = setInterval(deploy, 0);
  t.after(() => clearInterval(timer));
  const port = await listen(t, createHttpServer(serveStatic(link)));
  await times(8, async () => {
    for (let left = 40; left > 0; left--) assert.equal((await get(port, '/version')).status, 200);
  });
});

test('a fragment is no part of the name, where a server lets one through', async (t) => {
  const port = await listen(t, http.createServer(serveStatic(root)));
  assert.equal((await get(port, '/small.css#top')).status, 200);
});

test('a FIFO or a device is not found', async (t) => {
  execFileSync('mkfifo', [path.join(root, 'fifo')]);
  assert.equal(
    (await get(await listen(t, createHttpServer(serveStatic(root))), '/fifo')).status,
    404,
  );
  assert.equal(
    (await get(await listen(t, createHttpServer(serveStatic('/dev'))), '/zero')).status,
    404,
  );
});

test('reads from tmpfs, where some kernels fail a read that must not wait', async (t) => {
  const memory = fs.mkdtempSync('/dev/shm/ferrings-static-');
  t.after(() => fs.rmSync(memory, { recursive: true }));
  const port = await listen(t, createHttpServer(serveStatic(memory)));
  for (const name of ['small.css', 'large.mp4']) {
    fs.writeFileSync(path.join(memory, name), FILES[name]);
    assert.ok((await get(port, `/${name}`)).body.equals(FILES[name]));
  }
});

test('a range may ask for more than there is, and needs a strong tag', async (t) => {
  const setHeaders = (response) => response.setHeader('ETag', 'W/"1"');
  const port = await listen(t, createHttpServer(serveStatic(root, { setHeaders })));
  const { status, headers } = await get(port, '/small.css', { Range: 'bytes=-65536' });
  assert.deepEqual([status, headers['content-range']], [206, 'bytes 0-4095/4096']);
  assert.equal((await get(port, '/empty.txt', { Range: 'bytes=0-' })).status, 200);
  const weak = { Range: 'bytes=1-2', 'If-Range': 'W/"1"' };
  assert.equal((await get(port, '/small.css', weak)).status, 200);
});

test("an error does not carry the file's headers, and the program hears of its own", async (t) => {
  const warnings = warningsOf(t);
  const setHeaders = (response, file, { size }) => {
    response.setHeader('Content-Encoding', 'gzip').setHeader('Content-Length', size);
    response.setHeader('Cache-Control', 'max-age=31536000');
    if (file.endsWith('.html')) throw new Error('a slip');
  };
  const port = await listen(t, createHttpServer(serveStatic(root, { setHeaders })));
  for (const [target, asked, status] of [
    ['/small.css', { Range: 'bytes=9999-' }, 416],
    ['/small.css', { 'If-Match': '"other"' }, 412],
    ['/', {}, 500],
    ['/', {}, 500],
  ]) {
    const { headers, body } = await get(port, target, asked);
    assert.deepEqual(
      [String(body), headers['content-encoding'], headers['cache-control']],
      [http.STATUS_CODES[status], undefined, undefined],
    );
  }
  assert.deepEqual(warnings, ['Error: a slip']);
});

for (const middleware of [express.static, serveStatic]) {
  test(`${middleware === serveStatic ? 'ours' : 'express.static'} serves a rewritten URL`, async (t) => {
    const rewrite = (req, _res, next) => ((req.url = '/docs/'), next());
    const port = await listen(t, createHttpServer(express().use(rewrite, middleware(root))));
    assert.equal(String((await get(port, '/help')).body), '<p>docs');
  });
}

test('an answer that other middleware has begun meanwhile is left alone', async (t) => {
  const serve = serveStatic(root);
  const server = createHttpServer((req, res) => {
    serve(req, res);
    res.writeHead(503).write('too ');
    setTimeout(() => res.end('slow'), 100);
  });
  const port = await listen(t, server);
  for (const target of ['/large.mp4', '/docs', '/missing'])
    assert.equal(String((await get(port, target)).body), 'too slow');
  await until(holdsNoFile);
});

test("works on node:http2's server, also when a stream is cancelled", async (t) => {
  const warnings = warningsOf(t);
  const port = await listen(t, http2.createServer(serveStatic(root)));
  const session = http2.connect(`http://${HOST}:${port}`);
  const ask = () => session.request({ ':path': '/large.mp4' });
  try {
    assert.ok((await buffer(ask())).equals(FILES['large.mp4']));
    ask().close(http2.constants.NGHTTP2_CANCEL);
    const left = ask();
    await once(left, 'response');
    left.destroy();
    await until(holdsNoFile);
  } finally {
    session.destroy();
  }
  assert.deepEqual(warnings, []);
});

for (const create of [http.createServer, createHttpServer]) {
  test(`pipelined requests whose client leaves cost nothing (${create.name})`, async (t) => {
    const warnings = warningsOf(t);
    const client = await connect(await listen(t, create(serveStatic(root))));
    client.write('GET /large.mp4 HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(30));
    await once(client, 'readable');
    client.destroy();
    await until(holdsNoFile);
    assert.deepEqual(warnings, []);
  });
}

test('without io_uring it serves, and does not warn', async () => {
  const main = async (site) => {
    const { createHttpServer, serveStatic } = require('ferrings');
    const warnings = [];
    process.on('warning', ({ message }) => warnings.push(message));
    const server = createHttpServer(serveStatic(site)).listen(0, '127.0.0.1');
    await require('node:events').once(server, 'listening');
    const text = await (await fetch(`http://127.0.0.1:${server.address().port}/`)).text();
    server.close();
    return [text, ...warnings];
  };
  const env = { FERRINGS_BACKEND: 'auto', FERRINGS_DISABLE: 'io-uring' };
  assert.deepEqual(await inChild(main, root, { env }), ['<p>home']);
});

test('a file that is replaced during a download reaches each client in one version', async (t) => {
  const [file, spare] = ['release.bin', 'release.new'].map((name) => path.join(root, name));
  const versions = [0, 1].map((fill) => Buffer.alloc(32 * MiB, fill));
  fs.writeFileSync(file, versions[0]);
  const port = await listen(t, createHttpServer(serveStatic(root)));
  const begin = async () =>
    (await once(http.get({ host: HOST, port, path: '/release.bin', agent: false }), 'response'))[0];
  const [leaving, early] = [await begin(), await begin()];
  leaving.destroy();
  fs.writeFileSync(spare, versions[1]);
  fs.renameSync(spare, file);
  const late = await begin();
  assert.ok((await buffer(early)).equals(versions[0]));
  fs.writeFileSync(file, 'in place', { flag: 'r+' });
  await assert.rejects(buffer(late), { code: 'ECONNRESET' });
  assert.equal(`${(await get(port, '/release.bin')).body.subarray(0, 9)}`, 'in place\x01');
  await until(holdsNoFile);
});
