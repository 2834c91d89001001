'use strict';
// The native TLS layer beside node:tls: what a handshake tells, whom it trusts, and its limits.

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const http2 = require('node:http2');
const nodeHttps = require('node:https');
const nodeNet = require('node:net');
const { PassThrough, Duplex } = require('node:stream');
const { text } = require('node:stream/consumers');
const { finished } = require('node:stream/promises');
const { describe, test } = require('node:test');
const { setImmediate: turn } = require('node:timers/promises');
const nodeTls = require('node:tls');

const ferrings = require('ferrings');
const https = require('ferrings/https');
const tls = require('ferrings/tls');
const { makeCertificates, makeClientCertificates } = require('./support/certificates');
const child = require('./support/child');
const traffic = require('./support/traffic');

const { HOST, MiB, echo, eventOf, ignore, listen, pattern, until } = traffic;
const { ca, server: identity, other, stranger } = makeCertificates();
const clients = makeClientCertificates();
const TLS_1_2 = { maxVersion: 'TLSv1.2' };

function dial(t, port, options) {
  const socket = nodeTls.connect({ host: HOST, port, ca, ...options }).on('error', ignore);
  t.after(() => socket.destroy());
  return socket;
}

/** Resolves to what `observe` gives on Node's server, once ours has given the same. */
async function onBoth(t, options, observe, expectedTls = 'native') {
  const seen = [];
  for (const module of [nodeTls, tls]) {
    const server = module.createServer({ ...identity, ...options });
    server.on('secureConnection', (socket) => socket.on('error', ignore));
    seen.push(await observe(server, await listen(t, server)));
    if (module === tls) assert.equal(server.info().tls, expectedTls);
  }
  assert.deepEqual(seen[1], seen[0]);
  return seen[0];
}

/** Resolves to the server's socket, or to the code of its refusal, and to the client. */
async function meet(t, server, port, options) {
  const client = dial(t, port, options).resume();
  const abort = new AbortController();
  const outcome = await Promise.race([
    once(server, 'secureConnection', abort).then(([socket]) => socket),
    once(server, 'tlsClientError', abort).then(([error]) => error.code),
  ]);
  abort.abort();
  return [outcome, client];
}

/** Newer clients of Node's put the server's name before a session, and offer it to no other. */
const withoutName = (session) => session.subarray(session.indexOf('\x30\x82', 0, 'latin1'));

const verdictOf = (outcome) =>
  typeof outcome === 'string' ? 'refused' : [outcome.authorized, outcome.authorizationError];

