'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const yaml = require('js-yaml');

const cli = require('./support/cli');

const folder = path.join(cli.root, 'ci', 'action');
const action = yaml.load(fs.readFileSync(path.join(folder, 'action.yml'), 'utf8'));

/** Runs the action's step as a runner does. */
function runAction(inputs, under = []) {
  const [step] = action.runs.steps;
  const workspace = fs.mkdtempSync(path.join(cli.scratch, 'job-'));
  const env = {
    GITHUB_ACTION_PATH: folder,
    GITHUB_OUTPUT: path.join(workspace, 'output'),
    GITHUB_STEP_SUMMARY: path.join(workspace, 'summary'),
    PATH: `${path.dirname(cli.binary)}:${process.env.PATH}`,
  };
  for (const [variable, expression] of Object.entries(step.env)) {
    const [, name] = expression.match(/^\$\{\{ inputs\.(\S+) \}\}$/);
    env[variable] = inputs[name] ?? action.inputs[name].default;
  }
  const command = [...under, step.shell, '-eo', 'pipefail', '-c', step.run];
  const result = cli.execute(command, { env, cwd: workspace });
  return { ...result, read: (name) => fs.readFileSync(path.join(workspace, name), 'utf8') };
}

test('a ready runner passes, with its report, outputs and summary', () => {
  const job = runAction({ require: 'recv, send\nbuffer-ring\n', report: 'out/my report.json' });
  assert.equal(job.status, 0, job.stderr);
  const { verdict } = JSON.parse(job.read('out/my report.json'));
  assert.equal(job.read('output'), `verdict=${verdict}\nreport=out/my report.json\n`);
  assert.match(job.read('summary'), /^## ferrings doctor: ready[^]*\| Gate \| met \|/);
});

test('a runner that denies io_uring fails, and the summary still has the fix', () => {
  const denied = [cli.denyIoUring, 'all', 'EPERM'];
  const job = runAction({}, denied);
  assert.equal(job.status, 2);
  assert.match(job.stdout, /^::error title=transport\.round-trip::/m);
  assert.match(job.read('summary'), /host\.seccomp.*--security-opt/);
  assert.equal(runAction({ 'require-ready': 'false' }, denied).status, 0);
});

test('each gate input reaches the doctor, and a mistyped one fails the job', () => {
  const advisories = cli.sample('advisories-v1.json');
  for (const inputs of [
    { 'require-zcrx': 'true', interface: 'lo', 'rx-queue': '0' },
    { interface: 'no such $(nic)' },
    { require: 'recv\nzcrx.registration' },
    { advisories, policy: cli.save({ forbid: ['EXAMPLE-1'] }) },
  ]) {
    assert.equal(runAction(inputs).status, 2, JSON.stringify(inputs));
  }
  const mistyped = runAction({ 'fail-on': 'wran' });
  assert.equal(mistyped.status, 1);
  assert.match(mistyped.stderr, /did you mean "warn"/);
});

test('the examples in the docs are YAML, and use inputs that exist', () => {
  const page = fs.readFileSync(path.join(cli.root, 'docs', 'gates.md'), 'utf8');
  const examples = [...page.matchAll(/```yaml\n([^`]*)```/g)].map((match) => match[1]);
  const [workflow] = examples.map((example) => yaml.load(example));
  const step = workflow.steps.find(({ uses }) => uses.endsWith('ci/action'));
  for (const name of Object.keys(step.with)) assert.ok(name in action.inputs, name);
});
