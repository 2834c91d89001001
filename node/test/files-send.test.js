'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const nodeNet = require('node:net');
const { buffer: collect } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const nodeTls = require('node:tls');

const { createHttpServer, createTcpServer } = require('ferrings');
const net = require('ferrings/net');
const tls = require('ferrings/tls');

const { makeCertificates } = require('./support/certificates');
const { folder, makeFifos, makeFile, newPath, openFiles } = require('./support/files');
const { BACKEND, HOST, sleep, until } = require('./support/traffic');

const certificates = makeCertificates();
const small = makeFile(1000);
const large = makeFile(3_000_001);
/** A file that has just been written goes through JavaScript. */
const settle = (path) => fs.utimesSync(path, 1e9, 1e9);
settle(large.path);
const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

/** More than the sockets' buffers hold. */
function makeHugeFile(size = 256 * 2 ** 20) {
  const { path } = makeFile(1);
  fs.truncateSync(path, size);
  settle(path);
  return path;
}

async function listen(t, server) {
  await once(server.listen(0, HOST), 'listening');
  t.after(() => server.close());
  assert.equal(server.info().backend, BACKEND);
  return server.address().port;
}

const plainClient = (port) => nodeNet.connect({ port, host: HOST, allowHalfOpen: true });
const SOCKETS = {
  tcp: [() => net.createServer({ allowHalfOpen: true }), plainClient],
  ioThread: [() => net.createServer({ allowHalfOpen: true, ioThread: true }), plainClient],
  zeroCopy: [() => net.createServer({ allowHalfOpen: true, useZeroCopySend: true }), plainClient],
  tls: [
    () => tls.createServer({ ...certificates.server, allowHalfOpen: true }),
    (port) => nodeTls.connect({ port, host: HOST, ca: certificates.ca, allowHalfOpen: true }),
  ],
};

