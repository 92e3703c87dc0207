#include "server/gateway/model_listing.hpp"

#include <algorithm>
#include <utility>

#include "server/gateway/forwarding.hpp"
#include "server/gateway/provider_credentials.hpp"
#include "server/gateway/provider_request.hpp"
#include "upstream/provider_response.hpp"
#include "upstream/response_memory.hpp"

namespace penstock::gateway {

/// One provider's own list, fetched whole.
class ModelListing::ListRequest final : http::CallObserver {
 public:
  ListRequest(ModelListing& listing, const policy::Match& match)
      : listing_(listing),
        provider_(*match.upstream),
        is_native_gemini_(provider_.api == Api::gemini && !is_googles_compatible_path(match.target)),
        timer_(listing.context_.worker.loop, [this] { end(); }) {
    Context& context = listing.context_;
    http::RequestHead head;
    write_outbound_head(context, head);
    head.authority.clear();
    head.websocket = false;
    head.target = match.target.substr(0, match.target.find('?'));
    if (!head.target.starts_with('/')) head.target.insert(0, 1, '/');
    head.headers.set("Accept-Encoding", "identity");
    if (provider_.api == Api::anthropic) {
      head.target += "?limit=1000";
      head.headers.set("anthropic-version", llm::anthropic_version);
    } else if (is_native_gemini_) {
      head.target += "?pageSize=1000";
    } else if (const auto query = context.exchange->request().query(); !query.empty()) {
      head.target.append("?").append(query);
    }
    remove_tenant_credentials(head, context.config->policy().tenants, context.metering->token());
    call_ = &context.config->client_of(*match.route).send(provider_, key_.text, head, *this);
    timer_.start(timeout);
  }
  ListRequest(const ListRequest&) = delete;
  ListRequest& operator=(const ListRequest&) = delete;
  ~ListRequest() override { cancel(); }

  const policy::Upstream& provider() const { return provider_; }
  bool is_native_gemini() const { return is_native_gemini_; }
  bool is_over() const { return call_ == nullptr; }
  /// None if the provider gave no list.
  const std::optional<std::vector<llm::ListedModel>>& models() const { return models_; }

 private:
  static constexpr std::chrono::seconds timeout{10};
  static constexpr std::size_t max_list_bytes = std::size_t{8} << 20;
  /// A list is in memory as received, as parsed, as merged and as queued for the client.
  static constexpr std::size_t copies = 4;

  void on_head(http::ResponseHead& head) override {
    if (head.status != 200) return end();
    response_.emplace(head, key_.text, nullptr);
  }

  void on_body(std::string_view bytes) override {
    if (body_.size() + bytes.size() > max_list_bytes || !memory_.grow(copies * bytes.size())) return end();
    body_ += bytes;
  }

  void on_end(const http::Headers& /*trailers*/) override {
    call_ = nullptr;
    models_ = llm::read_model_list(response_->read(body_, true));
    end();
  }

  void on_failure(const http::Failure& /*failure*/) override {
    call_ = nullptr;
    end();
  }

  void end() {
    cancel();
    timer_.stop();
    response_.reset();
    std::string{}.swap(body_);
    if (!models_) memory_.release();
    listing_.on_request_done();
  }

  void cancel() {
    if (call_ != nullptr) std::exchange(call_, nullptr)->cancel();
  }

