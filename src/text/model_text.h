#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar.h"
#include "text/vocabulary.h"

namespace ballast {

// What a model's authors recommend, for the parameters that a request leaves out.
struct GenerationDefaults {
  float temperature = 1;
  int top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;
  std::optional<int> max_tokens;
};

// What the user may choose in the model's place. Empty is no choice.
struct TextOptions {
  std::string chat_template_file;
  std::string call_format;  // a name, or "none"
  std::optional<bool> reasons;
};

// A model's tokenizer, chat template, end tokens and sampling defaults. It may be built on any thread, and
// used from several at once.
class ModelText {
 public:
  explicit ModelText(const std::filesystem::path& folder, const TextOptions& options = {});

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const std::vector<Token>& end_tokens() const { return end_tokens_; }
  const GenerationDefaults& defaults() const { return defaults_; }
  const OutputFormat& output_format() const { return output_format_; }

  // Once, before compile(). It holds the GIL for up to a second.
  void prepare_grammars(int model_vocabulary);

  // These call Python, and may wait for another thread that does.
  std::vector<Token> encode(std::string_view text, bool add_special_tokens) const;
  // `request` is a JSON object with a list of `messages`, and perhaps valid `tools`, `chat_template_kwargs`
  // and `add_generation_prompt`. It is passed as text because templates print keys in the sender's order.
  std::string render_chat(std::string_view request) const;
  // A fault in the grammar shows in its first mask.
  std::unique_ptr<Grammar> compile(std::string_view request, const Constraint& constraint) const;

 private:
  struct PythonHalf;
  std::shared_ptr<const PythonHalf> python_;
  Vocabulary vocabulary_;
  std::vector<Token> end_tokens_;
  GenerationDefaults defaults_;
  OutputFormat output_format_;
};

}  // namespace ballast
