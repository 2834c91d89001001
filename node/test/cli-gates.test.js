'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const cli = require('./support/cli');

const { assertUsageError, finding, recorded, report, sample, save } = cli;
const { withFeature, withHost, withKernel } = cli;

const healthy = sample('doctor-v1.json');
const smallBacklog = recorded(withHost({ somaxconn: 128 }));
const judge = (file, ...words) => report(['doctor', '--from', file, ...words]);
const day = (offset) => new Date(Date.now() + offset * 86400e3).toISOString().slice(0, 10);

/** The findings that break the gate. The exit code must agree. */
function broken(file, ...words) {
  const { gate, exit } = judge(file, ...words);
  assert.equal(exit, gate.passed ? 0 : 2);
  return gate.violations.map((violation) => violation.finding);
}

test('the samples of version 1 are valid and still read', () => {
  for (const name of ['policy', 'advisories'])
    cli.assertValid(name, require(sample(`${name}-v1.json`)));
  cli.assertValid('report', require(healthy));
  assert.throws(() => cli.assertValid('report', { ...require(healthy), findings: [{ id: 'x' }] }));
  const strictest = ['--require-zcrx', '--fail-on', 'warn', '--policy', sample('policy-v1.json')];
  assert.deepEqual(broken(healthy, ...strictest), []);
});

test('only a pass meets a requirement', () => {
  assert.deepEqual(broken(healthy, '--require', 'sqpoll, host.seccomp', '--require', 'ready'), []);
  for (const result of [
    { support: 'no', errno: 'EINVAL' },
    { support: 'not-tested', errno: 'EMFILE' },
    { support: 'not-tested', disabled: true },
    null,
  ]) {
    const file = recorded(withFeature('sqpoll', result));
    assert.deepEqual(broken(file, '--require', 'sqpoll', '--require', 'recv'), ['feature.sqpoll']);
  }
  assert.deepEqual(broken(healthy, '--require', 'zcrx.registration'), ['zcrx.registration']);
  assert.deepEqual(broken(healthy, '--require', 'zcrx.route'), ['zcrx.route']);
});

test('a requirement that the run does not check fails visibly in every format', () => {
  for (const id of ['host.certificate', 'zcrx.route', 'package.native-load']) {
    const words = ['doctor', '--from', healthy, '--require', id];
    assert.equal(finding(report(words), id).status, 'skipped');
    for (const [format, mark] of Object.entries({
      text: /this run does not check it/,
      markdown: /this run does not check it/,
      junit: /<failure /,
      github: /^::error /m,
    })) {
      assert.match(cli.run([...words, '--format', format]).stdout, mark, format);
    }
  }
});

test('a star leaves out what an ordinary run does not check', () => {
  assert.deepEqual(broken(healthy, '--require', 'host.*'), []);
  // The sample lacks the facts for the first two.
  assert.deepEqual(broken(healthy, '--require', 'zcrx.*', '--active=false'), [
    'zcrx.rss-context',
    'zcrx.arfs',
    'zcrx.registration',
  ]);
  assert.match(cli.run(['explain', 'zcrx.*']).stdout, /^zcrx\.route: /m);
});

test('--fail-on warn counts warnings and unknowns, but nothing optional', () => {
  assert.deepEqual(broken(smallBacklog, '--fail-on', 'warn'), ['host.somaxconn']);
  assert.deepEqual(broken(smallBacklog, '--fail-on', 'fail'), []);
  assert.deepEqual(broken(smallBacklog, '--fail-on', 'warn', '--fail-on', 'fail'), [
    'host.somaxconn',
  ]);
  const unreadable = recorded(withHost({ somaxconn: null }));
  assert.deepEqual(broken(unreadable, '--fail-on', 'warn'), ['host.somaxconn']);
  const ordinaryNic = recorded((saved) => (saved.zcrx.facts.nic.rings.headerSplit = false));
  assert.equal(finding(judge(ordinaryNic), 'zcrx.header-split').optional, true);
  assert.deepEqual(broken(ordinaryNic, '--fail-on', 'warn'), []);
  assert.deepEqual(broken(ordinaryNic, '--require-zcrx'), ['zcrx.ready']);
  const strict = save({ failOn: 'warn' });
  assert.deepEqual(broken(smallBacklog, '--policy', strict, '--fail-on', 'fail'), [
    'host.somaxconn',
  ]);
});

