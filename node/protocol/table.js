'use strict';

// Everything that crosses between JavaScript and the loop as integers in shared arrays. After a
// change, run `node node/protocol/generate.js`, which writes both sides.
//
// A message is its type and then its fields, a word each. A `channel` is a connection's index on
// both sides. It is reused only after `release`, so a late command cannot reach another connection.

/** Where an event's bytes are. Buffer 0 is the inbox, which is reused; any other is the event's own. */
const PAYLOAD = 'channel buffer offset length';

/** Each is [fields, meaning]. Those of a channel come first. */
const events = {
  accepted: [`${PAYLOAD} ipv4 port_and_kind endpoint`, 'The payload is an IPv6 address, or empty.'],
  connected: [`${PAYLOAD} ipv4 port_and_kind`, 'As `accepted`.'],
  data: [PAYLOAD, "Also a request's body."],
  end: ['channel', ''],
  sent: ['channel', 'The kernel has everything that was written before the `watch`.'],
  room: ['channel', 'The rest of a write that sendSome() cut short may be offered.'],
  shutdown: ['channel', ''],
  idle: ['channel', 'May it time out? It is not asked again before `answer_idle`.'],
  closed: [
    'channel cause error read_low read_high written_low written_high',
    'The counts are the last of httpTraffic().',
  ],
  fenced: ['channel', 'No input from before the `fence` is still to come.'],
  tls_server_name: [PAYLOAD, 'The handshake waits for chooseIdentity().'],
  tls_handshake: [
    `${PAYLOAD} protocol_length verdict`,
    "The payload is the protocol and then the server name. The verdict is OpenSSL's X509_V code.",
  ],
  tls_key: [PAYLOAD, ''],
  tls_failed: [
    `${PAYLOAD} failure`,
    "The payload is the server name and OpenSSL's library, reason and message, with NULs between.",
  ],
  tls_closed: ['channel read_low read_high written_low written_high', 'Bytes on the wire.'],
  http_request: [`${PAYLOAD} method flags handler`, 'The payload is the head, from its target on.'],
  http_trailers: [PAYLOAD, ''],
  http_body_end: ['channel', ''],
  http_fault: [`${PAYLOAD} status in_body`, 'The payload is a code, a colon and a reason.'],
  http_input: [PAYLOAD, 'After `share_input`: bytes as they arrived.'],
  http_keep_alive_over: ['channel', ''],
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
  web_socket_input: [`${PAYLOAD} kind fault`, 'A whole message, a control frame or a fault.'],
  web_socket_taken: ['channel', 'No `data` follows. Input now waits for `web_socket_start`.'],
  web_socket_sent: ['channel count', 'Answers that many of the oldest `web_socket_confirm`.'],

  clients_waiting: ['endpoint', 'It does not come again before acceptNext().'],
  accept_error: ['endpoint error', ''],
  finished: ['endpoint', 'After finish(): its last connection has closed.'],
  file_contents: ['token buffer', ''],
  file_result: ['token result opened', 'A count or -errno, and whether a failed file was opened.'],
  file_too_large: ['token size_low size_high', ''],
};

/** Offsets are into the payload buffer. */
const commands = {
  write: ['channel offset length', ''],
  watch: ['channel', 'Asks for `sent`.'],
  pause: ['channel', ''],
  resume: ['channel', ''],
  end: ['channel', ''],
  close: ['channel how', ''],
  answer_idle: ['channel may_time_out', ''],
  release: ['channel', 'After `closed`.'],
  fence: ['channel', 'After `pause`: asks for `fenced`.'],
  serve_http: ['channel', 'For a connection that started paused: gives it an HTTP/1.1 session.'],
  http_step: ['channel step', ''],
  http2_write: ['channel stream part offset length', ''],
  http2_consume: ['channel stream bytes', ''],
  http2_step: ['channel stream action', ''],
  web_socket_start: ['channel', 'All that came up as `data` has been passed back down.'],
  web_socket_send: ['channel offset length frame', 'The last is an opcode and its flags.'],
  web_socket_confirm: ['channel', 'Asks to hear when the kernel has the frames so far.'],
};

const enumerations = {
  peer_kind: ['none ipv4 ipv4_mapped ipv6', 'The upper half of `port_and_kind`.'],
  closing: ['gracefully destroy reset', ''],
  close_cause: [
    'requested idle connect read write shutdown abandoned',
    '`abandoned` is requested, with bytes left unsent.',
  ],
  http_step: [
    'finish finish_and_close hold release proceed share_input close_if_idle close_when_idle',
    "Calls of a session's methods.",
  ],
  tls_failure: ['protocol timeout too_many_renegotiations', ''],
  tls_fact: [
    'version cipher signatures reused session finished peer_finished certificate peer_certificates peer_chain wire_bytes',
    '',
  ],
  handler_kind: ['stream echo fixed_http http_engine', ''],
  file_action: ['read write sync sync_data', ''],
  http2_part: [
    'interim head whole_head body last_body trailers',
    '`whole_head`, `last_body` and `trailers` end the response, and send it.',
  ],
  http2_step: [
    'send watch reset decline_body close_if_idle close_when_idle promise_end cut_off',
    "Calls of a session's methods. Each also sends.",
  ],
  http2_abort: [
    'cancelled body_too_large bad_trailers timeout bad_response wrong_length stalled',
    '',
  ],
  web_socket_input: ['nothing text binary ping pong close fault', ''],
  web_socket_fault: [
    'none unassigned_bits unexpected_compression unknown_opcode stray_continuation ' +
      'unfinished_message fragmented_control control_length unmasked absurd_length too_long ' +
      'too_many_fragments invalid_utf8 corrupt_compression invalid_close_code ping_flood ' +
      'slow_subscriber',
    '',
  ],
};

const flags = {
  request_flag: [
    'http11 last has_body upgrade expects_continue expects_other lacks_host at_limit past_limit',
    '',
  ],
  tls_flag: ['requests_certificate rejects_unauthorized chooses_identity logs_keys', ''],
  debt: ['unsent closing', 'Bytes of an open connection, and those of a server that has closed.'],
};

/** Words that both sides read and write on JavaScript's thread. */
const state = {
  command_count: '',
  payload_bytes: '',
  awake: 'Commands will be taken without a call to wake().',
  batching: 'The events at hand are many, so push() may hold their replies.',
  events_left: 'In the event array, before and after a dispatch.',
  accepted_channel: 'This and the next two are set by acceptNext().',
  accepted_ipv4: '',
  accepted_port_and_kind: '',
};

module.exports = { events, commands, enumerations, flags, state };