for (const [kind, [createServer, connect]] of Object.entries(SOCKETS)) {
  async function pair(t) {
    const server = createServer();
    const client = connect(await listen(t, server)).on('error', () => {});
    const [socket] = await once(server, kind === 'tls' ? 'secureConnection' : 'connection');
    t.after(() => [client, socket].forEach((each) => each.destroy()));
    return { client, socket: socket.on('error', () => {}) };
  }

  describe(`socket.sendFile (${kind})`, { timeout: 120_000 }, () => {
    test('keeps files and writes in order', async (t) => {
      const { client, socket } = await pair(t);
      socket.write('a');
      const sent = [socket.sendFile(large.path)];
      socket.write('b');
      sent.push(socket.sendFile(small.path, { offset: 10, length: 20 }));
      sent.push(socket.sendFile(makeFile(0).path), socket.sendFile('/proc/version'));
      socket.write(large.bytes);
      sent.push(socket.sendFile(large.path, { offset: 2_999_000 }));
      socket.end('z');
      const version = fs.readFileSync('/proc/version');
      const expected = join(
        'a',
        large.bytes,
        'b',
        small.bytes.subarray(10, 30),
        version,
        large.bytes,
        large.bytes.subarray(2_999_000),
        'z',
      );
      assert.ok((await collect(client)).equals(expected));
      assert.deepEqual(await Promise.all(sent), [3_000_001, 20, 0, version.length, 1001]);
      assert.equal(socket.bytesWritten, expected.length);
      await until(() => openFiles().length === 0);
    });

    test('waits for a slow peer that has sent its FIN', async (t) => {
      const { client, socket } = await pair(t);
      let done = false;
      const sent = socket.sendFile(makeHugeFile(), { length: 40e6 }).finally(() => (done = true));
      await once(client, 'readable');
      // Node's TLS client stops reading if it ends with records unread.
      if (kind !== 'tls') client.end();
      await sleep(100);
      assert.equal(done, false);
      // The addon has a descriptor of its own for a file that it sends.
      assert.equal(openFiles().length, BACKEND === 'node' || kind === 'tls' ? 1 : 2);
      socket.end();
      let received = 0;
      for await (const chunk of client) received += chunk.length;
      assert.deepEqual([received, await sent], [40e6, 40e6]);
    });

    test('stays usable after a file that cannot be sent', async (t) => {
      const { client, socket } = await pair(t);
      await assert.rejects(socket.sendFile(newPath()), { code: 'ENOENT' });
      await assert.rejects(socket.sendFile(folder), { code: 'EISDIR' });
      await assert.rejects(socket.sendFile(makeFifos(1)[0]), /not a regular file/);
      for (const range of [{ offset: -1 }, { offset: 1001 }, { offset: 1, length: 1000 }]) {
        await assert.rejects(socket.sendFile(small.path, range), { code: 'ERR_OUT_OF_RANGE' });
      }
      socket.end('sorry');
      assert.equal(`${await collect(client)}`, 'sorry');
    });

    test('never sends what was queued behind a missing file', async (t) => {
      const { client, socket } = await pair(t);
      let received = '';
      const over = new Promise((resolve) => client.on('end', resolve).on('close', resolve));
      client.on('data', (chunk) => (received += chunk));
      const sent = socket.sendFile(newPath());
      socket.end('after');
      await assert.rejects(sent, { code: 'ENOENT' });
      await over;
      assert.deepEqual([received, socket.errored.code], ['', 'ENOENT']);
    });

    const lastWords = {
      'a file': async (socket) => {
        await socket.sendFile(small.path);
        socket.write('after');
        return join(small.bytes, 'after');
      },
      'a missing file': async (socket) => {
        await assert.rejects(socket.sendFile(newPath()), { code: 'ENOENT' });
        socket.write('sorry');
        return join('sorry');
      },
      'a file with a write behind it': async (socket) => {
        socket.cork();
        const sent = socket.sendFile(small.path);
        socket.write('behind');
        socket.uncork();
        await sent;
        return join(small.bytes, 'behind');
      },
    };
    for (const [name, say] of Object.entries(lastWords)) {
      // Node's TLS socket promises nothing for a write that destroy() follows.
      if (kind === 'tls') break;
      test(`loses no write to a destroy() just after awaiting ${name}`, async (t) => {
        const { client, socket } = await pair(t);
        const expected = await say(socket);
        socket.destroy();
        assert.deepEqual(await collect(client), expected);
      });
    }

    for (const state of ['in use', 'at rest']) {
      test(`sends what a file ${state} held, though it is written again straight afterwards`, async (t) => {
        const { client, socket } = await pair(t);
        // More than the client reads ahead, so that most of it waits in the kernel.
        const { path, bytes } = makeFile(400_000);
        if (state === 'at rest') settle(path);
        await socket.sendFile(path);
        fs.writeFileSync(path, Buffer.alloc(bytes.length), { flag: 'r+' });
        socket.end();
        assert.ok((await collect(client)).equals(bytes));
      });
    }

    test('sends a file that is not in the cache', async (t) => {
      const { client, socket } = await pair(t);
      const { path, bytes } = makeFile(1_000_001);
      settle(path);
      execFileSync('sync', [path]);
      execFileSync('dd', [`if=${path}`, 'iflag=nocache', 'count=0', 'status=none']);
      const sent = socket.sendFile(path);
      socket.end();
      assert.ok((await collect(client)).equals(bytes));
      assert.equal(await sent, bytes.length);
    });

    const SIZE = 20e6;
    const overwrite = (path, bytes) => fs.writeFileSync(path, bytes, { flag: 'r+' });
    const append = (path) => fs.appendFileSync(path, 'more');
    /** What becomes of a file at rest, and of one in use. */
    const changes = {
      'is changed in place': ['ESTALE', 'ESTALE', (path) => overwrite(path, 'new')],
      'is changed and grows': [
        'ESTALE',
        'ESTALE',
        (path) => (overwrite(path, 'new'), append(path)),
      ],
      'is written anew, longer': [
        'ESTALE',
        'ESTALE',
        (path) => fs.writeFileSync(path, Buffer.alloc(SIZE + 1, 1)),
      ],
      'is written anew with an old date': [
        'ESTALE',
        'ESTALE',
        (path) => (overwrite(path, Buffer.alloc(SIZE, 1)), settle(path)),
      ],
      'is appended to': ['ESTALE', SIZE, append],
      'is replaced by renaming': [SIZE, SIZE, (path) => fs.renameSync(makeFile(5).path, path)],
    };
    const cases = Object.entries(changes).flatMap(([name, [atRest, inUse, change]]) => [
      [`at rest ${name}`, atRest, change, 1e9],
      [`in use ${name}`, inUse, change],
    ]);
    for (const [name, outcome, change, date] of cases) {
      test(`gives one version or fails when a file ${name}`, async (t) => {
        const { client, socket } = await pair(t);
        const path = makeHugeFile(SIZE);
        fs.utimesSync(path, 0, date ?? new Date());
        const sent = socket.sendFile(path).catch(({ code }) => code);
        socket.end();
        await once(client, 'readable');
        await sleep(100); // Until the buffers are full.
        change(path);
        let received = 0;
        await new Promise((resolve) => {
          client.on('data', ({ length }) => (received += length));
          client.on('end', resolve).on('close', resolve).resume();
        });
        // A read can land while a file that is written anew is empty.
        const result = name.includes('anew') && (await sent) === 'ENODATA' ? 'ESTALE' : await sent;
        assert.deepEqual([result, received === SIZE], [outcome, outcome === SIZE]);
      });
    }

    const mishaps = {
      'the file shrinks': ({ path, client }) => (fs.truncateSync(path, 10), client.resume()),
      'the peer leaves': ({ client }) => client.destroy(),
      'the socket is destroyed': ({ socket }) => socket.destroy(),
    };
    for (const [name, happen] of Object.entries(mishaps)) {
      test(`fails, and frees the file, when ${name}`, async (t) => {
        const { client, socket } = await pair(t);
        const path = makeHugeFile();
        const sent = Promise.allSettled([socket.sendFile(path), socket.sendFile(small.path)]);
        await once(client, 'readable');
        client.removeAllListeners('readable');
        await sleep(1);
        happen({ path, client, socket });
        const [first, second] = await sent;
        assert.deepEqual([first.status, second.status], ['rejected', 'rejected']);
        if (name === 'the file shrinks') assert.equal(first.reason.code, 'ENODATA');
        await until(() => socket.destroyed && openFiles().length === 0);
      });
    }
  });
}

