#pragma once

#include <memory>
#include <utility>

#include "io/http/client.hpp"

namespace penstock::upstream {

/// The base of a call that stands between another call and its observer, and changes the response. Like any
/// call it is not owned by its user: it keeps itself alive from `begin` until `finish`.
class CallFilter : public http::Call, public http::CallObserver {
 public:
  bool may_have_arrived() const override { return inner_ == nullptr || inner_->may_have_arrived(); }
  void cancel() override { finish(); }
  void on_interim_response(const http::ResponseHead& head) override { observer_.on_interim_response(head); }

 protected:
  explicit CallFilter(http::CallObserver& observer) : observer_(observer) {}

  http::CallObserver& observer() const { return observer_; }
  /// Null once the upstream has ended or failed.
  http::Call* inner() const { return inner_; }
  void set_inner(http::Call* call) { inner_ = call; }
  void cancel_inner() {
    if (inner_ != nullptr) std::exchange(inner_, nullptr)->cancel();
  }

  void begin(std::shared_ptr<CallFilter> self, http::Call& call) {
    inner_ = &call;
    self_ = std::move(self);
  }
  bool is_over() const { return !self_; }
  /// Hold the result across a callback to the observer, which may cancel the call.
  std::shared_ptr<CallFilter> keep_alive() const { return self_; }

  /// Ends the call. The result keeps this object alive for a last callback.
  virtual std::shared_ptr<CallFilter> finish() {
    cancel_inner();
    return std::move(self_);
  }
  void finish_with_end(const http::Headers& trailers) { finish()->observer_.on_end(trailers); }
  void finish_with_failure(const http::Failure& failure) { finish()->observer_.on_failure(failure); }

 private:
  http::CallObserver& observer_;
  std::shared_ptr<CallFilter> self_;
  http::Call* inner_ = nullptr;
};

}  // namespace penstock::upstream
