#include "ferrings/certify/signature.h"

#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>

#include "ferrings/certify/sodium.h"
#include "ferrings/reports/text.h"

namespace ferrings::certify {
namespace {

using namespace std::string_view_literals;
using RawKey = std::array<unsigned char, 32>;

// RFC 8410 gives each kind of Ed25519 key one DER encoding: these bytes, and then the key's 32.
struct KeyKind {
  std::string_view label;
  std::string_view der_prefix;
  const char* how_to_make;
};
constexpr KeyKind kPrivate{"PRIVATE KEY",
                           "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"sv,
                           "openssl genpkey -algorithm ed25519 -out key.pem"};
constexpr KeyKind kPublic{"PUBLIC KEY", "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"sv,
                          "openssl pkey -in key.pem -pubout -out key.pub"};

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

reports::Parsed<std::vector<RawKey>> read_keys(std::string_view bytes, const KeyKind& kind) {
  const auto refuse = [&](std::string_view cause) {
    return std::unexpected(fmt::format("{}; make one with `{}`", cause, kind.how_to_make));
  };
  const auto text = reports::decode_text(bytes);
  if (!text) return refuse("this is not a key in PEM");
  start_sodium();
  constexpr std::string_view kBegin = "-----BEGIN ";
  constexpr std::string_view kDashes = "-----";
  std::vector<RawKey> keys;
  for (std::string_view rest = *text; rest.contains(kBegin);) {
    rest.remove_prefix(rest.find(kBegin) + kBegin.size());
    const std::string_view label = rest.substr(0, std::min(rest.find(kDashes), size_t{40}));
    if (label != kind.label || !rest.contains(kDashes)) {
      // The label is a few words, so no part of a secret gets into the message.
      const std::string_view words =
          label.substr(0, label.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ "));
      return refuse(fmt::format("expected a {}, found \"{}\"", kind.label, words));
    }
    rest.remove_prefix(label.size() + kDashes.size());
    const std::string_view base64 = rest.substr(0, rest.find(kDashes));
    std::string der(base64.size(), '\0');
    size_t size = 0;
    if (sodium_base642bin(reinterpret_cast<unsigned char*>(der.data()), der.size(), base64.data(),
                          base64.size(), " \t\r\n", &size, nullptr,
                          sodium_base64_VARIANT_ORIGINAL) != 0) {
      return refuse("the key's base64 is broken");
    }
    if (size != kind.der_prefix.size() + sizeof(RawKey) || !der.starts_with(kind.der_prefix)) {
      return refuse("this is not an Ed25519 key");
    }
    std::copy_n(bytes_of(der) + kind.der_prefix.size(), sizeof(RawKey),
                keys.emplace_back().begin());
  }
  if (keys.empty()) return refuse("this is not a key in PEM");
  return keys;
}

}  // namespace

reports::Parsed<SigningKey> SigningKey::parse(std::string_view bytes) {
  const auto seeds = read_keys(bytes, kPrivate);
  if (!seeds) return std::unexpected(seeds.error());
  if (seeds->size() > 1)
    return std::unexpected("there are several keys in it, and only one can sign");
  SigningKey key;
  PublicKey unused;
  crypto_sign_seed_keypair(unused.data(), key.secret_.data(), seeds->front().data());
  return key;
}

std::string SigningKey::sign(std::string_view message) const {
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(reinterpret_cast<unsigned char*>(signature.data()), nullptr,
                       bytes_of(message), message.size(), secret_.data());
  return signature;
}

reports::Parsed<std::vector<PublicKey>> parse_public_keys(std::string_view bytes) {
  return read_keys(bytes, kPublic);
}

std::string signature_problem(std::string_view file, std::string_view signature,
                              std::span<const PublicKey> trusted) {
  if (signature.size() != crypto_sign_BYTES) {
    return fmt::format("its signature has {} bytes, not 64; copy it as a binary file",
                       signature.size());
  }
  const auto is_signed = [&](std::string_view message) {
    return std::ranges::any_of(trusted, [&](const PublicKey& key) {
      return crypto_sign_verify_detached(bytes_of(signature), bytes_of(message), message.size(),
                                         key.data()) == 0;
    });
  };
  if (is_signed(file)) return {};
  // JSON has no raw carriage return inside a string, so dropping them changes no value.
  std::string as_written = reports::decode_text(file).value_or("");
  std::erase(as_written, '\r');
  if (is_signed(as_written) && !as_written.empty()) return {};
  return "its signature does not hold: it was edited, or signed by a key that is not trusted";
}

}  // namespace ferrings::certify
