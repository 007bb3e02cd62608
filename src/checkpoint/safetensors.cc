#include "checkpoint/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/error.h"
#include "checkpoint/faults.h"
#include "checkpoint/json_walk.h"

namespace ballast {
namespace {

constexpr size_t kMostDimensions = 8;

// 0 for a type that no model here can use, whose tensors are refused or ignored by name.
uint64_t bytes_per_element(std::string_view label) {
  static const std::map<std::string_view, uint64_t> kSizes{{"F32", 4}, {"F16", 2},     {"BF16", 2},
                                                           {"U16", 2}, {"F8_E4M3", 1}, {"I8", 1}};
  const auto found = kSizes.find(label);
  return found == kSizes.end() ? 0 : found->second;
}

void check_room(const File& file, size_t tensors_so_far) {
  if (tensors_so_far == kMostTensors) fail("{}: lists more than {} tensors", file.name(), kMostTensors);
}

// Collects a header's tensors, and checks each as it ends, so that a bad header is not read any further.
class HeaderReader {
 public:
  HeaderReader(const File& file, uint64_t data_start) : file_(file), data_start_(data_start) {}

  void visit(JsonPath path, const JsonValue& value) {
    if (path[0] == "__metadata__") return;
    if (path.size() == 1) {
      finish_tensor();
      check_room(file_, tensors_.size());
      tensors_.push_back({.name = path[0], .file = &file_});
      offsets_.clear();
    } else if (path[1] == "dtype") {
      const auto* label = std::get_if<std::string_view>(&value);
      if (label == nullptr) fail("{} has a dtype that is not a string", tensors_.back().describe());
      tensors_.back().label = *label;
    } else if (path[1] == "shape") {
      append(path, value, kMostDimensions, tensors_.back().shape);
    } else if (path[1] == "data_offsets") {
      append(path, value, 2, offsets_);
    }
  }

  std::vector<Tensor> finish() {
    finish_tensor();
    std::ranges::sort(tensors_, {}, [](const Tensor& tensor) { return std::tie(tensor.begin, tensor.end); });
    for (size_t next = 1; next < tensors_.size(); ++next) {
      if (tensors_[next].begin < tensors_[next - 1].end) {
        fail("{} overlaps tensor {}", tensors_[next].describe(), excerpt(tensors_[next - 1].name));
      }
    }
    return std::move(tensors_);
  }

 private:
  void append(JsonPath path, const JsonValue& value, size_t most, std::vector<uint64_t>& numbers) const {
    if (path.size() == 2 && std::holds_alternative<JsonArray>(value)) return;
    const auto* number = std::get_if<uint64_t>(&value);
    if (path.size() != 3 || number == nullptr || numbers.size() == most) {
      fail("{} has {} other than a list of at most {} whole numbers", tensors_.back().describe(), path[1],
           most);
    }
    numbers.push_back(*number);
  }

  void finish_tensor() {
    if (tensors_.empty()) return;
    Tensor& tensor = tensors_.back();
    if (tensor.label.empty()) fail("{} has no dtype", tensor.describe());
    if (offsets_.size() != 2 || offsets_[0] > offsets_[1]) {
      fail("{} has data_offsets {}, wanted a start and an end", tensor.describe(), offsets_);
    }
    if (offsets_[1] > file_.size() - data_start_) {
      fail("{} ends at byte {} of the data, but there are only {}: the file is truncated or corrupt",
           tensor.describe(), offsets_[1], file_.size() - data_start_);
    }
    tensor.begin = data_start_ + offsets_[0];
    tensor.end = data_start_ + offsets_[1];

    uint64_t bytes = bytes_per_element(tensor.label);
    if (bytes == 0) return;
    bool overflowed = false;
    for (const uint64_t extent : tensor.shape) overflowed |= __builtin_mul_overflow(bytes, extent, &bytes);
    if (overflowed || bytes != tensor.end - tensor.begin) {
      fail("{} has {} bytes, which is not the size of {} {}", tensor.describe(), tensor.end - tensor.begin,
           tensor.label, tensor.shape);
    }
  }

  const File& file_;
  uint64_t data_start_;
  std::vector<Tensor> tensors_;
  std::vector<uint64_t> offsets_;  // of the last tensor
};

// By its text alone: the hub's cache keeps every file as a symbolic link that leads out of the folder.
bool stays_in_folder(std::string_view shard) {
  constexpr size_t kLongestName = 255;
  return !shard.empty() && shard.size() <= kLongestName && !shard.starts_with('/') &&
         shard.find('\0') == std::string_view::npos &&
         fmt::format("/{}/", shard).find("/../") == std::string::npos;
}

}  // namespace

std::string Tensor::describe() const { return fmt::format("{}: tensor {}", file->name(), excerpt(name)); }

std::vector<Tensor> read_header(const File& file) {
  uint64_t length = 0;
  if (file.size() < sizeof length) fail("{}: is truncated: it has only {} bytes", file.name(), file.size());
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kLargestHeader) {
    fail("{}: is not a safetensors file: its header would have {} bytes, over the limit of {}", file.name(),
         length, kLargestHeader);
  }
  if (length > file.size() - sizeof length) {
    fail("{}: is truncated within its header of {} bytes", file.name(), length);
  }
  HeaderReader reader(file, sizeof length + length);
  walk_json(file.read_text(sizeof length, length), file.name() + "'s header",
            [&](JsonPath path, const JsonValue& value) { reader.visit(path, value); });
  return reader.finish();
}

std::vector<IndexEntry> read_index(const File& file) {
  std::vector<IndexEntry> entries;
  walk_json(file.read_all(kLargestHeader), file.name(), [&](JsonPath path, const JsonValue& value) {
    if (path.size() != 2 || path[0] != "weight_map") return;
    const auto* shard = std::get_if<std::string_view>(&value);
    if (shard == nullptr) fail("{}: tensor {} has no file name", file.name(), excerpt(path[1]));
    if (!stays_in_folder(*shard)) {
      fail("{}: tensor {} is in \"{}\", which is not a file within the folder", file.name(), excerpt(path[1]),
           excerpt(*shard));
    }
    check_room(file, entries.size());
    entries.push_back({path[1], std::string(*shard)});
  });
  if (entries.empty()) fail("{}: has no weight_map", file.name());
  return entries;
}

}  // namespace ballast
