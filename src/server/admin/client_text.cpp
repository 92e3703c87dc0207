#include "server/admin/client_text.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text/table.hpp"

namespace penstock::admin {

std::string cell_of(const json::object& object, std::string_view name) {
  const json::value* value = object.if_contains(name);
  if (value == nullptr || value->is_null() || *value == "") return "-";
  return text::printable(value->is_string() ? std::string{value->as_string()} : json::serialize(*value));
}

json::object send_request(const Client::Send& send, const Client::Request& request) {
  const Response response = send(request);
  if (response.status == 204) return {};
  json::error_code error;
  json::value body = json::parse(response.body, error);
  if (!body.is_object()) {
    throw std::runtime_error{
        fmt::format("the response (status {}) is not from an admin listener", response.status)};
  }
  if (response.status < 300) return std::move(body.as_object());
  if (response.status == 401) throw std::runtime_error{"the admin token is missing or wrong"};
  if (response.status == 400) throw std::invalid_argument{cell_of(body.as_object(), "detail")};
  throw std::runtime_error{cell_of(body.as_object(), "detail")};
}

std::string table_of(const json::value& objects, const Cells& columns, std::size_t names,
                     std::string_view if_empty) {
  if (objects.as_array().empty()) return fmt::format("{}\n", if_empty);
  std::vector<Cells> rows{columns};
  for (const json::value& object : objects.as_array()) {
    Cells& row = rows.emplace_back();
    for (const std::string& column : columns) row.push_back(cell_of(object.as_object(), column));
  }
  return text::format_table(std::move(rows), names);
}

}  // namespace penstock::admin
