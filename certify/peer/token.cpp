#include "ferrings/certify/peer/token.h"

#include <endian.h>
#include <fmt/core.h>
#include <sodium.h>
#include <unistd.h>

#include <cstdlib>

#include "ferrings/certify/sodium.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/text.h"

namespace ferrings::certify {
namespace {

constexpr const char* kStep = "token";
constexpr const char* kHowToMake = "make one with `openssl rand -hex 32`";

Tag hmac(const Tag& key, std::initializer_list<std::span<const std::byte>> parts) {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, key.data(), key.size());
  for (const auto part : parts) {
    crypto_auth_hmacsha256_update(&state, reinterpret_cast<const unsigned char*>(part.data()),
                                  part.size());
  }
  Tag tag;
  crypto_auth_hmacsha256_final(&state, tag.data());
  return tag;
}

}  // namespace

Result<Token> Token::parse(std::string_view text) {
  text = reports::trimmed(text);
  if (text.size() < kBytesMin || text.size() > kBytesMax) {
    return failure(
        kStep, 0, fmt::format("it must have {} to {} bytes; {}", kBytesMin, kBytesMax, kHowToMake));
  }
  start_sodium();
  Token token;
  crypto_hash_sha256(token.key_.data(), reinterpret_cast<const unsigned char*>(text.data()),
                     text.size());
  return token;
}

Result<Token> Token::load(const std::optional<std::string>& path) {
  if (!path) {
    const char* variable = std::getenv("FERRINGS_PEER_TOKEN");
    if (variable != nullptr && *variable != '\0') return parse(variable);
    return failure(kStep, 0,
                   fmt::format("give both machines the same secret, in FERRINGS_PEER_TOKEN or with "
                               "--token-file; {}",
                               kHowToMake));
  }
  // The path stays out of these messages: it may be the token itself, given by mistake.
  constexpr size_t kFileBytesMax = 4 * kBytesMax;
  const auto bytes =
      *path == "-" ? read_all(STDIN_FILENO, kFileBytesMax) : read_file(*path, kFileBytesMax);
  if (!bytes) return failure("reading --token-file", bytes.error().code);
  const auto text = reports::decode_text(*bytes);
  if (!text) return failure(kStep, 0, fmt::format("--token-file is not text; {}", kHowToMake));
  return parse(*text);
}

Nonce random_nonce() {
  start_sodium();
  Nonce nonce;
  randombytes_buf(nonce.data(), nonce.size());
  return nonce;
}

uint32_t random_seed() {
  start_sodium();
  return randombytes_random();
}

Seal::Seal(const Token& token, const Challenge& challenge, const Answer& answer, Side side)
    : key_(hmac(token.key_, {encode(challenge), encode(answer)})), side_(side) {}

Tag Seal::tag(const Message& message, Side sender, uint64_t position) const {
  const uint64_t place = htobe64(position << 1 | std::to_underlying(sender));
  return hmac(key_, {std::as_bytes(std::span(&place, 1)), encode(message)});
}

Frame Seal::close(Message message) {
  const Tag proof = tag(message, side_, sent_++);
  return {std::move(message), proof};
}

bool Seal::verify(const Frame& frame) {
  const Side sender = side_ == Side::client ? Side::peer : Side::client;
  const Tag expected = tag(frame.message, sender, received_++);
  return crypto_verify_32(expected.data(), frame.tag.data()) == 0;
}

}  // namespace ferrings::certify
