'use strict';
// Builds deploy/Containerfile with buildah, and runs the DaemonSet's container on that image.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { before, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { podmanProfile, rendered } = require('./support/manifests');
const { startPod } = require('./support/pod');
const {
  checkout,
  folder,
  folderInMemory,
  isolated,
  prepared,
  releaseFile,
  run,
} = require('./support/release');
const { copyOfDebian } = require('./support/root');

const METRICS = '/var/lib/node_exporter/textfile_collector/ferrings.prom';
const LABELS = '/etc/kubernetes/node-feature-discovery/features.d/ferrings';
const LIMIT = { timeout: 60_000 };

const { ConfigMap, DaemonSet, SeccompProfile } = rendered('kubernetes-spo');
const store = [
  '--root',
  folderInMemory('images'),
  '--runroot',
  folder('run'),
  '--storage-driver',
  'vfs',
];
const buildah = (...words) =>
  run([...isolated, 'unshare', '--mount', 'buildah', ...store, ...words], {
    env: { BUILDAH_ISOLATION: 'chroot' },
  }).trim();
let image;

/** In place of debian:12-slim: a minimal Debian whose apt finds the libraries in a folder. */
function makeBaseImage(name) {
  const root = copyOfDebian('amd64', folderInMemory('base'));
  const debs = path.join(root, 'srv/debs');
  fs.cpSync(prepared('amd64-debs'), debs, { recursive: true });
  fs.writeFileSync(path.join(debs, 'Packages'), run(['dpkg-scanpackages', '.'], { cwd: debs }));
  fs.writeFileSync(path.join(root, 'etc/apt/sources.list'), 'deb [trusted=yes] file:/srv/debs ./');
  // As the slim image does. Buildah copies the rest several times.
  for (const unused of ['doc', 'info', 'locale', 'man']) {
    fs.rmSync(path.join(root, 'usr/share', unused), { recursive: true, force: true });
  }
  const base = buildah('from', 'scratch');
  run(['cp', '-a', `${root}/.`, buildah('mount', base)]);
  buildah('commit', '--quiet', '--rm', base, name);
}

before(() => {
  makeBaseImage('localhost/base');
  const file = path.join(checkout, 'deploy/Containerfile');
  const options = ['--pull-never', '--build-arg', 'BASE=localhost/base', '--tag', 'ferrings'];
  buildah('build', '--file', file, ...options, releaseFile(''));
  image = buildah('mount', buildah('from', '--pull-never', '--name', 'built', 'ferrings'));
});

function start(t, { policy, args, ...options } = {}) {
  const pod = structuredClone(DaemonSet.spec.template.spec);
  if (args) pod.containers[0].args = args;
  const configMap = policy ? { ...ConfigMap, data: { 'policy.json': policy } } : ConfigMap;
  return startPod(t, { pod, configMap, image, seccomp: SeccompProfile.spec, ...options });
}

/** The metrics and labels of the pod's next run. */
async function nextRun(pod) {
  const written = () =>
    [METRICS, LABELS].map(
      (name) => fs.statSync(pod.hostFile(name), { throwIfNoEntry: false })?.mtimeMs,
    );
  const earlier = written();
  while (written().some((time, index) => time === earlier[index])) {
    assert.ok(pod.running(), pod.log);
    await sleep(20);
  }
  const [metrics, labels] = [METRICS, LABELS].map((name) =>
    fs.readFileSync(pod.hostFile(name), 'utf8'),
  );
  return { metrics, labels };
}

const findingsIn = (metrics) => metrics.match(/^ferrings_(finding|feature_supported)\{.*/gm);

test('the image runs the doctor, and not as root', () => {
  const { config } = JSON.parse(buildah('inspect', '--type', 'image', 'ferrings')).OCIv1;
  assert.deepEqual([...config.Entrypoint, ...config.Cmd], ['ferrings', 'doctor']);
  assert.equal(buildah('run', 'built', 'id', '-u'), '65534');
});

test('the pod writes metrics and labels, and SIGTERM ends its sleep', LIMIT, async (t) => {
  const pod = start(t);
  const { metrics, labels } = await nextRun(pod);
  assert.match(metrics, /^ferrings_gate_passed 1$/m);
  assert.match(metrics, /id="zcrx.net-admin",status="pass"/);
  assert.match(labels, /^# \+expiry-time=[^]*^ferrings-ready=true$/m);
  assert.match(labels, /^ferrings-gate-passed=true$/m);
  await sleep(200);
  pod.terminate();
  assert.equal(await pod.exit, 0, pod.log);
});

test('the pod is held to the limit on locked memory, as other pods are', LIMIT, async (t) => {
  const pod = start(t, { args: ['--json'] });
  while (!/"host\.memlock"[^}]*\}/.test(pod.log)) {
    assert.ok(pod.running(), pod.log);
    await sleep(20);
  }
  assert.match(pod.log, /the locked-memory limit is|locked memory has no limit/);
});

test("the doctor's own seccomp profile changes none of its findings", LIMIT, async (t) => {
  const confined = await nextRun(start(t));
  const unconfined = await nextRun(start(t, { seccomp: undefined }));
  const apartFromFilter = ({ metrics }) =>
    findingsIn(metrics).filter((line) => !line.includes('host.seccomp'));
  assert.deepEqual(apartFromFilter(confined), apartFromFilter(unconfined));
});

test('the pod goes on when the node fails its policy', LIMIT, async (t) => {
  const rules = SeccompProfile.spec.syscalls.filter(
    ({ names }) => !names.includes('io_uring_setup'),
  );
  const seccomp = { ...SeccompProfile.spec, syscalls: rules };
  const pod = start(t, { seccomp, env: { INTERVAL_SECONDS: '0.1' } });
  for (let runs = 0; runs < 3; runs++) {
    const { metrics, labels } = await nextRun(pod);
    assert.match(metrics, /^ferrings_gate_passed 0$/m);
    assert.match(labels, /^ferrings-gate-passed=false$/m);
  }
  assert.match(pod.log, /ferrings seccomp-profile/);
  pod.terminate();
  assert.equal(await pod.exit, 0, pod.log);
});

for (const [fault, options, code, message] of [
  ['a bad policy', { policy: '{"requier": ["ready"]}' }, 64, /policy\.json.*requier/],
  ['a bad option', { args: ['--rx-queue', 'last'] }, 64, /--rx-queue/],
  ['a file that cannot be written', { args: ['--output', '/usr/report'] }, 1, /\/usr\/report/],
  ['a bad interval', { env: { INTERVAL_SECONDS: 'often' } }, 1, /often/],
]) {
  test(`${fault} ends the pod, with the cause in its log`, LIMIT, async (t) => {
    const pod = start(t, options);
    assert.equal(await pod.exit, code, pod.log);
    assert.match(pod.log, message);
  });
}

test("a resource made from Podman's profile lets the doctor pass", LIMIT, async (t) => {
  const ferrings = path.join(checkout, 'prebuilds/linux-x64-glibc/ferrings');
  const words = [
    'seccomp-profile',
    podmanProfile,
    '--format',
    'spo',
    '--caps',
    'NET_ADMIN,IPC_LOCK',
  ];
  const { spec } = JSON.parse(run([ferrings, ...words]));
  const { metrics } = await nextRun(start(t, { seccomp: spec }));
  assert.match(metrics, /^ferrings_gate_passed 1$/m);
});
