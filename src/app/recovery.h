#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace ballast {

// Decides whether the ranks are started again when one is lost.
class Recovery {
 public:
  explicit Recovery(std::filesystem::path model);

  void on_all_ready() { starts_left_ = kStartsInARow; }
  bool has_served() const { return starts_left_.has_value(); }

  // Why not to, or "" if it is worth a try.
  std::string obstacle();

 private:
  static constexpr int kStartsInARow = 3;
  using Stamps = std::map<std::filesystem::path, std::pair<uintmax_t, std::filesystem::file_time_type>>;

  Stamps stamp_files() const;

  std::filesystem::path model_;
  Stamps stamps_;
  std::optional<int> starts_left_;
};

}  // namespace ballast
