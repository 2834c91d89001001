'use strict';

const PAYLOAD = 'channel buffer offset length';

const events = {
  http2_start: ['channel', 'The connection has begun with the preface, and has left HTTP/1.1.'],
  http2_request: [
    `${PAYLOAD} stream method_and_flags handler`,
    'As `http_request`. The flags are the upper half of their word.',
  ],
  http2_body: [`${PAYLOAD} stream`, ''],
  http2_body_end: [`${PAYLOAD} stream`, 'The payload is the trailers.'],
  http2_sent: ['channel stream', 'After `watch`.'],
  http2_abort: ['channel stream cause answered', ''],
  http2_refusal: ['channel status', ''],
  http2_fault: [`${PAYLOAD} code`, 'The payload is the reason.'],
};

const commands = {
  http2_write: ['channel stream part offset length', ''],
  http2_consume: ['channel stream bytes', ''],
  http2_step: ['channel stream action', ''],
};

const enumerations = {
  http2_part: [
    'interim head whole_head body last_body trailers',
    '`whole_head`, `last_body` and `trailers` end the response, and send it.',
  ],
  http2_step: [
    'send watch reset decline_body close_if_idle close_when_idle',
    "Calls of a session's methods. Each also sends.",
  ],
  http2_abort: ['cancelled body_too_large bad_trailers timeout bad_response wrong_length', ''],
};

module.exports = { events, commands, enumerations, flags: {} };
