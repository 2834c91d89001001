#include "ferrings/certify/traffic/receiver.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <list>

namespace ferrings::certify {

class Receiver::Verifier final : public Handler {
 public:
  void expect(const Job& job, std::string dialer_host) {
    for (auto& [connection, flow] : flows_) {
      flow.current = false;
      connection->reset();
    }
    job_ = job;
    dialer_host_ = std::move(dialer_host);
    pattern_ = std::make_shared<Pattern>(job.seed);
    seen_.assign(job.connections, false);
    tally_ = {};
  }

  [[nodiscard]] const Tally& tally() const { return tally_; }

 private:
  struct Flow {
    Pattern::Header header{};
    size_t header_bytes = 0;
    std::optional<VerifiedFlow> stream;  // Once the header is whole.
    uint64_t rounds_answered = 0;
    bool current = true;
  };

  void on_open(Stream& stream) override {
    Connection& connection = stream.connection();
    if (connection.peer_address().host() == dialer_host_) {
      flows_.try_emplace(&connection);
    } else {
      ++tally_.strangers;
      connection.reset();
    }
  }

  void on_data(Stream& stream, Bytes bytes) override {
    Connection& connection = stream.connection();
    Flow& flow = flows_.at(&connection);
    if (!flow.stream && !read_header(connection, flow, bytes)) return;
    const uint64_t before = flow.stream->verified();
    if (bytes.size() > job_.rounds * job_.request_bytes - before) {
      reject(connection, "a connection carried more bytes than were asked for");
      return;
    }
    auto wrong = flow.stream->verify(bytes);
    tally_.verified_bytes += flow.stream->verified() - before;
    if (wrong) {
      reject(connection, std::move(*wrong));
      return;
    }
    const uint64_t rounds = flow.stream->verified() / job_.request_bytes;
    const uint64_t unanswered = rounds - std::exchange(flow.rounds_answered, rounds);
    flow.stream->send(connection, unanswered * job_.reply_bytes);
  }

  // Takes the header's part of `bytes`, and returns whether the stream has begun.
  bool read_header(Connection& connection, Flow& flow, Bytes& bytes) {
    const size_t count = std::min(bytes.size(), flow.header.size() - flow.header_bytes);
    std::copy_n(bytes.begin(), count, flow.header.begin() + flow.header_bytes);
    bytes = bytes.subspan(count);
    flow.header_bytes += count;
    if (flow.header_bytes < flow.header.size()) return false;

    const auto index = pattern_->flow_of(flow.header);
    if (!index || *index >= seen_.size() || seen_[*index]) {
      reject(connection, "corrupted data: a connection did not open with a number of this run");
      return false;
    }
    seen_[*index] = true;
    tally_.verified_bytes += flow.header.size();
    flow.stream.emplace(pattern_, *index, VerifiedFlow::End::receiver);
    return true;
  }

  void on_drain(Stream& stream) override {
    Connection& connection = stream.connection();
    flows_.at(&connection).stream->keep_sending(connection);
  }

  void on_end(Stream& stream) override {
    Connection& connection = stream.connection();
    uint32_t napi_id = 0;
    socklen_t size = sizeof napi_id;
    if (getsockopt(connection.fd(), SOL_SOCKET, SO_INCOMING_NAPI_ID, &napi_id, &size) == 0 &&
        napi_id != 0) {
      tally_.napi_ids.insert(napi_id);
    }
    connection.close();
  }

  void on_close(Stream& stream, CloseReason reason) override {
    Connection& connection = stream.connection();
    const auto flow = flows_.extract(&connection);
    if (!flow || !flow.mapped().current) return;
    if (reason.error == 0 && flow.mapped().rounds_answered == job_.rounds) {
      ++tally_.completed_connections;
    } else if (tally_.error.empty()) {
      tally_.error = describe(reason);
    }
  }

  void on_accept_error(int error) override {
    if (tally_.error.empty()) tally_.error = Error{error, "accept", {}}.message();
  }

  void reject(Connection& connection, std::string error) {
    if (!std::exchange(tally_.corrupted, true)) tally_.error = std::move(error);
    connection.reset();
  }

