'use strict';

const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const http = require('node:http');
const net = require('node:net');
const { Readable } = require('node:stream');
const { buffer } = require('node:stream/consumers');
const { finished, pipeline } = require('node:stream/promises');
const { it } = require('node:test');

const {
  bodyOf,
  CLOSE,
  exchange,
  get,
  head,
  onEngine,
  onEngineAndNode,
  RawClient,
  settled,
  statuses,
  until,
  urlOf,
} = require('./support/http-engine');
const { sleep } = require('./support/traffic');

const OK = 'HTTP/1.1 200 OK\r\n';
const CLOSING = `${CLOSE}\r\n`;

async function download(server, path) {
  const [response] = await once(http.get(urlOf(server, path), { agent: false }), 'response');
  return response;
}

/** Where chunks end is the sender's choice: newer versions of node:http join the writes of a tick. */
function unchunk(body) {
  for (let data = '', rest = body; ;) {
    const [line, digits] = /^([0-9a-f]+)\r\n/.exec(rest);
    const end = line.length + parseInt(digits, 16);
    if (digits === '0') return { data, rest: rest.slice(end) };
    assert.equal(rest.slice(end, end + 2), '\r\n');
    data += rest.slice(line.length, end);
    rest = rest.slice(end + 2);
  }
}

function codeThrownBy(action) {
  try {
    action();
  } catch (error) {
    return error.code;
  }
  return 'nothing';
}

