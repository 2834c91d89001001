'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { assertUsageError, binary, execute, report, root, run, scratch } = require('./support/cli');
const { commandNames } = require('./support/surface');

const { version } = require('../../package.json');

test('the version is the name, a space and the number', () => {
  for (const word of ['version', '--version', '-v']) {
    assert.equal(run([word]).stdout, `ferrings ${version}\n`);
  }
  assertUsageError(['version', '--json'], /unknown option "--json"/);
});

test('no command means capabilities, and aliases work', () => {
  assert.equal(report([]).mode, 'capabilities');
  assert.equal(report(['caps']).mode, 'capabilities');
  assert.equal(report(['zcrx', '-i', 'lo']).mode, 'zcrx-probe');
  assert.match(run([]).stdout, /^buffer-ring +yes$/m);
});

test('a value follows a space or an equals sign', () => {
  for (const words of [['-i', 'lo'], ['-i=lo'], ['--interface=lo'], ['--interface-name', 'lo']]) {
    assert.equal(report(['doctor', ...words]).zcrx.interfaceName, 'lo');
  }
  const { zcrx } = report(['doctor', '-i=lo', '--rx-queue=010', '--rx-buffer-size', '4294967295']);
  assert.deepEqual([zcrx.rxQueue, zcrx.rxBufferSize], [10, 4294967295]);
  assert.equal(report(['zcrx', '-i', '[a,b]=c']).probe.interfaceName, '[a,b]=c');
});

test('switches take true, false, 1 and 0, and --compact is one line of JSON', () => {
  for (const on of ['--json=true', '--json=1']) assert.match(run(['caps', on]).stdout, /^\{\n/);
  for (const off of ['--json=false', '--json=0']) assert.match(run([off]).stdout, /^ferrings /);
  assert.match(run(['doctor', '--compact']).stdout, /^\{"[^\n]*\}\n$/);
});

test('anything else is a usage error that names the cause', () => {
  for (const [words, message] of [
    [['docter'], /unknown command "docter"; did you mean "doctor"/],
    [['doctor', '--require-redy'], /did you mean "--require-ready"/],
    [['doctor', 'extra'], /unexpected argument "extra"/],
    [['doctor', '--all'], /unknown option/],
    [['zcrx-probe', '--require-zcrx'], /unknown option/],
    [['doctor', '--interface'], /--interface needs a value/],
    [['doctor', '--interface=', 'lo'], /--interface needs a value|unexpected/],
    [['doctor', '--interface', ' '], /--interface needs a value/],
    [['doctor', '--interface', '--json'], /--interface needs a value/],
    [['doctor', '--json=yes'], /takes true, false, 1 or 0/],
    [['doctor', '--json='], /takes true, false, 1 or 0/],
    [['doctor', '--rx-queue', '-1'], /--rx-queue needs a value/],
    ...['0x1', '1e3', '1.0', '+1', ' 1', '4294967296'].map((number) => [
      ['doctor', '--rx-queue', number],
      /whole number from 0 to 4294967295/,
    ]),
    [['doctor', '--format', 'jnuit'], /did you mean "junit"/],
    [['doctor', '--json', '--format', 'text'], /cannot go with/],
    [['doctor', '--policy', 'a', '--policy', 'b'], /only once/],
    [['doctor', '--require', 'recv,'], /--require needs a value/],
    [['doctor', '--require='], /--require needs a value/],
    [['doctor', '--from', 'a', '--active'], /cannot go with --from/],
    [['zcrx-probe', '--all', '-i', 'lo'], /exclude each other/],
    [['compare'], /needs REPORT.json/],
    [['explain', 'seccomp'], /did you mean "host.seccomp"/],
  ]) {
    assertUsageError(words, message);
  }
  assertUsageError(['doctor'], /FERRINGS_DISABLE: .*did you mean "send-zc"/, {
    env: { FERRINGS_DISABLE: 'sendzc' },
  });
});

test('every command has help, a place in the manual, and completes its options', () => {
  const manual = execute(['man', '--warnings', '-l', '-'], {
    input: run(['manual']).stdout,
    env: { MANWIDTH: '200', LC_ALL: 'C' },
  });
  assert.equal(manual.stderr, '');
  assert.ok(commandNames().length > 10);
  for (const name of commandNames().filter((other) => other !== 'help')) {
    const words = name.split(' ');
    const help = run([...words, '--help']).stdout;
    assert.equal(run(['help', ...words]).stdout, help);
    assert.ok(manual.stdout.includes(help.split('\n')[0].replace('Usage: ', '')), name);
    const completed = run(['completion', 'words', '--', ...words, '--']).stdout.split('\n');
    for (const [, option] of help.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm)) {
      assert.ok(completed.includes(option) && manual.stdout.includes(option), option);
    }
  }
});

test('bash completes commands, options and values', () => {
  const script = `source <("$1" completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
    _ferrings; echo "\${COMPREPLY[*]}"`;
  const complete = (...words) => execute(['bash', '-c', script, '-', binary, ...words]).stdout;
  assert.equal(complete('doc'), 'doctor\n');
  assert.equal(complete('advisories', 'i'), 'import\n');
  assert.equal(complete('doctor', '--fail'), '--fail-on\n');
  assert.equal(complete('doctor', '--format', 'j'), 'json junit\n');
  assert.equal(complete('doctor', '--format', '=', 'ma'), 'markdown\n');
  assert.equal(complete('doctor', '--fail-on', '='), 'fail warn\n');
  assert.equal(complete('doctor', '--require', 'recv,sq'), 'recv,sqpoll\n');
  assert.equal(complete('doctor', '-i', 'lo'), 'lo\n');
  assert.equal(complete('explain', 'host.sec'), 'host.seccomp\n');
});

test('installing puts the binary, the manual page and the completions in place', () => {
  const prefix = path.join(scratch, 'prefix');
  const build = path.join(root, 'build');
  const install = execute(['cmake', '--install', build, '--component', 'cli', '--prefix', prefix]);
  assert.equal(install.status, 0, install.stderr);
  for (const file of [
    'share/man/man1/ferrings.1',
    'share/bash-completion/completions/ferrings',
    'share/zsh/site-functions/_ferrings',
    'share/fish/vendor_completions.d/ferrings.fish',
    'share/ferrings/schemas/report.schema.json',
  ]) {
    assert.match(fs.readFileSync(path.join(prefix, file), 'utf8'), /ferrings/);
  }
  assert.equal(execute([`${prefix}/bin/ferrings`, 'doctor', '--require-ready']).status, 0);
});

test('every finding of a report can be explained', () => {
  const explained = run(['explain', '*']).stdout;
  for (const { id } of report(['doctor']).findings) assert.ok(explained.includes(`${id}: `), id);
  assert.match(run(['explain', 'host.memlock']).stdout, /Docker: .*\nKubernetes: .*\nsystemd: /);
  assert.match(run(['explain', 'CVE-2026-43121']).stdout, /6\.15\.0 before 6\.18\.16/);
});
