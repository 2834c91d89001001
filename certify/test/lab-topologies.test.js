'use strict';

// Certification through the interfaces that real hosts stack on a NIC. It runs in the lab's 7.3
// guest, on a software NIC that answers as mlx5 does.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { after, before, test } = require('node:test');

const rig = require('../../node/test/support/certify');

assert.ok(
  process.env.FERRINGS_LAB,
  'this reconfigures a NIC, so it runs only in a guest of ci/lab',
);

const { assertVerdict, ferrings, shell } = rig;
const HERE = [];
const THERE = ['ip', 'netns', 'exec', 'peer'];
const MiB = 1 << 20;

const start = (name, peer, ...words) =>
  rig.startCertify(HERE, [
    '-i',
    name,
    '--peer',
    peer,
    '--allow-virtual',
    '--mib',
    '2',
    '--setup',
    ...words,
  ]);

let peer;
before(async () => (peer = await rig.startPeer(THERE, '[::]:9470')));
after(() => peer.stop());

test('three queues at once, with a thread and a port each', async () => {
  const started = start('zc0', '10.99.0.2:9470', '--rx-queue', '1,2,3', '--mib', '6');
  await started.printed(/bind +passed/);
  const rings = fs
    .readdirSync(`/proc/${started.pid}/task`)
    .filter((thread) => Number(thread) !== started.pid);
  const run = await started.done;
  fs.cpSync(run.folder, '/run/lab/out/three-queues', { recursive: true });
  assertVerdict(run, 'certified');
  assert.ok(rings.length >= 3, `threads: ${rings}`);
  assert.match(run.certificate.headline, /queues 1, 2, 3$/);
  const { lanes } = run.certificate.evidence;
  assert.deepEqual(
    lanes.map(({ rxQueue, port }) => [rxQueue, port]),
    [
      [1, 9471],
      [2, 9472],
      [3, 9473],
    ],
  );
  const { queues, napiIds } = run.stage('zcrx-bulk').traffic;
  assert.deepEqual(
    queues.map(({ queue, payloadBytes }) => [queue, payloadBytes >= 2 * MiB]),
    [
      [1, true],
      [2, true],
      [3, true],
    ],
  );
  assert.deepEqual(napiIds.sort(), lanes.map(({ napiId }) => napiId).sort());
});

test('no run takes every queue', async () => {
  const run = await start('zc0', '10.99.0.2:9470', '--rx-queue', '0,1,2,3').done;
  assertVerdict(run, 'blocked', /needs one of its queues for other traffic/);
});

test('through a bridge, over IPv6, at MTU 9000', async (t) => {
  t.after(() => shell(HERE, 'ip link delete br0'));
  shell(THERE, 'ip link set zc1 mtu 9000; ip address add fd96::2/64 dev zc1 nodad');
  shell(
    HERE,
    `ip link add br0 up type bridge mcast_snooping 0
     ip link set zc0 mtu 9000 master br0
     ip address add fd96::1/64 dev br0 nodad`,
  );
  const run = await start('zc0', '[fd96::2]:9470').done;
  assertVerdict(run, 'certified');
  assert.match(run.stage('route').detail, /reached by br0 \(bridge\) on zc0 from fd96::1$/);
  assert.equal(run.certificate.fingerprint.mtu, '9000');
  // The ring alone takes 16 KiB for each of its 1,024 entries.
  assert.equal(run.certificate.evidence.lanes[0].areaBytes, (16 + 64) * MiB);
  const [{ packets, payloadBytes }] = run.stage('zcrx-bulk').traffic.queues;
  assert.ok(payloadBytes / packets > 4000, 'the frames were jumbo frames');
});

test('through a VLAN on a bond, which could move the flow', async (t) => {
  t.after(() => shell(HERE, 'ip link delete bond0; ip link delete spare'));
  shell(
    THERE,
    'ip link add link zc1 name v7 up type vlan id 7; ip address add 10.95.0.2/24 dev v7',
  );
  shell(
    HERE,
    `ip link add spare type veth peer name spare-end
     ip link set spare-end up
     ip link add bond0 type bond mode active-backup
     ip link set zc0 down
     ip link set zc0 master bond0
     ip link set spare master bond0
     ip link set bond0 up
     ip link add link bond0 name bond0.7 up type vlan id 7
     ip address add 10.95.0.1/24 dev bond0.7`,
  );
  const run = await start('bond0.7', '10.95.0.2:9470').done;
  assertVerdict(run, 'certified', /bond0 can fail over and move a flow to spare/);
  assert.equal(run.certificate.evidence.interface, 'zc0');
  assert.match(run.stage('route').detail, /bond0\.7 \(vlan\) on bond0 \(bond\) on zc0/);

  const refused = await ferrings(HERE, ['zcrx-setup', '-i', 'bond0', '--port', '80']);
  assert.match(refused.stderr, /name the device that it stands on: --interface zc0/);

  shell(HERE, 'ip link set bond0 type bond active_slave spare');
  const standby = await start('zc0', '10.95.0.2:9470').done;
  assertVerdict(standby, 'blocked', /zc0 only stands by in bond0; fix: ip link set dev bond0/);
});
