#include "ferrings/node/native/bindings/http_settings.h"

#include "ferrings/node/native/bindings/values.h"
#include "ferrings/node/native/handlers/http_handler.h"

namespace ferrings::addon {
namespace {

std::string bytes_in(const Napi::Value& value) {
  const auto buffer = value.As<Napi::Buffer<char>>();
  return {buffer.Data(), buffer.Length()};
}

}  // namespace

HttpSettings::HttpSettings(const Napi::Object& object)
    : accepts_unasked_(object.Get("acceptsUnasked").ToBoolean()) {
  const auto number = [&](const char* name) {
    return object.Get(name).As<Napi::Number>().Int64Value();
  };
  const auto duration = [&](const char* name) { return std::chrono::milliseconds(number(name)); };
  engine_ = {.limits = {.head_bytes = to_uint32(object.Get("maxHeaderSize")),
                        .field_count = to_uint32(object.Get("maxHeadersCount")),
                        .body_bytes = static_cast<uint64_t>(number("maxBodySize")),
                        .require_host = object.Get("requireHostHeader").ToBoolean(),
                        .lenient = object.Get("lenient").ToBoolean()},
             .most_pipelined = to_uint32(object.Get("maxPipelinedRequests")),
             .most_streams = to_uint32(object.Get("maxConcurrentStreams")),
             .most_requests = to_uint32(object.Get("maxRequestsPerSocket")),
             .headers_timeout = duration("headersTimeout"),
             .request_timeout = duration("requestTimeout"),
             .keep_alive_timeout = duration("keepAliveTimeout"),
             .keep_alive_grace = duration("keepAliveTimeoutBuffer"),
             .starts_held = !accepts_unasked_};

  const auto routes = object.Get("routes").As<Napi::Array>();
  for (uint32_t index = 0; index < routes.Length(); ++index) {
    const auto route = routes.Get(index).As<Napi::Object>();
    routes_.push_back({static_cast<http::Method>(to_uint32(route.Get("methodIndex"))),
                       route.Get("path").As<Napi::String>(),
                       {bytes_in(route.Get("lines")), bytes_in(route.Get("body")),
                        to_uint32(route.Get("handler"))}});
  }
}

Result<> HttpSettings::apply_to(Server& endpoint) const {
  auto* handler = dynamic_cast<HttpHandler*>(&endpoint.group().handler());
  if (handler == nullptr) return failure("endpoint", EINVAL, "it does not serve HTTP");
  handler->accept_without_asking(accepts_unasked_);
  handler->engine().configure(engine_);
  for (const NamedRoute& named : routes_) {
    handler->engine().router().set(named.method, named.path, named.route);
  }
  return {};
}

}  // namespace ferrings::addon
