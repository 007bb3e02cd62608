#include "app/user_files.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "checkpoint/file.h"

namespace ballast {

void with_json_file(const std::string& path, const std::function<void(const nlohmann::json&)>& use) {
  constexpr uint64_t kMostBytes = 256 << 20;
  const File file(path);
  const std::string text = file.read_all(kMostBytes);
  try {
    use(nlohmann::json::parse(text));
  } catch (const std::exception& error) {
    fail("{}: {:.300}", file.name(), error.what());
  }
}

}  // namespace ballast
