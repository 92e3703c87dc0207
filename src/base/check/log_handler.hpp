#pragma once

#include <penstock/log.hpp>
#include <string_view>

namespace penstock::check {

/// Gives a line to the handler that a program which uses the library has set. False if there is none, or it
/// threw.
bool give_to_log_handler(LogLevel level, std::string_view message) noexcept;

}  // namespace penstock::check
