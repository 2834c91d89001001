'use strict';
// `seccomp-profile --format spo`. ci/packaging/test gives its output to an API server and to libseccomp.

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { assertUsageError, run, save } = require('./support/cli');

const IO_URING = ['io_uring_setup', 'io_uring_enter', 'io_uring_register'];
const allow = (name, more) => ({ names: [name], action: 'SCMP_ACT_ALLOW', ...more });
const profile = (syscalls, more) => ({ defaultAction: 'SCMP_ACT_ERRNO', syscalls, ...more });
const command = (base, ...words) => ['seccomp-profile', save(base), '--format', 'spo', ...words];

function convert(base, ...words) {
  const { status, stdout, stderr } = run(command(base, ...words));
  assert.equal(status, 0, stderr);
  return { resource: JSON.parse(stdout), stderr };
}

const callsIn = (base, ...words) =>
  convert(base, ...words)
    .resource.spec.syscalls.flatMap(({ names }) => names)
    .filter((name) => !IO_URING.includes(name));

test('a profile without conditions becomes a resource that says the same, and allows io_uring', () => {
  const args = [{ index: 0, op: 'SCMP_CMP_MASKED_EQ', value: 255, valueTwo: 8 }];
  const settings = { architectures: ['SCMP_ARCH_X86_64'], flags: ['SECCOMP_FILTER_FLAG_LOG'] };
  const rules = [
    { name: 'personality', action: 'SCMP_ACT_ALLOW', args, comment: 'old', includes: {} },
    { names: ['read', 'close', 'read'], action: 'SCMP_ACT_ALLOW', args: null },
    { names: ['clone3', 'io_uring_setup'], action: 'SCMP_ACT_ERRNO', errno: 'ENOSYS' },
    { names: [], action: 'SCMP_ACT_KILL' },
  ];
  assert.deepEqual(convert(profile(rules, { ...settings, defaultErrnoRet: 1 }), '--name', 'web'), {
    stderr: '',
    resource: {
      apiVersion: 'security-profiles-operator.x-k8s.io/v1',
      kind: 'SeccompProfile',
      metadata: { name: 'web' },
      spec: profile(
        [
          allow('personality', { args }),
          { names: ['close', 'read'], action: 'SCMP_ACT_ALLOW' },
          { names: ['clone3'], action: 'SCMP_ACT_ERRNO', errnoRet: 38 },
          { names: IO_URING, action: 'SCMP_ACT_ALLOW' },
        ],
        settings,
      ),
    },
  });
});

test('a rule needs all the capabilities that it includes, and none that it excludes', () => {
  const caps = ['CAP_SYS_ADMIN', 'CAP_BPF'];
  const base = profile([
    allow('bpf', { includes: { caps } }),
    { names: ['clone3'], action: 'SCMP_ACT_ERRNO', errnoRet: 38, excludes: { caps } },
  ]);
  assert.deepEqual(callsIn(base), ['clone3']);
  assert.deepEqual(callsIn(base, '--caps', 'BPF'), []);
  assert.deepEqual(callsIn(base, '--caps', 'BPF,CAP_SYS_ADMIN'), ['bpf']);
});

test('rules and architectures follow --arch', () => {
  const archMap = [
    { architecture: 'SCMP_ARCH_X86_64', subArchitectures: ['SCMP_ARCH_X86'] },
    { architecture: 'SCMP_ARCH_AARCH64', subArchitectures: null },
    { architecture: 'SCMP_ARCH_LOONGARCH64' },
  ];
  const rules = [
    allow('arch_prctl', { includes: { arches: ['amd64', 'x32'] } }),
    allow('set_tls', { excludes: { arches: ['amd64', 'x32'] } }),
  ];
  const base = profile(rules, { archMap });
  const architectures = (...words) => convert(base, ...words).resource.spec.architectures;
  assert.deepEqual(callsIn(base), ['arch_prctl']);
  assert.deepEqual(architectures(), ['SCMP_ARCH_X86_64', 'SCMP_ARCH_X86']);
  assert.deepEqual(callsIn(base, '--arch', 'arm64'), ['set_tls']);
  assert.deepEqual(architectures('--arch', 'arm64'), ['SCMP_ARCH_AARCH64']);
});

test('a rule that some kernels with io_uring do not get needs --kernel', () => {
  const since = (minKernel) => profile([allow('ptrace', { includes: { minKernel } })]);
  assert.deepEqual(callsIn(since('4.8')), ['ptrace']);
  assertUsageError(command(since('6.9')), /line \d+.*minKernel.*--kernel/);
  assert.deepEqual(callsIn(since('6.9'), '--kernel', '6.12'), ['ptrace']);
  assert.deepEqual(callsIn(since('6.9'), '--kernel', '6.8'), []);
});

test('settled conditions and a lost default error are told', () => {
  const rules = [allow('mount', { includes: { caps: ['CAP_SYS_ADMIN'] } })];
  const base = profile(rules, { defaultErrnoRet: 38 });
  const { resource, stderr } = convert(base, '--caps', 'NET_ADMIN');
  assert.match(stderr, /only for amd64 with CAP_NET_ADMIN.*kept: 0, left out: 1/);
  assert.match(stderr, /fail with EPERM, not ENOSYS/);
  assert.deepEqual(resource.metadata.annotations, {
    'ferrings/settled-for': 'amd64 with CAP_NET_ADMIN',
  });
});

test('what the resource cannot hold is refused, not dropped', () => {
  const argument = (more) => ({ args: [{ index: 0, op: 'SCMP_CMP_EQ', ...more }] });
  const unsigned = JSON.stringify(profile([allow('ioctl', argument({ value: 7 }))]));
  for (const [base, message] of [
    [{ kind: 'Pod' }, /"defaultAction" is missing/],
    [profile([], { mask: 1 }), /unknown key "mask"/],
    [profile([], { architectures: ['SCMP_ARCH_M68K'] }), /SCMP_ARCH_M68K/],
    [profile([allow('mount', { include: { caps: ['CAP_SYS_ADMIN'] } })]), /mean "includes"/],
    [profile([allow('mount', { includes: { uid: 0 } })]), /unknown key "uid"/],
    [profile([allow('mount', { name: 'bpf' })]), /cannot go with "names"/],
    [profile([allow('ioctl', argument({ op: 'SCMP_CMP_ODD' }))]), /SCMP_CMP_ODD/],
    [unsigned.replace('7', '18446744073709551615'), /value.*0 to 9223372036854775807/],
    [profile([{ names: ['chown'], action: 'SCMP_ACT_ERRNO', errnoRet: 0 }]), /errnoRet of 0/],
    [profile([{ names: ['chown'], action: 'SCMP_ACT_ERRNO', errno: 'EWHAT' }]), /error's name/],
  ]) {
    assertUsageError(command(base), message);
  }
});

test('bad options are usage errors', () => {
  const base = profile([]);
  for (const name of ['Web', 'a_b', 'a..b', 'a-', 'a'.repeat(254)]) {
    assertUsageError(command(base, '--name', name), /--name must be a Kubernetes name/);
  }
  assertUsageError(command(base, '--caps', 'NET_ADMN'), /did you mean "NET_ADMIN"/);
  assertUsageError(command(base, '--kernel', '6'), /MAJOR\.MINOR/);
  assertUsageError(['seccomp-profile', save(base), '--name', 'web'], /needs --format spo/);
});
