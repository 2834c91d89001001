'use strict';
// The native TLS layer beside node:tls: how connections begin and end, and their limits.

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const http2 = require('node:http2');
const nodeHttps = require('node:https');
const { PassThrough, Duplex } = require('node:stream');
const { text } = require('node:stream/consumers');
const { finished } = require('node:stream/promises');
const { describe, test } = require('node:test');
const nodeTls = require('node:tls');

const ferrings = require('ferrings');
const https = require('ferrings/https');
const tls = require('ferrings/tls');
const child = require('./support/child');
const { ca, dial, identity, meet, onBoth } = require('./support/tls');
const traffic = require('./support/traffic');

const { HOST, MiB, echo, eventOf, ignore, listen, pattern, sleep, until } = traffic;
const TLS_1_2 = { maxVersion: 'TLSv1.2' };

test('a reset needs no error listener', async (t) => {
  for (const module of [nodeTls, tls]) {
    const server = module.createServer(identity, (socket) => socket.resume().write('hello'));
    const wire = await traffic.connect(await listen(t, server));
    const [socket, client] = await meet(t, server, undefined, { socket: wire });
    await until(() => client.bytesRead > 0);
    wire.resetAndDestroy();
    await eventOf(socket, 'close');
  }
});

test('a client that writes and leaves at once ends cleanly, whatever becomes of its tickets', async (t) => {
  const server = tls.createServer(identity);
  const port = await listen(t, server);
  for (let left = 10; left > 0; left--) {
    const client = dial(t, port).once('secureConnect', () => client.end('all').destroySoon());
    const [socket] = await once(server, 'secureConnection');
    let received = '';
    await finished(socket.on('data', (chunk) => (received += chunk)));
    assert.equal(received, 'all');
  }
});

test('ALPNProtocols may be assigned later', async (t) => {
  const chosen = await onBoth(t, {}, async (server, port) => {
    server.ALPNProtocols = ['x'];
    return (await meet(t, server, port, { ALPNProtocols: ['y', 'x'] }))[0].alpnProtocol;
  });
  assert.equal(chosen, 'x');
});

test('a failed handshake has the code that it has on Node', async (t) => {
  const codes = await onBoth(
    t,
    { minVersion: 'TLSv1.3', ALPNProtocols: ['a'] },
    async (server, port) => {
      const found = [];
      for (const offer of [TLS_1_2, { ALPNProtocols: ['b'] }]) {
        const client = dial(t, port, offer);
        const [[ours], [theirs]] = await Promise.all([
          once(server, 'tlsClientError'),
          once(client, 'error'),
        ]);
        found.push(ours.code, theirs.code);
      }
      for (const bytes of ['GET / HTTP/1.1\r\n\r\n', '', '\x16\x03\x01\xff\xff']) {
        (await traffic.connect(port)).on('error', ignore).resume().end(bytes, 'latin1');
        found.push((await once(server, 'tlsClientError'))[0].code);
      }
      return found;
    },
  );
  assert.equal(codes[4], 'ERR_SSL_HTTP_REQUEST');
});

