'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const cli = require('./support/cli');

const { execute, recorded, report, run, save, withFeature, withHost } = cli;

const NAME = 'a"b\\c<i>&|`*[x](y)%0A ##[error]é\n::error::x\x1b[31m';
const SHOWN = NAME.replace('\n', '\\x0a').replace('\x1b', '\\x1b');
const awkward = recorded(
  cli.refusing('EPERM', ['EPERM', 'EPERM', 'EPERM']),
  withHost({ name: NAME, seccompFilter: true, somaxconn: 128 }),
  ({ zcrx: { facts } }) => (facts.request.interface = facts.nic.name = NAME),
);
const render = (format, ...words) =>
  run(['doctor', '--from', awkward, '--format', format, ...words]).stdout;

test('JSON keeps names exactly', () => {
  const doctor = report(['doctor', '--from', awkward]);
  assert.deepEqual([doctor.host.name, doctor.zcrx.interfaceName], [NAME, NAME]);
});

test('text is aligned, free of control characters, and ends with the cause and its fix', () => {
  const text = render('text');
  assert.ok(!text.includes('\x1b') && text.includes('\\x1b[31m'));
  const rows = [...text.matchAll(/^(warn|fail) +(\S+) +/gm)];
  assert.deepEqual(
    rows.map((row) => row[1]),
    rows.map((row) => row[1]).sort((a, b) => b.localeCompare(a)),
  );
  assert.equal(rows.at(-1)[2], 'host.seccomp');
  assert.equal(new Set(rows.map((row) => row[0].length)).size, 1);
  assert.match(text, /systemd: [^\n]*SystemCallFilter=[^\n]*\n$/);
  assert.match(text, /as of \d{4}-\d\d-\d\d/);
  assert.match(render('text', '--verbose'), /^pass +host\.gvisor/m);
  assert.ok(run(['doctor', '--from', recorded()]).stdout.split('\n').length < 20);
});

test('colour is for terminals that want it', () => {
  const onTerminal = (env) =>
    execute(['script', '-qec', '"$BINARY" doctor', '/dev/null'], {
      env: { BINARY: cli.binary, TERM: 'xterm', ...env },
    }).stdout;
  assert.ok(onTerminal({}).includes('\x1b[32mready'));
  for (const env of [{ NO_COLOR: '1' }, { TERM: 'dumb' }]) {
    assert.match(onTerminal(env), /^ferrings \S+ ready/);
  }
});

test('JUnit parses, counts what it holds, and fails what breaks the gate', () => {
  const query = (xml, expression) => {
    const result = execute(['xmllint', '--xpath', expression, '-'], { input: xml });
    assert.equal(result.stderr, '');
    return result.stdout.trim();
  };
  const xml = render('junit');
  assert.equal(query(xml, 'string(//testsuite/@hostname)'), SHOWN);
  for (const [count, element] of [
    ['tests', 'testcase'],
    ['failures', 'failure'],
    ['skipped', 'skipped'],
  ]) {
    assert.equal(query(xml, `//testsuite/@${count} = count(//${element})`), 'true');
  }
  assert.match(query(xml, 'string(//testcase[@name="host.seccomp"]/failure)'), /Docker: docker/);
  const gated = render('junit', '--require', 'host.somaxconn');
  assert.equal(query(gated, 'count(//failure)'), '1');
  assert.equal(query(gated, 'string(//testcase[failure]/@name)'), 'host.somaxconn');
});

const promtool = path.join(cli.root, 'build', 'tools', 'promtool');
const withoutPromtool = !fs.existsSync(promtool) && 'ci/test has not fetched promtool';

test('promtool accepts the metrics', { skip: withoutPromtool }, () => {
  const check = (input) => execute([promtool, 'check', 'metrics'], { input });
  const live = run(['doctor', '--format', 'prometheus']).stdout;
  for (const metrics of [live, render('prometheus', '--require-ready')]) {
    const { status, stderr } = check(metrics);
    assert.deepEqual([status, stderr], [0, '']);
  }
  assert.notEqual(check(`x{host="${NAME}"} 1\n`).status, 0);
});

test('metrics leave out what was not tested, and keep names as text', () => {
  const metrics = render('prometheus', '--require-ready');
  assert.ok(metrics.includes(`host=${JSON.stringify(SHOWN)},`));
  assert.match(metrics, /^ferrings_ready 0$/m);
  assert.match(metrics, /^ferrings_gate_passed 0$/m);
  assert.deepEqual(metrics.match(/^ferrings_feature.*/gm), [
    'ferrings_feature_supported{feature="io-uring"} 0',
  ]);
});

