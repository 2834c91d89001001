'use strict';

// What makes the doctor take a certificate, or refuse it.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { after, before, describe, test } = require('node:test');

const rig = require('./support/certify');
const cli = require('./support/cli');

const { finding, save } = cli;

const openssl = (...words) => cli.execute(['openssl', ...words]);

function makeKeys(name, algorithm = 'ed25519') {
  const [secret, open] = ['pem', 'pub'].map((ending) => `${cli.scratch}/${name}.${ending}`);
  assert.equal(openssl('genpkey', '-algorithm', algorithm, '-out', secret).status, 0);
  assert.equal(openssl('pkey', '-in', secret, '-pubout', '-out', open).status, 0);
  return { secret, open };
}

const ours = makeKeys('ours');
const theirs = makeKeys('theirs');

test('a key of the wrong kind is named, and no secret is printed', () => {
  const sample = `${cli.root}/certify/test/samples/default-v1.json`;
  const trust = (key) => ['doctor', '--certificate', sample, '--trust', key];
  const sign = (key) => [
    'certify',
    '-i',
    'lo',
    '--peer',
    '127.0.0.1:1',
    '--report-dir',
    `${cli.scratch}/unused`,
    '--sign',
    key,
  ];
  cli.assertUsageError(trust(ours.secret), /expected a PUBLIC KEY, found "PRIVATE KEY"; make one/);
  cli.assertUsageError(sign(ours.open), /expected a PRIVATE KEY, found "PUBLIC KEY"; make one/);
  cli.assertUsageError(trust(makeKeys('other', 'x25519').open), /not an Ed25519 key/);
  cli.assertUsageError(trust(save('ssh-ed25519 AAAA')), /not a key in PEM/);
  cli.assertUsageError(['doctor', '--trust', ours.open], /is for a --certificate/);
});

