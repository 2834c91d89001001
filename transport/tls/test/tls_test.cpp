// The layer on a real backend, with OpenSSL's own client.

#include <openssl/err.h>

#include <algorithm>
#include <random>

#include "ferrings/transport/http/engine.h"
#include "ferrings/transport/http/test/loopback.h"
#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/tls/acceptor.h"

namespace ferrings::tls {
namespace {

using http::bytes_of;

Context make_context(const SSL_METHOD* method, bool with_identity) {
  Context context(SSL_CTX_new(method), SSL_CTX_free);
  if (!with_identity) return context;
  EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
  X509* certificate = X509_new();
  X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_sign(certificate, key, nullptr);
  SSL_CTX_use_certificate(context.get(), certificate);
  SSL_CTX_use_PrivateKey(context.get(), key);
  X509_free(certificate);
  EVP_PKEY_free(key);
  return context;
}

class Client {
 public:
  explicit Client(std::shared_ptr<Handler> handler, Policy policy = {}, bool with_identity = false)
      : ssl_(SSL_new(make_context(TLS_client_method(), with_identity).get()), SSL_free) {
    link.serve(std::make_shared<Acceptor>(make_context(TLS_server_method(), true),
                                          std::move(policy), std::move(handler)));
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(ssl_.get());
    run_until([&] { return SSL_is_init_finished(ssl_.get()) == 1; });
  }

  void send(std::string_view text) {
    ASSERT_GT(SSL_write(ssl_.get(), text.data(), static_cast<int>(text.size())), 0);
  }
  void end() { SSL_shutdown(ssl_.get()); }
  [[nodiscard]] bool got_close_notify() const {
    return (SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
  }

  template <typename Done>
  void run_until(Done done) {
    link.run_until([&] {
      exchange();
      return done();
    });
  }

  http::Loopback link;
  std::string received;
  size_t records = 0;

 private:
  void exchange() {
    BIO_write(SSL_get_rbio(ssl_.get()), link.received.data(),
              static_cast<int>(link.received.size()));
    link.received.clear();
    std::array<char, Session::kRecordBytes> buffer;
    for (size_t count = 0; SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &count) == 1;) {
      received.append(buffer.data(), count);
      ++records;
    }
    for (size_t count = 0;
         BIO_read_ex(SSL_get_wbio(ssl_.get()), buffer.data(), buffer.size(), &count) == 1;) {
      link.send({buffer.data(), count});
    }
    ERR_clear_error();
  }

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

struct Recorder final : Handler {
  void on_open(Stream& opened) override { stream = &opened; }
  void on_data(Stream& /*stream*/, Bytes bytes) override { received += http::text_of(bytes); }
  void on_end(Stream& /*stream*/) override { ended = true; }
  void on_close(Stream& /*stream*/, CloseReason why) override {
    stream = nullptr;
    reason = why;
  }

  Stream* stream = nullptr;
  std::string received;
  bool ended = false;
  std::optional<CloseReason> reason;
};

struct Tls : testing::Test {
  Stream& open() {
    client.emplace(recorder);
    client->run_until([&] { return recorder->stream != nullptr; });
    return *recorder->stream;
  }

  std::shared_ptr<Recorder> recorder = std::make_shared<Recorder>();
  std::optional<Client> client;
};

TEST_F(Tls, CarriesPipelinedHttp) {
  const std::string body(100'000, 'b');
  client.emplace(http::Engine::fixed(body, true));
  client->send(
      "GET / HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n");
  client->run_until([&] { return client->got_close_notify() && client->link.ended; });
  EXPECT_TRUE(client->received.contains(body + "HTTP/1.1 200 OK\r\n"));
  EXPECT_TRUE(client->received.ends_with("\r\n\r\n" + body));
}

TEST_F(Tls, JoinsTheWritesOfATurnIntoFullRecords) {
  Stream& stream = open();
  for (int count = 0; count < 400; ++count)
    ASSERT_TRUE(stream.write(bytes_of(std::string(100, 'x'))));
  client->run_until([&] { return client->received.size() == 40'000; });
  EXPECT_EQ(client->records, 3U);
}

TEST_F(Tls, RefusesWritesAtItsLimitAndDeliversTheRestWhenTheServerFinishes) {
  Stream& stream = open();
  const std::string piece(1'000'000, 'p');
  size_t taken = 0;
  for (; stream.write(bytes_of(piece)); taken += piece.size()) ASSERT_LT(taken, 20'000'000U);
  client->link.server().finish(std::chrono::seconds(60), {});
  client->run_until([&] { return client->link.ended; });
  EXPECT_EQ(client->received.size(), taken);
  EXPECT_TRUE(client->got_close_notify());
}

TEST_F(Tls, KeepsOrderAndOffsetsWhateverTheHandlerDoes) {
  std::mt19937 random(17);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a seeded test.
  const auto noise = [&] {
    std::string text(1 + random() % (1U << random() % 18), '\0');
    std::ranges::generate(text,
                          [next = random()]() mutable { return static_cast<char>(next++ % 251); });
    return text;
  };
  Stream& stream = open();
  const uint64_t start = stream.written_bytes();
  std::string up;
  std::string down;
  uint64_t sent = stream.sent_bytes();
  for (int step = 0; step < 600; ++step) {
    const std::string text = noise();
    switch (random() % 7) {
      case 0:
        client->send(text);
        up += text;
        break;
      case 1:
        if (stream.write(bytes_of(text))) down += text;
        break;
      case 2:
        down.append(text, 0, stream.write_some(bytes_of(text)));
        break;
      case 3:
        stream.paused() ? stream.resume() : stream.pause();
        break;
      case 4:
        client->link.reading = !client->link.reading;
        break;
      default:
        const size_t before = recorder->received.size();
        client->run_until([turns = 0]() mutable { return turns++ == 2; });
        ASSERT_TRUE(!stream.paused() || recorder->received.size() == before);
    }
    ASSERT_EQ(stream.written_bytes() - start, down.size());
    ASSERT_GE(stream.sent_bytes(), std::exchange(sent, stream.sent_bytes()));
    ASSERT_LE(sent, stream.written_bytes());
  }
  client->link.reading = true;
  client->end();
  stream.resume();
  stream.end();
  client->run_until([&] { return recorder->ended && client->got_close_notify(); });
  EXPECT_TRUE(recorder->received == up);
  EXPECT_TRUE(client->received == down);
  EXPECT_EQ(stream.buffered_bytes(), 0U);
}

TEST_F(Tls, FailsOnADamagedRecordAfterDeliveringThoseBeforeIt) {
  open();
  client->send("sound");
  client->run_until([turns = 0]() mutable { return turns++ == 0; });
  client->link.send(std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x'));
  client->run_until([&] { return recorder->reason.has_value(); });
  EXPECT_EQ(recorder->received, "sound");
  EXPECT_EQ(recorder->reason.value_or(CloseReason{}).error, EPROTO);
  EXPECT_FALSE(recorder->ended);
}

TEST_F(Tls, KeepsAnUntrustedPeerFromTheHandler) {
  client.emplace(recorder, Policy{.requests_certificate = true}, true);
  client->send("intrusion");
  const Counters& counters = client->link.server().group().counters();
  client->run_until([&] { return counters.closed_connections == 1; });
  EXPECT_EQ(recorder->stream, nullptr);
  EXPECT_EQ(recorder->received, "");
  EXPECT_FALSE(recorder->reason.has_value());
}

}  // namespace
}  // namespace ferrings::tls