onEngineAndNode('responses', (serve) => {
  it('have the usual bytes, again and again', async (t) => {
    const server = await serve(t, (req, res) => {
      res.setHeader('Content-Type', 'text/plain');
      res.end(req.url === '/last' ? 'é' : 'hello');
    });
    const start = `${OK}Content-Type: text/plain\r\n`;
    const kept = `${start}Connection: keep-alive\r\nKeep-Alive: timeout=5\r\nContent-Length: 5\r\n\r\nhello`;
    const reply = await exchange(server, get('/').repeat(20) + get('/last', CLOSE));
    assert.equal(reply, `${kept.repeat(20)}${start}${CLOSING}Content-Length: 2\r\n\r\n\xc3\xa9`);
  });

  it('and their requests take properties of the program', async (t) => {
    let finishes = 0;
    const server = await serve(t, (req, res) => {
      for (const name of ['started', 'abort', 'deliver', 'isStreaming']) {
        req[name] = res[name] = 'mine';
      }
      res.on('finish', () => finishes++).end(`${res.started} ${req.isStreaming}`);
    });
    assert.equal(bodyOf(await exchange(server, get('/', CLOSE))), 'mine mine');
    await until(() => finishes === 1);
  });

  it('have a current Date, unless the handler decides otherwise', async (t) => {
    const server = await serve(t, (req, res) => {
      if (req.url === '/none') res.sendDate = false;
      if (req.url === '/own') res.setHeader('date', 'then');
      res.end();
    });
    const dates = async (path) => (await download(server, path)).headersDistinct.date;
    const before = Date.now();
    const [date] = await dates('/');
    assert.ok(Date.parse(date) > before - 60_000 && Date.parse(date) <= Date.now(), date);
    assert.deepEqual([await dates('/none'), await dates('/own')], [undefined, ['then']]);
  });

  it('keep headers that can be read, appended, changed and removed', async (t) => {
    const server = await serve(t, (req, res) => {
      res.setHeader('A', '1').setHeader('Gone', 'x').setHeader('a', 2).appendHeader('B', 'x');
      res.appendHeader('b', ['y', 'z']).setHeaders(new Map([['Set-Cookie', ['c=1']]]));
      res.getHeader('set-cookie').push('d=2');
      res.removeHeader('gone');
      const seen = [res.getHeaders(), res.getHeaderNames(), res.hasHeader('GONE'), res.headersSent];
      res.statusCode = 201;
      res.end(JSON.stringify(seen));
    });
    const reply = await exchange(server, get('/', CLOSE));
    assert.match(
      reply,
      /^HTTP\/1.1 201 Created\r\na: 2\r\nB: x\r\nB: y\r\nB: z\r\nSet-Cookie: c=1\r\nSet-Cookie: d=2\r\n/,
    );
    const headers = { a: 2, b: ['x', 'y', 'z'], 'set-cookie': ['c=1', 'd=2'] };
    assert.deepEqual(JSON.parse(bodyOf(reply)), [headers, Object.keys(headers), false, false]);
  });

  it('keep names in writeHead() that differ only in case', async (t) => {
    const cookies = { 'Set-Cookie': 'a=1', 'set-cookie': 'b=2' };
    const server = await serve(t, (req, res) => res.writeHead(200, cookies).end());
    assert.match(await exchange(server, get('/', CLOSE)), /cookie: a=1\r\nset-cookie: b=2\r\n/i);
  });

  it('take each form of writeHead(), and a head of any size', async (t) => {
    const long = 'v'.repeat(300_000);
    const forms = [
      [[404, { A: '1' }], '404 Not Found\r\nA: 1'],
      [[200, 'Fine', ['A', '1', 'A', '2']], '200 Fine\r\nA: 1\r\nA: 2'],
      [[599, undefined, [['A', '1']]], '599 unknown\r\nA: 1'],
      [[200, { A: long }], `200 OK\r\nA: ${long}`],
    ];
    const server = await serve(t, (req, res) => res.writeHead(...forms[req.url.slice(1)][0]).end());
    for (const [index, [, start]] of forms.entries()) {
      const reply = await exchange(server, get(`/${index}`, CLOSE));
      assert.ok(reply.startsWith(`HTTP/1.1 ${start}\r\n${CLOSING}`), reply.slice(0, 100));
    }
  });

  it("refuse misuse with Node's errors", async (t) => {
    const server = await serve(t, (req, res) => {
      const codes = [
        () => res.setHeader('A', 'b\r\nC: d'),
        () => res.setHeader('A', ['b', 'c\n']),
        () => res.setHeader('A', '\u010a'),
        () => res.setHeader('A\r\nB', 'c'),
        () => res.setHeader('A'),
        () => res.addTrailers({ A: '\r' }),
        () => res.writeHead(99),
        () => res.writeHead(200, 'O\r\nK'),
        () => res.write(5),
        () => res.writeHead(200, 'OK').setHeader('A', 'b'),
        () => res.writeHead(200),
      ].map(codeThrownBy);
      res.end(codes.join(' '));
    });
    assert.deepEqual(String(await buffer(await download(server))).split(' '), [
      ...Array(3).fill('ERR_INVALID_CHAR'),
      'ERR_INVALID_HTTP_TOKEN',
      'ERR_HTTP_INVALID_HEADER_VALUE',
      'ERR_INVALID_CHAR',
      'ERR_HTTP_INVALID_STATUS_CODE',
      'ERR_INVALID_CHAR',
      'ERR_INVALID_ARG_TYPE',
      ...Array(2).fill('ERR_HTTP_HEADERS_SENT'),
    ]);
  });

  it('report a write after the end, and a length that strictContentLength forbids', async (t) => {
    const codes = [];
    const server = await serve(t, (req, res) => {
      res.strictContentLength = req.url === '/strict';
      res.setHeader('Content-Length', 2).writeHead(200);
      if (res.strictContentLength) {
        codes.push(codeThrownBy(() => res.end('long')));
        res.destroy();
      } else {
        res
          .on('error', (error) => codes.push(error.code))
          .end('ok')
          .write('more');
      }
    });
    assert.equal(bodyOf(await exchange(server, get('/', CLOSE))), 'ok');
    await exchange(server, get('/strict'));
    assert.deepEqual(codes, ['ERR_STREAM_WRITE_AFTER_END', 'ERR_HTTP_CONTENT_LENGTH_MISMATCH']);
  });

  it('are chunked when streamed, with trailers, and end at the close for HTTP/1.0', async (t) => {
    const server = await serve(t, (req, res) => {
      res.write('é');
      res.write('');
      res.write(Buffer.from('0123456789'));
      res.addTrailers({ Sum: '1' });
      res.end('6869', 'hex');
    });
    assert.deepEqual(unchunk(bodyOf(await exchange(server, get('/', CLOSE)))), {
      data: '\xc3\xa90123456789hi',
      rest: 'Sum: 1\r\n\r\n',
    });
    const old = await exchange(server, 'GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n');
    assert.equal(old, `${OK}${CLOSING}\r\n\xc3\xa90123456789hi`);
  });

  it('have no stray bytes for HEAD, 204 and 304', async (t) => {
    const server = await serve(t, (req, res) => {
      res.statusCode = Number(req.url.slice(1, 4));
      if (req.url.endsWith('?stream')) res.write('STRAY');
      res.end('STRAY');
    });
    const requests = ['', '?stream'].flatMap((query) => [
      head('HEAD', `/200${query}`),
      get(`/204${query}`),
      get(`/304${query}`),
    ]);
    const reply = await exchange(server, requests.join('') + get('/204', CLOSE));
    assert.deepEqual(statuses(reply), [200, 204, 304, 200, 204, 304, 204]);
    assert.doesNotMatch(reply, /STRAY|Content-Length|chunked|\r\n\r\n[^H]/);
  });

  it('can send their head early, and interim responses before it', async (t) => {
    const server = await serve(t, (req, res) => {
      res.writeEarlyHints({ link: '</a>; rel=preload' });
      res.writeProcessing();
      res.flushHeaders();
    });
    const reply = await new RawClient(server).send(get('/')).until('chunked');
    assert.deepEqual(statuses(reply), [103, 102, 200]);
  });

  it('leave in the order of their requests', async (t) => {
    const server = await serve(t, async (req, res) => {
      res.write(`<${req.url}`);
      await sleep(Number(req.url.slice(1)));
      res.end(`${req.url}>`);
    });
    const reply = await exchange(server, get('/50') + get('/0') + get('/10', CLOSE));
    assert.equal(reply.match(/<\/\d+|\/\d+>/g).join(''), '</50/50></0/0></10/10>');
  });

  for (const [size, body] of [
    ['small', 'x'],
    ['large', Buffer.alloc(1 << 20)],
  ]) {
    it(`call back, finish and close once for a ${size} body`, async (t) => {
      const events = [];
      const server = await serve(t, async (req, res) => {
        res.end(body, () => events.push('callback'));
        res.on('finish', () => events.push('finish')).on('close', () => events.push('close'));
        events.push(`ended ${res.writableEnded}`);
        await finished(res);
        events.push(`finished ${res.writableFinished}`);
      });
      await buffer(await download(server));
      await until(() => events.length === 5);
      assert.deepEqual(events, ['ended true', 'callback', 'finish', 'close', 'finished true']);
    });
  }

  it('are a pipeline target that pushes back', async (t) => {
    const block = randomBytes(1 << 16);
    let produced = 0;
    let done;
    function* blocks() {
      while (produced++ < 1024) yield block;
    }
    const server = await serve(t, (req, res) => (done = pipeline(Readable.from(blocks()), res)));
    const response = await download(server);
    assert.ok((await settled(() => produced)) < 512);
    assert.ok((await buffer(response)).equals(Buffer.concat(Array(1024).fill(block))));
    await done;
  });

  it('fail a pipeline, and free its source, when the client leaves', async (t) => {
    const source = new Readable({ read: () => source.push(Buffer.alloc(1 << 16)) });
    let outcome;
    const server = await serve(t, (req, res) => {
      outcome = pipeline(source, res).catch((error) => error.code);
    });
    (await download(server)).destroy();
    assert.equal(await outcome, 'ERR_STREAM_PREMATURE_CLOSE');
    assert.ok(source.destroyed);
  });

  it('can be piped the request', async (t) => {
    const content = randomBytes(8 << 20);
    const server = await serve(t, (req, res) => req.pipe(res));
    const request = http.request(urlOf(server), { method: 'PUT', agent: false }).end(content);
    const [response] = await once(request, 'response');
    assert.ok((await buffer(response)).equals(content));
  });

  it('cut the connection when they are destroyed', async (t) => {
    const server = await serve(t, (req, res) => res.write('part', () => res.destroy()));
    await assert.rejects(buffer(await download(server)), { code: 'ECONNRESET' });
  });

  it('arrive whole after the client has half-closed', async (t) => {
    const content = randomBytes(4 << 20).toString('hex');
    const server = await serve(t, (req, res) => res.end(content));
    const client = new RawClient(server);
    client.socket.end(get('/'));
    assert.ok(bodyOf(await client.toEnd()) === content);
  });

  it('may come late after a half-close, with httpAllowHalfOpen', async (t) => {
    const server = await serve(t, (req, res) => sleep(20).then(() => res.end('late')));
    server.httpAllowHalfOpen = true;
    const client = new RawClient(server);
    client.socket.end(get('/'));
    assert.equal(bodyOf(await client.toEnd()), 'late');
  });
});

