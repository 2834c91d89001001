'use strict';
// Finished work does not wait for other work. Nothing is timed: a server blocks until the test has
// seen what it sent, so a reply that waits never comes.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const nodeNet = require('node:net');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const nodeTls = require('node:tls');
const { Worker } = require('node:worker_threads');

const ferrings = require('ferrings');
const net = require('ferrings/net');
const { makeCertificates } = require('./support/certificates');
const { serve } = require('./support/child');
const { makeFile } = require('./support/files');
const traffic = require('./support/traffic');

const { BACKEND, HOST, KiB, MiB, block, connect, ignore, listen, pattern, times, until } = traffic;
const { ca, server: identity } = makeCertificates();
const env = { FERRINGS_BACKEND: BACKEND };
const patience = { timeout: 60_000 };

/** The module, and the options, of Node's own server and of ours on each driver. */
const variantsOf = (name, ours = `ferrings/${name}`) => [
  [`node:${name}`, {}],
  [ours, {}],
  [ours, { ioThread: true }],
];

/** In a child: writes `size` bytes, and blocks until it is killed. */
function writeThenBlock(module, options, size, moment) {
  const server = require(module).createServer(options, (socket) => {
    const write = () => (socket.write(pattern(0, size)), block());
    socket.once('data', moment === 'a timer' ? () => setTimeout(write, 10) : write);
  });
  server.listen(0, HOST, () => process.send(server.address().port));
}

for (const [module, options] of [...variantsOf('net'), ...variantsOf('tls')]) {
  describe(`${module} ${JSON.stringify(options)}`, { concurrency: true }, () => {
    for (const moment of ['a listener', 'a timer']) {
      for (const size of [4, 32 * KiB]) {
        test(`${size} bytes from ${moment} leave before a long call`, patience, async (t) => {
          const secure = module.endsWith('tls');
          const args = [module, { ...options, ...(secure && identity) }, size, moment];
          const port = await serve(t, writeThenBlock, { args, env }).next();
          const client = (secure ? nodeTls : nodeNet).connect({ host: HOST, port, ca });
          t.after(() => client.destroy());
          client.on('error', ignore);
          await (secure ? traffic.sessionOf(client) : once(client, 'connect'));
          client.resume().write('go');
          let count = 0;
          client.on('data', (chunk) => (count += chunk.length));
          await until(() => count === size);
        });
      }
    }
  });
}

/** In a child: takes the requests of a whole turn, and blocks for good in the last handler. */
function blockInLastHandler(module, options, count) {
  let served = 0;
  const create = module === 'engine' ? ferrings.createHttpServer : require(module).createServer;
  const server = create(options, (_request, response) => {
    if (++served === count) block();
    response.end('ok');
  });
  let connections = 0;
  server.on('connection', () => {
    if (++connections < count) return;
    // Reading a line from the test takes until every request has arrived.
    setImmediate(() => process.send('all here', () => fs.readSync(0, Buffer.alloc(1))));
  });
  server.listen(0, HOST, () => process.send(server.address().port));
}

for (const [module, options] of [...variantsOf('http', 'engine'), ['ferrings/http', {}]]) {
  // A turn of many events batches its replies, and a small one does not.
  for (const count of [3, 40]) {
    const name = `${module} ${JSON.stringify(options)}`;
    test(`${name}: ${count - 1} replies do not wait for the next handler`, patience, async (t) => {
      const child = serve(t, blockInLastHandler, { args: [module, options, count], env });
      const port = await child.next();
      const [clients] = await Promise.all([times(count, () => connect(port)), child.next()]);
      let answered = 0;
      for (const client of clients) {
        t.after(() => client.destroy());
        client.on('error', ignore).once('data', () => answered++);
        client.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
      }
      child.stdin.write('\n');
      await until(() => answered === count - 1);
    });
  }
}

/** In a child: the first handler is slow and replies from a promise. The second blocks for good. */
function blockAfterAsyncHandler(module, options) {
  let served = 0;
  const create = module === 'engine' ? ferrings.createHttpServer : require(module).createServer;
  const server = create(options, async (_request, response) => {
    block(++served === 1 ? 5 : undefined);
    await null;
    response.end('ok');
  });
  server.listen(0, HOST, () => process.send(server.address().port));
  process.on('message', () => process.send('waiting', () => fs.readSync(0, Buffer.alloc(1))));
}

