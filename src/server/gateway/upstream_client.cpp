#include "server/gateway/upstream_client.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <utility>

#include "base/log/log.hpp"
#include "llm/model_alias.hpp"
#include "server/gateway/context.hpp"
#include "server/gateway/header_rules.hpp"
#include "server/gateway/provider_credentials.hpp"
#include "server/gateway/provider_request.hpp"
#include "upstream/inflating_call.hpp"
#include "upstream/stream_call.hpp"

namespace penstock::gateway {
namespace {

net::Millis to_millis(core::Micros span) {
  return std::chrono::ceil<net::Millis>(span);
}

/// Clients with no tenant are told apart by address.
upstream::CallProfile profile_of(const Context& context) {
  const upstream::Meter* meter = context.metering ? context.metering->meter() : nullptr;
  auto profile =
      upstream::CallProfile::of(meter != nullptr ? meter->request() : llm::Request{.choices = 0},
                                context.client_id(), context.plan != nullptr ? context.plan->weight : 1);
  const ReachableModels* reachable = context.call ? context.call->reachable.get() : nullptr;
  profile.barred_keys = reachable != nullptr ? reachable->barred() : other_services(*context.upstream);
  if (context.metering) {
    profile.barred_keys =
        context.metering->isolation().bar_other_accounts(profile.barred_keys, context.metering->endpoint());
  }
  if (context.plan != nullptr) profile.priority = context.plan->priority;
  profile.priority = context.route->priority.value_or(profile.priority);
  return profile;
}

http::Body with_model(const Context& context, const http::RequestHead& head, http::Body body,
                      const std::string& model) {
  const auto found = context.model_edits.find(model);
  auto edits = found != context.model_edits.end()
                   ? found->second
                   : llm::model_edits(head.method, head.target, body.original(), model);
  for (text::Edit& edit : edits) body.add(std::move(edit));
  return body;
}

void add_pool(const policy::Upstream& upstream, const policy::Upstream& to, bool store_is_shared,
              upstream::PacerSettings& settings) {
  settings.pools.push_back(pool_of(upstream, to));
  if (!to.pool) return;
  settings.limits_slots |= to.pool->is_limited();
  settings.fleet_slots |= store_is_shared && to.pool->concurrency > 0;
}

}  // namespace

std::shared_ptr<upstream::Pacer> pacer_of(const policy::Upstream& upstream, bool store_is_shared) {
  const auto& pacing = upstream.pacing;
  if (!pacing) return nullptr;
  const auto key_of = [](const policy::Upstream& server) {
    // A key that is renewed is still the same account's, so it is known by its file.
    return upstream::key_identity(server.socket.empty() ? server.host : server.socket, server.port,
                                  server.key_file ? server.key_file->path().string() : server.api_key);
  };
  std::vector<std::string> keys{key_of(upstream)};
  std::ranges::transform(upstream.fallbacks, std::back_inserter(keys), key_of);
  std::map<std::size_t, upstream::Rates> own_rates;
  for (std::size_t i = 0; i < upstream.fallbacks.size(); ++i) {
    const policy::Upstream& other = upstream.fallbacks[i];
    if (other.name != upstream.name)
      own_rates[i + 1] = other.pacing ? other.pacing->rates : upstream::Rates{};
  }
  upstream::PacerSettings settings{.keys = std::move(keys),
                                   .rates = pacing->rates,
                                   .shared = store_is_shared && pacing->one_quota,
                                   .max_waiting = pacing->queue_size,
                                   .retry = {.retries = pacing->retries, .longest_wait = pacing->wait},
                                   .own_rates = std::move(own_rates),
                                   .is_llm = upstream.is_provider()};
  add_pool(upstream, upstream, store_is_shared, settings);
  for (const policy::Upstream& fallback : upstream.fallbacks)
    add_pool(upstream, fallback, store_is_shared, settings);
  return upstream::Pacer::shared_for(std::move(settings));
}

UpstreamClient::UpstreamClient(const WorkerState& worker, const policy::Upstream& upstream,
                               const SharedConfig& config)
    : loop_(worker.loop),
      upstream_(upstream),
      pacer_(pacer_of(upstream, worker.store_is_shared)),
      chunks_(ChunkSupport::shared_for(upstream.url)) {
  for (std::size_t i = 0; i <= upstream.fallbacks.size(); ++i) {
    const policy::Upstream& server = upstream_at(i);
    const http::ClientOptions options{.tls = config.tls_of(server),
                                      .connect_timeout = to_millis(server.connect_timeout)};
    clients_.emplace_back(
        loop_,
        http::Url{.tls = server.tls, .host = server.host, .port = server.port, .socket = server.socket},
        options);
    pools_.push_back(server.pool
                         ? std::make_unique<PoolClient>(worker, pool_of(upstream, server), server, options)
                         : nullptr);
  }
}

http::Call& UpstreamClient::call(Context& context, http::RequestHead& head, const http::Body* body,
                                 http::CallObserver& observer) {
  if (!pacer_) return attempt(context, 0, nullptr, head, body, observer);
  // Only the queue keeps a long body, which another server may need.
  if (upstream_.pacing->only_for_slots &&
      (!upstream_.pool->may_have_several() ||
       (body != nullptr && body->original().size() <= longest_kept_body))) {
    if (upstream::Slot slot = pacer_->take_free_slot(context.worker.scheduler.now().steady))
      return attempt(context, 0, &slot, head, body, observer);
  }
  return enqueue(context, queue_options(context), head, body, observer);
}

bool UpstreamClient::may_need_body_again(const Context& context) const {
  return upstream_.pool && upstream_.pool->may_have_several() && !context.paced;
}

bool UpstreamClient::has_another_server(const Context& context, const http::Failure& failure) const {
  return may_need_body_again(context) &&
         upstream::may_move(failure, context.exchange->request().method, false) &&
         context.worker.scheduler.now().steady - context.server_call.sent_at() <= upstream_.pacing->wait &&
         pools_.front()->pool().has_untried(std::array{context.server_call.server()});
}

http::Call& UpstreamClient::call_another_server(Context& context, const http::Failure& failure,
                                                http::RequestHead& head, std::string_view body,
                                                http::CallObserver& observer) {
  auto options = queue_options(context);
  options.profile.tried_servers = {context.server_call.server()};
  options.arrived_before = failure.may_have_arrived;
  const http::Body whole{body};
  return enqueue(context, std::move(options), head, &whole, observer);
}

upstream::PacedCall::Options UpstreamClient::queue_options(const Context& context) const {
  return {profile_of(context), upstream_.pacing->wait, upstream_.api, upstream_.pacing->one_quota};
}

http::Call& UpstreamClient::enqueue(Context& context, upstream::PacedCall::Options options,
                                    http::RequestHead& head, const http::Body* body,
                                    http::CallObserver& observer) {
  const auto send_attempt = [this, &context](std::size_t index, auto&&... call) -> http::Call& {
    upstream::Slot slot = context.paced->hand_over_slot();
    return attempt(context, index, slot ? &slot : nullptr, call...);
  };
  context.paced = std::make_shared<upstream::PacedCall>(pacer_, context.worker.scheduler, std::move(options),
                                                        send_attempt, head, body, observer);
  return *context.paced;
}

http::Call& UpstreamClient::attempt(Context& context, std::size_t index, upstream::Slot* slot,
                                    http::RequestHead& head, const http::Body* body,
                                    http::CallObserver& observer) {
  const policy::Upstream& to = upstream_at(index);
  context.upstream = &to;
  context.upstream_key = to.key();
  context.attempted_at = loop_.now();
  const std::string& model = to.model.empty() ? context.route->model : to.model;
  std::optional<http::Body> renamed;
  std::optional<http::Body> unsealed;
  if (context.metering) body = context.metering->isolation().put_id_back(head.target, body, unsealed);
  if (!model.empty()) {
    if (body != nullptr) body = &renamed.emplace(with_model(context, head, *body, model));
    llm::put_model_in_target(head.method, head.target, model);
  }
  const std::string_view key = context.upstream_key.text;
  const upstream::Meter* meter = context.metering ? context.metering->meter() : nullptr;
  const llm::Request* stream = meter != nullptr && meter->request().stream ? &meter->request() : nullptr;
  if (slot == nullptr)
    return send_to({clients_[index], to.base_path, stream, context.route->timeout}, to, key, head, body,
                   observer);
  const Origin origin{pools_[index]->client_of(*slot), slot->server()->url.target, stream,
                      context.route->timeout};
  const upstream::ServerCall::Options options{
      .is_llm = upstream_.is_provider(), .has_body = body == nullptr, .body_length = head.content_length};
  return context.server_call.start(std::move(*slot), options, observer,
                                   [&](http::CallObserver& receiver) -> http::Call& {
                                     return send_to(origin, to, key, head, body, receiver);
                                   });
}

http::Call& UpstreamClient::send(const policy::Upstream& to, std::string_view key, http::RequestHead& head,
                                 http::CallObserver& observer) {
  const http::Body none;
  const auto index = &to == &upstream_ ? 0 : 1 + static_cast<std::size_t>(&to - upstream_.fallbacks.data());
  if (!pools_[index]) return send_to({clients_[index], to.base_path}, to, key, head, &none, observer);
  const auto& server = pools_[index]->any_server();
  return send_to({pools_[index]->client_of(server), server->url.target}, to, key, head, &none, observer);
}

http::Call& UpstreamClient::send_to(Origin origin, const policy::Upstream& to, std::string_view key,
                                    http::RequestHead& head, const http::Body* body,
                                    http::CallObserver& observer) {
  if (!to.preserve_host) head.authority.clear();
  if (!origin.base_path.empty() && head.target != "*") head.target.insert(0, origin.base_path);
  remove_ruled_headers(to.headers, head.headers);
  if (!key.empty()) replace_key(head, to, key);
  set_ruled_headers(to.headers, head);
  const http::CallOptions options{.timeout = to_millis(origin.timeout.value_or(to.timeout))};
  if (origin.stream != nullptr && body != nullptr) {
    const bool may_retry =
        upstream_.pacing && (upstream_.pacing->retries > 0 || !upstream_.fallbacks.empty());
    return upstream::call_for_stream(*origin.stream, *to.api, may_retry, head, *body, observer,
                                     upstream::send_inflating(loop_, origin.client, options));
  }
  const auto start = [&](http::CallObserver& receiver) -> http::Call& {
    return body != nullptr ? origin.client.send(head, *body, receiver, options)
                           : origin.client.begin(head, receiver, options);
  };
  // A provider's response must be decompressed to be read. Any other is relayed as it is.
  return upstream_.is_provider() ? upstream::call_inflating(loop_, observer, std::cref(start))
                                 : start(observer);
}

void UpstreamClient::report(const http::Failure& failure) {
  if (loop_.now() < quiet_until_) {
    ++unreported_;
    return;
  }
  quiet_until_ = loop_.now() + std::chrono::seconds{1};
  const std::size_t others = std::exchange(unreported_, 0);
  const std::string_view where = upstream_.pool && upstream_.pool->urls.size() > 1
                                     ? std::string_view{"one of its servers"}
                                     : upstream_.url;
  log::warning("upstream {} ({}): {}{}", upstream_.name, where, failure.message,
               others == 0 ? "" : fmt::format(" ({} more failures since the last report)", others));
}

void end_paced_call(Context& context) {
  if (const upstream::Meter* meter = context.metering ? context.metering->meter() : nullptr) {
    context.paced->used(meter->usage());
  }
  context.paced.reset();
}

}  // namespace penstock::gateway
