'use strict';

// The docs' recipes, taken from the pages and run in a new folder.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const yaml = require('js-yaml');

const rig = require('./support/certify');
const cli = require('./support/cli');

const docs = path.join(cli.root, 'docs');

function blocksOf(page, languages) {
  const text = fs.readFileSync(path.resolve(docs, page), 'utf8');
  return [...text.matchAll(/^ *```(\w*)\n([^]*?)^ *```/gm)]
    .filter(([, language]) => languages.test(language))
    .map(([, , body]) => body);
}

const commandsOf = (page) =>
  blocksOf(page, /^sh$/).flatMap((block) => block.replaceAll('\\\n', '').trim().split('\n'));

const [policy] = blocksOf('gates.md', /^jsonc$/);
const [advisories] = blocksOf('advisories.md', /^json$/);

/** Runs the lines in a new folder that has the docs' policy. A gate may be unmet on this host. */
function follow(lines, { under = [] } = {}) {
  const cwd = fs.mkdtempSync(`${cli.scratch}/recipe-`);
  fs.writeFileSync(`${cwd}/policy.json`, policy);
  assert.notEqual(lines.length, 0);
  const env = { PATH: `${path.dirname(cli.binary)}:${process.env.PATH}` };
  const statuses = lines.map((line) => {
    const { status, stderr } = cli.execute([...under, 'sh', '-c', line], { cwd, env });
    assert.ok(status === 0 || (status === 2 && /--policy/.test(line)), `${line}: ${stderr}`);
    return status;
  });
  return { statuses, read: (file) => fs.readFileSync(`${cwd}/${file}`, 'utf8') };
}

test('the fleet recipe gives a page, and agrees with the doctor', () => {
  const { statuses, read } = follow(commandsOf('gates.md'));
  assert.equal(statuses[1], statuses[2]);
  assert.match(read('fleet.html'), /<h1>[01] of 1 host fail/);
});

test('the recipes for GitLab, for several formats and for an upgrade run', () => {
  const { script } = blocksOf('gates.md', /^yaml$/)
    .map((text) => yaml.load(text))
    .at(-1)['io-uring'];
  assert.match(follow(script).read('ferrings.xml'), /<testsuite /);
  const formats = follow(commandsOf('reports.md'));
  assert.equal(JSON.parse(formats.read('out/ferrings.sarif')).version, '2.1.0');
  const upgrade = commandsOf('runbook.md').filter((line) => /after\.json/.test(line));
  follow(['ferrings doctor --json --output before.json', ...upgrade]);
});

test('the example policies work with the example advisories', () => {
  const [certificateRules] = blocksOf('certification.md', /^json$/);
  cli.assertValid('advisories', JSON.parse(advisories));
  for (const text of [policy, certificateRules]) {
    cli.assertValid('policy', JSON.parse(text.replace(/^ *\/\/.*/gm, '')));
    const words = ['--policy', cli.save(text), '--advisories', cli.save(advisories)];
    const host = cli.recorded(cli.withKernel('6.12.1'));
    assert.equal(cli.report(['doctor', '--from', host, ...words]).exit, 2);
  }
});

test('the recipe for signing runs', { skip: rig.withoutNamespaces() }, async (t) => {
  const hosts = await rig.linkedHosts();
  const peer = await rig.startPeer(hosts.far, '10.97.0.2:9470');
  t.after(() => peer.stop().then(hosts.close));
  const lines = commandsOf('certification.md').filter((line) => /key\.p/.test(line));
  const certify = `FERRINGS_PEER_TOKEN='${rig.TOKEN}' ferrings certify -i near --peer 10.97.0.2:9470 \
    --profile default --allow-virtual --mib 1 --report-dir out --sign key.pem`;
  const { statuses } = follow(lines.toSpliced(2, 0, certify), { under: hosts.near });
  assert.deepEqual(statuses, [0, 0, 0, 0, 0]);
});

// The others need a NIC, a cluster or a download, and run in the lab or with the packages.
test('every command on any page names options that exist', () => {
  const lines = ['../README.md', ...fs.readdirSync(docs).filter((name) => name.endsWith('.md'))]
    .flatMap((page) => blocksOf(page, /^(sh|console|yaml)$/))
    .flatMap((block) => block.replaceAll('\\\n', '').split('\n'));
  const uses = lines.flatMap((line) => [
    ...line.matchAll(/(?:^| |build\/)ferrings ((?:advisories import)|[a-z][a-z-]+)([^|#;&]*)/g),
  ]);
  assert.ok(uses.length > 30);
  for (const [line, command, rest] of uses) {
    const help = cli.run([...command.split(' '), '--help']);
    assert.equal(help.status, 0, line);
    for (const option of rest.match(/(?<= )--[a-z-]+/g) ?? []) {
      assert.match(help.stdout, new RegExp(`${option}\\b`), line);
    }
  }
});
