#include "app/recovery.h"

namespace ballast {

Recovery::Recovery(std::filesystem::path model) : model_(std::move(model)), stamps_(stamp_files()) {}

Recovery::Stamps Recovery::stamp_files() const {
  Stamps stamps;
  std::error_code error;  // a file that cannot be seen just has another stamp
  for (std::filesystem::recursive_directory_iterator entry(model_, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name == "config.json" || name.find(".safetensors") != std::string::npos) {
      stamps[entry->path()] = {entry->file_size(error), entry->last_write_time(error)};
    }
  }
  return stamps;
}

std::string Recovery::obstacle() {
  // Open streams would go on with other weights.
  if (stamp_files() != stamps_) return "the checkpoint has changed since it was loaded";
  return (*starts_left_)-- == 0 ? "the ranks keep failing as they start" : "";
}

}  // namespace ballast
