'use strict';
// What one HTTP/2 client does on one connection: several jobs at once, in a manner. Its server is
// the soak's HTTP server with `http2: true`.

const assert = require('node:assert/strict');
const { randomInt } = require('node:crypto');
const { once } = require('node:events');
const http2 = require('node:http2');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const tls = require('node:tls');

const { CutOff } = require('./peer');
const { FIXED_BODY } = require('./services');

const JOBS = ['echo', 'slow-echo', 'whole', 'pieces', 'file', 'fixed'];
const MOST_BYTES = 1024 * 1024;
const MOST_STREAMS = 6;
const STALL_MS = 90_000;

const ignore = () => {};

/** Has the counts of a Peer, and is used in its place. */
class Http2Peer {
  /** Of the replies that are not whole. */
  replyBytes = 0;
  verifiedBytes = 0;

  #socket;
  #session;
  #stallTimer;
  #stalled = false;
  #hungUp = false;

  /** With a `secureContext` it speaks TLS. */
  constructor(host, port, secureContext) {
    // The probes find a server that died while its reset was lost.
    const options = { host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 1000 };
    const secure = { ...options, servername: 'localhost', secureContext, ALPNProtocols: ['h2'] };
    const socket = (secureContext ? tls.connect(secure) : net.connect(options)).on('error', ignore);
    this.#socket = socket;
    this.#session = http2.connect('http://soak', { createConnection: () => socket });
    this.#session.on('error', ignore);
  }

  /** Node can crash if a TLS socket is destroyed under a session that is writing. */
  #hangUp() {
    setImmediate(() => (this.#socket.encrypted ? this.#session : this.#socket).destroy());
  }

  /** Resolves to 'whole' or 'abandoned'. */
  async run({ job, manner }, data) {
    const others = Array.from(
      { length: randomInt(MOST_STREAMS) },
      () => JOBS[randomInt(JOBS.length)],
    );
    this.#stallTimer = setTimeout(() => {
      this.#stalled = true;
      this.#hangUp();
    }, STALL_MS);
    try {
      // Only the first stream has the manner. The others must not suffer from it.
      const exchanges = [
        this.#exchange(job, manner, data),
        ...others.map((other) => this.#exchange(other, 'prompt', data)),
      ];
      await Promise.allSettled(exchanges);
      return (await Promise.all(exchanges))[0];
    } catch (error) {
      if (this.#stalled) throw new Error(`nothing came for ${STALL_MS / 1000} s`);
      if (error instanceof CutOff && this.#hungUp) return 'abandoned';
      throw error;
    } finally {
      clearTimeout(this.#stallTimer);
      this.#hangUp();
    }
  }

  async #exchange(job, manner, data) {
    // Every order of magnitude is as likely as another.
    const length = Math.ceil(MOST_BYTES ** Math.random());
    const offset = randomInt(data.length - length);
    const bytes =
      job === 'fixed' ? Buffer.from(FIXED_BODY) : data.subarray(offset, offset + length);
    const uploads = job.endsWith('echo');
    const stream = this.#session.request({
      ':method': uploads ? 'POST' : 'GET',
      ':path': uploads || job === 'fixed' ? `/${job}` : `/${job}/${offset}/${length}`,
      ...(uploads && randomInt(2) === 0 && { 'content-length': length }),
    });
    stream.on('error', ignore);
    if (uploads) send(stream, bytes, manner === 'slow-writer');
    try {
      return await this.#expect(stream, bytes, manner);
    } catch (error) {
      if (error instanceof assert.AssertionError || error instanceof CutOff) throw error;
      // TLS or HTTP/2 has found a wrong byte before we could.
      if (/^ERR_SSL|^ERR_HTTP2_ERROR$/.test(error.code)) throw error;
      throw new CutOff(`cut off by ${error.code}`);
    }
  }

  async #expect(stream, bytes, manner) {
    const [headers] = await Promise.race([once(stream, 'response'), once(stream, 'close')]);
    if (headers === undefined) throw new CutOff('cut off before the response');
    assert.equal(headers[':status'], 200);
    let at = 0;
    let reads = 0;
    for await (const chunk of chunksOf(stream)) {
      assert.ok(chunk.equals(bytes.subarray(at, at + chunk.length)), `wrong byte after ${at}`);
      at += chunk.length;
      this.replyBytes += chunk.length;
      this.verifiedBytes += chunk.length;
      this.#stallTimer.refresh();
      if (manner === 'slow-reader' && ++reads <= 8) await sleep(reads === 1 ? 300 : 30);
      if (manner === 'reset') stream.close(http2.constants.NGHTTP2_CANCEL);
      if (manner === 'hang-up') {
        this.#hungUp = true;
        this.#hangUp();
      }
      if (manner !== 'reset' && manner !== 'hang-up') continue;
      this.replyBytes -= at;
      return 'abandoned';
    }
    if (at < bytes.length) throw new CutOff('cut off by an early end');
    this.replyBytes -= at;
    return 'whole';
  }
}

/** When a TLS connection closes, Node's client destroys a stream that is whole but not yet read. */
async function* chunksOf(stream) {
  try {
    yield* stream.iterator({ destroyOnReturn: false });
  } catch (error) {
    if (error.code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error;
    yield* [...stream.readableBuffer].filter(Boolean);
  }
}

async function send(stream, bytes, slowly) {
  const size = Math.ceil(bytes.length / (slowly ? 12 : randomInt(1, 4)));
  for (let at = 0; at < bytes.length && stream.writable; at += size) {
    stream.write(bytes.subarray(at, at + size));
    if (slowly) await sleep(15);
  }
  stream.end();
}

module.exports = { Http2Peer };
