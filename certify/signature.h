#pragma once

// Ed25519 signatures in the forms that OpenSSL uses: keys in PEM, and 64 raw bytes beside the file.

#include <array>
#include <span>
#include <string>
#include <vector>

#include "ferrings/reports/json.h"

namespace ferrings::certify {

inline constexpr const char* kSignatureEnding = ".sig";

using PublicKey = std::array<unsigned char, 32>;

class SigningKey {
 public:
  // As `openssl genpkey -algorithm ed25519` writes it.
  static reports::Parsed<SigningKey> parse(std::string_view bytes);

  [[nodiscard]] std::string sign(std::string_view message) const;

 private:
  std::array<unsigned char, 64> secret_{};
};

// One or more, as `openssl pkey -pubout` writes them.
reports::Parsed<std::vector<PublicKey>> parse_public_keys(std::string_view bytes);

// Why the signature does not vouch for the file; empty if it does. A file that has only been given
// another encoding or other line ends since is still the same file.
std::string signature_problem(std::string_view file, std::string_view signature,
                              std::span<const PublicKey> trusted);

}  // namespace ferrings::certify
