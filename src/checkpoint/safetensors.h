#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

// The safetensors format, and the index that spreads a checkpoint over several such files.
namespace ballast {

inline constexpr uint64_t kLargestHeader = 100'000'000;  // the format's own limit; also used for the index
inline constexpr size_t kMostTensors = 500'000;  // in a shard or an index; a few times the largest model's

using Shape = std::vector<uint64_t>;

struct Tensor {
  std::string name;
  std::string label;  // the header's "dtype"
  Shape shape;
  uint64_t begin = 0;  // in the file
  uint64_t end = 0;
  const File* file = nullptr;

  // "FILE: tensor NAME", to start a message with.
  std::string describe() const;
};

// Throws Error unless every tensor lies within the file, apart from the others, and is as long as its shape.
std::vector<Tensor> read_header(const File& file);

struct IndexEntry {
  std::string tensor;
  std::string shard;  // a relative path that stays within the folder
};

std::vector<IndexEntry> read_index(const File& file);

}  // namespace ballast
