'use strict';
// RFC 6455 and RFC 7692, frame by frame, against a server that echoes.

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { setImmediate: nextTurn } = require('node:timers/promises');
const zlib = require('node:zlib');

const { pattern } = require('./support/traffic');
const { closePayload, echo, frame, onOursAndWs, request } = require('./support/websocket');

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const MORE = { fin: false };
const DEFLATED = { rsv: 4 };
const TAIL = hex('00 00 ff ff');
const FLUSHED = { finishFlush: zlib.constants.Z_SYNC_FLUSH };
const deflate = (data) => zlib.deflateRawSync(data, FLUSHED).subarray(0, -TAIL.length);
const offer = (parameters = '') => ({
  'Sec-WebSocket-Extensions': `permessage-deflate${parameters}`,
});

const VALID_TEXT = ['00', '7f', 'c2 80', 'df bf', 'e0 a0 80', 'ed 9f bf', 'ee 80 80', 'ef bb bf']
  .concat('ef bf bf', 'f0 90 80 80', 'f4 8f bf bf')
  .map(hex);
const INVALID_TEXT = ['80', 'c0 80', 'c1 bf', 'c2', 'c2 41', 'e0 9f bf', 'e2 82', 'ed a0 80']
  .concat('f0 8f bf bf', 'f4 90 80 80', 'f5 80 80 80', 'f8 88 80 80 80', 'ff')
  .map(hex);

/** Each is the close code, the error's code, and the frames. */
const FAULTS = {
  'RSV1 without an extension': [1002, 'UNEXPECTED_RSV_1', frame('text', 'a', { rsv: 4 })],
  RSV2: [1002, 'UNEXPECTED_RSV_2_3', frame('binary', 'a', { rsv: 2 })],
  'RSV3 on a ping': [1002, 'UNEXPECTED_RSV_2_3', frame('ping', '', { rsv: 1 })],
  ...Object.fromEntries(
    [3, 7, 11, 15].map((opcode) => [`opcode ${opcode}`, [1002, 'INVALID_OPCODE', frame(opcode)]]),
  ),
  'no mask': [1002, 'EXPECTED_MASK', frame('text', 'a', { masked: false })],
  'a long ping': [1002, 'INVALID_CONTROL_PAYLOAD_LENGTH', frame('ping', 'a'.repeat(126))],
  'a fragmented ping': [1002, 'EXPECTED_FIN', frame('ping', 'a', MORE)],
  'a stray continuation': [1002, 'INVALID_OPCODE', frame('continuation', 'a')],
  'a message in a message': [1002, 'INVALID_OPCODE', frame('text', 'a', MORE), frame('text', 'b')],
  'half a close code': [1002, 'INVALID_CONTROL_PAYLOAD_LENGTH', frame('close', 'a')],
  'a close reason that is not text': [
    1007,
    'INVALID_UTF8',
    frame('close', closePayload(1000, hex('ed a0 80'))),
  ],
  'a length of 2^63': [
    1009,
    'UNSUPPORTED_DATA_PAYLOAD_LENGTH',
    frame('binary', '', { length: 2n ** 63n }),
  ],
};

