'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { gzipSync } = require('node:zlib');

const { launchChromium, withoutChromium } = require('./support/browser');
const cli = require('./support/cli');
const { KERNELS, aged, folderOf, hostReport, ofVendor } = require('./support/fleet');

const { report, run, save, withHost } = cli;

const MARKUP = '</td><script>window.ran=1</script><b id=x>"\'&|*a*\\';
const vendors = Object.keys(KERNELS);
const named = (...numbers) => numbers.map((number) => `web-${number}`);
const smallBacklog = withHost({ somaxconn: 128 });

const mixed = folderOf(
  'mixed',
  Array.from({ length: 500 }, (_, index) =>
    hostReport(
      `web-${index}`,
      ofVendor(vendors[index % vendors.length]),
      ...(index < 10 ? [smallBacklog] : []),
      ...(index % 100 === 17 ? [withHost({ ioUringDisabled: 2 }), cli.refusing('EPERM')] : []),
      ...(index === 42 ? [aged(30)] : []),
    ),
  ),
);
const policy = save({
  require: ['ready', 'buffer-ring'],
  forbid: ['host.somaxconn'],
  waivers: [{ finding: 'host.somaxconn', vendor: 'redhat', reason: 'why', expires: '2999-01-01' }],
});
const hostsByCause = ({ causes }) =>
  Object.fromEntries(causes.map(({ finding, hosts }) => [finding, hosts]));

test('500 hosts of five vendors are judged by one policy, and grouped by cause', () => {
  const fleet = report(['fleet', mixed, '--policy', policy]);
  assert.deepEqual([fleet.exit, fleet.headline], [2, '14 of 500 hosts fail']);
  assert.deepEqual(hostsByCause(fleet), {
    'host.somaxconn': named(0, 2, 3, 4, 5, 7, 8, 9),
    'host.sysctl': named(17, 117, 217, 317, 417),
    'report.age': named(42),
  });
  const text = run(['fleet', mixed, '--policy', policy]).stdout;
  assert.match(text, /^14 of 500 hosts fail\n\n8 hosts: web-0, web-2, /);
  assert.match(text, /fix: sysctl -w net\.core\.somaxconn=4096/);
  assert.ok(text.split('\n').every((line) => line.length <= 100 || /^ +\w+: /.test(line)));
});

test('a host fails in a fleet exactly when the doctor fails it, under every gate', () => {
  const files = [
    hostReport('fine'),
    hostReport('backlog', smallBacklog),
    hostReport('denied', cli.refusing('EPERM')),
    hostReport('vendor', ofVendor('debian')),
    hostReport('old-kernel', cli.withKernel('6.18.10')),
  ].map((saved) => save(saved));
  for (const gate of [
    ['--require-ready'],
    ['--require-zcrx'],
    ['--require', 'host.somaxconn,send-zc'],
    ['--fail-on', 'warn'],
    ['--policy', save({ forbid: ['advisory.*'] })],
    ['--require-zcrx', '--advisories', cli.sample('advisories-v1.json')],
  ]) {
    const alone = files.map((file) => run(['doctor', '--from', file, ...gate]).status === 0);
    const { hosts } = report(['fleet', ...files, ...gate]);
    assert.deepEqual(
      hosts.map(({ passed }) => passed),
      alone,
    );
  }
  assert.equal(report(['fleet', files[0], files[1]]).exit, 0);
  assert.equal(report(['fleet', files[0], files[2]]).exit, 2);
});

test('reports read the same from lines, from a stream, and however they were saved', () => {
  const hosts = [hostReport('zürich'), hostReport('web-2', smallBacklog), hostReport('web-3')];
  const lines = hosts.map((saved) => `${JSON.stringify(saved)}\n`).join('');
  const indented = hosts.map((saved) => `${JSON.stringify(saved, null, 2)}\n`);
  const outcome = (words, options) =>
    report(['fleet', ...words, '--policy', policy], options).hosts.map(
      ({ name, passed }) => `${name} ${passed}`,
    );
  const expected = ['zürich true', 'web-2 false', 'web-3 true'];
  const windows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
  for (const input of [
    lines,
    lines.trimEnd(),
    lines.replaceAll('\n', '\n\n'),
    windows(lines),
    Buffer.from(windows(lines), 'utf16le'),
    JSON.stringify(hosts),
    windows(JSON.stringify(hosts, null, 2)),
    indented.join(''),
    indented.map(windows).join(''),
  ]) {
    assert.deepEqual(outcome([save(input, 'all.jsonl')]), expected);
    assert.deepEqual(outcome(['-'], { input }), expected);
  }
  indented.forEach((text, index) =>
    save(Buffer.from(windows(text), 'utf16le'), `deep/${index}/r.json`),
  );
  save('not a report', 'deep/README.md');
  save('\0\x05\x16\x07', 'deep/._r.json');
  assert.deepEqual(outcome([`${cli.scratch}/deep`]), expected);
});

