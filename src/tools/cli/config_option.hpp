#pragma once

#include "policy/config/config.hpp"
#include "tools/cli/command.hpp"

namespace penstock::cli {

/// The config that `--config` names, or else the penstock.yaml of the current folder.
inline config::Config load_given_config(const Arguments& arguments) {
  return config::load(arguments.find("--config").value_or("penstock.yaml"));
}

}  // namespace penstock::cli
