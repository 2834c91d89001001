'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const PEERS = path.join(__dirname, '..', 'peers');
const BUN_ARCH = { x64: 'x64', arm64: 'aarch64' }[process.arch];
const BUN = path.join(PEERS, `node_modules/@oven/bun-linux-${BUN_ARCH}/bin/bun`);

/** They are large, so only the cases that use them install them. Their versions are exact. */
function installPeers() {
  const changed = (file) => fs.statSync(path.join(PEERS, file), { throwIfNoEntry: false })?.mtimeMs;
  if (changed('node_modules/.package-lock.json') >= changed('package.json')) return;
  const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  execFileSync('npm', ['install', ...flags], {
    cwd: PEERS,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
}

module.exports = { BUN, installPeers, PEERS };
