#pragma once

#include <filesystem>
#include <string>

namespace ballast {

// The folder that holds a model. `name` is that folder, or a Hugging Face id, whose files are downloaded
// into the usual cache unless they are there already. Unless it is to download `with_weights`, the
// result for a model that is not there is its config.json.
std::filesystem::path resolve_model(const std::string& name, bool with_weights = true);

}  // namespace ballast
