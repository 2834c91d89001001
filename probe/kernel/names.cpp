// The C library has these names only from glibc 2.32, and musl not at all.

#include "ferrings/probe/kernel/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <span>

namespace ferrings {
namespace {

struct NamedNumber {
  int number;
  const char* name;
};

#define NAMED(constant) \
  NamedNumber {         \
    constant, #constant \
  }

constexpr std::array kErrnoNames{NAMED(EPERM),
                                 NAMED(ENOENT),
                                 NAMED(ESRCH),
                                 NAMED(EINTR),
                                 NAMED(EIO),
                                 NAMED(ENXIO),
                                 NAMED(E2BIG),
                                 NAMED(ENOEXEC),
                                 NAMED(EBADF),
                                 NAMED(ECHILD),
                                 NAMED(EAGAIN),
                                 NAMED(ENOMEM),
                                 NAMED(EACCES),
                                 NAMED(EFAULT),
                                 NAMED(ENOTBLK),
                                 NAMED(EBUSY),
                                 NAMED(EEXIST),
                                 NAMED(EXDEV),
                                 NAMED(ENODEV),
                                 NAMED(ENOTDIR),
                                 NAMED(EISDIR),
                                 NAMED(EINVAL),
                                 NAMED(ENFILE),
                                 NAMED(EMFILE),
                                 NAMED(ENOTTY),
                                 NAMED(ETXTBSY),
                                 NAMED(EFBIG),
                                 NAMED(ENOSPC),
                                 NAMED(ESPIPE),
                                 NAMED(EROFS),
                                 NAMED(EMLINK),
                                 NAMED(EPIPE),
                                 NAMED(EDOM),
                                 NAMED(ERANGE),
                                 NAMED(EDEADLK),
                                 NAMED(ENAMETOOLONG),
                                 NAMED(ENOLCK),
                                 NAMED(ENOSYS),
                                 NAMED(ENOTEMPTY),
                                 NAMED(ELOOP),
                                 NAMED(ENOMSG),
                                 NAMED(EIDRM),
                                 NAMED(ECHRNG),
                                 NAMED(EL2NSYNC),
                                 NAMED(EL3HLT),
                                 NAMED(EL3RST),
                                 NAMED(ELNRNG),
                                 NAMED(EUNATCH),
                                 NAMED(ENOCSI),
                                 NAMED(EL2HLT),
                                 NAMED(EBADE),
                                 NAMED(EBADR),
                                 NAMED(EXFULL),
                                 NAMED(ENOANO),
                                 NAMED(EBADRQC),
                                 NAMED(EBADSLT),
                                 NAMED(EBFONT),
                                 NAMED(ENOSTR),
                                 NAMED(ENODATA),
                                 NAMED(ETIME),
                                 NAMED(ENOSR),
                                 NAMED(ENONET),
                                 NAMED(ENOPKG),
                                 NAMED(EREMOTE),
                                 NAMED(ENOLINK),
                                 NAMED(EADV),
                                 NAMED(ESRMNT),
                                 NAMED(ECOMM),
                                 NAMED(EPROTO),
                                 NAMED(EMULTIHOP),
                                 NAMED(EDOTDOT),
                                 NAMED(EBADMSG),
                                 NAMED(EOVERFLOW),
                                 NAMED(ENOTUNIQ),
                                 NAMED(EBADFD),
                                 NAMED(EREMCHG),
                                 NAMED(ELIBACC),
                                 NAMED(ELIBBAD),
                                 NAMED(ELIBSCN),
                                 NAMED(ELIBMAX),
                                 NAMED(ELIBEXEC),
                                 NAMED(EILSEQ),
                                 NAMED(ERESTART),
                                 NAMED(ESTRPIPE),
                                 NAMED(EUSERS),
                                 NAMED(ENOTSOCK),
                                 NAMED(EDESTADDRREQ),
                                 NAMED(EMSGSIZE),
                                 NAMED(EPROTOTYPE),
                                 NAMED(ENOPROTOOPT),
                                 NAMED(EPROTONOSUPPORT),
                                 NAMED(ESOCKTNOSUPPORT),
                                 NAMED(EOPNOTSUPP),
                                 NAMED(EPFNOSUPPORT),
                                 NAMED(EAFNOSUPPORT),
                                 NAMED(EADDRINUSE),
                                 NAMED(EADDRNOTAVAIL),
                                 NAMED(ENETDOWN),
                                 NAMED(ENETUNREACH),
                                 NAMED(ENETRESET),
                                 NAMED(ECONNABORTED),
                                 NAMED(ECONNRESET),
                                 NAMED(ENOBUFS),
                                 NAMED(EISCONN),
                                 NAMED(ENOTCONN),
                                 NAMED(ESHUTDOWN),
                                 NAMED(ETOOMANYREFS),
                                 NAMED(ETIMEDOUT),
                                 NAMED(ECONNREFUSED),
                                 NAMED(EHOSTDOWN),
                                 NAMED(EHOSTUNREACH),
                                 NAMED(EALREADY),
                                 NAMED(EINPROGRESS),
                                 NAMED(ESTALE),
                                 NAMED(EUCLEAN),
                                 NAMED(ENOTNAM),
                                 NAMED(ENAVAIL),
                                 NAMED(EISNAM),
                                 NAMED(EREMOTEIO),
                                 NAMED(EDQUOT),
                                 NAMED(ENOMEDIUM),
                                 NAMED(EMEDIUMTYPE),
                                 NAMED(ECANCELED),
                                 NAMED(ENOKEY),
                                 NAMED(EKEYEXPIRED),
                                 NAMED(EKEYREVOKED),
                                 NAMED(EKEYREJECTED),
                                 NAMED(EOWNERDEAD),
                                 NAMED(ENOTRECOVERABLE),
                                 NAMED(ERFKILL),
                                 NAMED(EHWPOISON)};

constexpr std::array kSignalNames{
    NAMED(SIGHUP),    NAMED(SIGINT),  NAMED(SIGQUIT),  NAMED(SIGILL),  NAMED(SIGTRAP),
    NAMED(SIGABRT),   NAMED(SIGBUS),  NAMED(SIGFPE),   NAMED(SIGKILL), NAMED(SIGUSR1),
    NAMED(SIGSEGV),   NAMED(SIGUSR2), NAMED(SIGPIPE),  NAMED(SIGALRM), NAMED(SIGTERM),
    NAMED(SIGSTKFLT), NAMED(SIGCHLD), NAMED(SIGCONT),  NAMED(SIGSTOP), NAMED(SIGTSTP),
    NAMED(SIGTTIN),   NAMED(SIGTTOU), NAMED(SIGURG),   NAMED(SIGXCPU), NAMED(SIGXFSZ),
    NAMED(SIGVTALRM), NAMED(SIGPROF), NAMED(SIGWINCH), NAMED(SIGPOLL), NAMED(SIGPWR),
    NAMED(SIGSYS)};

#undef NAMED

std::string name_in(std::span<const NamedNumber> names, int number, const char* kind) {
  const auto found = std::ranges::find(names, number, &NamedNumber::number);
  return found != names.end() ? found->name : fmt::format("{} {}", kind, number);
}

}  // namespace

std::string errno_name(int code) {
  return name_in(kErrnoNames, code, "errno");
}

std::string signal_name(int signal) {
  return name_in(kSignalNames, signal, "signal");
}

}  // namespace ferrings
