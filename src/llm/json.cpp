#include "llm/json.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <string>

#include "base/check/invariant.hpp"

namespace penstock::llm {
namespace {

struct Scratch {
  json::parser parser;
  std::string padded_copy;
  std::string_view text;
  bool in_use = false;
};

/// Scratch space for a larger document is given back after use.
constexpr std::size_t max_kept_scratch = std::size_t{2} << 20;

thread_local std::unique_ptr<Scratch> scratch;

}  // namespace

JsonObject::JsonObject(std::string_view text, std::size_t spare) {
  if (!scratch) scratch = std::make_unique<Scratch>();
  check::invariant(!scratch->in_use, "a thread parses one JSON object at a time");
  if (spare < simdjson::SIMDJSON_PADDING) {
    scratch->padded_copy.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    text = scratch->padded_copy.assign(text);
  }
  scratch->text = text;
  error_ = scratch->parser.iterate(text.data(), text.size(), text.size() + simdjson::SIMDJSON_PADDING)
               .get(document_);
  scratch->in_use = true;
}

JsonObject::~JsonObject() {
  scratch->in_use = false;
  if (std::max(scratch->parser.capacity(), scratch->padded_copy.capacity()) > max_kept_scratch ||
      error_ == simdjson::MEMALLOC)
    scratch.reset();
}

json::object JsonObject::fields() {
  if (error_ == simdjson::MEMALLOC) throw std::bad_alloc{};
  if (error_ != simdjson::SUCCESS) throw simdjson::simdjson_error{error_};
  return document_.get_object();
}

void JsonObject::require_end() {
  if (at_end()) {
    // simdjson skips `"a":"b"}` as if it were one string, so pair up the brackets again from the start.
    document_.rewind();
    if (document_.raw_json().error() == simdjson::SUCCESS && at_end()) return;
  }
  throw simdjson::simdjson_error{simdjson::TRAILING_CONTENT};
}

std::size_t JsonObject::offset_of(std::string_view token) {
  return static_cast<std::size_t>(token.data() - scratch->text.data());
}

}  // namespace penstock::llm