test('a name cannot add a cell, a tag or a link to Markdown', () => {
  const markdown = render('markdown');
  assert.doesNotMatch(markdown, /<i>|\[x\]\(y\)/);
  const cells = (line) => line.replace(/\\./g, '').split('|').length - 2;
  const tables = markdown.split('\n\n').slice(1);
  assert.deepEqual(
    tables.map((table) => [...new Set(table.trim().split('\n').map(cells))]),
    [[2], [4]],
  );
});

test('a name cannot add a workflow command', () => {
  const output = render('github');
  for (const line of output.trim().split('\n')) {
    assert.match(line, /^::(notice|warning|error) title=[\w. -]+::/);
  }
  assert.ok(output.includes('%250A') && !output.includes('##['));
  assert.match(output, /^::error title=host\.seccomp::/m);
  assert.match(output, /^::warning title=host\.somaxconn::/m);
});

test('--output replaces a file whole, through a link, and keeps its mode', () => {
  const file = save('old', 'output/metrics.prom');
  const link = path.join(path.dirname(file), 'link');
  fs.symlinkSync('metrics.prom', link);
  fs.chmodSync(file, 0o640);
  const earlierReader = fs.openSync(file, 'r');
  const result = run(['doctor', '--from', awkward, '--require-ready', '--json', '-o', link]);
  assert.deepEqual([result.status, result.stdout], [2, '']);
  assert.match(result.stderr, /transport\.round-trip is required/);
  assert.equal(fs.readFileSync(earlierReader, 'utf8'), 'old');
  assert.equal(JSON.parse(fs.readFileSync(file, 'utf8')).mode, 'doctor');
  assert.equal(fs.statSync(file).mode & 0o777, 0o640);
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['link', 'metrics.prom']);
});

test('a write that fails is an error, and leaves the old file alone', () => {
  const file = save('old', 'full/report.json');
  const result = run(['doctor', '--json', '-o', file], { under: ['prlimit', '--fsize=100'] });
  assert.equal(result.status, 1);
  assert.match(result.stderr, /cannot write .*EFBIG/);
  assert.equal(fs.readFileSync(file, 'utf8'), 'old');
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['report.json']);
  assert.match(run(['caps', '-o', `${file}/x`]).stderr, /cannot write .*(ENOTDIR|EEXIST)/);
  assert.equal(
    run(['caps'], { stdio: ['ignore', fs.openSync('/dev/full', 'w'), 'pipe'] }).status,
    1,
  );
});

const noBundles = withFeature('recv-bundle', { support: 'no', errno: 'EINVAL' });

test('compare shows the matrix and what differs', () => {
  const files = [
    recorded(withHost({ name: 'web-1' })),
    recorded(withHost({ name: 'web-2' }), noBundles, (saved) => {
      saved.findings.find(({ id }) => id === 'host.memlock').status = 'warn';
    }),
  ];
  const comparison = report(['compare', ...files]);
  assert.deepEqual(comparison.features['recv-bundle'], ['yes', 'no']);
  assert.deepEqual(
    comparison.differences.map(({ name }) => name),
    ['recv-bundle', 'host.memlock'],
  );
  const text = run(['compare', ...files]).stdout;
  assert.match(text, /^ {2}feature +web-1 +web-2$/m);
  assert.match(text, /^\* recv-bundle +yes +no$/m);
  assert.match(text, /^recv-bundle +yes on web-1; no on web-2$/m);
  assert.match(run(['compare', files[0], files[0]]).stdout, /Nothing differs/);
});

test('compare groups a fleet, tells equal names apart, and names a bad file', () => {
  const fleet = Array.from({ length: 50 }, (_, index) =>
    recorded(withHost({ name: `web-${index}` }), ...(index === 17 ? [noBundles] : [])),
  );
  const text = run(['compare', ...fleet]).stdout;
  assert.match(text, /^ {2}feature +web-0 \+48 +web-17$/m);
  assert.match(text, /^recv-bundle +no on web-17; yes on the other 49$/m);
  const twins = [awkward, recorded(withHost({ name: NAME }))];
  assert.equal(new Set(report(['compare', ...twins]).hosts.map(({ name }) => name)).size, 2);
  assert.ok(!run(['compare', ...twins]).stdout.includes('\x1b'));
  assert.doesNotMatch(run(['compare', ...twins, '--format', 'markdown']).stdout, /<i>/);
  cli.assertUsageError(['compare', fleet[0], save('{\n,', 'bad.json')], /bad\.json: line 2/);
});

test('compare tells of gates that differ', () => {
  const host = recorded(withHost({ name: 'web-1' }), noBundles);
  const gated = (name) => save(run(['doctor', '--from', host, '--json', '--require', name]).stdout);
  const text = run(['compare', gated('recv'), gated('recv-bundle')]).stdout;
  assert.doesNotMatch(text, /Nothing differs/);
  assert.match(text, /^gate .*feature\.recv-bundle/ms);
});

