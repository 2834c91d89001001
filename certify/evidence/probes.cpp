#include "ferrings/certify/evidence/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <span>

#include "ferrings/certify/evidence/counters.h"

namespace ferrings::certify {

// probes.bpf.c, compiled.
std::span<const unsigned char> probes_object();

namespace {

// Newer than Debian 12's headers.
constexpr uint32_t kTcxIngress = 46;
constexpr uint32_t kAttachFirst = 1U << 3;

constexpr uint32_t kFirst = 0;

std::unexpected<Error> refusal(const char* step, int code) {
  const bool denied = code == EPERM || code == EACCES;
  return failure(step, code,
                 denied ? "it needs root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN, on a kernel "
                          "that permits such programs"
                        : "");
}

// Only the named program will be loaded, so that a kernel that refuses one still runs the other.
Result<BpfObject> open_object(std::string_view program_name) {
  // Every failure comes back as an errno, and libbpf's own text would land amid the progress.
  libbpf_set_print(nullptr);
  const auto bytes = probes_object();
  BpfObject object(bpf_object__open_mem(bytes.data(), bytes.size(), nullptr));
  if (!object) return errno_failure("opening the BPF programs");
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object.get()) {
    bpf_program__set_autoload(program, bpf_program__name(program) == program_name);
  }
  return object;
}

int map_fd(const BpfObject& object, const char* name) {
  return bpf_object__find_map_fd_by_name(object.get(), name);
}

int program_fd(const BpfObject& object, const char* name) {
  return bpf_program__fd(bpf_object__find_program_by_name(object.get(), name));
}

Result<copy_counter> counter_for_this_process() {
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) return errno_failure("/proc/self/ns/pid");
  // The helper wants the kernel's own encoding of a device number, not that of stat().
  constexpr int kMinorBits = 20;
  return copy_counter{.namespace_device = uint64_t{major(pid_namespace.st_dev)} << kMinorBits |
                                          minor(pid_namespace.st_dev),
                      .namespace_inode = pid_namespace.st_ino,
                      .process = static_cast<uint64_t>(getpid())};
}

// libbpf insists that the padding of its option structs is zero.
template <typename Options>
void clear(Options& options) {
  memset(&options, 0, sizeof options);
  options.sz = sizeof options;
}

void name_ingress(bpf_tc_hook& hook, int interface_index) {
  clear(hook);
  hook.ifindex = interface_index;
  hook.attach_point = BPF_TC_INGRESS;
}

}  // namespace

void CloseBpfObject::operator()(bpf_object* object) const {
  bpf_object__close(object);
}

Result<CopyProbe> CopyProbe::attach() {
  const auto counter = counter_for_this_process();
  FERRINGS_TRY(counter);
  auto object = open_object("ferrings_copy");
  FERRINGS_TRY(object);
  const int loaded = bpf_object__load(object->get());
  if (loaded == -ESRCH || loaded == -ENOENT) {
    return failure("loading the fexit program", 0,
                   "this kernel has no BTF, or no function io_zcrx_copy_chunk in it");
  }
  if (loaded < 0) return refusal("loading the fexit program", -loaded);
  if (bpf_map_update_elem(map_fd(*object, "ferrings_copies"), &kFirst, &*counter, BPF_ANY) != 0) {
    return errno_failure("setting up the fexit program");
  }
  CopyProbe probe;
  const int link = bpf_raw_tracepoint_open(nullptr, program_fd(*object, "ferrings_copy"));
  if (link < 0) return refusal("attaching the fexit program", -link);
  probe.link_.reset(link);
  probe.object_ = std::move(*object);
  return probe;
}

Result<CopyCount> CopyProbe::count() const {
  copy_counter counter{};
  if (bpf_map_lookup_elem(map_fd(object_, "ferrings_copies"), &kFirst, &counter) != 0) {
    return errno_failure("reading the count of copied bytes");
  }
  bpf_prog_info program{};
  uint32_t size = sizeof program;
  if (bpf_obj_get_info_by_fd(program_fd(object_, "ferrings_copy"), &program, &size) != 0) {
    return errno_failure("reading the count of skipped calls");
  }
  return CopyCount{counter.bytes, program.recursion_misses};
}

