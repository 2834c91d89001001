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
  assert.match(run(['caps', '-o', `${file}.d/x`]).stderr, /cannot write .*ENOENT/);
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
  assert.match(text, /and 44 more; no on web-17/);
  const twins = [awkward, recorded(withHost({ name: NAME }))];
  assert.equal(new Set(report(['compare', ...twins]).hosts.map(({ name }) => name)).size, 2);
  assert.ok(!run(['compare', ...twins]).stdout.includes('\x1b'));
  assert.doesNotMatch(run(['compare', ...twins, '--format', 'markdown']).stdout, /<i>/);
  cli.assertUsageError(['compare', fleet[0], save('{\n,', 'bad.json')], /bad\.json: line 2/);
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
