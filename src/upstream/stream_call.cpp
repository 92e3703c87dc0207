#include "upstream/stream_call.hpp"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/check/invariant.hpp"
#include "base/text/ascii.hpp"
#include "llm/errors.hpp"
#include "llm/stream_start.hpp"
#include "upstream/call_filter.hpp"
#include "upstream/inflating_call.hpp"

namespace penstock::upstream {
namespace {

/// The status that an error inside a stream stands for. None if another attempt would fail in the same way.
std::optional<int> status_for_retry(const llm::ProviderError& error) {
  if (error.kind == llm::ErrorKind::transient) return error.type == "overloaded_error" ? 529 : 503;
  if (error.kind == llm::ErrorKind::rate_limited || error.kind == llm::ErrorKind::out_of_credit) return 429;
  return std::nullopt;
}

class StreamCall final : public CallFilter {
 public:
  StreamCall(llm::Api api, bool may_retry, http::CallObserver& observer, SendBody send)
      : CallFilter(observer), api_(api), may_retry_(may_retry), send_(std::move(send)) {}

  /// `unedited` is the body without the `stream_options` that Penstock added, or null if it added none.
  void start(std::shared_ptr<StreamCall> self, const http::RequestHead& head, const http::Body& body,
             const http::Body* unedited) {
    if (unedited != nullptr) unedited_ = {head, unedited->kept()};
    begin(std::move(self), send_(head, body, *this));
  }

  bool write(std::string_view /*bytes*/) override {
    return check::invariant(false, "a streamed call is sent whole");
  }
  void end(const http::Headers& /*trailers*/) override { write({}); }

  void pause() override {
    paused_ = true;
    if (inner() != nullptr) inner()->pause();
  }

  void resume() override {
    paused_ = false;
    if (inner() != nullptr) inner()->resume();
  }

 private:
  /// A Responses stream opens with two copies of the request's instructions and tools.
  static constexpr std::size_t max_kept = std::size_t{256} << 10;

  static constexpr int max_opening_events = 3;

  struct WholeRequest {
    http::RequestHead head;
    http::Body body;
  };

  void on_head(http::ResponseHead& head) override {
    if (head.status != 400 && head.status != 422) unedited_.reset();
    const bool is_stream =
        head.status == 200 && !head.headers.contains("content-encoding") &&
        text::starts_with_ignoring_case(head.headers.find("content-type").value_or(""), "text/event-stream");
    if (is_stream) start_.emplace(may_retry_ ? max_opening_events : 0);
    if (!unedited_ && !start_) return observer().on_head(head);
    kept_head_ = head;
  }

  void on_body(std::string_view bytes) override {
    if (!kept_head_) return observer().on_body(bytes);
    kept_body_ += bytes;
    const bool is_settled = start_ && start_->read(bytes);
    if (is_settled && start_->error()) {
      const llm::ProviderError error = llm::read_error(200, *start_->error());
      if (const auto status = status_for_retry(error)) return fail_as(*status, error);
    }
    if (is_settled || kept_body_.size() > max_kept) pass_on_kept();
  }

  void on_end(const http::Headers& trailers) override {
    set_inner(nullptr);
    if (kept_head_ && unedited_ && kept_body_.find("stream_options") != std::string::npos)
      return send_unedited();
    if (pass_on_kept()) finish_with_end(trailers);
  }

  void on_failure(const http::Failure& failure) override {
    set_inner(nullptr);
    if (pass_on_kept()) finish_with_failure(failure);
  }

  void send_unedited() {
    const WholeRequest request = *std::exchange(unedited_, std::nullopt);
    kept_head_.reset();
    kept_body_.clear();
    set_inner(&send_(request.head, request.body, *this));
    if (paused_) inner()->pause();
  }

  void fail_as(int status, const llm::ProviderError& error) {
    cancel_inner();
    const std::string_view code =
        error.kind == llm::ErrorKind::out_of_credit ? "insufficient_quota" : std::string_view{error.code};
    kept_body_ =
        api_ == llm::Api::anthropic ? *start_->error() : llm::error_body(api_, status, code, error.message);
    kept_head_->status = status;
    kept_head_->headers.set("Content-Type", "application/json");
    kept_head_->content_length = kept_body_.size();
    if (pass_on_kept()) finish_with_end({});
  }

  /// Returns false if the observer cancelled the call meanwhile, which has destroyed this object.
  bool pass_on_kept() {
    if (!kept_head_) return true;
    const auto alive = keep_alive();
    http::ResponseHead head = *std::exchange(kept_head_, std::nullopt);
    const std::string body = std::exchange(kept_body_, {});
    unedited_.reset();
    start_.reset();
    observer().on_head(head);
    if (!is_over() && !body.empty()) observer().on_body(body);
    return !is_over();
  }

  llm::Api api_;
  bool may_retry_;
  SendBody send_;
  bool paused_ = false;

  std::optional<WholeRequest> unedited_;  ///< Set while the server may yet refuse the edit.
  std::optional<llm::StreamStart> start_;
  std::optional<http::ResponseHead> kept_head_;
  std::string kept_body_;
};

}  // namespace

SendBody send_inflating(net::Loop& loop, http::Client& client, http::CallOptions options) {
  return [&loop, &client, options](const http::RequestHead& head, const http::Body& body,
                                   http::CallObserver& observer) -> http::Call& {
    return call_inflating(loop, observer, [&](http::CallObserver& inflating) -> http::Call& {
      return client.send(head, body, inflating, options);
    });
  };
}

http::Call& call_for_stream(const llm::Request& request, llm::Api api, bool may_retry,
                            const http::RequestHead& head, const http::Body& body,
                            http::CallObserver& observer, SendBody send) {
  http::Body edited = body;
  const auto& edit = request.usage_edit;
  if (edit) edited.add(*edit);
  const bool was_added = edit && edit->text == llm::added_stream_options;
  const auto call = std::make_shared<StreamCall>(api, may_retry, observer, std::move(send));
  call->start(call, head, edited, was_added ? &body : nullptr);
  return *call;
}

}  // namespace penstock::upstream
