#pragma once

#include <list>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>

#include "io/http/server.hpp"
#include "io/http/whole_body.hpp"
#include "wire/peer.hpp"

namespace penstock::http {

/// An exchange that the test answers, and what has happened to it.
struct Held final : ExchangeObserver {
  explicit Held(Exchange& held) : exchange{held}, request{held.request()} { held.observe(*this); }

  void on_cancel() override {
    cancelled = true;
    throw_if_asked();
  }
  void on_body(std::string_view bytes) override {
    body += bytes;
    throw_if_asked();
  }
  void on_body_end(const Headers& fields) override {
    trailers = fields;
    throw_if_asked();
  }
  void on_drain() override {
    drained = true;
    throw_if_asked();
  }
  bool is_waiting() const override {
    throw_if_asked();
    return false;
  }
  void throw_if_asked() const {
    if (throws) throw std::bad_alloc{};
  }

  Exchange& exchange;
  RequestHead request;
  std::string body;
  std::optional<Headers> trailers;
  bool cancelled = false;
  bool drained = false;
  bool throws = false;  ///< From every callback.
};

/// A server that holds `/hold`, echoes bodies of up to 100 bytes on `/echo`, and else answers with the
/// target.
struct Served final : Handler {
  explicit Served(const ServerOptions& options = {}) { server.emplace(loop, port, *this, options); }

  void handle(Exchange& exchange) override {
    ++handled;
    const RequestHead& request = exchange.request();
    if (request.path() == "/hold") {
      held.emplace_back(exchange);
    } else if (request.path() == "/echo") {
      read_whole_body(exchange, 100, [](Exchange& it, std::string_view body) { it.respond(200, {}, body); });
    } else if (request.path() == "/hold-and-throw") {
      held.emplace_back(exchange);
      throw std::bad_alloc{};
    } else if (request.path() == "/throw-with-body") {
      read_whole_body(exchange, 100, [](Exchange&, std::string_view) { throw std::bad_alloc{}; });
    } else if (request.path() == "/throw") {
      throw std::runtime_error{"as asked"};
    } else {
      exchange.respond(200, {}, '<' + request.target + '>');
    }
  }

  void until(const std::function<bool()>& done) { wire::run_until(loop, done); }

  Held& await_held(std::size_t count = 1) {
    until([&] { return held.size() >= count; });
    return held.back();
  }

  net::Loop loop;
  net::Port port{wire::any_loopback_port()};
  std::list<Held> held;
  int handled = 0;
  std::optional<Server> server;
};

}  // namespace penstock::http
