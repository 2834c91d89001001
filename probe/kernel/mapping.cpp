#include "ferrings/probe/kernel/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

namespace ferrings {

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

size_t round_up_to_pages(size_t bytes) {
  return (bytes + page_size() - 1) / page_size() * page_size();
}

Result<Mapping> Mapping::anonymous(size_t bytes, int extra_flags) {
  const size_t size = round_up_to_pages(bytes);
  void* address =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | extra_flags, -1, 0);
  if (address == MAP_FAILED) return errno_failure("mmap");
  // A child that Node spawns has no use for ring memory, and copying it slows the fork.
  madvise(address, size, MADV_DONTFORK);
  return Mapping({static_cast<std::byte*>(address), size});
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace ferrings
