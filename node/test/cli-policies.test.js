'use strict';

// Policies for fleets of mixed hosts.

const assert = require('node:assert/strict');
const { test } = require('node:test');

const cli = require('./support/cli');
const { aged, hostReport, ofVendor } = require('./support/fleet');

const { assertUsageError, finding, recorded, report, run, save, withHost, withKernel } = cli;

const judge = (host, policy, ...words) =>
  report(['doctor', '--from', save(host), '--policy', save(policy), ...words]);
const broken = (...given) => judge(...given).gate.violations.map((one) => one.finding);
const waiver = (name, more) => ({ finding: name, reason: 'why', expires: '2999-01-01', ...more });
const smallBacklog = withHost({ somaxconn: 128 });

test('a policy that requires nothing is refused, unless a flag adds to it', () => {
  const blocked = recorded(cli.refusing('EPERM'));
  for (const policy of [{}, { require: [] }, { waivers: [waiver('*')] }, { minSeverity: 'low' }]) {
    const words = ['--policy', save(policy)];
    assertUsageError(['doctor', '--from', blocked, ...words], /requires nothing/);
    assertUsageError(['fleet', blocked, ...words], /requires nothing/);
    assert.equal(run(['doctor', '--from', blocked, '--require-ready', ...words]).status, 2);
  }
});

test('a waiver holds only for the vendors, kernels and hosts that it names', () => {
  const hosts = [
    hostReport('db-1', ofVendor('redhat'), smallBacklog),
    hostReport('web-1', ofVendor('debian'), smallBacklog),
    hostReport('web-2', ofVendor('ubuntu'), smallBacklog),
  ];
  for (const [scope, excused] of [
    [{}, ['db-1', 'web-1', 'web-2']],
    [{ vendor: 'redhat' }, ['db-1']],
    [{ vendor: ['debian', 'ubuntu'] }, ['web-1', 'web-2']],
    [{ kernel: '6.12.*' }, ['db-1', 'web-1']],
    [{ host: 'WEB-*' }, ['web-1', 'web-2']],
    [{ host: 'web-*', kernel: '6.12.*' }, ['web-1']],
    [{ host: 'web' }, []],
  ]) {
    const policy = { forbid: ['host.somaxconn'], waivers: [waiver('host.somaxconn', scope)] };
    const passing = hosts.filter((host) => judge(host, policy).exit === 0);
    assert.deepEqual(
      passing.map(({ host }) => host.name),
      excused,
    );
  }
});

test("a waiver's owner and ticket are in the report", () => {
  const waivers = [waiver('host.somaxconn', { owner: 'platform', ticket: 'OPS-7' })];
  const policy = { failOn: 'fail', waivers };
  cli.assertValid('policy', policy);
  assert.equal(
    finding(judge(hostReport('web-1', smallBacklog), policy), 'host.somaxconn').waiver,
    'why (until 2999-01-01, owner platform, ticket OPS-7)',
  );
});

test('a waiver for an advisory that is not listed is noted as unused', () => {
  const policy = { require: ['ready'], waivers: [waiver('CVE-2024-1086')] };
  const { exit, gate } = judge(hostReport('web-1'), policy);
  assert.equal(exit, 0);
  assert.match(gate.notes.join(), /CVE-2024-1086 is unused/);
  assertUsageError(['doctor', '--require', 'CVE-2024-1086'], /not among the advisories in use/);
});

test('an advisory below the least severity passes, and one without a score does not', () => {
  const { advisories, ...file } = require(cli.sample('advisories-v1.json'));
  const scored = (id, cvss) => ({ ...advisories[0], id, cvss_v3_1: cvss });
  const own = save({
    ...file,
    advisories: [scored('OWN-LOW', 3.9), scored('OWN-HIGH', 7), scored('OWN-NONE')],
  });
  for (const [minSeverity, expected] of [
    [undefined, ['HIGH', 'LOW', 'NONE']],
    ['medium', ['HIGH', 'NONE']],
    ['high', ['HIGH', 'NONE']],
    [7.1, ['NONE']],
  ]) {
    const policy = { forbid: ['advisory.OWN-*'], minSeverity };
    assert.deepEqual(
      broken(hostReport('web-1'), policy, '--advisories', own).sort(),
      expected.map((name) => `advisory.OWN-${name}`),
    );
  }
  const named = { forbid: ['OWN-LOW'], minSeverity: 'critical' };
  assert.deepEqual(broken(hostReport('web-1'), named, '--advisories', own), ['advisory.OWN-LOW']);
});

