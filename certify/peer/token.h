#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ferrings/certify/peer/messages.h"

namespace ferrings::certify {

// The secret that both machines share. Only its hash is kept, and nothing prints that.
class Token {
 public:
  // Whoever records a handshake can test guesses at leisure, so a short token is refused.
  static constexpr size_t kBytesMin = 16;
  static constexpr size_t kBytesMax = 4096;

  // White space around it is dropped, since files and variables so often carry some.
  static Result<Token> parse(std::string_view text);
  // From the file if one is named, or else from FERRINGS_PEER_TOKEN.
  static Result<Token> load(const std::optional<std::string>& path);

 private:
  friend class Seal;
  Token() = default;

  Tag key_{};
};

Nonce random_nonce();
uint32_t random_seed();

// Tags one side's frames and checks the other's, with HMAC-SHA-256. The key depends on both nonces,
// and a tag on its direction and position, so no frame can be replayed, reflected or reordered.
class Seal {
 public:
  enum class Side : uint8_t { client, peer };

  Seal(const Token& token, const Challenge& challenge, const Answer& answer, Side side);

  Frame close(Message message);
  [[nodiscard]] bool verify(const Frame& frame);

 private:
  [[nodiscard]] Tag tag(const Message& message, Side sender, uint64_t position) const;

  Tag key_{};
  Side side_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
};

}  // namespace ferrings::certify
