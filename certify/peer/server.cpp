#include "ferrings/certify/peer/server.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include <deque>
#include "ferrings/certify/traffic/dialer.h"
#include "ferrings/transport/backends.h"
#include "ferrings/transport/server.h"

namespace ferrings::certify {
namespace {

constexpr std::chrono::milliseconds kTick{100};
// Beyond this many, the visitor that has waited longest to prove itself makes room.
constexpr size_t kVisitorsMax = 64;
// Of those, this many may wait for a session.
constexpr size_t kLineMax = 32;
constexpr std::chrono::seconds kQueuedInterval{1};

class Sessions final : public Handler {
 public:
  Sessions(const Token& token, const Plan& plan, const PeerOptions& options)
      : token_(token), plan_(plan), options_(options) {}

  [[nodiscard]] bool job_finished() const { return session_ && session_->job_finished(); }

  // Between turns of the loop: reports a finished job, and enforces every deadline.
  void advance(TimePoint now) {
    std::vector<Connection*> late;
    for (const auto& [connection, visitor] : visitors_) {
      if (!visitor.seal && now - visitor.arrived > options_.handshake_timeout) {
        late.push_back(connection);
      }
    }
    for (Connection* connection : late) refuse(*connection, "the challenge was not answered");
    if (session_) advance_session(now);
    advance_line(now);
  }

  void end_session() {
    while (!line_.empty()) refuse(*line_.front(), "the peer is stopping");
    if (session_) refuse(*session_->control, "the peer is stopping");
  }

 private:
  struct Visitor {
    Challenge challenge;
    TimePoint arrived;
    FrameReader reader;
    std::optional<Seal> seal;  // Once it has proved the token.
  };

  struct Session {
    Connection* control;
    Allowance allowance;
    TimePoint ends;
    TimePoint idle_since;
    std::shared_ptr<Dialer> dialer;

    [[nodiscard]] bool job_finished() const { return dialer && dialer->finished(); }
  };

  void on_open(Stream& stream) override {
    Connection& connection = stream.connection();
    if (visitors_.size() >= kVisitorsMax) refuse(longest_waiting(), "too many connections");
    const Challenge challenge{random_nonce()};
    visitors_.emplace(&connection, Visitor{challenge, connection.loop().now()});
    send(connection, challenge);
  }

  void on_data(Stream& stream, Bytes bytes) override {
    Connection& connection = stream.connection();
    while (!bytes.empty() && visitors_.contains(&connection)) {
      Visitor& visitor = visitors_.at(&connection);
      const auto frame = visitor.reader.read(bytes);
      if (!frame) {
        refuse(connection, frame.error().detail);
      } else if (*frame && visitor.seal) {
        take_job(connection, visitor, **frame);
      } else if (*frame) {
        greet(connection, visitor, **frame);
      }
    }
  }

  void on_end(Stream& stream) override {
    Connection& connection = stream.connection();
    forget(connection);
    connection.close();
  }
  void on_close(Stream& stream, CloseReason /*reason*/) override {
    Connection& connection = stream.connection();
    forget(connection);
  }

  void greet(Connection& connection, Visitor& visitor, const Frame& frame) {
    const auto* answer = std::get_if<Answer>(&frame.message);
    if (answer == nullptr) return refuse(connection, "the challenge was not answered");
    Seal seal(token_, visitor.challenge, *answer, Seal::Side::peer);
    if (!seal.verify(frame)) {
      return refuse(connection, "wrong token: both machines need the same one");
    }
    visitor.seal = seal;
    if (line_.size() == kLineMax) {
      return refuse(connection, fmt::format("{} sessions are waiting already", kLineMax));
    }
    line_.push_back(&connection);
    if (session_) log(connection, "waits for its turn");
    line_told_ = {};
    advance_line(connection.loop().now());
  }

  void advance_line(TimePoint now) {
    if (!session_ && !line_.empty()) {
      Connection& next = *line_.front();
      line_.pop_front();
      session_ = Session{&next, Allowance(options_.limits), now + options_.limits.time, now};
      log(next, "session started");
      send(next, Welcome{});
    }
    if (now - line_told_ < kQueuedInterval) return;
    line_told_ = now;
    for (uint32_t ahead = 1; Connection * waiting : line_) send(*waiting, Queued{ahead++});
  }

