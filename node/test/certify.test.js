'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');

const rig = require('./support/certify');
const { assertValid } = require('./support/cli');

const { assertVerdict, ferrings, shell } = rig;
const PEER = '10.97.0.2:9470';
const DEFAULT_PROFILE = ['-i', 'near', '--profile', 'default', '--allow-virtual', '--mib', '8'];
const ENDLESS = [...DEFAULT_PROFILE, '--mib', '60000'];

test('the stored certificates fit the schema, and a wrong verdict does not', () => {
  for (const name of ['zcrx-v1', 'default-v1']) {
    const sample = require(`../../certify/test/samples/${name}.json`);
    assertValid('certificate', sample);
    assert.throws(() => assertValid('certificate', { ...sample, verdict: 'fine' }), /verdict/);
  }
});

test('bad arguments are usage errors that name the cause', async () => {
  const certify = ['certify', '-i', 'lo', '--report-dir', path.join(rig.scratch, 'unused')];
  const peer = ['peer', '--listen', '127.0.0.1:0'];
  for (const [words, message, env] of [
    [certify, /--peer is required/],
    [[...certify, '--peer', '127.0.0.1'], /expected HOST:PORT/],
    [
      [...certify, '--peer', '127.0.0.1:1', '--profile', 'default', '--setup'],
      /for --profile zcrx/,
    ],
    [peer, /FERRINGS_PEER_TOKEN or with --token-file/, { FERRINGS_PEER_TOKEN: '' }],
    [peer, /16 to 4096 bytes/, { FERRINGS_PEER_TOKEN: 'short' }],
    [[...peer, '--token-file', rig.TOKEN], /--token-file: ENOENT/],
  ]) {
    const { status, stderr } = await ferrings([], words, env);
    assert.equal(status, 64, stderr);
    assert.match(stderr, message);
    assert.ok(!stderr.includes(rig.TOKEN));
  }
});

