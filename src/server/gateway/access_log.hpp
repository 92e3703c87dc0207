#pragma once

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>

#include "base/files/file.hpp"
#include "base/ip/address.hpp"
#include "base/log/log.hpp"
#include "io/http/message.hpp"
#include "limits/engine/usage.hpp"
#include "limits/engine/verdict.hpp"

namespace penstock::gateway {

/// One line for each request, written by a thread of its own so that a slow disk or reader delays no
/// request. Queries are left out, since they can hold secrets. Safe across threads.
class AccessLog {
 public:
  struct Entry {
    const http::RequestHead& request;
    std::string_view version;
    std::string_view id;
    ip::Address client;
    std::string_view tenant;
    std::string_view team;
    std::string_view route;
    const engine::Verdict* verdict;  ///< Null if none was reached.
    int status;
    std::string_view cause;
    std::uint64_t bytes;
    core::Micros wall;
    core::Micros duration;
  };

  /// Past this many unwritten bytes, lines are dropped and counted.
  static constexpr std::size_t max_backlog = std::size_t{32} << 20;

  /// Appends to `file` or, if that is empty, to standard output. Throws std::system_error.
  AccessLog(const std::filesystem::path& file, log::Format format);
  /// Writes what is left.
  ~AccessLog();

  void write(const Entry& entry);

  /// If so, the line of a call to a provider is written in two steps, since the call may be settled after its
  /// client has gone.
  bool shows_usage() const { return format_ == log::Format::json; }
  static void begin_call_line(const Entry& entry, std::string& line);
  void end_call_line(std::string_view line, const engine::Usage& usage);

 private:
  void append(std::string_view line);
  void write_batches();

  log::Format format_;
  files::File file_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::string backlog_;
  std::size_t dropped_ = 0;
  bool closing_ = false;
  std::thread writer_;
};

}  // namespace penstock::gateway
