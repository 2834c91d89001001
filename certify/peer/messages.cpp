#include "ferrings/certify/peer/messages.h"

#include <algorithm>
#include <cassert>
#include <concepts>
#include <string_view>
#include <utility>

namespace ferrings::certify {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::array<unsigned char, 4> kMagic{'F', 'R', 'N', 'G'};
constexpr size_t kHeaderBytes = 8;

// One list of fields serves both directions, so the two cannot drift apart.
template <typename T>
void visit_fields(T& message, auto& field) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::same_as<Plain, Challenge> || std::same_as<Plain, Answer>) {
    field(message.nonce);
  } else if constexpr (std::same_as<Plain, Refusal>) {
    field(message.reason);
  } else if constexpr (std::same_as<Plain, Job>) {
    field(message.kind);
    field(message.ports);
    field(message.seed);
    field(message.connections);
    field(message.concurrency);
    field(message.rounds);
    field(message.request_bytes);
    field(message.reply_bytes);
    field(message.stall_ms);
  } else if constexpr (std::same_as<Plain, JobOutcome>) {
    field(message.error);
    field(message.reply);
    field(message.verified_bytes);
    field(message.elapsed_ns);
    field(message.latency_p50_ns);
    field(message.latency_p99_ns);
    field(message.latency_max_ns);
  } else if constexpr (std::same_as<Plain, Queued>) {
    field(message.sessions_ahead);
  } else {
    static_assert(std::same_as<Plain, Welcome>);
  }
}

struct Writer {
  std::vector<std::byte> bytes;

  void operator()(std::unsigned_integral auto number) {
    for (size_t left = sizeof number; left > 0; --left) {
      bytes.push_back(static_cast<std::byte>(number >> (8 * (left - 1))));
    }
  }
  void operator()(JobKind kind) { (*this)(std::to_underlying(kind)); }
  void operator()(const std::vector<uint16_t>& ports) {
    assert(ports.size() <= Job::kPortsMax);
    (*this)(static_cast<uint8_t>(ports.size()));
    for (const uint16_t port : ports) (*this)(port);
  }
  void operator()(const std::string& text) {
    const size_t size = std::min(text.size(), JobOutcome::kTextBytesMax);
    (*this)(static_cast<uint16_t>(size));
    for (size_t at = 0; at < size; ++at) bytes.push_back(static_cast<std::byte>(text[at]));
  }
  template <size_t Size>
  void operator()(const std::array<unsigned char, Size>& array) {
    for (const unsigned char byte : array) (*this)(byte);
  }
};

// Reading past the end gives zeros, and clears `valid`.
struct Reader {
  Bytes rest;
  bool valid = true;

  Bytes take(size_t count) {
    valid = valid && count <= rest.size();
    if (!valid) return {};
    return std::exchange(rest, rest.subspan(count)).first(count);
  }
  template <std::unsigned_integral T>
  void operator()(T& number) {
    uint64_t value = 0;
    for (const std::byte byte : take(sizeof number))
      value = value << 8 | static_cast<uint8_t>(byte);
    number = static_cast<T>(value);
  }
  void operator()(JobKind& kind) {
    uint8_t number = 0;
    (*this)(number);
    valid = valid && number <= std::to_underlying(JobKind::line);
    if (valid) kind = static_cast<JobKind>(number);
  }
  void operator()(std::vector<uint16_t>& ports) {
    uint8_t count = 0;
    (*this)(count);
    valid = valid && count <= Job::kPortsMax;
    ports.resize(valid ? count : 0);
    for (uint16_t& port : ports) (*this)(port);
  }
  void operator()(std::string& text) {
    uint16_t size = 0;
    (*this)(size);
    valid = valid && size <= JobOutcome::kTextBytesMax;
    for (const std::byte byte : take(size)) text.push_back(static_cast<char>(byte));
  }
  template <size_t Size>
  void operator()(std::array<unsigned char, Size>& array) {
    for (unsigned char& byte : array) (*this)(byte);
  }
};

struct Header {
  std::array<unsigned char, kMagic.size()> magic = kMagic;
  uint8_t version = kProtocolVersion;
  uint8_t type = 0;
  uint16_t body_bytes = 0;

  void visit(auto& field) {
    field(magic);
    field(version);
    field(type);
    field(body_bytes);
  }
};

std::unexpected<Error> malformed(std::string detail) {
  return failure("peer protocol", 0, std::move(detail));
}

Result<Header> read_header(Reader& reader) {
  Header header;
  header.visit(reader);
  if (header.magic != kMagic) return malformed("the other side is not ferrings");
  if (header.version != kProtocolVersion) {
    return malformed("the other side speaks version " + std::to_string(header.version) +
                     " and this one version " + std::to_string(kProtocolVersion) +
                     "; run the same ferrings on both machines");
  }
  if (header.type >= std::variant_size_v<Message>) return malformed("unknown message type");
  if (header.body_bytes > kBodyBytesMax) return malformed("a message is too long");
  return header;
}

template <size_t Index = 0>
Message blank_message(size_t type) {
  if constexpr (Index + 1 < std::variant_size_v<Message>) {
    if (type != Index) return blank_message<Index + 1>(type);
  }
  return Message(std::in_place_index<Index>);
}

}  // namespace

std::vector<std::byte> encode(const Message& message) {
  Writer body;
  std::visit([&](const auto& content) { visit_fields(content, body); }, message);
  Writer whole;
  Header{.type = static_cast<uint8_t>(message.index()),
         .body_bytes = static_cast<uint16_t>(body.bytes.size())}
      .visit(whole);
  whole.bytes.insert(whole.bytes.end(), body.bytes.begin(), body.bytes.end());
  return std::move(whole.bytes);
}

std::vector<std::byte> encode(const Frame& frame) {
  Writer writer{encode(frame.message)};
  writer(frame.tag);
  return std::move(writer.bytes);
}

bool FrameReader::fill(Bytes& input, size_t size) {
  const Bytes taken = input.first(std::min(input.size(), size - std::min(size, held_.size())));
  held_.insert(held_.end(), taken.begin(), taken.end());
  input = input.subspan(taken.size());
  return held_.size() >= size;
}

Result<std::optional<Frame>> FrameReader::read(Bytes& input) {
  if (!fill(input, kHeaderBytes)) return std::nullopt;
  Reader reader{held_};
  const auto header = read_header(reader);
  FERRINGS_TRY(header);
  if (!fill(input, kHeaderBytes + header->body_bytes + sizeof(Tag))) return std::nullopt;

  Frame frame{blank_message(header->type)};
  reader = {Bytes(held_).subspan(kHeaderBytes)};
  std::visit([&](auto& content) { visit_fields(content, reader); }, frame.message);
  reader(frame.tag);
  if (!reader.valid || !reader.rest.empty()) return malformed("a message is malformed");
  held_.clear();
  return frame;
}

}  // namespace ferrings::certify
