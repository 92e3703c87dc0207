#pragma once

#include <optional>
#include <string>
#include <vector>

#include "limits/ledger/usage_report.hpp"

namespace penstock::admin {

enum class ReportFormat { json, csv, table };

/// Writes a usage report in parts, and lets go of its lines as it does.
class UsageWriter {
 public:
  /// `tags` are the names that the config gives.
  UsageWriter(ReportFormat format, ledger::UsageQuery query, ledger::UsageReport report,
              std::vector<std::string> tags);

  /// About 32 KB, but a table comes whole.
  std::string next_part();
  bool is_done() const { return has_begun_ && report_.lines.empty(); }

 private:
  /// Right only until the first row is written.
  std::optional<std::string> next_cursor() const;
  std::string json_head() const;
  void append_json_row(std::string& out, const ledger::UsageLine& line) const;
  std::string csv_head() const;
  std::string table() const;

  ReportFormat format_;
  ledger::UsageQuery query_;
  ledger::UsageReport report_;
  std::vector<std::string> tags_;
  bool has_begun_ = false;
};

}  // namespace penstock::admin
