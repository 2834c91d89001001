'use strict';
// Hosts without io_uring, under a real seccomp filter, and hosts where the addon cannot load.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const { makeCertificates } = require('./support/certificates');
const { denyIoUring, ifNodeSurvives, run, runForJson } = require('./support/child');
const { HOST, assertEcho, echo, listen } = require('./support/traffic');

const ferrings = require('ferrings');
const certificates = makeCertificates();
// libuv's own ring is not what is being tested, and libuv aborts if it can make but not enter it.
const env = { UV_USE_IO_URING: '0' };

/** In a child: one exchange through each kind of server. */
async function useEverything({ ca, server: identity }) {
  const { once } = require('node:events');
  const { text } = require('node:stream/consumers');
  const [net, tls, http, https] = ['net', 'tls', 'http', 'https'].map((name) =>
    require(`ferrings/${name}`),
  );
  class Subclass extends net.Socket {
    greeting = 'hi';
  }
  const subclassed = (to) => {
    const socket = new Subclass().connect(to);
    return text(socket.end(socket.greeting));
  };
  const greet = (module) => (to) => text(module.connect(to).end('hi'));
  const get = (module) => async (to) => text((await once(module.get(to), 'response'))[0]);
  const hello = (_request, response) => response.end('hi');
  const reports = [];
  for (const [server, exchange] of [
    [ferrings.createTcpServer(echo), greet(net)],
    [ferrings.createTlsServer(identity, echo), greet(tls)],
    [net.createServer(echo), subclassed],
    [tls.createServer(identity, echo), greet(tls)],
    [http.createServer(hello), get(http)],
    [https.createServer(identity, hello), get(https)],
  ]) {
    await new Promise((resolve) => server.listen(0, HOST, resolve));
    const reply = await exchange({ host: HOST, port: server.address().port, ca, agent: false });
    const { backend, acceptedConnections, multishotRecv } = server.info();
    reports.push({
      reply,
      backend,
      acceptedConnections,
      multishotRecv,
      reason: server.fallbackReason,
    });
    server.close();
  }
  console.log(JSON.stringify(reports));
}

async function assertFallsBack(options, reason) {
  const { stdout, stderr } = await run(useEverything, { args: [certificates], ...options });
  const reports = JSON.parse(stdout);
  const expected = { reply: 'hi', backend: 'node', acceptedConnections: 1, multishotRecv: false };
  assert.deepEqual(reports, Array(6).fill({ ...expected, reason: reports[0].reason }));
  assert.match(reports[0].reason, reason);
  assert.equal(stderr.match(/FERRINGS_FALLBACK/g).length, 1, 'warns once');
}

/** In a child: what each way of refusing to fall back gives. */
async function refuse(options) {
  const { once } = require('node:events');
  const caught = (task) => {
    try {
      return task();
    } catch (error) {
      return error;
    }
  };
  const errors = [
    caught(() => ferrings.createTcpServer(options).listen()),
    (await once(require('ferrings/http').createServer(options).listen(0, HOST), 'error'))[0],
    caught(() => new ferrings.UringTcpEchoServer().start()),
  ];
  const { ioUringAvailable, note } = ferrings.capabilities();
  const details = errors.map((error) => ({ ...error, message: error.message }));
  console.log(JSON.stringify({ details, ioUringAvailable, note }));
}

for (const call of ['setup', 'enter', 'register']) {
  for (const errno of ['EPERM', 'ENOSYS', 'EACCES', 'EOPNOTSUPP', 'EINVAL', 'ENOMEM']) {
    test(`falls back when io_uring_${call} fails with ${errno}`, ifNodeSurvives(call, errno), () =>
      assertFallsBack(
        { under: [denyIoUring, call, errno], env },
        new RegExp(`io_uring_${call}.*${errno}`),
      ),
    );
  }
}

