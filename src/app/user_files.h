#pragma once

#include <functional>
#include <string>

#include "placement/files/recorded_loads.h"

namespace ballast {

// Hands the file's contents to `use`. Any error names the file.
void with_file(const std::string& path, const std::function<void(std::string_view)>& use);

// The windows of all these files, one after another, with their layers numbered.
RecordedLoads read_load_files(const std::vector<std::string>& paths, std::optional<int> first_layer);

// If this fails, a file that was there is as it was.
void write_file(const std::string& path, std::string_view contents);

}  // namespace ballast
