#include "tools/demo/traffic.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace penstock::demo {
namespace {

constexpr std::size_t ticks_per_second = 10;
constexpr std::size_t max_in_flight = 100;

/// A key, a model and a project, which call in turn.
constexpr std::array<std::array<std::string_view, 3>, 5> callers{{
    {"demo-key-research", "claude-sonnet-5-5", "evals"},
    {"demo-key-support", "gpt-5.4", "tickets"},
    {"demo-key-research", "gpt-5.4", "search"},
    {"demo-key-sales", "gemini-3.8-flash", "outreach"},
    {"demo-key-support", "gemini-3.8-flash", "tickets"},
}};

}  // namespace

Traffic::Traffic(net::Loop& loop, const http::Url& gateway) : loop_(loop), client_(loop, gateway) {
  tick();
}

void Traffic::tick() {
  timer_.start(net::Millis{1000 / ticks_per_second});
  const double seconds = static_cast<double>(ticks_) / ticks_per_second;
  search("web-shop", 4 + 3 * std::sin(seconds / 9));
  search("mobile-app", 3 + 2 * std::cos(seconds / 14));
  search("partner-feed", 2.5);
  search("help-desk", 1.5);
  search("crawler", 30 * std::pow(std::cos(seconds / 13), 6));
  if (ticks_ % (8 * ticks_per_second) == 0) {
    for (int i = 0; i < 6; ++i) send({.target = "/report"});
  }
  if (ticks_ % (3 * ticks_per_second) == 0) {
    const auto [key, model, project] = callers.at(chats_++ % callers.size());
    chat(key, model, project);
  }
  // This one has no credit until the user grants it some.
  if (ticks_ % (4 * ticks_per_second) == 0) chat("demo-key-startup", "gemini-3.8-flash", "chatbot");
  ++ticks_;
}

void Traffic::search(std::string_view customer, double per_second) {
  const double expected = per_second / ticks_per_second;
  for (auto count = static_cast<int>(expected + std::uniform_real_distribution{}(random_)); count > 0;
       --count) {
    send({.target = "/search", .headers = {{"X-Customer", customer}}});
  }
}

void Traffic::chat(std::string_view key, std::string_view model, std::string_view project) {
  std::string prompt;
  for (int i = std::uniform_int_distribution{50, 350}(random_); i > 0; --i)
    prompt += "Sum up this week's tickets. ";
  send({.method = "POST",
        .target = "/v1/chat/completions",
        .headers = {{"x-api-key", key}, {"X-Project", project}}},
       fmt::format(R"({{"model":"{}","max_tokens":200,"messages":[{{"role":"user","content":"{}"}}]}})",
                   model, prompt));
}

void Traffic::send(const http::RequestHead& head, std::string_view body) {
  if (in_flight_.size() >= max_in_flight) return;
  const auto call = in_flight_.emplace(in_flight_.end());
  call->emplace(loop_, client_, head, body,
                [this, call](const http::FetchResult& /*response*/) { in_flight_.erase(call); });
}

}  // namespace penstock::demo
