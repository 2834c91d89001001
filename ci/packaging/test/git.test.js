'use strict';
// `npm install git+file://`, from a repository that holds the checkout's files as they are now.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { before, test } = require('node:test');

const { EXPRESS_CASES, addExpress, checkExpress } = require('./support/express-project');
const {
  addProgram,
  attempt,
  checkout,
  folder,
  isolated,
  onlyWith,
  run,
} = require('./support/release');

const repository = folder('repository');
const install = ['npm', 'install', '--prefer-offline', '--no-audit', `git+file://${repository}`];

function project(name) {
  const cwd = folder(name);
  fs.writeFileSync(path.join(cwd, 'package.json'), '{}');
  return { cwd };
}

before(() => {
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.invalid'];
  const listed = run([...git, 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: checkout,
  });
  for (const name of listed.split('\0').filter(Boolean)) {
    const file = path.join(checkout, name);
    if (fs.existsSync(file)) fs.cpSync(file, path.join(repository, name));
  }
  for (const words of [['init'], ['add', '.'], ['commit', '--no-gpg-sign', '-m', 'Checkout']]) {
    run([...git, ...words], { cwd: repository });
  }
});

test('where system packages are missing, it names exactly those', () => {
  const hide = 'for name in CLI bpf; do mount -t tmpfs none /usr/include/$name; done; exec "$@"';
  const command = ['unshare', '--mount', 'sh', '-ec', hide, 'sh', ...install];
  const { status, stderr } = attempt(command, project('lacking'));
  assert.notEqual(status, 0);
  assert.match(stderr, / apt-get install libbpf-dev libcli11-dev$/m);
});

test('it builds, and runs the doctor and io_uring servers', onlyWith('git'), async (t) => {
  const options = project('complete');
  run(install, options);
  addProgram(options.cwd);
  const { addon, libnl } = JSON.parse(run([...isolated, process.execPath, 'program.js'], options));
  assert.ok(addon.startsWith(path.join(options.cwd, 'node_modules/ferrings/prebuilds')), addon);
  assert.match(libnl, /^(\/usr)?\/lib/);

  addExpress(options.cwd);
  for (const each of EXPRESS_CASES) {
    const name = `Express serves HTTPS through ferrings/register, with io_uring ${each.ioUring}`;
    await t.test(name, () => {
      const served = checkExpress(each, (command) => run([...isolated, ...command], options));
      assert.equal(served, addon);
    });
  }
});
