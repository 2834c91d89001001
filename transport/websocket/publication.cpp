#include "ferrings/transport/websocket/publication.h"

#include "ferrings/transport/websocket/deflate.h"

namespace ferrings::websocket {
namespace {

SharedBytes whole_frame(Opcode opcode, bool compressed, Bytes payload) {
  const FrameHead head(opcode, true, compressed, payload.size());
  auto frame = std::make_shared<ByteVector>();
  frame->reserve(head.bytes().size() + payload.size());
  for (const Bytes part : {head.bytes(), payload}) {
    frame->insert(frame->end(), part.begin(), part.end());
  }
  return frame;
}

}  // namespace

const SharedBytes& Publication::plain_frame() {
  if (!plain_) plain_ = whole_frame(opcode_, false, payload_);
  return plain_;
}

const SharedBytes& Publication::compressed_frame(const Compression& compression) {
  SharedBytes& frame = compressed_.at(static_cast<size_t>(compression.outgoing.bits));
  if (frame || !may_compress_ || payload_.size() < compression.threshold_bytes) return frame;
  if (Deflater deflater(compression); deflater.begin_message()) {
    frame = whole_frame(opcode_, true, deflater.add(payload_, true));
  }
  return frame;
}

}  // namespace ferrings::websocket
