#include "ferrings/certify/run.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/certify/fingerprint.h"
#include "ferrings/certify/measure.h"
#include "ferrings/certify/preflight.h"
#include "ferrings/certify/stages.h"
#include "ferrings/certify/temporary_setup.h"
#include "ferrings/certify/traffic/dialer.h"
#include "ferrings/certify/verdict.h"
#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/nic/locality.h"
#include "ferrings/probe/nic/topology.h"
#include "ferrings/reports/text.h"
#include "ferrings/transport/stream/sockets.h"
#include "ferrings/zcrx/setup_plan.h"

namespace ferrings::certify {
namespace {

using reports::Path;
using reports::Stage;
using reports::StepStatus;
using Clock = std::chrono::steady_clock;

std::string summary(const reports::Traffic& traffic) {
  constexpr uint64_t kSmallRequestBytes = 4096;
  std::string text = reports::bytes_text(traffic.bytes()) + " verified, ";
  if (traffic.bytes() / traffic.requests > kSmallRequestBytes) {
    text += throughput_text(traffic);
  } else {
    text += fmt::format("{} requests, p50 {}", traffic.requests,
                        reports::duration_text(traffic.latency.p50_ns));
  }
  if (traffic.zcrx && traffic.zcrx->copied_bytes) {
    text += fmt::format(", {} copied", reports::bytes_text(*traffic.zcrx->copied_bytes));
  }
  return text;
}

std::vector<std::string> default_path_advisories(const Result<AdvisoryFile>& advisories) {
  const KernelBase kernel = identify_kernel(read_kernel_names());
  if (!advisories) return {"any advisory (" + advisories.error().message() + ")"};
  std::vector<std::string> ids;
  for (const Assessment& one : assess_advisories(*advisories, kernel)) {
    if (!one.advisory->zcrx && one.exposure != Exposure::not_affected) {
      ids.push_back(one.advisory->id);
    }
  }
  return ids;
}

class Run {
 public:
  Run(const Request& request, const Capabilities& capabilities, const RunObserver& observer)
      : request_(request),
        capabilities_(capabilities),
        observer_(observer),
        certificate_(unfinished_certificate(request)) {}

  reports::Certificate carry_out() && {
    bool completed = false;
    try {
      completed = prepare() && test();
    } catch (const std::exception& error) {
      // Out of memory or threads, say. The NIC must be put back all the same.
      if (current_ != nullptr) finish_stage(*current_, failure(error.what(), 0));
    }
    evidence_.finished = completed || !observer_.interrupted();
    receiver_.reset();
    copy_probe_.reset();
    packet_probe_.reset();
    peer_.reset();
    if (!sources_.empty()) record(stage::kRelease, std::bind_front(&Run::release, this));
    if (setup_) record(stage::kRevert, std::bind_front(&Run::revert, this));
    certificate_.judgement = judge(evidence_);
    return std::move(certificate_);
  }

 private:
  using Step = Result<> (Run::*)(Stage&);
  using Action = std::function<Result<>(Stage&)>;

  bool prepare() {
    return step(stage::kPreflight, &Run::preflight) && step(stage::kRoute, &Run::route) &&
           step(stage::kPeer, &Run::meet_peer) &&
           (!request_.setup || step(stage::kSetup, &Run::set_up)) &&
           step(stage::kPacketProbe, &Run::attach_packet_probe);
  }

  bool test() {
    if (request_.profile == Path::standard) {
      return workloads(Path::standard) && workload(Path::standard, Workload::send);
    }
    // The default path comes second, for comparison, over the same port and so the same queue.
    return step(stage::kCopyProbe, &Run::attach_copy_probe) && step(stage::kBind, &Run::bind) &&
           step(stage::kControl, &Run::control) &&
           step(stage::kLinearControl, &Run::linear_control) && workloads(Path::zcrx) &&
           step(stage::kRelease, &Run::release) && workloads(Path::standard);
  }

  bool step(std::string_view name, Step action) {
    return !observer_.interrupted() && record(name, std::bind_front(action, this));
  }

  bool workloads(Path path) {
    return std::ranges::all_of(kReceiveWorkloads,
                               [&](Workload one) { return workload(path, one); });
  }

