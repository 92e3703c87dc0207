#include "base/log/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "base/check/invariant.hpp"
#include "base/check/log_handler.hpp"
#include "base/text/escape.hpp"

namespace penstock::log {
namespace {

std::atomic<Level> least_level{Level::info};
std::atomic<Format> line_format{Format::text};

spdlog::logger logger_with(const char* pattern) {
  spdlog::logger logger{"", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  logger.set_pattern(pattern, spdlog::pattern_time_type::utc);
  logger.set_level(spdlog::level::debug);
  return logger;
}

}  // namespace

void configure(Level least, Format format) {
  least_level = least;
  line_format = format;
  check::report_to([](std::string_view message) { write(Level::error, message); });
}

void write(Level level, std::string_view message) {
  if (level < least_level) return;
  const std::string printable = text::printable(message);
  if (check::give_to_log_handler(static_cast<LogLevel>(level), printable)) return;
  static auto text_logger = logger_with("%Y-%m-%dT%H:%M:%S.%eZ %l %v");
  static auto json_logger = logger_with(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})");
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  const auto spdlog_level = levels.at(static_cast<std::size_t>(level));
  if (line_format == Format::json) {
    json_logger.log(spdlog_level, text::json_string(message));
  } else {
    text_logger.log(spdlog_level, printable);
  }
}

}  // namespace penstock::log
