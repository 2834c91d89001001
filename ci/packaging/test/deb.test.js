'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { attempt, deb, prepared, run } = require('./support/release');
const { copyOfDebian, inside } = require('./support/root');

test('the .deb asks for its libraries, runs the doctor with them, and can be removed', () => {
  const root = copyOfDebian('amd64');
  const shell = (script) => inside(root, 'sh', '-ec', script);
  fs.cpSync(prepared('amd64-debs'), path.join(root, 'app'), { recursive: true });
  fs.cpSync(deb('amd64'), path.join(root, 'app/ferrings.deb'));

  const alone = attempt(shell('dpkg --install ferrings.deb'));
  assert.equal(alone.status, 1);
  assert.match(alone.stderr, /depends on libelf1[^]*depends on libnl-3-200/);

  run(shell('dpkg --install *.deb'));
  const doctor = attempt(shell('ferrings doctor --json --require-ready'));
  assert.deepEqual([doctor.status, doctor.stderr], [0, '']);
  assert.equal(JSON.parse(doctor.stdout).ready, true);

  run(shell('dpkg --remove ferrings'));
  assert.equal(run(['find', path.join(root, 'usr'), '-name', '*ferrings*']), '');
});
