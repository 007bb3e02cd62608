#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "base/error.h"
#include "text/model_text.h"

namespace ballast {

inline const std::filesystem::path kTokenizers = BALLAST_TESTS_DIR "/text/tokenizers";

inline auto fails_with(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

// A temporary copy of one of the tiny tokenizers, for a test to alter.
class ModelFolder {
 public:
  explicit ModelFolder(const std::string& tokenizer = "byte_level") {
    std::string pattern = testing::TempDir() + "ballast-text-XXXXXX";
    path_ = mkdtemp(pattern.data());
    std::filesystem::copy(kTokenizers / tokenizer, path_);
  }
  ModelFolder(const ModelFolder&) = delete;
  ~ModelFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }
  ModelText load() const { return ModelText(path_); }

  std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path_ / name).rdbuf();
    return text.str();
  }

  const ModelFolder& with(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name) << text;
    return *this;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace ballast
