#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <penstock/api.hpp>
#include <penstock/log.hpp>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// A client for LLM providers that paces itself. Link penstock::client.
namespace penstock {

namespace client {
class Session;
}

/// A plan's limits, for a minute.
struct Tier {
  std::string name;
  std::int64_t requests = 0;
  std::int64_t tokens = 0;
};

namespace tiers {
inline const Tier free{"free", 60, 60'000};
inline const Tier pro{"pro", 600, 600'000};
inline const Tier enterprise{"enterprise", 6000, 6'000'000};
}  // namespace tiers

/// US dollars for a million tokens.
struct Price {
  std::string model;  ///< `*` stands for any text.
  double input = 0;
  double output = 0;
  std::optional<double> cached_input{};  ///< By default `input`.
};

struct ClientOptions {
  /// As for the provider's own SDK, such as `https://api.openai.com/v1` or `https://api.anthropic.com`.
  std::string base_url{};
  std::string api_key{};
  Api api = Api::openai;

  /// The client stays within these, and within whatever limits the provider's headers show.
  std::optional<Tier> tier{};
  std::optional<std::int64_t> requests_per_minute{};  ///< In place of the tier's.
  std::optional<std::int64_t> tokens_per_minute{};
  /// A `redis://` URL. All clients of one store, address and key share one quota.
  std::string store{};

  std::vector<Price> prices{};
  int retries = 4;
  /// A call that the provider tells to wait for longer fails at once, with the advised wait.
  std::chrono::milliseconds longest_wait = std::chrono::seconds{60};
  /// The longest that the provider may be silent during an attempt.
  std::chrono::milliseconds silence_timeout = std::chrono::minutes{10};
  std::size_t max_waiting = 100'000;  ///< Calls that wait for their turn. One more fails at once.
  std::vector<std::pair<std::string, std::string>> headers{};  ///< Sent with every call.
  std::string ca_file{};  ///< Trusted in place of the system's authorities.
};

struct Message {
  std::string role;  ///< `system`, `user` or `assistant`.
  std::string content;
};

struct ChatRequest {
  std::string model{};
  std::vector<Message> messages{};
  std::optional<std::int64_t> max_tokens{};  ///< Anthropic needs one, and gets 4096 by default.
  /// A JSON object of further fields, such as `{"temperature": 0}`. They replace any of the same name.
  std::string extra{};
  /// For the whole call, its waits and retries included.
  std::optional<std::chrono::milliseconds> timeout{};
  std::stop_token stop{};  ///< Cancels the call.
};

/// A call to any endpoint, such as `/v1/embeddings`.
struct RawRequest {
  std::string path{};
  std::string body{};  ///< JSON.
  std::optional<std::chrono::milliseconds> timeout{};
  std::stop_token stop{};
};

/// Cache reads are part of `input_tokens`.
struct TokenUsage {
  std::int64_t input_tokens = 0;
  std::int64_t cached_input_tokens = 0;
  std::int64_t output_tokens = 0;
  std::int64_t nano_usd = 0;  ///< Exact. A model with no price counts for nothing.

  double usd() const { return static_cast<double>(nano_usd) / 1e9; }
};

struct Reply {
  std::string text;           ///< Of the first choice.
  std::string finish_reason;  ///< In the provider's words, such as `stop` or `end_turn`.
  std::string body;           ///< The provider's JSON; for a stream, that of each event on a line.
  std::string request_id;
  int status = 0;
  TokenUsage usage;  ///< Estimated if the provider reported none.
  int attempts = 0;
  std::chrono::microseconds waited{};  ///< For its turn, and between attempts.
  bool cost_is_known = true;           ///< False if it used tokens of a model with no price.
};

/// A call that failed, after any retries. The message never holds the key.
class ClientError : public std::runtime_error {
 public:
  enum class Kind {
    rate_limited,
    out_of_credit,
    too_large,  ///< It exceeds a whole limit, so can never fit.
    rejected,   ///< The provider refused the request or the key.
    server_error,
    connection,   ///< There was no response, or it was cut short.
    bad_request,  ///< It was never sent.
    over_budget,  ///< Only under `penstock batch --budget`.

    timed_out,
    cancelled,
  };

  ClientError(Kind kind, const std::string& message, Reply reply = {},
              std::optional<std::chrono::microseconds> retry_after = {})
      : std::runtime_error(message),
        kind_(kind),
        reply_(std::make_shared<const Reply>(std::move(reply))),
        retry_after_(retry_after) {}

  Kind kind() const { return kind_; }
  /// Whatever had come: the status (0 if none), an error's body, a cut stream's text.
  const Reply& reply() const { return *reply_; }
  /// The wait that the provider advised.
  std::optional<std::chrono::microseconds> retry_after() const { return retry_after_; }

 private:
  Kind kind_;
  std::shared_ptr<const Reply> reply_;
  std::optional<std::chrono::microseconds> retry_after_;
};

/// What a client's finished calls came to.
struct ClientStatistics {
  std::int64_t requests = 0;
  std::int64_t failures = 0;
  std::int64_t retries = 0;
  std::int64_t rate_limited = 0;  ///< Responses with status 429.
  std::int64_t unpriced = 0;      ///< Responses from models with no price.
  TokenUsage usage;
  std::chrono::microseconds waited{};  ///< Summed over calls.
  /// As the provider last reported them.
  std::optional<std::int64_t> remaining_requests;
  std::optional<std::int64_t> remaining_tokens;
  std::string tier;  ///< The tier's name, `custom` for given numbers, or `learned`.

  /// One line for people.
  std::string summary() const;
};

/// Gets a call's result once, on the client's own thread, so it must not block, nor destroy the client.
/// `error` is null on success; otherwise `reply` is whatever had come. Both last only for the call.
using ReplyCallback = std::function<void(const Reply& reply, const ClientError* error)>;

/// Safe across threads. Calls throw `ClientError`, or their futures hold it.
class Client {
 public:
  /// Throws std::invalid_argument for a wrong option. It waits briefly for a store, and connects to the
  /// provider at the first call.
  explicit Client(const ClientOptions& options);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  /// Cancels the calls that are still open.
  ~Client();

  Reply chat(const ChatRequest& request);
  std::future<Reply> chat_async(const ChatRequest& request);
  void chat_async(const ChatRequest& request, ReplyCallback on_done);
  /// Calls `on_text` on this thread with each piece as it comes. If that throws, the call is cancelled.
  Reply chat_stream(const ChatRequest& request, const std::function<void(std::string_view)>& on_text);
  /// Returns at once, and calls `on_text` on the client's own thread.
  void chat_stream_async(const ChatRequest& request, std::function<void(std::string_view)> on_text,
                         ReplyCallback on_done);

  Reply post(const RawRequest& request);
  std::future<Reply> post_async(const RawRequest& request);
  void post_async(const RawRequest& request, ReplyCallback on_done);

  ClientStatistics statistics() const;

 private:
  std::unique_ptr<client::Session> session_;
};

}  // namespace penstock
