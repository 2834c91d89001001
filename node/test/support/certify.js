'use strict';

// Runs `ferrings certify` and `ferrings peer` as an operator would, on two hosts. A host is the
// words that go before a command to run it there.

const assert = require('node:assert/strict');
const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');

const { assertValid, binary, scratch } = require('./cli');

const TOKEN = 'the-secret-of-this-test';
const REPORTS = ['certificate.html', 'certificate.json', 'certificate.md', 'junit.xml'];
const ENVIRONMENT = {
  ...process.env,
  PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
  FERRINGS_PEER_TOKEN: TOKEN,
};

const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

function shell(host, script) {
  const [file, ...words] = [...host, 'sh', '-ec', script];
  return execFileSync(file, words, { env: ENVIRONMENT, encoding: 'utf8' });
}

function start(host, command, env = {}) {
  const [file, ...words] = [...host, ...command];
  const child = spawn(file, words, { env: { ...ENVIRONMENT, ...env } });
  const output = { stdout: '', stderr: '' };
  running.add(child);
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  const done = once(child, 'close').then(([status]) => {
    running.delete(child);
    return { status, ...output };
  });
  async function printed(pattern) {
    while (!pattern.test(output.stdout + output.stderr)) {
      assert.ok(running.has(child), `no ${pattern} in:\n${output.stdout}${output.stderr}`);
      await Promise.race([once(child, 'output'), done]);
    }
  }
  function stop(signal = 'SIGTERM') {
    child.kill(signal);
    return done;
  }
  return { pid: child.pid, output, done, printed, stop };
}

function ferrings(host, words, env) {
  return start(host, [binary, ...words], env).done;
}

async function startPeer(host, address, words = [], env = {}) {
  const peer = start(host, [binary, 'peer', '--listen', address, ...words], env);
  await peer.printed(/listening on/);
  return peer;
}

/** Whatever the verdict, `done` checks the exit code, the schema, and that every report is there. */
function startCertify(host, words, env, folder = fs.mkdtempSync(path.join(scratch, 'run-'))) {
  const run = start(host, [binary, 'certify', '--report-dir', folder, ...words], env);
  const done = run.done.then((result) => {
    const signature = words.includes('--sign') ? ['certificate.json.sig'] : [];
    assert.deepEqual(
      fs.readdirSync(folder).sort(),
      [...REPORTS, ...signature].sort(),
      result.stderr,
    );
    const texts = REPORTS.map((name) => fs.readFileSync(path.join(folder, name), 'utf8'));
    const certificate = JSON.parse(texts[1]);
    assertValid('certificate', certificate);
    if (result.status !== null) {
      assert.equal(result.status, certificate.verdict === 'certified' ? 0 : 2, result.stderr);
    }
    assert.ok(![...texts, result.stdout, result.stderr].join().includes(TOKEN));
    const stage = (name) => certificate.evidence.stages.find((one) => one.name === name);
    const file = path.join(folder, 'certificate.json');
    return { ...result, folder, file, texts, certificate, stage };
  });
  return { ...run, done };
}

function assertVerdict({ certificate, stdout, stderr }, verdict, reason = /./) {
  assert.equal(certificate.verdict, verdict, stderr + stdout);
  assert.match(certificate.reasons.join('\n'), reason);
}

/** Two network namespaces that end with this process: `near` at 10.97.0.1, `far` at 10.97.0.2. */
async function linkedHosts() {
  const holders = [0, 1].map(() => start([], ['unshare', '--net', 'sh', '-c', 'echo in; read _']));
  await Promise.all(holders.map((holder) => holder.printed(/^in/)));
  const [near, far] = holders.map(({ pid }) => ['nsenter', `--net=/proc/${pid}/ns/net`]);
  shell(near, `ip link add near type veth peer name far netns ${holders[1].pid}`);
  for (const [host, name, number] of [
    [near, 'near', 1],
    [far, 'far', 2],
  ]) {
    shell(
      host,
      `ip address add 10.97.0.${number}/24 dev ${name}
       ip address add fd97::${number}/64 dev ${name} nodad
       ip link set lo up
       ip link set ${name} up`,
    );
  }
  shell(
    near,
    'for _ in $(seq 100); do ip link show near | grep -q "state UP" && break; sleep .1; done',
  );
  return { near, far, close: () => Promise.all(holders.map((holder) => holder.stop())) };
}

/** False, or the reason to skip. */
function withoutNamespaces() {
  try {
    execFileSync('unshare', ['--net', 'true'], { stdio: 'ignore' });
    return false;
  } catch {
    return 'making a network namespace needs root';
  }
}

module.exports = {
  TOKEN,
  assertVerdict,
  ferrings,
  linkedHosts,
  scratch,
  shell,
  startCertify,
  startPeer,
  withoutNamespaces,
};