test('fallback: false and FERRINGS_FALLBACK=0 give a coded error', async () => {
  for (const [options, more] of [
    [{ fallback: false }, {}],
    [{}, { FERRINGS_FALLBACK: '0' }],
  ]) {
    const { details, ioUringAvailable, note } = await runForJson(refuse, {
      args: [options],
      under: [denyIoUring, 'setup', 'EPERM'],
      env: { ...env, ...more },
    });
    assert.deepEqual(
      details.map(({ code, errno, syscall }) => [code, errno, syscall]),
      ['ERR_FERRINGS_UNAVAILABLE', 'ERR_FERRINGS_UNAVAILABLE', 'EPERM'].map((code) => [
        code,
        -1,
        'io_uring_setup',
      ]),
    );
    assert.deepEqual([ioUringAvailable, /EPERM/.test(note)], [false, true]);
  }
});

test('falls back when the addon is missing or broken, and says which', async (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-addon-'));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const elsewhere = { env: { FERRINGS_NATIVE_DIR: folder } };
  await assertFallsBack(elsewhere, /ferrings.node is not in/);
  fs.writeFileSync(path.join(folder, 'ferrings.node'), 'not a shared library');
  await assertFallsBack(elsewhere, /cannot load on linux-.*ferrings.node/);

  const { details } = await runForJson(refuse, { args: [{ fallback: false }], ...elsewhere });
  const { name, code, target, loadErrors } = details[2];
  assert.deepEqual([name, code], ['FerringsNativeLoadError', 'FERRINGS_NATIVE_LOAD_FAILED']);
  assert.deepEqual(target, { platform: 'linux', arch: process.arch, libc: 'glibc' });
  assert.equal(loadErrors[0].code, 'ERR_DLOPEN_FAILED');
});

test('stays on the ring with classic buffers when only buffer rings are refused', async () => {
  const main = async () => {
    const server = ferrings.createTcpServer(echo);
    const { port, backend, providedBufferRing } = server.start();
    await assertEcho(port, 1e6);
    console.log(JSON.stringify([backend, providedBufferRing]));
    server.close();
  };
  const under = [denyIoUring, 'register:22', 'EINVAL'];
  assert.deepEqual(await runForJson(main, { under, env }), ['io_uring', false]);
});

test('chooses features by trying them, whatever the kernel calls itself', async (t) => {
  const main = () => console.log(JSON.stringify(new ferrings.UringTcpEchoServer().start()));
  const info = await runForJson(main, { under: ['setarch', '--uname-2.6'] });
  const server = ferrings.createTcpServer(echo);
  await listen(t, server);
  assert.deepEqual(
    [info.multishotRecv, info.providedBufferRing],
    [true, server.info().providedBufferRing],
  );
});

test('sockets obey the permission model where it covers the network', async (t) => {
  const main = async (port) => {
    const attempts = [
      () => new ferrings.UringTcpEchoServer().start(),
      () => ferrings.createTcpServer().start(),
      async () => {
        const socket = require('ferrings/net').connect(port, HOST);
        await require('node:events').once(socket, 'connect');
        return { backend: socket instanceof require('node:net').Socket ? 'node' : 'io_uring' };
      },
    ];
    const outcomes = await Promise.allSettled(attempts.map(async (attempt) => attempt()));
    console.log(JSON.stringify(outcomes.map(({ value, reason }) => value?.backend ?? reason.code)));
    process.exit();
  };
  const known = process.allowedNodeEnvironmentFlags;
  const model = known.has('--permission') ? '--permission' : '--experimental-permission';
  const args = [await listen(t, ferrings.createTcpServer(echo))];
  const outcomes = (...more) =>
    runForJson(main, { args, flags: [model, '--allow-addons', '--allow-fs-read=*', ...more] });
  if (known.has('--allow-net')) {
    assert.deepEqual(await outcomes(), Array(3).fill('ERR_ACCESS_DENIED'));
    assert.deepEqual(await outcomes('--allow-net'), Array(3).fill('io_uring'));
  } else {
    assert.deepEqual(await outcomes(), Array(3).fill('io_uring'));
  }
});
