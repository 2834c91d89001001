#include "ferrings/node/native/bindings/zcrx.h"

#include "ferrings/node/native/bindings/values.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/nic/json.h"
#include "ferrings/zcrx/source.h"

namespace ferrings::addon {
namespace {

Result<Capabilities> zcrx_capabilities(const std::string& disabled_features) {
  const auto disabled = parse_feature_list(disabled_features);
  if (!disabled) return failure("FERRINGS_DISABLE", EINVAL, disabled.error().detail);
  return probe_capabilities(zcrx_features(), *disabled);
}

}  // namespace

Result<std::unique_ptr<ReceiveSource>> make_receive_source(Loop& loop, const Settings& settings) {
  if (!settings.transport.zero_copy_receive) return nullptr;
  const auto capabilities = zcrx_capabilities(settings.disabled_features);
  FERRINGS_TRY(capabilities);
  const auto clearance = zcrx_preflight(settings.zcrx, *capabilities, host_zcrx_advisories());
  FERRINGS_TRY(clearance);
  return ZcrxSource::create(loop, *clearance);
}

ZcrxInfo ZcrxInfo::of(const ReceiveSource& source) {
  const auto* zcrx = dynamic_cast<const ZcrxSource*>(&source);
  return zcrx != nullptr ? ZcrxInfo{zcrx->chunk_bytes(), zcrx->area().size(), zcrx->copied_bytes()}
                         : ZcrxInfo{};
}

void ZcrxInfo::add_to(Napi::Object& server_info) const {
  server_info.Set("zcrxRxBufferSize", chunk_bytes);
  server_info.Set("zcrxAreaBytes", to_counter(area_bytes));
  if (copied_bytes) server_info.Set("zcrxCopiedBytes", to_counter(*copied_bytes));
}

Napi::Value zcrx_probe(const Napi::CallbackInfo& info) {
  const auto options = info[0].As<Napi::Object>();
  const ZcrxRequest request{
      .interface = options.Get("interfaceName").As<Napi::String>(),
      .rx_queue = to_rx_queue(options.Get("rxQueue")),
      .rx_buffer_size = to_uint32(options.Get("rxBufferSize")),
      .active = options.Get("activeRegistration").ToBoolean(),
  };
  const Capabilities capabilities =
      unwrap(info.Env(), zcrx_capabilities(info[1].As<Napi::String>()));
  const ZcrxAdvisories advisories = host_zcrx_advisories();
  const ZcrxFacts facts = gather_zcrx_facts(request, capabilities, advisories);
  return Napi::String::New(info.Env(), zcrx_probe_json_text(facts, advisories));
}

}  // namespace ferrings::addon