  ModelListing& listing_;
  const policy::Upstream& provider_;
  policy::UpstreamKey key_ = provider_.key();
  bool is_native_gemini_;
  net::Timer timer_;
  http::Call* call_ = nullptr;
  std::optional<upstream::ProviderResponse> response_;
  upstream::ResponseMemory memory_;
  std::string body_;
  std::optional<std::vector<llm::ListedModel>> models_;
};

std::set<std::string_view> models_in_routes(const policy::Policy& policy) {
  std::set<std::string_view> models;
  for (const policy::Route& route : policy.routes.all()) {
    for (const auto* conditions : {&route.conditions.when, &route.conditions.unless}) {
      for (const policy::Condition& condition : *conditions) {
        if (condition.fact.kind != policy::Fact::Kind::model) continue;
        models.insert(condition.values.begin(), condition.values.end());
        models.insert(condition.patterns.begin(), condition.patterns.end());
      }
    }
  }
  return models;
}

ModelListing::ModelListing(Context& context, std::function<void(Reply)> done)
    : context_(context), done_(std::move(done)) {
  // A pattern such as `gpt-*` matches its own text, so it can be routed as if it were a model's name.
  request_list_for("");
  for (const std::string_view model : models_in_routes(context.config->policy())) request_list_for(model);
}

ModelListing::~ModelListing() = default;

/// Routes the client's request as if it had this model, method and target. Null unless that leads to a
/// provider.
const policy::Match* ModelListing::route_to_provider(std::string_view model, std::string_view method,
                                                     std::string_view target) {
  policy::Request request = request_of(*context_.exchange);
  request.method = method;
  request.target = target;
  request.body = "";
  if (!model.empty()) request.model = model;
  const policy::Match& match = context_.config->evaluator().evaluate(request, context_.arrived);
  return match.status == policy::Status::ok && is_provider(match.upstream) ? &match : nullptr;
}

void ModelListing::request_list_for(std::string_view model) {
  const policy::Match* match = route_to_provider(model, "GET", context_.exchange->request().target);
  if (match != nullptr && std::ranges::none_of(requests_, [&](const ListRequest& sent) {
        return &sent.provider() == match->upstream;
      })) {
    requests_.emplace_back(*this, *match);
  }
}

bool ModelListing::may_call(std::string_view model, const ListRequest& list) {
  const policy::Upstream& provider = list.provider();
  const http::RequestHead& head = context_.exchange->request();
  std::string target{head.path().substr(0, head.path().rfind("/models"))};
  if (list.is_native_gemini()) {
    target.append("/models/").append(model).append(":generateContent");
  } else {
    target += provider.api == Api::anthropic ? "/messages" : "/chat/completions";
  }
  target.append("?").append(head.query());  // It may hold the client's key.
  const policy::Match* match = route_to_provider(model, "POST", target);
  const auto needs_price = [](const engine::Charge& charge) {
    return charge.limit->unit == engine::Unit::usd && !charge.limit->shadow;
  };
  return match != nullptr && match->upstream == &provider &&
         match->models.allows(match->route->model.empty() ? model : match->route->model) &&
         (context_.config->prices().find(match->route->model.empty() ? model : match->route->model,
                                         provider.provider) != nullptr ||
          std::ranges::none_of(match->charges, needs_price));
}

void ModelListing::on_request_done() {
  if (std::ranges::all_of(requests_, &ListRequest::is_over)) std::exchange(done_, {})(merge());
}

Reply ModelListing::merge() {
  std::vector<llm::ListedModel> usable;
  std::set<std::string> listed;
  bool any_list = false;
  // Gemini's own entries are of no use to other SDKs, nor theirs to its clients.
  const bool as_gemini = std::ranges::all_of(requests_, &ListRequest::is_native_gemini) ||
                         is_from_google_client(context_.exchange->request());
  const auto entry_for = as_gemini ? llm::listed_gemini_model : llm::listed_model;
  for (const ListRequest& request : requests_) {
    if (request.is_native_gemini() != as_gemini) continue;
    any_list |= request.models().has_value();
    auto models = request.models().value_or(std::vector<llm::ListedModel>{});
    for (const std::string_view name : models_in_routes(context_.config->policy())) {
      if (name.find('*') == std::string_view::npos) models.push_back(entry_for(name));
    }
    for (auto& model : models) {
      if (may_call(model.id, request) && listed.insert(model.id).second) usable.push_back(std::move(model));
    }
  }
  if (usable.empty() && !any_list)
    return *provider_error(context_, {502, "No provider gave its list of models."});
  return {200,
          {{"Content-Type", "application/json"}},
          as_gemini ? llm::write_gemini_model_list(usable) : llm::write_model_list(usable)};
}

}  // namespace penstock::gateway