test('a report that is too old, or from the future, fails whatever is waived', () => {
  const policy = { require: ['ready'], maxReportAge: '36h', waivers: [waiver('*')] };
  assert.deepEqual(broken(hostReport('web-1', aged(1)), policy), []);
  assert.deepEqual(broken(hostReport('web-1', aged(2)), policy), ['report.age']);
  assert.deepEqual(broken(hostReport('web-1', aged(-2)), policy), ['report.age']);
});

test('a printed workaround meets the gate that printed it, or says that it does not', () => {
  const id = 'advisory.CVE-2026-99268';
  const host = hostReport('web-1', withKernel('7.3.1'));
  const off = cli.withFeature('defer-taskrun', { support: 'not-tested', disabled: true });
  const afterwards = hostReport('web-1', withKernel('7.3.1'), off);
  for (const [policy, meets] of [
    [{ failOn: 'warn' }, true],
    [{ forbid: ['advisory.*'] }, false],
    [{ require: [id] }, false],
    [{ failOn: 'warn', require: ['defer-taskrun'] }, false],
  ]) {
    const { fix } = finding(judge(host, policy), id);
    assert.match(fix, /FERRINGS_DISABLE=defer-taskrun/);
    assert.equal(fix.includes('does not meet this gate'), !meets, fix);
    const left = broken(afterwards, policy).filter((one) =>
      [id, 'feature.defer-taskrun'].includes(one),
    );
    assert.equal(left.length === 0, meets);
  }
});

test('a rule that cannot be meant gets its line and cause', () => {
  const ready = { require: ['ready'] };
  for (const [policy, message] of [
    ['require:\n  - ready\n', /YAML/],
    ['---\n# Our fleet\nrequire: [ready]\n', /YAML/],
    [{ ...ready, maxReportAge: 7 }, /line 5: maxReportAge: expected an age/],
    [{ ...ready, maxReportAge: '1 fortnight' }, /expected an age/],
    [{ ...ready, minSeverity: 11 }, /from 0 to 10/],
    [{ ...ready, minSeverity: 'hihg' }, /"high"/],
    [{ ...ready, waivers: [waiver('recv', { vendor: 'debain' })] }, /"debian"/],
    [{ ...ready, waivers: [waiver('recv', { host: [] })] }, /empty list/],
    [{ ...ready, waivers: [waiver('recv', { host: null })] }, /null is no value/],
    [{ ...ready, waivers: [waiver('recv', { hosts: 'web-1' })] }, /did you mean "host"/],
    [{ certificate: { scope: 'fleet' } }, /values are host, model/],
  ]) {
    assertUsageError(['doctor', '--policy', save(policy)], message);
  }
});

test('16 MiB of tiny values is refused by name, within 256 MB', () => {
  const under = ['prlimit', '--as=256000000', '--cpu=10'];
  for (const item of ['{},', '[],', '0,', '"",']) {
    const file = save(`{"a":[${item.repeat(Math.floor(((16 << 20) - 9) / item.length))}0]}`);
    for (const option of ['--policy', '--from', '--advisories', '--certificate']) {
      assertUsageError(['doctor', option, file], /more than [\d,]+ values/, { under });
    }
    const fleet = run(['fleet', file], { under });
    assert.equal(fleet.status, 2, fleet.stderr);
    assert.match(fleet.stdout.replace(/\s+/g, ' '), /more than [\d,]+ values/);
  }
});
