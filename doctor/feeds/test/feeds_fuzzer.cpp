// A libFuzzer target for the downloads that `advisories import` reads.

#include <sys/mman.h>

#include <array>

#include "ferrings/doctor/feeds/import.h"
#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/test/fuzzing.h"

namespace ferrings {
namespace {

using fuzzing::require;

void check(std::string_view bytes) {
  const Fd file(memfd_create("download", MFD_CLOEXEC));
  require(file && write_all(file.get(), bytes), "the input is saved");
  const std::array paths{"/proc/self/fd/" + std::to_string(file.get())};
  const auto once = feeds::import_feeds(paths, {}, "2026-12-01");
  if (!once) {
    return require(!once.error().starts_with("the result"), "an import reads back", once.error());
  }
  const std::string text = advisory_file_text(once->file);
  const auto twice = feeds::import_feeds(paths, parse_advisory_file(text).value(), "2026-12-01");
  require(twice && twice->file.statements == once->file.statements,
          "importing a download again changes no statement", text);
}

}  // namespace
}  // namespace ferrings

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ferrings::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
