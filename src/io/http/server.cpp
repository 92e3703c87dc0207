#include "io/http/server.hpp"

#include <utility>

#include "base/check/contain.hpp"
#include "io/http/date.hpp"
#include "io/http/http1_connection.hpp"
#include "io/http/http2_connection.hpp"
#include "io/http/server_state.hpp"

namespace penstock::http {

ServerState::ServerState(net::Loop& its_loop, Handler& its_handler, const ServerOptions& its_options)
    : loop{its_loop},
      handler{its_handler},
      options{its_options},
      http1_exchanges{its_loop},
      http2_exchanges{its_loop},
      check_drained{its_loop, [this] {
                      if (connections.empty() && on_drained) std::exchange(on_drained, {})();
                    }} {}

void ServerState::add(const std::shared_ptr<Connection>& connection) {
  connection->position_ = connections.insert(connections.end(), connection);
  if (draining) connection->drain();
}

void ServerState::remove(Connection& connection) {
  loop.dispose(std::move(*connection.position_));
  connections.erase(connection.position_);
  if (draining) check_drained.schedule();
}

std::string_view ServerState::date() {
  if (std::exchange(date_checked_at, loop.now()) == loop.now()) return cached_date;
  const auto second = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (std::exchange(cached_second, second) != second) cached_date = format_date(second);
  return cached_date;
}

void ServerState::count_response(int status, const Attribution& attribution, net::Millis duration) noexcept {
  if (options.on_response)
    check::contain("counting a response", [&] { options.on_response(status, attribution, duration); });
}

Server::Server(net::Loop& loop, const net::Port& port, Handler& handler, const ServerOptions& options)
    : state_{std::make_unique<ServerState>(loop, handler, options)} {
  state_->listener.emplace(
      loop, port, [state = state_.get()](net::Stream stream) { serve_http1(*state, std::move(stream)); },
      closing_response({503, "There are too many connections."}),
      [state = state_.get()] { state->count_response(503); });
}

Server::~Server() {
  state_->listener.reset();
  while (!state_->connections.empty()) state_->connections.front()->drop();
}

void Server::set_idle_timeout(std::optional<std::chrono::microseconds> timeout) {
  state_->options.idle_timeout =
      timeout ? std::chrono::ceil<net::Millis>(*timeout) : ServerOptions{}.idle_timeout;
}

void Server::drain(net::Task done) {
  state_->loop.verify_thread();
  state_->listener.reset();
  state_->draining = true;
  state_->on_drained = std::move(done);
  for (const auto& connection : state_->connections) connection->drain();
  state_->check_drained.schedule();
}

}  // namespace penstock::http
