#pragma once

#include "tools/cli/command.hpp"

// Each command is defined in the file of its name, or in the one that its comment names.
namespace penstock::cli {

Command init_command();
Command serve_command();
Command validate_command();
Command explain_command();
Command demo_command();
Command replay_command();
Command compare_command();
Command chat_command();
Command batch_command();
Command keys_command();
Command block_command();    // In blocks.cpp.
Command unblock_command();  // In blocks.cpp.
Command blocks_command();
Command why_command();
Command audit_command();  // In why.cpp.
Command store_command();
Command usage_command();
Command prices_command();
Command manual_command();
Command completion_command();

/// In the order that the help lists them.
inline std::vector<Command> commands() {
  return {
      init_command(),   serve_command(),   validate_command(), explain_command(), demo_command(),
      replay_command(), compare_command(), chat_command(),     batch_command(),   keys_command(),
      block_command(),  unblock_command(), blocks_command(),   why_command(),     audit_command(),
      store_command(),  usage_command(),   prices_command(),   manual_command(),  completion_command(),
  };
}

}  // namespace penstock::cli