describe("what needs Node's own TLS", () => {
  const psk = randomBytes(32);
  const ciphers = 'PSK+HIGH';
  const CASES = {
    ALPNCallback: [
      { ALPNCallback: ({ protocols }) => protocols[1] },
      { ALPNProtocols: ['a', 'b'] },
    ],
    pskCallback: [
      { ciphers, pskCallback: () => psk },
      { ciphers, pskCallback: () => ({ psk, identity: 'a' }), checkServerIdentity: ignore },
    ],
  };
  for (const [name, [options, offer]] of Object.entries(CASES)) {
    for (const create of [tls.createServer, ferrings.createTlsServer]) {
      test(`${name} works on ${create.name}, and info() names it`, async (t) => {
        const server = create({ ...identity, ...options }, echo);
        const client = dial(t, await listen(t, server), offer);
        assert.deepEqual(
          [server.info().tls, server.info().leftOut.tls.includes(name)],
          ['node', true],
        );
        client.write(pattern(0, MiB));
        await until(() => client.resume().bytesRead === MiB);
        const during = server.info();
        assert.equal(during.activeConnections, 1);
        await eventOf(client.end(), 'close');
        await until(() => server.info().activeConnections === 0);
        for (const { bytesReceived, bytesSent } of [during, server.info()]) {
          for (const bytes of [bytesReceived, bytesSent])
            assert.ok(bytes > MiB && bytes < 1.1 * MiB);
        }
        await new Promise((resolve) => server.close(resolve));
        await listen(t, server);
        assert.equal(server.info().bytesReceived, 0);
      });
    }
  }

  test("a stream that is no socket, beside the server's own connections", async (t) => {
    const server = https.createServer(identity, (request, response) => response.end(request.url));
    const port = await listen(t, server);
    const get = async (options) =>
      text((await once(nodeHttps.get({ host: HOST, port, ca, ...options }), 'response'))[0]);
    const [up, down] = [new PassThrough(), new PassThrough()];
    assert.equal(await get({ path: '/before', agent: false }), '/before');
    server.emit('connection', Duplex.from({ readable: up, writable: down }).on('error', ignore));
    const socket = Duplex.from({ readable: down, writable: up }).on('error', ignore);
    const createConnection = () => dial(t, port, { socket });
    assert.equal(await get({ path: '/stream', createConnection }), '/stream');
    assert.equal(await get({ path: '/after', agent: false }), '/after');
  });
});

describe('the socket of the connection event', () => {
  test('counts the bytes on the wire, and closes with the TLS socket', async (t) => {
    await onBoth(t, {}, async (server, port) => {
      const client = dial(t, port);
      const [carrier] = await once(server, 'connection');
      const [socket] = await once(server, 'secureConnection');
      socket.resume().end('x'.repeat(5000));
      await Promise.all([text(client), eventOf(carrier, 'close'), eventOf(socket, 'close')]);
      assert.ok(carrier.bytesWritten > 5500 && carrier.bytesRead > 200);
      return [socket.bytesWritten, socket.bytesRead, carrier.destroyed];
    });
  });

  test('takes the TLS socket with it when it is destroyed', async (t) => {
    await onBoth(t, {}, async (server, port) => {
      const connected = once(server, 'connection');
      const [socket, client] = await meet(t, server, port);
      const [carrier] = await connected;
      carrier.destroy();
      await Promise.all([carrier, socket, client].map((each) => eventOf(each, 'close')));
    });
  });

  test('passes its error on, in a listener and later', async (t) => {
    await onBoth(t, {}, async (server, port) => {
      server.once('connection', (carrier) => carrier.destroy(new Error('early')));
      const refused = once(server, 'tlsClientError');
      dial(t, port);
      const [early] = await refused;
      const connected = once(server, 'connection');
      const [socket] = await meet(t, server, port);
      (await connected)[0].destroy(new Error('late'));
      return [early.message, (await once(socket, 'error'))[0].message];
    });
  });

  test('can be ended in a listener', async (t) => {
    await onBoth(t, {}, async (server, port) => {
      server.on('connection', (carrier) => carrier.destroySoon());
      const connected = once(server, 'connection');
      const client = await traffic.connect(port, { allowHalfOpen: true });
      t.after(() => client.destroy());
      const [carrier] = await connected;
      await until(() => carrier.destroyed);
    });
  });

  test('gives its context to what follows', async (t) => {
    const storage = new AsyncLocalStorage();
    const seen = await onBoth(t, {}, (server, port) => {
      const startTls = server.listeners('connection').at(-1);
      server.off('connection', startTls);
      server.on('connection', (carrier) =>
        storage.run('ours', () => startTls.call(server, carrier)),
      );
      dial(t, port);
      return new Promise((resolve) =>
        server.on('secureConnection', () => resolve(storage.getStore())),
      );
    });
    assert.equal(seen, 'ours');
  });

  for (const [whose, options] of [
    ['native', {}],
    ['node', { pskCallback: ignore }],
  ]) {
    test(`times out once for each silence, counted from its start, with ${whose} TLS`, async (t) => {
      const observe = async (server, port) => {
        const connected = once(server, 'connection');
        const [socket, client] = await meet(t, server, port);
        const [carrier] = await connected;
        let count = 0;
        const counts = [];
        carrier.setTimeout(400).on('timeout', () => count++);
        for (const speak of [() => socket.write('a'), () => client.write('a')]) {
          await sleep(20);
          speak();
          await once(counts.length === 0 ? client : socket, 'data');
          const before = count;
          // Timers run in order, so a slow machine cannot move this one ahead of the timeout.
          await sleep(700);
          counts.push(count - before);
          await sleep(600);
          counts.push(count - before);
        }
        return counts;
      };
      assert.deepEqual(await onBoth(t, options, observe, whose), [1, 1, 1, 1]);
    });
  }

  test('refuses a write beneath TLS', async (t) => {
    const server = tls.createServer(identity);
    const port = await listen(t, server);
    const connected = once(server, 'connection');
    await meet(t, server, port);
    const [carrier] = await connected;
    carrier.write('plain');
    assert.equal((await once(carrier, 'error'))[0].code, 'ERR_FERRINGS_WRITE_BENEATH_TLS');
  });
});

