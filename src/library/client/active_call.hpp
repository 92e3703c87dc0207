#pragma once

#include "library/client/provider.hpp"
#include "llm/event_splitter.hpp"
#include "upstream/provider_response.hpp"

// Private to this folder.
namespace penstock::client {

/// The longest response that is kept. The largest set of embeddings takes half of it.
inline constexpr std::size_t max_response_bytes = std::size_t{256} << 20;

/// One job on the session's loop: it holds its cost, makes the call, reads the response and settles.
class ActiveCall final : http::CallObserver, engine::PermitListener {
 public:
  struct Result {
    const Reply& reply;
    const ClientError* error;
    upstream::PacedCall::ResponseStats responses;
    bool unpriced;
  };
  /// Called once, and last, so it may destroy the call.
  using OnEnd = std::function<void(const Result&)>;

  /// Throws `ClientError` if the request cannot be sent as it stands.
  ActiveCall(Provider& provider, const Job& job, OnEnd on_end);

  /// Returns false, having done nothing, if only other calls' holds leave no room in the budget.
  bool begin();
  void fail(ClientError::Kind kind, std::string message, std::optional<core::Micros> retry_after = {});
  bool may_have_arrived() const { return call_ && call_->may_have_arrived(); }

 private:
  void on_decided() override {}  // The budget is in memory, so no permit is ever pending.
  void on_head(http::ResponseHead& head) override;
  void on_body(std::string_view bytes) override;
  void on_end(const http::Headers& trailers) override;
  void on_failure(const http::Failure& failure) override;

  void send();
  void read_body(std::string_view bytes, bool last);
  void read_event(std::string_view data);
  void fail_with_provider_error(int status, std::string_view body);
  void settle();
  void report(const ClientError* error);

  Provider& provider_;
  const Job& job_;
  OnEnd on_end_;
  llm::Request request_;
  std::optional<net::Timer> timeout_;
  core::Micros deadline_ = core::never;

  engine::Permit permit_;
  engine::Usage usage_;
  upstream::Meter meter_;
  std::shared_ptr<upstream::PacedCall> call_;
  std::optional<upstream::ProviderResponse> response_;
  llm::EventSplitter events_;
  std::string error_event_;
  std::size_t received_ = 0;
  Reply reply_;
};

}  // namespace penstock::client
