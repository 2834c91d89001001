#pragma once

// For musl.test.js only. Its compiler comes with libc++, which lacks what Alpine's libstdc++ has.

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

namespace std {

template <typename Signature>
class move_only_function : public function<Signature> {
 public:
  template <typename Callable>
  move_only_function(Callable callable)
      : function<Signature>(
            [shared = make_shared<Callable>(std::move(callable))](auto&&... arguments) {
              return (*shared)(std::forward<decltype(arguments)>(arguments)...);
            }) {}
};

template <typename T>
struct atomic_ref {
  explicit atomic_ref(T& value) : target(&value) {}
  T load(memory_order order) const { return __atomic_load_n(target, int(order)); }
  void store(T value, memory_order order) const { __atomic_store_n(target, value, int(order)); }

  T* target;
};

struct jthread : thread {
  using thread::thread;
  jthread(jthread&&) = default;
  ~jthread() {
    if (joinable()) join();
  }
};

}  // namespace std
