#include "library/client/provider.hpp"

#include <fmt/format.h>

#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "library/client/chat_format.hpp"
#include "upstream/stream_call.hpp"

namespace penstock::client {
namespace {

http::Url read_base_url(const std::string& text) {
  const auto url = http::Url::parse(text::trim(text));
  if (!url || !url->credentials.empty()) {
    throw std::invalid_argument{
        "the base URL must look like https://api.openai.com/v1, with no password in it"};
  }
  return *url;
}

http::Headers common_headers(const ClientOptions& options) {
  if (options.api == Api::gemini) {
    throw std::invalid_argument{
        "the client does not write Gemini's own API; use the API openai, with the base URL "
        "https://generativelanguage.googleapis.com/v1beta/openai"};
  }
  http::Headers headers{
      {"Content-Type", "application/json"}, {"Accept-Encoding", "identity"}, {"User-Agent", "penstock"}};
  if (options.api == Api::anthropic) headers.add("anthropic-version", llm::anthropic_version);
  if (const auto key = text::trim(options.api_key); !key.empty()) {
    // The header would be sent with a space in that place. If the provider quoted the altered key in an
    // error, redaction would miss it.
    if (text::printable(key) != key) {
      throw std::invalid_argument{"the API key holds a line break or another control character"};
    }
    const auto [name, prefix] = llm::key_header(options.api);
    headers.add(name, fmt::format("{}{}", prefix, key));
  }
  for (const auto& [name, value] : options.headers) headers.set(name, value);
  return headers;
}

std::optional<core::Rate> minute_rate(std::optional<std::int64_t> amount, std::string_view what) {
  if (!amount) return std::nullopt;
  if (*amount < 1 || *amount > core::max_amount) {
    throw std::invalid_argument{fmt::format("{} a minute must be from 1 to {}", what, core::max_amount)};
  }
  return core::Rate{core::Cost{*amount}, std::chrono::minutes{1}};
}

upstream::PacerSettings pacer_settings(const Settings& settings, const http::Url& base) {
  const ClientOptions& options = settings.options;
  return {
      .keys = {upstream::key_identity(base.host, base.port, text::trim(options.api_key))},
      .rates = {minute_rate(settings.requests_per_minute(), "requests"),
                minute_rate(settings.tokens_per_minute(), "tokens")},
      .shared = !options.store.empty(),
      .max_waiting = options.max_waiting,
      // A lost call may have been billed, and its hold covers only one.
      .retry = {options.retries, options.longest_wait, !settings.budget},
  };
}

std::unique_ptr<redis::LoopStore> open_store(net::Loop& loop, const std::string& url) {
  if (url.empty()) return nullptr;
  // Calls take seconds, so waiting for a slow store is better than pacing without it.
  const auto settings = redis::settings_of({.url = url, .timeout = std::chrono::seconds{1}});
  return std::make_unique<redis::LoopStore>(loop, std::make_shared<redis::Node>(settings));
}

std::optional<engine::Limit> budget_limit(std::optional<core::Money> budget) {
  if (!budget) return std::nullopt;
  constexpr auto algorithm = core::Algorithm::token_bucket;
  return engine::Limit{.name = "budget",
                       .id = engine::allowance_id("budget", algorithm, engine::Unit::usd),
                       .rule = {.algorithm = algorithm, .capacity = core::as_cost(*budget)},
                       .unit = engine::Unit::usd};
}

}  // namespace

Provider::Provider(net::Loop& loop, const Settings& settings)
    : loop_(loop),
      settings_(settings),
      base_(read_base_url(settings.options.base_url)),
      provider_id_(settings.prices.provider_at(settings.options.base_url)),
      headers_(common_headers(settings.options)),
      http_(loop, base_, {.tls = net::TlsClient::trusting(settings.options.ca_file)}),
      budget_(budget_limit(settings.budget)),
      pacer_(std::make_shared<upstream::Pacer>(pacer_settings(settings, base_))),
      shared_store_(open_store(loop, settings.options.store)) {}

Provider::~Provider() {
  shared_store_.reset();  // First, because it may still call back into the scheduler.
}

void Provider::when_ready(net::Task ready) {
  shared_store_ ? shared_store_->when_ready(std::move(ready)) : ready();
}

void Provider::close(net::Task closed) {
  shared_store_ ? shared_store_->close(std::move(closed)) : closed();
}

upstream::Meter Provider::meter(const llm::Request& request, engine::Usage& usage) {
  return {
      request,
      {&settings_.prices, settings_.options.api, request.model, provider_id_, {}, settings_.options.base_url},
      usage,
      estimates_};
}

engine::Permit Provider::hold(upstream::Meter& meter, engine::PermitListener& listener) {
  std::vector<engine::Charge> charges;
  if (budget_) charges.push_back({.limit = &*budget_, .tenant = true});
  if (const auto why = meter.hold(charges)) throw ClientError{ClientError::Kind::bad_request, *why};
  return engine_.acquire(charges, {.usage = &meter.usage()}, listener);
}

std::shared_ptr<upstream::PacedCall> Provider::call(std::string_view path, std::string_view body,
                                                    const llm::Request& request, core::Micros max_wait,
                                                    http::CallObserver& observer) {
  const ClientOptions& options = settings_.options;
  const auto send_body = upstream::send_inflating(loop_, http_, {.timeout = options.silence_timeout});
  const auto send = [this, request, send_body](std::size_t /*key*/, http::RequestHead& head,
                                               const http::Body* kept,
                                               http::CallObserver& attempt) -> http::Call& {
    head.headers = headers_;
    if (!request.stream) return send_body(head, *kept, attempt);
    return upstream::call_for_stream(request, settings_.options.api, settings_.options.retries > 0, head,
                                     *kept, attempt, send_body);
  };
  const http::Body whole{body};
  return std::make_shared<upstream::PacedCall>(
      pacer_, scheduler_,
      upstream::PacedCall::Options{upstream::CallProfile::of(request), max_wait, options.api}, send,
      http::RequestHead{.method = "POST", .target = join_target(options.api, base_.target, path)}, &whole,
      observer);
}

}  // namespace penstock::client
