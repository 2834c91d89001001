'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const cli = require('./support/cli');

const { assertUsageError, report, run, save } = cli;
const builtIn = require('../../probe/advisories/advisories.json');

function statuses(release, ...words) {
  const { advisories } = report(['advisories', '--kernel', release, ...words]);
  return Object.fromEntries(advisories.map(({ id, status }) => [id, status]));
}

const numbers = (version) => version.split('.').map(Number);
const rank = (version) => numbers(version).reduce((sum, part) => sum * 1000 + part);

test('the built-in file is valid, and each range holds at both of its ends', () => {
  cli.assertValid('advisories', builtIn);
  assert.equal(report(['advisories']).advisoryData.compiled, builtIn.compiled);
  const ends = builtIn.advisories.flatMap(({ ranges }) => ranges.flatMap(Object.values));
  const before = (version) => version.replace(/[1-9]\d*$/, (patch) => patch - 1);
  for (const release of new Set([...ends, ...ends.map(before)])) {
    const inside = ({ introduced, fixed }) =>
      rank(introduced) <= rank(release) && rank(release) < rank(fixed);
    const expected = builtIn.advisories.map(({ id, ranges }) => [
      id,
      ranges.some(inside) ? 'affected' : 'not-affected',
    ]);
    assert.deepEqual(statuses(release), Object.fromEntries(expected), release);
  }
});

test('releases are read as vendors spell them', () => {
  for (const [release, certainty, version] of [
    ['6.6.113+', 'exact', '6.6.113'],
    ['6.12.73+deb13-amd64', 'exact', '6.12.73'],
    ['4.19.325', 'exact', '4.19.325'],
    ['6.17.3-1-default', 'exact', '6.17.3'],
    ['6.17.3-1.el9.elrepo.x86_64', 'exact', '6.17.3'],
    ['6.18.0-65.fc44.x86_64', 'exact', '6.18.0'],
    ['6.18.7-arch1-1', 'exact', '6.18.7'],
    ['7.2.0-rc2-dbg', 'exact', '7.2.0-rc2'],
    ['7.0.0-0.rc4.36.fc45.x86_64', 'exact', '7.0.0-rc4'],
    ['6.19.0-061900rc5-generic', 'exact', '6.19.0-rc5'],
    ['6.11+parrot-amd64', 'floor', '6.11.0'],
    ['6.8.0-51-generic-64k', 'floor', '6.8.0'],
    ['6.1.0-59-amd64', 'floor', '6.1.0'],
    ['6.1.147-172.259.amzn2023.x86_64', 'floor', '6.1.147'],
  ]) {
    const base = report(['advisories', '--kernel', release]).advisoryData.kernelBase;
    assert.deepEqual([base.certainty, base.version], [certainty, version], release);
  }
});

test('a release that cannot be known is unknown for every advisory, never safe', () => {
  for (const release of [
    '2.6.63',
    '4.19.0-gvisor',
    '5.14.0-362.8.1.el9_3.x86_64',
    '6.12.0-55.9.1.el10_0.x86_64',
    '6.4.0-150600.23.25-default',
    '5.15.0-300.163.18.el9uek.x86_64',
  ]) {
    assert.deepEqual([...new Set(Object.values(statuses(release)))], ['unknown'], release);
  }
});

test('--kernel refuses what is not a release', () => {
  for (const release of ['', 'banana', '6', 'v6.1', '6.1.99999999999999999999']) {
    assertUsageError(['advisories', '--kernel', release], /--kernel/);
  }
});

test('a release candidate comes before its .0', () => {
  // In the mainline from 6.15 to 7.0.
  for (const [release, status] of [
    ['6.14.0-rc7', 'not-affected'],
    ['6.15.0-rc1', 'unknown'],
    ['6.19.0-061900rc5-generic', 'affected'],
    ['7.0.0-rc2', 'unknown'],
    ['7.0.0', 'not-affected'],
    ['7.1.0-rc1', 'not-affected'],
    ['6.18.16-rc1', 'affected'],
  ]) {
    assert.equal(statuses(release)['CVE-2026-43121'], status, release);
  }
  assert.equal(statuses('7.3.0-rc7')['CVE-2026-99266'], 'affected');
  assert.equal(statuses('7.4.0-rc1')['CVE-2026-99266'], 'not-affected');
});