for (const [module, options] of [...variantsOf('http', 'engine'), ['ferrings/http', {}]]) {
  const name = `${module} ${JSON.stringify(options)}`;
  test(`${name}: a promise's reply does not wait for the next handler`, patience, async (t) => {
    const child = serve(t, blockAfterAsyncHandler, { args: [module, options], env });
    const port = await child.next();
    const clients = await times(10, () => connect(port));
    await child.ask();
    for (const client of clients) {
      t.after(() => client.destroy());
      client.on('error', ignore).write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
    }
    child.stdin.write('\n');
    await Promise.race(clients.map((client) => once(client, 'data')));
  });
}

for (const ioThread of [false, true]) {
  describe(ioThread ? 'threaded' : 'inline', () => {
    for (const stalled of ['a Buffer', 'a file']) {
      test(
        `half-closed clients that do not read ${stalled} stall no other's file`,
        patience,
        async (t) => {
          const file = makeFile(16 * MiB);
          let slow = 0;
          const server = net.createServer({ allowHalfOpen: true, ioThread }, (socket) => {
            socket.on('error', ignore).resume();
            socket.on('end', () => {
              if (++slow <= 32 && stalled === 'a Buffer') return socket.end(file.bytes);
              return socket.sendFile(file.path).then(() => socket.end(), ignore);
            });
          });
          const port = await listen(t, server);
          const ask = async () => (await connect(port, { allowHalfOpen: true })).end();
          const clients = await times(32, ask);
          for (const client of clients) t.after(() => client.destroy());
          await until(() => clients.every((client) => client.readableLength > 0));
          await traffic.settled(() => server.info().bytesSent);

          const before = process.cpuUsage();
          await new Promise((resolve) => setTimeout(resolve, 500));
          const { user, system } = process.cpuUsage(before);
          assert.ok(user + system < 250_000, 'the stalled sends spin');
          assert.ok(Buffer.concat(await (await ask()).toArray()).equals(file.bytes));
        },
      );
    }
  });
}

/** In a child: serves the listening socket that it was given, until it is told to block for good. */
function shareListener(module, options) {
  const server = require(module).createServer(options, (socket) => socket.end(`${process.pid}`));
  server.listen({ fd: 4 }, () => process.send('listening'));
  process.on('message', () => process.send('blocking', () => block()));
}

for (const [module, options] of variantsOf('net')) {
  for (const blocked of [0, 1]) {
    const name = `${module} ${JSON.stringify(options)}`;
    test(`${name}: worker ${blocked} takes no client while it is blocked`, patience, async (t) => {
      const handle = nodeNet._createServerHandle(HOST, 0, 4);
      t.after(() => handle.close());
      const address = {};
      handle.getsockname(address);
      const workers = [];
      while (workers.length < 2) {
        workers.push(
          serve(t, shareListener, { args: [module, options], env, descriptors: [handle.fd] }),
        );
        await workers.at(-1).next();
      }
      await workers[blocked].ask();
      const replies = await times(20, async () => text(await connect(address.port)));
      assert.deepEqual(new Set(replies), new Set([`${workers[1 - blocked].pid}`]));
    });
  }
}

const transfers = { skip: parseInt(process.versions.node) < 26 && 'Node 26 can transfer a server' };
for (const [module, options] of variantsOf('net')) {
  test(
    `${module} ${JSON.stringify(options)}: a transferred server accepts only in its new thread`,
    transfers,
    async (t) => {
      const server = require(module).createServer(options, (socket) => socket.end('old thread'));
      const port = await listen(t, server);
      const code = `
      const { parentPort } = require('node:worker_threads');
      parentPort.once('message', (server) => {
        server.on('connection', (socket) => socket.end('worker'));
        parentPort.postMessage('serving');
      });`;
      const worker = new Worker(code, { eval: true });
      t.after(() => worker.terminate());
      worker.postMessage(server, [server]);
      await once(worker, 'message');
      const replies = await times(20, async () => text(await connect(port)));
      assert.deepEqual(new Set(replies), new Set(['worker']));
    },
  );
}
