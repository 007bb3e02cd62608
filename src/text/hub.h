#pragma once

#include <filesystem>
#include <string>

namespace ballast {

// The folder that holds a model. `name` is that folder, or a Hugging Face id, whose files are downloaded
// into the usual cache unless they are there already.
std::filesystem::path resolve_model(const std::string& name);

}  // namespace ballast