  bool workload(Path path, Workload one) {
    return !observer_.interrupted() && record(stage_name(path, one), [&](Stage& done) -> Result<> {
      if (!receiver_ || one == Workload::send) FERRINGS_TRY(listen_by_default_path(one));
      return transfer(done, job_for(one, request_.mebibytes, lane_count()), remote_origin(*peer_));
    });
  }

  bool record(std::string_view name, const Action& action) {
    Stage& done = *std::ranges::find(evidence_.stages, name, &Stage::name);
    done = {done.name, StepStatus::passed};
    current_ = &done;
    started_ = Clock::now();
    observer_.on_progress(name, 0);
    return finish_stage(done, action(done));
  }

  bool finish_stage(Stage& done, const Result<>& result) {
    current_ = nullptr;
    done.elapsed_ns = static_cast<uint64_t>((Clock::now() - started_).count());
    if (!result) {
      done.status = StepStatus::failed;
      done.detail = result.error().message();
    }
    observer_.on_stage(done);
    return result.has_value();
  }

  [[nodiscard]] Result<> watch() const {
    if (observer_.interrupted()) return failure("interrupted", 0);
    return {};
  }

  [[nodiscard]] uint32_t lane_count() const {
    return static_cast<uint32_t>(evidence_.lanes.size());
  }

  [[nodiscard]] ZcrxFacts gather() const {
    return gather_zcrx_facts(
        {.interface = request_.interface, .rx_buffer_size = request_.rx_buffer_size}, capabilities_,
        advisories_);
  }

  Result<> preflight(Stage& done) {
    const PreflightFacts facts{capabilities_, gather(), advisories_,
                               default_path_advisories(advisory_file_)};
    evidence_.checks = judge_preflight(request_, facts);
    const auto count = [&](StepStatus status) {
      return std::ranges::count(evidence_.checks, status, &reports::PreflightCheck::status);
    };
    if (count(StepStatus::failed) > 0) {
      return failure(
          fmt::format("{} of {} checks failed", count(StepStatus::failed), evidence_.checks.size()),
          0);
    }
    for (const auto& check : evidence_.checks) {
      if (check.status == StepStatus::warning) observer_.on_notice(check.detail);
    }
    done.detail = fmt::format("checks passed: {}, warnings: {}", count(StepStatus::passed),
                              count(StepStatus::warning));
    link_ = *facts.zcrx.nic.link;
    queue_count_ = facts.zcrx.nic.rx_queue_count();
    auto nic = Nic::open(link_.name);
    FERRINGS_TRY(nic);
    nic_.emplace(std::move(*nic));
    const auto folder = nic_->sysfs_folder();
    const Locality locality = folder ? read_locality(*folder) : Locality{};
    evidence_.numa_node = locality.numa_node;
    evidence_.iommu = locality.iommu;
    return {};
  }

  Result<> route(Stage& done) {
    const auto address = SocketAddress::resolve(request_.peer.host, request_.peer.port);
    FERRINGS_TRY(address);
    peer_address_ = *address;
    const auto path = trace_route(peer_address_, link_);
    FERRINGS_TRY(path);
    done.detail = path->description;
    if (path->risk.empty()) return {};
    done.status = StepStatus::warning;
    done.detail += "; " + path->risk;
    return {};
  }

  Result<> meet_peer(Stage& done) {
    const auto on_queued = [this](uint32_t ahead) {
      observer_.on_notice(fmt::format("the peer is busy; sessions before this one: {}", ahead));
    };
    auto peer =
        PeerClient::connect(peer_address_, *request_.token, request_.timeout,
                            [this] { return watch(); }, {}, {request_.turn_patience, on_queued});
    FERRINGS_TRY(peer);
    peer_.emplace(std::move(*peer));
    host_ = peer_->local_address().host();
    // Before the set-up, whose rule would take the traffic of whoever has the port.
    std::vector<std::string> addresses;
    for (const uint16_t port : evidence_.ports()) {
      const auto address = SocketAddress::resolve(host_, port);
      FERRINGS_TRY(address);
      addresses.push_back(address->to_string());
      if (const auto trial = open_listening_socket(*address, {}); !trial) {
        return failure("listening on " + addresses.back(), trial.error().code,
                       "choose another --port");
      }
    }
    done.detail = fmt::format("{} proved the token, and will dial {}", peer_address_.to_string(),
                              reports::joined(addresses, ", "));
    return {};
  }

