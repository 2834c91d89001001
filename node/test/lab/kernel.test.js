'use strict';

// The probe's answers, against the release in which each feature arrived.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const { test } = require('node:test');

const ferrings = require('ferrings');

const kernel = process.env.FERRINGS_LAB;
const MISSING = {
  6.1: ['incremental-buffers', 'napi-busy-poll', 'recv-bundle', 'socket-commands', 'zcrx'],
  6.12: ['zcrx'],
  7.3: [],
}[kernel];
assert.ok(MISSING, 'this runs only in a guest of ci/lab');

function assertAnswers({ features }) {
  const missing = Object.keys(features).filter((name) => features[name].support !== 'yes');
  assert.deepEqual(missing.sort(), MISSING);
  for (const name of missing) assert.equal(features[name].support, 'no', name);
}

test('capabilities() finds what this kernel has, and nothing else', () => {
  const found = ferrings.capabilities();
  assert.ok(found.kernelRelease.startsWith(`${kernel}.`));
  assertAnswers(found);
});

test('the doctor agrees, and calls the transport ready', () => {
  const run = spawnSync('ferrings', ['doctor', '--json', '--require-ready', '-i', 'lo']);
  const report = JSON.parse(run.stdout);
  assertAnswers(report.capabilities);
  assert.equal(report.verdict, 'ready-zcrx-optional-blocked');
  assert.equal(report.zcrx.kernelOpcode, !MISSING.includes('zcrx'));
  assert.equal(run.status, 0);
});

if (MISSING.includes('zcrx')) {
  test('zero-copy receive refuses to start, and names the kernel', () => {
    const server = new ferrings.UringTcpEchoServer({
      useZeroCopyReceive: true,
      zcrxDeviceless: true,
    });
    assert.throws(() => server.start(), {
      code: 'ERR_FERRINGS_ZCRX_BLOCKED',
      message: /fix: use a kernel based on Linux 6\.15 or later.*\[zcrx\.kernel\]/,
    });
  });
}
