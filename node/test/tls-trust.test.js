'use strict';
// The native TLS layer beside node:tls: what a handshake tells, and whom it trusts.

const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const nodeNet = require('node:net');
const { text } = require('node:stream/consumers');
const { describe, test } = require('node:test');
const { setImmediate: turn } = require('node:timers/promises');
const nodeTls = require('node:tls');

const https = require('ferrings/https');
const tls = require('ferrings/tls');
const { makeClientCertificates } = require('./support/certificates');
const { ca, dial, identity, meet, onBoth, other, stranger } = require('./support/tls');
const { echo, eventOf, ignore, listen, until } = require('./support/traffic');

const clients = makeClientCertificates();
const TLS_1_2 = { maxVersion: 'TLSv1.2' };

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