  Result<> set_up(Stage& done) {
    setup_.emplace(link_.name, std::max(request_.timeout, kCarrierTimeout));
    const auto changes =
        setup_->apply(evidence_.lanes, observer_.on_notice, [this] { return watch(); });
    FERRINGS_TRY(changes);
    done.detail = *changes;
    certificate_.fingerprint = read_fingerprint(request_.interface, evidence_.rx_queues());
    return {};
  }

  Result<> revert(Stage& done) {
    const auto changes = setup_->revert();
    FERRINGS_TRY(changes);
    done.detail = *changes;
    certificate_.reverted_fingerprint = read_fingerprint(request_.interface, evidence_.rx_queues());
    return {};
  }

  // A probe that is refused weakens the evidence, and the run goes on.
  static Result<> go_without(Stage& done, const Error& error) {
    done.status = StepStatus::warning;
    done.detail = error.message();
    return {};
  }

  Result<> attach_packet_probe(Stage& done) {
    auto probe = PacketProbe::attach(link_.index, queue_count_, evidence_.ports());
    if (!probe) return go_without(done, probe.error());
    packet_probe_ = std::move(*probe);
    done.detail = fmt::format("{} ingress of {}, TCP {}",
                              packet_probe_->hook() == PacketProbe::Hook::tcx ? "tcx" : "clsact",
                              link_.name, ports_text(evidence_));
    return {};
  }

  Result<> attach_copy_probe(Stage& done) {
    auto probe = CopyProbe::attach();
    if (!probe) return go_without(done, probe.error());
    copy_probe_ = std::make_unique<CopyProbe>(std::move(*probe));
    done.detail = "fexit on io_zcrx_copy_chunk, for this process";
    return {};
  }

  Result<> listen(TransportOptions options, const Receiver::SourceFactory& make_source) {
    options.backend = BackendChoice::io_uring;  // That is what a certificate is about.
    receiver_.reset();
    const auto plan = make_plan(capabilities_, options, DriverKind::threaded);
    FERRINGS_TRY(plan);
    auto receiver = Receiver::start(*plan, host_, evidence_.ports(), make_source);
    FERRINGS_TRY(receiver);
    receiver_ = std::move(*receiver);
    return {};
  }

  Result<> listen_by_default_path(Workload one) {
    // 8 MiB either way. Bundles make small buffers cheap, and show only when buffers are small.
    const bool bundles = capabilities_.has(Feature::recv_bundle);
    return listen(
        {.queue_depth = 256,
         .buffer_count = bundles ? 2048U : 512U,
         .buffer_size = bundles ? 4096U : 16384U,
         .recv_bundle = bundles,
         .zero_copy_send = one == Workload::send ? ZeroCopySend::always : ZeroCopySend::off},
        {});
  }

  Result<> bind(Stage& done) {
    const auto make_source = [&](Loop& loop,
                                 size_t lane) -> Result<std::unique_ptr<ReceiveSource>> {
      const auto clearance =
          zcrx_preflight({link_.name, evidence_.lanes[lane].rx_queue, request_.rx_buffer_size},
                         capabilities_, advisories_);
      FERRINGS_TRY(clearance);
      auto source = ZcrxSource::create(loop, *clearance);
      FERRINGS_TRY(source);
      sources_.push_back(source->get());
      return std::move(*source);
    };
    FERRINGS_TRY(listen({.queue_depth = 256, .zero_copy_receive = true}, make_source));
    // Set-up and binding restart the link on some drivers, which can make a bond fail over.
    FERRINGS_TRY(trace_route(peer_address_, link_));

    const auto queues = nic_->queues().value_or(std::vector<RxQueueFacts>{});
    for (size_t index = 0; index < sources_.size(); ++index) {
      const ZcrxSource& source = *sources_[index];
      reports::Lane& lane = evidence_.lanes[index];
      lane.area_bytes = source.area().size();
      lane.chunk_bytes = source.chunk_bytes();
      if (source.rx_queue() < queues.size()) lane.napi_id = queues[source.rx_queue()].napi_id;
      if (lane.napi_id) lane.irq = nic_->interrupt_of(*lane.napi_id);
      if (lane.irq) lane.irq_affinity = read_irq_affinity(*lane.irq);
      done.detail +=
          fmt::format("{}queue {} fills an area of {}, in chunks of {}", index == 0 ? "" : "; ",
                      source.rx_queue(), reports::bytes_text(*lane.area_bytes),
                      reports::bytes_text(*lane.chunk_bytes));
    }
    return {};
  }

