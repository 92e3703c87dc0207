#include "io/net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "io/net/tls_session.hpp"

namespace penstock::net {
namespace {

void require_tls(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::runtime_error{what + ": " + take_tls_error()};
}

std::shared_ptr<SSL_CTX> make_context(const SSL_METHOD* method) {
  std::shared_ptr<SSL_CTX> context{SSL_CTX_new(method), SSL_CTX_free};
  require_tls(context != nullptr, "cannot start TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  // An encrypted key fails to load, where OpenSSL would ask the terminal for its pass phrase.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  return context;
}

void load_identity(SSL_CTX* context, const std::string& certificate_file, const std::string& key_file) {
  require_tls(SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()) == 1,
              "cannot read a PEM certificate from " + certificate_file);
  require_tls(SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) == 1,
              "cannot use " + key_file + " as the unencrypted PEM key of " + certificate_file);
  require_tls(SSL_CTX_check_private_key(context) == 1, key_file + " is not the key of " + certificate_file);
}

using HostNames = std::vector<std::string>;

/// Where a context keeps its `HostNames`. A handshake may outlive its `TlsClient`, but not its context.
int host_names_index() {
  static const int index = SSL_CTX_get_ex_new_index(
      0, nullptr, nullptr, nullptr,
      [](void*, void* names, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<HostNames*>(names); });
  return index;
}

const HostNames* attach_names(SSL_CTX* context, const HostNames& names) {
  auto owned = std::make_unique<HostNames>(names);
  require_tls(SSL_CTX_set_ex_data(context, host_names_index(), owned.get()) == 1, "cannot start TLS");
  return owned.release();
}

/// Forgives one fault: that the certificate lacks the server's address, if it has one of the context's names.
int accept_name_for_address(int is_valid, X509_STORE_CTX* chain) {
  if (is_valid == 1 || X509_STORE_CTX_get_error(chain) != X509_V_ERR_IP_ADDRESS_MISMATCH) return is_valid;
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
  const auto* names = static_cast<HostNames*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), host_names_index()));
  const bool has_name = std::ranges::any_of(*names, [chain](const std::string& name) {
    return X509_check_host(X509_STORE_CTX_get0_cert(chain), name.data(), name.size(),
                           X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr) == 1;
  });
  if (has_name) X509_STORE_CTX_set_error(chain, X509_V_OK);
  return has_name ? 1 : 0;
}

int choose_http_version(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                        const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  constexpr std::string_view ours = "\x02h2\x08http/1.1";
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                            reinterpret_cast<const unsigned char*>(ours.data()), ours.size(),
                                            offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/// Whether two certificates have the same subject and the same list of other names.
bool has_same_names(const X509* a, const X509* b) {
  const auto names_of = [](const X509* certificate) -> std::string_view {
    X509_EXTENSION* names =
        X509_get_ext(certificate, X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1));
    if (names == nullptr) return {};
    const ASN1_OCTET_STRING* bytes = X509_EXTENSION_get_data(names);
    return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(bytes)),
            static_cast<std::size_t>(ASN1_STRING_length(bytes))};
  };
  return X509_subject_name_cmp(a, b) == 0 && names_of(a) == names_of(b);
}

/// A server's certificates. The first context owns the list, since a handshake may outlive its `TlsServer`.
struct CertificateChoice {
  SSL_CTX* first = nullptr;
  std::vector<TlsServer> others;

  std::vector<SSL_CTX*> contexts_where(auto suits) const {
    std::vector<SSL_CTX*> found;
    if (suits(SSL_CTX_get0_certificate(first))) found.push_back(first);
    for (const TlsServer& other : others) {
      if (suits(SSL_CTX_get0_certificate(other.context()))) found.push_back(other.context());
    }
    return found;
  }

