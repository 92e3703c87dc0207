#include "store/journal/spool.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/log/log.hpp"
#include "store/codec/bytes.hpp"

namespace penstock::store {

namespace fs = std::filesystem;

Spool::Spool(const fs::path& parent, std::string name, SpoolBounds bounds)
    : name_(std::move(name)), folder_(parent.empty() ? parent : parent / name_), bounds_(bounds) {}

std::vector<Spool> Spool::take_abandoned(const fs::path& parent, std::string_view prefix) {
  std::vector<Spool> spools;
  std::error_code error;
  for (fs::directory_iterator each{parent, error}; !error && each != fs::directory_iterator{};
       each.increment(error)) {
    Spool spool{parent, each->path().filename()};
    try {
      // A folder with no journal may have been made this instant, and not yet locked.
      if (!spool.name_.starts_with(prefix) || journal_files(spool.folder_).empty()) continue;
      spool.lock_ = files::File{spool.folder_, O_RDONLY};
      if (spool.lock_.try_lock()) continue;
      for (const auto& [part, file] : journal_files(spool.folder_)) {
        spool.bytes_ += spool.part_bytes_[part] = fs::file_size(file);
        spool.journal_ = Journal{spool.folder_, part + 1};
      }
      spools.push_back(std::move(spool));
    } catch (const std::system_error&) {
      continue;  // Another process has just delivered it, or it is another user's.
    }
  }
  return spools;
}

void Spool::append(std::string_view record) {
  codec::append(uncommitted_, static_cast<std::uint32_t>(record.size()));
  uncommitted_ += record;
}

void Spool::open() {
  const fs::path data_dir = folder_.parent_path().parent_path();
  if (fs::create_directories(data_dir)) fs::permissions(data_dir, fs::perms::owner_all);
  fs::create_directories(folder_);
  files::File lock{folder_, O_RDONLY};
  if (const std::error_code error = lock.try_lock()) throw std::system_error{error, folder_.string()};
  lock_ = std::move(lock);
  start_part();
}

void Spool::start_part() {
  journal_ = Journal{folder_, journal_.part() + 1};
}

bool Spool::commit() {
  std::string records = std::exchange(uncommitted_, {});
  if (records.empty()) return true;
  if (folder_.empty()) return false;
  try {
    if (!lock_.is_open()) open();
    const std::size_t size = records.size();
    if (bytes_ + size > bounds_.total_bytes)
      throw std::runtime_error{fmt::format("{} has reached {} bytes", folder_.string(), bounds_.total_bytes)};
    if (!journal_.problem().empty()) start_part();
    std::size_t& in_part = part_bytes_[journal_.part()];
    journal_.records() = std::move(records);
    if (!journal_.commit()) throw std::runtime_error{journal_.problem()};
    journal_.forget_records();
    bytes_ += size;
    in_part += size;
    if (in_part >= bounds_.part_bytes) start_part();
    return true;
  } catch (const std::runtime_error& error) {
    if (!std::exchange(has_warned_, true)) {
      log::warning("data_dir cannot be written, so what the store has not taken waits only in memory: {}",
                   error.what());
    }
    return false;
  }
}

std::vector<std::int64_t> Spool::close_parts() {
  if (part_bytes_.contains(journal_.part())) start_part();
  std::vector<std::int64_t> parts;
  parts.reserve(part_bytes_.size());
  for (const auto& [part, bytes] : part_bytes_) parts.push_back(part);
  return parts;
}

std::vector<std::string> Spool::read(std::int64_t part) {
  std::vector<std::string> records;
  try {
    const JournalText text = read_journal(Journal{folder_, part}.path());
    for (codec::Reader reader{text.records}; !reader.rest().empty();)
      records.emplace_back(reader.take(reader.read<std::uint32_t>()));
  } catch (const std::runtime_error& error) {
    if (damaged_.insert(part).second) log::error("cannot deliver to the store: {}", error.what());
  }
  return records;
}

void Spool::remove(std::int64_t part) {
  std::error_code error;
  if (!damaged_.contains(part)) fs::remove(Journal{folder_, part}.path(), error);
  if (const auto removed = part_bytes_.extract(part)) bytes_ -= removed.mapped();
}

void Spool::clear() {
  if (!lock_.is_open()) return;
  for (const std::int64_t part : close_parts()) remove(part);
  if (!damaged_.empty()) return;
  std::error_code error;
  fs::remove_all(folder_, error);
  if (!error) lock_ = {};
}

}  // namespace penstock::store
