'use strict';
// `cmake --install` of the checkout's own build, and a C++ project outside the tree that uses it.

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { buffer } = require('node:stream/consumers');
const { before, test } = require('node:test');

const { attempt, checkout, folder, isolated, run } = require('./support/release');

const prefix = path.join(folder('moved'), 'prefix');

before(() => {
  const first = folder('installed');
  run(['cmake', '--install', path.join(checkout, 'build'), '--prefix', first]);
  fs.renameSync(first, prefix);
});

test('the installed command runs the doctor', () => {
  const doctor = run([...isolated, `${prefix}/bin/ferrings`, 'doctor', '--require-ready']);
  assert.match(doctor, /^ferrings [\d.]+: ready/);
});

test('no installed CMake file points into the checkout, and no test or lab file is there', () => {
  assert.equal(attempt(['grep', '-rF', '--include=*.cmake', checkout, prefix]).status, 1);
  const installed = run(['find', prefix, '-printf', '%P\n']);
  assert.match(installed, /ferrings-config\.cmake/);
  assert.doesNotMatch(installed, /zcnic|\/test\b|\.node$/m);
});

test('an echo server builds with find_package, and echoes', { timeout: 900_000 }, async (t) => {
  const project = folder('echo');
  fs.cpSync(path.join(__dirname, 'echo'), project, { recursive: true });
  run(['cmake', '-B', 'build', '-G', 'Ninja', `-DCMAKE_PREFIX_PATH=${prefix}`], { cwd: project });
  run(['cmake', '--build', 'build'], { cwd: project });

  const server = spawn(path.join(project, 'build/echo'), { stdio: ['pipe', 'pipe', 'inherit'] });
  t.after(() => server.kill('SIGKILL'));
  const exited = once(server, 'exit');
  const [port] = await Promise.race([once(server.stdout, 'data'), exited]);
  assert.equal(server.exitCode, null);
  const sent = randomBytes(4 << 20);
  assert.ok(sent.equals(await buffer(net.connect(parseInt(port), '127.0.0.1').end(sent))));
  server.stdin.end();
  assert.deepEqual(await exited, [0, null]);
});
