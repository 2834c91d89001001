#include "ferrings/transport/stream/listener.h"

#include <poll.h>

namespace ferrings {
namespace {

// Out of descriptors, accept fails at once and every time. Clients wait in the backlog meanwhile.
constexpr std::chrono::milliseconds kBackOff{20};
// So that a flood of new clients leaves time for the old ones.
constexpr int kAcceptsPerTurn = 64;

bool ends_only_this_attempt(int error) {
  return error == ECANCELED || error == ECONNABORTED || error == EINTR;
}

// accept() makes a socket and a file before it finds that nobody waits.
bool has_waiting_client(int listener) {
  pollfd entry{.fd = listener, .events = POLLIN, .revents = 0};
  return poll(&entry, 1, 0) != 0;
}

}  // namespace

Listener::Listener(Loop& loop, ConnectionGroup& group, Fd socket, int family, Sharing sharing)
    : Handle(loop),
      group_(group),
      socket_(std::move(socket)),
      family_(family),
      sharing_(sharing),
      multishot_(group.plan().multishot_accept && sharing == Sharing::exclusive) {}

void Listener::pause() {
  paused_ = true;
  request_flush();
}

void Listener::resume() {
  paused_ = false;
  request_flush();
}

void Listener::close() {
  // A request holds the socket open until its cancellation has run. This frees the port whenever
  // that is, but would stop the other processes of a shared socket too.
  if (sharing_ == Sharing::exclusive) shutdown(socket_.get(), SHUT_RDWR);
  if (requests_in_flight() > 0) cancel({}, socket_.get());
  backend().close(socket_.release());
  loop().submit();
  retire();
}

void Listener::on_completion(Request /*request*/, const Completion& done) {
  const bool accepted = done.result >= 0 && multishot_;
  if (!socket_) {
    if (accepted) backend().close(done.result);
    return;
  }
  if (accepted) {
    failing_ = false;
    group_.adopt(Fd(done.result), family_);
  }
  if (done.more) return;

  if (accepted || ends_only_this_attempt(-done.result)) {
    watch_again();
  } else if (done.result < 0) {
    back_off(-done.result);
  } else {
    offer_clients();
  }
}

void Listener::offer_clients() {
  accepting_ = Accepting::offered;
  if (sharing_ == Sharing::shared && !group_.handler().on_clients_waiting()) return;
  for (int count = 0; count < kAcceptsPerTurn && accept_one() != nullptr;) ++count;
}

Connection* Listener::accept_one() {
  if (accepting_ == Accepting::offered) {
    watch_again();
  } else if (accepting_ == Accepting::backing_off || !has_waiting_client(socket_.get())) {
    return nullptr;
  }
  sockaddr_in6 peer{};
  socklen_t size = sizeof peer;
  Fd socket(accept4(socket_.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC));
  if (socket) {
    failing_ = false;
    return group_.adopt(std::move(socket), family_ == AF_UNIX ? sockaddr_in6{} : peer);
  }
  // While a request is in flight, its completion leads to the same error.
  if (errno != EAGAIN && !ends_only_this_attempt(errno) && requests_in_flight() == 0) {
    back_off(errno);
  }
  return nullptr;
}

void Listener::watch_again() {
  accepting_ = Accepting::idle;
  request_flush();
}

void Listener::back_off(int error) {
  accepting_ = Accepting::backing_off;
  set_timer(loop().now() + kBackOff);
  if (error != EAGAIN && !std::exchange(failing_, true)) group_.handler().on_accept_error(error);
}

void Listener::on_flush() {
  if (accepting_ == Accepting::idle && !paused_) {
    multishot_ ? backend().accept_all(begin({}), socket_.get())
               : backend().await_input(begin({}), socket_.get());
    accepting_ = Accepting::armed;
  } else if (accepting_ == Accepting::armed && paused_) {
    cancel({}, socket_.get());
    accepting_ = Accepting::cancelling;
  }
}

}  // namespace ferrings
