#include "base/check/log_handler.hpp"

#include <memory>
#include <mutex>
#include <utility>

namespace penstock {
namespace {

using LogHandler = std::function<void(LogLevel, std::string_view)>;

struct CurrentHandler {
  std::mutex mutex;
  std::shared_ptr<const LogHandler> handler;
};

/// Never destroyed, since a static limiter may log as the program ends.
CurrentHandler& current_handler() {
  static auto* const current = new CurrentHandler;
  return *current;
}

}  // namespace

void set_log_handler(LogHandler handler) {
  auto replaced = handler ? std::make_shared<const LogHandler>(std::move(handler)) : nullptr;
  const std::lock_guard lock{current_handler().mutex};
  current_handler().handler.swap(replaced);
}

bool check::give_to_log_handler(LogLevel level, std::string_view message) noexcept {
  try {
    std::unique_lock lock{current_handler().mutex};
    const auto handler = current_handler().handler;
    lock.unlock();
    if (handler) (*handler)(level, message);
    return handler != nullptr;
  } catch (...) {
    return false;
  }
}

}  // namespace penstock
