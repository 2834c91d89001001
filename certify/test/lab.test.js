'use strict';

// Certification against the real kernel's zero-copy receive. ci/guest/tests/certify.sh runs this in
// the lab's 7.3 guest, with the software NIC plugged in.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { after, before, describe, test } = require('node:test');

const rig = require('../../node/test/support/certify');

assert.ok(
  process.env.FERRINGS_LAB,
  'this reconfigures a NIC, so it runs only in a guest of ci/lab',
);

const { assertVerdict, ferrings, shell } = rig;
const HERE = [];
const THERE = ['ip', 'netns', 'exec', 'peer'];
const PEER = '10.99.0.2:9470';
const ZCRX_STAGES = ['zcrx-bulk', 'zcrx-flows', 'zcrx-requests', 'zcrx-churn'];

function start(words, env, host = HERE) {
  const usual = ['-i', 'zc0', '--peer', PEER, '--allow-virtual', '--mib', '2'];
  return rig.startCertify(host, [...usual, ...words], env);
}
const certify = (...all) => start(...all).done;
const doctor = (file) => ferrings(HERE, ['doctor', '--certificate', file]);

/** The NIC's settings and queue owners, its qdiscs, and any journal. */
async function nicState() {
  const { probe } = JSON.parse(
    (await ferrings(HERE, ['zcrx-probe', '-i', 'zc0', '--json'])).stdout,
  );
  const journals = fs.existsSync('/run/ferrings') ? fs.readdirSync('/run/ferrings') : [];
  return { nic: probe.facts.nic, qdiscs: shell(HERE, 'tc qdisc show dev zc0'), journals };
}

/** The kernel lists every BPF program that is loaded, and frees one a moment after its last use. */
function loadedProbes() {
  return shell(HERE, 'grep -o "bpf_prog_.*_ferrings_.*" /proc/kallsyms || true');
}
async function assertNoProbeIsLeft() {
  for (let tries = 0; tries < 10 && loadedProbes() !== ''; tries++) shell(HERE, 'sleep 1');
  assert.equal(loadedProbes(), '');
}

