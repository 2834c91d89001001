'use strict';
// A real kube-apiserver and its etcd, in a network namespace that has only loopback. No node joins.

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { generateKeyPairSync, randomUUID } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { kubernetesTool } = require('./manifests');
const { attempt, checkout, folder, isolated } = require('./release');

/** Starts them for the length of the test, and returns a function that runs kubectl. */
async function startApiServer(t) {
  const home = folder('api-server');
  const file = (name) => path.join(home, name);
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  fs.writeFileSync(file('key.pem'), privateKey.export({ type: 'sec1', format: 'pem' }));
  fs.writeFileSync(file('tokens.csv'), `${token},test,test,system:masters\n`);

  const children = [];
  const start = ([command, ...words]) => {
    const stdio = ['ignore', 'pipe', fs.openSync(file('log'), 'a')];
    const child = spawn(command, words, { cwd: home, stdio });
    const exit = once(child, 'exit');
    t.after(() => child.kill('SIGKILL') && exit);
    children.push(child);
    return child;
  };
  const etcd = start([...isolated, 'sh', '-c', 'echo; exec "$0"', kubernetesTool('etcd')]);
  // The namespace exists once that line is printed.
  await once(etcd.stdout, 'data');
  const beside = (tool) => ['nsenter', `--net=/proc/${etcd.pid}/ns/net`, kubernetesTool(tool)];
  start([
    ...beside('kube-apiserver'),
    '--etcd-servers=http://127.0.0.1:2379',
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    '--cert-dir=.',
    '--token-auth-file=tokens.csv',
    '--service-account-issuer=test',
    '--service-account-key-file=key.pem',
    '--service-account-signing-key-file=key.pem',
    // No controller runs to make the account that this plugin looks for.
    '--disable-admission-plugins=ServiceAccount',
  ]);

  const connection = [
    '--server=https://127.0.0.1:6443',
    `--certificate-authority=${file('apiserver.crt')}`,
    `--token=${token}`,
  ];
  const env = { HOME: home, KUBECONFIG: file('no-config') };
  const kubectl = (words, input) =>
    attempt([...beside('kubectl'), ...connection, ...words], { cwd: checkout, env, input });
  while (kubectl(['get', '--raw', '/readyz']).status !== 0) {
    const running = children.every((child) => child.exitCode === null);
    assert.ok(running && !t.signal.aborted, fs.readFileSync(file('log'), 'utf8').slice(-2000));
    await sleep(300);
  }
  return kubectl;
}

module.exports = { startApiServer };
