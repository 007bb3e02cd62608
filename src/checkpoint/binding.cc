#include "checkpoint/binding.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "base/numbers.h"
#include "checkpoint/dialect.h"

namespace ballast {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// The tensors that may be parameters. Empty ones come of modules with a width of 0.
std::vector<std::string_view> needed_tensors(const TensorTable& table,
                                             const std::vector<std::string>& extras) {
  std::vector<std::string_view> names;
  for (const Tensor& tensor : table.tensors()) {
    const std::string& name = tensor.name;
    const auto in_name = [&](const std::string& part) { return name.find(part) != std::string::npos; };
    const bool empty = tensor.file != nullptr && tensor.begin == tensor.end;
    if (!empty && !is_known_extra(name) && std::ranges::none_of(extras, in_name)) names.push_back(name);
  }
  return names;
}

// Whether each block of the matrix has one scale, or each of its rows.
bool fits_tile_scales(const MatrixRef& matrix, const StoredMatrix& stored) {
  const auto cut = matrix.cut.value_or(MatrixRef::Cut{});
  if (stored.form != ScaleForm::block) return stored.form == ScaleForm::tensor || !cut.transposed;
  const int within_block = (stored.first_output + cut.first_row) % kScaleBlock;
  return within_block == 0 || within_block + (cut.transposed ? matrix.columns : matrix.rows) <= kScaleBlock;
}

class Binder {
 public:
  Binder(const Needs& needs, const TensorTable& table, const std::set<ScaleForm>& forms, Faults& faults)
      : needs_(needs),
        table_(table),
        forms_(forms),
        faults_(faults),
        needed_(needed_tensors(table, needs.extras)),
        dialect_(needed_) {
    outputs_.reserve(needs.matrices.size() + needs.vectors.size());
    used_.reserve(table.tensors().size());
    for (const MatrixRef* matrix : needs.matrices) {
      outputs_[matrix->name] = matrix->cut ? matrix->cut->tensor_rows : matrix->rows;
    }
    for (const VectorRef& vector : needs.vectors) outputs_[vector.name] = vector.size;
  }

  Binding bind() {
    Binding binding{.dialect = std::string(dialect_.name())};
    binding.matrices.reserve(needs_.matrices.size());
    boost::unordered_flat_set<const Tensor*> widened;
    for (const MatrixRef* matrix : needs_.matrices) {
      const auto stored = bind_matrix(*matrix);
      if (!stored) continue;
      binding.matrices.emplace(matrix->name, *stored);
      if (stored->scales && !fits_tile_scales(*matrix, *stored)) widened.insert(stored->values.tensor);
    }
    // All the parts of a tensor get one type, as they would have had if it were not quantized.
    for (auto& [name, stored] : binding.matrices) stored.widened = widened.contains(stored.values.tensor);

    for (const VectorRef& vector : needs_.vectors) {
      if (const auto stored = bind_vector(vector)) binding.vectors.emplace(vector.name, *stored);
    }
    report_unused();
    return binding;
  }

 private:
  struct Outputs {
    int first = 0;  // of the parameter
    int total = 0;  // of its tensor
  };

  Outputs outputs_of(const std::string& parameter, const Address& address) const {
    Outputs outputs;
    for (const std::string& part : address.parts) {
      if (part == parameter) outputs.first = outputs.total;
      outputs.total += outputs_.at(part);
    }
    return outputs;
  }

  // The first of `names` that the checkpoint lists, which then counts as used.
  const Tensor* claim(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (const Tensor* tensor = table_.find(name)) return *used_.insert(tensor).first;
    }
    return nullptr;
  }

  // False without a new fault if the tensor's shard already has one.
  bool readable(const Tensor* tensor, const std::string& name, const Shape& wanted) {
    if (tensor == nullptr)
      faults_.add("{}: tensor {} is missing; wanted shape {}", table_.listing(), name, wanted);
    return tensor != nullptr && tensor->file != nullptr;
  }

  std::nullopt_t wrong_shape(const Tensor& tensor, const std::vector<Shape>& wanted) {
    faults_.add("{} has shape {}, wanted {}", tensor.describe(), tensor.shape, fmt::join(wanted, " or "));
    return std::nullopt;
  }

  // How a tensor of `outputs` by `inputs` looks at an address.
  Shape shape_at(const Address& address, uint64_t outputs, uint64_t inputs) const {
    Shape shape = address.transposed ? Shape{inputs, outputs} : Shape{outputs, inputs};
    if (address.expert) shape.insert(shape.begin(), needs_.experts_per_layer);
    return shape;
  }

