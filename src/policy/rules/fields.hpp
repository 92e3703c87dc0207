#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

// Finds one field in a query or a body. Names match in any letter case, as they do on some servers, and
// whatever servers would read differently is reported instead of guessed.
namespace penstock::policy {

struct FieldLookup {
  enum class State { missing, one, twice, not_text, unreadable };

  /// Records one more occurrence of the field.
  void add(std::string_view text) {
    state = state == State::missing ? State::one : State::twice;
    value = text;
  }

  State state = State::missing;
  std::string_view value;  ///< Decoded.
};

class FormReader {
 public:
  /// In a query or a URL-encoded form. `name` is in lower case. The value lasts until the next call.
  FieldLookup find(std::string_view form, std::string_view name);

 private:
  std::string decoded_;
  std::string folded_;
};

class BodyReader {
 public:
  BodyReader();
  ~BodyReader();

  /// All must outlive the look-ups. `field_offsets` is as in `Request`.
  void start(std::string_view body, std::string_view content_type,
             std::span<const std::uint32_t> field_offsets = {});
  /// In JSON, where `a.b` also names `b` within `a`, or in a URL-encoded or multipart form. The value
  /// lasts until the next call.
  FieldLookup find(std::string_view name);

 private:
  class Json;

  FieldLookup find_in_multipart(std::string_view name);

  std::string_view body_;
  std::string_view content_type_;
  std::unique_ptr<Json> json_;
  FormReader form_;
  std::string delimiter_;
};

}  // namespace penstock::policy
