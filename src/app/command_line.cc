#include "app/command_line.h"

#include <span>

#include "app/config_file.h"
#include "app/eplb_config.h"
#include "app/suggestion.h"
#include "base/error.h"

namespace ballast {
namespace {

struct TypedFlag {
  const CLI::Option* option;
  std::string value;  // empty if it takes none
};

std::string flag_name(const std::string& argument) { return argument.substr(0, argument.find('=')); }
bool is_flag(const std::string& argument) { return argument.starts_with("--") && argument != "--"; }

CLI::App& find_command(CLI::App& program, const std::string& name) {
  std::vector<std::string> commands;
  for (const CLI::App* command : program.get_subcommands({})) commands.push_back(command->get_name());
  if (std::ranges::count(commands, name) == 0)
    fail("there is no command {:?}{}", name, suggestion(name, commands));
  return *program.get_subcommand(name);
}

const CLI::Option& find_flag(const CLI::App& command, const std::string& argument,
                             const std::string& origin) {
  const std::string name = flag_name(argument);
  if (const CLI::Option* option = command.get_option_no_throw(name)) return *option;
  std::vector<std::string> shown;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& each : option->get_lnames()) shown.push_back("--" + each);
  }
  fail("{}{} has no {}{}", origin, command.get_name(), name, suggestion(name, shown));
}

// Checks them, and gives their names dashes: other servers take underscores too.
std::vector<TypedFlag> read_typed_flags(const CLI::App& command, std::vector<std::string>& arguments) {
  std::vector<TypedFlag> typed;
  for (size_t i = 1; i < arguments.size(); ++i) {
    std::string& argument = arguments[i];
    if (!is_flag(argument)) continue;
    std::replace(argument.begin(), std::ranges::find(argument, '='), '_', '-');
    auto& [option, value] = typed.emplace_back(&find_flag(command, argument, ""));
    if (option->get_items_expected_min() == 0) continue;

    // CLI11 would take the next flag as the value, and so an unset variable could do away with --api-key.
    const std::string name = flag_name(argument);
    const bool next_is_value = i + 1 < arguments.size() && !is_flag(arguments[i + 1]);
    value = name != argument ? argument.substr(name.size() + 1) : next_is_value ? arguments[i + 1] : "";
    if (value.empty()) fail("{} needs a value", name);
  }
  return typed;
}

bool says_the_same_otherwise(const TypedFlag& typed, const CLI::Option& option) {
  if (typed.option->check_name("--eplb-config") && option.check_name("--enable-eplb"))
    return sets_enable_eplb(typed.value);
  return std::ranges::count(option.get_excludes(), typed.option) != 0;
}

// The last one counts. Empty if it was not typed.
std::string typed_value(std::span<const TypedFlag> typed, const std::string& name) {
  std::string last;
  for (const auto& [option, value] : typed) {
    if (option->check_name(name)) last = value;
  }
  return last;
}

// The settings of the --config file that this command takes, and that give way to no typed flag.
std::vector<std::string> config_flags(const CLI::App& command, std::span<const TypedFlag> typed) {
  const std::string path = typed_value(typed, "--config");
  if (path.empty()) return {};
  std::vector<std::string> flags;
  for (const std::string& flag : flags_from_config(path)) {
    const CLI::Option* const option = command.get_option_no_throw(flag_name(flag));
    const auto overrides = [&](const TypedFlag& each) { return says_the_same_otherwise(each, *option); };
    if (option == nullptr) {
      // One file serves for all commands, so only a key that `serve` lacks too is a mistake.
      find_flag(*command.get_parent()->get_subcommand("serve"), flag, path + ": ");
    } else if (std::ranges::none_of(typed, overrides)) {
      flags.push_back(flag);
    }
  }
  return flags;
}

// CLI11 would read 010 as octal.
void read_numbers_as_decimal(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (!option->get_type_name().starts_with("INT")) continue;
    option->transform([](std::string text) {
      while (text.size() > 1 && text[0] == '0' && std::isdigit(text[1]) != 0) text.erase(0, 1);
      return text;
    });
  }
}

}  // namespace

void parse_command_line(CLI::App& program, std::vector<std::string> arguments) {
  if (arguments.empty()) throw CLI::CallForHelp();
  std::vector<TypedFlag> typed;
  std::vector<std::string> from_config;
  if (!arguments[0].starts_with('-')) {
    CLI::App& command = find_command(program, arguments[0]);
    read_numbers_as_decimal(command);
    typed = read_typed_flags(command, arguments);
    from_config = config_flags(command, typed);
    arguments.insert(arguments.begin() + 1, from_config.begin(), from_config.end());
    // MODEL overrides a config file's model, but two typed ones are a mistake.
    if (!typed_value(typed, "--model").empty()) command.get_option("MODEL")->excludes("--model");
  }
  std::ranges::reverse(arguments);
  try {
    program.parse(arguments);
  } catch (const CLI::Success&) {
    throw;
  } catch (const CLI::ParseError& error) {
    const auto is_at_fault = [&](const std::string& flag) {
      const std::string name = flag_name(flag);
      return std::string_view(error.what()).find(name) != std::string_view::npos &&
             typed_value(typed, name).empty();
    };
    if (std::ranges::any_of(from_config, is_at_fault))
      fail("{}: {}", typed_value(typed, "--config"), error.what());
    throw Error(error.what());
  }
}

}  // namespace ballast
