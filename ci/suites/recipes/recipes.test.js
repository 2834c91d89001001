'use strict';
// Runs docs/recipes.md. In each of its sections:
//   a block that starts with `// NAME` is a file, which the other sections may use too;
//   the `sh` block prepares, and with its last line starts, a server on port 3000;
//   the `console` block is the client's commands, and all that they print;
//   a `text` block has lines that the server prints.

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');
const { promisify } = require('node:util');

const esbuild = require('esbuild');

const checkout = path.resolve(__dirname, '../../..');
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-recipes-'));

const recipes = fs
  .readFileSync(path.join(checkout, 'docs/recipes.md'), 'utf8')
  .split(/^## /m)
  .slice(1)
  .map((section) => ({
    title: section.split('\n')[0],
    blocks: [...section.matchAll(/^```(\w+)\n([^]*?)^```$/gm)].map(([, kind, text]) => ({
      kind,
      text,
      file: /^\/\/ (\S+)\n/.exec(text)?.[1],
    })),
  }));

// Turbopack follows no link out of a project.
const MOUNT_LARGE_PACKAGES = 'mkdir node_modules; mount --bind "$LARGE_PACKAGES" node_modules';

/** What the page takes for granted. It may return shell commands to run first. */
const PREPARATIONS = {
  NestJS: (project) =>
    void esbuild.buildSync({
      entryPoints: [path.join(project, 'src/main.ts')],
      outdir: path.join(project, 'dist'),
      format: 'cjs',
      tsconfigRaw: { compilerOptions: { experimentalDecorators: true } },
    }),
  'Next.js': (project) => {
    // With a TypeScript file in sight, Next.js would set out to check it.
    fs.rmSync(path.join(project, 'src'), { recursive: true });
    return MOUNT_LARGE_PACKAGES;
  },
  // A daemon that was started elsewhere, as on a host with several applications.
  pm2: () => `${MOUNT_LARGE_PACKAGES}; (pm2=$PWD/node_modules/.bin/pm2; cd /; "$pm2" ping)`,
};

/** Whatever starts in here, pm2's daemon too, ends with the command. */
const ISOLATED = [
  ...['--net', '--pid', '--fork', '--kill-child', '--mount-proc'],
  ...(process.getuid() === 0 ? [] : ['--map-root-user']),
];

function makeProject(title) {
  const project = path.join(scratch, title.replace(/\W/g, '-'));
  const files = recipes.flatMap(({ blocks }) => blocks).filter(({ file }) => file);
  for (const { file, text } of [...files, { file: 'package.json', text: '{}' }]) {
    fs.mkdirSync(path.dirname(path.join(project, file)), { recursive: true });
    fs.writeFileSync(path.join(project, file), text);
  }
  return project;
}

/** A user's: nothing of the test runner's, nothing that steers ferrings, and no calls home. */
function environmentOf(project) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(FERRINGS_|NODE_)|_proxy$/i.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    HOME: project,
    LARGE_PACKAGES: path.join(__dirname, 'node_modules'),
    NEXT_TELEMETRY_DISABLED: '1',
    NO_COLOR: '1',
    PM2_DISABLE_VERSION_CHECK: 'true',
    PM2_DISCRETE_MODE: 'true',
    PM2_HOME: path.join(project, '.pm2'),
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
  };
}

async function runRecipe({ title, blocks }) {
  const linesOf = (wanted) =>
    blocks.filter(({ kind }) => kind === wanted).flatMap(({ text }) => text.trimEnd().split('\n'));
  const commands = linesOf('sh');
  const session = linesOf('console');
  const isCommand = (line) => line.startsWith('$ ');
  const answers = session.filter((line) => !isCommand(line));
  assert.match([...answers, ...linesOf('text')].join('\n'), /io_uring/, 'it shows no backend');

  const project = makeProject(title);
  fs.writeFileSync(path.join(project, 'expected.log'), linesOf('text').join('\n'));
  const script = `
    ip link set lo up
    exec 3>&1 >server.log 2>&1
    within_30_s() {
      for _ in {1..300}; do "$@" && return; sleep 0.1; done
      echo "Gave up waiting for: $*"; exit 1
    }
    listening() { [[ $(ss -Hltn 'sport = 3000') ]]; }
    ${PREPARATIONS[title]?.(project) ?? ''}
    ${commands.join('\n')} &
    within_30_s listening
    ${session
      .filter(isCommand)
      .map((line) => `${line.slice(2)} >&3; echo >&3`)
      .join('\n')}
    mapfile -t expected <expected.log
    for line in "\${expected[@]}"; do within_30_s grep -qF -- "$line" server.log; done`;
  const { stdout } = await promisify(execFile)('unshare', [...ISOLATED, 'bash', '-ec', script], {
    cwd: project,
    env: environmentOf(project),
    timeout: 300_000,
    killSignal: 'SIGKILL',
  }).catch((error) => {
    const log = path.join(project, 'server.log');
    assert.fail(`${error.message}\n${fs.existsSync(log) ? fs.readFileSync(log, 'utf8') : ''}`);
  });
  assert.deepEqual(stdout.split('\n').filter(Boolean), answers);
}

// The projects find ferrings and the checkout's packages in the folder above them.
before(() => {
  const packages = path.join(scratch, 'node_modules');
  fs.mkdirSync(packages);
  fs.symlinkSync(checkout, path.join(packages, 'ferrings'));
  for (const name of fs.readdirSync(path.join(checkout, 'node_modules'))) {
    fs.symlinkSync(path.join(checkout, 'node_modules', name), path.join(packages, name));
  }
});
after(() => fs.rmSync(scratch, { recursive: true, force: true }));

test('the page has every recipe', () => {
  assert.deepEqual(
    recipes.map(({ title }) => title),
    ['Express', 'Fastify', 'NestJS', 'Next.js', 'gRPC', 'pm2', 'OpenTelemetry', 'A bundler'],
  );
});

describe('a recipe answers as the page says', { concurrency: 2 }, () => {
  for (const recipe of recipes) test(recipe.title, () => runRecipe(recipe));
});
