'use strict';
// The release under test, and what ci/test-package has prepared for it.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const checkout = path.resolve(__dirname, '../../../..');
const { version } = require(path.join(checkout, 'package.json'));
const releaseFile = (name) => path.join(checkout, 'build', 'release', name);
const tarball = releaseFile(`ferrings-${version}.tgz`);
const chosen = (process.env.PACKAGE_TEST_CHOSEN ?? '').split(' ');

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-package-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));

function folder(name) {
  const made = path.join(scratch, name);
  fs.mkdirSync(made, { recursive: true });
  return made;
}

/** For many files that are synced to disk, which can take a minute to write and remove there. */
function folderInMemory(name) {
  const made = folder(name);
  run(['mount', '-t', 'tmpfs', '-o', 'mode=755', 'tmpfs', made]);
  process.prependListener('exit', () => run(['umount', '--lazy', made]));
  return made;
}

/** A user's environment: nothing of the test runner's, and nothing that steers ferrings. */
const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(FERRINGS_|NODE_TEST_)/.test(name)),
);

function attempt([command, ...words], options = {}) {
  const limits = { timeout: 1_800_000, killSignal: 'SIGKILL', maxBuffer: 1 << 26 };
  const env = { ...ENVIRONMENT, ...options.env };
  const result = spawnSync(command, words, { encoding: 'utf8', ...limits, ...options, env });
  if (result.error) throw result.error;
  return result;
}

/** The output of a command that must succeed. */
function run(command, options) {
  const { status, stdout, stderr } = attempt(command, options);
  assert.equal(status, 0, `${command.join(' ')}\n${stdout}\n${stderr}`);
  return stdout;
}

function unpackTarball(destination) {
  fs.mkdirSync(destination, { recursive: true });
  run(['tar', '-xzf', tarball, '-C', destination, '--strip-components=1']);
  return destination;
}

/** Puts the user's program, and the key that it serves TLS with, in a project's folder. */
function addProgram(project) {
  const { makeCertificates } = require(path.join(checkout, 'node/test/support/certificates'));
  fs.cpSync(require.resolve('./user-program'), path.join(project, 'program.js'));
  fs.writeFileSync(path.join(project, 'identity.json'), JSON.stringify(makeCertificates().server));
}

module.exports = {
  addProgram,
  attempt,
  checkout,
  folder,
  folderInMemory,
  releaseFile,
  run,
  tarball,
  unpackTarball,
  version,
  deb: (architecture) => releaseFile(`ferrings_${version}_${architecture}.deb`),
  rpm: (architecture) => releaseFile(`ferrings-${version}-1.${architecture}.rpm`),
  prepared: (name) => path.join(process.env.PACKAGE_TEST_ROOTS, name),
  /** The words before a command that give it a loopback device and no other network. */
  isolated: ['unshare', '--net', 'sh', '-ec', 'ip link set lo up; exec "$@"', 'sh'],
  /** Test options that skip unless ci/test-package was given that flag. */
  onlyWith: (flag) => ({ skip: !chosen.includes(flag) && `needs ci/test-package --${flag}` }),
};
