#include "ferrings/transport/test/scripted_loop.h"

namespace ferrings::test {
namespace {

using namespace std::chrono_literals;

TEST(Connection, EndDeliversEveryByteAfterShortSends) {
  ScriptedLoop rig(fast_plan(), {.send_bytes_max = 3});
  Story& story = rig.accept();
  ASSERT_TRUE(story.connection->write(bytes_of("hello ")));
  ASSERT_TRUE(story.connection->write_borrowed(bytes_of("world")));
  story.connection->end();
  EXPECT_FALSE(story.connection->write(bytes_of("late")));
  rig.run();
  EXPECT_EQ(story.socket->wire, "hello world");
  EXPECT_TRUE(story.socket->shut_down);
  EXPECT_EQ(story.shutdowns, 1);
  EXPECT_EQ(story.closes, 0);
}

TEST(Connection, WritesOfOneTurnLeaveAsOneSend) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  for (int i = 0; i < 2000; ++i) ASSERT_TRUE(story.connection->write(bytes_of("0123456789")));
  rig.run();
  EXPECT_EQ(story.socket->wire.size(), 20000U);
  EXPECT_EQ(rig.kernel.sends(), 1U);
}

TEST(Connection, AFullOutboxTakesNothingUntilItDrains) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  const std::string block(size_t{1024} * 1024, 'x');
  size_t taken = 0;
  while (story.connection->write(bytes_of(block))) taken += block.size();
  EXPECT_EQ(taken, Connection::kOutboxLimitBytes);
  rig.run();
  EXPECT_EQ(story.socket->wire.size(), taken);
  EXPECT_TRUE(story.connection->accepts_writes());
}

TEST(Connection, HoldsWhatArrivesAfterAPauseOutsideThePool) {
  ScriptedLoop rig(fast_plan({.buffer_count = 1, .buffer_size = 8}));
  Story& paused = rig.accept();
  Story& other = rig.accept();
  paused.socket->incoming = "12345678abcdefgh";
  rig.loop.submit();
  paused.connection->pause();
  other.socket->incoming = "served meanwhile";
  rig.run();
  EXPECT_EQ(paused.received, "");
  EXPECT_EQ(paused.socket->incoming, "abcdefgh");
  EXPECT_EQ(other.received, "served meanwhile");

  paused.socket->peer_reset = true;
  paused.connection->resume();
  rig.run();
  EXPECT_EQ(paused.received, "12345678abcdefgh");
  EXPECT_EQ(paused.reason.error, ECONNRESET);
}

TEST(Connection, AFloodDoesNotStarveTheOthersOfBuffers) {
  ScriptedLoop rig(fast_plan({.buffer_count = 2, .buffer_size = 8}));
  Story& flood = rig.accept();
  Story& ping = rig.accept();
  flood.socket->incoming.assign(100000, 'x');
  ping.socket->incoming = "ping";
  for (int turn = 0; turn < 10; ++turn) rig.loop.turn(Backend::Wait::no);
  EXPECT_EQ(ping.received, "ping");
  EXPECT_GT(rig.group.counters().recv_buffer_starvations, 0U);
}

TEST(Connection, WriteSomeSendsAtOnceAndKeepsNoneOfTheCallersMemory) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  story.socket->window = 4;
  ASSERT_TRUE(story.connection->write(bytes_of("ab")));
  std::string scratch = "cdefgh";
  EXPECT_EQ(story.connection->write_some(bytes_of(scratch)), scratch.size());
  EXPECT_EQ(story.socket->wire, "abcd");
  scratch.assign(scratch.size(), '!');
  story.socket->window = SIZE_MAX;
  rig.run();
  EXPECT_EQ(story.socket->wire, "abcdefgh");
}

