'use strict';
// A close delivers what was accepted, and the program is told when its deadline cuts that short.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const nodeNet = require('node:net');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const nodeTls = require('node:tls');

const ferrings = require('ferrings');
const { makeCertificates } = require('./support/certificates');
const { serve } = require('./support/child');
const { makeFile } = require('./support/files');
const traffic = require('./support/traffic');

const { BACKEND, HOST, KiB, MiB, eventOf, ignore, pattern, receiveAll, sleep, until } = traffic;
const { ca, server: identity } = makeCertificates();
const LATE_MS = 1000;

/**
 * Starts a server that answers its first request with that many bytes or with a file, and closes at once.
 * `onFlushed` hears how that ended. It also runs in a child, and so uses only what is in scope there.
 */
function replyAndClose(kind, reply, options, onFlushed) {
  if (kind === 'UringTcpServer') {
    const server = new ferrings.UringTcpServer(options);
    return server.start(({ connectionId, data }) => {
      if (data === undefined) return;
      server.send(connectionId, pattern(0, reply));
      server.stop(onFlushed);
    });
  }
  const server = ferrings[kind](options, (socket) => {
    socket.on('error', ignore).once('data', () => {
      if (typeof reply === 'string') socket.sendFile(reply).catch(ignore);
      else socket.end(pattern(0, reply));
      server.close();
    });
  });
  if (onFlushed) server.on('flushed', onFlushed);
  return server.start();
}

/** Resolves to a client that has read nothing. */
async function dial(t, kind, port) {
  const secure = kind === 'createTlsServer';
  const client = (secure ? nodeTls : nodeNet).connect({ host: HOST, port, ca });
  t.after(() => client.destroy());
  await once(client, secure ? 'secureConnect' : 'connect');
  return client.on('error', ignore); // Its reader still gets the error.
}

async function ask(t, kind, port) {
  const client = await dial(t, kind, port);
  client.write('go');
  return client;
}

function closeTests(kind, mode) {
  const options = { ...(kind === 'createTlsServer' && identity), ...mode };

  async function start(t, reply, more) {
    let info;
    const flushed = new Promise((resolve) => {
      info = replyAndClose(kind, reply, { ...options, ...more }, resolve);
    });
    assert.equal(info.backend, mode.backend);
    return { flushed, client: await ask(t, kind, info.port) };
  }

  async function startInChild(t, size, more) {
    const main = `(...list) => {
      process.send((${replyAndClose})(...list).port, () => process.channel.unref());
    }`;
    const child = serve(t, main, { args: [kind, size, { ...options, ...more }] });
    return { child, client: await ask(t, kind, await child.next()) };
  }

  test('a client that reads late gets all of a long reply', async (t) => {
    const { client, flushed } = await start(t, 16 * MiB);
    await sleep(LATE_MS);
    assert.equal(await receiveAll(client), 16 * MiB);
    assert.equal(await flushed, undefined);
  });

  test('so does one that sends a heartbeat after the kernel has the reply', async (t) => {
    const { client, flushed } = await start(t, 1e6);
    await sleep(LATE_MS);
    client.write('ping');
    await sleep(50);
    assert.equal(await receiveAll(client), 1e6);
    assert.equal(await flushed, undefined);
  });

  for (const what of kind === 'createTcpServer' ? ['bytes', 'a file'] : ['bytes']) {
    test(`closeTimeoutMs spares a client that keeps reading ${what}`, async (t) => {
      const more = { closeTimeoutMs: 1500, socketSendBufferSize: 64 * KiB };
      const reply = what === 'bytes' ? 16 * MiB : makeFile(16 * MiB).path;
      const { client, flushed } = await start(t, reply, more);
      let count = 0;
      for await (const chunk of client) {
        if ((count + chunk.length) % MiB < count % MiB) await sleep(200);
        count += chunk.length;
      }
      assert.deepEqual([count, await flushed], [16 * MiB, undefined]);
    });
  }

  test("closeTimeoutMs does not count the program's busy time against a client", async (t) => {
    const more = { closeTimeoutMs: 2000, socketSendBufferSize: 64 * KiB };
    const main = `(...list) => {
      process.once('message', () => process.send('busy', () => block(2600)));
      process.send((${replyAndClose})(...list).port);
    }`;
    const child = serve(t, main, { args: [kind, 16 * MiB, { ...options, ...more }] });
    const client = await ask(t, kind, await child.next());
    await eventOf(client, 'readable');
    child.send('block');
    await child.next();
    assert.equal(await receiveAll(client), 16 * MiB);
  });

  test('closeTimeoutMs resets a client that takes nothing, and the program is told', async (t) => {
    const { client, flushed } = await start(t, 32 * MiB, { closeTimeoutMs: 200 });
    const { code, connections } = await flushed;
    assert.deepEqual([code, connections], ['ERR_FERRINGS_CLOSE_TIMEOUT', 1]);
    await traffic.assertReset(client);
  });

  test('a program that does not listen for that gets a warning', async (t) => {
    const { child } = await startInChild(t, 32 * MiB, { closeTimeoutMs: 200 });
    assert.match((await child.result).stderr, /ERR_FERRINGS_CLOSE_TIMEOUT.*reset 1 connection/);
  });

  test('the process stays until the reply is delivered', async (t) => {
    const { child, client } = await startInChild(t, 16 * MiB);
    await sleep(LATE_MS);
    assert.equal(await receiveAll(client), 16 * MiB);
    client.end();
    const { code, stderr } = await child.result;
    assert.deepEqual([code, stderr], [0, '']);
  });
}

