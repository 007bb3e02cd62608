#include "checkpoint/tensor_table.h"

#include <map>

#include "base/error.h"
#include "base/log.h"

namespace ballast {
namespace {

constexpr size_t kMostShards = 4096;

}  // namespace

TensorTable::TensorTable(const std::filesystem::path& folder, Faults& faults) {
  const auto single = folder / "model.safetensors";
  const auto index = folder / "model.safetensors.index.json";
  if (exists(symlink_status(single))) {
    add_shard(single, faults);
    listing_ = files_.back().name();
  } else if (exists(symlink_status(index))) {
    add_indexed_shards(index, faults);
  } else {
    fail("{}: has neither {} nor {}; only safetensors checkpoints are supported", printable(folder.string()),
         single.filename().string(), index.filename().string());
  }
}

const Tensor* TensorTable::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

void TensorTable::add(Tensor tensor) {
  const Tensor& added = tensors_.emplace_back(std::move(tensor));
  by_name_.emplace(added.name, &added);
}

void TensorTable::add_shard(const std::filesystem::path& path, Faults& faults) {
  for (Tensor& tensor : read_header(files_.emplace_back(path))) {
    if (const Tensor* earlier = find(tensor.name)) {
      faults.add("{} is also in {}", tensor.describe(), earlier->file->name());
    } else {
      add(std::move(tensor));
    }
  }
}

void TensorTable::add_indexed_shards(const std::filesystem::path& index_path, Faults& faults) {
  const File index(index_path);
  listing_ = index.name();
  const std::vector<IndexEntry> entries = read_index(index);

  std::map<std::string, const File*> shards;  // null for those that could not be read
  for (const IndexEntry& entry : entries) shards.try_emplace(entry.shard);
  if (shards.size() > kMostShards)
    fail("{}: lists {} shards, over the limit of {}", listing_, shards.size(), kMostShards);
  for (auto& [name, shard] : shards) {
    try {
      add_shard(index_path.parent_path() / name, faults);
      shard = &files_.back();
    } catch (const Error& error) {
      faults.add("{}", error.what());
    }
  }
  for (const IndexEntry& entry : entries) {
    if (find(entry.tensor) != nullptr) continue;
    add({.name = entry.tensor});
    if (const File* shard = shards[entry.shard]) {
      faults.add("{}: tensor {} is missing, though the index lists it", shard->name(), excerpt(entry.tensor));
    }
  }
}

}  // namespace ballast
