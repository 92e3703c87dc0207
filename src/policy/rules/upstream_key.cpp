#include "policy/rules/upstream_key.hpp"

#include <stdexcept>
#include <vector>

#include "base/text/ascii.hpp"
#include "base/text/control.hpp"

namespace penstock::policy {

std::shared_ptr<KeyFile> KeyFile::shared_for(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<KeyFile>> files;
  const std::scoped_lock lock{mutex};
  std::erase_if(files, [](const auto& file) { return file.expired(); });
  for (const auto& known : files) {
    if (auto file = known.lock(); file && file->path_ == path) return file;
  }
  auto file = std::make_shared<KeyFile>(path);
  files.push_back(file);
  return file;
}

UpstreamKey KeyFile::key() const {
  const std::scoped_lock lock{mutex_};
  return {*key_, key_};
}

void KeyFile::renew(std::string_view contents) {
  constexpr std::size_t max_size = std::size_t{16} << 10;
  const std::string_view key = text::trim(text::without_bom(contents));
  if (key.empty()) throw std::invalid_argument{"the file is empty"};
  if (key.size() > max_size) throw std::invalid_argument{"the file is over 16 KB"};
  if (text::has_control(key)) throw std::invalid_argument{"the file must hold only the key, on one line"};
  auto renewed = std::make_shared<const std::string>(key);
  const std::scoped_lock lock{mutex_};
  key_ = std::move(renewed);
}

}  // namespace penstock::policy
