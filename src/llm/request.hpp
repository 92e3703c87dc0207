#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/edit.hpp"
#include "llm/api.hpp"
#include "llm/call_usage.hpp"

namespace penstock::llm {

/// A body that cannot be metered as it stands. The message is for its sender.
class BadRequest : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// The text of the edit that asks for a stream's usage, in a request that has no `stream_options`.
inline constexpr std::string_view added_stream_options = R"(,"stream_options":{"include_usage":true})";

/// A tool that the provider runs, so that the request does not bound what it costs.
struct ProviderTool {
  std::string name;  ///< As in `ToolUses`.
  std::optional<std::int64_t> max_uses;
  std::string model;  ///< The model that the tool calls, such as an advisor's. Usually empty.
};

/// Where each top-level field of a body begins, so that one can be read without parsing the others.
class FieldOffsets {
 public:
  void add(std::size_t offset) {
    if (count_ < offsets_.size()) offsets_[count_] = static_cast<std::uint32_t>(offset);
    ++count_;
  }
  /// Empty if the body has more fields than there is room for.
  std::span<const std::uint32_t> all() const {
    return {offsets_.data(), count_ > offsets_.size() ? 0 : count_};
  }

 private:
  std::array<std::uint32_t, 32> offsets_{};
  std::size_t count_ = 0;
};

/// What a request's body says about its cost.
struct Request {
  Endpoint endpoint = Endpoint::unknown;
  std::string model;  ///< Empty if it names none.
  /// Other models that the provider may call in its place. An empty name leaves the choice to the provider.
  std::vector<std::string> fallbacks;
  Media<bool> media;  ///< What it sends or asks for.
  bool stream = false;
  bool background = false;  ///< The provider responds before it does the work, so reports no usage.

  std::int64_t prompts = 1;       ///< Inputs that each have the model's whole context.
  std::int64_t choices = 1;       ///< Completions generated in all; zero for embeddings.
  std::int64_t likely_input = 0;  ///< Tokens.
  /// An upper bound on the input tokens, apart from those of `images`. None if the body's size does not bound
  /// them, because it has audio, video or files, or refers to what the provider has kept.
  std::optional<std::int64_t> input_bound;
  std::int64_t images = 0;
  std::optional<std::int64_t> output_cap;  ///< Tokens for each completion.
  bool has_only_newer_cap = false;         ///< The cap is `max_completion_tokens`, which some servers ignore.

  Service service;              ///< As asked for; the response says what was given.
  bool cache_write = false;     ///< It has a `cache_control`.
  bool cache_write_1h = false;  ///< One of those is for longer than five minutes.
  std::vector<ProviderTool> provider_tools;
  std::optional<std::int64_t> max_tool_calls;  ///< For all of `provider_tools` together.
  bool compacts = false;  ///< The provider may summarise the input, in a pass that no cap covers.

  /// The edit that makes a stream report its usage, if it otherwise would not.
  std::optional<text::Edit> usage_edit;
  FieldOffsets field_offsets;
};

/// Reads the body of a call to a metered endpoint. Throws `BadRequest`. It saves a copy if the `spare` bytes
/// after the body may be read.
Request read_request(const Target& target, std::string_view body, std::size_t spare = 0);

}  // namespace penstock::llm
