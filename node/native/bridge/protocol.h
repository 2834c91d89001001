// Generated from node/protocol/table.js, which explains it. Do not edit.
// clang-format off
#pragma once

#include <cstddef>
#include <cstdint>

namespace ferrings::addon {

inline constexpr size_t kMessageWords = 8;

enum class Event : uint8_t { accepted, connected, data, end, sent, room, shutdown, idle, closed, fenced, tls_server_name, tls_handshake, tls_key, tls_failed, tls_closed, http_request, http_trailers, http_body_end, http_fault, http_input, http_keep_alive_over, http2_start, http2_request, http2_body, http2_body_end, http2_sent, http2_abort, http2_refusal, http2_fault, web_socket_input, web_socket_taken, web_socket_sent, clients_waiting, accept_error, finished, file_contents, file_result, file_too_large };

namespace event {
// The payload is an IPv6 address, or empty.
struct Accepted { static constexpr Event kType = Event::accepted; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, ipv4 = 0, port_and_kind = 0, endpoint = 0; };
// As `accepted`.
struct Connected { static constexpr Event kType = Event::connected; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, ipv4 = 0, port_and_kind = 0; };
// Also a request's body.
struct Data { static constexpr Event kType = Event::data; uint32_t channel = 0, buffer = 0, offset = 0, length = 0; };
struct End { static constexpr Event kType = Event::end; uint32_t channel = 0; };
// The kernel has everything that was written before the `watch`.
struct Sent { static constexpr Event kType = Event::sent; uint32_t channel = 0; };
// The rest of a write that sendSome() cut short may be offered.
struct Room { static constexpr Event kType = Event::room; uint32_t channel = 0; };
struct Shutdown { static constexpr Event kType = Event::shutdown; uint32_t channel = 0; };
// May it time out? It is not asked again before `answer_idle`.
struct Idle { static constexpr Event kType = Event::idle; uint32_t channel = 0; };
// The counts are the last of httpTraffic().
struct Closed { static constexpr Event kType = Event::closed; uint32_t channel = 0, cause = 0, error = 0, read_low = 0, read_high = 0, written_low = 0, written_high = 0; };
// No input from before the `fence` is still to come.
struct Fenced { static constexpr Event kType = Event::fenced; uint32_t channel = 0; };
// The handshake waits for chooseIdentity().
struct TlsServerName { static constexpr Event kType = Event::tls_server_name; uint32_t channel = 0, buffer = 0, offset = 0, length = 0; };
// The payload is the protocol and then the server name. The verdict is OpenSSL's X509_V code.
struct TlsHandshake { static constexpr Event kType = Event::tls_handshake; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, protocol_length = 0, verdict = 0; };
struct TlsKey { static constexpr Event kType = Event::tls_key; uint32_t channel = 0, buffer = 0, offset = 0, length = 0; };
// The payload is the server name and OpenSSL's library, reason and message, with NULs between.
struct TlsFailed { static constexpr Event kType = Event::tls_failed; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, failure = 0; };
// Bytes on the wire.
struct TlsClosed { static constexpr Event kType = Event::tls_closed; uint32_t channel = 0, read_low = 0, read_high = 0, written_low = 0, written_high = 0; };
// The payload is the head, from its target on.
struct HttpRequest { static constexpr Event kType = Event::http_request; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, method = 0, flags = 0, handler = 0; };
struct HttpTrailers { static constexpr Event kType = Event::http_trailers; uint32_t channel = 0, buffer = 0, offset = 0, length = 0; };
struct HttpBodyEnd { static constexpr Event kType = Event::http_body_end; uint32_t channel = 0; };
// The payload is a code, a colon and a reason.
struct HttpFault { static constexpr Event kType = Event::http_fault; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, status = 0, in_body = 0; };
// After `share_input`: bytes as they arrived.
struct HttpInput { static constexpr Event kType = Event::http_input; uint32_t channel = 0, buffer = 0, offset = 0, length = 0; };
struct HttpKeepAliveOver { static constexpr Event kType = Event::http_keep_alive_over; uint32_t channel = 0; };
// The connection has begun with the preface, and has left HTTP/1.1.
struct Http2Start { static constexpr Event kType = Event::http2_start; uint32_t channel = 0; };
// As `http_request`. The flags are the upper half of their word.
struct Http2Request { static constexpr Event kType = Event::http2_request; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, stream = 0, method_and_flags = 0, handler = 0; };
struct Http2Body { static constexpr Event kType = Event::http2_body; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, stream = 0; };
// The payload is the trailers.
struct Http2BodyEnd { static constexpr Event kType = Event::http2_body_end; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, stream = 0; };
// After `watch`.
struct Http2Sent { static constexpr Event kType = Event::http2_sent; uint32_t channel = 0, stream = 0; };
struct Http2Abort { static constexpr Event kType = Event::http2_abort; uint32_t channel = 0, stream = 0, cause = 0, answered = 0; };
struct Http2Refusal { static constexpr Event kType = Event::http2_refusal; uint32_t channel = 0, status = 0; };
// The payload is the reason.
struct Http2Fault { static constexpr Event kType = Event::http2_fault; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, code = 0; };
// A whole message, a control frame or a fault.
struct WebSocketInput { static constexpr Event kType = Event::web_socket_input; uint32_t channel = 0, buffer = 0, offset = 0, length = 0, kind = 0, fault = 0; };
// No `data` follows. Input now waits for `web_socket_start`.
struct WebSocketTaken { static constexpr Event kType = Event::web_socket_taken; uint32_t channel = 0; };
// Answers that many of the oldest `web_socket_confirm`.
struct WebSocketSent { static constexpr Event kType = Event::web_socket_sent; uint32_t channel = 0, count = 0; };
// It does not come again before acceptNext().
struct ClientsWaiting { static constexpr Event kType = Event::clients_waiting; uint32_t endpoint = 0; };
struct AcceptError { static constexpr Event kType = Event::accept_error; uint32_t endpoint = 0, error = 0; };
// After finish(): its last connection has closed.
struct Finished { static constexpr Event kType = Event::finished; uint32_t endpoint = 0; };
struct FileContents { static constexpr Event kType = Event::file_contents; uint32_t token = 0, buffer = 0; };
// A count or -errno, and whether a failed file was opened.
struct FileResult { static constexpr Event kType = Event::file_result; uint32_t token = 0, result = 0, opened = 0; };
struct FileTooLarge { static constexpr Event kType = Event::file_too_large; uint32_t token = 0, size_low = 0, size_high = 0; };
}  // namespace event

enum class Command : uint8_t { write, watch, pause, resume, end, close, answer_idle, release, fence, serve_http, http_step, http2_write, http2_consume, http2_step, web_socket_start, web_socket_send, web_socket_confirm };

namespace command {
struct Write { static constexpr Command kType = Command::write; uint32_t channel = 0, offset = 0, length = 0; };
// Asks for `sent`.
struct Watch { static constexpr Command kType = Command::watch; uint32_t channel = 0; };
struct Pause { static constexpr Command kType = Command::pause; uint32_t channel = 0; };
struct Resume { static constexpr Command kType = Command::resume; uint32_t channel = 0; };
struct End { static constexpr Command kType = Command::end; uint32_t channel = 0; };
struct Close { static constexpr Command kType = Command::close; uint32_t channel = 0, how = 0; };
struct AnswerIdle { static constexpr Command kType = Command::answer_idle; uint32_t channel = 0, may_time_out = 0; };
// After `closed`.
struct Release { static constexpr Command kType = Command::release; uint32_t channel = 0; };
// After `pause`: asks for `fenced`.
struct Fence { static constexpr Command kType = Command::fence; uint32_t channel = 0; };
// For a connection that started paused: gives it an HTTP/1.1 session.
struct ServeHttp { static constexpr Command kType = Command::serve_http; uint32_t channel = 0; };
struct HttpStep { static constexpr Command kType = Command::http_step; uint32_t channel = 0, step = 0; };
struct Http2Write { static constexpr Command kType = Command::http2_write; uint32_t channel = 0, stream = 0, part = 0, offset = 0, length = 0; };
struct Http2Consume { static constexpr Command kType = Command::http2_consume; uint32_t channel = 0, stream = 0, bytes = 0; };
struct Http2Step { static constexpr Command kType = Command::http2_step; uint32_t channel = 0, stream = 0, action = 0; };
// All that came up as `data` has been passed back down.
struct WebSocketStart { static constexpr Command kType = Command::web_socket_start; uint32_t channel = 0; };
// The last is an opcode and its flags.
struct WebSocketSend { static constexpr Command kType = Command::web_socket_send; uint32_t channel = 0, offset = 0, length = 0, frame = 0; };
// Asks to hear when the kernel has the frames so far.
struct WebSocketConfirm { static constexpr Command kType = Command::web_socket_confirm; uint32_t channel = 0; };
}  // namespace command

// The upper half of `port_and_kind`.
enum class PeerKind : uint8_t { none, ipv4, ipv4_mapped, ipv6 };
enum class Closing : uint8_t { gracefully, destroy, reset };
// `abandoned` is requested, with bytes left unsent.
enum class CloseCause : uint8_t { requested, idle, connect, read, write, shutdown, abandoned };
// Calls of a session's methods.
enum class HttpStep : uint8_t { finish, finish_and_close, hold, release, proceed, share_input, close_if_idle, close_when_idle };
enum class TlsFailure : uint8_t { protocol, timeout, too_many_renegotiations };
enum class TlsFact : uint8_t { version, cipher, signatures, reused, session, finished, peer_finished, certificate, peer_certificates, peer_chain, wire_bytes };
enum class HandlerKind : uint8_t { stream, echo, fixed_http, http_engine };
enum class FileAction : uint8_t { read, write, sync, sync_data };
// `whole_head`, `last_body` and `trailers` end the response, and send it.
enum class Http2Part : uint8_t { interim, head, whole_head, body, last_body, trailers };
// Calls of a session's methods. Each also sends.
enum class Http2Step : uint8_t { send, watch, reset, decline_body, close_if_idle, close_when_idle, promise_end, cut_off };
enum class Http2Abort : uint8_t { cancelled, body_too_large, bad_trailers, timeout, bad_response, wrong_length, stalled };
enum class WebSocketInput : uint8_t { nothing, text, binary, ping, pong, close, fault };
enum class WebSocketFault : uint8_t { none, unassigned_bits, unexpected_compression, unknown_opcode, stray_continuation, unfinished_message, fragmented_control, control_length, unmasked, absurd_length, too_long, too_many_fragments, invalid_utf8, corrupt_compression, invalid_close_code, ping_flood, slow_subscriber };

struct RequestFlag { enum : uint16_t { kHttp11 = 1, kLast = 2, kHasBody = 4, kUpgrade = 8, kExpectsContinue = 16, kExpectsOther = 32, kLacksHost = 64, kAtLimit = 128, kPastLimit = 256 }; };
struct TlsFlag { enum : uint8_t { kRequestsCertificate = 1, kRejectsUnauthorized = 2, kChoosesIdentity = 4, kLogsKeys = 8 }; };
// Bytes of an open connection, and those of a server that has closed.
struct Debt { enum : uint8_t { kUnsent = 1, kClosing = 2 }; };

struct SharedState {
  uint32_t command_count;
  uint32_t payload_bytes;
  uint32_t awake;  // Commands will be taken without a call to wake().
  uint32_t batching;  // The events at hand are many, so push() may hold their replies.
  uint32_t events_left;  // In the event array, before and after a dispatch.
  uint32_t accepted_channel;  // This and the next two are set by acceptNext().
  uint32_t accepted_ipv4;
  uint32_t accepted_port_and_kind;
};

}  // namespace ferrings::addon
