'use strict';

// tidy-units.js FILE.cpp...: joins the files of each target into one translation unit, so that
// clang-tidy reads the headers that they share once. Writes the units and their compilation
// database into build/tidy, and prints the units, the largest first.

const fs = require('node:fs');
const path = require('node:path');

const folder = path.resolve('build/tidy');
const unclaimed = new Set(process.argv.slice(2).map((file) => path.resolve(file)));

function sourcesOf({ file }) {
  if (!file.includes('/Unity/')) return [file];
  return [...fs.readFileSync(file, 'utf8').matchAll(/^#include "(.+)"$/gm)].map(([, name]) => name);
}

fs.rmSync(folder, { recursive: true, force: true });
fs.mkdirSync(folder);
const units = [];
for (const entry of JSON.parse(fs.readFileSync('build/compile_commands.json', 'utf8'))) {
  const sources = sourcesOf(entry).filter((source) => unclaimed.delete(source));
  if (sources.length === 0) continue;
  // The static analyser enters included sources only from a file with this name.
  const file = path.join(folder, `UnifiedSource${units.length}.cpp`);
  const lines = sources.map(
    (name) => `#include "${name}" // NOLINT(bugprone-suspicious-include)\n`,
  );
  fs.writeFileSync(file, lines.join(''));
  const bytes = sources.reduce((sum, source) => sum + fs.statSync(source).size, 0);
  const command = entry.command.replaceAll(entry.file, file);
  units.push({ bytes, entry: { directory: entry.directory, command, file } });
}
if (unclaimed.size > 0) {
  console.error(`error: no CMake target compiles ${[...unclaimed].join(', ')}`);
  process.exit(1);
}

const entries = units.sort((a, b) => b.bytes - a.bytes).map(({ entry }) => entry);
fs.writeFileSync(path.join(folder, 'compile_commands.json'), JSON.stringify(entries));
for (const { file } of entries) console.log(file);