for (const ioThread of [false, true]) {
  test(`TLS starts behind a line that the program reads itself, with ioThread ${ioThread}`, async (t) => {
    const server = https.createServer({ ...identity, ioThread }, (request, response) => {
      response.end(String(request.socket.getProtocol()));
    });
    const [startTls] = server.listeners('connection');
    server.off('connection', startTls).on('connection', (socket) => {
      socket.once('data', (chunk) => {
        socket.pause().unshift(chunk.subarray('PROXY\n'.length));
        startTls.call(server, socket);
        process.nextTick(() => socket.resume());
      });
    });
    const port = await listen(t, server);
    await traffic.times(10, async () => {
      const wire = await traffic.connect(port);
      t.after(() => wire.destroy());
      // In one segment with the first bytes of the handshake.
      let line = Buffer.from('PROXY\n');
      const write = (chunk, _encoding, done) => {
        wire.write(Buffer.concat([line, chunk.subarray(0, 9)]));
        line = Buffer.alloc(0);
        setImmediate(() => wire.write(chunk.subarray(9), done));
      };
      const socket = new Duplex({ read: ignore, write });
      wire.on('data', (chunk) => socket.push(chunk)).on('end', () => socket.push(null));
      const client = dial(t, port, { socket, servername: 'localhost' });
      client.write('GET / HTTP/1.0\r\n\r\n');
      assert.match(await text(client), /TLSv1\.3$/);
    });
    assert.equal(server.info().tls, 'native');
  });
}

test('a socket of ferrings/net goes on with TLS after STARTTLS', async (t) => {
  const secure = tls.createServer(identity, (socket) =>
    socket.end(socket.constructor === nodeTls.TLSSocket ? 'node' : 'native'),
  );
  const plain = require('ferrings/net').createServer((socket) => {
    socket.once('data', () => {
      socket.write('go ahead');
      secure.emit('connection', socket);
    });
  });
  const socket = await traffic.connect(await listen(t, plain));
  socket.write('STARTTLS');
  assert.equal(String(await once(socket, 'data')), 'go ahead');
  assert.equal(await text(dial(t, undefined, { socket, servername: 'localhost' })), 'native');
});

test('node:http2 runs on a TLS socket of ours', async (t) => {
  const inner = http2.createServer((request, response) =>
    response.end(`${request.stream.session.encrypted} ${request.socket.remoteAddress}`),
  );
  const options = { ...identity, ALPNProtocols: ['h2'] };
  const port = await listen(
    t,
    tls.createServer(options, (socket) => inner.emit('connection', socket)),
  );
  const session = http2.connect(`https://${HOST}:${port}`, { ca }).on('error', ignore);
  t.after(() => session.destroy());
  assert.equal(await text(session.request({ ':path': '/' })), `true ${HOST}`);
});