for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
  describe(maxVersion, () => {
    const asking = { maxVersion, ca: clients.ca, crl: clients.crls, requestCert: true };

    test('a socket tells what node:tls tells', async (t) => {
      const options = { ...asking, ALPNProtocols: ['b', 'a'] };
      const facts = await onBoth(t, options, async (server, port) => {
        const offer = { ...clients.trusted, servername: 'localhost', ALPNProtocols: ['a', 'b'] };
        const [socket, client] = await meet(t, server, port, offer);
        await until(() => !client.secureConnecting);
        assert.deepEqual(socket.getFinished(), client.getPeerFinished());
        assert.deepEqual(socket.getPeerFinished(), client.getFinished());
        for (const list of [[], [Buffer.from('context')]]) {
          const [ours, theirs] = [socket, client].map((it) =>
            it.exportKeyingMaterial(20, 'x', ...list),
          );
          assert.deepEqual(ours, theirs);
        }
        const peer = [socket.getPeerCertificate(), socket.getPeerCertificate(true)];
        // Only now, since on Node 20 it uses the chain up.
        const x509 = socket.getPeerX509Certificate();
        const told = {
          classes: [socket instanceof nodeTls.TLSSocket, socket instanceof nodeNet.Socket],
          names: [socket.servername, socket.alpnProtocol, socket.encrypted, socket.authorized],
          cipher: [socket.getProtocol(), socket.getCipher(), socket.getSharedSigalgs()],
          own: [socket.getCertificate(), socket.getX509Certificate().subject],
          peer,
          x509: [x509.subject, x509.issuerCertificate.subject],
          rest: [socket.getEphemeralKeyInfo(), socket.getTLSTicket(), socket.isSessionReused()],
          records: [socket.setMaxSendFragment(100), socket.setMaxSendFragment(512)],
        };
        socket.destroy();
        return { ...told, afterwards: [socket.getPeerCertificate(), socket.getCipher()] };
      });
      assert.equal(facts.peer[1].issuerCertificate.issuerCertificate.subject.CN, 'root');
    });

    for (const rejectUnauthorized of [true, false]) {
      test(`each certificate gets Node's verdict, with rejectUnauthorized ${rejectUnauthorized}`, async (t) => {
        const { trusted, revoked, expired, forServers, chainless } = clients;
        const offers = { trusted, revoked, expired, forServers, chainless, stranger, none: {} };
        const verdicts = await onBoth(
          t,
          { ...asking, rejectUnauthorized },
          async (server, port) => {
            const found = {};
            for (const [name, offer] of Object.entries(offers)) {
              found[name] = verdictOf((await meet(t, server, port, offer))[0]);
            }
            return found;
          },
        );
        const accepted = Object.keys(offers).filter((name) => verdicts[name][0] === true);
        assert.deepEqual(accepted, ['trusted']);
        if (!rejectUnauthorized) assert.equal(verdicts.revoked[1], 'CERT_REVOKED');
      });
    }

    test('a resumed session is no more trusted than it was', async (t) => {
      const server = tls.createServer({ ...identity, ...asking, rejectUnauthorized: false });
      const port = await listen(t, server);
      for (const offer of [clients.trusted, clients.revoked, {}]) {
        const first = dial(t, port, offer).resume();
        const [[socket], [session]] = await Promise.all([
          once(server, 'secureConnection'),
          once(first, 'session'),
        ]);
        const [resumed] = await meet(t, server, port, { session });
        assert.equal(resumed.isSessionReused(), true);
        assert.deepEqual(verdictOf(resumed), verdictOf(socket));
      }
    });

    test("a name's context brings its own authorities", async (t) => {
      const options = { maxVersion, ca, requestCert: true };
      const verdicts = await onBoth(t, options, async (server, port) => {
        server.addContext('*.test', { ...other, ca: clients.ca });
        const found = [];
        for (const servername of ['other.test', 'localhost']) {
          for (const offer of [clients.trusted, other]) {
            found.push(verdictOf((await meet(t, server, port, { ...offer, servername }))[0]));
          }
        }
        return found;
      });
      assert.deepEqual(verdicts, [[true, null], 'refused', 'refused', [true, null]]);
    });

    test('a session that one name has trusted does not resume under another', async (t) => {
      const server = tls.createServer({ ...identity, maxVersion, ca, requestCert: true });
      server.addContext('other.test', { ...other, ca: clients.ca });
      const port = await listen(t, server);
      const first = dial(t, port, { ...clients.trusted, servername: 'other.test' });
      const [session] = await once(first.resume(), 'session');
      const offer = { session: withoutName(session), rejectUnauthorized: false };
      const [same] = await meet(t, server, port, { ...offer, servername: 'other.test' });
      assert.deepEqual([same.isSessionReused(), same.authorized], [true, true]);
      const [another] = await meet(t, server, port, { ...offer, servername: 'localhost' });
      assert.equal(verdictOf(another), 'refused');
    });

    test('logs the keys that the client has', async (t) => {
      await onBoth(t, { maxVersion }, async (server, port) => {
        const [ours, theirs] = [[], []];
        server.on('keylog', (line) => ours.push(String(line)));
        const client = dial(t, port).on('keylog', (line) => theirs.push(String(line)));
        await Promise.all([once(server, 'secureConnection'), once(client, 'secureConnect')]);
        assert.deepEqual(ours.sort(), theirs.sort());
        return ours.length;
      });
    });
  });
}

test("a rejected peer's data reaches nobody", async (t) => {
  const options = { ...identity, ca: clients.ca, requestCert: true };
  const server = https.createServer(options, assert.fail);
  server.route('GET', '/', 'secret');
  const client = dial(t, await listen(t, server), stranger);
  client.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
  await eventOf(client.on('data', assert.fail), 'close');
  assert.equal(server.info().requests, 0);
});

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

