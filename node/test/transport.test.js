'use strict';
// Ways in which servers are known to fail under load and abuse, on both drivers.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { describe, test } = require('node:test');

const ferrings = require('ferrings');
const { runForJson, serve } = require('./support/child');
const traffic = require('./support/traffic');

const { HOST, KiB, MiB, assertEcho, block, connect, echo, eventOf, ignore, listen, sleep } =
  traffic;
const { BACKEND, ON_RING, pattern, receiveAll, send, settled, times, until } = traffic;

/** In a child: an echo server that reports its port, and answers any message with its state. */
function echoChild(options, port = 0) {
  if (options.asNobody) require('./node/test/support/child').becomeNobody();
  process.on('SIGUSR2', ignore);
  const server = ferrings
    .createTcpServer({ ...options, backend: BACKEND }, echo)
    .listen(port, HOST);
  process.on('message', () => process.send({ info: server.info(), cpu: process.cpuUsage() }));
  process.send(server.address().port);
}

async function cpuShare(child) {
  const microseconds = ({ cpu }) => cpu.user + cpu.system;
  const before = microseconds(await child.ask());
  await sleep(1000);
  return (microseconds(await child.ask()) - before) / 1e6;
}

const descriptors = (pid) => fs.readdirSync(`/proc/${pid}/fd`).length;

