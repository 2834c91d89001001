'use strict';
// `advisories import` with each vendor's format. The samples are invented, in the vendors' layouts.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const zlib = require('node:zlib');

const cli = require('./support/cli');

const { assertUsageError, report, run, save } = cli;
const ID = 'CVE-2025-21836';
const samples = path.join(cli.root, 'doctor', 'feeds', 'test', 'samples');
const sample = (name) => path.join(samples, name);
const sampleText = (name) => fs.readFileSync(sample(name), 'utf8');

function imported(words, options) {
  const result = run(['advisories', 'import', ...words], options);
  assert.equal(result.status, 0, result.stderr);
  const file = JSON.parse(result.stdout);
  cli.assertValid('advisories', file);
  return file;
}

/** Each row is a kernel's names and the finding's status, with whose word it must cite. */
function assertVerdicts(file, id, rows) {
  const saved = save(file);
  for (const [names, status, word] of rows) {
    const host = cli.recorded(cli.withKernel(...[names].flat()));
    const { findings } = report(['doctor', '--from', host, '--advisories', saved]);
    const found = findings.find((one) => one.id === `advisory.${id}`);
    assert.equal(found?.status ?? 'no data', status, `${names}: ${found?.evidence}`);
    if (word) assert.match(`${found.evidence} ${found.fix}`, word, String(names));
  }
}

