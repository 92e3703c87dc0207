#include "server/gateway/metering.hpp"

#include <fmt/format.h>

#include <mutex>
#include <set>
#include <span>
#include <utility>

#include "base/check/invariant.hpp"
#include "base/log/log.hpp"
#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "llm/errors.hpp"
#include "server/gateway/body_intake.hpp"
#include "server/gateway/context.hpp"
#include "server/gateway/fallback_models.hpp"
#include "server/gateway/provider_credentials.hpp"
#include "server/gateway/provider_request.hpp"
#include "server/responses/json.hpp"
#include "server/responses/provider.hpp"

namespace penstock::gateway {
namespace {

constexpr core::Micros read_on_briefly = std::chrono::seconds{1};

/// Which provider's SDK seems to be calling.
llm::Api dialect_of(const Context& context, llm::Endpoint endpoint) {
  if (endpoint == llm::Endpoint::messages) return llm::Api::anthropic;
  if (is_gemini(endpoint)) return llm::Api::gemini;
  if (is_metered(endpoint)) return llm::Api::openai;
  if (is_from_google_client(context.exchange->request())) return llm::Api::gemini;
  if (context.exchange->request().headers.contains("anthropic-version")) return llm::Api::anthropic;
  return is_provider(context.upstream) ? *context.upstream->api : llm::Api::openai;
}

/// OpenAI's and Anthropic's SDKs put these in their errors, which is what a customer will quote.
void add_id_for_sdks(http::Headers& headers, std::string_view id) {
  headers.add_unchecked("x-request-id", id);
  headers.add_unchecked("request-id", id);
}

Reply error_reply(const Context& context, int status, std::string body) {
  Reply reply{status, {{"Content-Type", "application/json"}}, std::move(body)};
  add_id_for_sdks(reply.headers, context.exchange->id());
  return reply;
}

/// None unless the request is for a provider, as far as can be told without a route.
std::optional<llm::Api> expected_dialect(const Context& context) {
  const http::RequestHead& head = context.exchange->request();
  const llm::Endpoint endpoint = llm::target_of(head.method, head.path()).endpoint;
  const bool is_for_provider = context.upstream != nullptr
                                   ? is_provider(context.upstream)
                                   : context.config->has_provider() && endpoint != llm::Endpoint::unknown;
  return is_for_provider ? std::optional{dialect_of(context, endpoint)} : std::nullopt;
}

/// Headers that would make a provider act on a method other than the one that was admitted.
bool overrides_method(std::string_view name) {
  return text::starts_with_ignoring_case(name, "x-http-method") ||
         text::equal_ignoring_case(name, "x-method-override");
}

/// Refuses a call whose body names other models, unless they are under the same rules as its own.
std::optional<admission::Rejection> check_named_models(const Context& context, const policy::Match& match) {
  const llm::Request& request = context.call->request;
  if (const auto fault =
          check_fallback_models(request, context.upstream->provider, *context.config, match.charges))
    return {{403, *fault, "fallback_not_allowed"}};
  if (const auto fault = check_tool_models(request, *context.config, match.charges))
    return {{403, *fault, "model_not_allowed"}};
  return std::nullopt;
}

/// Refuses a call that can reach a model which its plan or its key does not allow.
std::optional<admission::Rejection> check_model_access(const llm::Request& request,
                                                       const policy::ModelAccess& access) {
  if (!access.is_limited()) return std::nullopt;
  std::vector<std::string_view> reached{request.model};
  reached.insert(reached.end(), request.fallbacks.begin(), request.fallbacks.end());
  for (const llm::ProviderTool& tool : request.provider_tools) {
    if (!tool.model.empty()) reached.emplace_back(tool.model);
  }
  for (const std::string_view model : reached) {
    if (access.allows(model)) continue;
    return {{403, fmt::format("The model \"{}\" is not allowed. {}", model.substr(0, 200), access.describe()),
             "model_not_allowed"}};
  }
  return std::nullopt;
}

/// As OpenAI and most others, Anthropic, Azure and Bedrock give it.
std::string_view provider_request_id(const http::Headers& headers) {
  constexpr std::size_t longest_id = 128;
  for (const std::string_view name : {"x-request-id", "request-id", "apim-request-id", "x-amzn-requestid"}) {
    if (const auto id = headers.find(name)) return id->substr(0, longest_id);
  }
  return {};
}

/// Logs each gap once. Clients choose the names, so only so many are remembered.
void warn_of_missing_price(std::string_view model, std::string_view part) {
  constexpr std::size_t max_warnings = 256;
  static std::mutex mutex;
  static std::set<std::string> warned;
  const std::string gap =
      text::printable(fmt::format("\"{}\" are booked as estimates, with no price for {}", model, part));
  const std::lock_guard lock{mutex};
  if (warned.size() < max_warnings && warned.insert(gap).second)
    log::warning("calls to {}; set it in `models`", gap);
}

}  // namespace

Metering::Metering(Context& context) : context_(context), usage_(context.usage) {
  const http::RequestHead& head = context.exchange->request();
  target_ = llm::target_of(head.method, head.path());
  const bool has_odd_body = head.method != "POST" && head.has_body();
  if (head.websocket || has_odd_body) target_.endpoint = llm::Endpoint::unknown;
  dialect_ = dialect_of(context, target_.endpoint);
}

bool Metering::needs_body() const {
  if (target_.endpoint != llm::Endpoint::free) return is_metered(target_.endpoint);
  // A count of tokens may name an alias, or a response to continue.
  const http::RequestHead& head = context_.exchange->request();
  return head.has_body() &&
         (!context_.route->model.empty() || head.path().find("/responses/") != std::string_view::npos);
}

std::optional<admission::Rejection> Metering::hold(const policy::Match& match) {
  if (target_.ambiguous) {
    return {{400, "Send the path without escapes, parameters, dots or doubled slashes.", "invalid_path"}};
  }
  // Codex takes this status as the sign to use plain HTTP at once.
  if (is_responses_socket(context_.exchange->request()))
    return {{426, "Calls over a WebSocket cannot be metered. Use HTTP.", "websocket_not_supported"}};
  start_record(match);
  token_ = match.token;
  if (target_.endpoint == llm::Endpoint::unknown) return admit_unknown(match);
  if (auto refusal = isolation_.unseal(target_.endpoint)) return refusal;
  return is_metered(target_.endpoint) ? hold_call(match) : std::nullopt;
}

std::optional<admission::Rejection> Metering::admit_unknown(const policy::Match& match) {
  if (match.models.is_limited()) {
    return {{403, "Which model this endpoint uses cannot be told. " + match.models.describe(),
             "model_not_allowed"}};
  }
  if (auto refusal = admit_uncountable(match)) return refusal;
  return isolation_.check_shared_objects();
}

/// Each text is assigned in place, so that it reuses the memory of an earlier call.
void Metering::start_record(const policy::Match& match) {
  usage_.tenant = context_.tenant;
  usage_.team = match.team;
  usage_.key_id = match.key_id;
  usage_.tags = match.tags;
  usage_.request_id = context_.exchange->id();
  usage_.model.clear();
  usage_.provider_request_id.clear();
  usage_.requests = 1;
  usage_.input_tokens = usage_.cached_input_tokens = usage_.cache_write_tokens = usage_.output_tokens = 0;
  usage_.usd = {};
  usage_.basis = engine::Basis::reported;
  usage_.releasable = false;
  usage_.status = 0;
  usage_.duration = {};
}

void Metering::end_record() {
  if (std::exchange(has_ended_, true)) return;
  usage_.status = context_.status;
  usage_.duration = context_.worker.engine.now().steady - context_.arrived.steady;
  if (meter_ || !context_.permit()) return;
  engine::Usage& recorded = context_.permit().usage();
  recorded.provider_request_id = usage_.provider_request_id;
  recorded.status = usage_.status;
  recorded.duration = usage_.duration;
}

std::optional<admission::Rejection> Metering::hold_call(const policy::Match& match) {
  ParsedCall& call = *context_.call;
  if (!call.error.empty()) return {{400, call.error, "invalid_body"}};
  if (call.inflated && !context_.body.replace(context_.client_id(), std::move(*call.inflated))) {
    return no_room_for_body();
  }
  const llm::Request& request = call.request;
  if (!target_.deployment.empty() && request.model != target_.deployment) {
    return {{400, "The body's model must be the deployment that the path names.", "invalid_body"}};
  }
  if (auto refusal = check_named_models(context_, match)) return refusal;
  if (call.reachable) {
    call.request.model = call.reachable->choices().front().model;
    if (auto refusal = check_named_models(context_, match)) return refusal;
  }
  if (auto refusal = check_model_access(request, match.models)) return refusal;
  if (const auto why = hold_with_new_meter(match)) return {{400, *why, "unbounded_cost"}};
  return std::nullopt;
}

void Metering::skip_full_fallbacks(const engine::Verdict& verdict, const policy::Match& match) {
  context_.call->reachable->skip_full_fallbacks(verdict);
  const bool has_bound = !hold_with_new_meter(match);
  check::invariant(has_bound, "a call that had a bound still has one with fewer fallbacks");
}

std::optional<std::string> Metering::hold_with_new_meter(const policy::Match& match) {
  const ParsedCall& call = *context_.call;
  meter_.emplace(call.request, destination_of(*context_.upstream, call.request.model), usage_,
                 context_.worker.output_estimates);
  if (call.reachable) {
    for (const auto& choice : std::span{call.reachable->choices()}.subspan(1))
      meter_->may_fall_back_to(destination_of(*choice.upstream, choice.model));
  }
  return meter_->hold(match.charges);
}

upstream::Destination Metering::destination_of(const policy::Upstream& to, std::string_view model) const {
  return {&context_.config->prices(), *to.api, model, to.provider, to.name, to.url};
}

/// Books the call to the model of its last attempt.
void Metering::note_serving_model() {
  if (!meter_ || !context_.call->reachable) return;
  const ReachableModels::Choice& choice = context_.call->reachable->at(*context_.upstream);
  meter_->served_by(destination_of(*choice.upstream, choice.model));
  for (std::size_t i = 0; i < context_.permit().verdict().charges.size(); ++i) {
    if (std::ranges::count(choice.charges, i) == 0) meter_->waive(i);
  }
}

/// A route may state a cost for an endpoint that has no meter, such as so much for an image.
std::optional<admission::Rejection> Metering::admit_uncountable(const policy::Match& match) {
  for (const engine::Charge& charge : match.charges) {
    const engine::Limit& limit = *charge.limit;
    const auto states_cost = [&](const policy::RouteLimit& named) {
      return named.index == policy::limit_of(charge).index && named.cost;
    };
    if (limit.unit == engine::Unit::usd) usage_.usd = std::max(usage_.usd, as_money(charge.cost));
    if (limit.unit == engine::Unit::requests || limit.shadow ||
        std::ranges::any_of(match.route->limits, states_cost)) {
      continue;
    }
    return {{403,
             fmt::format("What this endpoint uses cannot be counted against the limit \"{}\". To allow "
                         "it, the operator can give it a route that states a cost for that limit.",
                         limit.name),
             "unmetered_endpoint"}};
  }
  return std::nullopt;
}

void Metering::describe(const engine::Verdict& verdict, http::Headers& headers) const {
  responses::write_provider_headers(
      dialect_, verdict, context_.arrived.wall,
      [&](std::string_view name, std::string_view value) { headers.add_unchecked(name, value); });
}

void Metering::admitted(http::RequestHead& outbound) {
  is_admitted_ = true;
  outbound.headers.remove_if([&](http::Header field) {
    return text::equal_ignoring_case(field.name, "accept-encoding") || overrides_method(field.name) ||
           (meter_ && text::equal_ignoring_case(field.name, "content-encoding"));
  });
  outbound.headers.add_unchecked("Accept-Encoding", "identity");
  remove_tenant_credentials(outbound, context_.config->policy().tenants, token_);
  if (!meter_) return;
  if (is_gemini(target_.endpoint)) remove_google_response_options(outbound);
  // Read as a form, or in another character set, the same bytes could be another call.
  outbound.headers.set("Content-Type", "application/json");
  if (meter_->request().background) background_head_ = outbound;
  meter_->admitted(context_.permit());
  meter_->sent();
  admitted_at_ = context_.worker.engine.now().steady;
}

void Metering::on_head(http::ResponseHead& head) {
  note_serving_model();
  response_.emplace(head, context_.upstream_key.text, meter_ ? &*meter_ : nullptr);
  isolation_.on_head(head, target_.endpoint);
  usage_.provider_request_id = provider_request_id(head.headers);
  if (context_.paced && context_.paced->refusal() && context_.exchange != nullptr)
    add_id_for_sdks(head.headers, context_.exchange->id());
  // The provider's figures are for the whole account, so the tenant's own take their place.
  if (const engine::Verdict* verdict = context_.verdict(); verdict != nullptr && verdict->deciding) {
    head.headers.remove_if([](http::Header field) { return llm::is_quota_header(field.name); });
    describe(*verdict, head.headers);
  }
  failed_ = head.status / 100 != 2;
}

std::string_view Metering::on_body(std::string_view bytes, bool last) {
  return isolation_.on_body(response_->read(bytes, last), last);
}

core::Micros Metering::read_on() const {
  if (!meter_ || failed_ || meter_->complete()) return {};
  const bool streaming = response_ ? response_->is_stream() : meter_->request().stream;
  return streaming && !meter_->holds_worst_case() ? read_on_briefly : core::never;
}

engine::Completion Metering::settle(bool may_have_arrived) {
  end_record();
  if (!meter_) return context_.permit().settle();
  if (!response_) note_serving_model();
  if (!may_have_arrived && !response_) meter_->never_received();
  if (background_head_ && !failed_ && meter_->reported().is_pending()) {
    if (!background_)
      background_ = BackgroundFetch::of(context_, *background_head_, meter_->reported().response_id);
    if (background_) return engine::Completion::done;
  }
  if (context_.exchange == nullptr && read_on() == read_on_briefly) meter_->abandoned();
  return settle_meter();
}

bool Metering::await_usage(net::Task on_settled) {
  if (!background_ || !background_head_) return false;
  background_->start([this, then = std::move(on_settled)](const llm::ResponseReader* response) mutable {
    if (response != nullptr) meter_->read_fetched(*response);
    settle_meter();
    then();
  });
  return true;
}

engine::Completion Metering::settle_meter() {
  const core::Micros queued_for = context_.paced ? context_.paced->pacing().waited() : core::Micros{};
  const engine::Completion completion =
      meter_->settle(context_.worker.engine.now().steady - admitted_at_ - queued_for);
  if (!meter_->unpriced().empty()) warn_of_missing_price(meter_->usage().model, meter_->unpriced());
  return completion;
}

std::optional<Reply> provider_error(const Context& context, const admission::Rejection& rejection) {
  const auto dialect = expected_dialect(context);
  if (!dialect) return std::nullopt;
  if (rejection.status == 403 && context.call && context.route != nullptr && context.route->deny) {
    const std::string message = fmt::format(
        "Calls to the model \"{}\" are not allowed for this key. GET /v1/models lists the models that are.",
        context.call->request.model);
    return error_reply(context, 403, llm::error_body(*dialect, 403, "model_not_allowed", message));
  }
  const std::string_view code = rejection.status == 401 ? "invalid_api_key" : rejection.code;
  return error_reply(context, rejection.status,
                     llm::error_body(*dialect, rejection.status, code, rejection.detail));
}

std::optional<Reply> provider_refusal(const Context& context) {
  const auto dialect = context.config->has_provider() ? expected_dialect(context) : std::nullopt;
  if (!dialect) return std::nullopt;
  const engine::Verdict verdict = responses::with_retry_advice(*context.verdict());
  Reply reply = error_reply(context, responses::provider_status(*dialect, verdict),
                            responses::provider_refusal(*dialect, verdict, context.worker.engine.now().wall));
  responses::write_provider_headers(
      *dialect, verdict, context.arrived.wall,
      [&](std::string_view name, std::string_view value) { reply.headers.add_unchecked(name, value); });
  return reply;
}

}  // namespace penstock::gateway
