'use strict';
// What a socket does to its process and its children. node:net shows what is expected.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const { promisify } = require('node:util');

const { WebSocket } = require('ws');

const { makeCertificates } = require('./support/certificates');
const { run, serve } = require('./support/child');
const traffic = require('./support/traffic');

const { BACKEND, HOST, block, connect, ignore, listen, sleep, times, until } = traffic;
const { ca, server: identity } = makeCertificates();
const env = { FERRINGS_BACKEND: BACKEND };
const CLIENTS = 32;

/** In a child: answers every client in one busy turn, and dies in the last handler. */
function replyAndDie(name, options, count, how) {
  let connected = 0;
  let answered = 0;
  const server = require(name).createServer(options, (socket) => {
    socket.on('data', () => {
      socket.write('reply');
      if (++answered < count) return;
      if (how === 'abort') process.abort();
      process.kill(process.pid, how);
    });
    if (++connected === count) setImmediate(() => process.send('ready', () => block(500)));
  });
  server.listen(0, HOST, () => process.send(server.address().port));
}

describe('what was written before a process kills itself arrives', { concurrency: 3 }, () => {
  for (const [name, options] of [
    ['node:net', {}],
    ['ferrings/net', {}],
    ['ferrings/net', { ioThread: true }],
  ]) {
    for (const how of ['SIGKILL', 'SIGTERM', 'abort']) {
      test(`${name} ${JSON.stringify(options)}, ${how}`, async (t) => {
        const under = ['prlimit', '--core=0'];
        const child = serve(t, replyAndDie, { args: [name, options, CLIENTS, how], env, under });
        const port = await child.next();
        const [clients] = await Promise.all([times(CLIENTS, () => connect(port)), child.next()]);
        for (const client of clients) client.write('?');
        assert.deepEqual(await Promise.all(clients.map(text)), Array(CLIENTS).fill('reply'));
        assert.equal((await child.result).signal, how === 'abort' ? 'SIGABRT' : how);
      });
    }
  }

  for (const name of ['ws', 'ferrings/ws']) {
    test(name, async (t) => {
      const main = (module, count) => {
        let [connected, answered] = [0, 0];
        const server = require(module === 'ws' ? 'node:http' : 'ferrings/http').createServer();
        new (require(module).WebSocketServer)({ server }).on('connection', (socket) => {
          void socket.bufferedAmount; // Confirms the handshake's bytes.
          socket.on('message', () => {
            socket.send('reply');
            if (++answered === count) process.kill(process.pid, 'SIGKILL');
          });
          if (++connected === count) setTimeout(() => process.send('ready', () => block(500)), 50);
        });
        server.listen(0, HOST, () => process.send(server.address().port));
      };
      const child = serve(t, main, { args: [name, CLIENTS], env });
      const url = `ws://${HOST}:${await child.next()}`;
      const clients = Array.from({ length: CLIENTS }, () => new WebSocket(url));
      await Promise.all([child.next(), ...clients.map((client) => once(client, 'open'))]);
      let replies = 0;
      for (const client of clients) client.on('message', () => replies++).send('?');
      await Promise.all(clients.map((client) => once(client, 'close')));
      assert.equal(replies, CLIENTS);
    });
  }
});

for (const name of ['node:net', 'ferrings/net']) {
  describe(name, () => {
    for (const layer of ['tls', 'http2']) {
      test(`unref() and ref() of node:${layer} reach the socket beneath`, async (t) => {
        const main = (net, module, port, options, again) => {
          const socket = require(net).connect(port, HOST, () => {
            const settle = () => (again ? above.unref() & above.ref() : above.unref());
            const above =
              module === 'tls'
                ? require('node:tls').connect({ socket, ...options }, settle)
                : require('node:http2')
                    .connect(`http://${HOST}`, { createConnection: () => socket })
                    .on('remoteSettings', settle);
            setTimeout(() => process.exit(console.log('alive')), again ? 500 : 10_000).unref();
          });
        };
        const server = require(`node:${layer}`).createServer(layer === 'tls' ? identity : {});
        server.on('secureConnection', (socket) => socket.on('error', ignore));
        const list = [name, layer, await listen(t, server), { ca, servername: 'localhost' }];
        assert.equal((await run(main, { args: [...list, false], env })).stdout, '');
        assert.equal((await run(main, { args: [...list, true], env })).stdout, 'alive\n');
      });
    }

    test('a server counts a socket that it passed to a child, and close() waits for it', async (t) => {
      const { server, client } = await passOne(t, name);
      const count = promisify(server.getConnections.bind(server));
      await until(async () => (await count()) === 1);
      let closed = false;
      server.close(() => (closed = true));
      await sleep(300);
      assert.equal(closed, false);
      client.end();
      await until(() => closed);
    });

    test('a socket stays usable if the child has gone', async (t) => {
      const server = require(name).createServer();
      const child = serve(t, () => {});
      await child.result;
      const connected = connect(await listen(t, server));
      const [socket] = await once(server, 'connection');
      const error = await new Promise((resolve) => child.send('', socket, resolve));
      assert.equal(error.code, 'ERR_IPC_CHANNEL_CLOSED');
      socket.end('still here');
      assert.equal(await text(await connected), 'still here');
    });
  });
}

// node:net's would wait for ever.
test('a server closes after the child that had its sockets has exited', async (t) => {
  const { server, child } = await passOne(t, 'ferrings/net');
  child.kill();
  await child.result;
  await once(server.close(), 'close');
});

async function passOne(t, name) {
  const server = require(name).createServer((socket) => child.send('', socket));
  const child = serve(t, () => process.on('message', (_, socket) => socket.resume().write('mine')));
  const client = await connect(await listen(t, server));
  t.after(() => client.destroy());
  await once(client, 'data');
  return { server, child, client };
}