test('a waiver excuses a finding through its last day, but never meets a requirement', () => {
  const policy = (expires, rules) =>
    save({ ...rules, waivers: [{ finding: 'host.somaxconn', reason: 'a test rig', expires }] });
  for (const rules of [{ forbid: ['host.*'] }, { failOn: 'warn' }]) {
    const today = day(0);
    const waived = judge(smallBacklog, '--policy', policy(today, rules));
    if (waived.generatedAt.startsWith(today)) {
      assert.equal(waived.exit, 0);
      assert.equal(finding(waived, 'host.somaxconn').waiver, `a test rig (until ${today})`);
    }
    const lapsed = judge(smallBacklog, '--policy', policy(day(-1), rules));
    assert.equal(lapsed.exit, 2);
    assert.match(lapsed.gate.violations[0].message, /waiver expired on/);
  }
  const required = policy(day(9), { require: ['host.somaxconn'] });
  assert.deepEqual(broken(smallBacklog, '--policy', required), ['host.somaxconn']);
});

test("a saved host is judged by today's advisories, and not by its own verdict", () => {
  const today = judge(healthy, '--require-zcrx', '--advisories', sample('advisories-v1.json'));
  assert.deepEqual([today.exit, today.verdict], [2, 'zcrx-blocked']);
  assert.equal(finding(today, 'advisory.EXAMPLE-1').status, 'fail');
  assert.equal(today.advisoryData.compiled, '2026-12-01');
  assert.equal(today.observedAtUnix, require(healthy).observedAtUnix);
  assert.equal(judge(recorded(cli.refusing('EPERM')), '--require-ready').exit, 2);
});

test('ZCRX advisories block, unless the risk is accepted or they need what we never do', () => {
  const words = ['doctor', '--require-zcrx', '--from', recorded(withKernel('6.18.10'))];
  for (const [value, exit] of [...['1', 'true', 'YES'].map((on) => [on, 0]), ['0', 2], ['', 2]]) {
    const doctor = report(words, { env: { FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK: value } });
    assert.equal(doctor.exit, exit);
    assert.match(doctor.zcrx.kernelSecurityWarnings.join(), /CVE-2026-43121/);
  }
  const conditional = judge(recorded(withKernel('7.1.2')), '--require-zcrx');
  assert.equal(conditional.verdict, 'ready');
  for (const id of ['CVE-2026-99266', 'CVE-2026-74285']) {
    assert.equal(finding(conditional, `advisory.${id}`).status, 'warn');
  }
});

test('a default-path advisory warns, and names the feature whose absence quiets it', () => {
  const id = 'advisory.CVE-2026-99268';
  const doctor = judge(recorded(withKernel('7.3.1')));
  assert.equal(
    finding(doctor, id).fix,
    'update the kernel to 7.3.2, or set FERRINGS_DISABLE=defer-taskrun',
  );
  const off = withFeature('defer-taskrun', { support: 'not-tested', disabled: true });
  const avoided = recorded(withKernel('7.3.1'), off);
  assert.ok(!broken(avoided, '--fail-on', 'warn').includes(id));
  assert.deepEqual(broken(avoided, '--policy', save({ forbid: [id] })), [id]);
});