TEST(Connection, WriteSomeCopiesOnlyAHeadStartOfALongRest) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  story.socket->window = 0;
  const std::string block(size_t{8} << 20, 'x');
  EXPECT_EQ(story.connection->write_some(bytes_of(block)), size_t{64} << 10);
  EXPECT_EQ(story.connection->write_some(bytes_of(block)), 0U);
}

TEST(Connection, AFullSocketIsWaitedForAndNotTriedAgain) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  story.socket->window = 0;
  story.socket->peer_ended = true;
  ASSERT_TRUE(story.connection->write(bytes_of("stuck")));
  rig.run(1s);
  EXPECT_EQ(rig.kernel.sends(), 1U);
}

TEST(Connection, CloseLingersSoThatUnreadInputCausesNoReset) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  ASSERT_TRUE(story.connection->write(bytes_of("bye")));
  story.connection->close();
  for (int second = 0; second < 10; ++second) {
    story.socket->incoming += "still sending";
    rig.run(1s);
  }
  EXPECT_EQ(story.closes, 1);
  EXPECT_EQ(story.socket->incoming, "");
  EXPECT_FALSE(story.socket->closed);
  rig.run(4s);
  EXPECT_TRUE(story.socket->closed);
  EXPECT_FALSE(story.socket->resets_on_close);
}

TEST(Connection, LingeringEndsEvenIfThePeerNeverStops) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  story.connection->close();
  for (int second = 0; second < 32; ++second) {
    story.socket->incoming += "x";
    rig.run(1s);
  }
  EXPECT_TRUE(story.socket->closed);
}

TEST(Connection, DestroySendsWhatTheSocketTakesAtOnce) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  story.socket->window = 4;
  ASSERT_TRUE(story.connection->write(bytes_of("last words")));
  story.connection->destroy();
  rig.run();
  EXPECT_EQ(story.socket->wire, "last");
  EXPECT_EQ(story.reason.cause, CloseReason::Cause::abandoned);
  EXPECT_TRUE(story.socket->closed);
}

TEST(Connection, DestroyWaitsForZeroCopyNotificationsAndThenResets) {
  ScriptedLoop rig(fast_plan({.zero_copy_send = ZeroCopySend::always}));
  Story& story = rig.accept();
  story.socket->withholds_notifications = true;
  ASSERT_TRUE(story.connection->write_borrowed(bytes_of("lent")));
  rig.run();
  EXPECT_EQ(story.connection->released_bytes(), 0U);
  story.connection->destroy();
  rig.run(100ms);
  EXPECT_EQ(story.closes, 0);
  rig.run(1s);
  EXPECT_EQ(story.closes, 1);
  EXPECT_TRUE(story.socket->resets_on_close);
}

TEST(Connection, ZeroCopyWithoutMemoryFallsBackToACopy) {
  ScriptedLoop rig(fast_plan({.zero_copy_send = ZeroCopySend::always}), {.zero_copy_enomem = 1});
  Story& story = rig.accept();
  ASSERT_TRUE(story.connection->write(bytes_of("copied")));
  rig.run();
  EXPECT_EQ(story.socket->wire, "copied");
  EXPECT_EQ(rig.group.counters().zero_copy_send_errors, 1U);
}

TEST(Connection, IdleTimeoutSparesAPendingSend) {
  ScriptedLoop rig(fast_plan({.idle_timeout = 100ms}));
  Story& idle = rig.accept();
  Story& sending = rig.accept();
  sending.socket->window = 0;
  ASSERT_TRUE(sending.connection->write(bytes_of("stuck")));
  rig.run(90ms);
  EXPECT_EQ(idle.closes, 0);
  rig.run(1s);
  EXPECT_EQ(idle.reason.cause, CloseReason::Cause::idle);
  EXPECT_EQ(sending.closes, 0);
  EXPECT_EQ(rig.group.counters().idle_timeouts, 1U);
}

