'use strict';
// What the release's files hold, and what its binaries ask of a host.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');

const release = require('./support/release');

const { run, onlyWith } = release;
const GLIBC_FLOOR = 28;
const OF_GLIBC = /^(libc|libm|libdl|librt|libpthread|ld-linux-[\w-]+)\.so\.\d$/;
const BUNDLED = ['libelf.so.1', 'libnl-3.so.200'];
const BINARIES = ['ferrings', 'ferrings.node', ...BUNDLED];

const unpacked = release.unpackTarball(release.folder('package'));
const manifest = require(path.join(unpacked, 'package.json'));

const readelf = (file, option) =>
  run(['readelf', '--wide', option, file], { env: { LC_ALL: 'C' } });
const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

function versionsNeeded(file) {
  const [, needs] = readelf(file, '--version-info').split('Version needs section');
  return matches(needs, /Name: (\S+)/g).filter((name) => !name.startsWith('ELFUTILS_'));
}

const beyondFloor = (file) =>
  versionsNeeded(file).filter((name) => !(/^GLIBC_2\.(\d+)/.exec(name)?.[1] <= GLIBC_FLOOR));

test('the tarball holds the package, and nothing of the lab or the tests', () => {
  const top = [
    'CHANGELOG.md',
    'LICENSE',
    'README.md',
    'docs',
    'node',
    'node_modules',
    'package.json',
    'prebuilds',
    'reports',
  ];
  assert.deepEqual(fs.readdirSync(unpacked).sort(), top);
  assert.deepEqual(fs.readdirSync(path.join(unpacked, 'node')).sort(), ['dist', 'examples']);
  assert.deepEqual(fs.readdirSync(path.join(unpacked, 'reports')), ['schemas']);
  const entries = Object.values(manifest.exports).flatMap((entry) =>
    typeof entry === 'string' ? entry : Object.values(entry),
  );
  for (const file of [...entries, manifest.bin.ferrings]) {
    assert.ok(fs.existsSync(path.join(unpacked, file)), file);
  }
});

test('installing the tarball fetches nothing and runs nothing', () => {
  const kinds = Object.keys(manifest).filter((key) => /dependencies$/i.test(key));
  assert.deepEqual(kinds, ['dependencies', 'bundleDependencies', 'devDependencies']);
  const bundled = fs.readdirSync(path.join(unpacked, 'node_modules'));
  assert.deepEqual(bundled.sort(), [...Object.keys(manifest.dependencies), 'mime-db'].sort());
  assert.doesNotMatch(Object.keys(manifest.devDependencies).join(), /ferrings/);
  assert.doesNotMatch(Object.keys(manifest.scripts).join(), /install/);
});

test('the checksums are right, and the LGPL libraries come with their sources', () => {
  const checked = run(['sha256sum', '--check', 'SHA256SUMS'], { cwd: release.releaseFile('') });
  for (const kind of ['tgz', 'deb', 'rpm']) assert.ok(checked.includes(`.${kind}: OK`), kind);
  const sources = release.releaseFile(`ferrings-${release.version}-library-sources.tar`);
  const listed = run(['tar', '-tf', sources]);
  for (const name of ['libnl3', 'elfutils']) assert.match(listed, RegExp(`${name}_.*orig\\.tar`));
});

test("the check of the floor refuses this system's own programs", () => {
  assert.ok(beyondFloor('/bin/ls').includes('GLIBC_2.34'));
});

