#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "llm/errors.hpp"
#include "llm/gemini_request.hpp"
#include "llm/model_alias.hpp"
#include "llm/response_reader.hpp"

namespace penstock::llm {
namespace {

using namespace std::chrono_literals;

Request gemini_call(std::string_view body, const std::string& method = "generateContent") {
  const std::string path = "/v1beta/models/gemini-x:" + method;
  return read_gemini_request(target_of("POST", path), body);
}

ReportedUsage gemini_usage(std::string_view body, Framing framing, std::size_t piece, bool ends = true) {
  ResponseReader reader{framing};
  std::string passed;
  for (std::size_t at = 0; at < body.size(); at += piece)
    passed += reader.read(body.substr(at, piece), false);
  if (ends) passed += reader.read({}, true);
  EXPECT_EQ(passed, body);
  return reader.reported();
}

TEST(GeminiRequest, TakesTheModelFromThePathOfEitherService) {
  const Target target =
      target_of("POST", "/v1/projects/p/locations/l/publishers/google/models/gemini-x:streamGenerateContent");
  EXPECT_EQ(target.endpoint, Endpoint::gemini_generate);
  EXPECT_EQ(target.deployment, "gemini-x");
  EXPECT_TRUE(target.streams);
  EXPECT_EQ(gemini_call(R"({"model":"models/other"})").model, "gemini-x");
  EXPECT_TRUE(target_of("POST", "/v1beta/models/gemini-x%3AgenerateContent").ambiguous);
  EXPECT_EQ(target_of("POST", "/v1beta/models/gemini-x:predict").endpoint, Endpoint::unknown);
  EXPECT_EQ(target_of("POST", "/v1beta/cachedContents").endpoint, Endpoint::unknown);
}

TEST(GeminiRequest, ReadsEverySpellingThatGoogleTakes) {
  for (const char* body :
       {R"({"generationConfig":{"maxOutputTokens":50,"candidateCount":3,"responseModalities":["IMAGE"]},
            "tools":[{"googleSearch":{}}],"serviceTier":"priority"})",
        R"({"generation_config":{"max_output_tokens":"50","candidate_count":"3","response_modalities":2},
            "tools":{"google_search":{}},"service_tier":"PRIORITY"})"}) {
    const Request request = gemini_call(body);
    EXPECT_EQ(request.output_cap, 50);
    EXPECT_EQ(request.choices, 3);
    EXPECT_TRUE(request.media.image_output);
    EXPECT_EQ(request.service.tier, "priority");
    ASSERT_EQ(request.provider_tools.size(), 1);
    EXPECT_EQ(request.provider_tools[0].name, "web_search");
  }
}

TEST(GeminiRequest, RefusesACapThatCouldBeReadTwoWays) {
  for (const char* body : {R"({"generationConfig":{"maxOutputTokens":1},"generation_config":{}})",
                           R"({"generationConfig":{"maxOutputTokens":1},"generationConfig":null})",
                           R"({"generationConfig":{"maxOutputTokens":1,"max_output_tokens":null}})",
                           R"({"generationConfig":{"maxOutputTokens":"many"}})",
                           R"({"generationConfig":{"candidateCount":1e9}})", R"({"contents":[]}{})",
                           R"({"contents":["a":"b"}]})", "[]"}) {
    EXPECT_THROW(gemini_call(body), BadRequest) << body;
  }
  EXPECT_FALSE(gemini_call(R"({"generationConfig":{"maxOutputTokens":0}})").output_cap);
}

TEST(GeminiRequest, BoundsTextAndImagesButNotWhatGoogleHasKept) {
  const auto with_part = [](const std::string& part) {
    return gemini_call(R"({"contents":[{"parts":[)" + part + "]}]}");
  };
  const std::string data(40'000, 'A');
  const Request image = with_part(R"({"inlineData":{"mimeType":"image/png","data":")" + data + R"("}})");
  EXPECT_EQ(image.images, 1);
  EXPECT_LT(image.input_bound.value_or(max_token_count), 1000);
  const Request thought = with_part(R"({"text":"Hi","thoughtSignature":")" + data + R"("})");
  EXPECT_LT(thought.likely_input, 10);
  EXPECT_GT(thought.input_bound, 40'000);
  EXPECT_TRUE(with_part(R"({"functionCall":{"args":{"fileData":{}}}})").input_bound);

  EXPECT_FALSE(with_part(R"({"fileData":{"fileUri":"files/1","mimeType":"image/png"}})").input_bound);
  EXPECT_FALSE(with_part(R"({"inline_data":{"mime_type":"image/png","mimeType":"video/mp4","data":"A"}})")
                   .input_bound);
  EXPECT_TRUE(with_part(R"({"inline_data":{"mime_type":"audio/mp3","data":"A"}})").media.audio_input);
  EXPECT_FALSE(gemini_call(R"({"cachedContent":"cachedContents/1"})").input_bound);
}

TEST(GeminiRequest, CountsEachTextOfABatchAndAllowsItNoOtherModel) {
  const Request batch =
      gemini_call(R"({"requests":[{"model":"models/gemini-x"},{"content":{}}]})", "batchEmbedContents");
  EXPECT_EQ(batch.prompts, 2);
  EXPECT_EQ(batch.choices, 0);
  EXPECT_THROW(gemini_call(R"({"requests":[{"model":"models/dear"}]})", "batchEmbedContents"), BadRequest);
}

TEST(GeminiResponse, IsReadAlikeInEveryFramingHoweverItIsCut) {
  const std::string first =
      R"({"candidates":[{"content":{"parts":[{"text":"}{\"\\"}]}}],"usageMetadata":{"promptTokenCount":90}})";
  const std::string last =
      R"({"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60,)"
      R"("toolUsePromptTokenCount":7,"candidatesTokenCount":20,"thoughtsTokenCount":30,"totalTokenCount":157,)"
      R"("promptTokensDetails":[{"modality":"AUDIO","tokenCount":40},{"tokenCount":9,"modality":2}],)"
      R"("cacheTokensDetails":[{"modality":"AUDIO","tokenCount":25}],"trafficType":"ON_DEMAND_FLEX"}})";
  const Tokens used{.input = 107,
                    .cached_input = 60,
                    .output = 50,
                    .media = {.audio_input = 40, .image_input = 9, .cached_audio_input = 25}};
  for (const std::size_t piece : {1U, 7U, 10'000U}) {
    for (const ReportedUsage& reported :
         {gemini_usage(last, Framing::plain, piece),
          gemini_usage("data: " + first + "\r\n\r\ndata: " + last + "\r\n\r\n", Framing::events, piece),
          gemini_usage(" [" + first + "\n,\r\n" + last + "]", Framing::events, piece)}) {
      EXPECT_TRUE(reported.is_exact());
      EXPECT_EQ(reported.progress, Progress::complete);
      EXPECT_EQ(reported.tokens(1), used);
      EXPECT_EQ(reported.service.tier, "flex");
    }
  }
}

