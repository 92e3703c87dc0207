#include <fmt/format.h>
#include <gmock/gmock.h>

#include <atomic>
#include <list>
#include <penstock/client.hpp>
#include <thread>

#include "io/http/server.hpp"
#include "io/runtime/loop_thread.hpp"
#include "library/client/chat_format.hpp"

namespace penstock {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using Kind = ClientError::Kind;

constexpr auto whole_response =
    R"({"choices":[{"index":0,"message":{"content":"Hi"},"finish_reason":"stop"}],)"
    R"("usage":{"prompt_tokens":10,"completion_tokens":5}})";
constexpr auto first_event = "data: {\"choices\":[{\"delta\":{\"content\":\"Hel\"}}]}\n\n";

/// A provider on loopback, whose responses the test scripts.
class ClientCalls : public testing::Test, http::Handler, http::ExchangeObserver {
 protected:
  using Script = std::function<void(http::Exchange&)>;

  void TearDown() override {
    thread_.call([this] { server_.reset(); });
  }

  ClientOptions serve(Script script) {
    script_ = std::move(script);
    thread_.call([this] { server_.emplace(thread_.loop(), port_, static_cast<http::Handler&>(*this)); });
    return {.base_url = fmt::format("http://127.0.0.1:{}/v1", port_.endpoint().port),
            .api_key = "sk-secret-key"};
  }

  static Script respond(int status, const std::string& body, const http::Headers& headers = {}) {
    return [=](http::Exchange& exchange) { exchange.respond(status, headers, body); };
  }

  static void begin_stream(http::Exchange& exchange) {
    exchange.begin({200, {{"Content-Type", "text/event-stream"}}});
    exchange.write(first_event);
  }

  static ClientError error_of(const std::function<void()>& call) {
    try {
      call();
    } catch (const ClientError& error) {
      return error;
    }
    throw std::logic_error{"the call did not fail"};
  }

  const ChatRequest hello{.model = "m", .messages = {{"user", "Hello"}}};
  std::atomic<int> calls = 0;
  std::atomic<int> hang_ups = 0;

 private:
  void handle(http::Exchange& exchange) override {
    ++calls;
    calls.notify_all();
    exchange.observe(*this);
    script_(exchange);
  }
  void on_cancel() override {
    ++hang_ups;
    hang_ups.notify_all();
  }

  Script script_;
  net::Port port_{*ip::Endpoint::parse("127.0.0.1:0")};
  runtime::LoopThread thread_;
  std::optional<http::Server> server_;
};

TEST_F(ClientCalls, ManyThreadsShareOneClientAndItsStatistics) {
  auto options = serve(respond(200, whole_response, {{"x-ratelimit-remaining-tokens", "900000"}}));
  options.tier = tiers::enterprise;
  options.prices = {{"m", 2, 8}};
  Client client{options};
  {
    std::list<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] {
        auto later = client.chat_async(hello);
        for (int j = 0; j < 9; ++j) EXPECT_EQ(client.chat(hello).text, "Hi");
        EXPECT_EQ(later.get().usage.nano_usd, 60'000);
      });
    }
  }
  EXPECT_THAT(
      client.statistics().summary(),
      testing::MatchesRegex(
          "40 requests, 400 tokens in, 200 out, .0.0024, waited .* s, tier enterprise, 900000 tokens left"));
}

TEST_F(ClientCalls, ACallbackGetsTheReplyOrTheErrorAndCannotWaitForItsOwnClient) {
  Client client{serve(respond(200, whole_response))};
  std::promise<std::string> text;
  client.chat_async(hello, [&](const Reply& reply, const ClientError* error) {
    EXPECT_EQ(error, nullptr);
    EXPECT_THROW(client.chat(hello), std::logic_error);
    text.set_value(reply.text);
    throw std::runtime_error("this harms no other call");
  });
  EXPECT_EQ(text.get_future().get(), "Hi");

  std::promise<Kind> kind;
  client.chat_async({.model = "m", .messages = hello.messages, .extra = "{"},
                    [&](const Reply& /*reply*/, const ClientError* error) { kind.set_value(error->kind()); });
  EXPECT_EQ(kind.get_future().get(), Kind::bad_request);
}

