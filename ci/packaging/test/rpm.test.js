'use strict';
// This machine's rpm, on a Debian root folder, since no distribution that uses RPM is at hand.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { attempt, folder, folderInMemory, prepared, rpm, run } = require('./support/release');
const { copyOfDebian, inside } = require('./support/root');

/** An empty package that provides what rpm itself finds in those libraries of the root folder. */
function providerOf(root, name, libraries) {
  const files = libraries.map((library) => path.join(root, 'usr/lib/x86_64-linux-gnu', library));
  const elfdeps = run(['rpm', '--eval', '%{_rpmconfigdir}/elfdeps']).trim();
  const provides = run([elfdeps, '--provides', ...files]).replace(/^(?=.)/gm, 'Provides: ');
  const top = folder(`rpm-${name}`);
  const head = `Name: ${name}\nVersion: 1\nRelease: 1\nSummary: None\nLicense: None\n`;
  fs.writeFileSync(path.join(top, 'spec'), `${head}${provides}%description\n%files\n`);
  run(['rpmbuild', '-bb', '--define', `_topdir ${top}`, path.join(top, 'spec')]);
  return path.join(top, `RPMS/x86_64/${name}-1-1.x86_64.rpm`);
}

test('the .rpm asks for its libraries, runs the doctor with them, and can be removed', () => {
  const root = copyOfDebian('amd64', folderInMemory('root'));
  const inRoot = (...words) => ['rpm', '--root', root, '--dbpath', '/var/lib/rpm', ...words];
  fs.cpSync(prepared('amd64-debs'), path.join(root, 'app'), { recursive: true });
  run(inside(root, 'sh', '-ec', 'dpkg --install *.deb'));

  const glibc = [
    'ld-linux-x86-64.so.2',
    'libc.so.6',
    'libm.so.6',
    'libdl.so.2',
    'libpthread.so.0',
    'librt.so.1',
  ];
  run(inRoot('--install', providerOf(root, 'glibc', glibc)));
  const alone = attempt(inRoot('--install', rpm('x86_64')));
  assert.equal(alone.status, 1);
  const needed = [...alone.stderr.matchAll(/^\s*([^\s(]+).* is needed by ferrings/gm)];
  assert.deepEqual([...new Set(needed.map(([, name]) => name))], ['libelf.so.1', 'libnl-3.so.200']);

  const libraries = providerOf(root, 'libraries', ['libelf.so.1', 'libnl-3.so.200']);
  run(inRoot('--install', libraries, rpm('x86_64')));
  assert.equal(run(inRoot('--verify', 'ferrings')), '');
  const doctor = attempt(inside(root, 'ferrings', 'doctor', '--json', '--require-ready'));
  assert.deepEqual([doctor.status, doctor.stderr], [0, '']);
  assert.equal(JSON.parse(doctor.stdout).ready, true);

  run(inRoot('--erase', 'ferrings'));
  assert.equal(run(['find', path.join(root, 'usr'), '-name', '*ferrings*']), '');
});
