#include "server/alerts/webhook.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <stdexcept>
#include <utility>

#include "policy/identity/base64.hpp"

namespace penstock::alerts {
namespace {

using identity::unsigned_data;

std::string to_base64(std::string_view bytes) {
  std::string encoded(((bytes.size() + 2) / 3 * 4) + 1, '\0');
  const int size =
      EVP_EncodeBlock(unsigned_data(encoded), unsigned_data(bytes), static_cast<int>(bytes.size()));
  encoded.resize(static_cast<std::size_t>(size));
  return encoded;
}

std::string signature_of(std::string_view key, std::string_view message) {
  std::string digest(32, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), unsigned_data(message), message.size(),
           unsigned_data(digest), nullptr) == nullptr) {
    throw std::runtime_error{"an alert could not be signed"};
  }
  return "v1," + to_base64(digest);
}

/// A failure's own message may name the host, which can be as secret as the rest of the URL.
std::string problem_with(const http::FetchResult& result) {
  if (!result.failure)
    return result.head.status / 100 == 2 ? "" : fmt::format("it responded with {}", result.head.status);
  switch (result.failure->cause) {
    case http::Failure::Cause::unreachable:
      return "it could not be reached";
    case http::Failure::Cause::tls:
      return "the TLS handshake failed, or its certificate is not trusted";
    case http::Failure::Cause::timeout:
      return "it did not respond in time";
    default:
      return "its response was cut short or malformed";
  }
}

}  // namespace

Webhook::Webhook(net::Loop& loop, const config::Alerts& settings)
    : loop_(loop),
      url_(http::Url::parse(settings.webhook).value_or(http::Url{})),
      signing_key_(settings.signing_key),
      client_(loop, url_, {.tls = url_.tls ? net::TlsClient::trusting(settings.ca_file) : nullptr}) {}

std::unique_ptr<http::Fetch> Webhook::post(const std::string& id, std::string_view body, core::Micros wall,
                                           Done done) {
  const std::string timestamp = std::to_string(std::chrono::floor<std::chrono::seconds>(wall).count());
  http::RequestHead head{.method = "POST",
                         .target = url_.target,
                         .headers = {{"Content-Type", "application/json"},
                                     {"User-Agent", "penstock"},
                                     {"webhook-id", id},
                                     {"webhook-timestamp", timestamp}}};
  if (!signing_key_.empty())
    head.headers.add("webhook-signature",
                     signature_of(signing_key_, fmt::format("{}.{}.{}", id, timestamp, body)));
  if (!url_.credentials.empty()) head.headers.add("Authorization", "Basic " + to_base64(url_.credentials));
  return std::make_unique<http::Fetch>(
      loop_, client_, head, body,
      [done = std::move(done)](const http::FetchResult& result) { done(problem_with(result)); },
      http::FetchOptions{.timeout = timeout, .max_body = std::size_t{1} << 20});
}

}  // namespace penstock::alerts