  Result<> release(Stage& done) {
    receiver_.reset();
    copy_probe_.reset();
    sources_.clear();
    for (const uint32_t queue : evidence_.rx_queues()) FERRINGS_TRY(nic_->wait_for_release(queue));
    done.detail =
        fmt::format("the kernel has {} again", reports::numbered("queue", evidence_.rx_queues()));
    return {};
  }

  Result<> control(Stage& done) {
    const auto plan = make_plan(capabilities_, Dialer::transport_options(), DriverKind::threaded);
    FERRINGS_TRY(plan);
    return transfer(done, control_job(lane_count()),
                    loopback_origin(*plan, peer_->local_address()));
  }

  Result<> linear_control(Stage& done) {
    Measurement measured = measure_linear_copy(
        host_, *receiver_, {*nic_, sources_, copy_probe_.get()}, request_.timeout);
    if (!measured.result) return go_without(done, measured.result.error());
    done.detail = summary(done.traffic.emplace(std::move(measured.traffic)));
    return {};
  }

  Result<> transfer(Stage& done, Job job, const Origin& origin) {
    job.ports = evidence_.ports();
    // No stage can pass on bytes that an earlier one left in a buffer.
    job.seed = uint64_t{evidence_.seed} << 32 | jobs_++;
    job.stall_ms = static_cast<uint32_t>(request_.timeout.count());
    Instruments instruments{packet_probe_.get()};
    if (!sources_.empty()) instruments.queues.emplace(*nic_, sources_, copy_probe_.get());
    Measurement measured = measure(job, *receiver_, origin, instruments, [&](double part) {
      observer_.on_progress(done.name, part);
      return watch();
    });
    const reports::Traffic& traffic = done.traffic.emplace(std::move(measured.traffic));
    FERRINGS_TRY(measured.result);
    done.detail = summary(traffic);
    const bool copied =
        traffic.zcrx && (traffic.zcrx->copied_bytes > 0U || traffic.zcrx->kernel_copied_bytes > 0U);
    if (copied && done.name != stage::kControl) done.status = StepStatus::warning;
    return {};
  }

  const Request& request_;
  const Capabilities& capabilities_;
  const RunObserver& observer_;
  const Result<AdvisoryFile> advisory_file_ = host_advisories();
  const ZcrxAdvisories advisories_ = host_zcrx_advisories(advisory_file_);
  reports::Certificate certificate_;
  reports::Evidence& evidence_ = certificate_.evidence;
  Stage* current_ = nullptr;
  Clock::time_point started_;
  uint32_t jobs_ = 0;

  LinkFacts link_;
  uint32_t queue_count_ = 0;
  SocketAddress peer_address_;
  std::string host_;  // This host's address, which the peer dials.
  std::optional<PeerClient> peer_;
  std::optional<TemporarySetup> setup_;
  std::optional<Nic> nic_;
  std::unique_ptr<PacketProbe> packet_probe_;
  std::unique_ptr<CopyProbe> copy_probe_;
  std::unique_ptr<Receiver> receiver_;
  std::vector<const ZcrxSource*> sources_;  // The receiver's, from the binding until the release.
};

}  // namespace

reports::Certificate unfinished_certificate(const Request& request) {
  const NicFacts nic = read_nic_facts(request.interface);
  reports::Evidence evidence{.profile = request.profile,
                             .interface = request.interface,
                             .lanes = place(request, nic),
                             .peer = request.peer.to_string(),
                             .seed = request.seed,
                             .physical = nic.link && nic.link->physical,
                             .allow_virtual = request.allow_virtual};
  for (const Feature feature : kDefaultFeatures) {
    if (!request.disabled.contains(feature)) continue;
    evidence.excluded_features.emplace_back(feature_name(feature));
  }
  for (std::string& name : stage_names(request.profile, request.setup)) {
    evidence.stages.push_back({std::move(name), StepStatus::skipped, "not reached"});
  }
  return {.judgement = judge(evidence),
          .fingerprint = read_fingerprint(request.interface, evidence.rx_queues()),
          .evidence = std::move(evidence)};
}

reports::Certificate run_certification(const Request& request, const Capabilities& capabilities,
                                       const RunObserver& observer) {
  return Run(request, capabilities, observer).carry_out();
}

}  // namespace ferrings::certify
