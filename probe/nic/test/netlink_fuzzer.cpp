// A libFuzzer target for what the kernel and drivers answer. It stands in for the system calls, so
// the real readers and libnl run on the fuzzer's bytes and no request reaches a real interface.

#include <fuzzer/FuzzedDataProvider.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/if.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdarg>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>

#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/reports/test/fuzzing.h"

namespace ferrings {
namespace {

using fuzzing::require;

constexpr uint16_t kFamily = 32;

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string aligned(std::string bytes) {
  bytes.resize(NLMSG_ALIGN(bytes.size()));
  return bytes;
}

std::string attribute(int type, const std::string& payload) {
  const nlattr header{static_cast<uint16_t>(sizeof(nlattr) + payload.size()),
                      static_cast<uint16_t>(type)};
  return aligned(bytes_of(header) + payload);
}

std::string message(uint16_t type, uint16_t flags, const std::string& payload) {
  const nlmsghdr header{static_cast<uint32_t>(sizeof(nlmsghdr) + payload.size()), type, flags};
  return aligned(bytes_of(header) + payload);
}

// Answers mostly in the right shape, since libnl drops the rest before our code sees it.
class FuzzedKernel {
 public:
  FuzzedKernel(const uint8_t* data, size_t size) : input_(data, size) {}

  // What the last request was told. `error` is absent if the framing was broken on purpose.
  struct Told {
    size_t replies = 0;
    std::optional<int> error;
  } told;
  std::deque<std::string> datagrams;

  uint8_t byte() { return input_.ConsumeIntegral<uint8_t>(); }
  bool rarely() { return byte() >= 240; }
  std::string noise(size_t size) { return input_.ConsumeBytesAsString(size); }

  std::string attributes(int depth = 0) {
    std::string run;
    for (int left = byte() % 8; left > 0; --left) {
      const int type = byte() % 64 | (rarely() ? NLA_F_NESTED : 0);
      run += rarely() ? noise(byte() % 12) : attribute(type, payload(depth));
    }
    return run;
  }

