#pragma once

#include <functional>
#include <string_view>

namespace penstock {

enum class LogLevel { debug, info, warning, error };

/// Sends the library's log lines, such as those about a store that is away, to `handler` in place of standard
/// error. It is called on any thread, also on several at once. An empty one restores the default.
void set_log_handler(std::function<void(LogLevel level, std::string_view message)> handler);

}  // namespace penstock
