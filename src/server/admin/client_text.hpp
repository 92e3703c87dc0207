#pragma once

#include "server/admin/client.hpp"
#include "server/admin/json.hpp"

// What the parts of `Client` share. For this folder's sources only.
namespace penstock::admin {

/// The response's body, which is empty after a 204. Throws as `Client` does.
json::object send_request(const Client::Send& send, const Client::Request& request);

/// A member as text for a terminal, or a dash if it has no value.
std::string cell_of(const json::object& object, std::string_view name);
/// These members of each object. The first `names` are text, and the rest figures.
std::string table_of(const json::value& objects, const Cells& columns, std::size_t names,
                     std::string_view if_empty);

}  // namespace penstock::admin