test("Debian's base is exact, and Ubuntu's only a floor", () => {
  const status = (id, ...kernel) => {
    const doctor = report(['doctor', '--from', cli.recorded(cli.withKernel(...kernel))]);
    const own = doctor.findings.find((found) => found.id === `advisory.${id}`);
    return (own ?? cli.finding(doctor, 'advisory.vendor-data')).status;
  };
  const debian = (base) => [
    '6.1.0-59-amd64',
    `#1 SMP PREEMPT_DYNAMIC Debian ${base}-1 (2026-09-01)`,
  ];
  assert.equal(status('CVE-2026-52933', ...debian('6.1.174')), 'warn');
  assert.equal(status('CVE-2026-52933', ...debian('6.1.175')), 'pass');
  const ubuntu = ['6.8.0-51-generic', '#52-Ubuntu SMP', 'Ubuntu 6.8.0-51.52-generic 6.8.12'];
  assert.equal(status('CVE-2024-35880', ...ubuntu), 'pass');
  assert.equal(status('CVE-2024-35880', ubuntu[0]), 'unknown');
  assert.equal(status('CVE-2025-21836', ...ubuntu), 'unknown');
  assert.equal(status('CVE-2026-99264', ...ubuntu), 'unknown');
  assert.equal(status('CVE-2026-43121', ...ubuntu), 'pass');
});

test('--advisories adds to the built-in file, and a broken one gets its line', () => {
  const file = cli.sample('advisories-v1.json');
  assert.deepEqual(statuses('6.12.9', '--advisories', file), {
    ...statuses('6.12.9'),
    'EXAMPLE-1': 'affected',
    'EXAMPLE-2': 'not-affected',
  });
  assert.match(run(['advisories', '--advisories', file]).stdout, /2026-12-01\. Two examples/);
  for (const [fields, message] of [
    [{ ranges: [{ introduced: '6.x' }] }, /line \d+: advisories\[0\]\.ranges\[0\]\.introduced/],
    [{ ranges: [{ introduced: '6.2', fixed: '6.1' }] }, /must come after/],
    [{ ranges: [{ introduced: '6.1-rc4294967295' }] }, /expected a version/],
    [{ ranges: [{ introduced: '6.1', fixed: '6.8.0-banana' }] }, /such as .* 6\.8\.0-52/],
    [{ id: 'vendor-data' }, /this id is taken/],
    [{ ranges: [] }, /at least one range/],
    [{ path: 'zrcx' }, /path: expected/],
    [{ feature: 'sendzc' }, /did you mean "send-zc"/],
    [{ pined: true }, /unknown key "pined"; did you mean "pinned"/],
    [{ fixedMainline: '6.16' }, /did you mean "fixed_mainline"/],
  ]) {
    const broken = save({ ...builtIn, advisories: [{ ...builtIn.advisories[0], ...fields }] });
    assertUsageError(['advisories', '--advisories', broken], message);
  }
  const own = { ticket: 'OPS-1', date: '2026-01-01', condition: ' ' };
  const advisories = [{ ...builtIn.advisories[0], ...own }];
  const annotated = save({ ...builtIn, vendor: 'ours', advisories });
  const [listed] = cli.report([
    'advisories',
    '--kernel=6.15.1',
    '--advisories',
    annotated,
  ]).advisories;
  assert.deepEqual([listed.status, listed.blocksZcrx], ['affected', true]);
});

test('a file overrides a built-in advisory only by its id', () => {
  const id = 'CVE-2026-43121';
  const advisories = [{ id, path: 'zcrx', ranges: [{ introduced: '6.15', fixed: '6.16' }] }];
  const file = save({ compiled: '2026-01-01', advisories, withdrawn: ['CVE-2026-43174'] });
  const { 'CVE-2026-43174': withdrawn, ...rest } = statuses('6.18.10');
  assert.deepEqual([withdrawn, rest[id]], ['affected', 'affected']);
  assert.deepEqual(statuses('6.18.10', '--advisories', file), { ...rest, [id]: 'not-affected' });

  const host = cli.recorded(cli.withKernel('6.18.10'));
  const gate = ['--policy', save({ forbid: ['advisory.*'] })];
  const empty = save({ compiled: '2026-01-01', advisories: [] });
  assert.equal(report(['doctor', '--from', host, ...gate, '--advisories', empty]).exit, 2);
});