TEST(Connection, IsNotIdleWhileItsDataWaitsAmongUnreapedCompletions) {
  ScriptedLoop rig(fast_plan({.buffer_count = 4096, .buffer_size = 8, .idle_timeout = 100ms}));
  for (int i = 0; i < 2100; ++i) rig.accept();  // More than one dispatch reaps.
  for (Story& story : rig.recorder->stories) story.socket->incoming = "busy";
  rig.loop.submit();
  rig.kernel.advance(1s);
  rig.run();
  EXPECT_EQ(rig.group.counters().idle_timeouts, 0U);
  rig.run(1s);
  EXPECT_EQ(rig.group.counters().idle_timeouts, 2100U);
}

TEST(ConnectionGroup, WindingDownWaitsForSlowPeersAndResetsStalledOnes) {
  ScriptedLoop rig(fast_plan());
  Story& slow = rig.accept();
  Story& full = rig.accept();
  Story& silent = rig.accept();
  slow.socket->window = full.socket->window = 0;
  silent.socket->unacknowledged = 5;
  for (const Story* each : {&slow, &full, &silent}) {
    ASSERT_TRUE(each->connection->write(bytes_of("a reply")));
    each->connection->close();
  }
  bool done = false;
  rig.group.wind_down(1s, [&done] { done = true; });
  rig.run(900ms);
  EXPECT_FALSE(full.socket->closed || silent.socket->closed);
  while (slow.socket->wire != "a reply" && !slow.socket->closed) {
    slow.socket->window = 1;
    rig.run(600ms);
  }
  EXPECT_FALSE(done);
  rig.run(5s);
  EXPECT_TRUE(done);
  EXPECT_EQ(slow.socket->wire, "a reply");
  EXPECT_FALSE(slow.socket->resets_on_close);
  EXPECT_EQ(full.reason.error, ETIMEDOUT);
  EXPECT_TRUE(full.socket->resets_on_close && silent.socket->resets_on_close);
  EXPECT_EQ(rig.group.counters().cut_off_connections, 2U);
}

TEST(ConnectionGroup, WindingDownCountsOnlyTimeInWhichThePeerCouldHaveTakenBytes) {
  ScriptedLoop rig(fast_plan());
  Story& story = rig.accept();
  rig.group.wind_down(1s);
  rig.run(5s);  // The handler has nothing to send yet.
  story.socket->window = 0;
  ASSERT_TRUE(story.connection->write(bytes_of("a reply")));
  story.connection->close();
  rig.run(300ms);
  rig.kernel.advance(5s);  // The program is busy, and the loop does not turn.
  rig.run();
  EXPECT_FALSE(story.socket->closed);
  rig.run(1s);
  EXPECT_EQ(story.reason.error, ETIMEDOUT);
}

TEST(ConnectionGroup, CountsTheExcessOnlyAsRejected) {
  ScriptedLoop rig(fast_plan({.max_connections = 1}));
  rig.accept();
  EXPECT_TRUE(rig.accept().socket->closed);
  EXPECT_EQ(rig.group.counters().accepted_connections, 1U);
  EXPECT_EQ(rig.group.counters().rejected_connections, 1U);
  EXPECT_EQ(rig.group.counters().closed_connections, 0U);
}

TEST(Connection, BulkTrafficMovesToLentMemoryAndBack) {
  ScriptedLoop rig(fast_plan({.buffer_count = 32}));
  rig.recorder->lends = true;
  Story& story = rig.accept();
  story.socket->incoming.assign(1000000, 'x');
  rig.run();
  EXPECT_EQ(story.received.size(), 1000000U);
  EXPECT_GT(rig.recorder->loans, 40);

  const auto trickle = [&] {
    for (int i = 0; i < 10; ++i) {
      story.socket->incoming = "y";
      rig.run();
    }
    return rig.recorder->loans;
  };
  const int loans = trickle();
  EXPECT_EQ(trickle(), loans);
  EXPECT_EQ(story.received.size(), 1000020U);
}

}  // namespace
}  // namespace ferrings::test