onOursAndWs('RFC 6455', (start, { isOurs }) => {
  test('4.2: the handshake is answered with the key of section 1.3', async (t) => {
    const { raw } = await start(t);
    const { response } = await raw({ Upgrade: 'WebSocket', ...offer() });
    assert.deepEqual(response.slice(1), [
      'Upgrade: websocket',
      'Connection: Upgrade',
      'Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=',
    ]);
  });

  test('4.2.1: a bad handshake is refused', async (t) => {
    const { dial } = await start(t, { path: '/', perMessageDeflate: true });
    for (const [status, headers, field] of [
      [405, { line: 'POST / HTTP/1.1' }, 'Allow: GET'],
      [400, { line: 'GET /other HTTP/1.1' }],
      [400, { Upgrade: 'other' }],
      [400, { 'Sec-WebSocket-Key': undefined }],
      [400, { 'Sec-WebSocket-Key': 'c2hvcnQ=' }],
      [400, { 'Sec-WebSocket-Version': '12' }, 'Sec-WebSocket-Version: 13, 8'],
      [400, { 'Sec-WebSocket-Protocol': 'a, a' }],
      [400, { 'Sec-WebSocket-Protocol': 'a b' }],
      [400, offer('; unknown')],
      [400, offer('; server_max_window_bits')],
      [400, offer('; client_max_window_bits=16')],
      [400, offer('; server_no_context_takeover; server_no_context_takeover')],
      [400, offer(';;')],
    ]) {
      const head = await dial().send(request(headers)).head();
      assert.match(head[0], new RegExp(`^HTTP/1.1 ${status} `), JSON.stringify(headers));
      assert.ok(head.includes(field ?? 'Connection: close'), `${head}`);
    }
  });

  test('5.2: every form of length', async (t) => {
    const peer = await (await start(t, {}, echo)).raw();
    for (const length of [0, 1, 125, 126, 127, 16_383, 16_385, 65_535, 65_536, 1_000_000]) {
      await peer.send(frame('text', '*'.repeat(length))).expect('text', '*'.repeat(length));
      await peer.send(frame('binary', pattern(1, length))).expect('binary', pattern(1, length));
    }
  });

  test('5.4: fragments, with control frames between them, a byte at a time', async (t) => {
    const peer = await (await start(t, {}, echo)).raw();
    const text = Buffer.from('κόσμε 😀');
    for (const byte of Buffer.concat([
      frame('text', '', MORE),
      frame('continuation', text.subarray(0, 1), MORE),
      frame('ping', 'between'),
      frame('pong', 'unasked'),
      frame('continuation', text.subarray(1, -2), MORE),
      frame('continuation', text.subarray(-2), MORE),
      frame('continuation'),
    ])) {
      peer.send([byte]);
      await nextTurn();
    }
    await peer.expect('pong', 'between');
    await peer.expect('text', text);
  });

  test('5.5.2: each ping is answered with its payload', async (t) => {
    const peer = await (await start(t)).raw();
    const payloads = ['', 'a', pattern(0, 125), hex('00 ff fe'), ...'0123456789'];
    peer.send(...payloads.map((payload) => frame('ping', payload)));
    for (const payload of payloads) await peer.expect('pong', payload);
  });

  test('7.1.7: a fault fails the connection, after the replies that are owed', async (t) => {
    const { raw } = await start(t, {}, echo);
    for (const [name, [closeCode, code, ...frames]] of Object.entries(FAULTS)) {
      const peer = await raw();
      peer.send(frame('text', name), ...frames, frame('ping'), frame('text', 'late'));
      await peer.expect('text', name);
      await peer.expectClose(closeCode);
      assert.deepEqual(await peer.ws.closed, [1006, ''], name);
      assert.equal(peer.ws.error.code, `WS_ERR_${code}`, name);
    }
  });

  test('8.1: text is UTF-8', async (t) => {
    const { raw } = await start(t, {}, echo);
    const amid = (bytes) => Buffer.concat([Buffer.from('nine long'), bytes]);
    const peer = await raw();
    for (const text of VALID_TEXT.map(amid))
      await peer.send(frame('text', text)).expect('text', text);
    for (const text of INVALID_TEXT.map(amid)) {
      const other = await raw();
      await other.send(frame('binary', text), frame('text', text)).expect('binary', text);
      await other.expectClose(1007);
      assert.equal(other.ws.error.code, 'WS_ERR_INVALID_UTF8');
    }
  });

  test(
    '8.1: bad text fails before its message ends',
    { skip: !isOurs && 'it waits' },
    async (t) => {
      const peer = await (await start(t)).raw();
      await peer.send(frame('text', hex('41 f4 90'), { length: 100 })).expectClose(1007);
    },
  );

  test('5.5.1: a close is echoed behind the replies, and ends the input', async (t) => {
    const { raw } = await start(t, {}, echo);
    const reason = 'é'.repeat(61) + '.';
    for (const code of [1000, 1003, 1007, 1014, 3000, 4999]) {
      const peer = await raw();
      const close = frame('close', closePayload(code, reason));
      peer.send(frame('text', 'last'), frame('text', 'cut', MORE), close, frame('ping'), frame(3));
      await peer.expect('text', 'last');
      await peer.expectClose(code, reason);
      assert.deepEqual([await peer.ws.closed, peer.ws.error], [[code, reason], undefined]);
    }
    const peer = await raw();
    await peer.send(frame('close')).expectClose();
    assert.deepEqual(await peer.ws.closed, [1005, '']);
  });

  test('7.4: close codes that may not be sent', async (t) => {
    const { raw } = await start(t);
    for (const code of [0, 999, 1004, 1005, 1006, 1015, 2999, 5000, 65535]) {
      const peer = await raw();
      await peer.send(frame('close', closePayload(code))).expectClose(1002);
      assert.equal(peer.ws.error.code, 'WS_ERR_INVALID_CLOSE_CODE');
    }
  });
});