for (const [target, machine, architecture, rpmArchitecture, options] of [
  ['linux-x64-glibc', /X86-64/, 'amd64', 'x86_64', {}],
  ['linux-arm64-glibc', /AArch64/, 'arm64', 'aarch64', onlyWith('arm64')],
]) {
  describe(target, options, () => {
    const file = (name) => path.join(unpacked, 'prebuilds', target, name);

    test('has the binaries, and the licence of all that is in them', () => {
      assert.deepEqual(fs.readdirSync(file('')).sort(), [...BINARIES, 'third-party-notices.txt']);
      const notices = fs.readFileSync(file('third-party-notices.txt'), 'utf8');
      const headings = matches(notices, /^==> (.*) <==$/gm).join();
      const parts = `zlib liburing fmtlib libnl3 elfutils libbpf libsodium cli11 nlohmann libuv
        bzip2 xz-utils libzstd libarchive expat utfcpp
        node-addon-api node-api-headers RUNTIME.LIBRARY.EXCEPTION COPYING-LGPLV3`;
      for (const name of parts.split(/\s+/)) assert.ok(headings.includes(name), name);
    });

    for (const name of BINARIES) {
      test(`${name} needs only glibc 2.${GLIBC_FLOOR} and the libraries beside it`, () => {
        assert.match(readelf(file(name), '--file-header'), machine);
        assert.ok(versionsNeeded(file(name)).length > 0);
        assert.deepEqual(beyondFloor(file(name)), []);
        const dynamic = readelf(file(name), '--dynamic');
        const others = matches(dynamic, /NEEDED.*\[(.*)\]/g).filter((one) => !OF_GLIBC.test(one));
        const expected = { ferrings: BUNDLED, 'ferrings.node': ['libnl-3.so.200'] }[name] ?? [];
        assert.deepEqual(others.sort(), expected);
        const paths = matches(dynamic, /R(?:UN)?PATH.*\[(.*)\]/g);
        assert.deepEqual(paths, expected.length > 0 ? ['$ORIGIN'] : []);
      });
    }

    test("the addon's C++ runtime is hidden from Node's", () => {
      const symbols = readelf(file('ferrings.node'), '--dyn-syms');
      const defined = matches(symbols, /(?:GLOBAL|WEAK|UNIQUE) +\w+ +\d+ (\S+)/g);
      const entries = ['napi_register_module_v1', 'node_api_module_get_api_version_v1'];
      assert.deepEqual(defined.sort(), entries);
    });

    test("the addon looks for Node's OpenSSL and nghttp2 only when it calls them", () => {
      assert.doesNotMatch(readelf(file('ferrings.node'), '--dynamic'), /\bNOW\b|BIND_NOW/);
      const relocations = readelf(file('ferrings.node'), '--relocs');
      const kinds = matches(
        relocations,
        /(R_\w+) +\w+ +(?:SSL|X509|BIO|ERR|EVP|OPENSSL|nghttp2)_/g,
      );
      assert.deepEqual([...new Set(kinds.map((kind) => kind.slice(-9)))], ['JUMP_SLOT']);
    });

    test('the .deb holds the command, its documents, and nothing else', () => {
      const deb = release.deb(architecture);
      assert.equal(run(['dpkg-deb', '--field', deb, 'Architecture']), `${architecture}\n`);
      const listed = run(['dpkg-deb', '--contents', deb]);
      assert.doesNotMatch(listed, /^.{5}w|^.{8}w/m);
      const names = matches(listed, /^-.* \.\/usr\/(.*)$/gm);
      assert.deepEqual(names.filter((name) => !name.endsWith('.schema.json')).sort(), [
        'bin/ferrings',
        'share/bash-completion/completions/ferrings',
        'share/doc/ferrings/copyright',
        'share/doc/ferrings/third-party-notices.txt',
        'share/fish/vendor_completions.d/ferrings.fish',
        'share/man/man1/ferrings.1',
        'share/zsh/site-functions/_ferrings',
      ]);
    });

    test('the .rpm holds what the .deb does, and asks for the same libraries', () => {
      const query = (...words) =>
        run(['rpm', '--query', '--package', release.rpm(rpmArchitecture), ...words]);
      assert.equal(query('--queryformat', '%{ARCH}'), rpmArchitecture);
      const listed = query('--queryformat', '[%{FILEMODES:perms} %{FILEUSERNAME} %{FILENAMES}\n]');
      assert.doesNotMatch(listed, /^.{5}w|^.{8}w|^\S+ (?!root )/m);
      const inDeb = run(['dpkg-deb', '--contents', release.deb(architecture)]);
      assert.deepEqual(
        matches(listed, /^-.* (\S+)$/gm).sort(),
        matches(inDeb, /^-.* \.(\S+)$/gm).sort(),
      );
      for (const owned of matches(listed, /^d.* (\S+)$/gm)) assert.match(owned, /\/ferrings\b/);
      const needed = [...new Set(matches(query('--requires'), /^([^\s(]+)/gm))];
      assert.ok(needed.includes('libc.so.6'));
      const others = needed.filter((name) => !OF_GLIBC.test(name) && !/^(rpmlib|rtld)$/.test(name));
      assert.deepEqual(others.sort(), BUNDLED);
    });
  });
}
