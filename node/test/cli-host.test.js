'use strict';
// The doctor on this kernel, under real filters, limits and namespaces.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const cli = require('./support/cli');

const { denyIoUring, execute, finding, ownNetwork, report, reportOf, run, suspects } = cli;
const skip = cli.withoutOwnNetwork();
const VETH =
  'ip link set lo up; ip link add a0 type veth peer name a1; ip address add 192.0.2.1/24 dev a0; ' +
  'ip link set a0 up; ip link set a1 up';

const failing = (doctor) =>
  Object.keys(suspects(doctor)).filter((id) => suspects(doctor)[id] === 'fail');

/** Root is exempt from the memlock limit, so it becomes a user that nothing else runs as. */
function unprivilegedReport(limits, user) {
  const copy = path.join(cli.scratch, 'ferrings');
  if (!fs.existsSync(copy)) fs.copyFileSync(cli.binary, copy);
  fs.chmodSync(cli.scratch, 0o755);
  const drop = ['setpriv', `--reuid=${user}`, `--regid=${user}`, '--clear-groups'];
  const under = ['prlimit', ...limits, ...(process.getuid() === 0 ? drop : [])];
  return reportOf(execute([...under, copy, 'doctor', '--json']));
}

test('this host is ready, by a round trip on the fast paths', () => {
  const doctor = report(['doctor', '--require-ready']);
  assert.equal(doctor.exit, 0);
  assert.deepEqual([doctor.ready, doctor.defaultReady, doctor.transport.ready], [true, true, true]);
  assert.deepEqual(doctor.blockers, []);
  assert.equal(doctor.capabilities.kernelRelease, os.release());
  assert.match(finding(doctor, 'transport.round-trip').evidence, /multishot-recv, buffer-ring/);
  assert.ok(doctor.findings.every(({ status }) => status !== 'fail'));
  assert.equal(new Set(doctor.findings.map(({ id }) => id)).size, doctor.findings.length);
});

test('a saved report is judged as the live host was', () => {
  for (const under of [[], [denyIoUring, 'enter', 'EPERM'], [denyIoUring, 'setup', 'kill']]) {
    const live = run(['doctor', '--json'], { under }).stdout;
    const again = run(['doctor', '--json', '--from', '-'], { input: live }).stdout;
    const undated = (text) => ({ ...JSON.parse(text), generatedAt: null });
    assert.deepEqual(undated(again), undated(live));
  }
});

for (const call of ['setup', 'enter', 'register']) {
  test(`a filter on io_uring_${call} is named, whatever it answers`, () => {
    for (const action of ['EPERM', 'ENOSYS', 'EACCES', 'EOPNOTSUPP', 'EINVAL', 'ENOMEM']) {
      const doctor = report(['doctor'], { under: [denyIoUring, call, action] });
      const seccomp = finding(doctor, 'host.seccomp');
      assert.deepEqual([doctor.exit, doctor.verdict], [0, 'transport-blocked']);
      assert.match(seccomp.evidence, new RegExp(`io_uring_${call} answers ${action}`));
      // Where a security module confines the tests, it is a suspect for EACCES too.
      const confined = doctor.host.selinuxContext || /enforce/.test(doctor.host.apparmorProfile);
      if (!(confined && call === 'setup' && action === 'EACCES')) {
        assert.deepEqual(failing(doctor), ['host.seccomp']);
      }
      assert.deepEqual(Object.keys(seccomp.fixes), ['docker', 'kubernetes', 'systemd']);
      assert.equal(doctor.capabilities.features['send-zc'].support, 'not-tested');
      assert.equal(finding(doctor, 'feature.send-zc').status, 'skipped');
    }
  });

  test(`a filter that kills on io_uring_${call} takes only the probe's child`, () => {
    for (const action of ['kill', 'kill-thread', 'trap']) {
      const under = [denyIoUring, call, action];
      const doctor = report(['doctor', '--require-ready'], { under });
      assert.deepEqual([doctor.exit, failing(doctor)], [2, ['host.seccomp']]);
      assert.match(doctor.blockers.join(), new RegExp(`io_uring_${call} kills .* SIGSYS`));
      assert.equal(doctor.nextCommand, 'ferrings explain host.seccomp');
      assert.match(report(['capabilities'], { under }).capabilities.note, /SIGSYS/);
      assert.equal(report(['zcrx-probe', '-i', 'lo'], { under }).ready, false);
    }
  });
}

