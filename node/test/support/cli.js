'use strict';
// Runs the real `ferrings` binary, and makes recorded hosts for it to judge.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const Ajv = require('ajv');

const root = path.join(__dirname, '..', '..', '..');
const binary = path.join(root, 'build', 'ferrings');
const denyIoUring = path.join(root, 'build', 'test', 'deny-io-uring');
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-cli-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));

const cleanEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(FERRINGS_|NO_COLOR$)/.test(name)),
);

function execute([command, ...words], { env, ...options } = {}) {
  const result = spawnSync(command, words, {
    encoding: 'utf8',
    maxBuffer: 64 << 20,
    env: { ...cleanEnvironment, ...env },
    ...options,
  });
  assert.ifError(result.error);
  return result;
}

/** `under` is a command that runs the rest of its arguments. */
function run(words, { under = [], ...options } = {}) {
  return execute([...under, binary, ...words], options);
}

const ajv = new Ajv({ strictTypes: false });
const validators = new Map();

function assertValid(schema, value) {
  if (!validators.has(schema)) {
    validators.set(schema, ajv.compile(require(`${root}/reports/schemas/${schema}.schema.json`)));
  }
  const validate = validators.get(schema);
  assert.ok(validate(value), ajv.errorsText(validate.errors));
}

/** The JSON report of a run, checked against its schema, with the exit code as `exit`. */
function reportOf(result) {
  assert.ok(result.status === 0 || result.status === 2, `${result.status}: ${result.stderr}`);
  const value = JSON.parse(result.stdout);
  assertValid('report', value);
  return { ...value, exit: result.status };
}

function report(words, options) {
  return reportOf(run([...words, '--json'], options));
}

function finding(doctorReport, id) {
  const found = doctorReport.findings.find((candidate) => candidate.id === id);
  assert.ok(found, `no finding ${id}`);
  return found;
}

/** The host.* findings that warn, fail or are unknown, as `{ id: status }`. */
function suspects(doctorReport) {
  return Object.fromEntries(
    doctorReport.findings
      .filter(({ id, status }) => id.startsWith('host.') && !['pass', 'skipped'].includes(status))
      .map(({ id, status }) => [id, status]),
  );
}

function assertUsageError(words, message, options) {
  const result = run(words, options);
  assert.equal(result.status, 64, `${words.join(' ')}: ${result.stderr}`);
  assert.equal(result.stdout, '');
  assert.match(result.stderr, message);
}

let files = 0;

/** Saves text, bytes or a value as JSON, and returns the path. */
function save(content, name = `file-${++files}.json`) {
  const file = path.join(scratch, name);
  const raw = typeof content === 'string' || Buffer.isBuffer(content);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, raw ? content : JSON.stringify(content, null, 2));
  return file;
}

function sample(name) {
  return path.join(root, 'reports', 'test', 'samples', name);
}

/** A saved report of a healthy host, with no advisory and a ready NIC, after `changes`. */
function recorded(...changes) {
  const saved = JSON.parse(fs.readFileSync(sample('doctor-v1.json'), 'utf8'));
  for (const change of changes) change(saved);
  return save(saved);
}

const withHost = (facts) => (saved) => Object.assign(saved.host, facts);
const withKernel = (release, build = '#1 SMP', signature = '') =>
  withHost({ kernel: { release, build, signature } });
const withFeature = (name, result) => (saved) => (saved.capabilities.features[name] = result);

/** io_uring_setup fails with `errno`, and the three blank calls get `answers`. */
const refusing =
  (errno, answers = [errno, 'EBADF', 'EBADF']) =>
  (saved) => {
    const { features } = saved.capabilities;
    for (const name of Object.keys(features)) {
      features[name] = { support: 'not-tested', step: 'needs io-uring' };
    }
    features['io-uring'] = { support: 'no', step: 'io_uring_setup', errno };
    const error = { errno: os.constants.errno[errno], step: 'io_uring_setup', detail: '' };
    saved.experiments.roundTrip = { error };
    saved.experiments.memlock = { error: { errno: 0, step: 'not read', detail: '' } };
    saved.experiments.blankCalls = ['setup', 'enter', 'register'].map((call, index) => ({
      call: `io_uring_${call}`,
      answer: answers[index],
    }));
    saved.zcrx.facts.kernel = { error };
  };

/** An `under` for a network namespace of the test's own, after the shell commands in `setUp`. */
function ownNetwork(setUp = 'ip link set lo up') {
  const unshare = process.getuid() === 0 ? ['unshare', '-n'] : ['unshare', '-rn'];
  return [...unshare, 'sh', '-ec', `PATH=$PATH:/usr/sbin:/sbin; ${setUp}; exec "$@"`, 'sh'];
}

/** A `skip` option for tests that need one. */
function withoutOwnNetwork() {
  return execute([...ownNetwork(), 'true']).status !== 0 && 'network namespaces are not allowed';
}

module.exports = {
  assertUsageError,
  assertValid,
  binary,
  denyIoUring,
  execute,
  finding,
  ownNetwork,
  recorded,
  refusing,
  report,
  reportOf,
  root,
  run,
  sample,
  save,
  scratch,
  suspects,
  withFeature,
  withHost,
  withKernel,
  withoutOwnNetwork,
};
