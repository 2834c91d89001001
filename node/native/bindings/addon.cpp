#include <napi.h>

#include "ferrings/node/native/bindings/file_binding.h"
#include "ferrings/node/native/bindings/loop_binding.h"
#include "ferrings/node/native/bindings/tls_binding.h"
#include "ferrings/node/native/bindings/websocket_binding.h"
#include "ferrings/node/native/bindings/zcrx.h"
#include "ferrings/probe/capabilities_json.h"
#include "ferrings/transport/http2/library.h"

namespace ferrings::addon {
namespace {

Napi::Value capabilities(const Napi::CallbackInfo& info) {
  return Napi::String::New(info.Env(),
                           capabilities_json_text(info[0].As<Napi::String>().Utf8Value()));
}

// Loading makes no io_uring call: a seccomp filter may kill the process for one.
Napi::Object initialise(Napi::Env env, Napi::Object exports) {
  exports.Set("NativeLoop", LoopBinding::define(env));
  exports.Set("NativeFiles", FileBinding::define(env));
  exports.Set("hasNghttp2", http2::has_nghttp2());
  exports.Set("tls", define_tls(env));
  exports.Set("capabilities", Napi::Function::New<capabilities>(env));
  exports.Set("zcrxProbe", Napi::Function::New<zcrx_probe>(env));
  export_websocket(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(ferrings, initialise)

}  // namespace ferrings::addon
