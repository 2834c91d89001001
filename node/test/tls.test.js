'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const nodeTls = require('node:tls');

const ferrings = require('ferrings');
const tls = require('ferrings/tls');
const { makeCertificates } = require('./support/certificates');
const child = require('./support/child');
const traffic = require('./support/traffic');

const { HOST, MiB, echo, eventOf, ignore, listen, pattern, sleep } = traffic;
const { ca, server: identity, other, client: trusted, stranger } = makeCertificates();

async function connect(t, port, options) {
  const socket = nodeTls.connect({ host: HOST, port, ca, ...options });
  t.after(() => socket.destroy());
  await once(socket, 'secureConnect');
  return socket;
}

const commonName = (socket) => socket.getPeerCertificate().subject.CN;

function tlsTests(createServer) {
  const serve = async (t, options, listener = echo) => {
    const server = createServer({ ...identity, ...options }, listener);
    return { server, port: await listen(t, server) };
  };

  test('echoes exactly, and knows its addresses', async (t) => {
    const { server, port } = await serve(t, { allowHalfOpen: true });
    const [[socket], client] = await Promise.all([
      once(server, 'secureConnection'),
      connect(t, port),
    ]);
    assert.ok(socket instanceof nodeTls.TLSSocket);
    const { remoteAddress, remotePort, localPort } = socket.setNoDelay().setKeepAlive(true);
    assert.deepEqual([remoteAddress, remotePort, localPort], [HOST, client.localPort, port]);
    assert.equal(await traffic.receiveAll(client.end(pattern(0, 4 * MiB))), 4 * MiB);
  });

  test('loses nothing in either direction when the peer half-closes', async (t) => {
    const { server, port } = await serve(t, { allowHalfOpen: true }, ignore);
    const [[socket], client] = await Promise.all([
      once(server, 'secureConnection'),
      connect(t, port),
    ]);
    client.end(pattern(0, MiB));
    assert.equal(await traffic.receiveAll(socket, 0, 2), MiB);
    socket.end(pattern(0, 8 * MiB));
    assert.equal(await traffic.receiveAll(client), 8 * MiB);
  });

  test('with allowHalfOpen, a chain of writes goes on past the close_notify', async (t) => {
    const { port } = await serve(t, { allowHalfOpen: true }, (socket) => {
      let left = 20;
      const write = () => (left-- > 0 ? socket.write('x', write) : socket.end());
      socket.once('data', write);
    });
    const client = await connect(t, port);
    assert.equal(await text(client.end('go')), 'x'.repeat(20));
  });

  test('gives a slow reader everything that came before the FIN', async (t) => {
    const { server, port } = await serve(t, {}, ignore);
    const [[socket], client] = await Promise.all([
      once(server, 'secureConnection'),
      connect(t, port),
    ]);
    await once(client.end(pattern(0, 100_000)), 'finish');
    await sleep(100);
    assert.equal(await traffic.receiveAll(socket, 0, 2), 100_000);
    await traffic.until(() => client.resume().destroyed && socket.destroyed);
  });

  test('verifies client certificates', async (t) => {
    const admitted = [];
    const { port } = await serve(
      t,
      { ca, requestCert: true, rejectUnauthorized: true },
      (socket) => {
        admitted.push([commonName(socket), socket.authorized]);
        socket.end();
      },
    );
    for (const offered of [stranger, {}, trusted]) {
      const client = nodeTls.connect({ host: HOST, port, ca, ...offered }).on('error', ignore);
      await eventOf(client.resume(), 'close');
    }
    assert.deepEqual(admitted, [['client.test', true]]);
  });

  test('negotiates SNI and ALPN', async (t) => {
    const SNICallback = (_name, callback) => callback(null, nodeTls.createSecureContext(other));
    const { port } = await serve(t, { SNICallback, ALPNProtocols: ['mqtt'] });
    const client = await connect(t, port, {
      servername: 'other.test',
      ALPNProtocols: ['x', 'mqtt'],
    });
    assert.deepEqual([commonName(client), client.alpnProtocol], ['other.test', 'mqtt']);
  });

  test('resumes sessions, and takes a new context', async (t) => {
    const { server, port } = await serve(t, {});
    const [session] = await once(await connect(t, port), 'session');
    assert.equal((await connect(t, port, { session })).isSessionReused(), true);
    server.setSecureContext(other);
    assert.equal(commonName(await connect(t, port)), 'other.test');
  });

  test('times a silent handshake out', async (t) => {
    const { server, port } = await serve(t, { handshakeTimeout: 50 });
    const client = await traffic.connect(port);
    t.after(() => client.destroy());
    assert.equal((await once(server, 'tlsClientError'))[0].code, 'ERR_TLS_HANDSHAKE_TIMEOUT');
  });
}

