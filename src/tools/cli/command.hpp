#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::cli {

enum class Exit { done = 0, failed = 1, bad_usage = 2 };

/// An option (`--config`) or, if its name has no dashes, a positional argument (`FILE`).
struct Option {
  std::string name;
  std::string value;  ///< What the help calls an option's value. An option without one is a flag.
  std::string help;
  bool required = false;
  bool repeats = false;
};

/// What a command was given, by `Option::name`.
class Arguments {
 public:
  void set(const std::string& name, std::vector<std::string> values) { given_[name] = std::move(values); }

  bool has(const std::string& name) const { return given_.contains(name); }
  /// The value of an option that is required, or known to be there.
  const std::string& at(const std::string& name) const { return given_.at(name).back(); }
  std::optional<std::string> find(const std::string& name) const {
    return has(name) ? std::optional{at(name)} : std::nullopt;
  }
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? given_.at(name) : std::vector<std::string>{};
  }

  /// The value as `reader` takes it, such as `core::parse_duration`. Its error is prefixed with the option's
  /// name.
  template <class Reader>
  auto read(const std::string& name, const Reader& reader) const -> std::optional<decltype(reader(name))> {
    if (!has(name)) return std::nullopt;
    try {
      return reader(at(name));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument{name + ": " + error.what()};
    }
  }

  /// The value as a whole number, such as `20` or `60k`, from `least` to `most`.
  std::optional<std::int64_t> number(const std::string& name, std::int64_t least,
                                     std::int64_t most = 1'000'000'000'000) const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

/// A subcommand, or a group of them. An exception from `run` is printed, and ends the program with
/// `bad_usage` if it is a std::invalid_argument and with `failed` otherwise.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::function<Exit(const Arguments&)> run;  ///< Empty for a group.
  std::vector<Command> subcommands;
  std::string examples;  ///< Shown below the help.
};

/// Calls `visit(path, command)` for each command and those below it. A path is like `penstock keys list`.
template <class Visit>
void for_each_command(const std::string& parent, const std::vector<Command>& commands, Visit visit) {
  for (const Command& command : commands) {
    visit(parent + " " + command.name, command);
    for_each_command(parent + " " + command.name, command.subcommands, visit);
  }
}

/// Writes to standard output at once. Throws std::system_error if that fails, as on a full disk.
void print_output(std::string_view text);

/// Reads the command line and runs the command that it names.
Exit run(const Command& program, int argc, char** argv);

}  // namespace penstock::cli
