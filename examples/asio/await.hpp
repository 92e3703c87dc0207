// Awaits Penstock's callbacks in Asio. Copy this file, or write the like for another event loop.
#pragma once

#include <boost/asio/async_result.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <exception>
#include <memory>
#include <penstock/client.hpp>
#include <penstock/penstock.hpp>
#include <utility>

namespace example {

namespace asio = boost::asio;

/// Calls `start` with a function that any thread may call once, with an exception or a result. That resumes
/// the coroutine on its own executor, which keeps running meanwhile.
template <class Result, class Start>
asio::awaitable<Result> await_callback(Start start) {
  const auto initiate = [](auto handler, const Start& begin) {
    // Asio's handlers can only be moved, and a std::function must be able to be copied.
    auto waiting = std::make_shared<decltype(handler)>(std::move(handler));
    begin([waiting, work = asio::make_work_guard(*waiting)](const std::exception_ptr& error,
                                                            Result result) mutable {
      asio::post(work.get_executor(),
                 [resume = std::move(*waiting), error, result = std::move(result)]() mutable {
                   resume(error, std::move(result));
                 });
      work.reset();
    });
  };
  return asio::async_initiate<decltype(asio::use_awaitable), void(std::exception_ptr, Result)>(
      initiate, asio::use_awaitable, std::move(start));
}

/// For `TokenBucket`, `Concurrency` and the other limiters without keys.
template <class Limiter>
auto acquire(Limiter& limiter, penstock::Deadline deadline = penstock::Deadline::forever()) {
  using Result = typename Limiter::Result;
  return await_callback<Result>([&limiter, deadline = std::move(deadline)](auto resume) {
    limiter.acquire_async([resume](Result result) mutable { resume(nullptr, std::move(result)); }, deadline);
  });
}

/// Throws `penstock::ClientError`.
inline asio::awaitable<penstock::Reply> chat(penstock::Client& client, penstock::ChatRequest request) {
  return await_callback<penstock::Reply>([&client, request = std::move(request)](auto resume) {
    client.chat_async(request,
                      [resume](const penstock::Reply& reply, const penstock::ClientError* error) mutable {
                        resume(error != nullptr ? std::make_exception_ptr(*error) : nullptr, reply);
                      });
  });
}

}  // namespace example
