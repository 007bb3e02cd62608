#pragma once

#include <functional>
#include <string>

namespace ballast {

// Hands the file's contents to `use`. Any error names the file.
void with_file(const std::string& path, const std::function<void(std::string_view)>& use);

// If this fails, a file that was there is as it was.
void write_file(const std::string& path, std::string_view contents);

// Throws if anything that was printed could not be written.
void flush_standard_output();

}  // namespace ballast
