#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text/edit.hpp"

// Where the Responses API names a response that the provider has stored.
namespace penstock::llm {

/// The id in the path of a request to `Endpoint::stored_response`, as a view of `path`.
std::string_view response_id_in(std::string_view path);

/// The place and the text of a request's `previous_response_id`, without its quotes. None if it has none, or
/// is malformed. It saves a copy if the `spare` bytes after the body may be read.
std::optional<text::Edit> find_previous_response_id(std::string_view body, std::size_t spare = 0);

/// Replaces the ids of responses in a successful body, plain or streamed, that comes in pieces cut anywhere.
/// Those are `id`, `previous_response_id` and `response_id`, in an outermost object or in its `response`.
class ResponseIdRewriter {
 public:
  /// A longer value is left as it is.
  static constexpr std::size_t longest_id = 2048;
  /// Takes an id as it is written in JSON, and returns text that needs no escapes.
  using Rewrite = std::function<std::string(std::string_view)>;

  explicit ResponseIdRewriter(Rewrite rewrite) : rewrite_(std::move(rewrite)) {}

  /// Returns the bytes to pass on, which are valid until the next call. Unless `last`, an id that has not
  /// ended is kept back.
  std::string_view read(std::string_view bytes, bool last);

 private:
  enum class In { structure, other_string, key, id };

  void read_structure(char c);
  /// Takes the part of a string that `bytes` begins with.
  void read_string(std::string_view& bytes);
  void end_string();
  bool is_in_response() const { return depth_ == 1 || (depth_ == 2 && is_under_response_); }

  Rewrite rewrite_;
  In in_ = In::structure;
  std::size_t depth_ = 0;
  bool is_under_response_ = false;
  bool is_after_colon_ = false;
  bool is_escaped_ = false;
  std::string key_;
  std::string id_;
  std::string passed_;
};

}  // namespace penstock::llm