describe('in the lab', () => {
  let peer, fresh;
  before(async () => {
    peer = await rig.startPeer(THERE, '[::]:9470');
    fresh = await nicState();
  });
  after(() => peer.stop());

  test('a NIC that is not set up is blocked, and so is a virtual one that is not allowed', async () => {
    assertVerdict(await certify([]), 'blocked', /header split .* fix: pass --setup/);
    const run = await certify(['--setup', '--allow-virtual=false']);
    assertVerdict(run, 'blocked', /zc0 is not a physical device/);
  });

  test('a steered run is certified, and --setup leaves the NIC as it was', async () => {
    // More than the area holds, so that its chunks are used again.
    const run = await certify(['--setup', '--mib', '80']);
    fs.cpSync(run.folder, '/run/lab/out/certified', { recursive: true });
    assertVerdict(run, 'certified');
    const control = run.stage('control').traffic;
    assert.equal(control.zcrx.copiedBytes, control.inboundBytes);
    // The kernel's own count misses the linear part, which shows that this control took that way.
    const linear = run.stage('control-linear').traffic;
    assert.deepEqual([linear.zcrx.copiedBytes, linear.zcrx.kernelCopiedBytes], [1000, 0]);
    assert.equal(control.zcrx.kernelCopiedBytes, control.inboundBytes);

    const { lanes, numaNode, iommu } = run.certificate.evidence;
    const [{ areaBytes, irq, irqAffinity }] = lanes;
    assert.ok(areaBytes > 64 << 20 && areaBytes < 80 << 20);
    assert.match(fs.readFileSync(`/sys/kernel/irq/${irq}/actions`, 'utf8'), /zcnic/);
    assert.deepEqual([numaNode, iommu, irqAffinity], [0, 'none', '0']);
    const [{ workload, zeroCopy, copying }] = run.certificate.costs;
    const perGibibyte = ({ traffic }) =>
      (traffic.threadCpuNs / 1e9 / (traffic.inboundVerified + traffic.outboundVerified)) * 2 ** 30;
    assert.equal(workload, 'bulk');
    for (const [cost, name] of [
      [zeroCopy, 'zcrx-bulk'],
      [copying, 'default-bulk'],
    ]) {
      assert.equal(
        cost.threadCpuSecondsPerGibibyte.toFixed(4),
        perGibibyte(run.stage(name)).toFixed(4),
      );
    }
    assert.match(run.stdout, /bulk: [\d.]+ s of thread CPU per GiB, against [\d.]+ s with copying/);
    for (const name of ZCRX_STAGES) {
      const { zcrx, queues, napiIds, inboundBytes } = run.stage(name).traffic;
      assert.equal(zcrx.copiedBytes, 0);
      assert.deepEqual(
        queues.map(({ queue }) => queue),
        [3],
      );
      assert.ok(
        queues[0].payloadBytes >= inboundBytes && zcrx.queueStatistics.bytes > inboundBytes,
      );
      assert.deepEqual(napiIds, [zcrx.queueNapiId]);
    }
    assert.equal(run.stage('default-bulk').status, 'passed');
    assert.deepEqual(await nicState(), fresh);
    assert.equal((await doctor(run.file)).status, 0);
  });

  test('a corrupted byte is failed', async () => {
    const run = start(['--setup', '--mib', '256']);
    await run.printed(/control +passed/);
    fs.writeFileSync('/sys/module/zcnic/parameters/corrupt_after', '100');
    assertVerdict(await run.done, 'failed', /zcrx-bulk: corrupted data: byte \d+ of connection 0/);
    assert.deepEqual(await nicState(), fresh);
  });

  test('after Ctrl-C the NIC is as it was, and nothing stays attached', async () => {
    const run = start(['--setup', '--mib', '30000']);
    await run.printed(/control +passed/);
    assert.match(loadedProbes(), /ferrings_copy/);
    process.kill(run.pid, 'SIGINT');
    const result = await run.done;
    assertVerdict(result, 'failed', /interrupted/);
    assert.equal(result.stage('revert').status, 'passed');
    assert.deepEqual(await nicState(), fresh);
    await assertNoProbeIsLeft();
  });

  test('after SIGKILL the command that the run printed restores the NIC', async () => {
    const run = start(['--setup', '--mib', '30000']);
    await run.printed(/bind +passed/);
    process.kill(run.pid, 'SIGKILL');
    const { stderr } = await run.done;
    shell(HERE, /restore the NIC with: (.*)/.exec(stderr)[1]);
    assert.deepEqual(await nicState(), fresh);
  });

  test('a wrong token, a dead peer and a wrong route are each named, before any set-up', async () => {
    const wrongToken = await certify(['--setup'], {
      FERRINGS_PEER_TOKEN: 'another-secret-entirely',
    });
    assertVerdict(wrongToken, 'failed', /wrong token/);
    const dead = await certify(['--setup', '--peer', '10.99.0.2:9']);
    assertVerdict(dead, 'failed', /ECONNREFUSED.*is `ferrings peer` running/);
    shell(HERE, 'ip link add name other up type veth; ip address add 10.94.0.1/24 dev other');
    const astray = await certify(['--setup', '--peer', '10.94.0.2:9470']);
    assertVerdict(astray, 'blocked', /leaves by other, not zc0/);
    for (const run of [wrongToken, dead, astray])
      assert.equal(run.stage('setup').status, 'skipped');
  });

  describe('set up by the operator', () => {
    let passed;
    before(() => shell(HERE, 'ferrings zcrx-setup -i zc0 --port 5000 --rx-queue 2 --apply'));

    test('certify finds the queue and port by the rule, over IPv6', async () => {
      passed = await certify(['--peer', '[fd99::2]:9470']);
      assertVerdict(passed, 'certified');
      assert.match(passed.certificate.headline, /queue 2$/);
    });

    test('where BPF is refused the verdict is inconclusive', async () => {
      const powerless = ['setpriv', '--bounding-set=-bpf,-perfmon,-sys_admin'];
      assertVerdict(await certify([], {}, powerless), 'inconclusive', /fexit program: EPERM/);
    });

    test('zcrx-smoke drives the three servers from the peer', async () => {
      const words = ['-i', 'zc0', '--require-rx-queue-stats', '--json'];
      const env = { ZCRX_PEER: PEER, ZCRX_CONNECT_HOST: '10.99.0.1', ZCRX_TIMEOUT_MS: '30000' };
      const { status, stdout, stderr } = await ferrings(HERE, ['zcrx-smoke', ...words], env);
      assert.equal(status, 0, stderr);
      const { smokes, queueCounters } = JSON.parse(stdout);
      assert.deepEqual(
        smokes.map((one) => [
          one.name,
          one.status,
          one.startInfo.port,
          one.finalInfo.zcrxCopiedBytes,
        ]),
        ['http', 'native-echo', 'programmable-tcp'].map((name) => [name, 'passed', 5000, 0]),
      );
      assert.deepEqual(
        queueCounters.positiveDeltas.map(({ name }) => name),
        ['rx2_bytes', 'rx2_packets'],
      );
      const server = require('ferrings').createTcpServer().listen(0);
      const missing = Object.keys(server.info()).filter((name) => !(name in smokes[0].finalInfo));
      server.close();
      assert.deepEqual(missing, []);
    });

    test('zcrx-smoke fails on a queue that stays idle, if the variable requires its counters', async () => {
      const { runZcrxHardwareSmoke } = require('ferrings/zcrx-smoke');
      const options = {
        interfaceName: 'zc0',
        peer: PEER,
        connectHost: '10.99.0.1',
        port: 5001,
        timeoutMs: 30_000,
      };
      process.env.FERRINGS_PEER_TOKEN = rig.TOKEN;
      assert.match((await runZcrxHardwareSmoke(options)).warnings.join(), /did not rise/);
      process.env.ZCRX_REQUIRE_RX_QUEUE_STATS = '1';
      await assert.rejects(runZcrxHardwareSmoke(options), /the counters of queue 2 did not rise/);
    });

    test('with the rule removed it is copied, and the earlier pass no longer holds', async () => {
      shell(HERE, 'ethtool -N zc0 delete 0; ethtool -N zc0 delete 1');
      const run = await certify(['--rx-queue', '2', '--port', '5000']);
      fs.cpSync(run.folder, '/run/lab/out/copied', { recursive: true });
      assertVerdict(run, 'copied', /arrived on other queues than 2/);
      for (const name of ZCRX_STAGES) {
        const { zcrx, inboundBytes } = run.stage(name).traffic;
        assert.equal(zcrx.copiedBytes, inboundBytes);
      }
      const { status, stdout } = await doctor(passed.file);
      assert.equal(status, 2);
      assert.match(stdout.replace(/\s+/g, ' '), /steering was "tcp4, tcp6" and is "none"/);
    });
  });
});
