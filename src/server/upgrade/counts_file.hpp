#pragma once

#include <cstddef>
#include <utility>

#include "io/net/descriptor.hpp"
#include "store/handover/counts.hpp"

namespace penstock::upgrade {

/// A memory store's keys, in a file that exists only in memory and passes between processes as a descriptor.
/// Errors are std::runtime_error.
class CountsFile {
 public:
  /// An empty one.
  CountsFile();
  explicit CountsFile(net::Descriptor file) : file_(std::move(file)) {}

  const net::Descriptor& descriptor() const { return file_; }
  void write(const engine::MemoryStore& memory) const;
  /// Also empties the file, so that counts are never read twice.
  store::handover::OpenSlots move_to(engine::MemoryStore& memory, std::size_t max_keys) const;

 private:
  net::Descriptor file_;
};

}  // namespace penstock::upgrade
