// The transport's promise, over seeded random programs, peers and backends: every accepted byte is
// delivered in order, or the connection fails visibly. FERRINGS_SEED runs one seed alone.

#include <sys/mman.h>

#include <cstdlib>

#include "ferrings/transport/backends.h"
#include "ferrings/transport/test/peers.h"
#include "ferrings/transport/test/scripted_loop.h"

namespace ferrings::test {
namespace {

using namespace std::chrono_literals;

enum class Kernel : uint8_t { scripted, io_uring, epoll };

constexpr uint32_t kScriptedSeeds = 600;
constexpr uint32_t kRealSeeds = 150;
constexpr int kStepsPerSeed = 300;

// One connection's two ends, and what each has been promised.
struct Party {
  Story* story = nullptr;
  std::unique_ptr<Peer> peer;
  std::string written;
  std::string peer_sent;
  std::deque<std::pair<uint64_t, std::string>> loans;  // With the offset that frees each.
  bool ended = false;
  bool closed_gracefully = false;
  bool destroyed = false;
  bool peer_ended = false;
  bool peer_reset = false;
};

class Scenario {
 public:
  Scenario(Kernel kernel, uint32_t seed) : random_(seed) {
    const Plan plan = random_plan(kernel);
    if (kernel == Kernel::scripted) {
      auto backend = std::make_unique<ScriptedBackend>(random_habits(), seed);
      script_ = backend.get();
      loop_.emplace(std::move(backend));
    } else {
      loop_.emplace(open_backend(plan).value());
    }
    recorder_->lends = one_in(2);
    group_ = ConnectionGroup::create(*loop_, plan, recorder_).value();
  }

  void play() {
    for (int step = 0; step < kStepsPerSeed; ++step) {
      if (parties_.empty() || one_in(40)) accept();
      Party& party = parties_[below(parties_.size())];
      one_in(2) ? act_as_program(party) : act_as_peer(party);
      party.peer->work();
      if (one_in(3)) loop_->turn(Backend::Wait::no);
      // The longer leaps reach the checks of a lingering socket.
      if (one_in(20) && script_ != nullptr)
        script_->advance(std::chrono::milliseconds(below(one_in(2) ? 2000 : 20)));
      for (Party& each : parties_) reuse_released_loans(each);
    }
    EXPECT_TRUE(settle());
    for (const Party& party : parties_) judge(party);
    EXPECT_EQ(group_->counters().active_connections(), 0U);
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t odds) { return below(odds) == 0; }

  std::string random_bytes() {
    const size_t longest = one_in(12) ? 60000 : (one_in(3) ? 3000 : 40);
    std::string bytes(1 + below(longest), '\0');
    auto state = static_cast<uint32_t>(random_());
    for (char& byte : std::span(bytes)) byte = static_cast<char>((state = state * 69069 + 1) >> 24);
    return bytes;
  }

  Plan random_plan(Kernel kernel) {
    const TransportOptions options{
        .backend = kernel == Kernel::epoll ? BackendChoice::epoll : BackendChoice::io_uring,
        .buffer_count = 1U << below(7),
        .buffer_size = 128U << below(6),
        .send_buffer_count = 1U << below(5),
        .send_buffer_size = 64U << below(5),
        .registered_send = one_in(3),
        .zero_copy_send = static_cast<ZeroCopySend>(below(3))};
    if (kernel == Kernel::epoll) return epoll_plan(options, {});
    Plan plan = fast_plan(options);
    if (kernel == Kernel::io_uring) {
      static const Capabilities host = probe_capabilities(FeatureSet::all(), {});
      plan = make_plan(host, options, DriverKind::inline_polled).value();
      plan.buffer_ring &= !one_in(4);
      // Whatever the advisories say: other kernels get bundles.
      plan.recv_bundle = one_in(2) && plan.buffer_ring && host.has(Feature::recv_bundle);
    }
    plan.multishot_recv &= !one_in(4);
    return plan;
  }

  void accept() {
    Party& party = parties_.emplace_back();
    Fd socket;
    if (script_ != nullptr) {
      socket = script_->open_socket();
      party.peer = std::make_unique<ScriptedPeer>(script_->socket(socket.get()));
    } else {
      auto peer = std::make_unique<SocketPeer>();
      socket = peer->connect();
      party.peer = std::move(peer);
    }
    party.story = &recorder_->adopt(*group_, std::move(socket));
    loop_->turn(Backend::Wait::no);
  }

  ScriptedBackend::Habits random_habits() {
    const auto chance = [this] { return static_cast<double>(below(5)) / 10; };
    return {.send_bytes_max = size_t{256} << below(10),
            .delay = chance(),
            .early_end = chance() / 4,
            .missed_cancel = chance(),
            .zero_copy_enomem = chance(),
            .late_acknowledgement = std::array{0.0, 0.5, 0.98}.at(below(3)),
            .read_bytes_max = size_t{1024} << below(7)};
  }

  void act_as_program(Party& party) {
    Connection* connection = party.story->connection;
    if (connection == nullptr) return;
    const size_t choice = below(100);
    if (choice < 50) {
      write(party, *connection);
    } else if (choice < 60) {
      connection->send_now(one_in(2) ? Stream::Caller::loop_thread : Stream::Caller::any_thread);
    } else if (choice < 75) {
      connection->pause();
    } else if (choice < 96) {
      connection->resume();
    } else if (choice < 98) {
      connection->end();
      party.ended = true;
    } else if (choice < 99) {
      connection->close();
      party.ended = party.closed_gracefully = true;
    } else {
      connection->destroy();
      party.destroyed = true;
    }
  }

