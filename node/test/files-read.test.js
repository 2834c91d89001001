'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const { describe, test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { Worker } = require('node:worker_threads');

const { info, readFile, readFiles } = require('ferrings/fs');
const net = require('ferrings/net');

const support = require('./support/files');
const { sleep } = require('./support/traffic');
const { BACKEND, folder, inChild, makeFifos, makeFile, newPath, onlyOnRing, openFiles, until } =
  support;

const outcome = (promise) =>
  promise.then(
    (value) => ({ value }),
    ({ name, code, errno, syscall, message }) => ({ name, code, errno, syscall, message }),
  );

async function assertParity(...list) {
  assert.deepEqual(await outcome(readFile(...list)), await outcome(fs.promises.readFile(...list)));
}

describe('readFile and readFiles', { timeout: 300_000 }, () => {
  test('run on the expected backend, and give a reason for node:fs', () => {
    assert.equal(info().backend, BACKEND);
    if (BACKEND === 'node') assert.match(info().fallbackReason, /io_uring is not used: ./);
  });

  test('read every size around the first reads, in order', async () => {
    const sizes = [0, 1, 4096, 65535, 65536, 65537, 69631, 69632, 69633, 200_000, 5_000_001];
    const files = sizes.map(makeFile);
    const contents = await readFiles(files.map((file) => file.path));
    files.forEach((file, index) =>
      assert.ok(contents[index].equals(file.bytes), `${sizes[index]}`),
    );
    assert.deepEqual(await readFiles([]), []);
    await until(() => openFiles().length === 0);
  });

  test('take the paths and options that node:fs takes, and refuse the others alike', async () => {
    const path = `${newPath()} é%.txt`;
    fs.writeFileSync(path, 'grüße\n');
    const sources = [path, Buffer.from(path), pathToFileURL(path), new URL('http://localhost/')];
    for (const source of [...sources, 'a\0b', 1.5, null, {}]) await assertParity(source);
    const encodings = ['utf8', 'hex', 'utf16le', 'nonsense', null, 7, { encoding: 'base64' }];
    const others = [{ flag: 'r+' }, { flag: 'x' }, { signal: 1 }, { signal: AbortSignal.abort() }];
    for (const options of [...encodings, ...others]) await assertParity(path, options);
    await assert.rejects(readFiles(path), { code: 'ERR_INVALID_ARG_TYPE' });
    await assert.rejects(readFiles([path], { settled: 1 }), { code: 'ERR_INVALID_ARG_TYPE' });
  });

  test('fail as node:fs does', async () => {
    const [loop, huge] = [newPath(), newPath()];
    fs.symlinkSync(loop, loop);
    fs.writeFileSync(huge, '');
    fs.truncateSync(huge, 2 ** 32 + 5);
    const paths = [newPath(), '', loop, `${huge}/below`, 'x'.repeat(5000), huge];
    for (const path of paths) await assertParity(path);
    await assert.rejects(readFile(paths[0]), { code: 'ENOENT', path: paths[0] });
    await assert.rejects(readFile(folder), { code: 'EISDIR', syscall: 'read' });
  });

  test('read files whose size says nothing', async () => {
    for (const path of ['/proc/version', '/proc/crypto', '/sys/class/net/lo/mtu', '/dev/null']) {
      await assertParity(path, 'latin1');
    }
    assert.match(
      await readFile('/proc/self/status', 'utf8'),
      new RegExp(`^Tgid:\t${process.pid}$`, 'm'),
    );
    // Many short reads.
    assert.match(await readFile('/proc/self/smaps', 'utf8'), /\[stack\][^]*VmFlags:.*\n$/);
  });

  test('read a file that grows meanwhile, up to a point that it reached', async () => {
    const file = makeFile(100_000);
    const more = makeFile(100_000).bytes;
    let all = file.bytes;
    let contents;
    const reading = readFile(file.path).then((result) => (contents = result));
    for (let round = 0; round < 20 && !contents; round++) {
      await new Promise(setImmediate);
      fs.appendFileSync(file.path, more);
      all = Buffer.concat([all, more]);
    }
    await reading;
    assert.ok(contents.length >= 100_000 && contents.equals(all.subarray(0, contents.length)));
  });

  test('wait for the writer of a FIFO, and read to its end', async () => {
    const [fifo] = makeFifos(1);
    const { bytes } = makeFile(300_000);
    const reading = readFile(fifo);
    await sleep(50);
    const writer = await fs.promises.open(fifo, 'w');
    await writer.write(bytes.subarray(0, 10));
    await sleep(20);
    await writer.writeFile(bytes.subarray(10));
    await writer.close();
    assert.ok((await reading).equals(bytes));
  });

  test('settle each file on its own, or stop at the first error', async () => {
    const file = makeFile(10);
    const paths = [file.path, newPath(), folder, 42.5];
    const results = await readFiles(new Set(paths), { settled: true, encoding: 'hex' });
    assert.deepEqual(
      results.map(({ status, value, reason }) => [status, value ?? reason.code]),
      [
        ['fulfilled', file.bytes.toString('hex')],
        ['rejected', 'ENOENT'],
        ['rejected', 'EISDIR'],
        ['rejected', 'ERR_INVALID_ARG_TYPE'],
      ],
    );
    await assert.rejects(readFiles(paths.slice(0, 2)), { code: 'ENOENT' });
  });

  test('abort a batch, settled or not', async () => {
    const paths = Array(5000).fill(makeFile(10).path);
    for (const settled of [false, true]) {
      const controller = new AbortController();
      const reading = readFiles(paths, { settled, signal: controller.signal });
      setImmediate(() => controller.abort('enough'));
      await assert.rejects(reading, { name: 'AbortError', code: 'ABORT_ERR', cause: 'enough' });
    }
  });

  test('give each result memory of its own', onlyOnRing, async () => {
    const contents = await readFiles([10, 4096, 100_000].map((size) => makeFile(size).path));
    for (const each of contents) assert.equal(each.buffer.byteLength, each.length);
  });

  test('serve sockets while FIFOs block, and free them on abort', onlyOnRing, async (t) => {
    const controller = new AbortController();
    const { signal } = controller;
    const blocked = Promise.allSettled(makeFifos(100).map((fifo) => readFile(fifo, { signal })));
    await sleep(50);
    const file = makeFile(500_000);
    const server = net.createServer((socket) =>
      socket.sendFile(file.path).then(() => socket.end()),
    );
    t.after(() => server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const chunks = await net.connect(server.address().port, '127.0.0.1').toArray();
    assert.ok(Buffer.concat(chunks).equals(file.bytes));

    controller.abort();
    assert.ok((await blocked).every(({ reason }) => reason.name === 'AbortError'));
    assert.ok((await readFile(file.path)).equals(file.bytes));
    await until(() => openFiles().length === 0);
  });

  test('read 20,000 files with 256 descriptors and few threads', async () => {
    const kinds = [makeFile(100).path, newPath(), makeFile(0).path, folder, '/proc/self/status'];
    const main = async (kinds) => {
      const fs = require('node:fs');
      const ours = require('ferrings/fs');
      await ours.readFile(kinds[0]);
      // Other threads open files of /proc and /sys for a moment: malloc does, and V8.
      const descriptors = () =>
        Math.min(
          ...Array.from({ length: 20 }, () => (block(5), fs.readdirSync('/proc/self/fd').length)),
        );
      const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      const threads = () => fs.readdirSync('/proc/self/task').length;
      const before = { descriptors: descriptors(), threads: threads() };
      const paths = Array.from({ length: 20_000 }, (_, index) => kinds[index % kinds.length]);
      const results = await Promise.allSettled(paths.map((path) => ours.readFile(path)));
      const counts = {};
      for (const { value, reason } of results) {
        const kind = reason?.code ?? (value.includes('Tgid:') ? 'status' : value.length);
        counts[kind] = (counts[kind] ?? 0) + 1;
      }
      const leaked = descriptors() - before.descriptors;
      return {
        backend: ours.info().backend,
        counts,
        leaked,
        newThreads: threads() - before.threads,
      };
    };
    const { newThreads, ...rest } = await inChild(main, kinds, {
      before: ['prlimit', '--nofile=256:256'],
    });
    const counts = { 0: 4000, 100: 4000, ENOENT: 4000, EISDIR: 4000, status: 4000 };
    assert.deepEqual(rest, { backend: BACKEND, counts, leaked: 0 });
    assert.ok(newThreads <= 32, `${newThreads} threads`);
  });

  test(
    'lose the rights of root with setuid',
    { skip: process.getuid() !== 0 && 'needs root' },
    async () => {
      const secret = makeFile(10).path;
      fs.chmodSync(folder, 0o755);
      fs.chmodSync(secret, 0o600);
      const main = async (secret) => {
        const { open, readFile } = require('ferrings/fs');
        const { length } = await readFile(secret);
        await (await open(secret, { sqpoll: true })).close();
        process.setuid(65534);
        const later = await Promise.allSettled([readFile(secret), open(secret, { sqpoll: true })]);
        return [length, ...later.map(({ reason }) => reason?.code)];
      };
      assert.deepEqual(await inChild(main, secret), [10, 'EACCES', 'EACCES']);
    },
  );

  test('let a worker be terminated with reads in flight', onlyOnRing, async () => {
    const workerData = {
      module: require.resolve('ferrings/fs'),
      fifos: makeFifos(3),
      large: makeFile(3e6).path,
    };
    const script = `
      const { parentPort, workerData } = require('node:worker_threads');
      const { readFile, readFiles } = require(workerData.module);
      readFiles(workerData.fifos);
      const again = () => readFile(workerData.large).then(again);
      readFile(workerData.large).then(() => { again(); parentPort.postMessage('reading'); });`;
    const worker = new Worker(script, { eval: true, workerData });
    await once(worker, 'message');
    assert.equal(await worker.terminate(), 1);
    await until(() => openFiles().length === 0);
  });
});
