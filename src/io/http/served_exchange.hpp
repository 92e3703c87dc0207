#pragma once

#include <cstddef>
#include <string>

#include "base/check/contain.hpp"
#include "base/check/invariant.hpp"
#include "io/http/exchange.hpp"
#include "io/http/http1_parser.hpp"

namespace penstock::http {

struct ServerState;

inline constexpr HttpError internal_error{500, "The request could not be handled."};

/// What exchanges have in common, whatever their version.
class ServedExchange : public Exchange {
 public:
  const RequestHead& request() const final { return head_; }
  const ip::Endpoint& peer() const final { return peer_; }
  bool is_tls() const final { return tls_; }
  std::string_view id() const final { return id_; }
  void adopt_id(std::string_view id) final;
  Attribution& attribution() final { return attribution_; }
  int status() const final { return status_; }
  void observe(ExchangeObserver& observer) final {
    if (over_) return;
    detach_observer();
    observer_ = &observer;
    observer.observed_ = this;
  }
  void fail() noexcept final;
  void on_observer_destroyed();

 protected:
  ~ServedExchange() = default;

  /// Readies this object for a request that came on `stream`.
  void open(ServerState& server, const net::Stream& stream);
  /// Gives the request to `handler` if its method, target and authority are valid, and otherwise refuses it.
  void dispatch(Handler& handler);
  /// Marks the exchange over, and counts it if it was not. The observer gets no more callbacks.
  void mark_over() noexcept;
  /// As `mark_over`, but tells the observer.
  void cancel() noexcept;
  /// Responds with `error`, or aborts a response that has begun. Then the observer gets `on_cancel`.
  void cancel_with(const HttpError& error) noexcept;
  /// Runs code of the handler or the observer. An exception ends this exchange only.
  template <class Step>
  void run_contained(Step step) noexcept {
    if (!check::contain("serving a request", step)) cancel_with(internal_error);
  }
  /// Whether a final head may be written now. A second one is a bug, which aborts the exchange.
  bool may_begin() {
    if (!over_ && !check::invariant(!begun_, "a response begins at most once")) abort();
    return !over_;
  }
  /// Whether the body may be written or ended now. Doing so before the head is a bug, which gives a 500.
  bool may_write() {
    if (!over_ && !check::invariant(begun_, "a response begins before it is written or ended")) fail();
    return !over_;
  }
  /// Whether the response has no body, whatever its head says.
  bool is_bodiless(int status) const {
    return status == 204 || status == 304 || head_.method == std::string_view{"HEAD"};
  }
  static bool states_length(int status, std::optional<std::uint64_t> length) {
    return length && status != 204 && (status != 304 || *length != 0);
  }
  /// Counts bytes of the request body. True once for each kilobyte, which is when its timeout restarts.
  bool renews_timeout(std::size_t bytes);

  RequestHead head_;
  ExchangeObserver* observer_ = nullptr;
  int status_ = 0;
  bool over_ = true;
  bool begun_ = false;    ///< The final head has been written.
  bool reading_ = false;  ///< The handler wants the body now.
  bool body_end_reported_ = false;
  bool continue_awaited_ = false;

 private:
  void detach_observer() {
    if (observer_ != nullptr && observer_->observed_ == this) observer_->observed_ = nullptr;
    observer_ = nullptr;
  }
  void end_with(const HttpError& error) noexcept;

  ServerState* server_ = nullptr;
  net::Millis opened_at_{};
  std::string id_;
  Attribution attribution_;
  ip::Endpoint peer_;
  bool tls_ = false;
  std::size_t progress_ = 0;
};

inline constexpr HttpError body_too_slow{408, "The body came too slowly."};

/// The problem+json body that explains an error.
std::string describe(const HttpError& error);
void refuse(Exchange& exchange, const HttpError& error);

/// Counts a request that could not be read, and logs its cause now and then.
void report_malformed(const ip::Endpoint& peer, std::string_view cause);
/// Logs and counts a peer that is turned away for the time or memory that it takes.
void report_bound(const ip::Endpoint& peer, std::string_view cause);

}  // namespace penstock::http
