#include "server/process/server.hpp"
#include "tools/cli/commands.hpp"

namespace penstock::cli {
namespace {

config::Config config_to_serve(const Arguments& arguments) {
  const bool without_file =
      arguments.has("--upstream") || arguments.has("--rate") || arguments.has("--listen");
  if (arguments.has("--config")) {
    if (without_file) {
      throw std::invalid_argument{"--upstream, --rate and --listen are for serving without --config"};
    }
    return config::load(arguments.at("--config"));
  }
  if (!arguments.has("--upstream")) {
    throw std::invalid_argument{"serve needs either --config FILE or --upstream URL"};
  }
  const std::string listen{arguments.find("--listen").value_or("127.0.0.1:8080")};
  if (!arguments.has("--rate")) return config::protect(arguments.at("--upstream"), listen);
  return config::protect(arguments.at("--upstream"), arguments.at("--rate"), listen);
}

Exit serve(const Arguments& arguments) {
  process::Server server{config_to_serve(arguments), arguments.find("--pid-file").value_or("")};
  return server.run() ? Exit::done : Exit::failed;
}

}  // namespace

Command serve_command() {
  return {
      .name = "serve",
      .summary = "Run the listeners that a config names, or protect one service",
      .options =
          {
              {"--config", "FILE", "The config to serve"},
              {"--upstream", "URL", "Without a config: the service to protect from overload"},
              {"--rate", "RATE", "Instead, hold each client address to a rate, such as 100/min"},
              {"--listen", "ADDR", "Without a config: where to listen (default 127.0.0.1:8080)"},
              {"--pid-file", "FILE", "Keep the id of the serving process here; an upgrade changes it"},
          },
      .run = serve,
      .examples =
          "Examples:\n"
          "  penstock serve --config penstock.yaml\n"
          "  penstock serve --upstream http://127.0.0.1:3000\n"
          "  penstock serve --upstream http://127.0.0.1:3000 --rate 100/min\n\n"
          "SIGHUP reloads the config. SIGTERM finishes the requests in flight, then stops.\n"
          "SIGUSR2 starts the program again and hands over to it, with no connection refused.",
  };
}

}  // namespace penstock::cli
