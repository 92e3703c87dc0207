#include "llm/response_ids.hpp"

#include <gtest/gtest.h>

#include <string>
#include <string_view>

namespace penstock::llm {
namespace {

/// `body` with each id in angle brackets, after it has come in pieces of this size.
std::string with_marked_ids(std::string_view body, std::size_t piece) {
  ResponseIdRewriter rewriter{[](std::string_view id) { return "<" + std::string{id} + ">"; }};
  std::string passed;
  for (std::size_t at = 0; at < body.size(); at += piece)
    passed += rewriter.read(body.substr(at, piece), false);
  return passed.append(rewriter.read({}, true));
}

void expect_marked(std::string_view expected) {
  std::string body{expected};
  std::erase_if(body, [](char c) { return c == '<' || c == '>'; });
  for (const std::size_t piece : {1U, 2U, 3U, 7U, 100'000U})
    EXPECT_EQ(with_marked_ids(body, piece), expected) << piece;
}

TEST(ResponseIds, OnlyTheIdsOfResponsesAreRewritten) {
  expect_marked(R"({"output":[{"id":"msg_1","text":"\"id\":\"r\" }] \\"}],"metadata":{"id":"mine"},
    "object":"id", "id" : "<resp_2>", "previous_response_id":"<resp_1>"})");
  expect_marked(R"({"id":"","previous_response_id":null,"model":"m","response_id":["r"]})");
}

TEST(ResponseIds, EveryEventOfAStreamIsRewritten) {
  expect_marked(
      ": a \"comment\n\n"
      "event: response.created\r\ndata: {\"response\":{\"tools\":[{\"id\":\"t\"}],\"id\":\"<r>\"}}\r\n\r\n"
      "data: {\"response_id\":\"<r>\",\"item\":{\"id\":\"msg\"},\"item_id\":\"msg\"}\n\n"
      "data: {\"type\":\"response.completed\",\"response\":{\"id\":\"<r>\"}}\n\ndata: [DONE]\n\n");
}

TEST(ResponseIds, AnIdThatIsTooLongOrCutShortPassesAsItIs) {
  expect_marked(R"({"id":")" + std::string(ResponseIdRewriter::longest_id + 1, 'a') +
                R"(","response_id":"<r>"})");
  expect_marked(R"({"id":"resp_)");
}

TEST(ResponseIds, ARequestNamesThePreviousResponseOnlyInItsOwnField) {
  const std::string_view body = R"({"metadata":{"previous_response_id":"no"},"previous_response_id": "r1" })";
  const text::Edit found = find_previous_response_id(body).value();
  EXPECT_EQ(found.text, "r1");
  EXPECT_EQ(body.substr(found.offset, found.length), "r1");
  for (const char* other : {R"({"previous_response_id":null})", "{}", "[", ""})
    EXPECT_FALSE(find_previous_response_id(other)) << other;
}

}  // namespace
}  // namespace penstock::llm
