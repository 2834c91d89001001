'use strict';

// What needs no ZCRX NIC. The runs that pass are in certify/test/lab.test.js.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');

const { runZcrxHardwareSmoke } = require('ferrings/zcrx-smoke');

const rig = require('./support/certify');

for (const name of Object.keys(process.env)) if (name.startsWith('ZCRX_')) delete process.env[name];

async function smoke(host, words, env) {
  const result = await rig.ferrings(host, ['zcrx-smoke', '--json', ...words], env);
  return { ...result, report: result.stdout ? JSON.parse(result.stdout) : undefined };
}

test('without an interface the run fails, with the defaults in its report', async () => {
  const { status, report } = await smoke([], []);
  assert.equal(status, 1);
  assert.deepEqual([report.schemaVersion, report.status], [1, 'failed']);
  assert.match(report.error.message, /ZCRX_INTERFACE/);
  assert.deepEqual(report.config, {
    rxBufferSize: 0,
    bindHost: '0.0.0.0',
    connectHost: '127.0.0.1',
    connectHostExplicit: false,
    connectHostSource: 'default',
    timeoutMs: 5000,
    requireRxQueueStats: false,
  });
  const { trafficRoute, probe, queueCounters, smokes } = report;
  assert.deepEqual([trafficRoute, probe, queueCounters, smokes], [null, null, null, []]);
});

test('a flag beats its variable, and a bad variable is a usage error', async () => {
  const env = { ZCRX_RX_QUEUE: '2', ZCRX_TIMEOUT_MS: '9', ZCRX_CONNECT_HOST: '127.0.0.1' };
  const { config } = (await smoke([], ['--rx-queue', '5'], env)).report;
  assert.deepEqual([config.rxQueue, config.timeoutMs, config.connectHostSource], [5, 9, 'env']);

  const bad = await smoke([], [], { ZCRX_RX_QUEUE: '1e3' });
  assert.equal(bad.status, 64);
  assert.match(bad.stderr, /ZCRX_RX_QUEUE takes a whole number/);
});

test('ZCRX_REQUIRE_RX_QUEUE_STATS is honoured, or refused', async () => {
  const run = (value, words = []) => smoke([], words, { ZCRX_REQUIRE_RX_QUEUE_STATS: value });
  const required = async (...all) => (await run(...all)).report.config.requireRxQueueStats;
  assert.deepEqual(
    [await required('1'), await required('0'), await required('')],
    [true, false, false],
  );
  assert.equal(await required('1', ['--require-rx-queue-stats=false']), false);
  assert.equal((await run('yes')).status, 64);
});

test('the command needs no Node', async () => {
  assert.equal((await smoke([], [], { PATH: '/nowhere' })).report.status, 'failed');
});

test('bad options are refused, and ES modules get the same functions', async () => {
  await assert.rejects(runZcrxHardwareSmoke({ timeoutMs: 0 }), RangeError);
  await assert.rejects(runZcrxHardwareSmoke({ interfaceName: 7 }), TypeError);
  await assert.rejects(runZcrxHardwareSmoke('eth0'), TypeError);
  const module = await import('ferrings/zcrx-smoke.js');
  await assert.rejects(module.runZcrxHardwareSmoke(), /no interface is named/);
});

test('a failure rejects with its report, which is also written', async () => {
  const reportPath = path.join(rig.scratch, 'new', 'folder', 'smoke.json');
  const peer = '127.0.0.1:9';
  for (const [options, message] of [
    [{ peer }, /connect host is required/],
    [{ connectHost: '127.0.0.1' }, /peer is required/],
    ...['127.0.0.2', '::1', '0.0.0.0', '::', '::ffff:127.0.0.1'].map((connectHost) => [
      { peer, connectHost },
      /loopback or wildcard/,
    ]),
  ]) {
    const failed = runZcrxHardwareSmoke({ interfaceName: 'lo', reportPath, ...options });
    await assert.rejects(failed, (error) => {
      assert.match(error.message, message);
      assert.equal(error.report.status, 'failed');
      assert.equal(JSON.parse(fs.readFileSync(reportPath)).error.message, error.message);
      return true;
    });
  }
});

describe('between two namespaces', { skip: rig.withoutNamespaces() }, () => {
  test('a peer on this host fails at the route, and a veth at the probe', async (t) => {
    const { near, close } = await rig.linkedHosts();
    t.after(close);
    const words = ['-i', 'near', '--connect-host', '10.97.0.1', '--peer'];

    const local = await smoke(near, [...words, '10.97.0.1:9470']);
    assert.equal(local.status, 1);
    assert.equal(local.report.trafficRoute.matchesInterface, false);
    assert.match(local.stderr, /that is this host/);

    const veth = await smoke(near, [...words, '10.97.0.2:9470']);
    assert.equal(veth.status, 1);
    assert.equal(veth.report.trafficRoute.routeDev, 'near');
    assert.equal(veth.report.probe.ready, false);
    assert.match(veth.stderr, /virtual interface/);
  });
});