onEngine('responses', (serve) => {
  it('lose none of 500,000 writes that ignore backpressure', async (t) => {
    const pieces = Array.from({ length: 500_000 }, (_, index) => String(index % 10));
    const called = [];
    const server = await serve(t, (req, res) => {
      res.setHeader('Content-Length', pieces.length);
      for (const [index, piece] of pieces.entries()) {
        res.write(piece, index % 1000 === 0 ? () => called.push(index / 1000) : undefined);
      }
      res.end();
    });
    assert.ok(bodyOf(await exchange(server, get('/', CLOSE))) === pieces.join(''));
    await until(() => called.length >= 500);
    assert.deepEqual(called, [...Array(500).keys()]);
  });

  for (const [kind, respond] of Object.entries({
    whole: (res, body) => res.end(body),
    streamed: (res, body) => res.setHeader('Content-Length', body.length).end(void res.write(body)),
  })) {
    it(`(${kind}) stop for a client that sends 100,000 requests and does not read`, async (t) => {
      const body = 'x'.repeat(500);
      let handled = 0;
      const server = await serve(t, (req, res) => {
        handled++;
        respond(res, body);
      });
      const socket = net.connect(server.address().port, '127.0.0.1').pause();
      socket.write(get('/').repeat(99_999) + get('/', CLOSE));
      // What the kernel's socket buffers hold, and little more.
      assert.ok((await settled(() => handled)) < 30_000, `${handled} were handled`);
      const reply = (await buffer(socket)).toString('latin1');
      assert.equal(reply.split(`\r\n\r\n${body}`).length - 1, 100_000);
    });
  }

  it('of one turn each have their own head', async (t) => {
    const body = 'b'.repeat(16_000); // So that the turn's commands are flushed several times.
    const server = await serve(t, (req, res) => {
      const [status, ...values] = req.url.slice(1).split(',');
      for (const [index, value] of values.entries()) res.setHeader(`H${index}`, value);
      res.statusCode = Number(status);
      res.end(body);
    });
    const shapes = ['200,a', '200,a', '201,a', '201,b', '201,b,c', '201,b', '201', '201'];
    const sent = [...Array(4).fill(shapes).flat(), ...Array(30).fill('200,a')];
    const reply = await exchange(
      server,
      sent.map((s) => get(`/${s}`)).join('') + get('/200', CLOSE),
    );
    const heads = reply.split(body).slice(0, -2);
    const shapeOf = (text) => text.match(/(?<=^HTTP\/1.1 )\d+|(?<=H\d: )\w/g).join();
    assert.deepEqual(heads.map(shapeOf), sent);
  });

  it('are owed for at most maxPipelinedRequests', async (t) => {
    const owed = [];
    const server = await serve(t, (req, res) => owed.push(res), { maxPipelinedRequests: 4 });
    new RawClient(server).send(get('/').repeat(100));
    assert.equal(await settled(() => owed.length), 4);
    owed[0].end();
    await until(() => owed.length > 4);
    assert.equal(await settled(() => owed.length), 5);
  });

  it('with a wrong Content-Length are the last on their connection', async (t) => {
    const server = await serve(t, (req, res) => res.setHeader('Content-Length', 9).end('short'));
    assert.deepEqual(statuses(await exchange(server, get('/') + get('/'))), [200]);
  });

  it('before one that is destroyed are still sent', async (t) => {
    const server = await serve(t, (req, res) => {
      if (req.url === '/doomed') res.destroy();
      else sleep(10).then(() => res.end('first'));
    });
    assert.equal(bodyOf(await exchange(server, get('/') + get('/doomed') + get('/'))), 'first');
  });
});