describe('node:tls', () => tlsTests(nodeTls.createServer));
describe('ferrings/tls', () => tlsTests(tls.createServer));
describe('createTlsServer', () => {
  tlsTests(ferrings.createTlsServer);
  tlsTests((options, listener) =>
    ferrings.createTlsServer({ ...options, ioThread: true }, listener),
  );

  test('takes TCP options from the top level, tcp and transport, in that order', (t) => {
    const options = { bufferCount: 2, backlog: 2, bufferSize: 1024 };
    const nested = { tcp: { backlog: 3, bufferSize: 2048 }, transport: { bufferSize: 4096 } };
    const server = ferrings.createTlsServer({ ...identity, ...options, ...nested });
    t.after(() => server.close());
    const { bufferCount, backlog, bufferSize } = server.start();
    assert.deepEqual([bufferCount, backlog, bufferSize], [2, 3, 4096]);
  });

  test('close() still sends what was written', async (t) => {
    const server = ferrings.createTlsServer(identity, (socket) => {
      assert.deepEqual(server.connections(), [socket]);
      socket.write('last ');
      socket.write('words');
      server.close();
    });
    assert.equal(await text(await connect(t, await listen(t, server))), 'last words');
  });

  test('reports a failure after the handshake as clientError', async (t) => {
    const server = ferrings.createTlsServer(identity, (socket) => socket.write('hello'));
    const carrier = await traffic.connect(await listen(t, server));
    await once(await connect(t, undefined, { socket: carrier, servername: 'localhost' }), 'data');
    carrier.resetAndDestroy();
    assert.equal((await once(server, 'clientError'))[0].code, 'ECONNRESET');
  });
});

test('createTlsServer gives its writes their grace after a busy spell', async (t) => {
  const server = ferrings.createTlsServer(identity, (socket) =>
    socket.once('data', () =>
      setImmediate(() => {
        for (const piece of 'abc') socket.write(piece);
        server.close();
        traffic.block(500);
      }),
    ),
  );
  const client = await connect(t, await listen(t, server));
  client.write('go');
  assert.equal(await text(client), 'abc');
});

for (const how of ['exit', 'destroy']) {
  test(`a first reply just before ${how}() arrives, while the tickets are unconfirmed`, async (t) => {
    const main = (options, ending) => {
      const server = require('ferrings/tls').createServer(options, (socket) => {
        process.nextTick(() => {
          socket.write(server.info().backend);
          (ending === 'exit' ? process : socket)[ending]();
        });
      });
      server.listen(0, HOST, () => process.send(server.address().port));
    };
    const port = await child.serve(t, main, { args: [identity, how] }).next();
    const client = await connect(t, port);
    assert.equal(await text(client), traffic.BACKEND);
  });
}

test('a listener that only resembles node:tls does not keep its socket open', async (t) => {
  const server = require('ferrings/net').createServer((socket) => {
    const parser = { _handle: { readBuffer: ignore } };
    const ondata = (chunk) => parser._handle.readBuffer(chunk);
    socket.on('data', ondata);
  });
  const client = await traffic.connect(await listen(t, server));
  await eventOf(client.end('x').resume(), 'close');
});

test("a TLS socket that the program makes itself outlives the peer's half-close", async (t) => {
  const server = require('ferrings/net').createServer();
  const port = await listen(t, server);
  const connected = connect(t, port, { allowHalfOpen: true });
  const [carrier] = await once(server, 'connection');
  const socket = new nodeTls.TLSSocket(carrier, { isServer: true, ...identity });
  const client = await connected;
  socket.allowHalfOpen = true;
  client.end('request');
  await once(socket.resume(), 'end');
  await traffic.until(() => carrier.readableEnded);
  socket.end(pattern(0, 8 * MiB));
  assert.equal(await traffic.receiveAll(client), 8 * MiB);
});

test('a TLS client runs over a socket of ferrings/net', async (t) => {
  const server = nodeTls.createServer(identity, (socket) => socket.end(pattern(0, MiB)));
  const socket = require('ferrings/net').connect(await listen(t, server), HOST);
  const client = await connect(t, undefined, { socket, servername: 'localhost' });
  assert.equal(await traffic.receiveAll(client, 0, 2), MiB);
  await traffic.until(() => socket.destroyed);
});

test('ferrings/tls makes a real tls.Server', () => {
  assert.ok(tls.createServer() instanceof nodeTls.Server);
});

test("what is read-only on Node's module is so on a drop-in", () => {
  assert.throws(() => (tls.rootCertificates = []), TypeError);
});

test("a default that is assigned on a drop-in reaches Node's module", async (t) => {
  const before = tls.DEFAULT_MIN_VERSION;
  t.after(() => (tls.DEFAULT_MIN_VERSION = before));
  tls.DEFAULT_MIN_VERSION = 'TLSv1.3';
  const port = await listen(t, tls.createServer(identity));
  const old = { minVersion: 'TLSv1.2', maxVersion: 'TLSv1.2' };
  await assert.rejects(connect(t, port, old), /protocol version/i);
});
