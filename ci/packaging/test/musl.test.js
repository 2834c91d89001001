'use strict';
// Every unit of the release build, compiled against musl's headers by zig, so that a build on Alpine
// does not trip over an extension of glibc. The transport's own tests are then linked and run.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { attempt, checkout, folder, isolated, onlyWith, run } = require('./support/release');

const GOOGLETEST = '/usr/src/googletest/googletest';
const tree = `${checkout}/build/package/linux-x64-glibc`;
const env = { ZIG_GLOBAL_CACHE_DIR: folder('zig'), ZIG_LOCAL_CACHE_DIR: folder('zig') };
const zig = [process.env.PACKAGE_TEST_ZIG, 'c++', '-target', 'x86_64-linux-musl'];
const compiler = [
  ...zig,
  ...'-std=c++2b -O0 -g0 -w -fno-sanitize=undefined -ffunction-sections -fdata-sections'.split(' '),
  ...['-DFMT_HEADER_ONLY', '-include', path.join(__dirname, 'support/libcxx-gaps.h')],
];

const units = () =>
  require(`${tree}/compile_commands.json`).filter(({ file }) => !file.includes('_fuzzer.dir/'));
const unitOf = (library) => units().find(({ file }) => file.includes(`/ferrings_${library}.dir/`));
const objectOf = (file) => path.join(folder('objects'), `${file.replaceAll('/', '_')}.o`);

/** With the definitions and include paths of `command`. Returns the object file. */
function compile({ command, file }, ...more) {
  const object = objectOf(file);
  const script = `exec "$@" ${command.match(/(?<= )(-[DI]\S+|-isystem \S+)/g).join(' ')}`;
  const words = ['sh', '-c', script, 'sh', ...compiler, ...more, '-c', file, '-o', object];
  if (!fs.existsSync(object)) run(words, { env });
  return object;
}

test('the sources compile against musl', onlyWith('musl'), () => {
  assert.ok(units().length > 0);
  for (const unit of units()) compile(unit);
});

test("that compiler lacks glibc's extensions", onlyWith('musl'), () => {
  const source = path.join(folder('control'), 'control.cpp');
  fs.writeFileSync(source, '#include <string.h>\nauto name = strerrorname_np(1);\n');
  const { stderr } = attempt([...compiler, '-c', source, '-o', objectOf(source)], { env });
  assert.match(stderr, /undeclared.*strerrorname_np/);
});

test('the tests of the probe and the transport pass on musl', onlyWith('musl'), (t) => {
  const { command } = unitOf('transport');
  const tests = run(['git', 'ls-files', 'probe/test', 'transport'], { cwd: checkout })
    .split('\n')
    .filter((file) => /(_test|scripted_backend)\.cpp$/.test(file))
    // The first replaces operator new. The others need libraries that are not built for musl here.
    .filter((file) => !/allocation|\/(tls|http2|websocket)\//.test(file));
  const sources = [
    ...tests.map((file) => `${checkout}/${file}`),
    ...['gtest-all.cc', 'gtest_main.cc'].map((file) => `${GOOGLETEST}/src/${file}`),
  ];
  const flags = [
    `-I${GOOGLETEST}`,
    `-I${GOOGLETEST}/include`,
    `-DFERRINGS_SOURCE_DIR="${checkout}"`,
  ];
  const objects = [
    ...sources.map((file) => compile({ command, file }, ...flags)),
    ...['reports', 'probe', 'transport'].map((library) => compile(unitOf(library))),
    ...units()
      .filter(({ file }) => /\/transport_\w+\.dir\//.test(file))
      .map((unit) => compile(unit)),
  ];
  // The release's own liburing, which calls next to nothing in the C library.
  const cache = fs.readFileSync(`${tree}/CMakeCache.txt`, 'utf8');
  const [, liburing] = /^FERRINGS_URING_LIBRARY:\w+=(.*)$/m.exec(cache);
  const binary = path.join(folder('objects'), 'tests');
  run([...zig, '-static', '-Wl,--gc-sections', ...objects, liburing, '-o', binary], { env });

  const output = run([...isolated, binary, '--gtest_brief=1']);
  assert.match(output, /PASSED +\] [1-9]/);
  t.diagnostic(output);
});
