#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "store/journal/journal.hpp"

namespace penstock::store {

struct SpoolBounds {
  std::size_t part_bytes = std::size_t{4} << 20;   ///< A part of this size takes no more commits.
  std::size_t total_bytes = std::size_t{4} << 30;  ///< A commit past this fails.
};

/// A journal, in a folder of its own, of what a shared store has not yet taken. Its process keeps the folder
/// locked, so any process that can lock it may deliver what is left. For one thread.
class Spool {
 public:
  /// Nothing is made before the first commit. With an empty `parent`, every commit fails.
  Spool(const std::filesystem::path& parent, std::string name, SpoolBounds bounds = {});
  /// The spools in `parent` whose names begin with `prefix`, and whose processes have ended.
  static std::vector<Spool> take_abandoned(const std::filesystem::path& parent, std::string_view prefix);

  const std::string& name() const { return name_; }
  const SpoolBounds& bounds() const { return bounds_; }

  void append(std::string_view record);
  /// Whether the records appended since the last commit will now outlive the process. If not, they are
  /// dropped, and the first such failure is logged.
  bool commit();
  /// The parts that it has, oldest first. Later commits go to a new one.
  std::vector<std::int64_t> close_parts();
  /// The part's records, in order. A damaged part is logged, and has none.
  std::vector<std::string> read(std::int64_t part);
  /// Deletes a closed part, unless it is damaged.
  void remove(std::int64_t part);
  /// Deletes the folder, but for any damaged part. A folder that stays also stays locked.
  void clear();
  /// Until it has none, a spool must be kept, or its records would be taken and delivered again.
  bool has_folder() const { return lock_.is_open(); }

 private:
  void open();
  void start_part();

  std::string name_;
  std::filesystem::path folder_;
  SpoolBounds bounds_;
  files::File lock_;
  Journal journal_;
  std::string uncommitted_;
  bool has_warned_ = false;
  std::map<std::int64_t, std::size_t> part_bytes_;
  std::size_t bytes_ = 0;
  std::set<std::int64_t> damaged_;
};

}  // namespace penstock::store
