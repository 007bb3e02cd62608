#include "text/model_text.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "text/python.h"

namespace ballast {
namespace {

namespace py = pybind11;

Vocabulary read_vocabulary(const py::object& tokenizer, const OutputFormat& format) {
  Vocabulary vocabulary{.token_bytes = tokenizer.attr("token_bytes")().cast<std::vector<std::string>>(),
                        .pads_first_word = tokenizer.attr("pads_first_word").cast<bool>()};
  vocabulary.special.resize(vocabulary.token_bytes.size());
  for (const py::handle number : tokenizer.attr("special_ids")) {
    const auto token = number.cast<Token>();
    vocabulary.special.at(token) = true;
    const auto has_it = [&](std::string_view marker) {
      return marker.find(vocabulary.bytes(token)) != marker.npos;
    };
    if (std::ranges::any_of(format.markers(), has_it)) vocabulary.in_markers.push_back(token);
  }
  return vocabulary;
}

GenerationDefaults read_defaults(const py::object& config) {
  return {.temperature = config.attr("temperature").cast<float>(),
          .top_k = config.attr("top_k").cast<int>(),
          .top_p = config.attr("top_p").cast<float>(),
          .min_p = config.attr("min_p").cast<float>(),
          .repetition_penalty = config.attr("repetition_penalty").cast<float>(),
          .max_tokens = config.attr("max_tokens").cast<std::optional<int>>()};
}

py::object to_python(const CallFormat& format) {
  return py::module_::import("ballast_text.call_syntax")
      .attr("CallSyntax")(format.syntax == CallFormat::Syntax::list, format.open, format.other_open,
                          format.name_end, format.close, format.first, format.last);
}

// Takes the GIL to let go of its object.
using Held = std::shared_ptr<py::object>;
Held hold(py::object object) {
  return {new py::object(std::move(object)),
          [](const py::object* held) { with_python([held] { delete held; }); }};
}

class Matcher final : public Grammar {
 public:
  explicit Matcher(py::object matcher) : matcher_(hold(std::move(matcher))) {}

  std::unique_ptr<Grammar> clone() const override {
    std::unique_ptr<Grammar> copy;
    with_python([&] { copy = std::make_unique<Matcher>(matcher_->attr("clone")()); });
    return copy;
  }

  std::vector<uint32_t> next_mask(std::optional<Token> last) override {
    std::vector<uint32_t> mask;
    with_python([&] {
      const py::bytes bits = matcher_->attr("next_mask")(last);
      const std::string_view bytes = bits;
      mask.resize(bytes.size() / sizeof(uint32_t));
      std::memcpy(mask.data(), bytes.data(), mask.size() * sizeof(uint32_t));
    });
    return mask;
  }

 private:
  Held matcher_;
};

}  // namespace

struct ModelText::PythonHalf {
  Held model;
};

ModelText::ModelText(const std::filesystem::path& folder, const TextOptions& options) {
  with_python([&] {
    const std::filesystem::path file = options.chat_template_file;
    const py::object model =
        py::module_::import("ballast_text.model_text")
            .attr("ModelText")(folder, file.empty() ? std::nullopt : std::optional(file));
    output_format_ = OutputFormat::of_template(model.attr("template_source").cast<std::string>());
    if (!options.call_format.empty()) output_format_.calls = find_call_format(options.call_format);
    output_format_.reasons = options.reasons.value_or(output_format_.reasons);
    if (output_format_.calls != nullptr) model.attr("call_syntax") = to_python(output_format_.forced_calls());
    vocabulary_ = read_vocabulary(model.attr("tokenizer"), output_format_);
    end_tokens_ = model.attr("end_tokens")().cast<std::vector<Token>>();
    defaults_ = read_defaults(model.attr("generation"));
    python_ = std::make_shared<PythonHalf>(hold(model));
  });
}

void ModelText::prepare_grammars(int model_vocabulary) {
  with_python([&] { python_->model->attr("prepare_grammars")(model_vocabulary, vocabulary_.in_markers); });
}

std::vector<Token> ModelText::encode(std::string_view text, bool add_special_tokens) const {
  std::vector<Token> tokens;
  with_python([&] {
    const py::object ids =
        python_->model->attr("tokenizer").attr("encode")(py::str(text), add_special_tokens);
    tokens = ids.cast<std::vector<Token>>();
  });
  return tokens;
}

std::string ModelText::render_chat(std::string_view request) const {
  std::string prompt;
  with_python([&] { prompt = py::str(python_->model->attr("render_chat")(py::bytes(request))); });
  return prompt;
}

std::unique_ptr<Grammar> ModelText::compile(std::string_view request, const Constraint& constraint) const {
  constexpr std::array kKinds{"any_object", "schema", "regex", "choice", "calls", "text_then_calls"};
  constexpr std::array kReasonings{"none", "possible", "begun"};
  std::unique_ptr<Grammar> grammar;
  with_python([&] {
    const py::object grammars = python_->model->attr("grammars");
    if (grammars.is_none()) fail("this model has no end token, with which a constrained reply could end");
    py::object calls = py::none();
    if (constraint.calls != nullptr)
      calls = py::make_tuple(to_python(*constraint.calls), constraint.only_tool, constraint.only_one_call);
    grammar = std::make_unique<Matcher>(
        grammars.attr("compile")(py::bytes(request), kKinds[index(constraint.kind)], constraint.path,
                                 kReasonings[index(constraint.reasoning)], calls));
  });
  return grammar;
}

}  // namespace ballast
