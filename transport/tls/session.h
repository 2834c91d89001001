#pragma once

#include <openssl/ssl.h>

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "ferrings/transport/loop/handle.h"
#include "ferrings/transport/stream/stream.h"

namespace ferrings::tls {

// Keys, certificates, versions and ciphers. Sessions set its callbacks for names, protocols and key
// logging, so nothing else may make connections from it.
using Context = std::shared_ptr<SSL_CTX>;
// Takes a reference of its own.
Context share(SSL_CTX* context);

// The defaults are node:tls's.
struct Policy {
  bool requests_certificate = false;
  bool rejects_unauthorized = true;
  // A handshake that names a host waits for choose_identity().
  bool chooses_identity = false;
  bool logs_keys = false;
  // For ALPN, best first, each after a byte with its length.
  std::string protocols;
  // The context's own, which OpenSSL does not give back. It keeps apart the sessions of servers
  // that share their ticket keys.
  std::string session_id_context;
  // Also bounds a renegotiation.
  std::chrono::milliseconds handshake_timeout{120'000};
  // By the peer, with less than the window between any two.
  uint32_t most_renegotiations = 3;
  std::chrono::seconds renegotiation_window{600};
};

struct Failure {
  enum class Kind : uint8_t { protocol, timeout, too_many_renegotiations };

  Kind kind = Kind::protocol;
  // OpenSSL's words, for `protocol`.
  std::string library;
  std::string reason;
  std::string message;
};

// The server's side of one TLS connection, as OpenSSL keeps it. It can be asked about the
// handshake after its stream has closed.
class Session {
 public:
  static constexpr size_t kRecordBytes = SSL3_RT_MAX_PLAIN_LENGTH;

  enum class Progress : uint8_t { made, needs_input, needs_identity, peer_ended, failed };

  // Records are written to `wire`. Null if OpenSSL refuses.
  static std::shared_ptr<Session> create(const Context& context, Policy policy, Stream& wire);
  Session(SSL* ssl, Policy policy, Stream& wire);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { SSL_free(ssl_); }

  // Both take what they use from the front of `input`. `plaintext` needs room for a record, and is
  // cut to what was read.
  Progress shake_hands(Bytes& input);
  Progress read(Bytes& input, std::span<std::byte>& plaintext);
  // One record.
  [[nodiscard]] bool write(Bytes plaintext);
  void send_close_notify();

  // As adopt_identity(). Null keeps the server's own.
  [[nodiscard]] bool choose_identity(SSL_CTX* context);
  [[nodiscard]] bool renegotiate(bool requests_certificate, bool rejects_unauthorized);
  void forbid_renegotiation() { policy_.most_renegotiations = 0; }

  [[nodiscard]] bool in_handshake() const { return SSL_in_init(ssl_) != 0; }
  // X509_V_OK, unless a certificate was requested, and is missing or not trusted.
  [[nodiscard]] long verdict() const;
  [[nodiscard]] std::string_view server_name() const { return server_name_; }
  [[nodiscard]] std::string_view protocol() const;
  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] SSL* ssl() const { return ssl_; }
  [[nodiscard]] uint64_t wire_bytes_read() const { return wire_bytes_read_; }
  [[nodiscard]] uint64_t wire_bytes_written() const { return wire_bytes_written_; }
  // When the wire last brought or sent bytes, as its layer has noted.
  [[nodiscard]] TimePoint last_activity() const { return last_activity_; }
  void note_activity(TimePoint now) { last_activity_ = now; }

  // What has happened since each was last called.
  bool take_finished_handshake() { return std::exchange(finished_handshake_, false); }
  bool take_unasked_handshake() { return std::exchange(unasked_handshake_, false); }
  std::vector<std::string> take_key_lines() { return std::exchange(key_lines_, {}); }
  // Why a call has just failed, on this thread.
  static Failure take_failure();

 private:
  static Session& of(const SSL* ssl) { return *static_cast<Session*>(SSL_get_app_data(ssl)); }
  static const BIO_METHOD* wire_method();
  static void on_state(const SSL* ssl, int state, int /*value*/);
  static int on_hello(SSL* ssl, int* /*alert*/, void*);
  static int on_protocols(SSL* ssl, const unsigned char** chosen, unsigned char* length,
                          const unsigned char* offered, unsigned int offered_length, void*);

  void apply_verification();
  [[nodiscard]] Progress progress_of(int result) const;

  SSL* ssl_;
  Policy policy_;
  Stream& wire_;
  Bytes input_;  // During a call.
  std::string server_name_;
  std::vector<std::string> key_lines_;
  uint64_t wire_bytes_read_ = 0;
  uint64_t wire_bytes_written_ = 0;
  TimePoint last_activity_;
  bool greeted_ = false;
  bool expects_handshake_ = true;
  bool finished_handshake_ = false;
  bool unasked_handshake_ = false;
};

}  // namespace ferrings::tls