  void answer(const nlmsghdr& request) {
    const bool generic = request.nlmsg_type == GENL_ID_CTRL || request.nlmsg_type == kFamily;
    const size_t header_size = generic                             ? sizeof(genlmsghdr)
                               : request.nlmsg_type == RTM_GETLINK ? sizeof(ifinfomsg)
                                                                   : sizeof(rtmsg);
    const bool dump = (request.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
    datagrams.clear();
    told = {.replies = dump ? byte() % 5U : 1U, .error = rarely() ? byte() : 0};
    for (size_t index = 0; index < told.replies; ++index) {
      std::string body = noise(header_size);
      body.resize(header_size);
      body += request.nlmsg_type == GENL_ID_CTRL && !rarely()
                  ? attribute(CTRL_ATTR_FAMILY_ID, bytes_of(kFamily))
                  : attributes();
      const int flags = (dump ? NLM_F_MULTI : 0) | (dump && rarely() ? NLM_F_DUMP_INTR : 0);
      queue(message(request.nlmsg_type, static_cast<uint16_t>(flags), body));
    }
    const std::string outcome =
        dump ? bytes_of(-*told.error) : bytes_of(nlmsgerr{-*told.error, request});
    queue(message(dump ? NLMSG_DONE : NLMSG_ERROR, NLM_F_ACK_TLVS, outcome + attributes()));
    if (rarely()) damage(datagrams[byte() % datagrams.size()]);
  }

  // Fills no more than the kernel would: the structure, and the entries that it was offered.
  int ethtool(void* request) {
    if (rarely()) return 1 + byte() % 133;
    auto* words = static_cast<uint32_t*>(request);
    if (words[0] == ETHTOOL_GDRVINFO) {
      fill(request, sizeof(ethtool_drvinfo));
    } else if (words[0] == ETHTOOL_GRXFHINDIR) {
      fill(words + 2, words[1] * sizeof(uint32_t));
      words[1] = number();
    } else if (words[0] == ETHTOOL_GRXCLSRULE) {
      fill(&static_cast<ethtool_rxnfc*>(request)->fs, sizeof(ethtool_rx_flow_spec));
    } else {
      auto* rules = static_cast<ethtool_rxnfc*>(request);
      fill(&rules->rule_locs[0], rules->rule_cnt * sizeof(uint32_t));
      rules->rule_cnt = number();
    }
    return 0;
  }

 private:
  // Small, or beyond every bound. The sizes between only make a run slow.
  uint32_t number() { return rarely() ? UINT32_MAX - byte() : byte() % 8U; }

  std::string payload(int depth) {
    constexpr std::array<std::string_view, 5> kNames{kNtupleOffload, kHardwareGroOffload, "pci",
                                                     "platform", "veth"};
    switch (byte() % 5) {
      case 0:
        return bytes_of(number());
      case 1:
        return bytes_of(byte());
      case 2:
        return std::string(kNames[byte() % kNames.size()]) + '\0';
      case 3:
        return depth < 4 ? attributes(depth + 1) : "";
      default:
        return noise(byte() % 40);
    }
  }

  void fill(void* place, size_t size) {
    std::memset(place, 0, size);
    for (int left = size > 0 ? byte() % 8 : 0; left > 0; --left) {
      const size_t at = byte() % size;
      std::memset(static_cast<char*>(place) + at, byte(), std::min<size_t>(byte(), size - at));
    }
  }

  void queue(const std::string& bytes) {
    if (datagrams.empty() || byte() % 2 == 0) datagrams.emplace_back();
    datagrams.back() += bytes;
  }

  void damage(std::string& datagram) {
    told.error.reset();
    const size_t at = byte() % datagram.size();
    datagram.replace(at, byte() % 8, noise(byte() % 8));
    if (datagram.empty()) datagram = "?";
  }

  FuzzedDataProvider input_;
};

FuzzedKernel* kernel = nullptr;

// A plain reading of the format, without libnl: the last attribute of each type.
void check_attributes(const std::string& run) {
  std::map<int, std::string> expected;
  size_t count = 0;
  for (size_t at = 0; at + sizeof(nlattr) <= run.size(); ++count) {
    nlattr header{};
    std::memcpy(&header, &run[at], sizeof(header));
    if (header.nla_len < sizeof(header) || header.nla_len > run.size() - at) break;
    expected[header.nla_type & NLA_TYPE_MASK] =
        run.substr(at + sizeof(header), header.nla_len - sizeof(header));
    at += NLMSG_ALIGN(header.nla_len);
  }
  const std::vector<char> exact(run.begin(), run.end());  // So that ASan sees a read past it.
  const netlink::Attributes attributes(std::as_bytes(std::span(exact)));
  require(attributes.children().size() == count, "every attribute is found, and nothing else");
  for (const auto& [type, payload] : expected) {
    const auto found = attributes.find(type);
    require(found && std::ranges::equal(*found, std::as_bytes(std::span(payload))) &&
                attributes.text(type) == payload.substr(0, payload.find('\0')) &&
                attributes.u32(type).has_value() == (payload.size() == sizeof(uint32_t)),
            "an attribute reads as it was sent");
  }
}

void check_links() {
  const auto links = list_links();
  const auto& [replies, error] = kernel->told;
  if (!error) return;
  require(links ? *error == 0 : links.error().code == *error, "the kernel's outcome is kept");
  require(!links || links->size() == replies, "every link of a dump is listed");
}

void check_nic() {
  const ZcrxFacts facts{.request = {"fuzzed", kernel->byte() % 8U},
                        .kernel = {},
                        .net_admin = true,
                        .page_size = 4096,
                        .nic = read_nic_facts("fuzzed")};
  const NicFacts& nic = facts.nic;
  const std::vector<ZcrxCheck> checks = judge_zcrx(facts, {});
  require(checks.size() == zcrx_check_kinds().size(), "every check is made");
  require(!zcrx_ready(checks) || (nic.link && nic.rings && nic.rings->header_split == true),
          "a queue is ready only with header split");
  if (nic.rx_queue_count() > 1000 || (nic.queues && nic.queues->size() > 1000)) return;
  const auto stored = zcrx_facts_json(facts);
  require(zcrx_facts_json(read_zcrx_facts({stored, ""})) == stored, "stored facts read back");
}

void check(FuzzedKernel& fuzzed) {
  kernel = &fuzzed;
  switch (fuzzed.byte() % 5) {
    case 0:
      check_attributes(fuzzed.attributes());
      break;
    case 1:
      check_links();
      break;
    case 2:
      check_nic();
      break;
    case 3:
      if (auto nic = Nic::open("fuzzed")) std::ignore = nic->queue_statistics();
      break;
    default:
      std::ignore = route_to(*SocketAddress::resolve("127.0.0.1", 1));
      std::ignore = default_route_interfaces();
  }
  kernel = nullptr;
}

}  // namespace
}  // namespace ferrings

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t sendmsg(int /*socket*/, const msghdr* sent, int /*flags*/) {
  ferrings::kernel->answer(*static_cast<const nlmsghdr*>(sent->msg_iov->iov_base));
  return static_cast<ssize_t>(sent->msg_iov->iov_len);
}

ssize_t recvmsg(int /*socket*/, msghdr* into, int flags) {
  auto& datagrams = ferrings::kernel->datagrams;
  if (datagrams.empty()) {
    ferrings::require(!ferrings::kernel->told.error, "nothing waits after a whole answer");
    errno = EIO;
    return -1;
  }
  const size_t size = datagrams.front().size();
  datagrams.front().copy(static_cast<char*>(into->msg_iov->iov_base), into->msg_iov->iov_len);
  *static_cast<sockaddr_nl*>(into->msg_name) = {.nl_family = AF_NETLINK};
  into->msg_flags = size > into->msg_iov->iov_len ? MSG_TRUNC : 0;
  if ((flags & MSG_PEEK) == 0) datagrams.pop_front();
  return static_cast<ssize_t>(size);
}

int ioctl(int /*socket*/, unsigned long request, ...) noexcept {
  va_list arguments;
  va_start(arguments, request);
  errno = request == SIOCETHTOOL ? ferrings::kernel->ethtool(va_arg(arguments, ifreq*)->ifr_data)
                                 : ENOTTY;
  va_end(arguments);
  return errno == 0 ? 0 : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ferrings::FuzzedKernel kernel(data, size);
  ferrings::check(kernel);
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
