'use strict';

// The other servers that ours are measured against. They are large, so only the cases that use them
// install them. Their versions are exact.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const PEERS = path.join(__dirname, '..', 'peers');
const BUN_ARCH = { x64: 'x64', arm64: 'aarch64' }[process.arch];
const SETUP = path.join(__dirname, '..', '..', '..', 'lib', 'setup.sh');

function installPackages() {
  const changed = (file) => fs.statSync(path.join(PEERS, file), { throwIfNoEntry: false })?.mtimeMs;
  if (changed('node_modules/.package-lock.json') >= changed('package.json')) return;
  const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  execFileSync('npm', ['install', ...flags], {
    cwd: PEERS,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
}

/** From conda-forge, whose Node has the same OpenSSL. */
function installNginx() {
  const script = 'source "$1"; conda_install "$CACHE/nginx" nginx=1.31.1 >&2; echo -n "$CACHE"';
  const cache = execFileSync('bash', ['-c', script, 'bash', SETUP], { encoding: 'utf8' });
  process.env.BENCHMARK_NGINX = path.join(cache, 'nginx', 'sbin', 'nginx');
}

const inPeers = ([file, ...list]) => [path.join(PEERS, file), ...list];

/** Each takes a file in peers/ and its arguments, and gives a server for compare(). */
module.exports = {
  moro: (...server) => ({
    server: inPeers(server),
    label: '@morojs/engine',
    install: installPackages,
  }),
  bun: (...server) => ({
    server: inPeers(server),
    runtime: [path.join(PEERS, `node_modules/@oven/bun-linux-${BUN_ARCH}/bin/bun`)],
    label: 'Bun',
    install: installPackages,
  }),
  nginx: () => ({
    server: inPeers(['nginx.js']),
    label: 'nginx',
    install: installNginx,
    isLate: true,
  }),
};
