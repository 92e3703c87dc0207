#include "tools/cli/command.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "limits/core/spelling.hpp"

namespace penstock::cli {
namespace {

void add_option(CLI::App& app, const Option& option) {
  const bool is_flag = option.name.starts_with('-') && option.value.empty();
  if (is_flag) {
    app.add_flag(option.name)->description(option.help)->disable_flag_override();
    return;
  }
  CLI::Option* added = app.add_option(option.name)->description(option.help);
  added->type_name(option.value)->required(option.required);
  if (option.repeats) added->take_all()->allow_extra_args(!option.name.starts_with('-'));
}

void describe(CLI::App& app, const Command& command) {
  app.footer(command.examples);
  app.require_subcommand(0, 1);
  for (const Option& option : command.options) add_option(app, option);
  for (const Command& subcommand : command.subcommands) {
    describe(*app.add_subcommand(subcommand.name, subcommand.summary), subcommand);
  }
}

Exit run_chosen(const CLI::App& app, const Command& command) {
  for (const Command& subcommand : command.subcommands) {
    const CLI::App& chosen = *app.get_subcommand(subcommand.name);
    if (chosen.parsed()) return run_chosen(chosen, subcommand);
  }
  if (!command.run) {
    fmt::print(stderr, "{}", app.help());
    return Exit::bad_usage;
  }
  Arguments arguments;
  for (const Option& option : command.options) {
    const CLI::Option& given = *app.get_option(option.name);
    if (!given.empty()) arguments.set(option.name, given.results());
  }
  return command.run(arguments);
}

}  // namespace

std::optional<std::int64_t> Arguments::number(const std::string& name, std::int64_t least,
                                              std::int64_t most) const {
  return read(name, [&](std::string_view text) { return core::parse_number(text, least, most); });
}

void print_output(std::string_view text) {
  fmt::print("{}", text);
  if (std::fflush(stdout) != 0) throw std::system_error{errno, std::generic_category(), "standard output"};
}

Exit run(const Command& program, int argc, char** argv) {
  CLI::App app{program.summary, program.name};
  try {
    app.set_version_flag("--version", program.name + " " PENSTOCK_VERSION);
    describe(app, program);
    app.parse(argc, argv);
    return run_chosen(app, program);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::done : Exit::bad_usage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", program.name, error.what());
    return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? Exit::bad_usage : Exit::failed;
  }
}

}  // namespace penstock::cli
