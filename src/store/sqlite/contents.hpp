#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "store/sqlite/folder_lock.hpp"
#include "store/sqlite/tables.hpp"

namespace penstock::store::sqlite {

/// All that a stopped server's folder holds, for copying to a shared store. No server can use the folder
/// meanwhile. Errors are std::runtime_error, with the cause.
class Contents {
 public:
  /// First finishes what a crash left.
  explicit Contents(const std::filesystem::path& folder);

  /// Whether the folder has a database that was never copied.
  static bool awaits_copy(const std::filesystem::path& folder);
  /// Tells this folder from any other, however often it is copied.
  std::string id() const;
  void note_copied() const;

  Tables& tables() { return tables_; }
  void for_each_usage_row(const std::function<void(const ledger::UsageRow&)>& visit) const;

 private:
  std::filesystem::path folder_;
  FolderLock lock_;
  Tables tables_;
};

}  // namespace penstock::store::sqlite
