#include "text/model_text.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "base/log.h"
#include "text/python.h"

namespace ballast {
namespace {

namespace py = pybind11;

Vocabulary read_vocabulary(const py::object& tokenizer) {
  Vocabulary vocabulary{.token_bytes = tokenizer.attr("token_bytes")().cast<std::vector<std::string>>(),
                        .pads_first_word = tokenizer.attr("pads_first_word").cast<bool>()};
  vocabulary.special.resize(vocabulary.token_bytes.size());
  for (const py::handle id : tokenizer.attr("special_ids")) vocabulary.special.at(id.cast<size_t>()) = true;
  return vocabulary;
}

GenerationDefaults read_defaults(const py::object& config) {
  if (config.attr("wants_penalty").cast<bool>()) {
    log_warning("the model recommends a repetition_penalty, which is not implemented and so not applied");
  }
  return {.temperature = config.attr("temperature").cast<float>(),
          .top_k = config.attr("top_k").cast<int>(),
          .top_p = config.attr("top_p").cast<float>(),
          .min_p = config.attr("min_p").cast<float>(),
          .max_tokens = config.attr("max_tokens").cast<std::optional<int>>()};
}

}  // namespace

struct ModelText::PythonHalf {
  py::object model;

  static void destroy(const PythonHalf* half) {
    with_python([half] { delete half; });
  }
};

ModelText::ModelText(const std::filesystem::path& folder, const std::filesystem::path& chat_template_file) {
  with_python([&] {
    const auto replacement = chat_template_file.empty() ? std::nullopt : std::optional(chat_template_file);
    const py::object model =
        py::module_::import("ballast_text.model_text").attr("ModelText")(folder, replacement);
    vocabulary_ = read_vocabulary(model.attr("tokenizer"));
    end_tokens_ = model.attr("end_tokens")().cast<std::vector<Token>>();
    defaults_ = read_defaults(model.attr("generation"));
    python_.reset(new PythonHalf{model}, PythonHalf::destroy);
  });
}

std::vector<Token> ModelText::encode(std::string_view text, bool add_special_tokens) const {
  std::vector<Token> tokens;
  with_python([&] {
    const py::object ids = python_->model.attr("tokenizer").attr("encode")(py::str(text), add_special_tokens);
    tokens = ids.cast<std::vector<Token>>();
  });
  return tokens;
}

std::string ModelText::render_chat(std::string_view request) const {
  std::string prompt;
  with_python([&] { prompt = py::str(python_->model.attr("render_chat")(py::bytes(request))); });
  return prompt;
}

}  // namespace ballast
