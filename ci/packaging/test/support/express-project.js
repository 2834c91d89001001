'use strict';
// Express through ferrings/register, in a project that has installed the package.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');

const { checkout, run } = require('./release');

/** For each case: the backend that it must get, and the words that go before its command. */
const EXPRESS_CASES = [
  { ioUring: 'allowed', backend: 'io_uring', filter: [] },
  { ioUring: 'denied', backend: 'epoll', filter: ['./deny-io-uring', 'all', 'EPERM'] },
];

/** After `addProgram` and the install: adds copies of the application and of what it needs. */
function addExpress(project) {
  const application = path.join(project, 'express-app');
  fs.cpSync(require.resolve('./express-program'), path.join(application, 'app.js'));
  fs.cpSync(path.join(project, 'identity.json'), path.join(application, 'identity.json'));
  fs.cpSync(path.join(checkout, 'build/test/deny-io-uring'), path.join(project, 'deny-io-uring'));

  // Into a node_modules of its own, so that these cannot stand in for what ferrings must bring.
  const copied = new Set();
  (function copy(name, dependent) {
    let above = dependent;
    while (!fs.existsSync(path.join(above, 'node_modules', name))) {
      assert.notEqual(above, checkout, `${name} is not installed`);
      above = path.dirname(above);
    }
    const source = path.join(above, 'node_modules', name);
    if (copied.has(source)) return;
    copied.add(source);
    if (above === checkout) {
      run(['mkdir', '-p', path.dirname(path.join(application, 'node_modules', name))]);
      run(['cp', '-rLT', source, path.join(application, 'node_modules', name)]);
    }
    const { dependencies = {} } = require(path.join(source, 'package.json'));
    for (const dependency of Object.keys(dependencies)) copy(dependency, source);
  })('express', checkout);
}

/**
 * Runs one of the cases, and returns the path of the addon that served it.
 * `runInProject` takes a command's words and returns its output.
 */
function checkExpress({ backend, filter }, runInProject) {
  const command = [...filter, 'node', '--import', 'ferrings/register', 'express-app/app.js'];
  const { addon, ...served } = JSON.parse(runInProject(command));
  assert.deepEqual(served, { backend, tls: 'native', requests: 2 });
  return addon;
}

module.exports = { EXPRESS_CASES, addExpress, checkExpress };
