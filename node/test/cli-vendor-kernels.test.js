'use strict';
// How vendors' kernels are judged, and that servers judge by the same file.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const cli = require('./support/cli');

const { assertUsageError, finding, recorded, report, run, save, withKernel } = cli;
const ID = 'CVE-2025-21836';
const RHEL = '6.12.0-55.9.1.el10_0.x86_64';
const fileWith = (fields) => save({ compiled: '2026-12-01', advisories: [], ...fields });
const judge = (names, words = [], options = {}) =>
  report(['doctor', '--from', recorded(withKernel(...[names].flat())), ...words], options);

function assessed(release, file, id) {
  const { advisories } = report(['advisories', '--kernel', release, '--advisories', file]);
  return advisories.find((advisory) => advisory.id === id);
}

test('a vendor kernel without data gets one finding, and no upstream release to install', () => {
  for (const [vendor, fix, ...names] of [
    ['redhat', /Red Hat's CSAF.*advisories import/, RHEL],
    ['suse', /SUSE's CSAF.*advisories import/, '6.4.0-150600.23.25-default'],
    ['ubuntu', /Ubuntu's OSV.*advisories import/, '6.8.0-51-generic'],
    ['amazon', /updateinfo.*advisories import/, '6.1.147-172.259.amzn2023.x86_64'],
    ['oracle', /Oracle's.*"vendors"/, '5.15.0-300.163.18.el9uek.x86_64'],
    ['google', /Google's.*"vendors"/, '6.6.113+', '#1 SMP', 'Chromium OS'],
  ]) {
    const doctor = judge(names);
    assert.equal(doctor.advisoryData.kernelBase.vendor, vendor);
    const problems = doctor.findings.filter(
      ({ id, status }) => /^(advisory\.|kernel\.version)/.test(id) && status !== 'pass',
    );
    assert.deepEqual(
      problems.map(({ id }) => id),
      ['advisory.vendor-data'],
    );
    assert.match(problems[0].fix, fix);
    assert.doesNotMatch(JSON.stringify(doctor), /kernel to \d|fixed in \d/);
  }
  const debian = judge(['6.1.0-30-amd64', '#1 SMP Debian 6.1.124-1 (2025-01-12)']);
  assert.match(finding(debian, `advisory.${ID}`).fix, /^install Debian's latest kernel/);
  const { stdout } = run(['advisories', '--kernel', RHEL]);
  assert.match(stdout.replace(/\s+/g, ' '), /ferrings advisories import/);
  assert.doesNotMatch(stdout, /7\.4\.0|6\.9\.0/);
});

test("a rebuild, or a vendor that we do not know, is not taken for upstream's release", () => {
  for (const [release, certainty] of [
    ['5.14.21-150500.55.65_13.0.73-cray_shasta_c', 'unknown'],
    ['5.10.134-16.al8.x86_64', 'unknown'],
    ['6.6.0-28.0.0.34.oe2403.aarch64', 'unknown'],
    ['6.8.1-1015-realtime', 'floor'],
    ['6.8.12-4-pve', 'floor'],
    ['6.6.92.2-1.azl3', 'floor'],
  ]) {
    const doctor = judge(release);
    assert.equal(doctor.advisoryData.kernelBase.certainty, certainty, release);
    assert.doesNotMatch(JSON.stringify(doctor), /kernel to \d/);
  }
  assert.equal(judge('6.11.4-301.fc41.x86_64').advisoryData.kernelBase.certainty, 'exact');
});

test("Ubuntu's real-time and RISC-V kernels are judged by their own packages", () => {
  const statement = (flavour, fixed) => ({ vendor: 'ubuntu', flavour, fixed, source: 'a record' });
  const statements = [
    statement('generic', '6.8.0-100.100'),
    statement('riscv', '6.8.0-110.110.1'),
    statement('realtime', '6.8.1-1030.31'),
  ];
  const file = fileWith({ schemaVersion: 2, vendors: { [ID]: statements } });
  for (const [release, upload, status] of [
    ['6.8.0-105-generic', '105', 'pass'],
    ['6.8.0-105-generic', '105~22.04.1', 'pass'],
    ['6.8.0-105-generic', '105.1', 'warn'],
    ['6.8.1-1015-realtime', '16', 'warn'],
    ['6.8.1-1030-realtime', '31', 'pass'],
  ]) {
    const doctor = judge([release, `#${upload}-Ubuntu SMP`], ['--advisories', file]);
    assert.equal(finding(doctor, `advisory.${ID}`).status, status, `${release} #${upload}`);
  }
});

test('no gate passes for want of data, and one waiver covers that', () => {
  const gate = (policy) => judge(RHEL, ['--policy', save(policy)]);
  for (const policy of [{ forbid: ['advisory.*'] }, { forbid: [ID] }]) {
    assert.deepEqual(
      gate(policy).gate.violations.map((violation) => violation.finding),
      ['advisory.vendor-data'],
    );
    const waivers = [{ finding: 'advisory.vendor-data', reason: 'soon', expires: '2999-01-01' }];
    assert.equal(gate({ ...policy, waivers }).exit, 0);
  }
  assert.equal(gate({ require: [ID] }).exit, 2);
  assert.equal(gate({ require: ['ready'] }).exit, 0);
});

test('ZCRX stays blocked until every advisory is cleared or accepted by its id', () => {
  const blocking = (release) =>
    report(['advisories', '--kernel', release])
      .advisories.filter(({ blocksZcrx }) => blocksZcrx)
      .map(({ id }) => id);
  const [first, ...others] = blocking(RHEL);
  const clear = [{ vendor: 'redhat', release: '10', status: 'not-affected' }];
  const cleared = (ids) => [
    '--require-zcrx',
    `--advisories=${fileWith({ vendors: Object.fromEntries(ids.map((id) => [id, clear])) })}`,
  ];
  const status = (ids) => finding(judge(RHEL, cleared(ids)), 'zcrx.advisories').status;
  assert.deepEqual([[], others, [first, ...others]].map(status), ['fail', 'fail', 'warn']);

  const [one, ...rest] = blocking('6.18.10');
  const accepting = (list) =>
    judge('6.18.10', ['--require-zcrx'], {
      env: { FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK: list },
    });
  assert.equal(accepting(`${one.toLowerCase()}, ${rest}`).exit, 0);
  const partly = accepting(`${rest},${one.slice(0, -1)}`);
  assert.equal(partly.exit, 2);
  assert.deepEqual(finding(partly, 'zcrx.advisories').evidence.match(/CVE-[\d-]+/g), [one]);
  assert.equal(finding(partly, `advisory.${one}`).status, 'fail');
  assert.equal(finding(partly, `advisory.${rest[0]}`).status, 'warn');
});

test("a range may end at a vendor's version, which clears only kernels that count alike", () => {
  for (const [fixed, release, status] of [
    ['6.8.0-52', '6.8.0-51-generic', 'affected'],
    ['6.8.0-52', '6.8.0-52-generic', 'not-affected'],
    ['6.8.0-52', '6.8.0-100-generic', 'not-affected'],
    ['6.8.0-52', '6.8.0-1021-aws', 'unknown'],
    ['6.8.0-52', '6.8.12', 'affected'],
    ['6.8.0-52.53', '6.8.0-52-generic', 'not-affected'],
    ['6.8.0-52-generic', '6.8.0-52-generic', 'not-affected'],
    ['6.8.0-52-generic', '6.8.0-52-lowlatency', 'unknown'],
    ['6.1.0-59', '6.1.0-58-amd64', 'affected'],
    ['6.1.0-59', '6.1.0-59-amd64', 'not-affected'],
    ['6.12.0-55.10.1.el10_0', RHEL, 'affected'],
    [RHEL, RHEL, 'not-affected'],
    ['6.12.0-55.10.1.el10_0', '6.12.0-124.8.1.el10_1.x86_64', 'unknown'],
    ['6.4.0-150600.23.25.1', '6.4.0-150600.23.25-default', 'not-affected'],
    ['6.4.0-150600.23.25.1', '6.4.0-150700.1-default', 'unknown'],
  ]) {
    const ranges = [{ introduced: '6.0', fixed }];
    const file = fileWith({ advisories: [{ id: 'OWN-1', path: 'default', ranges }] });
    assert.equal(assessed(release, file, 'OWN-1').status, status, `${fixed} for ${release}`);
  }
});

test('a file of version 2 opens, and a bad statement gets its line', () => {
  const file = cli.sample('advisories-v2.json');
  cli.assertValid('advisories', require(file));
  assert.equal(assessed('5.14.0-427.20.1.el9_4.x86_64', file, ID).authority, 'redhat');
  assert.equal(assessed('6.8.0-51-generic', file, 'EXAMPLE-3').authority, 'user');
  assert.equal(assessed('6.3.1', file, 'CVE-2023-2598'), undefined);
  for (const [statement, message] of [
    [{ vendor: 'rehdat', fixed: '5.14.0-1.el9' }, /did you mean "redhat"/],
    [{ vendor: 'redhat' }, /"fixed" is missing/],
    [{ status: 'not-affected' }, /"vendor" is missing/],
    [{ vendor: 'suse', status: 'affected', fixed: '6.4.0-1' }, /only with the status/],
    [{ fixed: 'soon' }, /line \d+: vendors\.CVE-2025-21836\[0\]\.fixed: expected/],
    [{ fixed: '6.8.0-52', flavor: 'aws' }, /did you mean "flavour"/],
  ]) {
    const broken = fileWith({ vendors: { [ID]: [statement] } });
    assertUsageError(['advisories', '--advisories', broken], message);
  }
  const misspelt = fileWith({ schemaVersion: 2, vendor: {} });
  assertUsageError(['advisories', '--advisories', misspelt], /did you mean "vendors"/);
  const stray = fileWith({ vendors: { 'CVE-1-1': [{ fixed: '6.8.0-52' }] } });
  assert.match(report(['advisories', '--advisories', stray]).advisoryData.coverage, /CVE-1-1/);
});

test("the manual's example file is valid, and does what the manual says", () => {
  const manual = fs.readFileSync(path.join(cli.root, 'docs', 'advisories.md'), 'utf8');
  const example = JSON.parse(/```json\n(.*?)```/s.exec(manual)[1]);
  cli.assertValid('advisories', example);
  assert.equal(assessed('6.8.0-52-generic', save(example), ID).status, 'not-affected');
  assert.equal(assessed('6.12.8', save(example), 'EXAMPLE-2').status, 'affected');
});

/** Every pair of `pieces`, after a common start, must be ordered as `isAtLeast` orders it. */
function assertOrdering(vendor, kernelOf, versionOf, pieces, isAtLeast) {
  const versions = pieces.map(versionOf);
  const ranges = [{ introduced: '1.0' }];
  const file = fileWith({
    advisories: versions.map((_, index) => ({ id: `V${index}`, path: 'default', ranges })),
    vendors: Object.fromEntries(
      versions.map((fixed, index) => [`V${index}`, [{ vendor, fixed, source: 'test' }]]),
    ),
  });
  for (const version of versions) {
    const doctor = judge(kernelOf(version), ['--advisories', file]);
    assert.deepEqual(
      versions.filter((_, index) => finding(doctor, `advisory.V${index}`).status === 'pass'),
      versions.filter((fixed) => isAtLeast(version, fixed)),
      version,
    );
  }
}

const PIECES =
  '1 01 2 10 1.1 1..1 1a 1.a 1A 1ab 1+ 1+1 1~ 1~~ 1~a 1~1 1.99999999999999999999'.split(' ');
const without = (program) => spawnSync(program, ['--version']).error && `${program} is missing`;

test('versions are ordered as dpkg orders them', { skip: without('dpkg') }, () => {
  assertOrdering(
    'debian',
    (version) => ['6.1.0-1-amd64', `#1 SMP Debian ${version} (2026-01-01)`],
    (piece, index) => `6.1.${piece}-${1 + (index % 2)}`,
    [...PIECES, '1', '2'],
    (left, right) => spawnSync('dpkg', ['--compare-versions', left, 'ge', right]).status === 0,
  );
});

test('versions are ordered as rpm orders them', { skip: without('rpm') }, () => {
  assertOrdering(
    'amazon',
    (version) => `${version}.x86_64`,
    (piece) => `6.1.${piece}-1.amzn2023`,
    // A plus sign would start the flavour of a release.
    [...PIECES.filter((piece) => !piece.includes('+')), '1^', '1^1', '1_1'],
    (left, right) => {
      const script = `%{lua:print(rpm.vercmp("${left}", "${right}"))}`;
      const { stdout } = cli.execute(['rpm', '--eval', script]);
      assert.match(stdout, /^-?[01]\n$/);
      return Number(stdout) >= 0;
    },
  );
});

function startServer(file, options = {}) {
  const script = `const server = require(${JSON.stringify(cli.root)})
      .createTcpServer(${JSON.stringify(options)});
    console.log(JSON.stringify(server.start()));
    server.close();`;
  return cli.execute([process.execPath, '-e', script], { env: { FERRINGS_ADVISORIES: file } });
}

test('a server and the doctor plan from the same file', (t) => {
  const advisory = { id: 'OWN-1', path: 'default', feature: 'multishot-accept' };
  // Any vendor's kernel is affected too.
  const vendors = ['amazon', 'debian', 'google', 'oracle', 'redhat', 'suse', 'ubuntu'];
  const file = fileWith({
    advisories: [{ ...advisory, ranges: [{ introduced: '1.0' }] }],
    vendors: { 'OWN-1': vendors.map((vendor) => ({ vendor, status: 'affected' })) },
  });
  const { servers } = judge('7.4.0', [], { env: { FERRINGS_ADVISORIES: file } });
  assert.match(servers.reason, /without multishot-accept/);
  if (!JSON.parse(startServer('').stdout).multishotAccept) return t.skip('no multishot accept');
  const { multishotAccept, leftOut } = JSON.parse(startServer(file).stdout);
  assert.equal(multishotAccept, false);
  assert.match(leftOut['multishot-accept'], /affected by OWN-1/);
});

test('a broken or missing file stops a server and the doctor, and is named', (t) => {
  const hasRing = JSON.parse(startServer('').stdout).backend === 'io_uring';
  for (const [file, message] of [
    [save('{\n"compiled": 1}', 'bad.json'), /FERRINGS_ADVISORIES: .*bad\.json: line 2/],
    [path.join(cli.scratch, 'gone.json'), /FERRINGS_ADVISORIES: .*gone\.json: .*ENOENT/],
  ]) {
    assertUsageError(['doctor'], message, { env: { FERRINGS_ADVISORIES: file } });
    if (!hasRing) return t.skip('no io_uring');
    const { status, stderr } = startServer(file);
    assert.equal(status, 1);
    assert.match(stderr, message);
  }
});
