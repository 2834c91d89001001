#include "ferrings/zcrx/setup.h"

#include <fmt/core.h>

#include <array>

#include <thread>
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/text.h"
#include "ferrings/zcrx/journal.h"
#include "ferrings/zcrx/nic_changes.h"

namespace ferrings {
namespace {

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

// An interface with its journal, locked.
struct Session {
  Nic nic;
  std::filesystem::path path;
  JournalFile file;
  Journal journal;
  bool was_stale = false;  // The file was about settings that have since been lost.
  Result<> copied;

  [[nodiscard]] bool has_copy() const { return path == default_journal_path(journal.interface); }
  // Only the doctor needs the copy, so a read-only /var stops no set-up.
  Result<> store() {
    FERRINGS_TRY(file.write(journal));
    if (has_copy()) copied = write_lasting_copy(journal);
    return {};
  }
};

Result<Session> open_session(const std::string& interface, std::filesystem::path path,
                             std::chrono::milliseconds carrier_timeout) {
  const auto link = read_link(interface);
  FERRINGS_TRY(link);
  if (path.empty()) path = default_journal_path(link->name);
  auto file = JournalFile::lock(path, carrier_timeout);
  FERRINGS_TRY(file);
  auto stored = file->read();
  FERRINGS_TRY(stored);
  auto nic = Nic::open(interface);
  FERRINGS_TRY(nic);

  const Journal blank = Journal::blank_for(nic->link());
  Session session{std::move(*nic), path, std::move(*file), blank};
  if (!*stored && session.has_copy()) *stored = read_lasting_copy(blank);
  if (!*stored) return session;
  const Journal& old = **stored;
  if (old.is_foreign_to(blank)) {
    return failure("read the journal", 0,
                   fmt::format("{} belongs to {} in network namespace {}; fix: name another file "
                               "with --journal",
                               path.string(), old.interface, old.network_namespace));
  }
  session.was_stale = old.reset_before(blank) != RecordedSetup::Since::nothing;
  if (!session.was_stale) session.journal.changes = old.changes;
  return session;
}

std::string bring_up(const std::string& interface) {
  return fmt::format("ip link set dev {} up", reports::shell_word(interface));
}

// At boot the link may not be up yet, and many drivers take it down to change their rings.
Result<> wait_for_carrier(const std::string& interface, std::chrono::milliseconds timeout,
                          const SetupObserver& observer) {
  for (const auto deadline = std::chrono::steady_clock::now() + timeout;;) {
    const auto link = read_link(interface);
    FERRINGS_TRY(link);
    if (link->has_carrier()) return {};
    if (std::chrono::steady_clock::now() >= deadline) {
      return failure(
          fmt::format("{} {} after {} ms", interface, link->up ? "has no carrier" : "is still down",
                      timeout.count()),
          0,
          "fix: " + (link->up
                         ? "check the cable and the port at the other end, or raise --timeout-ms"
                         : bring_up(interface)));
    }
    FERRINGS_TRY(HeldSignals::check());
    if (observer.on_wait) FERRINGS_TRY(observer.on_wait());
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

std::string fix_for(const Error& error, const std::string& interface) {
  if (error.detail.contains("fix: ")) return {};
  switch (error.code) {
    case EPERM:
      return "run as root, or with CAP_NET_ADMIN";
    case EAGAIN:
    case ENETDOWN:
      return bring_up(interface);
    case ENOSPC:
      return fmt::format("delete a rule that `ethtool -n {}` lists",
                         reports::shell_word(interface));
    default:
      return {};
  }
}

Error explained(const Nic& nic, const std::string& action, const Error& error) {
  const std::string fix = fix_for(error, nic.link().name);
  return {error.code, "cannot " + action,
          fmt::format("{}{}{}{}{}", error.step, error.detail.empty() ? "" : ": ", error.detail,
                      fix.empty() ? "" : "; fix: ", fix)};
}

// Undoes the journal's changes down to the first `keep`, and stores what is left. It stops at a
// failure, since each change is safe only while those before it are in effect.
Result<std::vector<std::string>> unwind(Session& session, size_t keep) {
  std::vector<std::string> lines;
  std::vector<NicChange>& changes = session.journal.changes;
  for (; changes.size() > keep; changes.pop_back()) {
    auto undone = undo_change(session.nic, changes.back());
    if (!undone) {
      FERRINGS_TRY(session.store());
      return std::unexpected(explained(
          session.nic, fmt::format("undo '{}'", describe(changes.back())), undone.error()));
    }
    if (!undone->empty()) lines.push_back(std::move(*undone));
  }
  FERRINGS_TRY(session.store());
  return lines;
}

// After a failure, the journal in memory holds only what may have been changed.
Result<> carry_out(Session& session, const SetupPlan& plan, const SetupObserver& observer) {
  std::vector<NicChange>& recorded = session.journal.changes;
  const size_t earlier = recorded.size();
  recorded.insert(recorded.end(), plan.changes.begin(), plan.changes.end());
  const auto stored = session.store();
  recorded.resize(earlier);
  FERRINGS_TRY(stored);
  for (const NicChange& change : plan.changes) {
    const auto made = apply_change(session.nic, change);
    // Without the privilege or the driver's support for a change, there is none for its undoing.
    if (made || (made.error().code != EPERM && made.error().code != EOPNOTSUPP)) {
      recorded.push_back(change);
    }
    if (!made) return std::unexpected(explained(session.nic, describe(change), made.error()));
    if (observer.on_change) FERRINGS_TRY(observer.on_change(change));
    FERRINGS_TRY(HeldSignals::check());
  }
  return {};
}

// With the queue still bound, restoring RSS would break other people's connections.
Result<> wait_for_queues(Session& session) {
  for (const NicChange& change : session.journal.changes) {
    std::optional<uint32_t> queue;
    if (const auto* rss = std::get_if<DivertRss>(&change)) queue = rss->queue;
    if (const auto* split = std::get_if<EnableHeaderSplit>(&change)) queue = split->queue;
    if (!queue) continue;
    const auto released = session.nic.wait_for_release(*queue);
    // A kernel that cannot list queues cannot bind one. A link that is down hides a binding.
    if (released || released.error().code == EOPNOTSUPP) continue;
    if (released.error().code != ENETDOWN) return released;
    return std::unexpected(explained(session.nic,
                                     fmt::format("tell whether queue {} is still bound", *queue),
                                     released.error()));
  }
  return {};
}

}  // namespace

HeldSignals::HeldSignals() {
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : kEndingSignals) {
    // Held back, an ignored signal would count as arrived, as SIGHUP under nohup.
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&ending, signal);
  }
  pthread_sigmask(SIG_BLOCK, &ending, &before_);
}

HeldSignals::~HeldSignals() {
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

Result<> HeldSignals::check() {
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : kEndingSignals) {
    if (sigismember(&pending, signal) != 1) continue;
    return failure("set-up", EINTR, fmt::format("stopped by {}", signal_name(signal)));
  }
  return {};
}

Result<SetupPlan> apply_nic_setup(const SetupRequest& request,
                                  const std::filesystem::path& journal_path,
                                  const SetupObserver& observer) {
  // A hopeless NIC is refused before any file is made. The plan that counts is made under the lock.
  FERRINGS_TRY(plan_nic_setup(read_nic_facts(request.interface), request));
  FERRINGS_TRY(wait_for_carrier(request.interface, request.carrier_timeout, observer));
  auto session = open_session(request.interface, journal_path, request.carrier_timeout);
  FERRINGS_TRY(session);
  const NicFacts facts = read_nic_facts(request.interface);
  auto plan = plan_nic_setup(facts, request);
  FERRINGS_TRY(plan);
  if (const auto tried = try_header_split(session->nic, facts); !tried) {
    return std::unexpected(explained(session->nic, "turn tcp-data-split on", tried.error()));
  }
  if (observer.on_plan) FERRINGS_TRY(observer.on_plan(*plan));
  if (plan->changes.empty()) return plan;

  const HeldSignals held;
  const size_t earlier = session->journal.changes.size();
  Result<> done = carry_out(*session, *plan, observer);
  if (done) done = wait_for_carrier(request.interface, request.carrier_timeout, observer);
  if (done && !session->copied) {
    plan->warnings.push_back("the doctor cannot tell when a reboot undoes this set-up: " +
                             session->copied.error().message());
  }
  if (done) return plan;
  Error error = done.error();
  if (!error.detail.empty()) error.detail += "; ";
  const auto restored = unwind(*session, earlier);
  if (restored || session->journal.changes.size() == earlier) {
    error.detail += "the NIC is as it was";
  } else {
    error.detail += fmt::format(
        "then: {}; to try again: ferrings zcrx-setup --interface {} --revert --journal {}",
        restored.error().message(), reports::shell_word(request.interface),
        reports::shell_word(session->path.string()));
  }
  return std::unexpected(std::move(error));
}

Result<std::vector<std::string>> revert_nic_setup(const std::string& interface,
                                                  const std::filesystem::path& journal_path,
                                                  std::chrono::milliseconds carrier_timeout) {
  auto session = open_session(interface, journal_path, carrier_timeout);
  FERRINGS_TRY(session);
  FERRINGS_TRY(wait_for_queues(*session));
  const HeldSignals held;
  auto lines = unwind(*session, 0);
  if (lines && session->was_stale) {
    lines->emplace_back("dropped the journal: a reboot or a reloaded driver has reset the NIC");
  }
  if (lines && !session->copied) {
    lines->push_back("the doctor may go on telling of this set-up: " +
                     session->copied.error().message());
  }
  if (lines && session->nic.link().has_carrier()) {
    const auto back = wait_for_carrier(interface, carrier_timeout, {});
    if (!back) lines->push_back(back.error().message());
  }
  return lines;
}

}  // namespace ferrings
