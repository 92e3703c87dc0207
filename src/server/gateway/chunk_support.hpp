#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "io/http/message.hpp"

namespace penstock::gateway {

/// Whether an upstream can be sent a body in chunks, as far as its responses show. Under a WSGI server,
/// Django reads such a body as empty, and reports no error. Safe across threads.
class ChunkSupport {
 public:
  /// The process's one object for this URL, so that workers share what they learn, and a reload keeps it.
  static std::shared_ptr<ChunkSupport> shared_for(const std::string& url);

  void learn_from(const http::Headers& response);
  bool reads_chunks() const { return is_known_ && !needs_length_; }
  /// Once true it stays so, since a pool may have servers of both kinds.
  bool needs_length() const { return needs_length_; }

 private:
  std::atomic<bool> is_known_{false};
  std::atomic<bool> needs_length_{false};
};

}  // namespace penstock::gateway
