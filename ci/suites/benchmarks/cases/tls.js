'use strict';

const { execFileSync } = require('node:child_process');
const path = require('node:path');

const { compare } = require('../lib/compare');
const { fullHandshakes, tlsEcho, wrk } = require('../lib/load');
const { bodyMemory } = require('../lib/memory');
const { bun, moro, nginx } = require('../lib/peers');

const KEEP_ALIVE = wrk({ scheme: 'https' });
const ON_EPOLL = '{"backend":"epoll"}';

const https = { server: ['http.js', 'node', 'tls'], label: 'node:https' };
const ourHttps = (options = '{}') => ({ server: ['http.js', 'ferrings', 'tls', options] });
const tls = { server: ['tls-echo.js', 'node:tls'], label: 'node:tls' };
const ourTls = (options = '{}') => ({ server: ['tls-echo.js', 'ferrings/tls', options] });

const against = (name, ours, theirs, load, least) =>
  compare({ name: `tls/${name}`, ours, theirs, load, targets: least ? { perCpu: { least } } : {} });

const withPeers = (name, load, least) => [
  against(`${name}/node`, ourHttps(), https, load, least),
  against(`${name}/epoll`, ourHttps(ON_EPOLL), https, load, least),
  against(`${name}/moro`, ourHttps(), moro('moro.js', 'best', 'tls'), load, 1),
  against(`${name}/bun`, ourHttps(), bun('bun.js', 'plain', 'tls'), load),
  against(`${name}/nginx`, ourHttps(), nginx(), load),
];

/** By the `openssl` beside Node, which in conda-forge's is Node's own. */
const cryptography = {
  name: 'tls/cryptography',
  run({ seconds }) {
    const env = { PATH: `${path.dirname(process.execPath)}:${process.env.PATH}` };
    const speed = (...words) => {
      const list = ['speed', '-mr', '-seconds', seconds, ...words];
      const output = execFileSync('openssl', list, { env, encoding: 'utf8', stdio: 'pipe' });
      return /^\+F.*/m.exec(output)[0].split(':').slice(3).map(Number);
    };
    const record = (bytes) =>
      (1e6 * bytes) / speed('-aead', '-bytes', bytes, '-evp', 'aes-256-gcm')[0];
    return [
      { measure: 'us to encrypt 128 bytes', ours: record(128) },
      { measure: 'us to encrypt 16 KiB', ours: record(16384) },
      { measure: 'us to sign on P-256', ours: 1e6 / speed('ecdsap256')[0] },
      { measure: 'us for an X25519 secret', ours: 1e6 / speed('ecdhx25519')[0] },
    ];
  },
};

module.exports = [
  ...withPeers('keep-alive', KEEP_ALIVE, 2),
  ...withPeers('handshake', fullHandshakes, 1.2),
  against('echo/node', ourTls(), tls, tlsEcho, 1.2),
  against('echo/epoll', ourTls(ON_EPOLL), tls, tlsEcho, 1.2),
  against('echo/bun', ourTls(), bun('bun-tls-echo.js'), tlsEcho),
  bodyMemory(
    'tls/body-memory',
    { server: ['http.js', 'ferrings', 'tls-body'] },
    { ...https, server: ['http.js', 'node', 'tls-body'] },
  ),
  cryptography,
];