onOursAndWs('RFC 7692', (start, { isOurs }) => {
  const echoPlainly = (ws) => ws.on('message', (data) => ws.send(`${data}`, { compress: false }));

  test('7.1: offers', async (t) => {
    const SECOND = ', permessage-deflate';
    for (const [options, offered, answered] of [
      [true, '; client_max_window_bits', ''],
      [true, '; client_max_window_bits="10"', '; client_max_window_bits=10'],
      [true, '; server_max_window_bits=8', '; server_max_window_bits=8'],
      [{ clientMaxWindowBits: 9 }, '; client_max_window_bits', '; client_max_window_bits=9'],
      [
        { serverMaxWindowBits: 12 },
        `; server_max_window_bits=9${SECOND}`,
        '; server_max_window_bits=12',
      ],
      [{ serverNoContextTakeover: false }, `; server_no_context_takeover${SECOND}`, ''],
      [{ clientNoContextTakeover: true }, ', other; a=b', '; client_no_context_takeover'],
    ]) {
      const { response, ws } = await (
        await start(t, { perMessageDeflate: options })
      ).raw(offer(offered));
      assert.equal(response.at(-1), `Sec-WebSocket-Extensions: permessage-deflate${answered}`);
      assert.equal(ws.extensions, 'permessage-deflate');
    }
  });

  test('7.2.3: its examples', async (t) => {
    const peer = await (await start(t, { perMessageDeflate: true }, echoPlainly)).raw(offer());
    for (const frames of [
      [frame('text', hex('f2 48 cd c9 c9 07 00'), DEFLATED)],
      [frame('text', hex('f2 00 11 00 00'), DEFLATED)], // Refers to the one before.
      [frame('text', hex('f2 48 cd'), { ...DEFLATED, ...MORE }), frame(0, hex('c9 c9 07 00'))],
      [frame('text', hex('00 05 00 fa ff 48 65 6c 6c 6f 00'), DEFLATED)],
      [frame('text', 'Hello')],
      [frame('text', hex('f2 48 05 00 00 00 ff ff ca c9 c9 07 00'), DEFLATED)],
      [frame('text', hex('f3 48 cd c9 c9 07 00 00'), DEFLATED)], // A final block.
      // The ws package forgets its window there.
      ...(isOurs ? [[frame('text', hex('f2 00 11 00 00'), DEFLATED)]] : []),
    ]) {
      await peer.send(...frames).expect('text', 'Hello');
    }
    await peer.send(frame('text', hex('00'), DEFLATED)).expect('text', '');
  });

  test('7.2.1: replies are compressed with the window that was agreed', async (t) => {
    const { raw } = await start(t, { perMessageDeflate: { threshold: 10 } }, echo);
    const data = Buffer.concat([pattern(0, 2000), pattern(0, 2000)]);
    const twice = async (parameters, windowBits) => {
      const peer = (await raw(offer(parameters))).send(frame(2, data), frame(2, data));
      const replies = [await peer.frame(), await peer.frame()];
      assert.deepEqual([replies[0].rsv, replies[1].rsv], [4, 4]);
      const stream = Buffer.concat(replies.flatMap((reply) => [reply.data, TAIL]));
      const inflated = zlib.inflateRawSync(stream, { ...FLUSHED, windowBits, chunkSize: 64 });
      assert.ok(inflated.equals(Buffer.concat([data, data])));
      return replies.map((reply) => Math.round(reply.data.length / 2000));
    };
    assert.deepEqual(await twice('', 15), [1, 0]);
    assert.deepEqual(await twice('; server_no_context_takeover', 15), [1, 1]);
    assert.deepEqual(await twice('; server_max_window_bits=8', 8), [2, 2]);
    const peer = await raw(offer('; server_no_context_takeover'));
    await peer.send(frame('text', 'short')).expect('text', 'short');
  });

  test('6.1: faults', async (t) => {
    const { raw } = await start(t, { perMessageDeflate: true });
    for (const [closeCode, code, ...frames] of [
      [1002, 'WS_ERR_UNEXPECTED_RSV_1', frame('ping', '', DEFLATED)],
      [1002, 'WS_ERR_UNEXPECTED_RSV_1', frame('text', '', MORE), frame(0, '', DEFLATED)],
      [1007, 'Z_DATA_ERROR', frame('binary', hex('ff ff ff'), DEFLATED)],
      [1007, 'WS_ERR_INVALID_UTF8', frame('text', deflate(hex('41 c0 80')), DEFLATED)],
    ]) {
      const peer = await raw(offer());
      await peer.send(...frames).expectClose(closeCode);
      assert.equal(peer.ws.error.code, code);
    }
  });
});
