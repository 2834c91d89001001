'use strict';

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { ifNodeSurvives } = require('./support/child');
const cli = require('./support/cli');

const manifest = require('../../package.json');

const bin = path.join(cli.root, manifest.bin.ferrings);
const npx = (words, options) => cli.execute([process.execPath, bin, ...words], options);

function nativeFolder(name, content) {
  const file = cli.save(content, `${name}/ferrings`);
  fs.chmodSync(file, 0o755);
  return path.dirname(file);
}

test('the bin is the binary: its output, input and exit codes', () => {
  assert.equal(npx(['--help']).stdout, cli.run(['--help']).stdout);
  assert.equal(cli.reportOf(npx(['doctor', '--json', '--require-ready'])).ready, true);
  assert.equal(npx(['doctor', '--require-ready', '-i', 'no-such0']).status, 2);
  assert.equal(npx(['doctor', '--nonsense']).status, 64);
  const input = fs.readFileSync(cli.sample('doctor-v1.json'));
  assert.equal(cli.reportOf(npx(['doctor', '--json', '--from', '-'], { input })).verdict, 'ready');
});

test('the bin survives a filter that kills', ifNodeSurvives('all', 'kill'), () => {
  const command = [cli.denyIoUring, 'all', 'kill', process.execPath, bin, 'doctor', '--json'];
  // Some versions of libuv would make a ring of their own.
  const doctor = cli.reportOf(cli.execute(command, { env: { UV_USE_IO_URING: '0' } }));
  assert.equal(cli.finding(doctor, 'host.seccomp').status, 'fail');
});

for (const [name, folder, cause] of [
  ['is missing', cli.scratch, /ferrings is not in/],
  [
    'lacks a library',
    nativeFolder('unlinked', '#!/bin/sh\necho "libfmt.so.9: not found" >&2; exit 127'),
    /libfmt/,
  ],
]) {
  test(`when the binary ${name}, the version, the help and doctor --json still answer`, () => {
    const options = { env: { FERRINGS_NATIVE_DIR: folder } };
    assert.equal(npx(['--version'], options).stdout, `ferrings ${manifest.version}\n`);
    assert.match(npx(['--help'], options).stdout, /Usage: ferrings/);

    const doctor = cli.reportOf(npx(['doctor', '--json'], options));
    assert.deepEqual([doctor.verdict, doctor.exit], ['native-load-blocked', 0]);
    assert.equal(doctor.nativeLoadError.code, 'FERRINGS_NATIVE_LOAD_FAILED');
    assert.match(doctor.nativeLoadError.message, cause);
    for (const gate of [
      '--require-ready',
      '--require-zcrx=1',
      '--require=recv',
      '--policy=x',
      '--fail-on=warn',
      '--certificate=x',
    ]) {
      assert.equal(cli.reportOf(npx(['doctor', '--compact', gate], options)).exit, 2);
    }
    for (const words of [[], ['doctor'], ['capabilities', '--json']]) {
      const { status, stdout, stderr } = npx(words, options);
      assert.deepEqual([status, stdout], [1, '']);
      assert.match(stderr, cause);
    }

    const saved = path.join(cli.scratch, 'blocked.json');
    npx(['doctor', '--format', 'json', '--output', saved], options);
    assert.equal(cli.report(['compare', saved]).hosts[0].verdict, 'native-load-blocked');
    cli.assertUsageError(['doctor', '--from', saved], /holds no facts/);
  });
}

test('a host whose addon cannot load is not ready, though the other commands work', () => {
  const folder = path.dirname(cli.save('not a library', 'addon/ferrings.node'));
  fs.symlinkSync(cli.binary, path.join(folder, 'ferrings'));
  const options = { env: { FERRINGS_NATIVE_DIR: folder } };
  assert.equal(cli.reportOf(npx(['doctor', '--json'], options)).verdict, 'native-load-blocked');
  assert.match(npx(['explain', 'package.native-load'], options).stdout, /FERRINGS_NATIVE_DIR/);
});

const patientFolder = nativeFolder(
  'patient',
  `#!/bin/sh
   [ "$1" = --version ] && exit
   trap 'exit 7' INT TERM HUP QUIT; echo started
   for _ in $(seq 600); do sleep 0.05; done`,
);

// Holds the bin inside spawn() until its input ends, as a busy machine may by chance.
const stallInSpawn = cli.save(
  `const childProcess = require('node:child_process');
   const { spawn } = childProcess;
   childProcess.spawn = (...words) => {
     const child = spawn(...words);
     require('node:fs').readFileSync(0);
     return child;
   };`,
  'stall-in-spawn.js',
);

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT']) {
  test(`${signal} reaches a binary that has only just started, and the bin waits for it`, async () => {
    const env = { ...process.env, FERRINGS_NATIVE_DIR: patientFolder };
    const child = spawn(process.execPath, ['--require', stallInSpawn, bin, 'peer'], { env });
    await once(child.stdout, 'data');
    child.kill(signal);
    child.stdin.end();
    assert.deepEqual(await once(child, 'exit'), [7, null]);
  });
}