onEngineAndNode('what outlasts a handler', (serve) => {
  it('has room for each event of a stream whose client keeps up', async (t) => {
    const server = await serve(t, () => {}, { highWaterMark: 16_384 });
    const client = new RawClient(server).send(get('/'));
    const [, res] = await once(server, 'request');
    for (let count = 0; count < 40; count++) {
      assert.equal(res.write(`${'x'.repeat(1000)}event ${count}.`), true);
      await client.until(`event ${count}.`);
    }
  });

  it('sends all that was written before socket.end()', async (t) => {
    const piece = 'a'.repeat(1 << 20);
    const server = await serve(t, (req, res) => {
      res.write(piece);
      res.write(piece);
      res.end('tail');
      req.socket.end();
    });
    const { data, rest } = unchunk(bodyOf(await exchange(server, get('/'))));
    assert.deepEqual([data.length, rest], [2 * piece.length + 4, '\r\n']);
    assert.ok(data === `${piece}${piece}tail`);
  });

  it("runs a response's listeners in the async context of its request", async (t) => {
    const storage = new AsyncLocalStorage();
    const seen = [];
    const note = (what) => () => seen.push(`${what} ${storage.getStore()}`);
    const server = await serve(t, (req, res) =>
      storage.run(req.url, () => {
        res.on('finish', note('finish')).on('close', note('close'));
        if (req.url === '/whole') return res.end('x');
        res.write(Buffer.alloc(1 << 20), note('write'));
        res.on('drain', note('drain')).on('drain', () => res.end());
      }),
    );
    const client = new RawClient(server).send(get('/whole'));
    await until(() => seen.length >= 2);
    await client.send(get('/streamed', CLOSE)).toEnd();
    await until(() => seen.length >= 6);
    assert.deepEqual(seen.sort(), [
      'close /streamed',
      'close /whole',
      'drain /streamed',
      'finish /streamed',
      'finish /whole',
      'write /streamed',
    ]);
  });

  it("gives the next request the server's timeout", async (t) => {
    const server = await serve(t, (req, res) => {
      if (req.url === '/first') req.setTimeout(30_000);
      res.end(`${req.url} ${req.socket.timeout};`);
    });
    server.timeout = 90_000;
    const client = new RawClient(server).send(get('/first'));
    await client.until('/first 30000;');
    assert.match(await client.send(get('/second', CLOSE)).toEnd(), /second 90000;$/);
  });
});

