#include "base/check/invariant.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "base/check/log_handler.hpp"
#include "base/check/report.hpp"

namespace penstock::check {
namespace {

#ifdef NDEBUG
constexpr bool aborts = false;
#else
constexpr bool aborts = true;
#endif

void print(std::string_view message) {
  std::fprintf(stderr, "penstock: %.*s\n", static_cast<int>(message.size()), message.data());
}

std::atomic<std::uint64_t> failed{0};
std::atomic<void (*)(std::string_view)> reporter{print};

}  // namespace

void fail(const char* rule, const char* file, int line) noexcept {
  const std::uint64_t count = ++failed;
  // A bug that every request meets must not flood the log.
  if (count > 10 && !std::has_single_bit(count)) return;

  const std::string_view path = file;
  const char* name = file + (path.rfind('/') + 1);
  std::array<char, 400> message{};
  std::snprintf(message.data(), message.size(), "internal error, please report it: expected that %s (%s:%d)",
                rule, name, line);
  if (aborts) {
    print(message.data());
    std::abort();
  }
  report(message.data());
}

void report(std::string_view message) noexcept {
  if (give_to_log_handler(LogLevel::error, message)) return;
  try {
    reporter.load()(message);
  } catch (...) {
    print(message);  // The log needs memory, and this does not.
  }
}

std::uint64_t failures() noexcept {
  return failed;
}

void report_to(void (*report)(std::string_view message)) noexcept {
  reporter = report;
}

}  // namespace penstock::check
