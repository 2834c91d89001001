#pragma once

#include <openssl/ssl.h>

namespace ferrings::tls {

// Has a handshake present the certificate of `context`, and trust what that trusts. A context
// without a certificate changes only what it has of its own: authorities, or revocation lists.
[[nodiscard]] bool adopt_identity(SSL* ssl, SSL_CTX* context);
// Gives one context the certificates, keys and trust of another.
[[nodiscard]] bool copy_identity(SSL_CTX* into, SSL_CTX* from);

}  // namespace ferrings::tls
