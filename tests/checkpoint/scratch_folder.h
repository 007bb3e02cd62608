#pragma once

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/error.h"
#include "checkpoint/safetensors.h"

namespace ballast {

// A temporary folder to write checkpoints in.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = testing::TempDir() + "ballast-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }

  std::filesystem::path write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

template <class T>
std::string bytes_of_values(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string shard_of(const std::string& header, const std::string& data) {
  return bytes_of_values<uint64_t>({header.size()}) + header + data;
}

struct TestTensor {
  std::string name;
  std::string label;
  Shape shape;
  std::string bytes;  // zeros if empty
};

inline std::string shard_of(const std::vector<TestTensor>& tensors, size_t padding = 0) {
  std::vector<std::string> entries;
  std::string data;
  for (const TestTensor& tensor : tensors) {
    size_t size = tensor.label.ends_with("32") ? 4 : tensor.label.ends_with("16") ? 2 : 1;
    for (const uint64_t extent : tensor.shape) size *= extent;
    entries.push_back(fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", tensor.name,
                                  tensor.label, tensor.shape, data.size(), data.size() + size));
    data += tensor.bytes.empty() ? std::string(size, '\0') : tensor.bytes;
  }
  return shard_of(fmt::format("{{{}}}{}", fmt::join(entries, ","), std::string(padding, ' ')), data);
}

// Matches a function that throws an Error with this in its message.
inline auto fails_with(const std::string& part) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(part));
}

}  // namespace ballast