function tests(ioThread) {
  const create = (options, listener) =>
    ferrings.createTcpServer({ ...options, ioThread }, listener);

  test('200 clients send 1 MiB each through four buffers of 1 KiB', async (t) => {
    const counts = [];
    const server = create({ bufferCount: 4, bufferSize: KiB }, async (socket) => {
      counts.push(await receiveAll(socket));
      socket.destroy();
    });
    const port = await listen(t, server);
    await times(200, async () => {
      const client = (await connect(port)).resume();
      await eventOf(client.end(pattern(0, MiB)), 'close');
    });
    await until(() => counts.length === 200);
    assert.deepEqual(new Set(counts), new Set([MiB]));
  });

  test('pings go on beside four floods and a paused socket', async (t) => {
    const roles = [(socket) => socket.pause(), ...Array(4).fill((socket) => socket.resume())];
    const server = create({ bufferCount: 8 }, (socket) => (roles.shift() ?? echo)(socket));
    const port = await listen(t, server);
    for (let index = 0; index < 5; index++) {
      const flooder = (await connect(port)).on('error', ignore);
      t.after(() => flooder.destroy());
      send(flooder, 1024 * MiB);
    }
    const ping = await connect(port);
    for (let round = 0; round < 100; round++) {
      ping.write('ping');
      assert.equal(String(await once(ping, 'data')), 'ping');
    }
    assert.ok(server.connections()[0].bytesRead < 8 * MiB);
    ping.destroy();
  });

  test('the smallest ring serves 1,000 clients that came while JavaScript was blocked', async (t) => {
    const main = (options) => {
      const server = ferrings.createTcpServer(options, echo).listen(0, HOST);
      process.on('message', () => process.send(server.info()));
      server.on('connection', () => {
        if (server.connections().length === 1000) process.send('all here', () => block(1000));
      });
      process.send(server.address().port);
    };
    const options = { queueDepth: 1, eventQueueCapacity: 16, backend: BACKEND, ioThread };
    const child = serve(t, main, { args: [options] });
    const port = await child.next();
    const blocked = child.next();
    const clients = await times(1000, () => connect(port, { allowHalfOpen: true }));
    await blocked;
    const counts = await times(1000, (i) => receiveAll(clients[i].end(pattern(i, 100)), i));
    assert.deepEqual(new Set(counts), new Set([100]));
    const info = await child.ask();
    assert.equal(info.queueDepth, ON_RING ? 8 : 0);
    if (ON_RING && !ioThread)
      assert.ok(info.recvMultishotResubmits > 0, 'the completion queue overflowed');
  });

  test('no byte reaches a reused descriptor', async (t) => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-reuse-'));
    t.after(() => fs.rmSync(folder, { recursive: true }));
    const files = [];
    const server = create({ socketSendBufferSize: 4 * KiB }, (socket) => {
      socket.once('data', async ([start]) => {
        send(socket, 4 * MiB, start);
        await sleep(start % 4);
        socket.destroy();
        files.push(fs.openSync(path.join(folder, `${socket.id}`), 'w'));
        socket.write('late');
      });
    });
    const port = await listen(t, server);
    await times(20, async (lane) => {
      for (let start = lane * 10; start < lane * 10 + 10; start++) {
        const client = await connect(port);
        client.write(Buffer.of(start));
        await receiveAll(client, start);
      }
    });
    assert.equal(files.length, 200);
    assert.deepEqual(new Set(files.map((fd) => fs.fstatSync(fd).size)), new Set([0]));
    files.forEach((fd) => fs.closeSync(fd));
  });

  test('the peer of an idle connection sees its destroy()', async (t) => {
    const server = create({});
    const client = (await connect(await listen(t, server))).resume();
    await until(() => server.connections().length === 1);
    await sleep(20);
    server.connections()[0].destroy();
    await once(client, 'end');
  });

  test('listens again at once, 200 times', async (t) => {
    const server = create({}, echo);
    const port = await listen(t, server);
    for (let round = 0; round < 200; round++) {
      server.close().listen(port, HOST);
      if (round % 20 === 0) await assertEcho(port);
    }
  });

  test('listens again after SIGKILL', async (t) => {
    const child = serve(t, echoChild, { args: [{ ioThread }] });
    const port = await child.next();
    (await connect(port)).on('error', ignore).resume();
    await assertEcho(port);
    child.kill('SIGKILL');
    await child.result;
    await assertEcho(await listen(t, create({}, echo), port, HOST));
  });

  test('rides out a lack of descriptors', async (t) => {
    const under = ['prlimit', '--nofile=64'];
    const child = serve(t, echoChild, { args: [{ ioThread }], under });
    const port = await child.next();
    const [first, ...rest] = await times(200, () => connect(port));
    await until(() => descriptors(child.pid) >= 64);
    assert.ok((await cpuShare(child)) < 0.1);
    first.write('still here');
    assert.equal(String(await once(first, 'data')), 'still here');
    for (const client of [first, ...rest]) client.resetAndDestroy();
    await assertEcho(port);
  });

  test('leaves no descriptor behind after a storm of resets', async (t) => {
    const child = serve(t, echoChild, { args: [{ ioThread }] });
    const port = await child.next();
    const before = descriptors(child.pid);
    await times(20, async (lane) => {
      for (let round = lane; round < lane + 30; round++) {
        const client = await connect(port);
        if (round % 3 > 0) client.write(pattern(0, 16 * KiB));
        if (round % 3 > 1) await once(client, 'data');
        client.resetAndDestroy();
      }
    });
    await until(async () => (await child.ask()).info.closedConnections === 600);
    await until(() => descriptors(child.pid) <= before);
  });

  for (const memlock of [0, 64 * KiB]) {
    test(`sends exactly with ${memlock} bytes of memlock`, async (t) => {
      const options = { ioThread, useZeroCopySend: true, asNobody: true };
      const child = serve(t, echoChild, {
        args: [options],
        under: ['prlimit', `--memlock=${memlock}`],
      });
      await assertEcho(await child.next(), 4 * MiB);
      const { info } = await child.ask();
      assert.equal(info.registeredSendBuffer, false);
      assert.ok(!info.zeroCopySend || memlock === 0 || info.zeroCopySendErrors > 0);
    });
  }

  test('uses no CPU and waits for no I/O while idle', async (t) => {
    const child = serve(t, echoChild, { args: [{ ioThread }] });
    const client = await connect(await child.next());
    t.after(() => client.destroy());
    assert.ok((await cpuShare(child)) < 0.05);
    const blockedOnIo = () => Number(/procs_blocked (\d+)/.exec(fs.readFileSync('/proc/stat'))[1]);
    await until(() => blockedOnIo() === 0);
  });

  test('goes on through signals, stops and profiling', async (t) => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-profile-'));
    t.after(() => fs.rmSync(folder, { recursive: true }));
    const flags = ['--cpu-prof', `--cpu-prof-dir=${folder}`];
    const child = serve(t, echoChild, { args: [{ ioThread }], flags });
    const port = await child.next();
    const signals = ['SIGUSR2', 'SIGUSR2', 'SIGSTOP', 'SIGCONT'];
    let sent = 0;
    const storm = setInterval(() => child.kill(signals[sent++ % signals.length]), 1);
    t.after(() => clearInterval(storm));
    while (sent < 400) await assertEcho(port, MiB);
    clearInterval(storm);
    child.kill('SIGCONT');
    await sleep(300);
    await assertEcho(port);
  });

  test("does not cut short JavaScript's blocking calls", async (t) => {
    const main = async (options) => {
      const { execFileSync } = require('node:child_process');
      const server = ferrings.createTcpServer(options, (socket) => socket.resume()).listen(0, HOST);
      process.send(server.address().port);
      await until(() => server.info().bytesReceived > 0);
      const slept = execFileSync('sh', ['-c', 'sleep 0.2; echo done'], { encoding: 'utf8' });
      const began = performance.now();
      const waited = [block(200), performance.now() - began >= 195];
      process.send('reading', () => {
        const line = Buffer.alloc(5);
        require('node:fs').readSync(0, line);
        process.send({ slept, waited, read: String(line) });
      });
    };
    const child = serve(t, main, { args: [{ ioThread, backend: BACKEND }] });
    const client = (await connect(await child.next())).on('error', ignore);
    const drip = setInterval(() => client.write('x'), 1);
    t.after(() => (clearInterval(drip), client.destroy()));
    await child.next();
    await sleep(200);
    child.stdin.write('hello');
    const expected = { slept: 'done\n', waited: ['timed-out', true], read: 'hello' };
    assert.deepEqual(await child.next(), expected);
  });

  test('chunks that are kept stay intact after close and garbage collection', async () => {
    const main = async (options) => {
      const total = 256 * MiB;
      const chunks = [];
      const keep = (socket) => socket.on('data', (chunk) => chunks.push(chunk));
      const server = ferrings.createTcpServer(options, keep).listen(0, HOST);
      const client = await connect(server.address().port);
      await send(client, total);
      client.destroy();
      await until(() => server.connections()[0]?.bytesRead === total);
      server.close();
      global.gc();
      const { assertPattern } = require('./node/test/support/traffic');
      console.log(chunks.reduce((at, chunk) => (assertPattern(chunk, at), at + chunk.length), 0));
    };
    for (const pool of [{}, { bufferCount: 4, bufferSize: 16 * KiB }]) {
      const args = [{ ...pool, ioThread, backend: BACKEND }];
      assert.equal(await runForJson(main, { args, flags: ['--expose-gc'] }), 256 * MiB);
    }
  });

  test('bounds what it takes in while JavaScript is blocked', async (t) => {
    const main = (options) => {
      const server = ferrings.createTcpServer(options, async (socket) => {
        block(700);
        const taken = server.info().bytesReceived;
        process.send({ taken, total: await receiveAll(socket) });
      });
      process.send(server.listen(0, HOST).address().port);
    };
    const child = serve(t, main, { args: [{ ioThread, backend: BACKEND }] });
    const client = (await connect(await child.next())).on('error', ignore);
    const reply = child.next();
    await send(client, 64 * MiB);
    client.end();
    const { taken, total } = await reply;
    assert.ok(taken < 12 * MiB, `took in ${taken} bytes`);
    assert.equal(total, 64 * MiB);
  });

  test('write() pushes back against a peer that does not read', async (t) => {
    const server = create({}, (socket) => send(socket, 1024 * MiB));
    const client = await connect(await listen(t, server));
    await until(() => server.connections().length === 1);
    const written = await settled(() => server.connections()[0].bytesWritten);
    assert.ok(written < 32 * MiB, `took ${written} bytes`);
    client.destroy();
  });
}

test('a reset is noticed behind any amount of input that has waited', async (t) => {
  // With its buffers named, the server takes all of that through them.
  const options = { backend: BACKEND, bufferSize: 512, pauseOnConnect: true };
  const server = require('ferrings/net').createServer(options);
  const port = await listen(t, server);
  for (const buffers of [1, 31, 32, 33, 34, 66, 100]) {
    const [client, [socket]] = await Promise.all([connect(port), once(server, 'connection')]);
    await new Promise((resolve) => client.write(Buffer.alloc(buffers * 512), resolve));
    await once(client.resetAndDestroy(), 'close');
    const [error] = await once(socket.resume(), 'error');
    assert.equal(error.code, 'ECONNRESET');
  }
});

describe('inline', () => tests(false));
describe('threaded', () => tests(true));
