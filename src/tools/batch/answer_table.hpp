#pragma once

#include <filesystem>
#include <optional>

#include "tools/batch/run.hpp"

// `--out x.csv`: the input's rows with their answers. The table is made from a results file beside it, which
// is what a run appends to and resumes from.
namespace penstock::batch {

/// Whether `--out` asks for a table. Throws std::invalid_argument for a workbook, which cannot be written.
bool is_table(const std::filesystem::path& output);

/// The results file that a table is made from. Results that are still under the table's own name are
/// moved there, or, unless `may_move`, used where they are. Throws std::invalid_argument if a table is in
/// the way that no run wrote.
std::filesystem::path results_behind(const std::filesystem::path& table, bool may_move);

/// Reads the job's input again and replaces its table in one step. A table that was edited since it was
/// written is first given another name, which is returned. Throws std::runtime_error.
std::optional<std::filesystem::path> write_table(const Job& job, const std::filesystem::path& results);

}  // namespace penstock::batch
