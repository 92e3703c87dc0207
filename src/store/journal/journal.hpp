#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "base/files/file.hpp"

// Records on their way to a database or a shared store. A commit to the journal is one write, which survives
// a crash of the process. The journal is in numbered parts, so that each can be deleted once it is delivered.
namespace penstock::store {

/// The part being written. Its file is made by its first commit.
class Journal {
 public:
  Journal() = default;
  Journal(const std::filesystem::path& folder, std::int64_t part);

  std::int64_t part() const { return part_; }
  const std::filesystem::path& path() const { return path_; }
  /// Every record of this part, committed or not. Only append to it.
  std::string& records() { return records_; }

  /// Writes the records added since the last commit. After a failure no more is written to this part.
  bool commit();
  /// Frees the records, which must all be committed, for a user that will read them from the file.
  void forget_records() {
    records_.clear();
    committed_ = 0;
  }
  bool is_committed() const { return committed_ == records_.size(); }
  /// Why a commit failed, or nothing.
  const std::string& problem() const { return problem_; }

 private:
  std::filesystem::path path_;
  std::int64_t part_ = 0;
  files::File file_;
  std::string records_;
  std::size_t committed_ = 0;
  std::string problem_;
};

/// The folder's journal files, by part.
std::map<std::int64_t, std::filesystem::path> journal_files(const std::filesystem::path& folder);

struct JournalText {
  std::string records;
  std::size_t lost_bytes = 0;  ///< From the first commit that did not reach the disk whole.
};

/// Reads a part. One that is gone has no records. Throws std::runtime_error if it is damaged.
JournalText read_journal(const std::filesystem::path& file);

}  // namespace penstock::store
