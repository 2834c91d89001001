'use strict';

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const querystring = require('node:querystring');
const { PassThrough, Readable } = require('node:stream');
const { buffer, text } = require('node:stream/consumers');
const { describe, it } = require('node:test');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { promisify } = require('node:util');

const busboy = require('busboy');
const cookie = require('cookie');
const { parseCookies, parseMultipart, parseQuery } = require('ferrings/parse');
const { chromium } = require('playwright-core');

const { runForJson } = require('./support/child');
const { onEngineAndNode, RawClient, settled, urlOf, head } = require('./support/http-engine');
const { randomness, SEED } = require('./support/random');

const MALFORMED = { code: 'ERR_FERRINGS_MALFORMED', statusCode: 400 };
const OVER_LIMIT = { code: 'ERR_FERRINGS_PARSE_LIMIT', statusCode: 413 };

describe('parseQuery and parseCookies', () => {
  const PIECES = [
    'a',
    'b',
    '=',
    '=',
    '&',
    ';',
    ' ',
    '\t',
    '+',
    '%',
    '%41',
    '%C3%A9',
    '%FF',
    'é',
    '"',
  ];
  PIECES.push('__proto__', 'constructor');

  it(`give what node:querystring and cookie give (seed ${SEED})`, () => {
    const { pick, some } = randomness();
    for (let count = 0; count < 20_000; count++) {
      const input = some(14, () => pick(PIECES)).join('');
      assert.deepEqual(parseQuery(input), querystring.parse(input), input);
      assert.deepEqual(
        Object.entries(parseCookies(input)),
        Object.entries(cookie.parse(input)),
        input,
      );
    }
  });

  it('make objects without a prototype, and take a header that is missing', () => {
    for (const parse of [parseQuery, parseCookies]) {
      assert.equal(Object.getPrototypeOf(parse('__proto__=a')), null);
      assert.deepEqual(Object.keys(parse(undefined)), []);
      assert.throws(() => parse(7), { code: 'ERR_INVALID_ARG_TYPE' });
    }
  });

  it('drop no pair, and refuse too many', () => {
    for (const [parse, separator] of [
      [parseQuery, '&'],
      [parseCookies, ';'],
    ]) {
      const pairs = Array.from({ length: 100_000 }, (_, index) => `k${index}=v`).join(separator);
      assert.equal(Object.keys(parse(pairs)).length, 100_000);
      assert.throws(() => parse(`${pairs}${separator}a=b`), {
        ...OVER_LIMIT,
        message: /100000 pairs/,
      });
    }
  });
});

const headers = { 'content-type': 'multipart/form-data; boundary=bound' };
const sourceOf = (...chunks) =>
  Object.assign(
    Readable.from(
      chunks.map((it) => Buffer.from(it)),
      { objectMode: false },
    ),
    { headers },
  );
const part = (parameters, body = '') =>
  `--bound\r\nContent-Disposition: form-data; ${parameters}\r\n\r\n${body}\r\n`;
const END = '--bound--\r\n';

async function partsOf(source, limits) {
  const parts = [];
  for await (const each of parseMultipart(source, limits)) {
    parts.push([each.name, each.filename, (await buffer(each)).toString('latin1')]);
  }
  return parts;
}

