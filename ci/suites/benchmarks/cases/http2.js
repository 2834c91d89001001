'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const { makeCertificates } = require('../../../../node/test/support/certificates');
const { compare } = require('../lib/compare');
const { h2load } = require('../lib/http2-load');

const PEERS = path.join(__dirname, '..', 'peers');
const BUN_ARCH = { x64: 'x64', arm64: 'aarch64' }[process.arch];

function installPeers() {
  const changed = (file) => fs.statSync(path.join(PEERS, file), { throwIfNoEntry: false })?.mtimeMs;
  if (changed('node_modules/.package-lock.json') >= changed('package.json')) return;
  const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  execFileSync('npm', ['install', ...flags], {
    cwd: PEERS,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
}

const node = { server: ['http2.js', 'node'], label: 'node:http2' };
const moro = {
  server: [path.join(PEERS, 'moro-http2.js')],
  label: '@morojs/engine',
  needsInstall: true,
};
const bun = {
  server: [path.join(PEERS, 'bun-http2.js')],
  runtime: [path.join(PEERS, `node_modules/@oven/bun-linux-${BUN_ARCH}/bin/bun`)],
  label: 'Bun',
  needsInstall: true,
};

function against(name, scheme, theirs, least, options = {}) {
  const run = (settings) => {
    if (theirs.needsInstall) installPeers();
    const identity = scheme === 'https' ? makeCertificates().server : {};
    return compare({
      ours: { server: ['http2.js', 'engine', JSON.stringify({ ...identity, ...options })] },
      theirs: { ...theirs, server: [...theirs.server, JSON.stringify(identity)] },
      load: h2load({ scheme }),
      targets: least ? { perCpu: { least } } : {},
    }).run(settings);
  };
  return { name: `http2/${name}`, run };
}

module.exports = [
  against('tls/node', 'https', node, 2.5),
  against('tls/moro', 'https', moro, 1),
  against('tls/bun', 'https', bun),
  against('cleartext/node', 'http', node, 2.5),
  against('cleartext/moro', 'http', moro, 1),
  against('cleartext/bun', 'http', bun),
  against('epoll/node', 'https', node, 2.5, { backend: 'epoll' }),
];