test('without io_uring every capability is false, and the note says why', () => {
  const { capabilities } = report([], { under: [denyIoUring, 'all', 'ENOSYS'] });
  assert.ok(!Object.values(capabilities).includes(true));
  assert.match(capabilities.note, /io_uring_setup: ENOSYS/);
});

test('when only buffer rings are broken, the host is ready on classic buffers', () => {
  const doctor = report(['doctor'], { under: [denyIoUring, 'register:22', 'EINVAL'] });
  assert.equal(doctor.ready, true);
  assert.match(finding(doctor, 'transport.round-trip').evidence, /provided-buffers/);
  assert.equal(finding(doctor, 'kernel.backports').status, 'warn');
  assert.match(doctor.transport.warnings.join(), /PBUF_RING: EINVAL/);
});

test('FERRINGS_DISABLE is named as the cause, and a feature switched off is not tested', () => {
  const off = report(['doctor'], { env: { FERRINGS_DISABLE: 'io-uring' } });
  assert.deepEqual([off.verdict, failing(off)], ['transport-blocked', ['host.switched-off']]);
  const essential = report(['doctor'], { env: { FERRINGS_DISABLE: 'accept' } });
  assert.deepEqual([essential.ready, failing(essential)], [false, ['host.switched-off']]);
  const partly = report(['doctor', '--require', 'registered-send'], {
    env: { FERRINGS_DISABLE: 'send-zc' },
  });
  assert.deepEqual([partly.ready, partly.exit, partly.capabilities.sendZc], [true, 2, false]);
  assert.match(partly.transport.warnings.join(), /send-zc is switched off/);
});

test('it says which backend servers get, and its verdict stays about io_uring', () => {
  const outcome = (options) => {
    const { servers, ready } = report(['doctor'], options);
    return [servers.backend, ready];
  };
  const choosing = (FERRINGS_BACKEND) => ({ env: { FERRINGS_BACKEND } });
  const denied = { under: [denyIoUring, 'setup', 'EPERM'] };
  assert.deepEqual(outcome(), ['io_uring', true]);
  assert.deepEqual(outcome(denied), ['epoll', false]);
  assert.deepEqual(outcome({ under: [denyIoUring, 'setup', 'kill'] }), ['epoll', false]);
  assert.equal(outcome(choosing('epoll'))[0], 'epoll');
  assert.equal(outcome(choosing('node'))[0], 'node');
  assert.match(run(['doctor'], denied).stdout, /Servers +run on epoll: io_uring_setup.*EPERM/);
  const demanding = run(['doctor'], { ...denied, ...choosing('io_uring') });
  assert.match(demanding.stdout, /Servers +cannot start: FERRINGS_BACKEND is io_uring/);
});

test('a small memlock limit is given with the need and the settings', () => {
  for (const [bytes, text, user] of [
    [0, '0 bytes', 64331],
    [65536, '64 KiB', 64332],
  ]) {
    const doctor = unprivilegedReport([`--memlock=${bytes}`], user);
    const memlock = finding(doctor, 'host.memlock');
    assert.equal(memlock.status, doctor.ready ? 'warn' : 'fail');
    assert.match(memlock.evidence, new RegExp(`limit is ${text}, and a server needs 512 KiB`));
    assert.match(memlock.fixes.systemd, /LimitMEMLOCK=/);
    assert.match(memlock.fixes.docker, /--ulimit memlock=/);
    assert.notEqual(finding(doctor, 'host.seccomp').status, 'fail');
  }
});

test('few descriptors warn, and too few are the cause', () => {
  const few = report(['doctor'], { under: ['prlimit', '--nofile=64'] });
  assert.deepEqual([few.ready, finding(few, 'host.descriptors').status], [true, 'warn']);
  const none = report(['doctor'], { under: ['prlimit', '--nofile=6'] });
  assert.deepEqual([none.ready, failing(none)], [false, ['host.descriptors']]);
});