TEST(GeminiResponse, IsEstimatedWhenCutShortAndExactWhenThePromptIsBlocked) {
  const std::string chunk = R"([{"candidates":[{"content":{"parts":[{"text":")" + std::string(400, 'a') +
                            R"("}]}}],"usageMetadata":{"promptTokenCount":90,"totalTokenCount":90}})";
  const ReportedUsage cut = gemini_usage(chunk, Framing::events, 50, false);
  EXPECT_FALSE(cut.is_exact());
  EXPECT_EQ(cut.tokens(1), (Tokens{.input = 90, .output = 100}));
  EXPECT_TRUE(gemini_usage(chunk + R"(,{"error":{"code":503}}])", Framing::events, 50).failed);
  const auto* blocked =
      "data: "
      "{\"promptFeedback\":{\"blockReason\":\"SAFETY\"},\"usageMetadata\":{\"promptTokenCount\":9}}\n\n";
  EXPECT_TRUE(gemini_usage(blocked, Framing::events, 50).is_exact());
}

TEST(GeminiResponse, CountsSearchesAsItsModelBillsThemEvenInALongResponse) {
  std::string supports = "0";
  while (supports.size() < 2 * max_kept_document) supports += R"(,{"segment":{"text":"a cited sentence"}})";
  for (const auto& [model, uses] : {std::pair{"gemini-3.1-pro", 3}, {"gemini-2.5-flash", 1}}) {
    const ReportedUsage reported = gemini_usage(
        R"({"candidates":[{"groundingMetadata":{"groundingSupports":[)" + supports +
            R"(],"webSearchQueries":["a","","b","c"]},"finishReason":"STOP"}],)"
            R"("usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":6},"modelVersion":")" +
            model + R"("})",
        Framing::plain, 4096);
    EXPECT_TRUE(reported.is_exact());
    EXPECT_EQ(reported.tools, (std::vector<ToolUses>{{"web_search", uses}}));
  }
}

TEST(GoogleError, GivesItsMessageAndWaitEvenInAList) {
  const auto with_detail = [](const std::string& detail) {
    return read_error(
        429,
        R"([{"error":{"code":429,"message":"Used up.","details":[{"@type":"type.googleapis.com/google.rpc.)" +
            detail + "}]}}]\n");
  };
  const ProviderError error = with_detail(R"(RetryInfo","retryDelay":"20.5s")");
  EXPECT_EQ(error.kind, ErrorKind::rate_limited);
  EXPECT_EQ(error.message, "Used up.");
  EXPECT_EQ(error.retry_after, 20'500ms);
  EXPECT_FALSE(with_detail(R"(RetryInfo","retryDelay":"nans")").retry_after);
  EXPECT_EQ(with_detail(R"(QuotaFailure","violations":[{"quotaId":"RequestsPerDayPerProject"}])").kind,
            ErrorKind::out_of_credit);
}

TEST(ModelAlias, ChangesOnlyTheName) {
  const auto renamed = [](std::string_view body) {
    return text::edited(body, model_edits("POST", "/v1/chat/completions?a=1", body, "org/b\""));
  };
  EXPECT_EQ(renamed(R"({"a":{"model":"x"}, "mod\u0065l" : "f\"ast" ,"n":1.0})"),
            R"({"a":{"model":"x"}, "mod\u0065l" : "org/b\"" ,"n":1.0})");
  EXPECT_EQ(renamed(R"({"model":null})"), R"({"model":"org/b\""})");
  EXPECT_EQ(renamed("{\"model\":null\v }"), R"({"model":"org/b\"" })");
  EXPECT_EQ(renamed(R"( {"n":1} )"), R"( {"model":"org/b\"","n":1} )");
  EXPECT_EQ(renamed("{ }"), R"({"model":"org/b\"" })");
  EXPECT_EQ(renamed("not JSON"), "not JSON");

  std::string target = "/v1/models/fast?x=fast";
  put_model_in_target("GET", target, "org/b?");
  EXPECT_EQ(target, "/v1/models/org%2Fb%3F?x=fast");
}

}  // namespace
}  // namespace penstock::llm
