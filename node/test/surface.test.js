'use strict';
// The promises of a release. surface.json may grow, but nothing may leave it or change its meaning.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const cli = require('./support/cli');
const { surface } = require('./support/surface');
const promised = require('./surface.json');

const { recorded, refusing, run, sample, save } = cli;

test('the exports, members, commands, flags and finding ids are those promised', () => {
  assert.deepEqual(surface(), promised);
});

test('no entry point exports a value that its types do not declare', () => {
  for (const [entry, declared] of Object.entries(promised.exports)) {
    const isDropIn = ['./net', './tls', './http', './https'].includes(entry);
    const fromNode = isDropIn ? require(`node:${entry.slice(2)}`) : {};
    const names = Object.keys(require(entry.replace('.', 'ferrings')));
    const undeclared = names.filter((name) => !(name in declared || name in fromNode));
    assert.deepEqual(undeclared, [], entry);
  }
  assert.throws(() => require('ferrings/node/dist/loop/load.js'), {
    code: 'ERR_PACKAGE_PATH_NOT_EXPORTED',
  });
});

test('the exit codes are 0, 1 for a failed run, 2 for a gate and 64 for bad input', () => {
  const blocked = ['doctor', '--from', recorded(refusing('EPERM'))];
  const extras = [[], ['--output', '/dev/full'], ['--require-ready'], ['--no-such-flag']];
  assert.deepEqual(
    extras.map((words) => run([...blocked, ...words]).status),
    [0, 1, 2, 64],
  );
});

const judging = (...words) => ['doctor', '--from', sample('doctor-v1.json'), ...words];
const fromRoot = (file) => path.join(cli.root, file);
const FORMATS = [
  ['report', sample('doctor-v1.json'), ['doctor', '--from'], /: ready\n/],
  ['report to compare', sample('doctor-v1.json'), ['compare'], /buffer-ring +yes/],
  ['policy', sample('policy-v1.json'), judging('--policy'), /^Gate +met/m],
  ['advisory file', sample('advisories-v1.json'), judging('--advisories'), /EXAMPLE-1/],
  [
    'certificate',
    fromRoot('certify/test/samples/zcrx-v1.json'),
    ['doctor', '--interface', 'lo', '--certificate'],
    /the host no longer matches the certificate/,
  ],
];

for (const [format, file, words, expected] of FORMATS) {
  test(`a version 1 ${format} opens, and a newer one asks for an upgrade`, () => {
    const opened = run([...words, file]);
    assert.match(opened.stdout, expected, opened.stderr);
    const newer = { ...require(file), schemaVersion: 3, addedLater: true };
    cli.assertUsageError([...words, save(newer)], /schemaVersion: .*up to [12]; upgrade it/);
  });
}

test(
  'zcrx-setup drops the journal of an earlier boot, and leaves a newer version alone',
  { skip: cli.withoutOwnNetwork() },
  () => {
    const saved = require('../../zcrx/test/journal-v1.json');
    const under = cli.ownNetwork('ip link add eth1 type veth peer name eth2');
    const revert = (file) => ['zcrx-setup', '-i', 'eth1', '--revert', '--journal', file];

    const stale = save(saved);
    const { action, changes, rxQueue } = cli.report(revert(stale), { under });
    assert.deepEqual([action, rxQueue], ['revert', null]);
    assert.match(changes.join(), /^dropped the journal/);
    assert.ok(!fs.existsSync(stale));

    const newer = save({ ...saved, schemaVersion: 3 });
    const refused = run(revert(newer), { under });
    assert.equal(refused.status, 1);
    assert.match(refused.stderr, /up to 2; upgrade it/);
    assert.ok(fs.existsSync(newer));
  },
);
