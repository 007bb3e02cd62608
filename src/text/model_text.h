#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/vocabulary.h"

namespace ballast {

// What a model's authors recommend, for the parameters that a request leaves out.
struct GenerationDefaults {
  float temperature = 1;
  int top_k = 0;
  float top_p = 1;
  float min_p = 0;
  std::optional<int> max_tokens;
};

// A model's tokenizer, chat template, end tokens and sampling defaults. It may be built on any thread, and
// used from several at once.
class ModelText {
 public:
  // A `chat_template_file` replaces the model's own template.
  explicit ModelText(const std::filesystem::path& folder,
                     const std::filesystem::path& chat_template_file = {});

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const std::vector<Token>& end_tokens() const { return end_tokens_; }
  const GenerationDefaults& defaults() const { return defaults_; }

  // These two call Python, and may wait for another thread that does.
  std::vector<Token> encode(std::string_view text, bool add_special_tokens) const;
  // `request` is a JSON object with a list of `messages`, and perhaps `chat_template_kwargs` and
  // `add_generation_prompt`. It is passed as text because templates print keys in the sender's order.
  std::string render_chat(std::string_view request) const;

 private:
  struct PythonHalf;
  std::shared_ptr<const PythonHalf> python_;
  Vocabulary vocabulary_;
  std::vector<Token> end_tokens_;
  GenerationDefaults defaults_;
};

}  // namespace ballast
