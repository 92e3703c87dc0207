// Asks six questions from one thread, two at a time and ten a second. With a store, those limits hold for all
// the processes that share it.
//
//   OPENAI_API_KEY=... asio_example BASE_URL [REDIS_URL]
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <penstock/redis.hpp>
#include <stdexcept>
#include <string>

#include "await.hpp"

namespace asio = boost::asio;

namespace {

struct Limits {
  penstock::Concurrency slots;
  penstock::TokenBucket rate;
};

asio::awaitable<void> ask(Limits* limits, penstock::Client* client, int number) {
  const penstock::Permit slot = co_await example::acquire(limits->slots, std::chrono::seconds{30});
  if (!slot) throw std::runtime_error("no slot came free in time");
  co_await example::acquire(limits->rate);

  penstock::ChatRequest request{.model = "gpt-5.4", .max_tokens = 20};
  request.messages.push_back({"user", "What is " + std::to_string(number) + " squared?"});
  const penstock::Reply reply = co_await example::chat(*client, std::move(request));
  std::cout << number << ": " << reply.text << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: asio_example BASE_URL [REDIS_URL]\n";
    return 2;
  }
  const char* key = std::getenv("OPENAI_API_KEY");
  // It would rather wait for a slow store than count by itself.
  penstock::SharedStore store;
  if (argc == 3) {
    store = penstock::redis::connect(
        penstock::redis::Options{.url = argv[2], .timeout = std::chrono::seconds{5}});
  }
  Limits limits{penstock::Concurrency{{.capacity = 2, .store = store, .name = "slots"}},
                penstock::TokenBucket{{.rate = "10/s", .capacity = 1, .store = store, .name = "rate"}}};
  penstock::Client client{{.base_url = argv[1], .api_key = key != nullptr ? key : ""}};

  asio::io_context loop;
  std::exception_ptr failure;
  for (int number = 1; number <= 6; ++number) {
    asio::co_spawn(loop, ask(&limits, &client, number), [&](const std::exception_ptr& error) {
      if (error) failure = error;
    });
  }
  loop.run();
  if (failure) std::rethrow_exception(failure);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