describe('parseMultipart', () => {
  it(`reads what busboy reads, wherever the chunks end (seed ${SEED})`, async () => {
    const { below, pick, some } = randomness();
    const content = () =>
      some(8, () =>
        pick(['\r', '\n', '\r\n', '-', '--', '\r\n--boun', 'bound', 'x'.repeat(70)]),
      ).join('');
    const word = () => `w${some(3, () => pick(['a', ' ', 'é', '日', ';', '=', "'"])).join('')}`;
    for (let count = 0; count < 1500; count++) {
      const parts = some(4, () => {
        const file = pick([
          '',
          `; filename="${word()}"`,
          `; filename="a/${word()}"`,
          "; filename*=UTF-8''%C3%A9",
        ]);
        return part(`name="${word()}"${file}`, `.${content().replaceAll('--bound', '')}.`);
      });
      const body = Buffer.from(
        pick(['', 'preamble\r\n']) + parts.join('') + END + pick(['', 'epilogue']),
      );
      const cuts = [0, ...some(12, () => below(body.length))].sort((a, b) => a - b);
      const chunks = cuts.map((from, index) => body.subarray(from, cuts[index + 1]));

      const theirs = [];
      const peer = busboy({ headers, defParamCharset: 'utf8' });
      peer.on('field', (name, value) => theirs.push([name, undefined, value]));
      peer.on('file', (name, file, { filename }) =>
        theirs.push(text(file).then((it) => [name, filename, it])),
      );
      await once(peer.end(body), 'close');
      assert.deepEqual(await partsOf(sourceOf(...chunks)), await Promise.all(theirs), `${body}`);
    }
  });

  it('reads names as clients write them, and takes the folders off a file', async () => {
    for (const [parameters, name, filename] of [
      ['name=a;filename=b.txt', 'a', 'b.txt'],
      ['name="a%22b%0D%0A%41"; filename=""', 'a"b\r\n%41', ''],
      ['NAME="a\\"b"; filename="c\\"; d.txt"', 'a"b', 'c"; d.txt'],
      ['name="a\\"; filename="C:\\fakepath\\b.txt"', 'a\\', 'b.txt'],
      ['name="a"; filename="../../etc/passwd"', 'a', 'passwd'],
      ['name="a";\r\n filename=".."', 'a', ''],
    ]) {
      assert.deepEqual(await partsOf(sourceOf(part(parameters), END)), [[name, filename, '']]);
    }
    const { value } = await parseMultipart(sourceOf(part('name=a\r\nX-Y:  z'), END)).next();
    assert.deepEqual([value.contentType, value.headers['x-y']], ['text/plain', 'z']);
  });

  it('reads a part that has no body at all, from plain Uint8Arrays of any size', async () => {
    const bare = (name) => part(`name=${name}`).slice(0, -2);
    const body = Buffer.from(bare('a') + part('name=b', '1') + bare('c') + END);
    for (const chunks of [[new Uint8Array(body)], [...body].map((byte) => Uint8Array.of(byte))]) {
      const parts = await partsOf(Object.assign(Readable.from(chunks), { headers }));
      assert.equal(parts.join(' '), 'a,, b,,1 c,,');
    }
  });

  it('says what is wrong with a form', async () => {
    const typed = (type) => Object.assign(sourceOf(''), { headers: { 'content-type': type } });
    for (const [source, message, statusCode = 400] of [
      [typed('text/plain'), /not multipart\/form-data/, 415],
      [typed('multipart/form-data'), /no boundary/],
      [sourceOf(part('name=a', 'cut short')), /ends before its closing boundary/],
      [sourceOf(part('name=a', '\r\n--boundary'), END), /holds the boundary/],
      [sourceOf('--bound\r\n\r\n\r\n', END), /no Content-Disposition/],
      [sourceOf(part('filename=a'), END), /no name/],
      [sourceOf(part('name=a; name=b'), END), /not that of a form/],
      [sourceOf(part('name=a\r\nnonsense'), END), /no header/],
    ]) {
      await assert.rejects(partsOf(source), { ...MALFORMED, message, statusCode });
    }
    await assert.rejects(partsOf(sourceOf(END), { maxParts: 1 }), /limits.maxParts.*none of parts/);
    await assert.rejects(partsOf(sourceOf(END), { parts: -1 }), { code: 'ERR_OUT_OF_RANGE' });
    const used = sourceOf('a', END);
    await once(used, 'data');
    await assert.rejects(partsOf(used), /has been read already/);
  });

  it('takes a form at each limit, and refuses one past it', async () => {
    const body = part('name=a', '123') + part('name=b; filename=c', '1234') + END;
    const limits = { parts: 2, fieldSize: 3, fileSize: 4, headerSize: 56 };
    assert.equal((await partsOf(sourceOf(body), limits)).length, 2);
    for (const name of Object.keys(limits)) {
      const refusal = { ...OVER_LIMIT, message: new RegExp(`\\(${name}\\)`) };
      await assert.rejects(
        partsOf(sourceOf(body), { ...limits, [name]: limits[name] - 1 }),
        refusal,
      );
    }
  });

  it('refuses endless input by default, and streams a file of 1 GiB, in little memory', async () => {
    const main = async () => {
      const { Readable } = require('node:stream');
      const field = '--b\r\nContent-Disposition: form-data; name=a';
      const outcomes = [];
      for (const [start, piece, count = Infinity] of [
        ['', 'x'],
        [field, '\\"'],
        [`${field}\r\n\r\n`, 'x'],
        ['', `${field}\r\n\r\n\r\n`],
        [`${field}; filename=b\r\n\r\n`, 'x'.repeat(1024), 1024],
      ]) {
        const block = piece.repeat(1024);
        async function* chunks() {
          yield Buffer.from(start);
          for (let sent = 0; sent < count; sent++) {
            yield Buffer.from(block);
            await new Promise(setImmediate);
          }
          yield Buffer.from('\r\n--b--');
        }
        const source = Readable.from(chunks(), { objectMode: false });
        source.headers = { 'content-type': 'multipart/form-data; boundary=b' };
        let bytes = 0;
        try {
          for await (const each of require('ferrings/parse').parseMultipart(source)) {
            for await (const chunk of each) bytes += chunk.length;
          }
          outcomes.push(bytes);
        } catch (error) {
          source.destroy();
          outcomes.push(/\((\w+)\)$/.exec(error.message)[1]);
        }
      }
      console.log(JSON.stringify([outcomes, process.resourceUsage().maxRSS >> 10]));
    };
    const [outcomes, peakMib] = await runForJson(main, { flags: ['--max-old-space-size=64'] });
    assert.deepEqual(outcomes, ['headerSize', 'headerSize', 'fieldSize', 'parts', 1 << 30]);
    assert.ok(peakMib < 500, `${peakMib} MiB`);
  });

  it('waits for a part that is being read, and drops a long one that is not', async () => {
    const long = 'x'.repeat(5 << 20);
    const body = ['piped', 'skipped', 'last'].map((name) => part(`name=${name}; filename=a`, long));
    const parts = {};
    let piped;
    for await (const each of parseMultipart(
      sourceOf(...`${body.join('')}${END}`.match(/.{1,60000}/gs)),
    )) {
      parts[each.name] = each;
      if (each.name === 'piped') piped = text(each.pipe(new PassThrough()));
      if (each.name !== 'last') continue;
      parts.last = text(each);
      break;
    }
    assert.ok((await piped) === long && (await parts.last) === long);
    await assert.rejects(text(parts.skipped), { code: 'ERR_FERRINGS_PART_DROPPED' });
  });

  it('tells each kind of late reader that a part was dropped', async () => {
    const body = part('name=a; filename=a', 'x'.repeat(3 << 20)) + END;
    const readers = [
      (each) => each.pipe(new PassThrough().resume()),
      (each) => each.on('data', () => {}),
      (each) => each.on('readable', () => each.read()),
      (each) => each.read(),
      () => {}, // Only a listener for the error.
    ];
    for (const leavesLoop of [false, true]) {
      for (const read of readers) {
        let dropped;
        for await (dropped of parseMultipart(sourceOf(...body.match(/.{1,60000}/gs)))) {
          if (leavesLoop) break;
        }
        await nextTurn();
        read(dropped);
        assert.equal((await once(dropped, 'error'))[0].code, 'ERR_FERRINGS_PART_DROPPED');
      }
    }
  });

  it('tells a late reader that the form was cut short in its part', async () => {
    let cut;
    const loop = async () => {
      for await (cut of parseMultipart(sourceOf(part('name=a; filename=a', 'some'))));
    };
    await assert.rejects(loop, /ends before its closing boundary/);
    await nextTurn();
    assert.match((await once(cut.resume(), 'error'))[0].message, /ends before its closing/);
  });

  it('warns of a dropped part that nothing listens to, if its bytes are wanted', async () => {
    const main = async (begin, end) => {
      const { parseMultipart } = require('ferrings/parse');
      const { Readable, PassThrough } = require('node:stream');
      const errors = [];
      process.removeAllListeners('warning').on('warning', (error) => errors.push(error.message));
      process.on('exit', () => console.log(JSON.stringify(errors)));
      const chunks = ['resumed', 'piped'].flatMap((name) => [
        begin.replace('NAME', name),
        ...Array(40).fill('x'.repeat(60_000)),
        '\r\n',
      ]);
      const source = Readable.from([...chunks, end].map((chunk) => Buffer.from(chunk)));
      source.headers = { 'content-type': `multipart/form-data; boundary=${end.match(/\w+/)}` };
      const parts = {};
      for await (const each of parseMultipart(source)) parts[each.name] = each;
      parts.resumed.resume();
      parts.piped.pipe(new PassThrough());
    };
    const errors = await runForJson(main, {
      args: [part('name=NAME; filename=a', '').slice(0, -2), END],
    });
    assert.equal(errors.length, 1);
    assert.match(errors[0], /piped.* was dropped/);
  });
});

