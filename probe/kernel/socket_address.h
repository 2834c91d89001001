#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "ferrings/probe/kernel/result.h"

namespace ferrings {

// An IPv4, IPv6 or Unix socket address.
class SocketAddress {
 public:
  SocketAddress() = default;
  SocketAddress(const void* address, socklen_t size);

  // A numeric address is taken as it is; a name is resolved, which blocks, and IPv4 is preferred.
  static Result<SocketAddress> resolve(const std::string& host, uint16_t port);
  // A leading NUL names an abstract socket.
  static Result<SocketAddress> unix_path(std::string_view path);
  static Result<SocketAddress> local_of(int fd);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return size_; }
  [[nodiscard]] int family() const { return storage_.ss_family; }
  [[nodiscard]] bool is_ip() const { return family() == AF_INET || family() == AF_INET6; }

  // The numeric address, with its zone if it has one. Empty unless is_ip().
  [[nodiscard]] std::string host() const;
  [[nodiscard]] uint16_t port() const;
  // "127.0.0.1:80" or "[::1]:80".
  [[nodiscard]] std::string to_string() const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace ferrings
