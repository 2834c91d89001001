#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include "ferrings/certify/measure.h"
#include "ferrings/certify/peer/server.h"
#include "ferrings/transport/stream/sockets.h"

namespace ferrings::certify {
namespace {

using namespace std::chrono_literals;

Token token(const char* text = "the secret of this test") {
  return Token::parse(text).value();
}

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message();
}

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

Result<std::optional<Frame>> read_all_of(const std::vector<std::byte>& bytes) {
  Bytes input = bytes;
  return FrameReader().read(input);
}

TEST(Messages, VersionTwoHasThisLayout) {
  const Job job{JobKind::http, {0x0102}, 3, 4, 5, 6, 7, 8, 9};
  const std::array<uint8_t, 52> expected{
      'F', 'R', 'N', 'G', 2, 4, 0, 44, 1, 1, 1, 2, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0,
      0,   5,   0,   0,   0, 6, 0, 0,  0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 9};
  EXPECT_TRUE(std::ranges::equal(encode(job), std::as_bytes(std::span(expected))));
}

TEST(Messages, AFrameSplitAtAnyByteReadsTheSame) {
  const auto bytes = encode(Frame{JobOutcome{"error", "reply", 1, 2, 3, 4, 5}, Tag{9}});
  for (size_t split = 0; split < bytes.size(); ++split) {
    FrameReader reader;
    Bytes first = Bytes(bytes).first(split);
    Bytes second = Bytes(bytes).subspan(split);
    EXPECT_FALSE(reader.read(first).value());
    EXPECT_EQ(encode(reader.read(second).value().value()), bytes);
  }
}

TEST(Messages, ABadFrameIsRefusedWithItsCause) {
  const auto with = [](size_t at, int value) {
    auto bytes = encode(Frame{Refusal{"no"}});
    bytes[at] = static_cast<std::byte>(value);
    return error_of(read_all_of(bytes));
  };
  EXPECT_CONTAINS(with(0, 'G'), "is not ferrings");
  EXPECT_CONTAINS(with(4, 1), "speaks version 1 and this one version 2");
  EXPECT_CONTAINS(with(5, 7), "unknown message type");
  EXPECT_CONTAINS(with(6, 0x11), "too long");
  EXPECT_CONTAINS(with(9, 3), "malformed");
  EXPECT_CONTAINS(with(9, 1), "malformed");
}

TEST(Messages, LongTextIsCutSoThatItsFrameStaysValid) {
  const std::string text(100'000, 'x');
  const auto frame = read_all_of(encode(Frame{JobOutcome{text, text}})).value().value();
  EXPECT_EQ(std::get<JobOutcome>(frame.message).error.size(), JobOutcome::kTextBytesMax);
}

TEST(Seals, RefuseAnotherTokenOrSessionAndAReplayedReflectedOrAlteredFrame) {
  const Challenge challenge{random_nonce()};
  const Answer answer{random_nonce()};
  const auto peer = [&] { return Seal(token(), challenge, answer, Seal::Side::peer); };
  Seal client(token(), challenge, answer, Seal::Side::client);
  const Frame frame = client.close(Job{.ports = {1}});

  Seal once = peer();
  EXPECT_TRUE(once.verify(frame));
  EXPECT_FALSE(once.verify(frame));
  EXPECT_FALSE(client.verify(frame));
  EXPECT_FALSE(peer().verify({Job{.ports = {2}}, frame.tag}));
  EXPECT_FALSE(Seal(token(), {random_nonce()}, answer, Seal::Side::peer).verify(frame));
  EXPECT_FALSE(
      Seal(token("another secret of a test"), challenge, answer, Seal::Side::peer).verify(frame));
  EXPECT_TRUE(Seal(token(" the secret of this test\r\n"), challenge, answer, Seal::Side::peer)
                  .verify(frame));
}

TEST(Addresses, NeedAHostAndAPort) {
  EXPECT_EQ(HostAndPort::parse("[fd00::2]:9470")->host, "fd00::2");
  EXPECT_EQ(HostAndPort::parse("peer.example:65535")->port, 65535);
  for (const char* bad :
       {"", "host", "host:", ":80", "fd00::2:80", "[::1]", "h:65536", "h:+1", "h:1x"}) {
    EXPECT_FALSE(HostAndPort::parse(bad)) << bad;
  }
}

TEST(Allowances, ChargeTheWholeSession) {
  Allowance allowance({.bytes = 3 << 20, .connections = 10});
  const Job two_mebibytes{.ports = {1}, .request_bytes = 2 << 20};
  EXPECT_TRUE(allowance.admit(two_mebibytes));
  EXPECT_CONTAINS(error_of(allowance.admit(two_mebibytes)), "--max-mib");
  EXPECT_CONTAINS(error_of(allowance.admit({.ports = {1}, .connections = 10})),
                  "--max-connections");
  EXPECT_FALSE(allowance.admit({.ports = {1}, .rounds = 2, .request_bytes = uint64_t{1} << 63}));
  EXPECT_FALSE(allowance.admit({.ports = {1}, .concurrency = 257}));
  EXPECT_FALSE(allowance.admit({.ports = {1}, .reply_bytes = 0}));
}

// A real peer and a real receiver, on loopback.
class LivePeer : public testing::Test {
 protected:
  static SocketAddress at(const char* host, uint16_t port = 0) {
    return SocketAddress::resolve(host, port).value();
  }
  static Result<> wait() { return {}; }

  void start_peer(const PeerLimits& limits = {}) {
    options_ = {.address = at("127.0.0.1"),
                .limits = limits,
                .handshake_timeout = handshake_timeout,
                .on_listening = [this](const SocketAddress& bound) { listening_.set_value(bound); },
                .log = [](const std::string&) {},
                .should_stop = [this] { return stop_.load(); }};
    thread_ = std::jthread([this] { serve_as_peer(token_, {}, options_).value(); });
    address = listening_.get_future().get();
  }
  void TearDown() override { stop_ = true; }

  [[nodiscard]] Result<PeerClient> connect(const char* source = "127.0.0.1") const {
    return PeerClient::connect(address, token(), 30s, wait, at(source));
  }
  static std::unique_ptr<Receiver> start_receiver(const char* host = "127.0.0.1",
                                                  size_t threads = 1) {
    const auto capabilities = probe_capabilities(features_wanted({}, DriverKind::threaded), {});
    return Receiver::start(make_plan(capabilities, {}, DriverKind::threaded).value(), host,
                           std::vector<uint16_t>(threads, 0))
        .value();
  }
  static Measurement run(Job job, Receiver& receiver, const Origin& origin) {
    job.ports = receiver.ports();
    return measure(job, receiver, origin, {}, [](double) { return wait(); });
  }
  static Fd dial(const SocketAddress& to) {
    Fd socket = open_stream_socket(AF_INET).value();
    EXPECT_EQ(::connect(socket.get(), to.get(), to.size()), 0);
    return socket;
  }

  // Sends one connection's right bytes after `edit` has had its way with them.
  static Origin faulty_origin(const std::function<void(std::vector<std::byte>&)>& edit) {
    return {at("127.0.0.1"), [edit](const Job& job, const Watch&) -> Result<JobOutcome> {
              const Pattern pattern(job.seed);
              std::vector<std::byte> bytes;
              std::ranges::copy(pattern.header(0), std::back_inserter(bytes));
              std::ranges::copy(pattern.at(0, job.request_bytes), std::back_inserter(bytes));
              edit(bytes);
              const Fd socket = dial(at("127.0.0.1", job.ports.front()));
              send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
              shutdown(socket.get(), SHUT_WR);
              char reply = 0;
              const bool answered = recv(socket.get(), &reply, 1, 0) == 1;
              return JobOutcome{.verified_bytes = answered ? 1U : 0U};
            }};
  }

  SocketAddress address;
  std::chrono::milliseconds handshake_timeout = 60s;

 private:
  Token token_ = token();
  PeerOptions options_;
  std::promise<SocketAddress> listening_;
  std::atomic<bool> stop_;
  std::jthread thread_;
};

TEST_F(LivePeer, DialsTheAddressThatTheClientCameFromAndEveryByteIsVerified) {
  start_peer();
  PeerClient client = connect("127.0.0.2").value();
  const Job job{.connections = 9,
                .concurrency = 4,
                .rounds = 3,
                .request_bytes = 1'500'000,
                .reply_bytes = 1'100'000};
  const Measurement measured = run(job, *start_receiver("127.0.0.2", 3), remote_origin(client));
  EXPECT_EQ(error_of(measured.result), "no error");
  EXPECT_EQ(measured.traffic.inbound_verified, 9 * (8 + 3 * 1'500'000U));
  EXPECT_EQ(measured.traffic.outbound_verified, 9 * 3 * 1'100'000U);
  EXPECT_TRUE(measured.traffic.exact());

  const Measurement elsewhere = run(job, *start_receiver("127.0.0.1"), remote_origin(client));
  EXPECT_CONTAINS(error_of(elsewhere.result), "127.0.0.2:");
  EXPECT_CONTAINS(error_of(elsewhere.result), "ECONNREFUSED");
  EXPECT_EQ(elsewhere.traffic.inbound_verified, 0U);
}

TEST_F(LivePeer, RefusesAWrongTokenAndServesOn) {
  start_peer();
  EXPECT_CONTAINS(error_of(PeerClient::connect(address, token("not the right secret"), 30s, wait)),
                  "wrong token");
  PeerClient first = connect().value();
  EXPECT_TRUE(run({}, *start_receiver(), remote_origin(first)).traffic.exact());
}

class PeerLine : public LivePeer {
 protected:
  std::future<Result<PeerClient>> join_line(uint32_t place) {
    const auto queued = std::make_shared<std::promise<void>>();
    auto client = std::async(std::launch::async, [=, this] {
      const auto on_queued = [=](uint32_t ahead) {
        if (ahead == place) queued->set_value();
      };
      return PeerClient::connect(address, token(), 30s, wait, {}, {.on_queued = on_queued});
    });
    queued->get_future().wait();
    return client;
  }
};

TEST_F(PeerLine, ClientsOfABusyPeerAreServedInTheirOrder) {
  handshake_timeout = 1s;
  start_peer();
  std::optional first = connect().value();
  auto second = join_line(1);
  auto third = join_line(2);
  EXPECT_CONTAINS(error_of(PeerClient::connect(address, token(), 30s, wait, {}, {.patience = 2s})),
                  "still busy with other sessions after 2 s");
  first.reset();
  std::optional served = second.get().value();
  EXPECT_TRUE(run({}, *start_receiver(), remote_origin(*served)).traffic.exact());
  EXPECT_EQ(third.wait_for(0s), std::future_status::timeout);
  served.reset();
  EXPECT_EQ(error_of(third.get()), "no error");
}

TEST_F(PeerLine, HoldsThirtyTwoAndSilentConnectionsPushNoneOut) {
  start_peer();
  std::optional first = connect().value();
  std::vector<std::future<Result<PeerClient>>> line;
  for (uint32_t place = 1; place <= 32; ++place) line.push_back(join_line(place));
  std::vector<Fd> silent(100);
  for (Fd& socket : silent) socket = dial(address);
  EXPECT_CONTAINS(error_of(connect()), "32 sessions are waiting already");
  first.reset();
  for (auto& client : line) EXPECT_EQ(error_of(client.get()), "no error");
}

TEST_F(LivePeer, SilentConnectionsDoNotKeepAClientOut) {
  start_peer();
  std::vector<Fd> silent(100);
  for (Fd& socket : silent) socket = dial(address);
  EXPECT_EQ(error_of(connect()), "no error");
}

TEST_F(LivePeer, ClosesAConnectionThatNeverAnswers) {
  handshake_timeout = 50ms;
  start_peer();
  std::string heard(4096, '\0');
  ASSERT_GT(recv(dial(address).get(), heard.data(), heard.size(), MSG_WAITALL), 0);
  EXPECT_TRUE(heard.contains("the challenge was not answered"));
}

TEST_F(LivePeer, EndsASessionAtItsLimits) {
  start_peer({.bytes = 1 << 20, .time = 2s});
  EXPECT_CONTAINS(error_of(connect()->run({.ports = {1}, .request_bytes = 1 << 20}, wait)),
                  "--max-mib");
  const Fd deaf = open_listening_socket(at("127.0.0.1"), {}).value();
  const Job unanswered{.ports = {SocketAddress::local_of(deaf.get())->port()}, .stall_ms = 600'000};
  EXPECT_CONTAINS(error_of(connect()->run(unanswered, wait)), "--max-seconds");
}

TEST_F(LivePeer, ReportsAStall) {
  start_peer();
  const Fd deaf = open_listening_socket(at("127.0.0.1"), {}).value();
  const Job job{.ports = {SocketAddress::local_of(deaf.get())->port()}, .stall_ms = 200};
  EXPECT_CONTAINS(connect()->run(job, wait)->error, "for 200 ms");
}

TEST_F(LivePeer, TheReceiverFindsAWrongAMissingAndAnExtraByte) {
  const auto receiver = start_receiver();
  const auto outcome = [&](const std::function<void(std::vector<std::byte>&)>& edit) {
    const Measurement measured = run({.request_bytes = 20'000}, *receiver, faulty_origin(edit));
    return measured.traffic.exact() && measured.result ? "exact" : error_of(measured.result);
  };
  EXPECT_CONTAINS(outcome([](auto& bytes) { bytes[8 + 12'345] ^= std::byte{1}; }),
                  "corrupted data: byte 12345 of connection 0");
  EXPECT_CONTAINS(outcome([](auto& bytes) { bytes[0] ^= std::byte{1}; }), "corrupted data");
  EXPECT_CONTAINS(outcome([](auto& bytes) { bytes.pop_back(); }), "closed early");
  EXPECT_CONTAINS(outcome([](auto& bytes) { bytes.emplace_back(); }), "more bytes");
  EXPECT_EQ(outcome([](auto&) {}), "exact");
}

}  // namespace
}  // namespace ferrings::certify
