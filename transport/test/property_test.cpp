// The transport's promise, over seeded random programs, peers and kernels: every accepted byte is
// delivered in order, or the connection fails visibly. FERRINGS_SEED runs one seed alone.

#include <cstdlib>

#include "ferrings/transport/test/scripted_loop.h"

namespace ferrings::test {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kSeeds = 600;
constexpr int kStepsPerSeed = 300;

// One connection's two ends, and what each has been promised.
struct Party {
  Story* story;
  std::string written;
  std::string peer_sent;
  std::deque<std::pair<uint64_t, std::string>> loans;  // With the offset that frees each.
  bool ended = false;
  bool closed_gracefully = false;
  bool destroyed = false;
};

class Scenario {
 public:
  explicit Scenario(uint32_t seed) : random_(seed), rig_(random_plan(), random_habits(), seed) {
    rig_.recorder->lends = one_in(2);
  }

  void play() {
    for (int step = 0; step < kStepsPerSeed; ++step) {
      if (parties_.empty() || one_in(40)) parties_.push_back({&rig_.accept()});
      Party& party = parties_[below(parties_.size())];
      one_in(2) ? act_as_program(party) : act_as_peer(party);
      if (one_in(3)) rig_.loop.turn(KernelQueue::Wait::no);
      if (one_in(20)) rig_.kernel.advance(std::chrono::milliseconds(below(20)));
      for (Party& each : parties_) reuse_released_loans(each);
    }
    settle();
    for (const Party& party : parties_) judge(party);
    EXPECT_TRUE(rig_.group.connections().empty());
    EXPECT_EQ(rig_.group.counters().active_connections(), 0U);
    EXPECT_FALSE(rig_.recorder->on_loan);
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

  Plan random_plan() {
    Plan plan = fast_plan({.buffer_count = 1U << below(7),
                           .buffer_size = 128U << below(6),
                           .send_buffer_count = 1U << below(5),
                           .send_buffer_size = 64U << below(5),
                           .registered_send = one_in(3),
                           .zero_copy_send = static_cast<ZeroCopySend>(below(3))});
    plan.multishot_recv = !one_in(4);
    plan.buffer_ring = !one_in(4);
    plan.recv_bundle = plan.buffer_ring && one_in(2);
    return plan;
  }

  ScriptedKernel::Habits random_habits() {
    const auto chance = [this] { return static_cast<double>(below(5)) / 10; };
    return {.send_bytes_max = size_t{256} << below(10),
            .delay = chance(),
            .early_end = chance() / 4,
            .missed_cancel = chance(),
            .zero_copy_enomem = chance()};
  }

  void act_as_program(Party& party) {
    Connection* connection = party.story->connection;
    if (connection == nullptr) return;
    const size_t choice = below(100);
    if (choice < 60) {
      write(party, *connection, choice < 40);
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

  void write(Party& party, Connection& connection, bool copied) {
    std::string bytes = random_bytes();
    const std::string& lent =
        party.loans.emplace_back(party.written.size() + bytes.size(), bytes).second;
    const bool taken =
        copied ? connection.write(bytes_of(bytes)) : connection.write_borrowed(bytes_of(lent));
    if (copied || !taken) party.loans.pop_back();
    if (taken) party.written += bytes;
    if (party.ended || party.destroyed) {
      EXPECT_FALSE(taken);
    }
  }

  void act_as_peer(Party& party) {
    ScriptedKernel::Socket& socket = *party.story->socket;
    const size_t choice = below(200);
    if (choice < 120) {
      if (socket.peer_ended || socket.peer_reset) return;
      const std::string bytes = random_bytes();
      socket.incoming += bytes;
      party.peer_sent += bytes;
    } else if (choice < 196) {
      socket.window = one_in(2) ? below(2000) : SIZE_MAX;
    } else if (choice < 199) {
      socket.peer_ended = true;
    } else {
      socket.peer_reset = true;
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
  void settle() {
    for (Party& party : parties_) {
      party.story->socket->window = SIZE_MAX;
      party.story->socket->peer_ended = true;
      if (party.story->connection != nullptr) party.story->connection->resume();
    }
    const auto all_closed = [this] {
      for (Party& party : parties_) {
        Connection* connection = party.story->connection;
        if (connection != nullptr && party.story->ends > 0) connection->close();
      }
      return rig_.group.connections().empty();
    };
    rig_.loop.run_until(all_closed, 60s);
  }

  static void judge(const Party& party) {
    const Story& story = *party.story;
    const ScriptedKernel::Socket& socket = *story.socket;
    EXPECT_EQ(story.closes, 1);
    EXPECT_LE(story.ends, 1);
    EXPECT_TRUE(socket.closed);
    EXPECT_TRUE(party.peer_sent.starts_with(story.received));
    EXPECT_TRUE(party.written.starts_with(socket.wire));
    if (!socket.peer_reset) {
      EXPECT_EQ(story.reason.error, 0);
    }
    if (story.ends > 0) {
      EXPECT_EQ(story.received.size(), party.peer_sent.size());
    }
    if (story.reason.cause != CloseReason::Cause::requested) return;
    EXPECT_EQ(socket.wire.size(), party.written.size());
    EXPECT_TRUE(party.closed_gracefully || party.destroyed || story.ends == 1);
  }

  std::mt19937 random_;
  std::deque<Party> parties_;  // Before the loop, which may still send from its loans.
  ScriptedLoop rig_;
};

TEST(ConnectionProperty, EveryAcceptedByteArrivesInOrderOrTheFailureIsReported) {
  const char* chosen = std::getenv("FERRINGS_SEED");
  const uint32_t first = chosen != nullptr ? static_cast<uint32_t>(std::stoul(chosen)) : 1;
  const uint32_t last = chosen != nullptr ? first : kSeeds;
  for (uint32_t seed = first; seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE("FERRINGS_SEED=" + std::to_string(seed));
    Scenario(seed).play();
  }
}

}  // namespace
}  // namespace ferrings::test
