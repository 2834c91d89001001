'use strict';

// The reading cases run in this process, on all cores, since node:fs needs its threads. The files
// are in the temporary folder, which has to be on a disk.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { randomBytes } = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { median } = require('../../../lib/median');
const { compare, floorServer } = require('../lib/compare');
const { wrk } = require('../lib/load');

const BLOCK = 4096;
const SMALL_FILES = 10_000;
const DEPTH = 64;
const MIB = 2 ** 20;
const RANDOM_FILE_BYTES = 256 * MIB;
const SENT_MIB = 16;

function ringFs() {
  const files = require('ferrings/fs');
  assert.equal(files.info().backend, 'io_uring', files.info().fallbackReason);
  return files;
}

async function inFolder(use) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-bench-'));
  try {
    return await use(folder);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

function writeRandomFile(folder, bytes) {
  const file = path.join(folder, 'random');
  for (let at = 0; at < bytes; at += MIB) fs.appendFileSync(file, randomBytes(MIB));
  execFileSync('sync', [file]);
  return file;
}

/** Each side's results, from rounds that alternate their order. The first round only warms up. */
async function alternate(sides, { rounds, progress }) {
  const names = Object.keys(sides);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      const result = await sides[name]();
      if (round > 0) results[name].push(result);
    }
    progress();
  }
  return results;
}

function row(measure, results, ours, peer, target) {
  const ratios = results[ours].map((figure, round) => figure / results[peer][round]);
  const figures = { ours: median(results[ours]), theirs: median(results[peer]) };
  return { measure: `${ours}, ${measure}`, ...figures, peer, ratio: median(ratios), target };
}

const atDepth = (work) => Promise.all(Array.from({ length: DEPTH }, (_, lane) => work(lane)));

// ---- Small files ----

/** Each resolves to the number of bytes that it read. */
function smallFileReaders(paths) {
  const { readFile, readFiles } = ringFs();
  const inFlight = (read) => async () => {
    let next = 0;
    let bytes = 0;
    await atDepth(async () => {
      while (next < paths.length) {
        const { length } = await read(paths[next++]);
        bytes += length;
      }
    });
    return bytes;
  };
  return {
    readFile: inFlight(readFile),
    readFiles: async () => (await readFiles(paths)).reduce((sum, { length }) => sum + length, 0),
    'fs.promises': inFlight(fs.promises.readFile),
    readFileSync: async () => paths.reduce((sum, file) => sum + fs.readFileSync(file).length, 0),
  };
}

async function filesPerSecond(read) {
  const began = performance.now();
  assert.equal(await read(), SMALL_FILES * BLOCK);
  return (SMALL_FILES * 1000) / (performance.now() - began);
}

/** The longest time between two turns of the event loop, garbage collection included. */
async function longestStall(read) {
  let longest = 0;
  let done = false;
  let last = performance.now();
  const reading = read().then(() => (done = true));
  do {
    await new Promise(setImmediate);
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
  } while (!done);
  await reading;
  return longest;
}

/**
 * Drops these files' pages, and nothing else, from the cache: fio does as it opens each, and its
 * direct reads bring none back. Their inodes stay cached.
 */
function evict(folder) {
  const job = ['--name=evict', `--opendir=${folder}`, '--invalidate=1', '--readonly', '--rw=read'];
  execFileSync('fio', [...job, '--direct=1', '--openfiles=1', '--file_service_type=sequential']);
}

const withSmallFiles = (use) =>
  inFolder((folder) => {
    const paths = Array.from({ length: SMALL_FILES }, (_, index) => path.join(folder, `${index}`));
    for (const file of paths) fs.writeFileSync(file, randomBytes(BLOCK));
    execFileSync('sync', ['--file-system', folder]);
    const readers = Object.entries(smallFileReaders(paths));
    const sides = (measure) =>
      Object.fromEntries(readers.map(([name, read]) => [name, () => measure(read)]));
    return use(sides, folder, paths);
  });

const rateRows = (rates, target) => [
  row('files per second', rates, 'readFile', 'fs.promises', target),
  row('files per second', rates, 'readFiles', 'fs.promises', target),
  row('files per second', rates, 'readFiles', 'readFileSync'),
];

const cached = (settings) =>
  withSmallFiles(async (sides) => {
    const rates = await alternate(sides(filesPerSecond), settings);
    const stalls = await alternate(sides(longestStall), settings);
    const stallRow = (ours, peer) => ({
      ...row('longest stall, ms', stalls, ours, peer, { most: 5 }),
      ratio: undefined,
    });
    return [
      ...rateRows(rates, { least: 1.4 }),
      stallRow('readFile', 'fs.promises'),
      stallRow('readFiles', 'readFileSync'),
    ];
  });

const cold = (settings) =>
  withSmallFiles(async (sides, folder, paths) => {
    const fromDisk = (read) => {
      evict(folder);
      const resident = execFileSync('fincore', [
        '--noheadings',
        '--output=PAGES',
        paths[0],
        paths.at(-1),
      ]);
      assert.doesNotMatch(`${resident}`, /[1-9]/, 'the files are still cached');
      return filesPerSecond(read);
    };
    return rateRows(await alternate(sides(fromDisk), settings));
  });

// ---- Large files ----

