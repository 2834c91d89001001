'use strict';

// Writes the latest figures of each case into the README, docs/benchmarks.md and its chart. A page
// marks each table with `<!-- figures: NAME... -->` and `<!-- end -->`.

const fs = require('node:fs');
const path = require('node:path');

const { drawChart } = require('./chart');

const ROOT = path.join(__dirname, '..', '..', '..', '..');
const FIGURES = path.join(__dirname, '..', 'figures.json');
const FULL_SECONDS = 14;

/** What the README shows: the work, and its cases on io_uring and on epoll. */
const HEADLINES = [
  ['Express 5, unchanged', 'http/express5', 'http/epoll/express5'],
  ['Fastify, unchanged', 'http/fastify', 'http/epoll/fastify'],
  ['A plain HTTP handler', 'engine/keep-alive/node', 'engine/epoll/keep-alive/node'],
  ['HTTPS', 'tls/keep-alive/node', 'tls/keep-alive/epoll'],
  ['HTTPS, a handshake for each request', 'tls/handshake/node', 'tls/handshake/epoll'],
  ['HTTP/2, 100 streams a connection', 'http2/tls/node', 'http2/tls/epoll'],
  ['WebSocket echo', 'websocket/echo/ws', 'websocket/epoll/echo/ws'],
  ['A static file of 4 KiB', 'files-static-4k'],
  ['TCP, keep-alive', 'tcp/keep-alive', 'tcp/epoll/keep-alive'],
  ['TCP, a request a connection', 'tcp/one-request', 'tcp/epoll/one-request'],
  ['A plain HTTP handler', 'engine/keep-alive/moro'],
  ['HTTPS', 'tls/keep-alive/bun'],
  ['HTTP/2, 100 streams a connection', 'http2/tls/moro'],
];

const isWork = ({ measure }) => measure.endsWith('per CPU second');

function format(figure) {
  if (figure === undefined) return '';
  return figure >= 100 ? Math.round(figure).toLocaleString('en-US') : figure.toPrecision(3);
}

const line = (cells) => `| ${cells.join(' | ')} |`;

/** Leaves out the columns that are empty. The first `texts` are aligned to the left. */
function table(titles, texts, rows) {
  const kept = [...titles.keys()].filter((column) => rows.some((row) => row[column] !== ''));
  const pick = (cells) => kept.map((column) => cells[column]);
  const rule = titles.map((_, column) => (column < texts ? '---' : '---:'));
  return [titles, rule, ...rows].map((cells) => line(pick(cells))).join('\n');
}

function headlineTable(figures) {
  const workOf = (name) => figures[name]?.rows.find(isWork);
  const rows = HEADLINES.filter(([, name]) => workOf(name)).map(([work, ...names]) => [
    work,
    workOf(names[0]).peer,
    ...[0, 1].map((backend) => workOf(names[backend])?.ratio.toPrecision(2) ?? ''),
  ]);
  return table(['Work', 'Against', 'On io_uring', 'On epoll'], 2, rows);
}

function linesOf(name, { rows, rounds, seconds }) {
  const find = (measure) => rows.find((row) => row.measure === measure);
  const latency = (side) =>
    find('p50, us') ? ['p50, us', 'p99, us'].map((it) => format(find(it)[side])).join(' / ') : '';
  const shown = rows.some(isWork) ? rows.filter((row) => isWork(row) || row.target) : rows;
  return shown.map((row, index) => {
    const bold = (text) => (row.met === false ? `**${text}**` : text);
    const { least, most } = row.target ?? {};
    return [
      index > 0 ? '' : `\`${name}\`${rounds * seconds < FULL_SECONDS ? ' †' : ''}`,
      row.measure.replace(/^requests per CPU second$/, ''),
      row.peer ?? '',
      row.ratio === undefined ? bold(format(row.ours)) : format(row.ours),
      format(row.theirs),
      row.ratio === undefined ? '' : bold(row.ratio.toFixed(2)),
      least ?? (most === undefined ? '' : `at most ${most}`),
      row.floorRatio?.toFixed(2) ?? '',
      ...['ours', 'theirs'].map((side) => (isWork(row) ? latency(side) : '')),
    ];
  });
}

function caseTable(figures, prefixes) {
  const rows = Object.entries(figures)
    .filter(([name]) => prefixes.some((prefix) => name.startsWith(prefix)))
    .flatMap(([name, result]) => linesOf(name, result));
  const titles = [
    'Case',
    'Measure',
    'Against',
    'Ours',
    'Theirs',
    'Ratio',
    'Target',
    'Floor',
    'p50 / p99, us',
    'Theirs',
  ];
  return table(titles, 3, rows);
}

/** The pages and the chart as they should be, by path. */
function render(figures) {
  const hosts = [...new Set(Object.values(figures).map(({ host }) => host))].join('; ');
  const contents = (words) =>
    ({ headlines: () => headlineTable(figures), hosts: () => `${hosts}.` })[words]?.() ??
    caseTable(figures, words.split(' '));
  const fill = (text) =>
    text.replace(
      /(<!-- figures: (.*) -->\n)[^]*?(<!-- end -->)/g,
      (_, start, words, end) => `${start}\n${contents(words)}\n\n${end}`,
    );
  const pages = ['README.md', 'docs/benchmarks.md'].map((page) => path.join(ROOT, page));
  const bars = HEADLINES.flatMap(([work, ...names]) =>
    names.flatMap((name, backend) =>
      (figures[name]?.rows ?? []).map((row) => ({
        ...row,
        name: backend ? `${work}, on epoll` : work,
      })),
    ),
  );
  return {
    ...Object.fromEntries(pages.map((page) => [page, fill(fs.readFileSync(page, 'utf8'))])),
    [path.join(ROOT, 'docs', 'benchmarks.svg')]: drawChart(bars, hosts),
  };
}

const published = () => JSON.parse(fs.readFileSync(FIGURES, 'utf8'));

/** `results` replace those of the same cases. `names` are all that there are, in order. */
function publish(results, names) {
  const all = { ...published(), ...results };
  const figures = Object.fromEntries(
    names.filter((name) => all[name]).map((name) => [name, all[name]]),
  );
  const short = (_key, value) => (typeof value === 'number' ? Number(value.toPrecision(5)) : value);
  const entries = Object.entries(figures).map(
    ([name, result]) => `"${name}": ${JSON.stringify(result, short)}`,
  );
  fs.writeFileSync(FIGURES, `{\n${entries.join(',\n')}\n}\n`);
  for (const [file, text] of Object.entries(render(published()))) fs.writeFileSync(file, text);
}

module.exports = { format, publish, published, render };
