'use strict';
// Recorded hosts: each cause is told apart from the others that give the same errno.

const assert = require('node:assert/strict');
const { test } = require('node:test');

const cli = require('./support/cli');

const { finding, recorded, refusing, report, suspects, withFeature, withHost, withKernel } = cli;
const judge = (...changes) => report(['doctor', '--from', recorded(...changes)]);

const user = { user: 1000, groups: [1000], capSysAdmin: false, capIpcLock: false };
const filter = { seccompFilter: true };
const noSysctl = { ioUringDisabled: null };
const selinux = { selinuxContext: 'system_u:system_r:httpd_t:s0', selinuxEnforcing: true };
const apparmor = { apparmorProfile: 'docker-default (enforce)' };
const everyCall = (errno) => refusing(errno, [errno, errno, errno]);
const afterChecks = (errno) => refusing(errno, ['EFAULT', 'EBADF', 'EBADF']);
const gvisor = { release: '4.4.0', build: '#1 SMP Sun Jan 10 15:06:54 PST 2016', signature: '' };
const works = () => {};

// prettier-ignore
const HOSTS = [
  ['a healthy host', works, {}, {}],
  ['a filter and modules that allow io_uring', works, { ...filter, ...selinux, ...apparmor }, {}],
  ["Docker's defaults", everyCall('EPERM'), { ...filter, ...apparmor }, { seccomp: 'fail' }],
  ['the sysctl at 2', refusing('EPERM'), { ioUringDisabled: 2 }, { sysctl: 'fail' }],
  ['the sysctl at 2, behind a harmless filter', refusing('EPERM'), { ioUringDisabled: 2, ...filter }, { sysctl: 'fail' }],
  ['the sysctl at 2, and a filter as well', everyCall('EPERM'), { ioUringDisabled: 2, ...filter }, { sysctl: 'fail', seccomp: 'fail' }],
  ['the sysctl at 1, without a group', refusing('EPERM'), { ioUringDisabled: 1, ...user }, { sysctl: 'fail' }],
  ['the sysctl at 1, as root', works, { ioUringDisabled: 1 }, { sysctl: 'warn' }],
  ['outside the group', refusing('EPERM'), { ioUringDisabled: 1, ioUringGroup: 77, ...user }, { 'io-uring-group': 'fail' }],
  ['inside the group', works, { ioUringDisabled: 1, ioUringGroup: 1000, ...user }, {}],
  ['inside the group, but filtered', refusing('EPERM'), { ioUringDisabled: 1, ioUringGroup: 1000, ...user, ...filter }, { seccomp: 'fail' }],
  ['EPERM without /proc', refusing('EPERM'), { ...noSysctl, sysctlsReadable: false, seccompFilter: null }, { sysctl: 'unknown', seccomp: 'unknown' }],
  ['SELinux', refusing('EACCES'), selinux, { selinux: 'fail' }],
  ["SELinux on the ring's inode, in a container", afterChecks('EACCES'), { ...selinux, selinuxEnforcing: null, ...filter }, { selinux: 'fail' }],
  ['SELinux or a filter', refusing('EACCES'), { ...selinux, ...filter }, { selinux: 'unknown', seccomp: 'unknown' }],
  ['permissive SELinux and a filter', refusing('EACCES'), { ...selinux, selinuxEnforcing: false, ...filter }, { seccomp: 'fail' }],
  ['AppArmor', refusing('EACCES'), apparmor, { apparmor: 'fail' }],
  ['a kernel configured without io_uring', everyCall('ENOSYS'), { ...noSysctl, ioUringBuilt: false, ...filter }, { 'kernel-config': 'fail' }],
  ['ENOSYS without a filter', everyCall('ENOSYS'), noSysctl, { 'kernel-config': 'fail' }],
  ['ENOSYS from a filter', everyCall('ENOSYS'), filter, { seccomp: 'fail' }],
  ['ENOSYS from either', everyCall('ENOSYS'), { ...noSysctl, ...filter }, { 'kernel-config': 'unknown', seccomp: 'unknown' }],
  ['gVisor', everyCall('ENOSYS'), { ...noSysctl, ...filter, kernel: gvisor }, { gvisor: 'fail' }],
  ['no memory to lock for a ring', afterChecks('ENOMEM'), { ...user, ...filter, memlockBytes: 0 }, { memlock: 'fail' }],
  ['ENOMEM from a filter', refusing('ENOMEM'), { ...user, ...filter }, { seccomp: 'fail' }],
  ['a small backlog limit', works, { somaxconn: 128 }, { somaxconn: 'warn' }],
  ['an unreadable backlog limit', works, { somaxconn: null }, { somaxconn: 'unknown' }],
  ["systemd's default descriptor limits", works, { descriptorsSoft: 1024, descriptorsHard: 524288 }, {}],
];