const large = (settings) =>
  inFolder(async (folder) => {
    const rows = [];
    for (const megabytes of [1, 10]) {
      const file = path.join(folder, `${megabytes}`);
      fs.writeFileSync(file, randomBytes(megabytes * 1e6));
      const oneByOne = (read) => async () => {
        const began = performance.now();
        let count = 0;
        for (; performance.now() - began < settings.seconds * 250; count++) {
          assert.equal((await read(file)).length, megabytes * 1e6);
        }
        return (count * 1000) / (performance.now() - began);
      };
      const sides = {
        readFile: oneByOne(ringFs().readFile),
        'fs.promises': oneByOne(fs.promises.readFile),
      };
      const rates = await alternate(sides, settings);
      rows.push(
        row(`${megabytes} MB files per second`, rates, 'readFile', 'fs.promises', { least: 1 }),
      );
    }
    return rows;
  });

// ---- Random direct reads ----

async function readsPerSecond(handle, seconds) {
  // The one way to page-aligned memory that node:fs has.
  const memory = Buffer.from(new WebAssembly.Memory({ initial: (DEPTH * BLOCK) / 65536 }).buffer);
  const began = performance.now();
  let count = 0;
  let running = true;
  setTimeout(() => (running = false), seconds * 1000);
  await atDepth(async (lane) => {
    for (; running; count++) {
      const position = Math.floor((Math.random() * RANDOM_FILE_BYTES) / BLOCK) * BLOCK;
      const { bytesRead } = await handle.read(memory, lane * BLOCK, BLOCK, position);
      if (bytesRead !== BLOCK) throw new Error('a short read');
    }
  });
  const rate = (count * 1000) / (performance.now() - began);
  await handle.close();
  return rate;
}

function fioReadsPerSecond(file, seconds) {
  const report = execFileSync('fio', [
    ...['--name=random', `--filename=${file}`, '--readonly', '--rw=randread', `--bs=${BLOCK}`],
    ...[
      '--direct=1',
      '--ioengine=io_uring',
      `--iodepth=${DEPTH}`,
      '--fixedbufs',
      '--registerfiles',
    ],
    // In batches, as we do. One at a time, which is its default, fio is slower.
    ...[`--iodepth_batch_submit=${DEPTH}`, `--iodepth_batch_complete_max=${DEPTH}`],
    ...['--norandommap', '--gtod_reduce=1', '--time_based', `--runtime=${seconds}`],
    '--output-format=json',
  ]);
  return JSON.parse(report).jobs[0].read.iops;
}

const random = (settings) =>
  inFolder(async (folder) => {
    const { seconds } = settings;
    const file = writeRandomFile(folder, RANDOM_FILE_BYTES);
    const ours = (registeredBuffers, sqpoll) => async () => {
      const handle = await ringFs().open(file, { direct: true, registeredBuffers, sqpoll });
      const granted = handle.info();
      assert.deepEqual([granted.registeredBuffers, granted.sqpoll], [registeredBuffers, sqpoll]);
      const rate = await readsPerSecond(handle, seconds);
      // Its thread would spin into the next side's time.
      if (sqpoll) await new Promise((resolve) => setTimeout(resolve, 1100));
      return rate;
    };
    const modes = {
      registered: ours(true, false),
      unregistered: ours(false, false),
      'registered, SQPOLL': ours(true, true),
      'unregistered, SQPOLL': ours(false, true),
    };
    const peers = {
      fio: () => fioReadsPerSecond(file, seconds),
      'FileHandle.read': async () =>
        readsPerSecond(await fs.promises.open(file, fs.constants.O_DIRECT), seconds),
    };
    const rates = await alternate({ ...modes, ...peers }, settings);
    return Object.keys(modes).flatMap((mode) => [
      row('reads per second', rates, mode, 'FileHandle.read'),
      row(
        'reads per second',
        rates,
        mode,
        'fio',
        mode === 'registered' ? { least: 0.8 } : undefined,
      ),
    ]);
  });

// ---- Sending ----

/** As a deployed file is. One that has just been written goes through JavaScript. */
const putAtRest = (file) => fs.utimesSync(file, 1e9, 1e9);

async function download(port, seconds) {
  const result = await wrk({ connections: 4 })(port, seconds);
  return { count: result.count * SENT_MIB, seconds: result.seconds };
}

const send = (ours, theirs) => (settings) =>
  inFolder((folder) => {
    const file = writeRandomFile(folder, SENT_MIB * MIB);
    putAtRest(file);
    return compare({
      ours: { server: ['file.js', ours, file] },
      theirs: { server: ['file.js', theirs, file], label: `${theirs} pipe` },
      load: download,
      unit: 'MiB',
      targets: { perCpu: { least: 2 } },
    }).run(settings);
  });

const serveStatic = (bytes, connections, floor) => (settings) =>
  inFolder((folder) => {
    const file = path.join(folder, 'index.html');
    fs.writeFileSync(file, randomBytes(bytes));
    putAtRest(file);
    return compare({
      ours: { server: ['static.js', 'ferrings', folder] },
      theirs: { server: ['static.js', 'express', folder], label: 'express.static' },
      floor,
      load: wrk({ connections }),
      targets: { perCpu: { least: 3 } },
    }).run(settings);
  });

module.exports = [
  { name: 'files-cached', run: cached },
  { name: 'files-cold', run: cold },
  { name: 'files-large', run: large },
  { name: 'files-random', run: random },
  { name: 'files-send-socket', run: send('socket', 'node:net') },
  { name: 'files-send-response', run: send('response', 'node:http') },
  { name: 'files-static-4k', run: serveStatic(BLOCK, 100, floorServer(true, BLOCK)) },
  { name: 'files-static-1m', run: serveStatic(MIB, 10) },
];
