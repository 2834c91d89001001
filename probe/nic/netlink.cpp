#include "ferrings/probe/nic/netlink.h"

#include <fmt/core.h>
#include <linux/genetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <netlink/socket.h>

namespace ferrings::netlink {
namespace {

// Holds the largest attribute, whose length is a 16-bit field.
constexpr size_t kMessageBytes = (1U << 16) + 256;
constexpr int kLargestErrno = 4095;

Bytes payload_of(const nlattr* attribute) {
  return {static_cast<const std::byte*>(nla_data(attribute)),
          static_cast<size_t>(nla_len(attribute))};
}

template <typename Visit>
void for_each_attribute(Bytes bytes, Visit visit) {
  int left = static_cast<int>(bytes.size());
  const auto* attribute = reinterpret_cast<const nlattr*>(bytes.data());
  for (; nla_ok(attribute, left) != 0; attribute = nla_next(attribute, &left)) visit(attribute);
}

Attributes attributes_after(const nlmsghdr* message, size_t header_size) {
  const int size = static_cast<int>(header_size);
  return Attributes({reinterpret_cast<const std::byte*>(nlmsg_attrdata(message, size)),
                     static_cast<size_t>(nlmsg_attrlen(message, size))});
}

// One request and the replies to it.
struct Exchange {
  const OnReply& on_reply;
  size_t header_size;
  bool finished = false;
  int error = 0;
  std::string explanation;
};

int on_valid(nl_msg* message, void* argument) {
  const auto& exchange = *static_cast<Exchange*>(argument);
  const nlmsghdr* reply = nlmsg_hdr(message);
  if (exchange.on_reply && nlmsg_valid_hdr(reply, static_cast<int>(exchange.header_size)) != 0) {
    exchange.on_reply(nlmsg_data(reply), attributes_after(reply, exchange.header_size));
  }
  return NL_OK;
}

// An acknowledgement, a refusal and the end of a dump all begin with the outcome.
int finish(const nlmsghdr* reply, Exchange& exchange) {
  const size_t outcome_size = reply->nlmsg_type == NLMSG_ERROR ? sizeof(nlmsgerr) : sizeof(int);
  exchange.finished = true;
  if (nlmsg_valid_hdr(reply, static_cast<int>(outcome_size)) == 0) return NL_STOP;
  const int outcome = *static_cast<const int*>(nlmsg_data(reply));
  exchange.error = outcome < -kLargestErrno ? EPROTO : -outcome;
  if ((reply->nlmsg_flags & NLM_F_ACK_TLVS) != 0) {
    exchange.explanation = attributes_after(reply, outcome_size).text(NLMSGERR_ATTR_MSG);
  }
  return NL_STOP;
}

int on_end(nl_msg* message, void* argument) {
  return finish(nlmsg_hdr(message), *static_cast<Exchange*>(argument));
}

int on_error(sockaddr_nl* /*sender*/, nlmsgerr* error, void* argument) {
  return finish(reinterpret_cast<const nlmsghdr*>(error) - 1, *static_cast<Exchange*>(argument));
}

// A list that changed while it was dumped is still the best answer there is.
int on_interrupted_dump(nl_msg* /*message*/, void* /*argument*/) {
  return NL_OK;
}

std::unexpected<Error> libnl_failure(const char* step, int result) {
  // libnl folds errno values into its own, but leaves the original behind.
  const int code = errno != 0 ? errno : EIO;
  return failure(step, code, nl_geterror(result));
}

}  // namespace

std::optional<Bytes> Attributes::find(int type) const {
  std::optional<Bytes> found;
  for_each_attribute(bytes_, [&](const nlattr* attribute) {
    if (nla_type(attribute) == type) found = payload_of(attribute);
  });
  return found;
}

std::optional<uint64_t> Attributes::counter(int type) const {
  if (const auto narrow = u32(type)) return *narrow;
  return value<uint64_t>(type);
}

std::string Attributes::text(int type) const {
  const auto bytes = find(type);
  if (!bytes) return {};
  const auto* characters = reinterpret_cast<const char*>(bytes->data());
  return {characters, strnlen(characters, bytes->size())};
}

Attributes Attributes::nested(int type) const {
  return Attributes(find(type).value_or(Bytes{}));
}

std::vector<Attributes> Attributes::children() const {
  std::vector<Attributes> all;
  for_each_attribute(bytes_, [&](const nlattr* child) { all.emplace_back(payload_of(child)); });
  return all;
}

Message::Message(int type, const void* header, size_t header_size)
    : message_(nlmsg_alloc_size(kMessageBytes)), header_size_(header_size) {
  if (!message_) return;
  nlmsghdr* start = nlmsg_put(message_.get(), NL_AUTO_PORT, NL_AUTO_SEQ, type,
                              static_cast<int>(header_size), NLM_F_REQUEST);
  std::memcpy(nlmsg_data(start), header, header_size);
}

Message& Message::dump() {
  if (message_) nlmsg_hdr(message_.get())->nlmsg_flags |= NLM_F_DUMP;
  return *this;
}

Message& Message::put(int type, Bytes bytes) {
  if (message_ && nla_put(message_.get(), type, static_cast<int>(bytes.size()), bytes.data()) < 0) {
    message_.reset();
  }
  return *this;
}

Message& Message::put_text(int type, std::string_view text) {
  const std::string terminated(text);
  return put(type, std::as_bytes(std::span(terminated.c_str(), terminated.size() + 1)));
}

Message& Message::nest(int type, const std::function<void()>& fill) {
  nlattr* start = message_ ? nla_nest_start(message_.get(), type | NLA_F_NESTED) : nullptr;
  if (start == nullptr) message_.reset();
  fill();
  if (message_) nla_nest_end(message_.get(), start);
  return *this;
}

void Message::Free::operator()(nl_msg* message) const {
  nlmsg_free(message);
}

Result<Socket> Socket::open(int protocol) {
  Socket socket(nl_socket_alloc());
  nl_sock* handle = socket.socket_.get();
  if (handle == nullptr) return failure("netlink socket", ENOMEM);
  errno = 0;
  if (const int rc = nl_connect(handle, protocol); rc < 0) {
    return libnl_failure("netlink socket", rc);
  }
  nl_socket_enable_msg_peek(handle);
  // Only the kernel writes here, and it answers one request at a time.
  nl_socket_disable_seq_check(handle);
  // The kernel's explanation of a refusal, without a copy of the request before it.
  const int on = 1;
  if (setsockopt(nl_socket_get_fd(handle), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)) == 0) {
    setsockopt(nl_socket_get_fd(handle), SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
  }
  return socket;
}

Result<Message> Socket::generic_message(const char* family, uint8_t command) {
  Message lookup(GENL_ID_CTRL, genlmsghdr{.cmd = CTRL_CMD_GETFAMILY, .version = 1});
  lookup.put_text(CTRL_ATTR_FAMILY_NAME, family);
  std::optional<uint16_t> id;
  const auto found = request("netlink family", lookup, [&](const void*, const Attributes& reply) {
    id = reply.u16(CTRL_ATTR_FAMILY_ID);
  });
  if (!found && found.error().code != ENOENT) return std::unexpected(found.error());
  if (!id) {
    return failure("netlink family", EOPNOTSUPP, fmt::format("this kernel has no '{}'", family));
  }
  return Message(*id, genlmsghdr{.cmd = command, .version = 1});
}

Result<> Socket::request(const char* step, Message& message, const OnReply& on_reply) {
  if (!message.message_) return failure(step, EMSGSIZE, "the request could not be built");
  Exchange exchange{on_reply, message.header_size_};
  nl_sock* handle = socket_.get();
  nl_socket_modify_cb(handle, NL_CB_VALID, NL_CB_CUSTOM, on_valid, &exchange);
  nl_socket_modify_cb(handle, NL_CB_FINISH, NL_CB_CUSTOM, on_end, &exchange);
  nl_socket_modify_cb(handle, NL_CB_ACK, NL_CB_CUSTOM, on_end, &exchange);
  nl_socket_modify_cb(handle, NL_CB_DUMP_INTR, NL_CB_CUSTOM, on_interrupted_dump, nullptr);
  nl_socket_modify_err_cb(handle, NL_CB_CUSTOM, on_error, &exchange);

  errno = 0;
  int rc = nl_send_auto(handle, message.message_.get());
  while (rc >= 0 && !exchange.finished) rc = nl_recvmsgs_default(handle);
  if (!exchange.finished) return libnl_failure(step, rc);
  if (exchange.error > 0) return failure(step, exchange.error, exchange.explanation);
  return {};
}

void Socket::Free::operator()(nl_sock* socket) const {
  nl_socket_free(socket);
}

}  // namespace ferrings::netlink
