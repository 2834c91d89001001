#include "ferrings/transport/tls/session.h"

#include <openssl/err.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "ferrings/transport/tls/identity.h"

namespace ferrings::tls {
namespace {

// The queue is the thread's, and SSL_get_error() would take another user's entry for ours.
void forget_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

std::string_view view_of(const char* text) {
  return text != nullptr ? text : "";
}

}  // namespace

Context share(SSL_CTX* context) {
  SSL_CTX_up_ref(context);
  return {context, [](SSL_CTX* shared) { SSL_CTX_free(shared); }};
}

// Reads from the bytes of the call under way, and writes to the stream, with no buffer between.
const BIO_METHOD* Session::wire_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "ferrings stream");
    BIO_meth_set_read_ex(made, [](BIO* bio, char* into, size_t room, size_t* count) {
      Session& session = *static_cast<Session*>(BIO_get_data(bio));
      *count = std::min(room, session.input_.size());
      BIO_clear_retry_flags(bio);
      if (*count == 0) {
        BIO_set_retry_read(bio);
        return 0;
      }
      std::memcpy(into, session.input_.data(), *count);
      session.input_ = session.input_.subspan(*count);
      session.wire_bytes_read_ += *count;
      return 1;
    });
    BIO_meth_set_write_ex(made, [](BIO* bio, const char* from, size_t length, size_t* count) {
      Session& session = *static_cast<Session*>(BIO_get_data(bio));
      // After our FIN, an answer to the peer's handshake messages has nowhere to go.
      if (taken_or_fail(session.wire_, session.wire_.write(std::as_bytes(std::span(from, length)))))
        session.wire_bytes_written_ += length;
      *count = length;
      return 1;
    });
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  return method;
}

std::shared_ptr<Session> Session::create(const Context& context, Policy policy, Stream& wire) {
  SSL_CTX* shared = context.get();
  SSL_CTX_set_client_hello_cb(shared, on_hello, nullptr);
  SSL_CTX_set_alpn_select_cb(shared, on_protocols, nullptr);
  // Whoever made the context may have left callbacks that expect a connection of their own.
  SSL_CTX_set_session_ticket_cb(shared, nullptr, nullptr, nullptr);
  SSL_CTX_sess_set_get_cb(shared, nullptr);
  SSL_CTX_sess_set_new_cb(shared, nullptr);
  SSL_CTX_callback_ctrl(shared, SSL_CTRL_SET_TLSEXT_SERVERNAME_CB, nullptr);
  SSL_CTX_callback_ctrl(shared, SSL_CTRL_SET_TLSEXT_STATUS_REQ_CB, nullptr);
  // Only when asked for, since OpenSSL then formats every secret.
  if (policy.logs_keys) {
    SSL_CTX_set_keylog_callback(shared, [](const SSL* ssl, const char* line) {
      if (of(ssl).policy_.logs_keys) of(ssl).key_lines_.push_back(std::string(line) + '\n');
    });
  }

  SSL* ssl = SSL_new(shared);
  BIO* bio = ssl != nullptr ? BIO_new(wire_method()) : nullptr;
  if (bio == nullptr) {
    SSL_free(ssl);
    ERR_clear_error();
    return nullptr;
  }
  auto session = std::make_shared<Session>(ssl, std::move(policy), wire);
  BIO_set_data(bio, session.get());
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl, bio, bio);
  return session;
}

Session::Session(SSL* ssl, Policy policy, Stream& wire)
    : ssl_(ssl), policy_(std::move(policy)), wire_(wire) {
  SSL_set_app_data(ssl_, this);
  SSL_set_mode(ssl_, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_AUTO_RETRY);
  SSL_set_info_callback(ssl_, on_state);
  SSL_set_cert_cb(
      ssl_,
      [](SSL* waiting, void*) {
        Session& session = of(waiting);
        if (session.server_name().empty()) session.policy_.chooses_identity = false;
        return session.policy_.chooses_identity ? -1 : 1;
      },
      nullptr);
  apply_verification();
  SSL_set_accept_state(ssl_);
}

// The handshake goes on with any certificate, and verdict() judges it afterwards. So a program that
// does not reject can still learn what was wrong.
void Session::apply_verification() {
  const int missing = policy_.rejects_unauthorized ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
  SSL_set_verify(ssl_, policy_.requests_certificate ? SSL_VERIFY_PEER | missing : SSL_VERIFY_NONE,
                 [](int, X509_STORE_CTX*) { return 1; });
}

long Session::verdict() const {
  if (!policy_.requests_certificate) return X509_V_OK;
  // OpenSSL's own result is X509_V_OK when there was nothing to check.
  if (SSL_get0_peer_certificate(ssl_) == nullptr) return X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT;
  return SSL_get_verify_result(ssl_);
}