describe('closing a server', { concurrency: 8 }, () => {
  for (const kind of ['createTcpServer', 'createTlsServer', 'UringTcpServer']) {
    const modes = [{ backend: BACKEND }, { backend: BACKEND, ioThread: true }];
    if (kind !== 'UringTcpServer') modes.push({ backend: 'node' });
    for (const mode of modes) {
      describe(`${kind} ${JSON.stringify(mode)}`, { concurrency: 1 }, () => closeTests(kind, mode));
    }
  }
});

/** In a child: answers a request with `size` bytes or with a file, closes, and exits. */
function replyAndExit(kind, options, reply) {
  const server = ferrings[kind](options, (socket) => {
    socket.once('data', () => {
      if (typeof reply === 'string') socket.sendFile(reply);
      else socket.write(pattern(0, reply));
      server.close(() => process.exit());
    });
  });
  process.send(server.start().port);
}

describe('process.exit() after close()', { concurrency: 4 }, () => {
  for (const kind of ['createTcpServer', 'createTlsServer']) {
    for (const ioThread of [false, true]) {
      const name = `${kind}, ${ioThread ? 'threaded' : 'inline'}`;
      const options = { ...(kind === 'createTlsServer' && identity), backend: BACKEND, ioThread };
      const start = async (t, reply) => {
        const child = serve(t, replyAndExit, { args: [kind, options, reply] });
        return { child, client: await ask(t, kind, await child.next()) };
      };

      for (const lateMs of [0, LATE_MS]) {
        test(`${name}: delivers to a client that reads after ${lateMs} ms`, async (t) => {
          const { client } = await start(t, 32 * MiB);
          await sleep(lateMs);
          assert.equal(await receiveAll(client), 32 * MiB);
        });
      }

      test(`${name}: delivers to a client that ends its upload before it reads`, async (t) => {
        const { client } = await start(t, 16 * MiB);
        await new Promise((resolve) => client.write(pattern(0, 32 * MiB), resolve));
        assert.equal(await receiveAll(client), 16 * MiB);
      });

      test(`${name}: tells both sides of a file that cannot be sent any more`, async (t) => {
        const { child, client } = await start(t, process.execPath);
        await traffic.assertReset(client);
        assert.match((await child.result).stderr, /ERR_FERRINGS_CUT_OFF_BY_EXIT/);
      });
    }
  }
});