test('createHttpServer has TLS with a key, and refuses an empty one', async (t) => {
  assert.throws(() => ferrings.createHttpServer({ key: undefined }), /key is empty/);
  const server = ferrings.createHttpServer(identity, (_request, response) =>
    response.sendFile(__filename),
  );
  const request = nodeHttps.get({ host: HOST, port: await listen(t, server), ca, agent: false });
  assert.match(await text((await once(request, 'response'))[0]), /^'use strict'[^]*\}\);\n$/);
  assert.equal(server.info().tls, 'native');
});

test('a handshake that trickles in is cut off at the timeout', async (t) => {
  const server = tls.createServer({ ...identity, handshakeTimeout: 100 });
  const client = (await traffic.connect(await listen(t, server))).on('error', ignore).resume();
  client.write('\x16\x03\x01\x10\x00', 'latin1');
  const trickle = setInterval(() => client.write('\x01'), 10);
  t.after(() => clearInterval(trickle));
  const [[error]] = await Promise.all([once(server, 'tlsClientError'), eventOf(client, 'close')]);
  assert.equal(error.code, 'ERR_TLS_HANDSHAKE_TIMEOUT');
});

test('handshakeTimeout bounds a silent client, and an SNICallback that never answers', async (t) => {
  for (const [whose, more] of [
    ['native', {}],
    ['node', { pskCallback: ignore }],
  ]) {
    const options = { handshakeTimeout: 100, SNICallback: ignore, ...more };
    const observe = async (server, port) => {
      const codes = [];
      server.on('tlsClientError', (error, socket) => codes.push(error.code) && socket.destroy());
      const clients = [await traffic.connect(port), dial(t, port, { servername: 'a.test' })];
      await Promise.all(clients.map((each) => eventOf(each.on('error', ignore).resume(), 'close')));
      return codes;
    };
    assert.deepEqual(
      await onBoth(t, options, observe, whose),
      Array(2).fill('ERR_TLS_HANDSHAKE_TIMEOUT'),
    );
  }
});

test('unref() on either socket of a connection lets the process exit', async (t) => {
  const main = (options, event, byNode) => {
    const server = require('ferrings/tls').createServer(options, (socket) => socket.resume());
    if (byNode) server.on('OCSPRequest', ignore);
    server.on(event, (socket) => server.unref() && socket.unref());
    server.listen(0, HOST, () => process.send(server.address().port));
  };
  for (const event of ['connection', 'secureConnection']) {
    for (const byNode of [false, true]) {
      const subject = child.serve(t, main, { args: [identity, event, byNode] });
      dial(t, await subject.next());
      assert.equal((await subject.result).code, 0);
    }
  }
});

test('floods hold little memory: during an SNICallback, while paused, and in a huge hello', async (t) => {
  const main = (options) => {
    const server = require('ferrings/tls').createServer(
      { ...options, SNICallback: ignore },
      ignore,
    );
    server.on('tlsClientError', (error) => process.send(error.code));
    process.on('message', () => process.send(server.info().bytesReceived));
    server.listen(0, HOST, () => process.send(server.address().port));
  };
  const subject = child.serve(t, main, { args: [identity] });
  const port = await subject.next();
  const flood = pattern(0, 64 * MiB);

  const waiting = (await traffic.connect(port)).on('error', ignore);
  t.after(() => waiting.destroy());
  const write = (hello) => [hello, flood].forEach((bytes) => waiting.write(bytes));
  dial(t, port, { socket: new Duplex({ read: ignore, write }), servername: 'a.test' });
  const paused = dial(t, port);
  await once(paused, 'secureConnect');
  paused.write(flood);
  assert.ok((await traffic.settled(subject.ask)) < 16 * MiB);

  const huge = (await traffic.connect(port)).on('error', ignore);
  t.after(() => huge.destroy());
  huge.write('\x16\x03\x01\x00\x10\x01\xff\xff\xff'.padEnd(21), 'latin1');
  assert.equal(await subject.next(), 'ERR_SSL_EXCESSIVE_MESSAGE_SIZE');
});
