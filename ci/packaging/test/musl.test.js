'use strict';
// Every unit of the release build, compiled against musl's headers by zig, so that a build on Alpine
// does not trip over an extension of glibc. Nothing is linked or run.

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { attempt, checkout, folder, onlyWith, run } = require('./support/release');

const env = { ZIG_GLOBAL_CACHE_DIR: folder('zig'), ZIG_LOCAL_CACHE_DIR: folder('zig') };
const compiler = [
  process.env.PACKAGE_TEST_ZIG,
  ...'c++ -target x86_64-linux-musl -std=c++2b -O0 -g0 -w -fno-sanitize=undefined -c'.split(' '),
  ...['-include', path.join(__dirname, 'support/libcxx-gaps.h')],
  ...['-o', path.join(folder('objects'), 'unit.o')],
];

test('the sources compile against musl', onlyWith('musl'), () => {
  const units = require(`${checkout}/build/package/linux-x64-glibc/compile_commands.json`);
  assert.ok(units.length > 0);
  const failures = units.flatMap(({ command, file }) => {
    const flags = command.match(/(?<= )(-[DI]\S+|-isystem \S+)/g).join(' ');
    const script = `exec "$@" ${flags}`;
    const { status, stderr } = attempt(['sh', '-c', script, 'sh', ...compiler, file], { env });
    return status === 0 ? [] : [stderr];
  });
  assert.equal(failures.join('\n'), '');
});

test("that compiler lacks glibc's extensions", onlyWith('musl'), () => {
  const source = path.join(folder('control'), 'control.cpp');
  run(['tee', source], { input: '#include <string.h>\nauto name = strerrorname_np(1);\n' });
  assert.match(attempt([...compiler, source], { env }).stderr, /undeclared.*strerrorname_np/);
});
