#pragma once

#include <cstddef>
#include <filesystem>
#include <penstock/redis.hpp>

namespace penstock::process {

struct Imported {
  std::size_t records = 0;
  std::size_t levels = 0;
  std::size_t usage_rows = 0;
};

/// Copies a stopped server's run-time records, levels and usage to a shared store, which may be in use.
/// Nothing counts twice if it is repeated, or was interrupted. Throws std::runtime_error with the cause.
Imported import_data_dir(const std::filesystem::path& folder, const redis::Options& options);

}  // namespace penstock::process