test('a disguised release changes nothing', () => {
  const doctor = report(['doctor'], { under: ['setarch', os.machine(), '--uname-2.6'] });
  assert.deepEqual([doctor.ready, doctor.capabilities.kernelRelease], [true, os.release()]);
});

test('with loopback down, features are not tested and the fix says so', { skip }, () => {
  const doctor = report(['doctor'], { under: ownNetwork('true') });
  assert.equal(doctor.verdict, 'transport-blocked');
  assert.equal(doctor.capabilities.features.recv.support, 'not-tested');
  assert.match(finding(doctor, 'transport.round-trip').fix, /ip link set dev lo up/);
});

test('zcrx-probe lists every interface by name, and gates only when asked', { skip }, () => {
  const under = ownNetwork(VETH);
  const all = report(['zcrx-probe', '--all'], { under });
  const names = all.probes.map((probe) => probe.interfaceName);
  assert.deepEqual(names, [...names].sort());
  assert.deepEqual(
    names.filter((name) => /^(a\d|lo)$/.test(name)),
    ['a0', 'a1', 'lo'],
  );
  assert.deepEqual([all.ready, all.exit], [false, 0]);
  const one = report(['zcrx-probe', '--require-ready'], { under });
  assert.deepEqual([one.probe.interfaceName, one.probe.driver, one.exit], ['a0', 'veth', 2]);
  assert.match(run(['zcrx-probe'], { under }).stdout, /fail +zcrx\.device +a0 is a virtual/);
});

test('the route to a peer must leave by the interface', { skip }, () => {
  const route = (name, peer) =>
    report(['zcrx-probe', '-i', name, '--peer', peer], { under: ownNetwork(VETH) }).route;
  assert.equal(route('a0', '192.0.2.9').status, 'pass');
  assert.equal(route('a1', '192.0.2.9').status, 'fail');
  assert.match(route('a0', '192.0.2.1').evidence, /is this host/);
  assert.match(route('a0', '198.51.100.1').evidence, /no route/);
});

test(
  '--active is refused under a blocking advisory, unless the risk is accepted',
  { skip },
  (t) => {
    const words = [
      'zcrx',
      '-i',
      'a0',
      '--active',
      '--advisories',
      cli.sample('advisories-v1.json'),
    ];
    const { probe } = report(words, { under: ownNetwork(VETH) });
    if (!probe.kernelOpcode) return t.skip('this kernel has no ZCRX');
    assert.match(probe.activeRegistrationResult, /not attempted: a kernel advisory/);
    assert.equal(probe.activeRegistrationErrno, undefined);
    const env = { FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK: '1' };
    const tried = report(words, { under: ownNetwork(VETH), env }).probe;
    assert.ok(tried.activeRegistrationErrno > 0);
    assert.match(tried.kernelSecurityWarnings.join(), /EXAMPLE-1/);
  },
);

test('--require-zcrx gates by itself', { skip }, () => {
  const optional = report(['doctor', '--require-ready'], { under: ownNetwork(VETH) });
  assert.deepEqual([optional.verdict, optional.exit], ['ready-zcrx-optional-blocked', 0]);
  assert.deepEqual(optional.optionalBlockers, optional.zcrx.blockers);
  for (const gate of [['--require-zcrx'], ['--require', 'zcrx']]) {
    const doctor = report(['doctor', ...gate], { under: ownNetwork(VETH) });
    assert.deepEqual([doctor.verdict, doctor.exit, doctor.defaultReady], ['zcrx-blocked', 2, true]);
    assert.deepEqual([doctor.blockers, doctor.optionalBlockers], [doctor.zcrx.blockers, []]);
  }
});

test('an interface that does not exist fails any gate, and cannot be waived', () => {
  const waivers = [{ finding: '*', reason: 'everything', expires: '2999-01-01' }];
  for (const gate of [
    ['--require-ready'],
    ['--require-zcrx'],
    ['--require', 'recv'],
    ['--fail-on', 'fail'],
    ['--policy', cli.save({ failOn: 'fail', waivers })],
  ]) {
    assert.equal(report(['doctor', '-i', 'no-such0', ...gate]).exit, 2);
  }
  const ungated = report(['doctor', '-i', 'no-such0']);
  assert.deepEqual([ungated.exit, ungated.ready], [0, false]);
});