const executablePath = process.env.PATH.split(':')
  .map((folder) => path.join(folder, 'chromium'))
  .find((file) => fs.existsSync(file));

onEngineAndNode('parseMultipart', (serve) => {
  const NAME = 'é "日本" 😀.txt';
  const FILE = Buffer.from('\r\n--'.repeat(300_000));
  const EXPECTED = JSON.stringify([
    ['größe', null, 1],
    [NAME, NAME, FILE.length],
  ]);
  const summarise = async (req, res) => {
    if (req.method === 'GET')
      return res
        .setHeader('Content-Type', 'text/html; charset=utf-8')
        .end(
          `<form method=post enctype=multipart/form-data><input name=größe value=1><input type=file name='${NAME}'><button>`,
        );
    try {
      const parts = await partsOf(req);
      res.setHeader('Content-Type', 'text/plain; charset=utf-8');
      res.end(JSON.stringify(parts.map(([name, filename, body]) => [name, filename, body.length])));
    } catch (error) {
      res.writeHead(error.statusCode ?? 500).end(error.message);
    }
  };

  it('reads what fetch and curl send', async (t) => {
    const url = urlOf(await serve(t, summarise));
    const body = new FormData();
    body.set('größe', '1');
    body.set(NAME, new Blob([FILE]), NAME);
    assert.equal(await (await fetch(url, { method: 'POST', body })).text(), EXPECTED);

    const cwd = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-form-'));
    t.after(() => fs.rmSync(cwd, { recursive: true }));
    fs.writeFileSync(path.join(cwd, NAME), FILE);
    const words = ['-sS', '--noproxy', '*', '-F', 'größe=1', '-F', `${NAME}=@${NAME}`, url];
    assert.equal((await promisify(execFile)('curl', words, { cwd })).stdout, EXPECTED);
  });

  it(
    'reads what a browser sends',
    { skip: !executablePath && 'chromium is not on the PATH' },
    async (t) => {
      const server = await serve(t, summarise);
      const browser = await chromium.launch({
        executablePath,
        args: ['--disable-gpu', '--disable-quic'],
      });
      t.after(() => browser.close());
      const page = await browser.newPage();
      await page.goto(urlOf(server));
      await page.setInputFiles('[type=file]', { name: NAME, mimeType: 'text/plain', buffer: FILE });
      await page.click('button');
      assert.equal(await page.textContent('pre'), EXPECTED);
    },
  );

  it('lets a refusal reach the client', async (t) => {
    const body = new FormData();
    body.set('long', 'x'.repeat(8 << 20));
    const reply = await fetch(urlOf(await serve(t, summarise)), { method: 'POST', body });
    assert.deepEqual(
      [reply.status, await reply.text()],
      [413, "The part 'long' is longer than 1048576 bytes (fieldSize)"],
    );
  });

  it('makes a client wait for a slow reader, and fails both the part and the loop if it leaves', async (t) => {
    const server = await serve(t, () => {});
    const client = new RawClient(server);
    client.send(
      head('POST', '/', `Content-Type: ${headers['content-type']}`, 'Content-Length: 999999999'),
    );
    client.send(part('name=a; filename=b')).socket.write(Buffer.alloc(64 << 20));
    const [req] = await once(server, 'request');
    const parts = parseMultipart(req);
    const { value: file } = await parts.next();
    assert.ok((await settled(() => req.socket.bytesRead)) < 8 << 20);
    client.socket.resetAndDestroy();
    await assert.rejects(buffer(file), { code: 'ECONNRESET' });
    await assert.rejects(parts.next(), { code: 'ECONNRESET' });
  });
});
