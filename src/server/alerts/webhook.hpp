#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/http/fetch.hpp"
#include "policy/config/alerts.hpp"

namespace penstock::alerts {

/// Posts events to one URL, signed as Standard Webhooks describes.
class Webhook {
 public:
  static constexpr std::chrono::seconds timeout{15};

  /// Is told why the event was not taken, in words that hold no part of the URL. Empty if it was taken.
  using Done = std::function<void(const std::string& problem)>;

  Webhook(net::Loop& loop, const config::Alerts& settings);

  /// The result must be destroyed before this object, and may be destroyed by `done`.
  std::unique_ptr<http::Fetch> post(const std::string& id, std::string_view body, core::Micros wall,
                                    Done done);

 private:
  net::Loop& loop_;
  http::Url url_;
  std::string signing_key_;
  http::Client client_;
};

}  // namespace penstock::alerts
