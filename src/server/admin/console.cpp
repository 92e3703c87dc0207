#include "server/admin/console.hpp"

#include <string>
#include <string_view>

#include "base/assets/chart_library.hpp"
#include "embedded/console_files.hpp"

namespace penstock::admin {
namespace {

Response console_response(std::string_view path, std::string_view text) {
  std::string_view type = "text/html; charset=utf-8";
  if (path.ends_with(".js")) type = "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) type = "text/css; charset=utf-8";
  if (path.ends_with(".svg")) type = "image/svg+xml";
  return {.type = type, .body = std::string{text}};
}

}  // namespace

std::optional<Response> console_file(const ApiRequest& request) {
  if (request.is("GET", "/chart.min.js")) return console_response("/chart.min.js", assets::chart_library());
  for (const auto& [path, text] : embedded::console_files) {
    if (request.is("GET", path == "/index.html" ? "/" : path)) return console_response(path, text);
  }
  return std::nullopt;
}

}  // namespace penstock::admin