for (const [name, outcome, facts, expected] of HOSTS) {
  test(name, () => {
    const doctor = judge(outcome, withHost(facts));
    const named = Object.entries(expected).map(([id, status]) => [`host.${id}`, status]);
    assert.deepEqual(suspects(doctor), Object.fromEntries(named));
    // A user's 8 MiB of locked memory hold no ZCRX area.
    const ready = facts.capIpcLock === false ? 'ready-zcrx-optional-blocked' : 'ready';
    assert.equal(doctor.verdict, outcome === works ? ready : 'transport-blocked');
  });
}

test('a saved report of a fresh mlx5 needs only a set-up, unless its kernel is too old', () => {
  const freshMlx5 = (report) => {
    const { nic } = report.zcrx.facts;
    nic.driver.name = 'mlx5_core';
    nic.rings = { rxEntries: 1024, headerSplit: null, splitThreshold: 0 };
    nic.offloads.ntuple = nic.offloads.hardwareGro = { active: false, changeable: true };
  };
  const failing = ({ zcrx }) => zcrx.checks.filter((c) => c.status === 'fail').map((c) => c.id);
  assert.deepEqual(failing(judge(freshMlx5)), ['zcrx.header-split']);
  const older = judge(freshMlx5, (report) => (report.host.kernel.release = '6.16.12'));
  assert.ok(failing(older).includes('zcrx.driver'));
});

test("the group's fix names the group", () => {
  const doctor = judge(
    refusing('EPERM'),
    withHost({ ioUringDisabled: 1, ioUringGroup: 77, ...user }),
  );
  const { fix, fixes } = finding(doctor, 'host.io-uring-group');
  for (const text of [fix, fixes.docker, fixes.kubernetes, fixes.systemd]) assert.match(text, /77/);
});

test('a probe that hangs is a finding of its own', () => {
  const error = { errno: 110, step: "the probe's child process", detail: 'it hung and was killed' };
  const doctor = judge(afterChecks('ETIMEDOUT'), (saved) => (saved.experiments.probe = { error }));
  assert.deepEqual(suspects(doctor), { 'host.probe': 'fail' });
});

test('the room that a ring needs is counted in the pages of the host', () => {
  const evidence = (pageSize) =>
    finding(
      judge(withHost({ ...user, pageSize, memlockBytes: 640 << 10 }), (saved) => {
        saved.experiments.memlock = { error: { errno: 12, step: 'register', detail: '' } };
      }),
      'host.memlock',
    ).evidence;
  assert.match(evidence(4096), /other processes/);
  assert.doesNotMatch(evidence(65536), /other processes/);
});

test("Ubuntu's broken buffer rings are a broken backport, not an old kernel", () => {
  const broken = { support: 'no', step: 'io_uring_register PBUF_RING', errno: 'EINVAL' };
  const doctor = judge(withKernel('6.8.0-137-generic'), withFeature('buffer-ring', broken));
  assert.match(finding(doctor, 'kernel.backports').evidence, /buffer-ring.*6\.8\.0-136 to -139/);
  assert.doesNotMatch(finding(doctor, 'feature.buffer-ring').fix, /5\.19/);
  const old = judge(withKernel('5.15.0-100-generic'), withFeature('buffer-ring', broken));
  assert.equal(finding(old, 'kernel.backports').status, 'pass');
  assert.match(finding(old, 'feature.buffer-ring').fix, /5\.19 or later/);
});

test("EL9's backports work, and its advisories are unknown and block ZCRX", () => {
  const file = recorded(withKernel('5.14.0-362.8.1.el9_3.x86_64'));
  const doctor = report(['doctor', '--from', file]);
  assert.match(finding(doctor, 'kernel.backports').evidence, /working: .*multishot-recv/);
  assert.equal(doctor.verdict, 'ready-zcrx-optional-blocked');
  assert.equal(finding(doctor, 'advisory.vendor-data').status, 'unknown');
  assert.match(
    cli.run(['doctor', '--from', recorded(withKernel('2.6.63'))]).stdout,
    /advisory\.\* +\d+ advisories may apply/,
  );
});

test('wrong bytes are reported whatever the version', () => {
  const scrambled = { support: 'no', step: 'bundled RECV', errno: 'EBADMSG' };
  const doctor = judge(withKernel('6.1.0'), withFeature('recv-bundle', scrambled));
  assert.equal(finding(doctor, 'kernel.backports').status, 'warn');
});
