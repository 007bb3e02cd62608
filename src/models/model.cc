#include "models/model.h"

#include "base/error.h"
#include "checkpoint/random_weights.h"
#include "checkpoint/stored_weights.h"
#include "models/registry.h"

namespace ballast {
namespace {

Needs needs_of(const Decoder& decoder, const Program& program) {
  Needs needs{.vectors = program.vectors, .experts_per_layer = program.experts_per_layer()};
  for (const MatrixRef& matrix : program.matrices) needs.matrices.push_back(&matrix);
  for (const ExpertLayer& layer : program.expert_layers) {
    for (const Expert& expert : layer.experts) {
      for (const MatrixRef& matrix : expert) needs.matrices.push_back(&matrix);
    }
  }
  if (decoder.tied_embeddings) needs.extras.emplace_back("lm_head.weight");
  for (int layer = 0; layer < decoder.prediction_layers; ++layer) {
    needs.extras.push_back(fmt::format(".layers.{}.", decoder.layers + layer));
  }
  return needs;
}

std::string_view format_name(const StoredMatrix& stored) {
  if (stored.scales) return format_name(stored.form);
  if (stored.values.dtype == Dtype::bf16) return "BF16";
  return stored.values.dtype == Dtype::f16 ? "F16" : "F32";
}

int64_t area(const MatrixRef& matrix) { return int64_t{matrix.rows} * matrix.columns; }

// Gathers what there is to know about a config and, if given one, the tensors in a folder.
class Inspector {
 public:
  explicit Inspector(Quantization quantization) : quantize_(quantization == Quantization::block_wise_fp8) {}

  Inspection inspect(const std::filesystem::path& config_file,
                     const std::optional<std::filesystem::path>& folder) {
    recording_faults([&] { read_config(config_file); });
    if (folder) recording_faults([&] { table_ = std::make_unique<TensorTable>(*folder, faults_); });
    if (decoder_) {
      result_.model.program = build_program(*decoder_);
      const Needs needs = needs_of(*decoder_, result_.model.program);
      for (const MatrixRef* matrix : needs.matrices) result_.parameters += area(*matrix);
      for (const VectorRef& vector : needs.vectors) result_.parameters += vector.size;
      if (table_ && stored_.supported) {
        use_tensors(needs);
      } else {
        use_random_weights(needs);
      }
    }
    result_.faults = faults_.lines();
    return std::move(result_);
  }

 private:
  void recording_faults(const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      faults_.add("{}", error.what());
    } catch (const std::filesystem::filesystem_error& error) {
      faults_.add("{}: {}", excerpt(error.path1().string()), error.code().message());
    }
  }

  void read_config(const std::filesystem::path& file) {
    const Config config = Config::read(file, faults_);
    result_.model.family = excerpt(config.text("model_type", ""));
    decoder_ = read_family(config);
    stored_ = read_quantization_config(config);
    result_.model.notes = stored_.notes;
  }

  void use_tensors(const Needs& needs) {
    Binding binding = bind_parameters(needs, *table_, stored_.forms, faults_);
    result_.dialect = binding.dialect;
    for (const MatrixRef* matrix : needs.matrices) {
      const auto found = binding.matrices.find(matrix->name);
      if (found != binding.matrices.end())
        result_.formats[std::string(format_name(found->second))] += area(*matrix);
    }
    result_.model.weights = stored_weights(std::move(table_), std::move(binding), quantize_);
  }

  void use_random_weights(const Needs& needs) {
    const bool fp8 = !stored_.forms.empty();
    result_.model.weights = random_weights(fp8 || quantize_);
    if (!stored_.supported) return;
    for (const MatrixRef* matrix : needs.matrices) {
      const std::string format(fp8 && matrix->quantizable ? format_name(*stored_.forms.begin()) : "BF16");
      result_.formats[format] += area(*matrix);
    }
  }

  bool quantize_;
  Faults faults_;
  std::optional<Decoder> decoder_;
  QuantizationConfig stored_;
  std::unique_ptr<TensorTable> table_;
  Inspection result_;
};

Inspection inspect_folder(const std::filesystem::path& folder, Quantization quantization) {
  return Inspector(quantization).inspect(folder / "config.json", folder);
}

Inspection inspect_config(const std::filesystem::path& file, Quantization quantization) {
  return Inspector(quantization).inspect(file, std::nullopt);
}

Model faultless(Inspection inspection) {
  const std::vector<std::string>& faults = inspection.faults;
  if (faults.size() > 1)
    fail("{} (and {} more, which `ballast inspect` lists)", faults[0], faults.size() - 1);
  if (!faults.empty()) fail("{}", faults[0]);
  return std::move(inspection.model);
}

}  // namespace

Model open_model(const std::filesystem::path& folder, Quantization quantization) {
  return faultless(inspect_folder(folder, quantization));
}

Model random_model(const std::filesystem::path& config_file, Quantization quantization) {
  return faultless(inspect_config(config_file, quantization));
}

Inspection inspect_model(const std::filesystem::path& folder_or_config, Quantization quantization) {
  std::error_code ignored;  // opening it as a file reports the cause
  return (is_directory(folder_or_config, ignored) ? inspect_folder : inspect_config)(folder_or_config,
                                                                                     quantization);
}

}  // namespace ballast
