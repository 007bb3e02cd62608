#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <filesystem>
#include <string>

#include "checkpoint/faults.h"
#include "checkpoint/safetensors.h"

namespace ballast {

// The tensors of a checkpoint folder, by name, with their files open.
class TensorTable {
 public:
  // Throws Error if the folder has no list of tensors. A bad shard among several is recorded as a fault, and
  // its tensors are listed without a file, so that they are not also reported as missing.
  TensorTable(const std::filesystem::path& folder, Faults& faults);
  TensorTable(const TensorTable&) = delete;

  const Tensor* find(std::string_view name) const;
  // In the order of their files, and of their bytes in each.
  const std::deque<Tensor>& tensors() const { return tensors_; }

  // The name of the file that lists them: the index, or the only shard.
  const std::string& listing() const { return listing_; }

 private:
  void add(Tensor tensor);
  void add_shard(const std::filesystem::path& path, Faults& faults);
  void add_indexed_shards(const std::filesystem::path& index_path, Faults& faults);

  std::deque<File> files_;
  std::deque<Tensor> tensors_;
  boost::unordered_flat_map<std::string_view, const Tensor*> by_name_;
  std::string listing_;
};

}  // namespace ballast