  std::optional<StoredArray> array_at(const Address& address, const Tensor& tensor, const Shape& shape,
                                      bool may_be_fp8) {
    const auto dtype = dialect_.dtype(tensor.label);
    if (!dtype || (dtype == Dtype::fp8 && !may_be_fp8)) {
      faults_.add("{} has dtype {}, wanted {}BF16, F16 or F32", tensor.describe(), excerpt(tensor.label),
                  may_be_fp8 ? "F8_E4M3, " : "");
      return std::nullopt;
    }
    const uint64_t skipped = address.expert ? (tensor.end - tensor.begin) / shape[0] * *address.expert : 0;
    return StoredArray{&tensor, *dtype, tensor.begin + skipped, static_cast<int>(shape.back())};
  }

  std::optional<StoredArray> bind_vector(const VectorRef& vector) {
    const Address address = dialect_.locate(vector.name);
    const Outputs outputs = outputs_of(vector.name, address);
    const Shape wanted{static_cast<uint64_t>(outputs.total)};
    const Tensor* tensor = claim({address.tensor});
    if (!readable(tensor, address.tensor, wanted)) return std::nullopt;
    if (without_ones(tensor->shape) != without_ones(wanted)) return wrong_shape(*tensor, {wanted});
    auto array = array_at(address, *tensor, wanted, false);
    if (array) array->begin += outputs.first * bytes_of(array->dtype);
    return array;
  }

  std::optional<StoredMatrix> bind_matrix(const MatrixRef& matrix) {
    const Address address = dialect_.locate(matrix.name);
    const Outputs outputs = outputs_of(matrix.name, address);
    const int inputs = matrix.cut && matrix.cut->transposed ? matrix.rows : matrix.columns;
    const Shape wanted = shape_at(address, outputs.total, inputs);

    const std::string quantized_name = dialect_.quantized_name(address.tensor);
    const Tensor* tensor = claim({quantized_name, address.tensor});
    const Tensor* scales = claim(dialect_.scale_names(address.tensor));
    if (!readable(tensor, scales != nullptr ? quantized_name : address.tensor, wanted)) return std::nullopt;
    if (tensor->shape != wanted) return wrong_shape(*tensor, {wanted});
    const auto values = array_at(address, *tensor, wanted, true);
    if (!values) return std::nullopt;

    StoredMatrix stored{.values = *values, .first_output = outputs.first, .transposed = address.transposed};
    if (values->dtype == Dtype::fp8) return with_scales(stored, address, scales, outputs.total, inputs);
    if (scales != nullptr)
      faults_.add("{} has a scale, but is {}, not FP8", tensor->describe(), tensor->label);
    return stored;
  }

  std::optional<StoredMatrix> with_scales(StoredMatrix stored, const Address& address, const Tensor* scales,
                                          int outputs, int inputs) {
    if (forms_.empty()) {
      faults_.add("{} is FP8, but config.json has no quantization_config to say how it is scaled",
                  stored.values.tensor->describe());
      return std::nullopt;
    }
    const auto grid = [&](ScaleForm form) {
      if (form != ScaleForm::block) return shape_at(address, form == ScaleForm::channel ? outputs : 1, 1);
      return shape_at(address, divide_up(outputs, kScaleBlock), divide_up(inputs, kScaleBlock));
    };
    if (!readable(scales, dialect_.scale_names(address.tensor)[0], grid(*forms_.begin())))
      return std::nullopt;

    std::vector<Shape> tried;
    for (const ScaleForm form : forms_) {
      const Shape& wanted = tried.emplace_back(grid(form));
      // A grid of blocks must match exactly, since one that is transposed may have the same size.
      if (form == ScaleForm::block ? scales->shape != wanted
                                   : without_ones(scales->shape) != without_ones(wanted)) {
        continue;
      }
      stored.form = form;
      stored.scales = array_at(address, *scales, wanted, false);
      return stored.scales ? std::optional(stored) : std::nullopt;
    }
    return wrong_shape(*scales, tried);
  }

  void report_unused() {
    for (const std::string_view name : needed_) {
      const Tensor* tensor = table_.find(name);
      if (tensor->file == nullptr || used_.contains(tensor)) continue;
      faults_.add("{} of shape {} is no part of the model that config.json describes", tensor->describe(),
                  tensor->shape);
    }
  }

  const Needs& needs_;
  const TensorTable& table_;
  const std::set<ScaleForm>& forms_;
  Faults& faults_;
  std::vector<std::string_view> needed_;
  Dialect dialect_;
  boost::unordered_flat_map<std::string_view, int> outputs_;  // of each parameter
  boost::unordered_flat_set<const Tensor*> used_;
};

}  // namespace

Binding bind_parameters(const Needs& needs, const TensorTable& table, const std::set<ScaleForm>& forms,
                        Faults& faults) {
  return Binder(needs, table, forms, faults).bind();
}

}  // namespace ballast
