#pragma once

#include <napi.h>

#include <map>

#include "ferrings/node/native/bindings/loop_binding.h"
#include "ferrings/transport/files/file_queue.h"
#include "ferrings/transport/files/file_reader.h"

namespace ferrings::addon {

class FileEvents;

// The NativeFiles class of node/src/loop/file-binding.ts: file I/O on an inline driver's loop.
class FileBinding final : public Napi::ObjectWrap<FileBinding> {
 public:
  static Napi::Function define(Napi::Env env);

  explicit FileBinding(const Napi::CallbackInfo& info);

 private:
  using Info = const Napi::CallbackInfo&;

  void read_file(Info info);
  void abort_read(Info info);
  Napi::Value attach(Info info);
  void detach(Info info);
  void start(Info info);

  template <typename Task>
  auto on_loop(Task task);

  Napi::ObjectReference loop_object_;  // Keeps the next one alive.
  LoopBinding& binding_;
  // The driver's loop owns these.
  FileEvents* events_ = nullptr;
  FileReader* reader_ = nullptr;
  FileQueue* queue_ = nullptr;
  std::map<int, FileQueue::File> files_;
};

}  // namespace ferrings::addon
