'use strict';
// Runs a pod's one container under bubblewrap, as its manifest asks. The "node" is a folder and a
// network namespace with only loopback.

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');

const { folder, isolated, run } = require('./release');

function sourceOf({ hostPath, configMap: reference }, configMap, node) {
  const source = path.join(node, hostPath?.path ?? 'config-map');
  fs.mkdirSync(source, { recursive: true });
  if (reference) {
    assert.equal(reference.name, configMap.metadata.name);
    for (const [name, text] of Object.entries(configMap.data)) {
      fs.writeFileSync(path.join(source, name), text);
    }
  }
  return source;
}

function sandboxOptions({ pod, configMap, image, env }, node) {
  const [container] = pod.containers;
  const { capabilities, ...security } = container.securityContext;
  // What bubblewrap is given below.
  assert.equal(pod.hostNetwork, true);
  assert.deepEqual(security, {
    runAsUser: 0,
    runAsGroup: 0,
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
  });
  const variables = {
    PATH: '/usr/sbin:/usr/bin:/sbin:/bin',
    ...Object.fromEntries(container.env.map(({ name, value }) => [name, value])),
    ...env,
  };
  const mounts = container.volumeMounts.flatMap(({ name, mountPath, readOnly }) => {
    const volume = pod.volumes.find((candidate) => candidate.name === name);
    return [readOnly ? '--ro-bind' : '--bind', sourceOf(volume, configMap, node), mountPath];
  });
  return [
    ...['--unshare-pid', '--as-pid-1', '--unshare-ipc', '--die-with-parent', '--clearenv'],
    ...['--bind', image, '/', '--proc', '/proc', '--dev', '/dev', '--ro-bind', '/sys', '/sys'],
    ...[...mounts, '--remount-ro', '/', '--chdir', '/'],
    ...Object.entries(variables).flatMap((pair) => ['--setenv', ...pair]),
    ...capabilities.drop.flatMap((name) => ['--cap-drop', name]),
    ...capabilities.add.flatMap((name) => ['--cap-add', `CAP_${name}`]),
  ];
}

function compiledFilter(profile, node) {
  const file = path.join(node, 'filter.bpf');
  // Debian's own Python, since that is the one with the module.
  const compile = ['/usr/bin/python3', path.join(__dirname, 'compile-seccomp.py')];
  fs.writeFileSync(
    file,
    run(compile, { input: Buffer.from(JSON.stringify(profile)), encoding: 'buffer' }),
  );
  return fs.openSync(file, 'r');
}

let started = 0;

/** `image` is a root folder, `seccomp` an OCI profile, and `env` replaces the pod's variables. */
function startPod(t, options) {
  const node = folder(`node-${++started}`);
  const file = (name) => path.join(node, name);
  const { command, args = [] } = options.pod.containers[0];
  // The kubelet would rewrite these.
  assert.doesNotMatch(command.join(' '), /\$[$(]/);
  const descriptors = [fs.openSync(file('info.json'), 'w')];
  const sandbox = ['bwrap', ...sandboxOptions(options, node), '--info-fd', '3'];
  if (options.seccomp) {
    descriptors.push(compiledFilter(options.seccomp, node));
    sandbox.push('--seccomp', '4');
  }
  const [program, ...words] = [...isolated, ...sandbox, '--', ...command, ...args];
  const child = spawn(program, words, { stdio: ['ignore', 'pipe', 'pipe', ...descriptors] });
  for (const descriptor of descriptors) fs.closeSync(descriptor);
  const firstProcess = () => JSON.parse(fs.readFileSync(file('info.json'), 'utf8'))['child-pid'];
  const pod = {
    log: '',
    running: () => child.exitCode === null && child.signalCode === null,
    exit: once(child, 'close').then(([code]) => code),
    terminate: () => process.kill(firstProcess(), 'SIGTERM'),
    hostFile: file,
  };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (pod.log += text));
  t.after(async () => {
    child.kill('SIGKILL');
    await pod.exit;
  });
  return pod;
}

module.exports = { startPod };
