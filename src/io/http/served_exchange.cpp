#include "io/http/served_exchange.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "base/log/peer_problems.hpp"
#include "base/text/ascii.hpp"
#include "base/text/byte_set.hpp"
#include "io/http/server_state.hpp"

namespace penstock::http {
namespace {

/// `GET http://host/path` means `GET /path` with that host, whatever Host says.
bool split_absolute_target(RequestHead& head) {
  const std::string_view target = head.target;
  if (!text::starts_with_ignoring_case(target, "http://") &&
      !text::starts_with_ignoring_case(target, "https://")) {
    return false;
  }
  const auto host = target.find("//") + 2;
  const auto path = std::min(target.find_first_of("/?", host), target.size());
  head.authority = target.substr(host, path - host);
  head.target.erase(0, path);
  if (!head.target.starts_with('/')) head.target.insert(0, "/");
  return !head.authority.empty();
}

HttpError check_request(RequestHead& head) {
  if (head.method == std::string_view{"CONNECT"}) return {405, "CONNECT is not served."};
  const bool is_path = head.target.starts_with('/') || (head.target == "*" && head.method == "OPTIONS") ||
                       split_absolute_target(head);
  if (!is_path || head.target.find('#') != std::string::npos)
    return {400, "The target is not a path and a query."};
  static constexpr text::ByteSet host_bytes{[](unsigned char c) {
    return c > ' ' && std::string_view{"/\\@?#,"}.find(static_cast<char>(c)) == std::string_view::npos;
  }};
  if (!host_bytes.has_all(head.authority)) return {400, "Host is not a host and a port."};
  return {};
}

/// Stands in for an observer that was destroyed while its exchange was open.
struct NoObserver final : ExchangeObserver {
  void on_cancel() override {}
} no_observer;

void report_cancel(ExchangeObserver* observer) noexcept {
  if (observer != nullptr) check::contain("cancelling a request", [observer] { observer->on_cancel(); });
}

}  // namespace

ExchangeObserver::~ExchangeObserver() {
  if (observed_ != nullptr) observed_->on_observer_destroyed();
}

void ServedExchange::on_observer_destroyed() {
  observer_ = &no_observer;
  if (std::uncaught_exceptions() > 0) fail();
}

void ServedExchange::open(ServerState& server, const net::Stream& stream) {
  server_ = &server;
  opened_at_ = server.loop.now();
  id_ = server.next_id();
  attribution_.route.clear();
  attribution_.cause = {};
  attribution_.upstream.clear();
  status_ = 0;
  peer_ = stream.peer();
  tls_ = stream.is_tls();
  observer_ = nullptr;
  over_ = begun_ = reading_ = body_end_reported_ = continue_awaited_ = false;
  progress_ = 0;
}

void ServedExchange::adopt_id(std::string_view id) {
  if (is_usable_id(id)) id_ = id;
}

void ServedExchange::mark_over() noexcept {
  detach_observer();
  if (!std::exchange(over_, true))
    server_->count_response(status_, attribution_, server_->loop.now() - opened_at_);
}

void ServedExchange::dispatch(Handler& handler) {
  run_contained([&] {
    if (const HttpError error = check_request(head_)) {
      report_malformed(peer_, error.detail);
      return refuse(*this, error);
    }
    handler.handle(*this);
  });
  if (!check::invariant(over_ || observer_ != nullptr, "a handler ends or observes its exchange")) fail();
}

void ServedExchange::cancel() noexcept {
  ExchangeObserver* const observer = observer_;
  mark_over();
  report_cancel(observer);
}

void ServedExchange::cancel_with(const HttpError& error) noexcept {
  ExchangeObserver* const observer = observer_;
  end_with(error);
  report_cancel(observer);
}

void ServedExchange::fail() noexcept {
  end_with(internal_error);
}

void ServedExchange::end_with(const HttpError& error) noexcept {
  if (!over_ && !begun_) check::contain("sending an error", [&] { refuse(*this, error); });
  if (!over_) check::contain("aborting a response", [this] { abort(); });
}

bool ServedExchange::renews_timeout(std::size_t bytes) {
  progress_ += bytes;
  if (progress_ < 1024) return false;
  progress_ = 0;
  return true;
}

std::string describe(const HttpError& error) {
  return fmt::format(R"({{"title":"{}","status":{},"detail":"{}"}})"
                     "\n",
                     reason_phrase(error.status), error.status, error.detail);
}

void report_malformed(const ip::Endpoint& peer, std::string_view cause) {
  log::report(log::PeerProblem::malformed_http, "a request from {} could not be read: {}",
              peer.address.text().view(), cause);
}

void report_bound(const ip::Endpoint& peer, std::string_view cause) {
  log::report(log::PeerProblem::http_bound, "a request from {} passed a bound: {}",
              peer.address.text().view(), cause);
}

void refuse(Exchange& exchange, const HttpError& error) {
  exchange.respond(error.status, {{"Content-Type", "application/problem+json"}}, describe(error));
}

}  // namespace penstock::http
