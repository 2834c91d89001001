#include "ferrings/zcrx/setup.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>

#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/text.h"
#include "ferrings/zcrx/journal.h"
#include "ferrings/zcrx/nic_changes.h"

namespace ferrings {
namespace {

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

Journal blank_journal(const LinkFacts& link) {
  Journal journal{.interface = link.name,
                  .interface_index = link.index,
                  .boot_id = read_setting("/proc/sys/kernel/random/boot_id").value_or("")};
  struct stat network{};
  if (stat("/proc/thread-self/ns/net", &network) == 0) journal.network_namespace = network.st_ino;
  return journal;
}

// An interface with its journal, locked.
struct Session {
  Nic nic;
  std::filesystem::path path;
  JournalFile file;
  Journal journal;
  bool was_stale = false;  // The file was about settings that have since been lost.
};

Result<Session> open_session(const std::string& interface, std::filesystem::path path) {
  auto nic = Nic::open(interface);
  FERRINGS_TRY(nic);
  if (path.empty()) path = default_journal_path(nic->link().name);
  auto file = JournalFile::lock(path);
  FERRINGS_TRY(file);
  auto stored = file->read();
  FERRINGS_TRY(stored);

  Journal journal = blank_journal(nic->link());
  Session session{std::move(*nic), path, std::move(*file), journal};
  if (!*stored) return session;
  const Journal& old = **stored;
  const bool same_boot = old.boot_id == journal.boot_id;
  const bool same_index = old.interface_index == journal.interface_index;
  if (same_boot && (old.network_namespace != journal.network_namespace ||
                    (!same_index && old.interface != journal.interface))) {
    return failure("read the journal", 0,
                   fmt::format("{} belongs to {} in network namespace {}; fix: name another file "
                               "with --journal",
                               path.string(), old.interface, old.network_namespace));
  }
  // A reboot or a reloaded driver has reset the NIC.
  session.was_stale = !same_boot || !same_index;
  if (!session.was_stale) session.journal.changes = old.changes;
  return session;
}

Error explained(const std::string& action, const Error& error) {
  const char* advice = error.code == EPERM ? "; fix: run as root, or with CAP_NET_ADMIN" : "";
  return {
      error.code, "cannot " + action,
      fmt::format("{}{}{}{}", error.step, error.detail.empty() ? "" : ": ", error.detail, advice)};
}

// Undoes the journal's changes down to the first `keep`, and stores what is left. It stops at a
// failure, since each change is safe only while those before it are in effect.
Result<std::vector<std::string>> unwind(Session& session, size_t keep) {
  std::vector<std::string> lines;
  std::vector<NicChange>& changes = session.journal.changes;
  for (; changes.size() > keep; changes.pop_back()) {
    auto undone = undo_change(session.nic, changes.back());
    if (!undone) {
      FERRINGS_TRY(session.file.write(session.journal));
      return std::unexpected(
          explained(fmt::format("undo '{}'", describe(changes.back())), undone.error()));
    }
    if (!undone->empty()) lines.push_back(std::move(*undone));
  }
  FERRINGS_TRY(session.file.write(session.journal));
  return lines;
}

Result<> carry_out(Nic& nic, const SetupPlan& plan, const SetupObserver& observer) {
  for (const NicChange& change : plan.changes) {
    if (const auto made = apply_change(nic, change); !made) {
      return std::unexpected(explained(describe(change), made.error()));
    }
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
    // Where the kernel does not say, it still refuses to undo the split under a bound queue, and
    // that comes before RSS.
    if (!released && released.error().code != ENETDOWN && released.error().code != EOPNOTSUPP) {
      return released;
    }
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
  auto session = open_session(request.interface, journal_path);
  FERRINGS_TRY(session);
  auto plan = plan_nic_setup(read_nic_facts(request.interface), request);
  FERRINGS_TRY(plan);
  if (observer.on_plan) FERRINGS_TRY(observer.on_plan(*plan));
  if (plan->changes.empty()) return plan;

  const HeldSignals held;
  std::vector<NicChange>& recorded = session->journal.changes;
  const size_t earlier = recorded.size();
  recorded.insert(recorded.end(), plan->changes.begin(), plan->changes.end());
  FERRINGS_TRY(session->file.write(session->journal));

  const auto done = carry_out(session->nic, *plan, observer);
  if (done) return plan;
  Error error = done.error();
  if (!error.detail.empty()) error.detail += "; ";
  if (const auto restored = unwind(*session, earlier)) {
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
                                                  const std::filesystem::path& journal_path) {
  auto session = open_session(interface, journal_path);
  FERRINGS_TRY(session);
  FERRINGS_TRY(wait_for_queues(*session));
  const HeldSignals held;
  auto lines = unwind(*session, 0);
  if (lines && session->was_stale) {
    lines->emplace_back("dropped the journal: a reboot or a reloaded driver has reset the NIC");
  }
  return lines;
}

}  // namespace ferrings
