#include "ferrings/transport/websocket/deflate.h"

#include <zlib.h>

#include <algorithm>

namespace ferrings::websocket {
namespace {

// The end of an empty stored block, which every message leaves out.
constexpr std::array kOmittedTail{std::byte{0}, std::byte{0}, std::byte{0xff}, std::byte{0xff}};
// zlib counts in 32 bits.
constexpr size_t kLongestZlibInputBytes = size_t{1} << 30;

using ZlibOutput = std::array<std::byte, size_t{16} * 1024>;

// Negative selects raw DEFLATE. zlib has no window of 8 bits, but with 9 it refers back by at most
// 250 bytes, which fits one.
int raw_window_bits(Window window) {
  return -std::max(window.bits, 9);
}

// Runs `step` once, moves what it produced to `output`, and leaves in `input` what it did not take.
template <typename Step>
int run_zlib(z_stream& stream, Bytes& input, ZlibOutput& room, Bytes& output, Step step) {
  const size_t offered = std::min(input.size(), kLongestZlibInputBytes);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(input.data()));
  stream.avail_in = static_cast<uInt>(offered);
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(room.size());
  const int status = step(&stream, Z_SYNC_FLUSH);
  input = input.subspan(offered - stream.avail_in);
  output = Bytes(room).first(room.size() - stream.avail_out);
  return status;
}

}  // namespace

void Inflater::End::operator()(z_stream* stream) const {
  inflateEnd(stream);
  delete stream;
}

bool Inflater::start() {
  stream_.reset(new z_stream{});
  return inflateInit2(stream_.get(), raw_window_bits(window_)) == Z_OK;
}

// zlib stops at a block that is marked final, but more may follow one, and refer to it.
bool Inflater::restart_with_window() {
  std::array<Bytef, size_t{1} << Window::kMostBits> window;
  uInt size = 0;
  return inflateGetDictionary(stream_.get(), window.data(), &size) == Z_OK &&
         inflateReset(stream_.get()) == Z_OK &&
         inflateSetDictionary(stream_.get(), window.data(), size) == Z_OK;
}

Inflater::Outcome Inflater::add(Bytes piece, ByteVector& message, uint64_t longest) {
  if (piece.empty()) return Outcome::fine;
  if (!stream_ && !start()) return Outcome::corrupt;
  ZlibOutput room;
  for (bool more = true; more;) {
    Bytes inflated;
    const int status = run_zlib(*stream_, piece, room, inflated, inflate);
    if (inflated.size() > longest - message.size()) return Outcome::too_long;
    message.insert(message.end(), inflated.begin(), inflated.end());
    in_block_ = status != Z_STREAM_END;
    if (in_block_ ? status != Z_OK && status != Z_BUF_ERROR : !restart_with_window()) {
      return Outcome::corrupt;
    }
    more = !piece.empty() || (in_block_ && inflated.size() == room.size());
  }
  return Outcome::fine;
}

Inflater::Outcome Inflater::end_message(ByteVector& message, uint64_t longest) {
  const Outcome outcome = in_block_ ? add(kOmittedTail, message, longest) : Outcome::fine;
  in_block_ = false;
  if (!window_.spans_messages) stream_.reset();
  return outcome;
}

void Deflater::End::operator()(z_stream* stream) const {
  deflateEnd(stream);
  delete stream;
}

bool Deflater::begin_message() {
  if (stream_) return true;
  stream_.reset(new z_stream{});
  if (deflateInit2(stream_.get(), settings_.level, Z_DEFLATED, raw_window_bits(settings_.outgoing),
                   settings_.memory_level, settings_.strategy) != Z_OK) {
    stream_.reset();
  }
  return stream_ != nullptr;
}

ByteVector Deflater::add(Bytes fragment, bool last) {
  ByteVector payload;
  ZlibOutput room;
  for (bool more = true; more;) {
    Bytes deflated;
    run_zlib(*stream_, fragment, room, deflated, deflate);
    payload.insert(payload.end(), deflated.begin(), deflated.end());
    more = !fragment.empty() || deflated.size() == room.size();
  }
  if (!last) return payload;
  // zlib does not flush twice in a row. One zero then starts the empty block (section 7.2.3.6).
  payload.resize(payload.empty() ? 1 : payload.size() - kOmittedTail.size());
  if (!settings_.outgoing.spans_messages) forget_window();
  return payload;
}

}  // namespace ferrings::websocket