onEngineAndNode('responses of one turn', (serve) => {
  it('each get their own head, whether or not it repeats the one before', async (t) => {
    const long = 'x'.repeat(20_000);
    const values = ['a', 'a', 'b', long, long, 'b', 'b', ...Array(600).fill('c'.repeat(900)), 'a'];
    const statusOf = (index) => (index % 5 === 1 ? 201 : 200);
    const server = await serve(t, (req, res) => {
      const index = Number(req.url.slice(1));
      res.statusCode = statusOf(index);
      res.setHeader('X-Value', values[index]);
      res.end(`<${index}>`);
    });
    const requests = values.map((_, index) => get(`/${index}`)).join('');
    const text = await new RawClient(server).send(requests).until(`<${values.length - 1}>`);
    assert.deepEqual(
      [...text.matchAll(/HTTP\/1.1 (\d+)[^<]*X-Value: (\w+)[^<]*<(\d+)>/g)].map((m) => m.slice(1)),
      values.map((value, index) => [`${statusOf(index)}`, value, `${index}`]),
    );
  });

  it("have fields that a program may assign, as node:http's do", async (t) => {
    const server = await serve(t, (req, res) => {
      Object.assign(req, { trailers: { a: 'b' }, rawTrailers: ['a', 'b'], httpVersionMajor: 2 });
      res.chunkedEncoding = false;
      res.end(JSON.stringify([req.trailers, req.rawTrailers, req.httpVersionMajor]));
    });
    assert.equal(bodyOf(await exchange(server, get('/', CLOSE))), '[{"a":"b"},["a","b"],2]');
  });
});

onEngine('a batch of pipelined requests', (serve) => {
  it('enters JavaScript in one call, and is answered in one send', async (t) => {
    const order = [];
    const server = await serve(t, (req, res) => {
      order.push('request');
      // Ticks run when a call into JavaScript returns.
      process.nextTick(() => order.push('tick'));
      res.end('reply');
    });
    // A call ends early once it has taken 1 ms, as it may on a cold or busy machine.
    const inOneCall = [...Array(10).fill('request'), ...Array(10).fill('tick')].join();
    await until(async () => {
      order.length = 0;
      const client = new RawClient(server).send(get('/').repeat(10));
      const [first] = await once(client.socket, 'data');
      await until(() => order.length === 20);
      return statuses(`${first}`).length === 10 && order.join() === inOneCall;
    });
  });
});
