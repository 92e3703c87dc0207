#include "server/gateway/chunk_support.hpp"

#include <map>
#include <mutex>
#include <string_view>

namespace penstock::gateway {

std::shared_ptr<ChunkSupport> ChunkSupport::shared_for(const std::string& url) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<ChunkSupport>> by_url;
  const std::lock_guard lock{mutex};
  if (const auto found = by_url.find(url); found != by_url.end()) {
    if (auto known = found->second.lock()) return known;
  }
  std::erase_if(by_url, [](const auto& entry) { return entry.second.expired(); });
  auto made = std::make_shared<ChunkSupport>();
  by_url[url] = made;
  return made;
}

void ChunkSupport::learn_from(const http::Headers& response) {
  // The second is Django's development server, and Python's own.
  const std::string_view server = response.find("server").value_or("");
  if (server.starts_with("gunicorn") || server.starts_with("WSGIServer")) needs_length_ = true;
  is_known_ = true;
}

}  // namespace penstock::gateway