/** A record laid out as the kernel's CNA writes them. */
function cve(id, { file = 'io_uring/net.c', title = 'upstream', ...releases }) {
  const { introduced, stable = [], mainline, backports = [] } = releases;
  const entry = (defaultStatus, versions) => ({
    vendor: 'Linux',
    product: 'Linux',
    defaultStatus,
    programFiles: [file],
    versions,
  });
  const fixed = (version, lessThanOrEqual, versionType) => ({
    version,
    lessThanOrEqual,
    status: 'unaffected',
    versionType,
  });
  const affected = [
    entry('unaffected', [
      { version: 'a26a35e9', lessThan: '81bf96b0', status: 'affected', versionType: 'git' },
      ...backports.map(([version, lessThan]) => ({
        version,
        lessThan,
        status: 'affected',
        versionType: 'semver',
      })),
    ]),
    entry('affected', [
      { version: introduced, status: 'affected' },
      { version: '0', lessThan: introduced, status: 'unaffected', versionType: 'semver' },
      ...stable.map((version) => fixed(version, version.replace(/\d+$/, '*'), 'semver')),
      ...(mainline ? [fixed(mainline, '*', 'original_commit_for_fix')] : []),
    ]),
  ];
  const cveMetadata = { cveId: id, state: 'PUBLISHED' };
  return {
    dataVersion: '5.1.1',
    cveMetadata,
    containers: { cna: { title, affected } },
  };
}

let folders = 0;

function imported(records, ...words) {
  const folder = `cves-${++folders}`;
  for (const { place = 'published/2026', ...record } of records) {
    save(record, `${folder}/${place}/${record.cveMetadata.cveId}.json`);
  }
  const result = run(['advisories', 'import', path.join(cli.scratch, folder), ...words]);
  assert.equal(result.status, 0, result.stderr);
  const file = JSON.parse(result.stdout);
  cli.assertValid('advisories', file);
  return { file, notes: result.stderr, get: (id) => file.advisories.find((one) => one.id === id) };
}

const builtInRecord = (id) => builtIn.advisories.find((advisory) => advisory.id === id);

test('an import from nothing gives the ranges of the built-in file', () => {
  const records = [
    cve('CVE-2026-52933', {
      introduced: '6.1',
      stable: ['6.1.175', '6.6.140', '6.12.86', '6.18.27', '7.0.4'],
      mainline: '7.1',
      backports: [
        ['5.15.82', '5.16'],
        ['6.0.11', '6.1'],
      ],
    }),
    cve('CVE-2026-43121', {
      file: 'io_uring/zcrx.c',
      introduced: '6.15',
      stable: ['6.18.16', '6.19.6'],
      mainline: '7.0',
    }),
    cve('CVE-2024-35880', {
      introduced: '6.7',
      stable: ['6.6.26', '6.8.5'],
      mainline: '6.9',
      backports: [['6.6.5', '6.6.26']],
    }),
  ];
  const elsewhere = cve('CVE-2026-1', { file: 'fs/ext4/inode.c', introduced: '6.1' });
  // Under other ids, since the built-in advisories are always there.
  for (const { cveMetadata } of records) cveMetadata.cveId += '0';
  const result = imported([...records, elsewhere]);
  assert.equal(result.file.advisories.length, 3);
  for (const { id, ranges, path: where } of result.file.advisories) {
    const original = builtInRecord(id.slice(0, -1));
    assert.deepEqual([ranges, where], [original.ranges, original.path]);
  }
  assert.equal(
    statuses('6.19.5', '--advisories', save(result.file))['CVE-2026-431210'],
    'affected',
  );
});

test('an import keeps local corrections, and takes what is new', () => {
  const zcrx = { file: 'io_uring/zcrx.c', introduced: '6.15' };
  const result = imported([
    // The kernel's record leaves out the 7.3 branch.
    cve('CVE-2026-99266', { ...zcrx, stable: ['6.18.60', '7.2.14'], mainline: '7.4-rc1' }),
    cve('CVE-2026-43174', { ...zcrx, stable: ['6.18.70', '6.19.6'], mainline: '7.0' }),
    cve('CVE-2027-1', { introduced: '7.2', stable: ['7.2.20'] }),
    { cveMetadata: { cveId: 'CVE-2025-38504', state: 'REJECTED' } },
    { place: 'rejected/2025', ...cve('CVE-2025-40046', zcrx) },
    { cveMetadata: { cveId: 'CVE-2024-0582' }, containers: { cna: { affected: [{}] } } },
  ]);
  for (const id of ['CVE-2026-99266', 'CVE-2024-0582', 'CVE-2026-99263']) {
    assert.equal(result.get(id), undefined, 'what is unchanged stays built in');
  }
  assert.equal(result.get('CVE-2026-43174').ranges[0].fixed, '6.18.70');
  assert.deepEqual(result.get('CVE-2027-1').ranges.at(-1), { introduced: '7.3.0' });
  assert.match(result.notes, /CVE-2027-1: no mainline fix/);
  const after = statuses('6.15.1', '--advisories', save(result.file));
  assert.deepEqual([after['CVE-2025-38504'], after['CVE-2025-40046']], [undefined, undefined]);

  const pinned = { ...builtInRecord('CVE-2026-43174'), pinned: true };
  const base = save({ ...builtIn, advisories: [pinned] });
  assert.deepEqual(imported([cve(pinned.id, zcrx)], '--advisories', base).get(pinned.id), pinned);
});

