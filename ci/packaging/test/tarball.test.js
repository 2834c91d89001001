'use strict';
// The tarball on hosts that have no compiler and none of our libraries.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { before, test } = require('node:test');

const { EXPRESS_CASES, addExpress, checkExpress } = require('./support/express-project');
const release = require('./support/release');
const { addNode, addNpm, addTests, copyOfDebian, inside } = require('./support/root');

const { attempt, run } = release;
const PREBUILD = '/app/node_modules/ferrings/prebuilds/linux-x64-glibc';
const FROM_PREBUILD = { addon: `${PREBUILD}/ferrings.node`, libnl: `${PREBUILD}/libnl-3.so.200` };
const debian = copyOfDebian('amd64');

before(() => {
  addNode(debian);
  addNpm(debian);
  fs.cpSync(release.tarball, path.join(debian, 'tmp/ferrings.tgz'));
  release.addProgram(path.join(debian, 'app'));
  fs.writeFileSync(path.join(debian, 'app/package.json'), '{}');
  run(inside(debian, 'npm', 'install', '--ignore-scripts', '--offline', '/tmp/ferrings.tgz'));
  addExpress(path.join(debian, 'app'));
});

test('a minimal Debian runs the doctor and io_uring servers', () => {
  const present = run(['find', path.join(debian, 'usr'), '!', '-type', 'd', '-printf', '%f\n']);
  assert.match(present, /^libc\.so\.6$/m);
  assert.doesNotMatch(present, /^(cc|gcc|g\+\+|clang|cmake|make)$/m);
  assert.doesNotMatch(present, /^lib(uring|nl-3|elf|bpf|sodium|fmt)\./m);

  const ran = JSON.parse(run(inside(debian, 'node', 'program.js')));
  assert.deepEqual(ran, { ...FROM_PREBUILD, glibc: '2.36' });
  const doctor = run(inside(debian, 'npm', 'exec', '--offline', '--', 'ferrings', 'doctor'));
  assert.match(doctor, /^ferrings [\d.]+: ready/);
});

test('so does a host that has nothing but glibc 2.28 and Node', () => {
  const root = release.folder('oldest');
  const toolchain = process.env.PACKAGE_TEST_TOOLCHAIN;
  const libc = path.join(toolchain, 'x86_64-conda-linux-gnu/sysroot/lib64');
  const forNode = ['libstdc++.so.6', 'libgcc_s.so.1'].map((name) => `${toolchain}/lib/${name}`);
  const ofGlibc = fs
    .readdirSync(libc)
    .filter((name) => /^(ld-linux-x86-64|lib(c|m|dl|rt|pthread|util))\.so\.\d$/.test(name))
    .map((name) => path.join(libc, name));
  run(['cp', '-L', ...ofGlibc, ...forNode, release.folder('oldest/lib64')]);
  run(['cp', '-a', path.join(debian, 'app'), root]);
  addNode(root);

  const ran = JSON.parse(run(inside(root, 'node', 'program.js')));
  assert.deepEqual(ran, { ...FROM_PREBUILD, glibc: '2.28' });
});

for (const each of EXPRESS_CASES) {
  test(`Express serves HTTPS through ferrings/register, with io_uring ${each.ioUring}`, () => {
    const addon = checkExpress(each, (command) => run(inside(debian, ...command)));
    assert.equal(addon, FROM_PREBUILD.addon);
  });
}

for (const [target, pretence] of [
  ['linux-riscv64-glibc', "Object.defineProperty(process, 'arch', { value: 'riscv64' })"],
  [
    'linux-x64-musl',
    `const fs = require('fs'), read = fs.readFileSync;
     fs.readFileSync = (file, ...rest) =>
       file === '/proc/self/maps' ? '7f00-7f01 r-xp /lib/ld-musl-x86_64.so.1' : read(file, ...rest)`,
  ],
]) {
  test(`a Node that seems to be on ${target} falls back, and names what it lacks`, () => {
    const program = `${pretence}; require('./node_modules/ferrings/node/examples/echo.js')`;
    const { status, stdout, stderr } = attempt(inside(debian, 'node', '-e', program));
    assert.equal(status, 0, stderr);
    assert.match(stdout, /^Reply: hello, io_uring\nBackend: node\n/);
    assert.match(stdout, RegExp(`is not in .*prebuilds/${target}\\. Install the package from git`));
  });
}

// Only the certifier uses libbpf, libelf and libsodium.
test('the prebuilt binary certifies a link between two namespaces', async (t) => {
  const copy = release.unpackTarball(release.folder('certifier'));
  addTests(copy);
  fs.symlinkSync('prebuilds/linux-x64-glibc', path.join(copy, 'build'));
  fs.rmSync(path.join(copy, 'node_modules'), { recursive: true });
  fs.symlinkSync(path.join(release.checkout, 'node_modules'), path.join(copy, 'node_modules'));
  const rig = require(path.join(copy, 'node/test/support/certify'));

  const hosts = await rig.linkedHosts();
  t.after(() => hosts.close());
  const peer = await rig.startPeer(hosts.far, '10.97.0.2:9470');
  t.after(() => peer.stop());
  const words = '--peer 10.97.0.2:9470 -i near --profile default --allow-virtual --mib 8';
  rig.assertVerdict(await rig.startCertify(hosts.near, words.split(' ')).done, 'certified');
});
