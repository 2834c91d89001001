'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { root } = require('./support/child');

const pagesIn = (folder) =>
  fs
    .readdirSync(path.join(root, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => path.join(root, folder, name));
const prose = (page) => fs.readFileSync(page, 'utf8').replace(/^ *```[^]*?^ *```/gm, '');

/** As GitHub makes them from headings. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...prose(page).matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]*))?\)/g)].map(
    ([text, to, anchor]) => ({
      text,
      file: to ? path.join(path.dirname(page), to) : page,
      anchor,
    }),
  );

const resolves = ({ file, anchor }) =>
  fs.existsSync(file) && (anchor === undefined || anchorsOf(file).includes(anchor));

test('every relative link leads to a file, and to its heading', () => {
  const broken = [...pagesIn('.'), ...pagesIn('docs')].flatMap((page) =>
    linksOf(page)
      .filter((link) => !resolves(link))
      .map(({ text }) => `${path.relative(root, page)}: ${text}`),
  );
  assert.deepEqual(broken, []);
});

test('the README leads to every page', () => {
  const linked = linksOf(path.join(root, 'README.md')).map(({ file }) => file);
  const unlisted = pagesIn('docs').filter((page) => !linked.includes(page));
  assert.deepEqual(unlisted, []);
});

test('the figures in the pages and the chart are those that were measured', () => {
  const { published, render } = require('../../ci/suites/benchmarks/lib/publish');
  for (const [file, text] of Object.entries(render(published()))) {
    assert.ok(fs.readFileSync(file, 'utf8') === text, `${file} is stale: run ci/bench --publish`);
  }
});