test('an exit inside the TLS handshake delivers its reply, or tells the program', async (t) => {
  const main = (options) => {
    const server = ferrings.createTlsServer(options, (socket) => {
      socket.write('reply');
      server.close(() => process.exit());
    });
    process.send(server.start().port);
  };
  // It matters whether the client's last flight comes before the server's next turn.
  for (let attempt = 0; attempt < 6; attempt++) {
    const child = serve(t, main, { args: [{ ...identity, backend: BACKEND }] });
    const client = await dial(t, 'createTlsServer', await child.next());
    // Which of the two depends on when this version of Node reports the connection.
    const reply = await text(client).catch(() => '');
    const told = (await child.result).stderr.includes('ERR_FERRINGS_CUT_OFF_BY_EXIT');
    assert.equal(reply, told ? '' : 'reply');
  }
});

test('the native echo server delivers what it had sent back when it stops', async (t) => {
  const server = new ferrings.UringTcpEchoServer({ keepAlive: true, backend: BACKEND });
  const client = await dial(t, 'echo', server.start().port);
  client.write(pattern(0, MiB));
  await until(() => server.info().bytesSent === MiB);
  const flushed = new Promise((resolve) => server.stop(resolve));
  await sleep(LATE_MS);
  client.write('ping');
  assert.deepEqual([await receiveAll(client), await flushed], [MiB, undefined]);
});

describe(
  'a handler that starts reading after the FIN gets its input',
  { concurrency: true },
  () => {
    const servers = {
      'node:net': () => nodeNet.createServer(),
      createTcpServer: () => ferrings.createTcpServer({ backend: BACKEND }),
      'createTcpServer, threaded': () =>
        ferrings.createTcpServer({ backend: BACKEND, ioThread: true }),
      'createTcpServer on node:net': () => ferrings.createTcpServer({ backend: 'node' }),
    };
    for (const [name, create] of Object.entries(servers)) {
      for (const size of [10_000, MiB]) {
        for (const replies of [false, true]) {
          test(`${name}, ${size} bytes${replies ? ', after its own end()' : ''}`, async (t) => {
            const server = create();
            t.after(() => server.close());
            await new Promise((resolve) => server.listen(0, HOST, resolve));
            nodeNet.connect(server.address().port, HOST).end(pattern(0, size)).resume();
            const [socket] = await once(server, 'connection');
            if (replies) socket.end('reply');
            await sleep(LATE_MS);
            assert.equal(await receiveAll(socket), size);
          });
        }
      }
    }

    for (const name of Object.keys(servers).slice(1)) {
      test(`${name}: one that never reads still sees the connection close`, async (t) => {
        const server = servers[name]();
        t.after(() => server.close());
        (await dial(t, 'plain', server.start().port)).end('unread').resume();
        await once(server, 'connectionClose');
      });
    }

    test('input that is never read ends its connection with an error', async (t) => {
      const server = ferrings.createTcpServer({ backend: BACKEND });
      t.after(() => server.close());
      const client = (await dial(t, 'plain', server.start().port)).on('error', ignore);
      await until(() => server.connections().length === 1);
      const [socket] = server.connections();
      client.end(pattern(0, 16 * MiB)).resume();
      assert.equal((await eventOf(socket.end(), 'error')).code, 'ERR_FERRINGS_INPUT_NOT_READ');
    });
  },
);

for (const name of ['node:tls', 'ferrings/tls']) {
  for (const size of [10, 200_000]) {
    test(`${name}: ${size} bytes written just before process.exit() arrive`, async (t) => {
      const main = (module, options, length) => {
        const server = require(module).createServer(options, (socket) => {
          socket.once('data', () => (socket.write(pattern(0, length)), process.exit()));
        });
        server.listen(0, HOST, () => process.send(server.address().port));
      };
      const child = serve(t, main, { args: [name, { ...identity, backend: BACKEND }, size] });
      const client = await dial(t, 'createTlsServer', await child.next());
      // Ours is not given the time to finish with its session tickets.
      if (name === 'node:tls') await traffic.sessionOf(client);
      client.write('now');
      assert.equal(await receiveAll(client), size);
    });
  }
}
