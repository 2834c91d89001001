#pragma once

#include <memory>
#include <optional>

#include "ferrings/transport/stream/stream.h"

namespace ferrings {

// Received bytes that stay where the NIC put them, unchanged, until the last copy of this is gone.
// Any thread may read and destroy it, also after its server has stopped. The queue stays bound
// until then.
class Lease {
 public:
  Lease(Bytes bytes, std::shared_ptr<const void> hold) : bytes_(bytes), hold_(std::move(hold)) {}

  [[nodiscard]] Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
  std::shared_ptr<const void> hold_;
};

// For Handler::on_data, with its arguments or a part of its bytes. Absent if the server's
// `lease_bytes` are all out, or if the bytes are not in the area, as after a pause: use or copy
// them before you return.
std::optional<Lease> lease(Stream& stream, Bytes bytes);

}  // namespace ferrings