  void take_job(Connection& connection, Visitor& visitor, const Frame& frame) {
    if (!visitor.seal->verify(frame)) return refuse(connection, "a message was altered on its way");
    const auto* job = std::get_if<Job>(&frame.message);
    if (job == nullptr || !in_session(connection) || session_->dialer) {
      return refuse(connection, "a message came out of turn");
    }
    if (const auto admitted = session_->allowance.admit(*job); !admitted) {
      return refuse(connection, admitted.error().detail);
    }
    const auto source = SocketAddress::local_of(connection.fd());
    if (!source) return refuse(connection, source.error().message());
    // The only address that the peer ever dials is the one that this connection came from.
    auto dialer = Dialer::start(connection.loop(), plan_, *job, *source, connection.peer_address());
    if (!dialer) return refuse(connection, dialer.error().message());
    session_->dialer = std::move(*dialer);
  }

  void advance_session(TimePoint now) {
    Connection& control = *session_->control;
    if (now >= session_->ends) {
      refuse(control, fmt::format("the session passed its limit of {} s; raise the peer's "
                                  "--max-seconds",
                                  options_.limits.time.count()));
    } else if (session_->job_finished()) {
      const JobOutcome outcome = std::exchange(session_->dialer, nullptr)->outcome();
      session_->idle_since = now;
      if (!outcome.error.empty()) log(control, "a job failed: " + outcome.error);
      send(control, outcome);
    } else if (session_->dialer) {
      session_->dialer->check_progress();
    } else if (now - session_->idle_since > options_.idle_timeout) {
      refuse(control, "the session was idle for too long");
    }
  }

  void send(Connection& connection, Message message) {
    auto& seal = visitors_.at(&connection).seal;
    const Frame frame = seal ? seal->close(std::move(message)) : Frame{std::move(message)};
    if (!connection.write(encode(frame))) connection.reset();
  }

  void refuse(Connection& connection, const std::string& reason) {
    log(connection, "refused: " + reason);
    send(connection, Refusal{reason});
    forget(connection);
    connection.close();
  }

  // No traffic outlives the connection that asked for it.
  void forget(Connection& connection) {
    visitors_.erase(&connection);
    std::erase(line_, &connection);
    if (!in_session(connection)) return;
    if (session_->dialer) session_->dialer->fail("the session ended");
    session_.reset();
    log(connection, "session ended");
  }

  Connection& longest_waiting() {
    const auto rank = [](const auto& entry) {
      return std::pair(entry.second.seal.has_value(), entry.second.arrived);
    };
    return *std::ranges::min_element(visitors_, {}, rank)->first;
  }

  [[nodiscard]] bool in_session(const Connection& connection) const {
    return session_ && session_->control == &connection;
  }

  void log(const Connection& connection, const std::string& event) const {
    options_.log(fmt::format("{}: {}", connection.peer_address().to_string(), event));
  }

  const Token& token_;
  Plan plan_;
  const PeerOptions& options_;
  std::unordered_map<Connection*, Visitor> visitors_;
  std::optional<Session> session_;
  std::deque<Connection*> line_;  // They have proved the token.
  TimePoint line_told_;
};

}  // namespace

Result<> serve_as_peer(const Token& token, const FeatureSet& disabled, const PeerOptions& options) {
  const TransportOptions wanted = Dialer::transport_options();
  const auto plan =
      make_plan(probe_capabilities(features_wanted(wanted, DriverKind::threaded), disabled), wanted,
                DriverKind::threaded);
  FERRINGS_TRY(plan);
  auto backend = open_backend(*plan);
  FERRINGS_TRY(backend);
  Loop loop(std::move(*backend));

  const auto sessions = std::make_shared<Sessions>(token, *plan, options);
  const auto server = Server::create(loop, *plan, sessions);
  FERRINGS_TRY(server);
  const auto address = (*server)->listen(options.address, {});
  FERRINGS_TRY(address);
  options.on_listening(*address);

  while (!options.should_stop()) {
    loop.run_until([&] { return sessions->job_finished(); }, kTick);
    sessions->advance(loop.now());
  }
  sessions->end_session();
  (*server)->stop();
  return {};
}

}  // namespace ferrings::certify
