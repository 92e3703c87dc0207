#include "server/process/settings.hpp"

namespace penstock::process {

Settings::Settings(config::Config loaded) : config(std::move(loaded)) {
  if (config.listen.gateway.empty()) return;
  const auto& log = config.access_log;
  gateway = std::make_shared<gateway::SharedConfig>(
      config.policy, log ? std::make_shared<gateway::AccessLog>(log->file, log->format) : nullptr,
      config.prices);
}

}  // namespace penstock::process
