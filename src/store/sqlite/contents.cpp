#include "store/sqlite/contents.hpp"

#include <fmt/format.h>

#include <limits>

#include "limits/engine/sip_hash.hpp"
#include "store/sqlite/database_writer.hpp"

namespace penstock::store::sqlite {
namespace {

constexpr const char* copy_id_file = "import-id";
constexpr const char* copied_file = "imported";

std::filesystem::path after_recovery(const std::filesystem::path& folder) {
  if (!std::filesystem::exists(database_file(folder)))
    throw std::runtime_error{fmt::format("{} holds no data", folder.string())};
  engine::MemoryStore memory{engine::default_max_keys};
  DatabaseWriter writer{{.folder = folder,
                         .max_keys = std::numeric_limits<std::int64_t>::max(),
                         .keep_calls = [] { return core::never; }},
                        memory};
  if (const std::string problem = writer.close(); !problem.empty()) throw std::runtime_error{problem};
  return folder;
}

}  // namespace

Contents::Contents(const std::filesystem::path& folder)
    : folder_(after_recovery(folder)), lock_(folder), tables_(folder, Database::Access::read) {}

bool Contents::awaits_copy(const std::filesystem::path& folder) {
  std::error_code error;
  return std::filesystem::exists(database_file(folder), error) &&
         !std::filesystem::exists(folder / copied_file, error);
}

std::string Contents::id() const {
  const files::File file{folder_ / copy_id_file, O_RDWR | O_CREAT};
  std::string text = file.read();
  if (!text.empty()) return text;
  text = fmt::format("{:016x}", engine::SipKey::random().k0);
  file.write(text);
  file.sync();
  return text;
}

void Contents::note_copied() const {
  files::File{folder_ / copied_file, O_WRONLY | O_CREAT}.sync();
}

void Contents::for_each_usage_row(const std::function<void(const ledger::UsageRow&)>& visit) const {
  Database database{database_file(folder_), Database::Access::read};
  Statement rows{database, R"(
    SELECT day, prompt_band, basis, nano_usd, tenant, model, team, key_id, tags,
      requests, input_tokens, cached_input_tokens, cache_write_tokens, output_tokens FROM usage)"};
  while (rows.step()) {
    ledger::UsageRow row{std::chrono::sys_days{std::chrono::days{rows.number(0)}}, rows.number(1)};
    engine::Usage& usage = row.usage;
    usage.basis = static_cast<engine::Basis>(rows.number(2));
    usage.usd = core::Money{rows.number(3)};
    int column = 4;
    for (std::string* text : {&usage.tenant, &usage.model, &usage.team, &usage.key_id, &usage.tags})
      *text = rows.bytes(column++);
    for (const auto figure : ledger::usage_counts) usage.*figure = rows.number(column++);
    if (!ledger::is_nothing(usage)) visit(row);
  }
}

}  // namespace penstock::store::sqlite