Result<std::unique_ptr<PacketProbe>> PacketProbe::attach(uint32_t interface_index,
                                                         uint32_t queue_count,
                                                         const std::vector<uint16_t>& ports,
                                                         Hook preferred) {
  auto object = open_object("ferrings_packet");
  FERRINGS_TRY(object);
  bpf_map__set_max_entries(bpf_object__find_map_by_name(object->get(), "ferrings_queues"),
                           queue_count + 1);
  bpf_map__set_max_entries(bpf_object__find_map_by_name(object->get(), "ferrings_ports"),
                           static_cast<uint32_t>(ports.size()));
  if (const int loaded = bpf_object__load(object->get()); loaded < 0) {
    return refusal("loading the packet counter", -loaded);
  }
  for (const uint16_t port : ports) {
    constexpr uint8_t kMember = 1;
    if (bpf_map_update_elem(map_fd(*object, "ferrings_ports"), &port, &kMember, BPF_ANY) != 0) {
      return errno_failure("setting up the packet counter");
    }
  }
  const int program = program_fd(*object, "ferrings_packet");
  auto probe = std::make_unique<PacketProbe>();
  probe->object_ = std::move(*object);
  probe->taken_.resize(queue_count + 1);
  probe->interface_index_ = static_cast<int>(interface_index);

  if (preferred == Hook::tcx) {
    bpf_link_create_opts options;
    clear(options);
    options.flags = kAttachFirst;
    const int link = bpf_link_create(program, probe->interface_index_,
                                     static_cast<bpf_attach_type>(kTcxIngress), &options);
    if (link >= 0) {
      probe->link_.reset(link);
      return probe;
    }
    if (link != -EINVAL) return refusal("attaching the packet counter", -link);
  }
  FERRINGS_TRY(probe->attach_filter(program));
  return probe;
}

Result<> PacketProbe::attach_filter(int program) {
  bpf_tc_hook hook;
  name_ingress(hook, interface_index_);
  const int created = bpf_tc_hook_create(&hook);
  if (created < 0 && created != -EEXIST) return refusal("adding a clsact qdisc", -created);
  made_qdisc_ = created == 0;

  bpf_tc_opts filter;
  clear(filter);
  filter.prog_fd = program;
  if (const int attached = bpf_tc_attach(&hook, &filter); attached < 0) {
    return refusal("attaching the packet counter", -attached);
  }
  filter_handle_ = filter.handle;
  filter_priority_ = filter.priority;
  return {};
}

PacketProbe::~PacketProbe() {
  bpf_tc_hook hook;
  name_ingress(hook, interface_index_);
  if (filter_handle_ != 0) {
    bpf_tc_opts filter;
    clear(filter);
    filter.handle = filter_handle_;
    filter.priority = filter_priority_;
    bpf_tc_detach(&hook, &filter);
  }
  if (made_qdisc_) {
    // Naming both directions removes the qdisc itself.
    hook.attach_point = static_cast<bpf_tc_attach_point>(BPF_TC_INGRESS | BPF_TC_EGRESS);
    bpf_tc_hook_destroy(&hook);
  }
}

Result<std::vector<reports::QueuePackets>> PacketProbe::take() {
  std::vector<reports::QueuePackets> queues;
  const int map = map_fd(object_, "ferrings_queues");
  for (uint32_t mapping = 0; mapping < taken_.size(); ++mapping) {
    queue_counter counter{};
    if (bpf_map_lookup_elem(map, &mapping, &counter) != 0) {
      return errno_failure("reading the count of packets");
    }
    const reports::QueuePackets before =
        std::exchange(taken_[mapping], {{}, counter.packets, counter.payload_bytes});
    if (counter.packets == before.packets) continue;
    queues.push_back({mapping > 0 ? std::optional(mapping - 1) : std::nullopt,
                      counter.packets - before.packets,
                      counter.payload_bytes - before.payload_bytes});
  }
  return queues;
}

}  // namespace ferrings::certify
