#include "server/upgrade/counts_file.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "base/files/file.hpp"

namespace penstock::upgrade {
namespace {

constexpr const char* counts_name = "penstock-counts";

}  // namespace

CountsFile::CountsFile() : file_(::memfd_create(counts_name, MFD_CLOEXEC)) {
  if (!file_) files::throw_errno("create", counts_name);
}

void CountsFile::write(const engine::MemoryStore& memory) const {
  store::handover::write_counts(memory, [this](std::string_view piece) {
    while (!piece.empty()) {
      const ssize_t written = ::write(file_.get(), piece.data(), piece.size());
      if (written < 0) files::throw_errno("write", counts_name);
      piece.remove_prefix(static_cast<std::size_t>(written));
    }
  });
}

store::handover::OpenSlots CountsFile::move_to(engine::MemoryStore& memory, std::size_t max_keys) const {
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0) files::throw_errno("read", counts_name);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file_.get(), 0);
  if (start == MAP_FAILED) files::throw_errno("read", counts_name);
  const auto discard = [this, size](void* mapped) {
    ::munmap(mapped, size);
    [[maybe_unused]] const int emptied = ::ftruncate(file_.get(), 0);
  };
  const std::unique_ptr<void, decltype(discard)> mapping{start, discard};
  return store::handover::read_counts({static_cast<const char*>(start), size}, memory, max_keys);
}

}  // namespace penstock::upgrade
