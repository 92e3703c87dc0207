#include <fmt/format.h>

#include <penstock/client.hpp>

#include "base/check/contain.hpp"
#include "base/text/plural.hpp"
#include "library/client/chat_format.hpp"
#include "library/client/session.hpp"
#include "limits/core/spelling.hpp"

namespace penstock {
namespace {

/// A program's callback that throws is logged, and harms no other call.
template <class... Args>
std::function<void(Args...)> contained(std::function<void(Args...)> callback) {
  if (!callback) throw std::invalid_argument("the callback is empty");
  return [callback = std::move(callback)](Args... args) {
    check::contain("running a client's callback", [&] { callback(args...); });
  };
}

template <class Start>
std::future<Reply> as_future(Start start) {
  const auto promise = std::make_shared<std::promise<Reply>>();
  auto future = promise->get_future();
  start([promise](const Reply& reply, const ClientError* error) {
    if (error != nullptr) return promise->set_exception(std::make_exception_ptr(*error));
    promise->set_value(reply);
  });
  return future;
}

/// `job` has only its callbacks.
void start_chat(client::Session& session, const ChatRequest& request, client::Job job) {
  try {
    job.request = client::write_chat(session.settings().options, request, job.on_text != nullptr);
  } catch (const ClientError& error) {
    return session.post([error, on_done = std::move(job.on_done)] { on_done(error.reply(), &error); });
  }
  session.start(std::move(job));
}

}  // namespace

std::string ClientStatistics::summary() const {
  auto line = text::counted(requests, "request");
  if (failures + retries + rate_limited > 0) {
    line += fmt::format(" ({} failed, {}, {} rate limited)", failures,
                        text::counted(retries, "retry", "retries"), rate_limited);
  }
  line += fmt::format(", {} in, {} out", text::counted(usage.input_tokens, "token"), usage.output_tokens);
  if (usage.nano_usd > 0 || unpriced == 0) {
    line += fmt::format(", ${}", core::format_dollars(core::Money{usage.nano_usd}));
    if (unpriced > 0) line += fmt::format(" and {} unpriced", unpriced);
  }
  line += fmt::format(", waited {:.1f} s, tier {}", core::in_seconds(waited), tier);
  if (remaining_requests) line += fmt::format(", {} left", text::counted(*remaining_requests, "request"));
  if (remaining_tokens) line += fmt::format(", {} left", text::counted(*remaining_tokens, "token"));
  return line;
}

Client::Client(const ClientOptions& options)
    : session_(std::make_unique<client::Session>(client::Settings{options})) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

Reply Client::chat(const ChatRequest& request) {
  session_->expect_other_thread();
  return chat_async(request).get();
}

std::future<Reply> Client::chat_async(const ChatRequest& request) {
  return as_future([&](ReplyCallback on_done) { chat_async(request, std::move(on_done)); });
}

void Client::chat_async(const ChatRequest& request, ReplyCallback on_done) {
  start_chat(*session_, request, {.on_done = contained(std::move(on_done))});
}

Reply Client::chat_stream(const ChatRequest& request, const std::function<void(std::string_view)>& on_text) {
  session_->expect_other_thread();
  return session_->stream(client::write_chat(session_->settings().options, request, true), on_text);
}

void Client::chat_stream_async(const ChatRequest& request, std::function<void(std::string_view)> on_text,
                               ReplyCallback on_done) {
  start_chat(*session_, request,
             {.on_done = contained(std::move(on_done)), .on_text = contained(std::move(on_text))});
}

Reply Client::post(const RawRequest& request) {
  session_->expect_other_thread();
  return post_async(request).get();
}

std::future<Reply> Client::post_async(const RawRequest& request) {
  return as_future([&](ReplyCallback on_done) { post_async(request, std::move(on_done)); });
}

void Client::post_async(const RawRequest& request, ReplyCallback on_done) {
  session_->start({request, contained(std::move(on_done))});
}

ClientStatistics Client::statistics() const {
  return session_->statistics();
}

}  // namespace penstock
