#pragma once

// The payloads of RFC 7692, section 7.2. zlib's state is large, so it exists only while it is
// needed.

#include "ferrings/transport/websocket/frame.h"
#include "ferrings/transport/websocket/settings.h"

struct z_stream_s;

namespace ferrings::websocket {

class Inflater {
 public:
  enum class Outcome : uint8_t { fine, too_long, corrupt };

  explicit Inflater(Window window) : window_(window) {}

  // Both append to `message`, which never grows past `longest`.
  [[nodiscard]] Outcome add(Bytes piece, ByteVector& message, uint64_t longest);
  [[nodiscard]] Outcome end_message(ByteVector& message, uint64_t longest);

 private:
  struct End {
    void operator()(z_stream_s* stream) const;
  };

  bool start();
  bool restart_with_window();

  std::unique_ptr<z_stream_s, End> stream_;
  Window window_;
  bool in_block_ = false;
};

class Deflater {
 public:
  explicit Deflater(const Compression& settings) : settings_(settings) {}

  // Comes before each message. False if zlib has no memory, or refuses the settings.
  [[nodiscard]] bool begin_message();
  [[nodiscard]] ByteVector add(Bytes fragment, bool last);
  // The peer's window has had bytes from elsewhere, so earlier messages can no longer be referred
  // to.
  void forget_window() { stream_.reset(); }

 private:
  struct End {
    void operator()(z_stream_s* stream) const;
  };

  std::unique_ptr<z_stream_s, End> stream_;
  Compression settings_;
};

}  // namespace ferrings::websocket