void Session::on_state(const SSL* ssl, int state, int /*value*/) {
  Session& session = of(ssl);
  if ((state & SSL_CB_HANDSHAKE_START) != 0 && !session.expects_handshake_) {
    session.unasked_handshake_ = true;
  }
  // Sending the request for a renegotiation counts as a handshake too.
  if ((state & SSL_CB_HANDSHAKE_DONE) != 0 && SSL_renegotiate_pending(ssl) == 0) {
    session.finished_handshake_ = true;
    session.expects_handshake_ = false;
  }
}

// Each name may trust other authorities. So only the first hello's name counts, and a session,
// which keeps its verdict, resumes only under the name that it began with.
int Session::on_hello(SSL* ssl, int* /*alert*/, void*) {
  // RFC 6066: the list's length, the name's type and its length. OpenSSL checks them later.
  constexpr size_t kBeforeName = 5;
  Session& session = of(ssl);
  const unsigned char* list = nullptr;
  size_t length = 0;
  if (std::exchange(session.greeted_, true) ||
      SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &list, &length) != 1 ||
      length <= kBeforeName) {
    return SSL_CLIENT_HELLO_SUCCESS;
  }
  session.server_name_.assign(list + kBeforeName, std::find(list + kBeforeName, list + length, 0));
  const std::string scope = session.server_name_ + '\0' + session.policy_.session_id_context;
  std::array<unsigned char, SSL_MAX_SID_CTX_LENGTH> digest{};
  const bool scoped =
      EVP_Digest(scope.data(), scope.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1 &&
      SSL_set_session_id_context(ssl, digest.data(), digest.size()) == 1;
  return scoped ? SSL_CLIENT_HELLO_SUCCESS : SSL_CLIENT_HELLO_ERROR;
}

int Session::on_protocols(SSL* ssl, const unsigned char** chosen, unsigned char* length,
                          const unsigned char* offered, unsigned int offered_length, void*) {
  const std::string& ours = of(ssl).policy_.protocols;
  if (ours.empty()) return SSL_TLSEXT_ERR_NOACK;
  const int outcome =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), length,
                            reinterpret_cast<const unsigned char*>(ours.data()),
                            static_cast<unsigned>(ours.size()), offered, offered_length);
  // RFC 7301, section 3.2.
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

Session::Progress Session::progress_of(int result) const {
  if (result > 0) return Progress::made;
  switch (SSL_get_error(ssl_, result)) {
    case SSL_ERROR_WANT_READ:
      return Progress::needs_input;
    case SSL_ERROR_WANT_X509_LOOKUP:
      return Progress::needs_identity;
    case SSL_ERROR_ZERO_RETURN:
      return Progress::peer_ended;
    default:
      return Progress::failed;
  }
}

Session::Progress Session::shake_hands(Bytes& input) {
  forget_errors();
  input_ = input;
  const int result = SSL_do_handshake(ssl_);
  input = std::exchange(input_, {});
  return progress_of(result);
}

Session::Progress Session::read(Bytes& input, std::span<std::byte>& plaintext) {
  forget_errors();
  input_ = input;
  size_t count = 0;
  const int result = SSL_read_ex(ssl_, plaintext.data(), plaintext.size(), &count);
  input = std::exchange(input_, {});
  plaintext = plaintext.first(result > 0 ? count : 0);
  return progress_of(result);
}

bool Session::write(Bytes plaintext) {
  size_t count = 0;
  if (SSL_write_ex(ssl_, plaintext.data(), plaintext.size(), &count) > 0) return true;
  ERR_clear_error();
  return false;
}

void Session::send_close_notify() {
  if (SSL_shutdown(ssl_) < 0) ERR_clear_error();
}

bool Session::choose_identity(SSL_CTX* context) {
  policy_.chooses_identity = false;
  return context == nullptr || adopt_identity(ssl_, context);
}

bool Session::renegotiate(bool requests_certificate, bool rejects_unauthorized) {
  forget_errors();
  if (SSL_renegotiate(ssl_) != 1) return false;
  policy_.requests_certificate = requests_certificate;
  policy_.rejects_unauthorized = rejects_unauthorized;
  apply_verification();
  // A resumed session would bring no certificate.
  if (requests_certificate) SSL_set_options(ssl_, SSL_OP_NO_SESSION_RESUMPTION_ON_RENEGOTIATION);
  expects_handshake_ = true;
  Bytes nothing;
  return shake_hands(nothing) != Progress::failed;
}

std::string_view Session::protocol() const {
  const unsigned char* name = nullptr;
  unsigned int length = 0;
  SSL_get0_alpn_selected(ssl_, &name, &length);
  return {reinterpret_cast<const char*>(name), length};
}

Failure Session::take_failure() {
  const unsigned long first = ERR_peek_error();
  Failure failure{.library = std::string(view_of(ERR_lib_error_string(first))),
                  .reason = std::string(view_of(ERR_reason_error_string(first)))};
  ERR_print_errors_cb(
      [](const char* line, size_t length, void* message) {
        static_cast<std::string*>(message)->assign(line, length);
        return 1;
      },
      &failure.message);
  return failure;
}

}  // namespace ferrings::tls
