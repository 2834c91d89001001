'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const path = require('node:path');
const { test } = require('node:test');

const { inChild, makeFile, ROOT } = require('./support/files');

for (const name of ['read', 'handle', 'send']) {
  test(`the ${name} tests pass without io_uring`, () => {
    const env = { ...process.env, FERRINGS_BACKEND: 'node' };
    delete env.NODE_TEST_CONTEXT;
    const list = ['--test-reporter=tap', path.join(__dirname, `files-${name}.test.js`)];
    const { status, stdout } = spawnSync(process.execPath, list, { env, encoding: 'utf8' });
    assert.equal(status, 0, stdout);
    assert.match(stdout, /^# pass [1-9]\d+$/m);
  });
}

const readOne = async (file) => {
  const { info, readFile } = require('ferrings/fs');
  return readFile(file).then(
    ({ length }) => ({ length, ...info() }),
    ({ code }) => code,
  );
};

test('a seccomp filter is named as the reason', async () => {
  const before = [path.join(ROOT, 'build', 'test', 'deny-io-uring'), 'all', 'EPERM'];
  const { length, backend, fallbackReason } = await inChild(readOne, makeFile(5).path, { before });
  assert.deepEqual([length, backend], [5, 'node']);
  assert.match(fallbackReason, /io_uring_setup: EPERM/);
});

test('FERRINGS_FALLBACK=0 makes a missing io_uring an error', async () => {
  const env = { FERRINGS_DISABLE: 'io-uring', FERRINGS_FALLBACK: '0' };
  assert.equal(await inChild(readOne, makeFile(5).path, { env }), 'ERR_FERRINGS_UNAVAILABLE');
});

test("Node's permission model is not bypassed", async () => {
  const stable = process.allowedNodeEnvironmentFlags.has('--permission');
  const flags = [
    stable ? '--permission' : '--experimental-permission',
    '--allow-addons',
    `--allow-fs-read=${ROOT}/*`,
  ];
  assert.equal(await inChild(readOne, makeFile(5).path, { flags }), 'ERR_ACCESS_DENIED');
});
