#include "ferrings/node/native/bindings/tls_facts.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>

namespace ferrings::addon {
namespace {

using Strings = std::vector<std::string>;

// As OpenSSL's own limit when it verifies. It also ends a walk among authorities that sign each
// other.
constexpr size_t kLongestChain = 100;

template <typename Encode>
std::string der_by(Encode encode) {
  std::string der(static_cast<size_t>(std::max(0, encode(nullptr))), '\0');
  auto* into = reinterpret_cast<unsigned char*>(der.data());
  if (!der.empty()) encode(&into);
  return der;
}

std::string der_of(const X509* certificate) {
  return der_by([=](unsigned char** into) { return i2d_X509(certificate, into); });
}

// The peer's own comes first.
std::vector<X509*> presented(const SSL* ssl) {
  X509* own = SSL_get0_peer_certificate(ssl);
  if (own == nullptr) return {};
  std::vector<X509*> all{own};
  const STACK_OF(X509)* others = SSL_get_peer_cert_chain(ssl);
  for (int index = 0; index < sk_X509_num(others); ++index) {
    all.push_back(sk_X509_value(others, index));
  }
  return all;
}

bool signs(X509* issuer, X509* subject) {
  return X509_check_issued(issuer, subject) == X509_V_OK;
}

// From the peer's certificate to its root: through those it sent, and then through the server's.
Strings chain_of(const SSL* ssl) {
  std::vector<X509*> left = presented(ssl);
  Strings chain;
  X509* last = nullptr;
  for (auto next = left.begin(); next != left.end();
       next = std::ranges::find_if(left, [&](X509* each) { return signs(each, last); })) {
    last = *next;
    left.erase(next);
    chain.push_back(der_of(last));
  }
  X509_STORE_CTX* search = X509_STORE_CTX_new();
  if (last != nullptr && search != nullptr &&
      X509_STORE_CTX_init(search, SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl)), nullptr, nullptr) ==
          1) {
    X509* issuer = nullptr;
    while (chain.size() < kLongestChain && !signs(last, last) &&
           X509_STORE_CTX_get1_issuer(&issuer, search, last) == 1) {
      X509_free(issuer);  // The store has it too.
      chain.push_back(der_of(issuer));
      if (std::exchange(last, issuer) == issuer) break;
    }
  }
  X509_STORE_CTX_free(search);
  ERR_clear_error();
  return chain;
}

std::string signature_name(int signature) {
  switch (signature) {
    case EVP_PKEY_RSA:
      return "RSA";
    case EVP_PKEY_RSA_PSS:
      return "RSA-PSS";
    case EVP_PKEY_EC:
      return "ECDSA";
    case EVP_PKEY_ED25519:
      return "Ed25519";
    case EVP_PKEY_ED448:
      return "Ed448";
    default:
      const char* name = OBJ_nid2sn(signature);
      return name != nullptr ? name : "UNDEF";
  }
}

Strings shared_signatures(SSL* ssl) {
  Strings names;
  int signature = 0;
  int hash = 0;
  while (SSL_get_shared_sigalgs(ssl, static_cast<int>(names.size()), &signature, &hash, nullptr,
                                nullptr, nullptr) > 0) {
    names.push_back(signature_name(signature) + "+" + signature_name(hash));
  }
  return names;
}

Strings finished_message(const SSL* ssl, bool of_peer) {
  std::string message(EVP_MAX_MD_SIZE, '\0');
  message.resize(of_peer ? SSL_get_peer_finished(ssl, message.data(), message.size())
                         : SSL_get_finished(ssl, message.data(), message.size()));
  return message.empty() ? Strings{} : Strings{message};
}

}  // namespace

std::vector<std::string> tls_fact(const tls::Session& session, TlsFact fact) {
  SSL* ssl = session.ssl();
  Strings found;
  switch (fact) {
    case TlsFact::version:
      return {SSL_get_version(ssl)};
    case TlsFact::cipher:
      if (const SSL_CIPHER* cipher = SSL_get_current_cipher(ssl)) {
        found = {SSL_CIPHER_get_name(cipher), SSL_CIPHER_standard_name(cipher),
                 SSL_CIPHER_get_version(cipher)};
      }
      break;
    case TlsFact::signatures:
      return shared_signatures(ssl);
    case TlsFact::reused:
      if (SSL_session_reused(ssl) == 1) found.emplace_back();
      break;
    case TlsFact::session:
      if (const SSL_SESSION* state = SSL_get_session(ssl)) {
        found = {der_by([=](unsigned char** into) { return i2d_SSL_SESSION(state, into); })};
      }
      break;
    case TlsFact::finished:
    case TlsFact::peer_finished:
      return finished_message(ssl, fact == TlsFact::peer_finished);
    case TlsFact::certificate:
      if (const X509* own = SSL_get_certificate(ssl)) found = {der_of(own)};
      break;
    case TlsFact::peer_certificates:
      for (const X509* each : presented(ssl)) found.push_back(der_of(each));
      break;
    case TlsFact::peer_chain:
      return chain_of(ssl);
    case TlsFact::wire_bytes:
      return {std::to_string(session.wire_bytes_read()),
              std::to_string(session.wire_bytes_written())};
  }
  return found;
}

}  // namespace ferrings::addon
