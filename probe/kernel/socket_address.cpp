#include "ferrings/probe/kernel/socket_address.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <memory>

namespace ferrings {

SocketAddress::SocketAddress(const void* address, socklen_t size)
    : size_(std::min<socklen_t>(size, sizeof storage_)) {
  std::memcpy(&storage_, address, size_);
}

Result<SocketAddress> SocketAddress::resolve(const std::string& host, uint16_t port) {
  if (host.contains('\0')) return failure("getaddrinfo", EINVAL, "the host contains a NUL");
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int rc = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return failure("getaddrinfo", 0, fmt::format("cannot resolve {}: {}", host, gai_strerror(rc)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;
  if (chosen->ai_family != AF_INET) chosen = found;
  return SocketAddress(chosen->ai_addr, chosen->ai_addrlen);
}

Result<SocketAddress> SocketAddress::unix_path(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof address.sun_path) {
    return failure("sockaddr_un", EINVAL,
                   fmt::format("a socket path has 1 to {} bytes", sizeof address.sun_path));
  }
  std::ranges::copy(path, address.sun_path);
  return SocketAddress(&address,
                       static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

Result<SocketAddress> SocketAddress::local_of(int fd) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (getsockname(fd, reinterpret_cast<sockaddr*>(&storage), &size) != 0) {
    return errno_failure("getsockname");
  }
  return SocketAddress(&storage, size);
}

std::string SocketAddress::host() const {
  std::array<char, NI_MAXHOST> text{};
  if (!is_ip()) return {};
  if (getnameinfo(get(), size_, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return {};
  }
  return text.data();
}

uint16_t SocketAddress::port() const {
  // The port has the same offset in both families.
  return is_ip() ? ntohs(reinterpret_cast<const sockaddr_in*>(&storage_)->sin_port) : 0;
}

std::string SocketAddress::to_string() const {
  return family() == AF_INET6 ? fmt::format("[{}]:{}", host(), port())
                              : fmt::format("{}:{}", host(), port());
}

}  // namespace ferrings
