#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/rand.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <system_error>

#include "embedded/agents_template.hpp"
#include "embedded/api_template.hpp"
#include "embedded/llm_template.hpp"
#include "tools/cli/commands.hpp"

namespace penstock::cli {
namespace {

constexpr std::string_view agents_steps =
    R"(Start the server with the keys of the providers that you use, in ANTHROPIC_API_KEY, OPENAI_API_KEY
and GEMINI_API_KEY. Then, in another terminal, make a key for each developer:

  penstock serve --config penstock.yaml
  penstock keys create alice --plan developer

Each developer puts that key in PENSTOCK_KEY, and adds these settings.

Claude Code:
  export ANTHROPIC_BASE_URL=http://127.0.0.1:8080
  export ANTHROPIC_AUTH_TOKEN=$PENSTOCK_KEY

Codex, at the top of ~/.codex/config.toml:
  model_provider = "penstock"
  model_providers.penstock.name = "Penstock"
  model_providers.penstock.base_url = "http://127.0.0.1:8080/v1"
  model_providers.penstock.env_key = "PENSTOCK_KEY"
  model_providers.penstock.supports_standalone_web_search = true

Gemini CLI:
  export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8080
  export GEMINI_API_KEY=$PENSTOCK_KEY
and in ~/.gemini/settings.json:
  {"security": {"auth": {"selectedType": "gemini-api-key"}}}

`penstock usage` and http://127.0.0.1:9090 show what each has spent. That page asks for the admin
token, which is in penstock.yaml. Only you can read that file; keep it from agents.
)";

constexpr std::string_view llm_steps =
    R"(Start the server with the keys of the providers that you use, in ANTHROPIC_API_KEY, OPENAI_API_KEY
and GEMINI_API_KEY. Then, in another terminal, make a key for each app:

  penstock serve --config penstock.yaml
  penstock keys create my-app --plan small

Give the app's SDK that key, and this base URL:

  OpenAI             http://127.0.0.1:8080/v1
  Anthropic, Gemini  http://127.0.0.1:8080

`penstock usage` and http://127.0.0.1:9090 show what each has spent. That page asks for the admin
token, which is in penstock.yaml. Only you can read that file.
)";

constexpr std::string_view api_steps =
    R"(It expects your service at http://127.0.0.1:3000. Start the server and then, in another terminal,
make a key for each client of /api:

  penstock serve --config penstock.yaml
  penstock keys create acme --plan free

Send requests to http://127.0.0.1:8080, with the key as `Authorization: Bearer KEY`.
The console is at http://127.0.0.1:9090. It asks for the admin token, which is in penstock.yaml.
Only you can read that file.
)";

struct Starter {
  std::string_view kind;
  std::string_view config;
  std::string_view next_steps;
};

constexpr std::array<Starter, 3> starters{{
    {"agents", embedded::agents_template, agents_steps},
    {"llm", embedded::llm_template, llm_steps},
    {"api", embedded::api_template, api_steps},
}};

/// Where each template has its admin token.
constexpr std::string_view token_mark = "@NEW_TOKEN@";

std::string new_admin_token() {
  std::array<unsigned char, 24> random{};
  if (RAND_bytes(random.data(), random.size()) != 1) throw std::runtime_error{"there are no random bytes"};
  return fmt::format("admin_{:02x}", fmt::join(random, ""));
}

/// Only its owner can read the file. Fails if anything has that name, even a link that leads nowhere. It
/// leaves no partly written file.
void write_new_file(const char* name, std::string_view text) {
  const int file = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  const ssize_t written = file < 0 ? -1 : ::write(file, text.data(), text.size());
  const int cause = written < 0 ? errno : ENOSPC;  // A short write sets no errno.
  if (file >= 0) ::close(file);
  if (written == std::ssize(text)) return;
  if (file >= 0) static_cast<void>(std::remove(name));
  if (cause == EEXIST) {
    throw std::runtime_error{fmt::format("{} already exists; move it, or run this in another folder", name)};
  }
  throw std::system_error{cause, std::generic_category(), fmt::format("cannot write {}", name)};
}

Exit write_starter(const Arguments& arguments) {
  const auto* starter = std::ranges::find(starters, arguments.at("KIND"), &Starter::kind);
  if (starter == starters.end()) throw std::invalid_argument{"KIND must be agents, llm or api"};
  std::string config{starter->config};
  config.replace(config.find(token_mark), token_mark.size(), new_admin_token());
  write_new_file("penstock.yaml", config);
  fmt::print("Wrote penstock.yaml.\n\n{}", starter->next_steps);
  return Exit::done;
}

}  // namespace

Command init_command() {
  return {
      .name = "init",
      .summary = "Write a penstock.yaml that works as it is, and print the next steps",
      .options = {{.name = "KIND", .help = "agents, llm or api", .required = true}},
      .run = write_starter,
      .examples =
          "Examples:\n"
          "  penstock init agents   # a monthly budget for Claude Code, Codex and Gemini CLI\n"
          "  penstock init llm      # request, token and dollar limits for apps that call LLMs\n"
          "  penstock init api      # limits by address and by plan before an HTTP service",
  };
}

}  // namespace penstock::cli