test("both kinds of TLS trust alike, whatever becomes of the server's options", async (t) => {
  const options = { key: Buffer.from(identity.key), cert: identity.cert, ca: [clients.ca] };
  const server = tls.createServer({ ...options, requestCert: true }, (it) => it.resume());
  options.key.fill(0);
  options.ca.push(stranger.cert);
  const port = await listen(t, server);
  for (const whose of ['native', 'node']) {
    const found = [];
    for (const offer of [clients.trusted, stranger])
      found.push(verdictOf((await meet(t, server, port, offer))[0]));
    assert.deepEqual([server.info().tls, found], [whose, [[true, null], 'refused']]);
    server.on('OCSPRequest', ignore);
  }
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

for (const whose of ['native', 'node']) {
  test(`servers with the same ticket keys resume for each other, with ${whose} TLS`, async (t) => {
    const ticketKeys = randomBytes(48);
    const [first, second] = [0, 1].map(() => tls.createServer(identity, echo));
    const [firstPort, port] = [await listen(t, first), await listen(t, second)];
    for (const server of [first, second]) {
      assert.equal(server.info().tls, 'native');
      if (whose === 'node') server.on('OCSPRequest', ignore);
      assert.equal(server.info().tls, whose);
      server.setTicketKeys(ticketKeys);
    }
    const [session] = await once(dial(t, firstPort).resume(), 'session');
    const resumes = async () => (await meet(t, second, port, { session }))[0].isSessionReused();
    assert.equal(await resumes(), true);
    second.setTicketKeys(randomBytes(48));
    assert.equal(await resumes(), false);
  });
}

test("a name's context without a certificate brings only what it has of its own", async (t) => {
  // Older Nodes ignore such a context.
  const modules = 'useOwnCA' in nodeTls.createSecureContext().context ? [tls, nodeTls] : [tls];
  const cases = [
    [{}, [true, true, false]],
    [{ ca }, [false, false, true]],
    [{ ca: [] }, [false, false, false]],
    [{ crl: clients.crls }, [true, false, false]],
  ];
  for (const module of modules) {
    const server = module.createServer({ ...identity, ca: clients.ca, requestCert: true });
    const port = await listen(
      t,
      server.on('secureConnection', (it) => it.on('error', ignore)),
    );
    for (const [context, expected] of cases) {
      server.addContext('localhost', context);
      const found = [];
      for (const offer of [clients.trusted, clients.revoked, other]) {
        const [outcome] = await meet(t, server, port, { ...offer, servername: 'localhost' });
        found.push(outcome.authorized === true);
      }
      assert.deepEqual(found, expected);
    }
  }
});

describe('renegotiation', () => {
  const again = (client) =>
    new Promise((resolve) => {
      client.once('close', () => resolve(false)).renegotiate({}, (error) => resolve(!error));
    });

  test('asks for a certificate, and loses no write meanwhile', async (t) => {
    const options = { ...identity, ...TLS_1_2, ca: clients.ca };
    const server = tls.createServer(options);
    const port = await listen(t, server);
    const client = dial(t, port, clients.trusted);
    const [[socket]] = await Promise.all([
      once(server, 'secureConnection'),
      once(client, 'secureConnect'),
    ]);
    const received = text(client);
    assert.deepEqual(socket.resume().getPeerCertificate(), {});
    let [written, done] = [0, false];
    socket.renegotiate({ requestCert: true }, () => (done = true));
    // OpenSSL's client takes data amiss that crosses its hello.
    const before = server.info().bytesReceived;
    while (server.info().bytesReceived === before) await turn();
    for (; !done; await turn()) written += socket.write('x');
    assert.deepEqual(
      [socket.getPeerCertificate().subject.CN, socket.authorized],
      ['trusted', true],
    );
    socket.end();
    assert.ok(written > 0);
    assert.equal((await received).length, written);
  });

  test('closes on a certificate that is not trusted', async (t) => {
    const server = tls.createServer({ ...identity, ...TLS_1_2, ca: clients.ca });
    const [socket] = await meet(t, server, await listen(t, server), stranger);
    socket.resume().renegotiate({ requestCert: true }, assert.fail);
    await eventOf(socket, 'close');
    assert.deepEqual(verdictOf(socket), [false, 'DEPTH_ZERO_SELF_SIGNED_CERT']);
  });

  for (const [code, allowed, prepare] of [
    ['ERR_TLS_SESSION_ATTACK', nodeTls.CLIENT_RENEG_LIMIT, ignore],
    ['ERR_TLS_RENEGOTIATION_DISABLED', 0, (socket) => socket.disableRenegotiation()],
  ]) {
    test(`ends with ${code}`, async (t) => {
      const server = tls.createServer({ ...identity, ...TLS_1_2 }, prepare);
      const [socket, client] = await meet(t, server, await listen(t, server));
      const failed = once(socket.resume(), 'error');
      await until(() => !client.secureConnecting);
      let count = 0;
      while (count < 10 && (await again(client))) count++;
      assert.deepEqual([count, (await failed)[0].code], [allowed, code]);
    });
  }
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
        assert.equal(server.info().activeConnections, 1);
        await eventOf(client.end(), 'close');
        await until(() => server.info().activeConnections === 0);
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
