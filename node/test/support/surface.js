'use strict';
// Describes all that users may rely on. Run it to print node/test/surface.json anew.

const path = require('node:path');

const { root, run } = require('./cli');

const manifest = require('../../../package.json');

const sorted = (names) => [...new Set(names)].sort().join(' ');
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const dist = path.join(root, 'node', 'dist');
const isOurs = (symbol) =>
  symbol.declarations?.some((node) => node.getSourceFile().fileName.startsWith(dist)) ?? true;

/** For each entry point, the names that it adds to Node's, each with the members that we declare. */
function declarations() {
  const ts = require('typescript');
  const entries = Object.entries(manifest.exports).filter(
    ([entry, { types }]) => types && !entry.endsWith('.js'),
  );
  const fileOf = ({ types }) => path.join(root, types);
  const program = ts.createProgram(
    entries.map(([, target]) => fileOf(target)),
    { module: ts.ModuleKind.Node16, types: ['node'], typeRoots: [`${root}/node_modules/@types`] },
  );
  const checker = program.getTypeChecker();
  const resolved = (symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const listed = new Set();
  // An export of several entry points has its members listed under the first.
  const membersOf = (symbol) => {
    if (listed.has(symbol)) return '';
    listed.add(symbol);
    const members = checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol));
    const names = members.filter(isOurs).map(({ name }) => name);
    return sorted(names.filter((name) => !/^(#|_)/.test(name)));
  };
  const describe = (target) => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(fileOf(target)));
    const ours = checker.getExportsOfModule(module).filter((symbol) => isOurs(resolved(symbol)));
    ours.sort((a, b) => (a.name < b.name ? -1 : 1));
    return Object.fromEntries(ours.map((symbol) => [symbol.name, membersOf(resolved(symbol))]));
  };
  return Object.fromEntries(entries.map(([entry, target]) => [entry, describe(target)]));
}

function commandNames() {
  const list = run(['help']).stdout.split('Commands:\n')[1].split('\n\n')[0];
  return captures(list, /^ {2}(\S+(?: \S+)?) {2}/gm);
}

function flagsOf(command) {
  const spellings = captures(run(['help', ...command.split(' ')]).stdout, /^ {2}(-.*?) {2}/gm);
  return sorted(spellings.flatMap((text) => captures(text, /(?:^| )(--?[a-z][\w-]*)/g)));
}

function surface() {
  // Advisories are data, and come and go.
  const findings = captures(run(['explain', '*']).stdout, /^([a-z]+\.[a-z0-9-]+): /gm);
  return {
    entryPoints: Object.keys(manifest.exports),
    exports: declarations(),
    commands: Object.fromEntries(commandNames().map((name) => [name, flagsOf(name)])),
    findings: findings.sort(),
  };
}

module.exports = { commandNames, surface };

if (require.main === module) console.log(JSON.stringify(surface(), null, 2));