  /// At least one. `name` is null if the client gave none.
  std::vector<SSL_CTX*> contexts_for(const char* name) const {
    for (const unsigned flags : {X509_CHECK_FLAG_NO_WILDCARDS, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS}) {
      auto found = contexts_where([&](X509* certificate) {
        return name != nullptr && X509_check_host(certificate, name, 0, flags, nullptr) == 1;
      });
      if (!found.empty()) return found;
    }
    return contexts_where([this](const X509* certificate) {
      return has_same_names(certificate, SSL_CTX_get0_certificate(first));
    });
  }
};

int certificate_choice_index() {
  static const int index = SSL_CTX_get_ex_new_index(
      0, nullptr, nullptr, nullptr, [](void*, void* choice, CRYPTO_EX_DATA*, int, long, void*) {
        delete static_cast<CertificateChoice*>(choice);
      });
  return index;
}

int choose_certificate(SSL* ssl, int* /*alert*/, void* choice) {
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  const auto contexts = static_cast<const CertificateChoice*>(choice)->contexts_for(name);
  SSL_set_SSL_CTX(ssl, contexts.front());
  // A session has a place for each type of key, and OpenSSL picks the one that suits the client. A second
  // certificate of one type fails here.
  for (SSL_CTX* other : std::span{contexts}.subspan(1)) {
    STACK_OF(X509)* chain = nullptr;
    SSL_CTX_get0_chain_certs(other, static_cast<void*>(&chain));
    if (SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(other), SSL_CTX_get0_privatekey(other), chain,
                             0) != 1)
      ERR_clear_error();
  }
  return SSL_TLSEXT_ERR_OK;
}

}  // namespace

TlsClient::TlsClient(const TlsClientOptions& options)
    : context_{make_context(TLS_client_method())},
      names_for_addresses_{attach_names(context(), options.names_for_addresses)} {
  SSL_CTX_set_verify(context(), SSL_VERIFY_PEER, accept_name_for_address);
  if (options.ca_file.empty()) {
    require_tls(SSL_CTX_set_default_verify_paths(context()) == 1, "cannot read the system's authorities");
  } else {
    require_tls(SSL_CTX_load_verify_file(context(), options.ca_file.c_str()) == 1,
                "cannot read PEM certificates from " + options.ca_file);
  }
  if (!options.certificate_file.empty()) load_identity(context(), options.certificate_file, options.key_file);
}

std::shared_ptr<const TlsClient> TlsClient::system() {
  static const auto shared = std::make_shared<const TlsClient>(TlsClientOptions{});
  return shared;
}

std::shared_ptr<const TlsClient> TlsClient::trusting(const std::string& ca_file) {
  return ca_file.empty() ? nullptr : std::make_shared<const TlsClient>(TlsClientOptions{.ca_file = ca_file});
}

TlsServer::TlsServer(const TlsServerOptions& options) : context_{make_context(TLS_server_method())} {
  load_identity(context(), options.certificate_file, options.key_file);
  SSL_CTX_set_cipher_list(context(), "ECDHE+AESGCM:ECDHE+CHACHA20");  // All that HTTP/2 allows of TLS 1.2.
  SSL_CTX_set_session_cache_mode(context(), SSL_SESS_CACHE_OFF);      // Sessions resume by ticket instead.
  if (options.http) SSL_CTX_set_alpn_select_cb(context(), choose_http_version, nullptr);
}

TlsServer TlsServer::choosing_from(std::span<const TlsServerOptions> certificates) {
  TlsServer server{certificates.front()};
  if (certificates.size() == 1) return server;
  auto choice = std::make_unique<CertificateChoice>();
  choice->first = server.context();
  for (const TlsServerOptions& other : certificates.subspan(1)) choice->others.emplace_back(other);
  require_tls(SSL_CTX_set_ex_data(server.context(), certificate_choice_index(), choice.get()) == 1,
              "cannot start TLS");
  SSL_CTX_set_tlsext_servername_arg(server.context(), choice.release());
  SSL_CTX_set_tlsext_servername_callback(server.context(), choose_certificate);
  return server;
}

}  // namespace penstock::net
