#pragma once

#include <fmt/format.h>

#include <string_view>

namespace ballast {

enum class LogLevel { info, warning, error };

// Logs go to standard error. Messages below `level` are dropped.
void set_log_level(LogLevel level);
void write_log(LogLevel level, std::string_view message);

template <class... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void log_error(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::error, fmt::format(format, std::forward<Args>(args)...));
}

// `text` with its control characters escaped, so that what a file or a client wrote stays one inert line.
std::string printable(std::string_view text);

}  // namespace ballast
