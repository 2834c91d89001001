'use strict';

const events = {
  web_socket_input: [
    'channel buffer offset length kind fault',
    'A whole message, a control frame or a fault.',
  ],
  web_socket_taken: ['channel', 'No `data` follows. Input now waits for `web_socket_start`.'],
  web_socket_sent: ['channel count', 'Answers that many of the oldest `web_socket_confirm`.'],
};

const commands = {
  web_socket_start: ['channel', 'All that came up as `data` has been passed back down.'],
  web_socket_send: ['channel offset length frame', 'The last is an opcode and its flags.'],
  web_socket_confirm: ['channel', 'Asks to hear when the kernel has the frames so far.'],
};

const enumerations = {
  web_socket_input: ['nothing text binary ping pong close fault', ''],
  web_socket_fault: [
    'none unassigned_bits unexpected_compression unknown_opcode stray_continuation ' +
      'unfinished_message fragmented_control control_length unmasked absurd_length too_long ' +
      'too_many_fragments invalid_utf8 corrupt_compression invalid_close_code ping_flood ' +
      'slow_subscriber',
    '',
  ],
};

module.exports = { events, commands, enumerations, flags: {} };
