#pragma once

#include <list>
#include <random>

#include "io/http/fetch.hpp"

namespace penstock::demo {

/// Made-up customers of the demo's gateway, so that its console has something to show. They use
/// routes and tenants of their own, so they use up none of the user's limits.
class Traffic {
 public:
  Traffic(net::Loop& loop, const http::Url& gateway);

 private:
  void tick();
  void search(std::string_view customer, double per_second);
  void chat(std::string_view key, std::string_view model, std::string_view project);
  void send(const http::RequestHead& head, std::string_view body = {});

  net::Loop& loop_;
  http::Client client_;
  std::list<std::optional<http::Fetch>> in_flight_;
  std::minstd_rand random_{std::random_device{}()};
  std::size_t ticks_ = 0;
  std::size_t chats_ = 0;
  net::Timer timer_{loop_, [this] { tick(); }};
};

}  // namespace penstock::demo