  Job job_;
  std::string dialer_host_;
  std::shared_ptr<const Pattern> pattern_;
  std::vector<bool> seen_;
  std::unordered_map<Connection*, Flow> flows_;
  Tally tally_;
};

class Receiver::Collector final : public Handler {
 public:
  explicit Collector(size_t count) : count_(count) {}

  std::promise<std::string> collected;

 private:
  void on_data(Stream& stream, Bytes bytes) override {
    bytes_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (bytes_.size() >= count_) stream.destroy();
  }
  void on_end(Stream& stream) override { stream.destroy(); }
  void on_close(Stream& /*stream*/, CloseReason /*reason*/) override {
    collected.set_value(std::move(bytes_));
  }

  size_t count_;
  std::string bytes_;
};

// All but the driver belong to the driver's thread.
struct Receiver::Thread {
  std::shared_ptr<Verifier> verifier = std::make_shared<Verifier>();
  std::list<Collector> collectors;
  std::unique_ptr<ThreadedDriver> driver;
  std::unique_ptr<Server> server;
};

void Tally::add(const Tally& other) {
  if (error.empty() || (other.corrupted && !corrupted)) error = other.error;
  corrupted |= other.corrupted;
  verified_bytes += other.verified_bytes;
  completed_connections += other.completed_connections;
  strangers += other.strangers;
  napi_ids.insert(other.napi_ids.begin(), other.napi_ids.end());
  for (const auto& [name, counter] : kCounterNames) counters.*counter += other.counters.*counter;
  thread_cpu += other.thread_cpu;
}

Result<std::unique_ptr<Receiver>> Receiver::start(const Plan& plan, const std::string& host,
                                                  const std::vector<uint16_t>& ports,
                                                  const SourceFactory& make_source) {
  auto receiver = std::make_unique<Receiver>();
  for (size_t index = 0; index < ports.size(); ++index) {
    const auto address = SocketAddress::resolve(host, ports[index]);
    FERRINGS_TRY(address);
    auto driver = ThreadedDriver::start(plan);
    FERRINGS_TRY(driver);
    Thread& thread = *receiver->threads_.emplace_back(std::make_unique<Thread>());
    thread.driver = std::move(*driver);
    const auto listening = thread.driver->call([&](Loop& loop) -> Result<> {
      auto source = make_source ? make_source(loop, index) : nullptr;
      FERRINGS_TRY(source);
      auto server = Server::create(loop, plan, thread.verifier, std::move(*source));
      FERRINGS_TRY(server);
      const auto bound = (*server)->listen(*address, {});
      FERRINGS_TRY(bound);
      receiver->ports_.push_back(bound->port());
      receiver->plan_ = (*server)->group().plan();
      thread.server = std::move(*server);
      return {};
    });
    FERRINGS_TRY(listening);
  }
  return receiver;
}

Receiver::Receiver() = default;

Receiver::~Receiver() {
  for (const auto& thread : threads_) thread->driver->call([&](Loop&) { thread->server.reset(); });
}

void Receiver::expect(const Job& job, const SocketAddress& dialer) {
  for (const auto& thread : threads_) {
    thread->driver->call([&](Loop&) { thread->verifier->expect(job, dialer.host()); });
  }
}

Tally Receiver::tally() {
  Tally all;
  for (const auto& thread : threads_) {
    all.add(thread->driver->call([&](Loop&) {
      Tally tally = thread->verifier->tally();
      tally.counters = thread->server->group().counters();
      timespec cpu{};
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
      tally.thread_cpu = std::chrono::seconds(cpu.tv_sec) + std::chrono::nanoseconds(cpu.tv_nsec);
      return tally;
    }));
  }
  return all;
}

std::future<std::string> Receiver::read_from(Fd socket, size_t count) {
  Thread& thread = *threads_.front();
  return thread.driver->call([&](Loop&) {
    Collector& collector = thread.collectors.emplace_back(count);
    // The group has no limit on connections, so it takes this one.
    thread.server->group().adopt(std::move(socket), AF_UNSPEC)->set_handler(collector);
    return collector.collected.get_future();
  });
}

}  // namespace ferrings::certify