test("an import keeps the file's own keys and words", () => {
  const review = { by: 'Zoë', tickets: [412] };
  const record = { ...builtInRecord('CVE-2026-43174'), review };
  const own = {
    coverage: 'Imported: our fleet.',
    owner: 'platform',
    vendor: 'us',
    advisories: [record],
  };
  let file = { schemaVersion: 1, compiled: '2026-12-01', ...own };
  for (const fix of ['6.18.70', '6.18.71']) {
    const news = cve(record.id, { file: 'io_uring/zcrx.c', introduced: '6.15', stable: [fix] });
    ({ file } = imported([news], '--advisories', save(file)));
    assert.deepEqual(
      [file.owner, file['version-1-vendor'], file.coverage],
      ['platform', 'us', 'Imported: our fleet. Imported: 1 added or changed.'],
    );
    const [updated] = file.advisories;
    assert.deepEqual([updated.review, updated.ranges[0].fixed], [review, fix]);
  }
});

test('an import takes the faults under io_uring that zero-copy receive reaches', () => {
  const open = { introduced: '4.18', stable: ['6.12.90', '6.18.30'], mainline: '7.1' };
  const driver = 'drivers/net/ethernet/broadcom/bnxt/bnxt.c';
  const { file, get } = imported([
    cve('CVE-2027-10', { ...open, file: 'net/core/page_pool.c' }),
    cve('CVE-2027-11', { ...open, file: 'net/core/netdev_rx_queue.c' }),
    cve('CVE-2027-12', { ...open, file: driver, title: 'bnxt_en: fix a crash on Queue Restart' }),
    cve('CVE-2027-13', { ...open, file: 'net/core/devmem.c' }),
    cve('CVE-2027-14', { ...open, file: driver, title: 'bnxt_en: fix PTP' }),
    cve('CVE-2027-15', { file: 'net/core/page_pool.c', introduced: '4.18', mainline: '6.14' }),
  ]);
  const listed = report(['advisories', '--kernel=6.18.29', '--advisories', save(file)]).advisories;
  assert.deepEqual(
    listed.filter(({ id }) => id.startsWith('CVE-2027')).map((one) => [one.id, one.blocksZcrx]),
    [10, 11, 12, 13].map((number) => [`CVE-2027-${number}`, number !== 13]),
  );
  assert.deepEqual(get('CVE-2027-10').ranges[0], { introduced: '6.15.0', fixed: '6.18.30' });
});

test('an import writes only what reads back the same', () => {
  const untitled = cve('CVE-2027-2', { introduced: '7.2' });
  delete untitled.containers.cna.title;
  assert.equal(imported([untitled]).get('CVE-2027-2').title, 'CVE-2027-2');

  const withBranches = (length) => {
    const stable = Array.from({ length }, (_, minor) => `9.${minor}.5`);
    return cve('CVE-2027-3', { introduced: '9.0', stable });
  };
  const { file } = imported([withBranches(99)]);
  assert.equal(statuses('9.98.4', '--advisories', save(file))['CVE-2027-3'], 'affected');
  const tooMany = save(withBranches(100), 'too-many/CVE-2027-3.json');
  assertUsageError(['advisories', 'import', path.dirname(tooMany)], /more than 99 stable releases/);
});

test('an import stops at a broken record or an empty folder', () => {
  const broken = save('{\n"cveMetadata": ', 'broken/CVE-2026-2.json');
  assertUsageError(['advisories', 'import', path.dirname(broken)], /CVE-2026-2\.json: line 2/);
  const empty = path.dirname(save('', 'empty/README'));
  assertUsageError(['advisories', 'import', empty], /found no CVE record/);
});