test('compare of many hosts gives the cause first, in 100 columns', () => {
  const names = Object.keys(require(cli.sample('doctor-v1.json')).capabilities.features).slice(4);
  const fleet = Array.from({ length: 60 }, (_, index) => {
    const changes = [
      withHost({ name: `a-rather-long-name-${index}.eu-central-1.compute.internal` }),
      index % 6 === 0
        ? cli.refusing('EPERM')
        : withFeature(names[index % names.length], { support: 'no', errno: 'EINVAL' }),
    ];
    return save(run(['doctor', '--json', '--from', recorded(...changes)]).stdout);
  });
  const lines = run(['compare', ...fleet]).stdout.split('\n');
  assert.deepEqual(
    lines.filter((line) => line.length > 100),
    [],
  );
  const firstWith = (pattern) => lines.findIndex((line) => pattern.test(line));
  assert.match(lines[1], /^verdict +transport-blocked/);
  assert.ok(firstWith(/^io-uring/) < firstWith(/not-tested/));
  assert.doesNotMatch(lines.join(' '), /and \d+ more/);
});

test('one run writes several formats, into folders that it makes', () => {
  const [sarif, labels] = ['new/a/scan.sarif', 'new/b/labels'].map(
    (end) => `${cli.scratch}/${end}`,
  );
  const words = [
    '--require',
    'recv-bundle',
    '--write',
    `sarif=${sarif}`,
    '--write',
    `nfd=${labels}`,
  ];
  const doctor = report(['doctor', '--from', recorded(noBundles), ...words]);
  assert.equal(doctor.exit, 2);

  const [{ tool, results }] = JSON.parse(fs.readFileSync(sarif, 'utf8')).runs;
  const errors = results.filter(({ level }) => level === 'error');
  assert.deepEqual(
    errors.map(({ ruleId }) => ruleId),
    ['feature.recv-bundle'],
  );
  // GitHub refuses a result without a place.
  assert.ok(errors[0].locations[0].physicalLocation.artifactLocation.uri);
  assert.ok(tool.driver.rules.some(({ id }) => id === 'feature.recv-bundle'));

  const lines = fs.readFileSync(labels, 'utf8').trim().split('\n');
  assert.match(lines.shift(), /^# \+expiry-time=\d{4}-\d\d-\d\dT[\d:]{8}Z$/);
  for (const line of lines) assert.match(line, /^[a-z][\w.-]{0,61}\w=(\w([\w.-]{0,61}\w)?)?$/);
  assert.ok(lines.includes('ferrings-ready=true'));

  cli.assertUsageError(['doctor', '--write', 'sarif'], /FORMAT=FILE/);
  cli.assertUsageError(['doctor', '--write', 'sarf=x'], /did you mean "sarif"/);
  cli.assertUsageError(['doctor', '--write', 'nfd=x', '--write', 'json=x'], /named twice/);
});

test('seccomp-profile adds the three calls and nothing else', () => {
  const calls = ['io_uring_setup', 'io_uring_enter', 'io_uring_register'];
  const allow = { names: calls, action: 'SCMP_ACT_ALLOW' };
  const convert = (profile) => JSON.parse(run(['seccomp-profile', save(profile)]).stdout);
  const base = {
    defaultAction: 'SCMP_ACT_ERRNO',
    architectures: ['SCMP_ARCH_X86_64'],
    syscalls: [
      { names: ['read'], action: 'SCMP_ACT_ALLOW', args: [], includes: {} },
      {
        names: ['io_uring_setup'],
        action: 'SCMP_ACT_ALLOW',
        includes: { caps: ['CAP_SYS_ADMIN'] },
      },
    ],
  };
  assert.deepEqual(convert(base), { ...base, syscalls: [...base.syscalls, allow] });
  assert.deepEqual(convert(convert(base)), convert(base));

  const refusals = [
    { names: ['bpf', ...calls], action: 'SCMP_ACT_ERRNO' },
    { name: 'io_uring_enter', action: 'SCMP_ACT_KILL' },
  ];
  assert.deepEqual(convert({ defaultAction: 'SCMP_ACT_ALLOW', syscalls: refusals }).syscalls, [
    { names: ['bpf'], action: 'SCMP_ACT_ERRNO' },
  ]);
  const mask = '{"defaultAction": "SCMP_ACT_ERRNO", "mask": 18446744073709551615}';
  assert.match(run(['seccomp-profile', save(mask)]).stdout, /18446744073709551615/);
  cli.assertUsageError(['seccomp-profile', save({ kind: 'Pod' })], /"defaultAction" is missing/);
});
