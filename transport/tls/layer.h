#pragma once

#include "ferrings/transport/loop/handle.h"
#include "ferrings/transport/tls/session.h"

namespace ferrings::tls {

class Layer;

// Hears of a layer's handshakes. Calls come only from the loop's turn.
class Observer {
 public:
  // The handshake waits for Layer::choose_identity().
  virtual void on_server_name(Layer& layer);
  // Also after each renegotiation. If the policy rejects the peer, the layer is closed already, and
  // has passed on none of its data.
  virtual void on_handshake(Layer& layer) = 0;
  // A line in the format of NSS.
  virtual void on_key(Layer& /*layer*/, std::string_view /*line*/) {}
  // The layer is closing, and its handler will get EPROTO or ETIMEDOUT.
  virtual void on_failure(Layer& /*layer*/, const Failure& /*failure*/) {}

 protected:
  ~Observer() = default;
};

// The server's side of TLS, as a stream of plaintext over another stream. The writes of one turn
// are joined into full records. Its offsets go on from those of the stream below.
//
// The loop owns it. It is valid until on_close. Its halves are in layer_receive.cpp and _send.cpp.
class Layer final : public Handle, public Stream, private Handler {
 public:
  // Plaintext is encrypted while less than this waits below. The rest waits as it is, up to the
  // limit of an outbox.
  static constexpr uint64_t kMostSealedBytes = uint64_t{2} * 1024 * 1024;

  // Takes `below` over, and resumes it. `input` is what has been read from it already. `handler`
  // gets no on_open. Null if OpenSSL refuses.
  static Layer* start(Stream& below, const Context& context, Policy policy, Handler& handler,
                      Observer& observer, Bytes input = {});
  Layer(Loop& loop, Stream& below, std::shared_ptr<Session> session, Handler& handler,
        Observer& observer);

  [[nodiscard]] const std::shared_ptr<Session>& session() const { return session_; }
  // As Session::choose_identity().
  void choose_identity(SSL_CTX* identity);

  [[nodiscard]] bool write(Bytes bytes) override;
  [[nodiscard]] bool write_borrowed(Bytes bytes) override { return write(bytes); }
  // Fails with ENOTSUP: read the file, and write its bytes.
  Result<> write_file(Fd file, uint64_t offset, uint64_t length) override;
  [[nodiscard]] size_t write_some(Bytes bytes) override;
  void send_now(Caller caller) override;

  // A pause does not hold up the first handshake.
  void pause() override { paused_ = true; }
  void resume() override;

  // These three send a close_notify after what is written.
  void end() override { finish_with(Writing::ending); }
  void close() override { finish_with(Writing::closing); }
  // It lingers all the same, since the peer's own close_notify would cause a reset.
  void close_without_lingering() override { close(); }
  void destroy() override;
  void reset() override;
  void fail(CloseReason reason) override;
  void agree_to_time_out() override { below_.agree_to_time_out(); }

  [[nodiscard]] bool paused() const override { return paused_; }
  [[nodiscard]] bool input_may_wait() const override;
  [[nodiscard]] bool writable() const override;
  [[nodiscard]] bool accepts_writes() const override;
  [[nodiscard]] uint64_t written_bytes() const override { return sealed_ + unsealed().size(); }
  [[nodiscard]] uint64_t sent_bytes() const override;
  [[nodiscard]] uint64_t released_bytes() const override { return sent_bytes(); }
  [[nodiscard]] Connection& connection() override { return below_.connection(); }

 private:
  enum class Reading : uint8_t {
    handshaking,
    awaiting_identity,
    open,
    ended,  // By a close_notify or a FIN, which on_end has yet to report.
    finished,
  };
  // The middle two wait for the last plaintext to be encrypted.
  enum class Writing : uint8_t { open, ending, closing, ended, closed };

  // The plaintext up to one offset is in the stream below up to the other.
  struct Mark {
    uint64_t plaintext;
    uint64_t wire;
  };

  void on_data(Stream& below, Bytes bytes) override;
  void on_end(Stream& below) override;
  void on_drain(Stream& below) override;
  void on_shutdown(Stream& below) override;
  bool on_idle(Stream& below) override;
  void on_close(Stream& below, CloseReason reason) override;
  MemoryLender* lender() override { return handler_->lender(); }

  void on_flush() override;
  void on_timer() override;
  void on_teardown() override { destroy(); }

  [[nodiscard]] bool may_decrypt() const;
  void consume(Bytes& input);
  void shake_hands(Bytes& input);
  void decrypt(Bytes& input);
  void follow_handshakes();
  void count_renegotiation();
  void settle_input();
  void refuse(const Failure& failure);

  [[nodiscard]] Bytes unsealed() const { return Bytes(unsealed_).subspan(unsealed_from_); }
  [[nodiscard]] bool may_seal() const;
  // Encrypts records while `bytes` has at least `fewest`, and returns the rest.
  Bytes seal(Bytes bytes, size_t fewest);
  void seal_waiting(size_t fewest);
  void add_mark();
  void advance_writing();
  void finish_with(Writing how);
  void stop();

  Stream& below_;
  std::shared_ptr<Session> session_;
  Observer& observer_;
  std::vector<std::byte> unread_;  // Ciphertext. The stream below is paused while there is any.
  std::vector<std::byte> unsealed_;
  size_t unsealed_from_ = 0;
  uint64_t sealed_;
  std::vector<Mark> marks_;  // The first has been sent.
  TimePoint last_renegotiation_;
  uint32_t renegotiations_ = 0;
  int error_ = 0;  // Of TLS itself.
  Reprieves reprieves_;
  Reading reading_ = Reading::handshaking;
  Writing writing_ = Writing::open;
  bool answered_ = false;
  bool established_ = false;
  bool paused_ = false;
  bool below_ended_ = false;
  bool end_reported_ = false;
};

}  // namespace ferrings::tls