  void write(Party& party, Connection& connection) {
    std::string bytes = random_bytes();
    const size_t way = below(20);
    size_t taken = 0;
    if (way < 9) {
      taken = connection.write(bytes_of(bytes)) ? bytes.size() : 0;
    } else if (way < 14) {
      taken = connection.write_some(bytes_of(std::string(bytes)));
    } else if (way < 19) {
      const auto& [_, lent] = party.loans.emplace_back(party.written.size() + bytes.size(), bytes);
      taken = connection.write_borrowed(bytes_of(lent)) ? bytes.size() : 0;
      if (taken == 0) party.loans.pop_back();
    } else {
      Fd file(memfd_create("ferrings-test", MFD_CLOEXEC));
      EXPECT_EQ(pwrite(file.get(), bytes.data(), bytes.size(), 3),
                static_cast<ssize_t>(bytes.size()));
      taken = connection.write_file(std::move(file), 3, bytes.size()) ? bytes.size() : 0;
    }
    party.written.append(bytes, 0, taken);
    if (party.ended || party.destroyed) {
      EXPECT_EQ(taken, 0U);
    }
  }

  void act_as_peer(Party& party) {
    const size_t choice = below(200);
    if (choice < 120) {
      if (party.peer_ended || party.peer_reset) return;
      const std::string bytes = random_bytes();
      party.peer->send(bytes);
      party.peer_sent += bytes;
    } else if (choice < 196) {
      party.peer->allow(one_in(2) ? below(2000) : SIZE_MAX);
    } else if (choice < 199) {
      party.peer->end();
      party.peer_ended = true;
    } else {
      party.peer->reset();
      party.peer_reset = true;
    }
  }

  static void reuse_released_loans(Party& party) {
    const Connection* connection = party.story->connection;
    for (auto& [offset, bytes] : party.loans) {
      if (connection != nullptr && offset > connection->released_bytes()) break;
      bytes.replace(0, bytes.size(), bytes.size(), '!');
    }
  }

  // Both ends become well-behaved: they read everything, end, and close.
  bool settle() {
    for (Party& party : parties_) {
      party.peer->allow(SIZE_MAX);
      party.peer->end();
      if (party.story->connection != nullptr) party.story->connection->resume();
    }
    const auto all_closed = [this] {
      bool waits = false;
      for (Party& party : parties_) {
        Connection* connection = party.story->connection;
        if (connection != nullptr && party.story->ends > 0) connection->close();
        waits |= party.peer->work();
      }
      return !waits && group_->connections().empty();
    };
    // In short steps, since nothing wakes the loop for a peer's sake.
    for (int step = 0; step < 60'000; ++step) {
      if (loop_->run_until(all_closed, 1ms)) return true;
    }
    return false;
  }

  void judge(const Party& party) const {
    const Story& story = *party.story;
    EXPECT_EQ(story.closes, 1);
    EXPECT_LE(story.ends, 1);
    EXPECT_TRUE(party.peer_sent.starts_with(story.received));
    EXPECT_TRUE(party.written.starts_with(party.peer->received()));
    if (!party.peer_reset) {
      EXPECT_EQ(story.reason.error, 0);
    }
    // A real reset drops what either kernel holds, and destroy() sends one if input is unread.
    const bool was_reset = party.peer_reset || party.destroyed;
    if (story.ends > 0 && (script_ != nullptr || !was_reset)) {
      EXPECT_EQ(story.received.size(), party.peer_sent.size());
    }
    if (story.reason.cause != CloseReason::Cause::requested) return;
    EXPECT_TRUE(was_reset || party.peer->received().size() == party.written.size());
    EXPECT_TRUE(party.closed_gracefully || party.destroyed || story.ends == 1);
  }

  std::mt19937 random_;
  std::deque<Party> parties_;  // Before the loop, which may still send from its loans.
  std::shared_ptr<Recorder> recorder_ = std::make_shared<Recorder>();
  std::optional<Loop> loop_;
  ScriptedBackend* script_ = nullptr;
  ConnectionGroup* group_ = nullptr;
};

class ConnectionProperty : public testing::TestWithParam<Kernel> {};

TEST_P(ConnectionProperty, EveryAcceptedByteArrivesInOrderOrTheFailureIsReported) {
  const char* chosen = std::getenv("FERRINGS_SEED");
  const uint32_t seeds = GetParam() == Kernel::scripted ? kScriptedSeeds : kRealSeeds;
  const uint32_t first = chosen != nullptr ? static_cast<uint32_t>(std::stoul(chosen)) : 1;
  const uint32_t last = chosen != nullptr ? first : seeds;
  for (uint32_t seed = first; seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE("FERRINGS_SEED=" + std::to_string(seed));
    Scenario(GetParam(), seed).play();
  }
}

std::string name_of(const testing::TestParamInfo<Kernel>& info) {
  return std::array{"Scripted", "IoUring", "Epoll"}[info.index];
}

INSTANTIATE_TEST_SUITE_P(Backends, ConnectionProperty,
                         testing::Values(Kernel::scripted, Kernel::io_uring, Kernel::epoll),
                         name_of);

}  // namespace
}  // namespace ferrings::test