describe('sendFile', { timeout: 120_000 }, () => {
  test('works on a client that is still connecting, and on a createTcpServer connection', async (t) => {
    const server = createTcpServer({ allowHalfOpen: true }, async (connection) => {
      const got = [];
      await once(
        connection.on('data', (chunk) => got.push(chunk)),
        'end',
      );
      connection.write(Buffer.concat(got));
      await connection.sendFile(small.path);
      connection.end();
    });
    server.listen(0, HOST);
    t.after(() => server.close());
    const client = net.connect(server.address().port, HOST);
    const sent = client.sendFile(large.path);
    assert.ok((await collect(client.end())).equals(join(large.bytes, small.bytes)));
    assert.equal(await sent, large.bytes.length);
  });

  test('holds a bounded number of buffers for stalled peers, and still serves others', async (t) => {
    const huge = makeHugeFile();
    let path = huge;
    const server = net.createServer({ socketSendBufferSize: 4096 }, (socket) => {
      socket
        .on('error', () => {})
        .sendFile(path)
        .then(
          () => socket.end(),
          () => {},
        );
    });
    const port = await listen(t, server);
    const stalled = Array.from({ length: 70 }, () => plainClient(port));
    const leave = () => stalled.forEach((client) => client.destroy());
    t.after(leave);
    await Promise.all(stalled.map((client) => once(client, 'readable')));
    assert.equal(openFiles().length, stalled.length + (BACKEND === 'node' ? 0 : 64));
    path = small.path;
    assert.deepEqual(await collect(nodeNet.connect(port, HOST)), small.bytes);
    leave();
    await until(() => openFiles().length === 0);
  });
});

