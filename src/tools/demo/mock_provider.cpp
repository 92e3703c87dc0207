#include "tools/demo/mock_provider.hpp"

#include "io/http/whole_body.hpp"
#include "limits/engine/system_clock.hpp"
#include "limits/engine/verdict.hpp"
#include "llm/errors.hpp"
#include "server/responses/provider.hpp"
#include "server/responses/verdict_headers.hpp"
#include "tools/demo/canned_response.hpp"

namespace penstock::demo {
namespace {

constexpr std::int64_t requests_per_minute = 120;
constexpr std::int64_t tokens_per_minute = 120'000;
constexpr net::Millis word_interval{20};
constexpr std::size_t max_body = std::size_t{1} << 20;

constexpr std::string_view model_list =
    R"({"object":"list","data":[{"id":"deepseek-v4-flash","object":"model"},{"id":"gemini-3.8-flash","object":"model"},)"
    R"({"id":"gpt-5.4","object":"model"},{"id":"claude-sonnet-5-5","object":"model"}]})";

engine::Limit per_minute_limit(std::int64_t amount, engine::Unit unit) {
  constexpr auto algorithm = core::Algorithm::token_bucket;
  const std::string name = "provider-" + std::string{name_of(unit)};
  return {.name = name,
          .id = engine::allowance_id(name, algorithm, unit),
          .rule = core::make_rule(algorithm, core::Rate{core::Cost{amount}, std::chrono::minutes{1}}),
          .unit = unit};
}

void respond_json(http::Exchange& exchange, int status, std::string_view body, http::Headers headers = {}) {
  headers.add("Content-Type", "application/json");
  exchange.respond(status, headers, body);
}

}  // namespace

/// Sends a response's chunks at the pace of a model.
class MockProvider::Stream final : http::ExchangeObserver {
 public:
  Stream(MockProvider& provider, http::Exchange& exchange, std::vector<std::string> chunks)
      : provider_(provider),
        exchange_(exchange),
        chunks_(std::move(chunks)),
        timer_(provider.loop_, [this] { send(); }) {
    exchange_.observe(*this);
    timer_.start({});
  }

 private:
  void send() {
    exchange_.write(chunks_[sent_++]);
    if (sent_ < chunks_.size()) return timer_.start(word_interval);
    exchange_.end();
    on_cancel();
  }

  void on_cancel() override {
    provider_.streams_.remove_if([this](const Stream& stream) { return &stream == this; });
  }

  MockProvider& provider_;
  http::Exchange& exchange_;
  std::vector<std::string> chunks_;
  std::size_t sent_ = 0;
  net::Timer timer_;
};

MockProvider::MockProvider(net::Loop& loop)
    : loop_(loop),
      limits_{per_minute_limit(requests_per_minute, engine::Unit::requests),
              per_minute_limit(tokens_per_minute, engine::Unit::tokens)} {}

MockProvider::~MockProvider() = default;

void MockProvider::handle(http::Exchange& exchange) {
  http::read_whole_body(exchange, max_body,
                        [this](http::Exchange& whole, std::string_view body) { serve(whole, body); });
}

void MockProvider::serve(http::Exchange& exchange, std::string_view body) {
  const llm::Target target = llm::target_of(exchange.request().method, exchange.request().path());
  const auto api = target.endpoint == llm::Endpoint::messages ? llm::Api::anthropic : llm::Api::openai;
  if (target.endpoint == llm::Endpoint::model_list) return respond_json(exchange, 200, model_list);
  if (target.endpoint != llm::Endpoint::chat && target.endpoint != llm::Endpoint::messages) {
    const auto* message = "The stand-in has only /v1/chat/completions, /v1/messages and /v1/models.";
    return respond_json(exchange, 404, llm::error_body(api, 404, "", message));
  }
  try {
    generate(exchange, llm::read_request(target, body), api);
  } catch (const llm::BadRequest& error) {
    respond_json(exchange, 400, llm::error_body(api, 400, "", error.what()));
  }
}

void MockProvider::generate(http::Exchange& exchange, const llm::Request& request, llm::Api api) {
  const CannedResponse response{request};
  const std::array charges{
      engine::Charge{.limit = &limits_.front(), .key = request.model},
      engine::Charge{.limit = &limits_.back(), .key = request.model, .cost = core::Cost{response.tokens()}}};
  std::array<engine::Outcome, 2> outcomes;
  engine::StoreRequest store_request;
  store_request.charges = charges;
  store_request.outcomes = outcomes;
  const core::Instant now = engine::system_now();
  store_.decide(store_request, now);
  const engine::Verdict verdict = verdict_of(store_request);

  http::ResponseHead head;
  for (const auto [name, value] : responses::VerdictHeaders{verdict}) head.headers.add(name, value);
  responses::write_provider_headers(
      api, verdict, now.wall,
      [&](std::string_view name, std::string_view value) { head.headers.add(name, value); });
  if (!verdict.allowed)
    return respond_json(exchange, 429, responses::provider_refusal(api, verdict, now.wall), head.headers);
  if (!request.stream) return respond_json(exchange, 200, response.body(), head.headers);
  head.headers.add("Content-Type", "text/event-stream");
  exchange.begin(head);
  streams_.emplace_back(*this, exchange, response.chunks());
}

}  // namespace penstock::demo