test('a policy reads the same however it was saved', () => {
  const host = recorded(withKernel('7.3.0'));
  const outcome = (file) => ({ ...judge(host, '--policy', file), generatedAt: null });
  const expected = outcome(sample('policy-v1.json'));
  assert.match(finding(expected, 'advisory.CVE-2026-99263').waiver, /Zürich/);
  const text = fs.readFileSync(sample('policy-v1.json'), 'utf8');
  const windows = `\ufeff${text.replaceAll('\n', '\r\n')}`;
  for (const bytes of [
    windows,
    Buffer.from(windows, 'utf16le'),
    Buffer.from(windows, 'utf16le').swap16(),
    Buffer.from(text, 'utf16le'),
    Buffer.from(Uint32Array.from(windows, (letter) => letter.codePointAt(0)).buffer),
    `// Our fleet 🚢\n${text.replace('"forbid"', '/* never */ "forbid"')}// The end`,
    Buffer.from(`\ufeff/* 🚢 */${text}`, 'utf16le'),
  ]) {
    assert.deepEqual(outcome(save(bytes)), expected);
  }
  const fromPowerShell = Buffer.from(`\ufeff${fs.readFileSync(healthy, 'utf8')}`, 'utf16le');
  assert.equal(judge(save(fromPowerShell)).verdict, 'ready');
  const withPoints = fs.readFileSync(healthy, 'utf8').replace(/(": \d+),/g, '$1.0,');
  assert.equal(judge(save(withPoints)).host.pageSize, 4096);
});

test('a broken policy gets its line and cause', () => {
  const waiver = (fields) => `{"waivers": [\n{"finding": "recv",\n${fields}}]}`;
  for (const [text, message] of [
    ['', /line 1: the file is empty/],
    ['{\n"require": ["recv"]\n"forbid": []}', /line 3: not valid JSON/],
    ['{\n"require": [\n"recv",\n"sendzc"]}', /line 4: require\[1\]: .*did you mean "send-zc"/],
    ['{\n\n"requires": []}', /line 3: .*did you mean "require"/],
    ['{\n"require": "recv"}', /line 2: require: expected a list, found string/],
    ['{"require": ["recv"],\n"require": []}', /line 2: "require" appears twice/],
    ...['require', 'forbid', 'failOn', 'waivers'].map((key) => [
      `{\n"${key}": null}`,
      /line 2: \w+: null is no value/,
    ]),
    ['{"forbid": ["nothing.*"]}', /unknown feature or finding/],
    ['{"schemaVersion": 2}', /reads versions up to 1/],
    ['{"require": ["recv",\n]}', /line 1: .*remove the comma/],
    ['```json\n{}\n```', /line 1: .*remove the Markdown fence/],
    ['{\n# Our fleet\n}', /line 2: .*a comment starts with \/\//],
    ['{"require": [\n“recv”]}', /line 2: .*straight double quotes/],
    ["{'require': []}", /line 1: .*straight double quotes/],
    ['{\n\u00a0"require": []}', /line 2: .*no-break space/],
    [{ require: Array(1001).fill('recv') }, /more than 1000 items/],
    ['[]', /line 1: expected an object/],
    ['{}\n\0{"require": []}', /line 2: not valid JSON: a NUL/],
    [waiver('"reason": "x"'), /line 2: waivers\[0\]: "expires" is missing/],
    [waiver('"reason": " ", "expires": "2030-01-01"'), /line 3: .*needs a reason/],
    [waiver('"reason": "x", "expires": "2030-02-30"'), /line 3: .*YYYY-MM-DD/],
    [waiver('"reason": "x", "expires": "01/02/2030"'), /line 3: .*YYYY-MM-DD/],
    [Buffer.from('{\n"description": "Zürich"}', 'latin1'), /line 2: this is not UTF-8/],
    [Buffer.from('\ufeff{\n"description": "\ud83d"}', 'utf16le'), /line 2: broken UTF-16/],
    [Buffer.from('\ufeff{\n}\n', 'utf16le').subarray(0, -1), /line 2: broken UTF-16/],
    ['['.repeat(1e6), /line 1: nested more than 64 levels deep/],
    [`{}${' '.repeat(16 << 20)}`, /larger than 16 MiB/],
  ]) {
    assertUsageError(['doctor', '--policy', save(text)], message);
  }
  assertUsageError(['doctor', '--policy', '/dev/zero'], /larger than 16 MiB/);
  assertUsageError(['doctor', '--policy', `${cli.scratch}/none`], /none: open: ENOENT/);
  assertUsageError(['doctor', '--require', 'sendZc'], /did you mean "send-zc"/);
});

test('a report that cannot be judged says why', () => {
  const file = recorded(withHost({ somaxconn: 'many' }));
  const line = fs.readFileSync(file, 'utf8').split('"many"')[0].split('\n').length;
  assertUsageError(
    ['doctor', '--from', file],
    new RegExp(`line ${line}: host.somaxconn: expected`),
  );
  const noFacts = recorded((saved) => delete saved.host);
  assertUsageError(['doctor', '--from', noFacts], /holds no facts/);
  const other = save(cli.run(['capabilities', '--json']).stdout);
  assertUsageError(['doctor', '--from', other], /mode: expected a report of `ferrings doctor/);
  assertUsageError(['doctor', '--from', sample('policy-v1.json')], /expected a report of/);
});