TEST_F(ClientCalls, AStreamsCallbacksGetItsTextAndItsCancellation) {
  Client client{serve(begin_stream)};
  std::stop_source stop;
  ChatRequest request = hello;
  request.stop = stop.get_token();
  std::string text;
  std::promise<Kind> kind;
  client.chat_stream_async(
      request,
      [&](std::string_view piece) {
        text += piece;
        stop.request_stop();
      },
      [&](const Reply& /*reply*/, const ClientError* error) { kind.set_value(error->kind()); });
  EXPECT_EQ(kind.get_future().get(), Kind::cancelled);
  EXPECT_EQ(text, "Hel");
}

TEST_F(ClientCalls, AKnownModelNeedsNoPrice) {
  Client client{serve(respond(200, whole_response))};
  auto request = hello;
  request.model = "gpt-4.1";
  EXPECT_EQ(client.chat(request).usage.nano_usd, 60'000);
  EXPECT_EQ(client.statistics().unpriced, 0);
}

TEST_F(ClientCalls, RetriesA429AfterTheAdvisedWait) {
  Client client{serve([&](http::Exchange& exchange) {
    (calls == 1 ? respond(429, "{}", {{"retry-after-ms", "30"}}) : respond(200, whole_response))(exchange);
  })};
  const Reply reply = client.chat(hello);
  EXPECT_EQ(reply.attempts, 2);
  EXPECT_GE(reply.waited, 30ms);
  EXPECT_EQ(client.statistics().rate_limited, 1);
}

TEST_F(ClientCalls, LongAdvisedWaitFailsAtOnceAndHoldsBackLaterCalls) {
  Client client{serve(respond(429, "{}", {{"Retry-After", "3600"}}))};
  for (int i = 0; i < 2; ++i) {
    const auto error = error_of([&] { client.chat(hello); });
    EXPECT_EQ(error.kind(), Kind::rate_limited);
    EXPECT_GT(error.retry_after(), 3500s);
  }
  EXPECT_EQ(calls, 1);
}

TEST_F(ClientCalls, EmptyAccountGetsOneAttemptAndTheKeyStaysOutOfTheError) {
  Client client{
      serve(respond(429, R"({"error":{"code":"insufficient_quota","message":"sk-secret-key is empty"}})"))};
  const auto error = error_of([&] { client.chat(hello); });
  EXPECT_EQ(error.kind(), Kind::out_of_credit);
  EXPECT_THAT(error.what(), HasSubstr("* is empty"));
  EXPECT_THAT(error.reply().body, Not(HasSubstr("secret")));
  EXPECT_EQ(calls, 1);
}

TEST_F(ClientCalls, StreamThatHasBegunIsNotRetried) {
  Client client{serve([&](http::Exchange& exchange) {
    begin_stream(exchange);
    if (calls == 1) return exchange.abort();
    if (calls == 2) exchange.write("data: {\"error\":{\"type\":\"overloaded_error\"}}\n\n");
    exchange.end();
  })};
  for (const Kind kind : {Kind::connection, Kind::server_error, Kind::connection}) {
    std::string heard;
    const auto error = error_of([&] { client.chat_stream(hello, [&](auto text) { heard += text; }); });
    EXPECT_EQ(error.kind(), kind);
    EXPECT_EQ(heard, "Hel");
    EXPECT_GT(error.reply().usage.output_tokens, 0);
  }
  EXPECT_EQ(calls, 3);
}

TEST_F(ClientCalls, ReadsAStreamWithNoContentTypeAndHidesTheKeyInIt) {
  auto options = serve(
      respond(200, R"(data: {"choices":[{"delta":{"content":"sk-0123456789abcdef"},"finish_reason":"stop"}]})"
                   "\n\n"));
  options.api_key = "sk-0123456789abcdef";
  Client client{options};
  EXPECT_EQ(client.chat_stream(hello, [](auto /*text*/) {}).text, std::string(19, '*'));
}

TEST_F(ClientCalls, ThrowingFromAStreamHangsUp) {
  Client client{serve(begin_stream)};
  EXPECT_THROW(client.chat_stream(hello, [](auto /*text*/) { throw std::out_of_range{"enough"}; }),
               std::out_of_range);
  hang_ups.wait(0);
}

TEST_F(ClientCalls, EndsOnStopOnTimeoutAndWithItsClient) {
  std::optional<Client> client{serve([](http::Exchange& /*exchange*/) {})};
  const std::stop_source stop;
  auto stopped = client->chat_async({.model = "m", .stop = stop.get_token()});
  calls.wait(0);
  std::stop_source{stop}.request_stop();
  EXPECT_EQ(error_of([&] { stopped.get(); }).kind(), Kind::cancelled);
  hang_ups.wait(0);

  EXPECT_EQ(error_of([&] { client->chat({.model = "m", .timeout = 20ms}); }).kind(), Kind::timed_out);
  auto orphan = client->chat_async(hello);
  client.reset();
  EXPECT_EQ(error_of([&] { orphan.get(); }).kind(), Kind::cancelled);
}

TEST_F(ClientCalls, WhatCannotSucceedIsNeverSent) {
  auto options = serve(respond(200, whole_response));
  options.tokens_per_minute = 100;
  Client client{options};
  EXPECT_EQ(error_of([&] { client.chat({.model = "m", .max_tokens = 101}); }).kind(), Kind::too_large);
  EXPECT_EQ(error_of([&] { client.chat({.model = "m", .extra = "[1]"}); }).kind(), Kind::bad_request);
  EXPECT_EQ(error_of([&] { client.post({"/v1/x HTTP/1.1\r\n", "{}"}); }).kind(), Kind::bad_request);
  EXPECT_EQ(calls, 0);
}

TEST(ClientSetup, WrongOptionsAreRefused) {
  EXPECT_THROW(Client({.base_url = "localhost"}), std::invalid_argument);
  EXPECT_THROW(Client({.base_url = "http://127.0.0.1:1", .requests_per_minute = 0}), std::invalid_argument);
  EXPECT_THROW(Client({.base_url = "http://127.0.0.1:1", .prices = {{"m", -1, 0}}}), std::invalid_argument);
}

TEST(Dialect, VersionIsNeverDoubledOrLost) {
  for (const auto* base : {"/", "/v1", "/v1/"}) {
    EXPECT_EQ(client::join_target(Api::openai, base, "/v1/chat/completions"), "/v1/chat/completions");
    EXPECT_EQ(client::join_target(Api::openai, base, "embeddings"), "/v1/embeddings");
    EXPECT_EQ(client::join_target(Api::anthropic, base, "/v1/messages"), "/v1/messages");
  }
  EXPECT_EQ(client::join_target(Api::openai, "/v1beta/openai/", "/v1/embeddings"),
            "/v1beta/openai/embeddings");
  EXPECT_EQ(client::join_target(Api::anthropic, "/claude", "/v1/messages"), "/claude/v1/messages");
  EXPECT_EQ(client::join_target(Api::azure, "/openai/deployments/d?api-version=1", "/v1/embeddings"),
            "/openai/deployments/d/embeddings?api-version=1");
}

TEST(Dialect, ChatBodies) {
  const ChatRequest chat{
      "m", {{"system", "Be \"brief\""}, {"user", "Hi"}}, 9, R"({"top_p": 0.7, "model": "n"})"};
  EXPECT_EQ(
      client::write_chat({.api = Api::anthropic}, chat, true).body,
      R"({"messages":[{"role":"user","content":"Hi"}],"system":"Be \"brief\"","max_tokens":9,"stream":true,"top_p":0.7,"model":"n"})");
  EXPECT_THAT(client::write_chat({.api = Api::azure}, chat, false).body,
              HasSubstr(R"("max_completion_tokens":9)"));
}

}  // namespace
}  // namespace penstock
