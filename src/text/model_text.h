#pragma once

#include <filesystem>

namespace ballast {

// A model's tokenizer, chat template, end tokens and sampling defaults. It may be built on any thread, and
// used from several at once.
class ModelText {
 public:
  // A `chat_template_file` replaces the model's own template.
  explicit ModelText(const std::filesystem::path& folder,
                     const std::filesystem::path& chat_template_file = {});
};

}  // namespace ballast
