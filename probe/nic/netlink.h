#pragma once

// Ownership and errors around libnl.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/kernel/result.h"

struct nl_msg;
struct nl_sock;

namespace ferrings::netlink {

using Bytes = std::span<const std::byte>;

// A borrowed run of attributes. One that is missing or has the wrong size reads as absent.
class Attributes {
 public:
  Attributes() = default;
  explicit Attributes(Bytes bytes) : bytes_(bytes) {}

  [[nodiscard]] std::optional<Bytes> find(int type) const;
  [[nodiscard]] bool has(int type) const { return find(type).has_value(); }
  [[nodiscard]] std::optional<uint8_t> u8(int type) const { return value<uint8_t>(type); }
  [[nodiscard]] std::optional<uint16_t> u16(int type) const { return value<uint16_t>(type); }
  [[nodiscard]] std::optional<uint32_t> u32(int type) const { return value<uint32_t>(type); }
  // The kernel sends these in 4 or 8 bytes, whichever fits.
  [[nodiscard]] std::optional<uint64_t> counter(int type) const;
  [[nodiscard]] std::string text(int type) const;
  [[nodiscard]] Attributes nested(int type) const;
  // Every attribute as a nest, whatever its type.
  [[nodiscard]] std::vector<Attributes> children() const;

 private:
  template <typename T>
  [[nodiscard]] std::optional<T> value(int type) const {
    const auto bytes = find(type);
    if (!bytes || bytes->size() != sizeof(T)) return std::nullopt;
    T result;
    std::memcpy(&result, bytes->data(), sizeof(T));
    return result;
  }

  Bytes bytes_;
};

// A request: a fixed header, then attributes.
class Message {
 public:
  template <typename Header>
  Message(int type, const Header& header) : Message(type, &header, sizeof(header)) {}

  Message& dump();
  Message& put(int type, Bytes bytes);
  Message& put_u8(int type, uint8_t value) {
    return put(type, std::as_bytes(std::span(&value, 1)));
  }
  Message& put_u32(int type, uint32_t value) {
    return put(type, std::as_bytes(std::span(&value, 1)));
  }
  Message& put_text(int type, std::string_view text);
  Message& nest(int type, const std::function<void()>& fill);

 private:
  friend class Socket;
  struct Free {
    void operator()(nl_msg* message) const;
  };

  Message(int type, const void* header, size_t header_size);

  std::unique_ptr<nl_msg, Free> message_;  // Null once building has failed.
  size_t header_size_;
};

// The header has the type of the request's. Both are valid only during the call.
using OnReply = std::function<void(const void* header, const Attributes& attributes)>;

class Socket {
 public:
  // `protocol` is NETLINK_ROUTE or NETLINK_GENERIC.
  static Result<Socket> open(int protocol);

  // EOPNOTSUPP if the kernel has no such family.
  Result<Message> generic_message(const char* family, uint8_t command);

  // A refusal keeps the kernel's errno and its explanation.
  Result<> request(const char* step, Message& message, const OnReply& on_reply = {});

 private:
  struct Free {
    void operator()(nl_sock* socket) const;
  };

  explicit Socket(nl_sock* socket) : socket_(socket) {}

  std::unique_ptr<nl_sock, Free> socket_;
};

}  // namespace ferrings::netlink