test("Ubuntu's OSV is matched by branch, flavour and backport", () => {
  const signed = (abi, upload, flavour) => [
    `6.8.0-${abi}-${flavour}`,
    `#${upload}-Ubuntu SMP`,
    `Ubuntu 6.8.0-${abi}.${upload}-${flavour} 6.8.12`,
  ];
  assertVerdicts(imported([sample('ubuntu-osv.json')]), ID, [
    [signed(99, 99, 'generic'), 'warn', /Ubuntu's UBUNTU-CVE.*Ubuntu's kernel 6\.8\.0-100\.100 or/],
    [signed(100, 100, 'generic'), 'pass', /by Ubuntu's UBUNTU-CVE-2025-21836/],
    [signed(100, 100, 'generic-64k'), 'pass'],
    ['6.8.0-100-generic', 'pass'],
    [signed(100, '100~22.04.1', 'generic'), 'warn', /101~22\.04\.1/],
    [signed(101, '101~22.04.1', 'generic'), 'pass'],
    [signed(1029, 31, 'aws'), 'warn'],
    [signed(1030, 32, 'aws'), 'pass'],
    [signed(1040, 40, 'gke'), 'no data'],
    ['6.11.0-200-generic', 'no data'],
  ]);
});

test("Red Hat's VEX is matched by stream and flavour", () => {
  assertVerdicts(imported([sample('redhat-vex.json')]), ID, [
    ['5.14.0-427.99.1.el9_4.x86_64', 'warn', /Red Hat's kernel 5\.14\.0-427\.100\.1\.el9_4 or/],
    ['5.14.0-427.100.1.el9_4.aarch64+64k', 'pass', /by Red Hat's VEX/],
    // Its number is above the fix of 9.4, which it never got.
    ['5.14.0-503.40.1.el9_5.x86_64', 'warn', /611\.35\.1/],
    ['5.14.0-611.35.1.el9_7.x86_64', 'pass'],
    ['5.14.0-687.1.1.el9_8.x86_64', 'pass'],
    ['5.14.0-750.1.1.el9_9.x86_64', 'unknown', /under investigation/],
    ['5.14.0-620.el9.x86_64', 'unknown'],
    ['5.14.0-284.160.1.rt14.445.el9_2.x86_64', 'warn', /rt14\.446/],
    ['5.14.0-284.161.1.rt14.446.el9_2.x86_64', 'pass'],
    ['4.18.0-553.1.1.el8_10.x86_64', 'pass', /not affected/],
    ['6.12.0-55.9.1.el10_0.x86_64', 'warn', /without a fix/],
    ['6.12.0-124.1.1.el10_1.x86_64+rt', 'pass'],
    ['6.12.0-124.1.1.el10_1.x86_64', 'no data'],
    ['5.14.0-700.1.el9uek.x86_64', 'no data'],
  ]);
});

test('a later minor release inherits a fix of the main stream, and not of extended support', () => {
  assertVerdicts(imported([sample('redhat-advisory.json')]), 'CVE-2026-43121', [
    ['5.14.0-427.49.1.el9_4.x86_64', 'warn'],
    ['5.14.0-427.50.1.el9_4.x86_64', 'pass', /RHSA-2000:1/],
    ['5.14.0-503.1.1.el9_5.x86_64', 'no data'],
    ['6.12.0-124.1.1.el10_1.x86_64', 'pass'],
  ]);
});

test("SUSE's CSAF is matched by code stream and flavour", () => {
  const file = imported([sample('suse-vex.json'), sample('suse-advisory.json')]);
  assertVerdicts(file, ID, [
    ['6.4.0-150600.23.5-default', 'warn', /SUSE's kernel 6\.4\.0-150600\.23\.47\.2 or/],
    ['6.4.0-150600.23.47-default', 'pass', /by SUSE's VEX/],
    ['6.4.0-150600.8.34-azure', 'pass'],
    ['6.4.0-150700.51-default', 'no data'],
    ['6.4.0-27-default', 'warn'],
    ['6.4.0-28-default', 'pass'],
    ['5.14.21-150500.55.1-default', 'warn'],
    ['5.14.21-150400.24.1-default', 'pass'],
  ]);
  assertVerdicts(file, 'CVE-2026-43121', [
    ['6.12.0-160000.8-default', 'warn'],
    ['6.12.0-160000.9-default', 'pass', /SUSE-SU-2000:1-1/],
  ]);
});

const bookworm = (version) => ['6.1.0-30-amd64', `#1 SMP Debian ${version} (2026-01-01)`];
const debian = (version) => [`${version.split('-')[0]}+bpo-amd64`, `#1 SMP Debian ${version} (x)`];

test("Debian's tracker is matched by the package in uname -v", () => {
  const file = imported([sample('debian-tracker.json')]);
  assertVerdicts(file, ID, [
    [bookworm('6.1.133-1'), 'warn', /Debian's kernel 6\.1\.133-2 or/],
    [bookworm('6.1.133-2'), 'pass', /by Debian's security tracker/],
    ['6.1.0-30-amd64', 'unknown'],
    [debian('6.13.2-1~bpo12+1'), 'pass', /Debian's/],
    [debian('6.12.10-1'), 'warn', /without a fix/],
    // "Open" was true of an older package.
    [debian('6.12.16-1'), 'pass', /upstream's record/],
  ]);
  assertVerdicts(file, 'CVE-2026-43366', [[bookworm('6.1.1-1'), 'pass', /not affected/]]);
});

test("Debian's lists are read an entry at a time", () => {
  const file = imported([sample('debian-cve.json'), sample('debian-dsa.json')]);
  assertVerdicts(file, ID, [
    [debian('6.12.11-1'), 'warn'],
    [debian('6.12.12-1'), 'pass'],
    [bookworm('6.1.1-1'), 'pass'],
  ]);
  assertVerdicts(file, 'CVE-2026-43366', [
    [bookworm('6.1.149-1'), 'warn'],
    [bookworm('6.1.150-1'), 'pass', /DSA-1-1/],
  ]);
});

test("Amazon's updateinfo is matched by release and branch", () => {
  assertVerdicts(imported([sample('updateinfo.xml')]), ID, [
    ['6.1.130-139.99.amzn2023.x86_64', 'warn', /Amazon's kernel 6\.1\.130-139\.222\.amzn2023/],
    ['6.1.130-139.222.amzn2023.x86_64', 'pass', /Amazon's ALAS2023-2000-1/],
    ['6.12.9-1.1.amzn2023.aarch64', 'warn'],
    ['6.12.10-20.50.amzn2023.aarch64', 'pass', /ALAS2023-2000-2/],
    ['6.1.140-1.1.amzn2.x86_64', 'no data'],
  ]);
});

test('archives and compressed files give what their contents give', () => {
  const { vendors } = imported([samples]);
  assert.equal(new Set(vendors[ID].map(({ vendor }) => vendor)).size, 5);
  const names = fs.readdirSync(samples).sort();
  for (const [ending, ...command] of [
    ...['tar', 'tar.gz', 'tar.xz', 'tar.bz2', 'tar.zst'].map((kind) => [kind, 'tar', '-caf']),
    ['zip', 'zip', '-q'],
  ]) {
    const archive = path.join(cli.scratch, `all.${ending}`);
    assert.equal(cli.execute([...command, archive, ...names], { cwd: samples }).status, 0, ending);
    assert.deepEqual(imported([archive]).vendors, vendors, ending);
    const bytes = fs.readFileSync(archive);
    const cut = save(bytes.subarray(0, bytes.length / 2 - 100), `cut.${ending}`);
    assertUsageError(['advisories', 'import', cut], /cut\./);
  }
  for (const name of names) save(zlib.gzipSync(sampleText(name)), `gzipped/${name}.gz`);
  save('{', 'gzipped/.git/broken.json');
  save([], 'gzipped/index.json');
  assert.deepEqual(imported([path.join(cli.scratch, 'gzipped')]).vendors, vendors);
});

test("a tracker of Debian's real size is read in a fraction of its size", () => {
  const tracker = JSON.parse(sampleText('debian-tracker.json'));
  const filler = { ...tracker.linux[ID], description: 'x'.repeat(4000) };
  for (let number = 0; number < 20_000; number++) tracker.linux[`CVE-1999-${number}`] = filler;
  const file = save(JSON.stringify(tracker), 'large/json');
  assert.ok(fs.statSync(file).size > 80e6);
  const under = ['prlimit', `--data=${32 << 20}`];
  assert.deepEqual(
    imported([path.dirname(file)], { under }).vendors,
    imported([sample('debian-tracker.json')]).vendors,
  );
});

test("a new import replaces the vendor's earlier word, and keeps the user's and others'", () => {
  const first = imported([sample('redhat-vex.json'), sample('ubuntu-osv.json')]);
  const own = { vendor: 'redhat', release: '9.4', status: 'not-affected' };
  first.vendors[ID].push(own);
  const later = JSON.parse(sampleText('redhat-vex.json'));
  later.vulnerabilities[0].product_status = {
    known_affected: ['red_hat_enterprise_linux_9:kernel'],
  };
  const env = { FERRINGS_ADVISORIES: save(first) };
  assertVerdicts(imported([save(later)], { env }), ID, [
    ['5.14.0-611.35.1.el9_7.x86_64', 'warn'],
    ['4.18.0-553.1.1.el8_10.x86_64', 'no data'],
    ['5.14.0-427.1.1.el9_4.x86_64', 'pass', /your advisory file/],
    ['6.8.0-100-generic', 'pass'],
  ]);
});

test("the host's file is made by the first import, and then used", () => {
  const file = path.join(cli.scratch, 'etc', 'ferrings', 'advisories.json');
  const env = { FERRINGS_ADVISORIES: file };
  assert.equal(run(['advisories', 'import', samples, '--output', file], { env }).status, 0);
  const { advisories } = report(['advisories', '--kernel=6.8.0-99-generic'], { env });
  const { status, authority, fixedIn } = advisories.find(({ id }) => id === ID);
  assert.deepEqual([status, authority, fixedIn], ['affected', 'ubuntu', '6.8.0-100.100']);
});

test("a vendor's word on an advisory that the same import adds is kept", () => {
  const record = path.join(cli.root, 'probe', 'test', 'samples', 'cve-record.json');
  const file = imported([sample('updateinfo.xml'), record]);
  assert.equal(file.vendors['CVE-2000-1'][0].fixed, '6.1.150-1.1.amzn2023');
});

test('a bad download is refused by name and cause, and nothing is written', () => {
  const osv = (affected) => ({ id: `UBUNTU-${ID}`, affected });
  const output = path.join(cli.scratch, 'never.json');
  for (const [content, message] of [
    ['', /the file is empty/],
    ['{\n"linux": {', /not valid JSON: .*line 2/],
    ['{"linux": {}}\0{}', /a NUL byte/],
    ['<!DOCTYPE html><html>Not found</html>', /found no CVE record/],
    ['<!DOCTYPE u [<!ENTITY a "b">]><updates>&a;</updates>', /found no CVE record/],
    [sampleText('updateinfo.xml').replaceAll('amzn2023', 'fc44'), /found no CVE record/],
    ['<updates>\n<update></updates>', /line 2: not valid XML/],
    [`<updates>${'<a>'.repeat(100)}`, /nested more than 64/],
    ['['.repeat(100), /nested more than 64/],
    [{ id: 'GHSA-1', affected: [] }, /found no CVE record/],
    [osv({}), /"affected": expected array, found object/],
    [osv([7]), /expected an object with "package"/],
    [sampleText('debian-cve.json').replace('6.12.12-1', 'soon'), /"soon" is not a kernel's/],
    [zlib.gzipSync(`{"details": "${'x'.repeat(17 << 20)}"}`), /larger than 16 MiB/],
    [zlib.gzipSync(`<updates a="${'x'.repeat(17 << 20)}"/>`), /larger than 16 MiB/],
    [zlib.gzipSync(`{"affected": [${'0,'.repeat(2e6)}0]}`), /more than 128 MiB/],
  ]) {
    const file = save(content);
    const words = ['advisories', 'import', samples, file, '--output', output];
    assertUsageError(words, RegExp(`${path.basename(file)}: .*${message.source}`));
  }
  assertUsageError(['advisories', 'import', output], /never\.json: No such file/);
  const huge = save('{"linux": {}}');
  fs.truncateSync(huge, 513 << 20);
  assertUsageError(['advisories', 'import', huge], /larger than 512 MiB/);
  assert.ok(!fs.existsSync(output));
});