for (const options of [{}, { ioThread: true }]) {
  async function serve(t, handler) {
    const server = createHttpServer(options, handler);
    t.after(() => server.closeAllConnections());
    return listen(t, server);
  }
  async function request(port, path, method = 'GET') {
    const [response] = await once(
      http.request({ host: HOST, port, path, method }).end(),
      'response',
    );
    return {
      status: response.statusCode,
      headers: response.headers,
      body: await collect(response),
    };
  }

  describe(`res.sendFile with ${JSON.stringify(options)}`, { timeout: 120_000 }, () => {
    test('frames whole files, ranges, later parts and HEAD', async (t) => {
      const handlers = {
        '/whole': (res) => res.sendFile(large.path),
        '/range': (res) => res.sendFile(large.path, { offset: 5, length: 7 }),
        '/later': (res) => (res.write('first'), res.sendFile(large.path), res.end()),
        '/empty': (res) => res.sendFile(makeFile(0).path),
        '/sys': (res) => res.sendFile('/sys/class/net/lo/mtu'),
        '/missing': (res) =>
          res.sendFile(newPath()).catch(({ code }) => res.writeHead(404).end(code)),
        '/wrapped': (res) => {
          const write = res.write.bind(res);
          res.write = (chunk) => write(Buffer.alloc(chunk.length, 'x'));
          res.sendFile(large.path);
        },
      };
      const port = await serve(t, (req, res) => handlers[req.url](res));
      for (const [path, method, status, length, body] of [
        ['/whole', 'GET', 200, '3000001', large.bytes],
        ['/whole', 'HEAD', 200, '3000001', ''],
        ['/range', 'GET', 200, '7', large.bytes.subarray(5, 12)],
        ['/later', 'GET', 200, undefined, join('first', large.bytes)],
        ['/empty', 'GET', 200, '0', ''],
        ['/sys', 'GET', 200, undefined, fs.readFileSync('/sys/class/net/lo/mtu')],
        ['/wrapped', 'GET', 200, '3000001', 'x'.repeat(3_000_001)],
      ]) {
        const got = await request(port, path, method);
        assert.deepEqual([path, got.status, got.headers['content-length']], [path, status, length]);
        assert.ok(got.body.equals(Buffer.from(body)), path);
      }
      const missing = await request(port, '/missing');
      assert.deepEqual([missing.status, `${missing.body}`], [404, 'ENOENT']);
    });

    test('keeps pipelined responses in order, and refuses a later write', async (t) => {
      const refused = [];
      const port = await serve(t, (req, res) => {
        res.sendDate = false;
        if (req.url === '/text') return res.end('text');
        res.on('error', ({ code }) => refused.push(code)).sendFile(large.path);
        res.write('too late');
      });
      const client = nodeNet.connect(port, HOST);
      const head = (path, more = '') => `GET ${path} HTTP/1.1\r\nHost: a\r\n${more}\r\n`;
      client.write(head('/file') + head('/text') + head('/file', 'Connection: close\r\n'));
      const bodies = (await collect(client))
        .toString('latin1')
        .split(/HTTP\/1\.1 200 OK\r\n[^]*?\r\n\r\n/);
      const file = large.bytes.toString('latin1');
      assert.ok(bodies.join('|') === ['', file, 'text', file].join('|'));
      assert.deepEqual(refused, Array(2).fill('ERR_STREAM_WRITE_AFTER_END'));
    });

    for (const declared of [10, 2000]) {
      test(`closes if 1000 bytes are strictly declared as ${declared}`, async (t) => {
        let refused;
        const port = await serve(t, (req, res) => {
          res.strictContentLength = true;
          res.writeHead(200, { 'Content-Length': declared });
          refused = res.sendFile(small.path).catch(({ code }) => code);
        });
        const client = nodeNet.connect(port, HOST).on('error', () => {});
        let received = '';
        client.setEncoding('latin1').on('data', (text) => (received += text));
        client.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
        await new Promise((resolve) => client.on('close', resolve));
        assert.equal(await refused, 'ERR_HTTP_CONTENT_LENGTH_MISMATCH');
        assert.ok(received.replace(/^[^]*?\r\n\r\n/, '').length <= declared);
      });
    }

    test('rejects and frees its files when the client leaves', async (t) => {
      const path = makeHugeFile();
      const sent = [];
      const port = await serve(t, (req, res) =>
        sent.push(
          res.sendFile(path).then(
            () => 'sent',
            () => 'failed',
          ),
        ),
      );
      const client = nodeNet.connect(port, HOST);
      client.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(2));
      await once(client, 'readable');
      client.destroy();
      assert.deepEqual(await Promise.all(sent), ['failed', 'failed']);
      await until(() => openFiles().length === 0);
    });
  });
}
