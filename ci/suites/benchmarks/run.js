'use strict';

// Runs the cases in cases/. A case is { name, run(settings) }, which resolves to rows:
// { measure, ours, theirs, peer, ratio, target }. Everything but `measure` and `ours` may be absent.
// A target is { least } or { most }, on the ratio if there is one and on `ours` otherwise.

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { parseArgs } = require('node:util');

const { format, publish } = require('./lib/publish');

const USAGE =
  'ci/bench [--list] [--baseline CHECKOUT] [--json FILE] [--publish] [--rounds N] [--seconds N] [CASE...]';
const options = {
  baseline: { type: 'string' },
  json: { type: 'string' },
  list: { type: 'boolean' },
  publish: { type: 'boolean' },
  rounds: { type: 'string', default: '7' },
  seconds: { type: 'string', default: '2' },
};

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

function readArguments() {
  try {
    return parseArgs({ allowPositionals: true, options });
  } catch (error) {
    return fail(`${error.message.split('. ')[0]}\nusage: ${USAGE}`);
  }
}

const { values, positionals } = readArguments();

function count(name) {
  if (!/^[1-9]\d*$/.test(values[name])) fail(`--${name} takes a whole number from 1`);
  return Number(values[name]);
}

const CASES = path.join(__dirname, 'cases');
const all = fs.readdirSync(CASES).flatMap((file) => require(path.join(CASES, file)));

function selectCases() {
  const unknown = positionals.find((word) => !all.some(({ name }) => name.startsWith(word)));
  if (unknown) fail(`no case starts with "${unknown}"; --list shows them`);
  if (positionals.length === 0) return all;
  return all.filter(({ name }) => positionals.some((word) => name.startsWith(word)));
}

function meetsTarget({ ours, ratio, target }) {
  if (!target) return undefined;
  const figure = ratio ?? ours;
  return figure >= (target.least ?? -Infinity) && figure <= (target.most ?? Infinity);
}

function printTable(rows) {
  const lines = [
    ['Case', 'Measure', 'Ours', 'Peer', 'Theirs', 'Ratio', 'Floor', 'Target'],
    ...rows.map(
      ({ name, measure, ours, peer = '', theirs, ratio, floorRatio, target, met }, index) => [
        rows[index - 1]?.name === name ? '' : name,
        measure,
        format(ours),
        peer,
        format(theirs),
        ratio?.toFixed(2) ?? '',
        floorRatio?.toFixed(2) ?? '',
        target
          ? `${'least' in target ? `>= ${target.least}` : `<= ${target.most}`} ${met ? 'met' : 'MISSED'}`
          : '',
      ],
    ),
  ];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  const numeric = [2, 4, 5, 6];
  for (const line of lines) {
    const cells = line.map((cell, column) =>
      numeric.includes(column) ? cell.padStart(widths[column]) : cell.padEnd(widths[column]),
    );
    console.log(cells.join('  ').trimEnd());
  }
}

async function main() {
  const cases = selectCases();
  if (values.list) return cases.forEach(({ name }) => console.log(name));
  if (os.availableParallelism() < 2) fail('the server and the load each need a core of their own');

  const host = { node: process.version, kernel: os.release(), cpu: os.cpus()[0].model };
  const caption = `Node ${host.node}, Linux ${host.kernel}, ${host.cpu}`;
  const settings = { rounds: count('rounds'), seconds: count('seconds') };
  if (values.baseline !== undefined) {
    if (values.publish)
      fail('--publish is for figures beside our peers, and not beside a baseline');
    process.env.BENCHMARK_BASELINE = path.resolve(values.baseline);
    settings.baseline = true;
  }
  const rows = [];
  for (const [index, { name, run }] of cases.entries()) {
    process.stderr.write(`[${index + 1}/${cases.length}] ${name} `);
    const found = await run({ ...settings, progress: () => process.stderr.write('.') });
    process.stderr.write('\n');
    const judged = found.map((row) => ({ ...row, met: meetsTarget(row) }));
    rows.push(...judged.map((row) => ({ name, ...row })));
    const result = { host: caption, ...settings, rows: judged };
    if (values.publish)
      publish(
        { [name]: result },
        all.map((each) => each.name),
      );
  }
  console.log(`\n${caption}\n`);
  printTable(rows);
  if (values.json) {
    const report = {
      schemaVersion: 1,
      generatedAt: new Date().toISOString(),
      host,
      settings,
      rows,
    };
    fs.writeFileSync(values.json, `${JSON.stringify(report, null, 2)}\n`);
  }
}

main().catch((error) => fail(error.stack));
