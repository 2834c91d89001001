#include "ferrings/transport/tls/identity.h"

#include <vector>

namespace ferrings::tls {
namespace {

// The store keeps them, and others may add to it meanwhile.
std::vector<X509_OBJECT*> contents_of(X509_STORE* store) {
  std::vector<X509_OBJECT*> contents;
  X509_STORE_lock(store);
  const STACK_OF(X509_OBJECT)* objects = X509_STORE_get0_objects(store);
  contents.resize(static_cast<size_t>(sk_X509_OBJECT_num(objects)));
  for (int index = 0; X509_OBJECT * &each : contents) each = sk_X509_OBJECT_value(objects, index++);
  X509_STORE_unlock(store);
  return contents;
}

unsigned long flags_of(X509_STORE* store) {
  return X509_VERIFY_PARAM_get_flags(X509_STORE_get0_param(store));
}

// A context has one certificate for each type of key. Returns whether `use` took them all.
template <typename Use>
bool for_each_certificate(SSL_CTX* context, Use use) {
  X509* current = SSL_CTX_get0_certificate(context);
  bool done = true;
  for (long which = SSL_CERT_SET_FIRST; done && SSL_CTX_set_current_cert(context, which) == 1;
       which = SSL_CERT_SET_NEXT) {
    STACK_OF(X509)* chain = nullptr;
    SSL_CTX_get0_chain_certs(context, static_cast<void*>(&chain));
    done = use(SSL_CTX_get0_certificate(context), SSL_CTX_get0_privatekey(context), chain) == 1;
  }
  SSL_CTX_select_current_cert(context, current);
  return done;
}

bool present(SSL* ssl, SSL_CTX* context) {
  // Or the server's own certificate would remain for clients that prefer its type of key.
  SSL_certs_clear(ssl);
  return for_each_certificate(context, [=](X509* certificate, EVP_PKEY* key, auto* chain) {
    return SSL_use_cert_and_key(ssl, certificate, key, chain, 1);
  });
}

bool trust(SSL* ssl, SSL_CTX* context) {
  SSL_set_client_CA_list(ssl, SSL_dup_CA_list(SSL_CTX_get_client_CA_list(context)));
  return SSL_set1_verify_cert_store(ssl, SSL_CTX_get_cert_store(context)) == 1;
}

// Keeps the server's authorities, and checks against the lists of both.
bool add_revocations(SSL* ssl, X509_STORE* lists) {
  X509_STORE* own = SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl));
  X509_STORE* both = X509_STORE_new();
  bool done = both != nullptr && X509_STORE_set_flags(both, flags_of(own) | flags_of(lists)) == 1;
  for (X509_STORE* store : {own, lists}) {
    for (const X509_OBJECT* object : contents_of(store)) {
      if (X509_CRL* list = X509_OBJECT_get0_X509_CRL(object)) {
        done = done && X509_STORE_add_crl(both, list) == 1;
      } else if (store == own) {
        done = done && X509_STORE_add_cert(both, X509_OBJECT_get0_X509(object)) == 1;
      }
    }
  }
  done = done && SSL_set1_verify_cert_store(ssl, both) == 1;
  X509_STORE_free(both);
  return done;
}

}  // namespace

bool adopt_identity(SSL* ssl, SSL_CTX* context) {
  if (SSL_CTX_get0_certificate(context) != nullptr) {
    return present(ssl, context) && trust(ssl, context);
  }
  // One without authorities of its own has the public ones, and names none to clients.
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  if (sk_X509_NAME_num(SSL_CTX_get_client_CA_list(context)) > 0 || contents_of(store).empty()) {
    return trust(ssl, context);
  }
  return (flags_of(store) & X509_V_FLAG_CRL_CHECK) == 0 || add_revocations(ssl, store);
}

bool copy_identity(SSL_CTX* into, SSL_CTX* from) {
  SSL_CTX_set1_cert_store(into, SSL_CTX_get_cert_store(from));
  SSL_CTX_set_client_CA_list(into, SSL_dup_CA_list(SSL_CTX_get_client_CA_list(from)));
  return for_each_certificate(from, [=](X509* certificate, EVP_PKEY* key, auto* chain) {
    return SSL_CTX_use_cert_and_key(into, certificate, key, chain, 1);
  });
}

}  // namespace ferrings::tls
