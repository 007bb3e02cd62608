#include "app/command_line.h"

#include "app/config_file.h"
#include "app/suggestion.h"
#include "base/error.h"

namespace ballast {
namespace {

std::string flag_name(const std::string& argument) { return argument.substr(0, argument.find('=')); }
bool is_flag(const std::string& argument) { return argument.starts_with("--") && argument != "--"; }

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

// Returns the --config file, if there is one.
std::string check_flags(const CLI::App& command, std::vector<std::string>& arguments) {
  std::string config;
  for (size_t i = 1; i < arguments.size(); ++i) {
    std::string& argument = arguments[i];
    if (!is_flag(argument)) continue;
    // Other servers take underscores in a flag's name too.
    std::replace(argument.begin(), std::ranges::find(argument, '='), '_', '-');
    if (find_flag(command, argument, "").get_items_expected_min() == 0) continue;

    // CLI11 would take the next flag as the value, and so an unset variable could do away with --api-key.
    const std::string name = flag_name(argument);
    const bool next_is_value = i + 1 < arguments.size() && !is_flag(arguments[i + 1]);
    const std::string value = name != argument ? argument.substr(name.size() + 1)
                              : next_is_value  ? arguments[i + 1]
                                               : "";
    if (value.empty()) fail("{} needs a value", name);
    if (name == "--config") config = value;
  }
  return config;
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
  if (!arguments[0].starts_with('-')) {
    std::vector<std::string> commands;
    for (const CLI::App* command : program.get_subcommands({})) commands.push_back(command->get_name());
    if (std::ranges::count(commands, arguments[0]) == 0) {
      fail("there is no command {:?}{}", arguments[0], suggestion(arguments[0], commands));
    }
    CLI::App& command = *program.get_subcommand(arguments[0]);
    read_numbers_as_decimal(command);
    if (const std::string config = check_flags(command, arguments); !config.empty()) {
      std::vector<std::string> flags = flags_from_config(config);
      // One file serves for all commands.
      std::erase_if(flags, [&](const std::string& flag) {
        if (const CLI::Option* option = command.get_option_no_throw(flag_name(flag))) {
          // It gives way to a typed flag that says the same in another way.
          return std::ranges::any_of(arguments, [&](const std::string& typed) {
            return is_flag(typed) &&
                   option->get_excludes().contains(command.get_option_no_throw(flag_name(typed)));
          });
        }
        find_flag(*program.get_subcommand("serve"), flag, config + ": ");
        return true;
      });
      arguments.insert(arguments.begin() + 1, flags.begin(), flags.end());
    }
  }
  std::ranges::reverse(arguments);
  program.parse(arguments);
}

}  // namespace ballast