describe('between two namespaces', { skip: rig.withoutNamespaces() }, () => {
  let hosts, peer, passed;

  const start = (words, ...rest) =>
    rig.startCertify(hosts.near, ['--peer', PEER, ...words], ...rest);
  const certify = (words, env) => start(words, env).done;
  const doctor = (file) => ferrings(hosts.near, ['doctor', '--certificate', file]);

  before(async () => {
    hosts = await rig.linkedHosts();
    peer = await rig.startPeer(hosts.far, '[::]:9470');
    passed = await certify(DEFAULT_PROFILE);
  });
  after(async () => {
    const { status, stdout } = await peer.stop();
    await hosts.close();
    assert.equal(status, 0);
    assert.ok(!stdout.includes(rig.TOKEN));
  });

  test('a veth passes the default profile, and every report opens by saying it is virtual', () => {
    assertVerdict(passed, 'certified');
    for (const text of [...passed.texts, passed.stdout]) {
      assert.match(text.split('\n')[0], /CERTIFIED ON A VIRTUAL DEVICE/);
    }
    assert.deepEqual(
      passed.certificate.features.map(({ name, result }) => `${name} ${result}`),
      [
        'multishot-accept proved',
        'multishot-recv proved',
        'buffer-ring proved',
        'recv-bundle proved',
        'send-zc copied',
      ],
    );
    const { traffic } = passed.stage('default-bulk');
    assert.equal(traffic.inboundVerified, 8 * 2 ** 20 + 8);
    assert.ok(traffic.queues[0].payloadBytes >= traffic.inboundVerified);
    assert.ok(traffic.gigabitsPerSecond > 0 && traffic.threadCpuSecondsPerGigabyte > 0);
    assert.ok(passed.stage('default-requests').traffic.latency.p50Ns > 0);
    assert.equal(passed.stage('default-flows').traffic.completedConnections, 64);
  });

  test('so it does over IPv6, with the token in a file that Windows saved', async () => {
    const file = path.join(rig.scratch, 'token');
    fs.writeFileSync(file, `\ufeff${rig.TOKEN}\r\n`, 'utf16le');
    const words = [...DEFAULT_PROFILE, '--peer', '[fd97::2]:9470', '--token-file', file];
    assertVerdict(await certify(words, { FERRINGS_PEER_TOKEN: '' }), 'certified');
  });

  test('a feature that is switched off is named in the headline', async () => {
    const run = await certify(DEFAULT_PROFILE, { FERRINGS_DISABLE: 'recv-bundle' });
    assertVerdict(run, 'certified');
    assert.match(run.certificate.headline, /without recv-bundle$/);
  });

  test('a veth is blocked for ZCRX even when allowed, and for any profile when not', async () => {
    for (const words of [[], ['--allow-virtual'], ['--allow-virtual', '--setup']]) {
      assertVerdict(await certify(['-i', 'near', ...words]), 'blocked', /virtual interface \(veth/);
    }
    const run = await certify(['-i', 'near', '--profile', 'default']);
    assertVerdict(run, 'blocked', /not a physical device; fix: .*--allow-virtual/);
  });

  test('what stops a run before its traffic is named', async () => {
    shell(
      hosts.near,
      `ip link add other type veth peer name stub
       ip address add 10.96.0.1/24 dev other
       ip link set other up
       ip link set stub up`,
    );
    for (const [words, env, verdict, reason] of [
      [[], { FERRINGS_PEER_TOKEN: 'another-secret-entirely' }, 'failed', /refused: wrong token/],
      [[], { FERRINGS_PEER_TOKEN: '' }, 'blocked', /FERRINGS_PEER_TOKEN/],
      [[], { FERRINGS_DISABLE: 'io-uring' }, 'blocked', /io-uring is not usable/],
      [['-i', 'nearr'], {}, 'blocked', /nearr/],
      [['--peer', '10.97.0.2:9'], {}, 'failed', /ECONNREFUSED.*is `ferrings peer` running/],
      [['--peer', '10.97.0.3:9470', '--timeout-ms', '300'], {}, 'failed', /no answer in 300 ms/],
      [['--peer', '10.96.0.2:9470'], {}, 'blocked', /leaves by other, not near/],
      [['--peer', '10.95.0.2:9470'], {}, 'blocked', /ENETUNREACH/],
      [['--peer', '10.97.0.1:9470'], {}, 'blocked', /that is this host/],
    ]) {
      assertVerdict(await certify([...DEFAULT_PROFILE, ...words], env), verdict, reason);
    }
  });

  test('the peer holds a client to its limits', async (t) => {
    const strict = await rig.startPeer(hosts.far, '10.97.0.2:9472', ['--max-mib', '10']);
    t.after(() => strict.stop());
    const run = await certify([...DEFAULT_PROFILE, '--peer', '10.97.0.2:9472']);
    assertVerdict(run, 'failed', /default-flows: .*limit of 10 MiB/);
  });

  test('a peer that is stopped, dies or freezes in mid-run fails it', async () => {
    for (const [signal, port, reason] of [
      ['SIGTERM', 9473, /default-bulk: .*(the peer is stopping|was lost)/],
      ['SIGKILL', 9474, /default-bulk: .*connection to it was lost/],
      ['SIGSTOP', 9475, /default-bulk: .*no byte moved/],
    ]) {
      const doomed = await rig.startPeer(hosts.far, `10.97.0.2:${port}`);
      const run = start([...ENDLESS, '--peer', `10.97.0.2:${port}`, '--timeout-ms', '3000']);
      await run.printed(/packet-probe/);
      process.kill(doomed.pid, signal);
      assertVerdict(await run.done.finally(() => doomed.stop('SIGKILL')), 'failed', reason);
    }
  });

  test('after Ctrl-C or a kill the reports say failed, whatever they said before', async () => {
    for (const signal of ['SIGINT', 'SIGKILL']) {
      const folder = path.join(rig.scratch, signal);
      fs.cpSync(passed.folder, folder, { recursive: true });
      const sessions = peer.output.stdout.split('session ended').length;
      const run = start(ENDLESS, {}, folder);
      await run.printed(/packet-probe/);
      process.kill(run.pid, signal);
      assertVerdict(await run.done, 'failed', /interrupted/);
      await peer.printed(new RegExp(`(session ended[^]*){${sessions}}`));
    }
  });

  test('a folder that cannot be written stops the run at once', async () => {
    const words = ['certify', ...DEFAULT_PROFILE, '--peer', PEER, '--report-dir', passed.file];
    const { status, stderr } = await ferrings(hosts.near, words);
    assert.equal(status, 2);
    assert.match(stderr, /^ferrings: cannot write the reports to/);
  });

  test('doctor --certificate holds for a pass, until the host changes', async (t) => {
    assert.equal((await doctor(passed.file)).status, 0);

    const blocked = await doctor((await certify(['-i', 'near'])).file);
    assert.equal(blocked.status, 2);
    assert.match(blocked.stdout, /not a pass: BLOCKED/);

    t.after(() => shell(hosts.near, 'ip link set near mtu 1500'));
    shell(hosts.near, 'ip link set near mtu 1400');
    const changed = await doctor(passed.file);
    assert.equal(changed.status, 2);
    assert.match(changed.stdout.replace(/\s+/g, ' '), /mtu was "1500" and is "1400"/);
  });
});
