#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "io/http/client.hpp"
#include "policy/rules/upstream.hpp"
#include "server/gateway/chunk_support.hpp"
#include "server/gateway/pool_client.hpp"
#include "upstream/paced_call.hpp"

namespace penstock::gateway {

struct Context;
struct SharedConfig;
struct WorkerState;

/// The process's pacer for an upstream, or null unless it is paced.
std::shared_ptr<upstream::Pacer> pacer_of(const policy::Upstream& upstream, bool store_is_shared);

/// One worker's connections to one upstream and its fallbacks.
class UpstreamClient {
 public:
  UpstreamClient(const WorkerState& worker, const policy::Upstream& upstream, const SharedConfig& config);

  /// Makes the outbound call for `context`, adding the upstream's base path and key to `head`. Without a
  /// `body`, the caller writes one to the call and ends it. If the upstream is paced, `context` keeps the
  /// call, and its `upstream` becomes whichever fallback is tried.
  http::Call& call(Context& context, http::RequestHead& head, const http::Body* body,
                   http::CallObserver& observer);
  /// Whether a request with this head should have its whole body before `call`. A short body that is still to
  /// come would otherwise hold a slot while it did.
  bool wants_whole_body(const http::RequestHead& head) const {
    return upstream_.pool && !upstream_.is_provider() && head.content_length &&
           *head.content_length <= longest_kept_body;
  }
  /// Whether the context's call skipped the queue, and the caller must keep its body for
  /// `call_another_server`.
  bool may_need_body_again(const Context& context) const;
  /// After such a call has failed with no response: whether another server may have the request.
  bool has_another_server(const Context& context, const http::Failure& failure) const;
  http::Call& call_another_server(Context& context, const http::Failure& failure, http::RequestHead& head,
                                  std::string_view body, http::CallObserver& observer);
  /// A call with no body, no queue and no fallback, to the upstream itself or one of its fallbacks.
  http::Call& send(const policy::Upstream& to, std::string_view key, http::RequestHead& head,
                   http::CallObserver& observer);

  const ChunkSupport& chunks() const { return *chunks_; }
  /// Learns what kind of server the upstream is, from one response a second.
  void note_response(const http::ResponseHead& head) {
    if (loop_.now() < next_look_) return;
    next_look_ = loop_.now() + std::chrono::seconds{1};
    chunks_->learn_from(head.headers);
  }

  /// Logs a failed call, unless another was logged within a second.
  void report(const http::Failure& failure);

 private:
  static constexpr std::size_t longest_kept_body = std::size_t{64} << 10;

  /// Where an attempt goes.
  struct Origin {
    http::Client& client;
    const std::string& base_path;
    const llm::Request* stream = nullptr;  ///< Set if the attempt is a streamed call to a model.
    std::optional<core::Micros> timeout;   ///< In place of the upstream's.
  };

  upstream::PacedCall::Options queue_options(const Context& context) const;
  http::Call& enqueue(Context& context, upstream::PacedCall::Options options, http::RequestHead& head,
                      const http::Body* body, http::CallObserver& observer);
  /// Sends the context's request to the upstream itself (0) or a fallback (from 1), for the model that serves
  /// there.
  /// `slot` is null unless that has a pool.
  http::Call& attempt(Context& context, std::size_t index, upstream::Slot* slot, http::RequestHead& head,
                      const http::Body* body, http::CallObserver& observer);
  http::Call& send_to(Origin origin, const policy::Upstream& to, std::string_view key,
                      http::RequestHead& head, const http::Body* body, http::CallObserver& observer);
  const policy::Upstream& upstream_at(std::size_t index) const {
    return index == 0 ? upstream_ : upstream_.fallbacks[index - 1];
  }

  net::Loop& loop_;
  const policy::Upstream& upstream_;
  std::deque<http::Client> clients_;                ///< The upstream's, then each fallback's.
  std::vector<std::unique_ptr<PoolClient>> pools_;  ///< In the same order. Null where there is no pool.
  std::shared_ptr<upstream::Pacer> pacer_;          ///< Null unless the upstream is paced.
  std::shared_ptr<ChunkSupport> chunks_;
  net::Millis next_look_{};
  net::Millis quiet_until_{};
  std::size_t unreported_ = 0;
};

/// Tells the pacer what the context's paced call used, and lets go of it.
void end_paced_call(Context& context);

}  // namespace penstock::gateway