test('what cannot be read is a failing host, and the rest is still judged', () => {
  const line = (name) => JSON.stringify(hostReport(name));
  const folder = folderOf('spoilt', [hostReport('web-0'), '', line('cut').slice(0, 900), { a: 1 }]);
  save([line('web-1'), line('cut').slice(0, 900), line('web-2')].join('\n'), 'spoilt/4.jsonl');
  fs.symlinkSync('gone', `${folder}/5.json`);
  fs.mkdirSync(`${cli.scratch}/empty`);
  const fleet = report(['fleet', folder, `${cli.scratch}/empty`, `${cli.scratch}/none.json`]);
  assert.equal(fleet.headline, '7 of 10 hosts fail');
  assert.deepEqual(
    hostsByCause(fleet)['report.readable'].map((name) => name.replace(/.*\//, '')),
    ['1.json', '2.json', '3.json', '4.jsonl:2', '5.json', 'empty', 'none.json'],
  );
  const cut = (text) => report(['fleet', '-'], { input: text }).headline;
  const awkwardName = line('a "], {\\');
  assert.equal(cut(`[${awkwardName},${line('b')}]`), '0 of 2 hosts fail');
  for (const end of ['', ',', ',{"a'])
    assert.equal(cut(`[${awkwardName}${end}`), '1 of 2 hosts fails');
  for (const nothing of ['', '[]']) assert.equal(cut(nothing), '1 of 1 host fails');
});

test('a broken report that is a whole file is one host, with its line', () => {
  const text = JSON.stringify(hostReport('web'), null, 2).replace(/,\n/, '\n');
  for (const saved of [text, Buffer.from(`\ufeff${text}`, 'utf16le')]) {
    const file = save(saved);
    const fleet = report(['fleet', file]);
    assert.deepEqual(hostsByCause(fleet), { 'report.readable': [file] });
    assert.match(JSON.stringify(fleet.causes), /line 3: not valid JSON/);
  }
});

test('no host in a folder is passed over', () => {
  const denied = (name) => hostReport(name, cli.refusing('EPERM'));
  const folder = folderOf('racks', [hostReport('fine')]);
  fs.symlinkSync(folderOf('elsewhere', [denied('linked')]), `${folder}/rack-2`);
  fs.symlinkSync('.', `${folder}/loop`);
  fs.mkdirSync(`${folder}/unreachable`);
  save(denied('capitals'), 'racks/A.JSON');
  save(gzipSync(JSON.stringify(denied('packed'))), 'racks/packed.json.gz');
  const { hosts } = report(['fleet', folder]);
  assert.deepEqual(
    hosts.map(({ name, passed }) => `${name.replace(/.*\//, '')} ${passed}`),
    ['fine true', 'capitals false', 'packed.json.gz false', 'linked false', 'unreachable false'],
  );
});

test('a gate that lets a blocked transport through says so', () => {
  const words = [save(hostReport('web', cli.refusing('EPERM'))), '--require', 'host.somaxconn'];
  for (const command of [['fleet'], ['doctor', '--from']]) {
    const { status, stdout } = run([...command, ...words]);
    assert.equal(status, 0);
    assert.match(stdout, /^Note +the transport is blocked/m);
  }
});

test('10,000 reports in a stream are judged within 100 MiB', () => {
  const script = 'yes "$(cat "$1")" | head -n 10000 | prlimit --as=104857600 "$0" fleet -';
  const one = save(JSON.stringify(hostReport('web')));
  const { status, stdout, stderr } = cli.execute(['sh', '-c', script, cli.binary, one]);
  assert.equal(status, 0, stderr);
  assert.match(stdout, /^0 of 10000 hosts fail/);
});

const awkward = folderOf('awkward', [hostReport(MARKUP, smallBacklog), hostReport('web-1')]);
const rendered = (format) => run(['fleet', awkward, '--policy', policy, '--format', format]);

test('every format names the failing host, as text', () => {
  for (const [format, mark] of Object.entries({
    markdown: /^## 1 of 2 hosts fails\n.*&lt;\/td&gt;&lt;script&gt;/s,
    junit: /name="&#60;\/td&#62;[^"]*" time="0"><failure /,
    prometheus: /^ferrings_fleet_host_passed\{host="<\/td>.*\\"'&\|\*a\*\\\\",kernel="7.3.8"\} 0$/m,
    github: /^::error title=host\.somaxconn::1 host: <\/td>/m,
    nfd: /^ferrings-fleet-failing-hosts=1$/m,
  })) {
    const { status, stdout } = rendered(format);
    assert.equal(status, 2);
    assert.match(stdout, mark);
  }
  const [{ results }] = JSON.parse(rendered('sarif').stdout).runs;
  assert.equal(results.length, 1);
  assert.ok(results[0].message.text.includes('window.ran=1'));
});

test('the page shows causes and hosts, and loads nothing', { skip: withoutChromium }, async (t) => {
  const file = `${cli.scratch}/fleet.html`;
  run(['fleet', mixed, awkward, '--policy', policy, '--write', `html=${file}`]);
  const browser = await launchChromium();
  t.after(() => browser.close());
  // Without the page's policy, so that the escaping alone is tested.
  const page = await browser.newPage({ bypassCSP: true, offline: true });
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(file).href);

  assert.equal(await page.innerText('h1'), '15 of 502 hosts fail');
  const first = await page.locator('section:has(h2:text-is("9 hosts"))').innerText();
  assert.ok(first.includes(MARKUP) && first.includes('sysctl -w net.core.somaxconn=4096'), first);
  assert.equal(await page.locator('script, #x').count(), 0);
  assert.equal(requests.length, 1);

  const passing = page.getByRole('cell', { name: 'web-499', exact: true });
  assert.equal(await passing.isVisible(), false);
  await page.getByText('Passing: 487 hosts').click();
  assert.equal(await passing.isVisible(), true);
  await page.setViewportSize({ width: 390, height: 800 });
  assert.ok(await page.evaluate('document.documentElement.scrollWidth <= 390'));
});