describe('a signed certificate', { skip: rig.withoutNamespaces() }, () => {
  let hosts, run, text, signature, hostReport;

  const doctor = (file, ...words) =>
    cli.report(['doctor', '--certificate', file, ...words], { under: hosts.near });
  const objection = (judged) => {
    assert.equal(judged.exit, 2);
    return finding(judged, 'host.certificate').evidence;
  };
  const withSignature = (content) => {
    const file = save(content);
    fs.writeFileSync(`${file}.sig`, signature);
    return file;
  };
  const edited = (change) => {
    const copy = JSON.parse(text);
    change(copy);
    return copy;
  };

  before(async () => {
    hosts = await rig.linkedHosts();
    const peer = await rig.startPeer(hosts.far, '10.97.0.2:9470');
    const words = ['-i', 'near', '--peer', '10.97.0.2:9470', '--profile', 'default', '--mib', '1'];
    run = await rig
      .startCertify(hosts.near, [...words, '--allow-virtual', '--sign', ours.secret])
      .done.finally(() => peer.stop());
    rig.assertVerdict(run, 'certified');
    text = fs.readFileSync(run.file, 'utf8');
    signature = fs.readFileSync(`${run.file}.sig`);
    hostReport = cli.report(['doctor', '-i', 'near'], { under: hosts.near });
  });
  after(() => hosts.close());

  test('is verified by OpenSSL, which can also sign one', () => {
    const verify = (key) =>
      openssl(
        'pkeyutl',
        '-verify',
        '-pubin',
        '-inkey',
        key,
        '-rawin',
        '-in',
        run.file,
        '-sigfile',
        `${run.file}.sig`,
      ).status;
    assert.deepEqual([verify(ours.open), verify(theirs.open)], [0, 1]);
    const copy = save(text);
    openssl(
      'pkeyutl',
      '-sign',
      '-inkey',
      theirs.secret,
      '-rawin',
      '-in',
      copy,
      '-out',
      `${copy}.sig`,
    );
    assert.equal(doctor(copy, '--trust', theirs.open).exit, 0);
  });

  test('holds with its key among several, however the files were saved', () => {
    const windows = (saved) => `\ufeff${saved.replaceAll('\n', '\r\n')}`;
    const both = [theirs, ours].map(({ open }) => fs.readFileSync(open, 'utf8')).join('');
    for (const as of [String, windows, (saved) => Buffer.from(windows(saved), 'utf16le')]) {
      const judged = doctor(withSignature(as(text)), '--trust', save(as(both)));
      assert.equal(judged.exit, 0);
      assert.match(finding(judged, 'host.certificate').evidence, /signed by a trusted key/);
    }
  });

  test('is refused once edited, without its signature, or with another key', () => {
    const trust = ['--trust', ours.open];
    const later = text.replace(run.certificate.generatedAt, new Date().toISOString());
    assert.equal(doctor(save(later)).exit, 0);
    assert.match(objection(doctor(withSignature(later), ...trust)), /it was edited/);
    assert.match(objection(doctor(save(text), ...trust)), /it is not signed/);
    assert.match(objection(doctor(run.file, '--trust', theirs.open)), /not trusted/);
  });

  test('is refused without any key if it contradicts itself, or is malformed', () => {
    const physical = text.replaceAll('"physical": false', '"physical": true');
    assert.notEqual(physical, text);
    assert.equal(doctor(save(physical)).exit, 2);
    const boast = edited((copy) => (copy.headline = 'CERTIFIED: everything'));
    assert.match(objection(doctor(save(boast))), /contradicts itself/);
    const undated = save(edited((copy) => (copy.generatedAt = 'yesterday')));
    cli.assertUsageError(['doctor', '--certificate', undated], /generatedAt: expected/);
    const future = edited((copy) => (copy.generatedAt = '2999-01-01T00:00:00.000Z'));
    assert.match(objection(doctor(save(future))), /future/);
  });

  test('meets no gate where io_uring is denied', () => {
    const under = [...hosts.near, cli.denyIoUring, 'all', 'EPERM'];
    const denied = cli.report(['doctor', '--certificate', run.file], { under });
    assert.deepEqual([denied.verdict, denied.exit], ['transport-blocked', 2]);
  });

  test('must be of the kind and age that the policy asks for', () => {
    const under = (certificate, file = run.file, ...words) =>
      doctor(file, '--policy', save({ certificate }), ...words);
    const met = { maxAge: '1h', profile: 'default', signed: true };
    assert.equal(under(met, run.file, '--trust', ours.open).exit, 0);
    assert.match(objection(under(met)), /must be signed/);
    assert.match(objection(under({ physical: true })), /virtual device/);
    assert.match(objection(under({ profile: 'zcrx' })), /profile default, not zcrx/);
    const old = save(edited((copy) => (copy.generatedAt = '2020-01-01T00:00:00.000Z')));
    assert.match(objection(under({ maxAge: '90d' }, old)), /limit is 90 days/);
    const without = cli.report(['doctor', '--policy', save({ certificate: {} })]);
    assert.match(objection(without), /no --certificate was given/);
  });

  test('covers other hosts of the same model, if the policy says so', () => {
    const model = '8086:1592';
    const certificate = save(edited((copy) => (copy.fingerprint.model = model)));
    const host = (name, change = () => {}) => {
      const saved = structuredClone(hostReport);
      saved.host.name = name;
      saved.zcrx.facts.nic.driver.model = model;
      change(saved, saved.zcrx.facts.nic.driver);
      return save(saved);
    };
    const fleet = [
      host(hostReport.host.name),
      host('twin'),
      host('other-model', (_, driver) => (driver.model = '15b3:101d')),
      host('other-firmware', (_, driver) => (driver.firmware = '2')),
      host('other-driver', (_, driver) => (driver.name = 'ice')),
      host('other-kernel', (saved) => (saved.host.kernel.release = '7.9.9')),
    ];
    const passing = (scope) =>
      cli
        .report([
          'fleet',
          ...fleet,
          '--certificate',
          certificate,
          '--policy',
          save({ certificate: { scope } }),
        ])
        .hosts.filter(({ passed }) => passed)
        .map(({ name }) => name);
    assert.deepEqual(passing('host'), [hostReport.host.name]);
    assert.deepEqual(passing('model'), [hostReport.host.name, 'twin']);
  });
});
