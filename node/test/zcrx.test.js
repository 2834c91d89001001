'use strict';

// What needs no capable NIC; lab/zcrx.test.js has the rest. Only loopback is ever named here.

const assert = require('node:assert/strict');
const { test } = require('node:test');

const ferrings = require('ferrings');

test('the probe reports every compatible field, and why loopback is not ready', () => {
  const { checks, facts, blockers, kernelSecurityWarnings, kernelOpcode, note, ...fields } =
    ferrings.zcrxProbe({ interfaceName: 'lo' });
  assert.deepEqual(fields, {
    interfaceName: 'lo',
    interfaceExists: true,
    interfaceIndex: 1,
    operstate: 'unknown',
    isLoopback: true,
    isVirtual: true,
    rxQueue: 0,
    rxQueueCount: facts.nic.queues.length ?? 0,
    rxBufferSize: 0,
    ethtoolAvailable: true,
    headerDataSplit: 'unknown',
    flowSteering: 'off',
    activeRegistration: false,
    ready: false,
  });
  assert.equal(kernelOpcode, ferrings.capabilities().zcrxKernelOpcode);
  assert.deepEqual(kernelSecurityWarnings, ferrings.capabilities().zcrxKernelSecurityWarnings);
  assert.match(note, /blocked/);
  assert.equal(checks.find(({ id }) => id === 'zcrx.device').status, 'fail');
  assert.ok(blockers.some((line) => line.startsWith('lo is the loopback interface; fix: ')));
});

test('a missing interface and a tiny buffer size are blockers, not errors', () => {
  const probe = ferrings.zcrxProbe({ interfaceName: 'no such\0name', rxBufferSize: 511 });
  assert.deepEqual([probe.interfaceExists, probe.interfaceIndex], [false, 0]);
  assert.match(probe.blockers.join('\n'), /not 511.*\[zcrx\.buffer-size\]\n.*\[zcrx\.interface\]/);
});

test('bad probe options name the option', () => {
  for (const [options, name] of [
    [{ interfaceName: '' }, 'RangeError'],
    [{ interfaceName: 7 }, 'TypeError'],
    [{ rxQueue: -1 }, 'RangeError'],
    [{ rxQueue: '1' }, 'TypeError'],
    [{ rxBufferSize: 2 ** 32 }, 'RangeError'],
    [{ rxBufferSize: 0.5 }, 'RangeError'],
    [{ activeRegistration: 'no' }, 'TypeError'],
  ]) {
    const message = new RegExp(`option ${Object.keys(options)} must be`);
    assert.throws(() => ferrings.zcrxProbe({ interfaceName: 'lo', ...options }), { name, message });
  }
  assert.throws(() => ferrings.zcrxProbe('lo'), TypeError);
});

test('every server refuses a queue that is not ready, and none falls back', () => {
  const options = { useZeroCopyReceive: true, zcrxInterfaceName: 'lo' };
  for (const start of [
    () => new ferrings.UringTcpEchoServer(options).start(),
    () => new ferrings.UringHttpServer(options).start(),
    () => new ferrings.UringTcpServer(options).start(() => {}),
    () => ferrings.createTcpServer(options).start(),
  ]) {
    assert.throws(start, { code: 'ERR_FERRINGS_ZCRX_BLOCKED', message: /fix: .*\[zcrx\.device\]/ });
  }
});

test('without zero-copy receive no count of copies is claimed', (t) => {
  const server = new ferrings.UringTcpEchoServer();
  const info = server.start();
  t.after(() => server.stop());
  assert.deepEqual([info.zcrxCopiedBytes, info.zcrxRxBufferSize], [null, 0]);
});
