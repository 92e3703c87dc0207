#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

struct ssl_ctx_st;

// TLS 1.2 and later. These objects are shared by every loop.
namespace penstock::net {

struct TlsClientOptions {
  std::string ca_file;           ///< Trusted in place of the system's authorities.
  std::string certificate_file;  ///< For servers that require a client certificate.
  std::string key_file;
  /// A server that is reached by its IP address may have a certificate for one of these names instead.
  std::vector<std::string> names_for_addresses{};
};

/// Always checks the server's certificate and name, and sends SNI.
class TlsClient {
 public:
  /// Throws std::runtime_error, naming the file and the cause.
  explicit TlsClient(const TlsClientOptions& options);

  /// One that trusts the system's authorities (`SSL_CERT_FILE` and `SSL_CERT_DIR` apply).
  static std::shared_ptr<const TlsClient> system();
  /// One that trusts the authorities in `ca_file`, or null if no file is named.
  static std::shared_ptr<const TlsClient> trusting(const std::string& ca_file);

  ssl_ctx_st* context() const { return context_.get(); }
  const std::vector<std::string>& names_for_addresses() const { return *names_for_addresses_; }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
  const std::vector<std::string>* names_for_addresses_;  ///< The context owns them.
};

struct TlsServerOptions {
  std::string certificate_file;  ///< PEM: the server's certificate, then its chain.
  std::string key_file;
  bool http = true;  ///< Offer `h2` and `http/1.1` by ALPN.
};

/// Certificates and their keys, read once. To renew them, give the port another.
class TlsServer {
 public:
  /// Throws std::runtime_error, naming the file and the cause.
  explicit TlsServer(const TlsServerOptions& options);
  /// A client gets a certificate that has the name that it asks for (SNI), or else whose wildcard covers the
  /// name, or else with the names of the first. Of those, it gets the first with the type of key that it
  /// prefers. There must be at least one.
  static TlsServer choosing_from(std::span<const TlsServerOptions> certificates);

  ssl_ctx_st* context() const { return context_.get(); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace penstock::net
