#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "limits/ledger/calls.hpp"
#include "server/admin/usage_formats.hpp"

namespace penstock::admin {

/// Writes call records a page at a time, in forms that `penstock replay` reads. A table must be one page.
class CallWriter {
 public:
  /// In CSV, each of `tags` and each tag on the first page has a column, and any others share the last.
  CallWriter(ReportFormat format, std::vector<std::string> tags) : format_(format), tags_(std::move(tags)) {}

  std::string page(std::span<const ledger::CallRecord> calls, bool more_follow);
  /// `next` is the cursor of the calls that were left out, if any were.
  std::string end(const std::optional<std::string>& next) const;

 private:
  std::string csv_head(std::span<const ledger::CallRecord> calls, bool more_follow);
  std::string csv_row(const ledger::CallRecord& call) const;

  ReportFormat format_;
  std::vector<std::string> tags_;
  bool has_begun_ = false;
  bool has_calls_ = false;
};

}  // namespace penstock::admin
