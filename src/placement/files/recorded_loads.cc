#include "placement/files/recorded_loads.h"

#include <algorithm>

#include "base/error.h"
#include "base/user_files.h"
#include "placement/checks.h"

namespace ballast {
namespace {

void check_same_shape(const Loads& window, const Loads& first) {
  if (window.size() == first.size() && window[0].size() == first[0].size()) return;
  fail("it has {} layers of {} experts, and the first window has {} of {}", window.size(), window[0].size(),
       first.size(), first[0].size());
}

}  // namespace

Loads RecordedLoads::sum() const {
  Loads total = windows.front();
  for (const Loads& window : std::span(windows).subspan(1)) {
    for (size_t layer = 0; layer < total.size(); ++layer) {
      std::ranges::transform(total[layer], window[layer], total[layer].begin(), std::plus());
    }
  }
  return total;
}

void RecordedLoads::append(RecordedLoads later) {
  if (windows.empty()) {
    *this = std::move(later);
    return;
  }
  check_same_shape(later.windows[0], windows[0]);
  if (later.layers != layers || later.has_dense_rows != has_dense_rows)
    fail("it numbers its layers unlike the first file");
  std::ranges::move(later.windows, std::back_inserter(windows));
}

void RecordedLoads::number_layers(std::optional<int> first) {
  if (has_dense_rows) {
    const Loads total = sum();
    const auto loaded =
        std::ranges::find_if(total, [](const auto& row) { return std::ranges::max(row) > 0; });
    if (!first) first = loaded == total.end() ? 0 : static_cast<int>(loaded - total.begin());
    if (*first >= std::ssize(total))
      fail("--first-layer is {}, but the loads have {} layers", *first, total.size());
    for (Loads& window : windows) window.erase(window.begin(), window.begin() + *first);
    has_dense_rows = false;
  }
  if (!layers.empty() && !first) return;
  layers.clear();
  for (int row = 0; row < std::ssize(windows[0]); ++row)
    layers.push_back(static_cast<LayerId>(first.value_or(0) + row));
}

RecordedLoads read_loads(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  const size_t start = bytes.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) fail("it is empty");
  const bool is_npy = bytes.starts_with("\x93NUMPY");
  if (!is_npy && bytes.find('\0') != std::string_view::npos) {
    fail(
        "it is neither .npy nor UTF-8 text; save a workbook or UTF-16 text as CSV UTF-8, and a .pt file as "
        "JSON");
  }
  RecordedLoads recorded = is_npy                                       ? read_npy_loads(bytes)
                           : bytes[start] == '[' || bytes[start] == '{' ? read_json_loads(bytes)
                                                                        : read_csv_loads(bytes);
  if (recorded.windows.empty()) fail("it has no loads");
  for (size_t window = 0; window < recorded.windows.size(); ++window) {
    try {
      check_loads(recorded.windows[window]);
      check_same_shape(recorded.windows[window], recorded.windows[0]);
    } catch (const std::exception& error) {
      fail("{}{}", recorded.windows.size() == 1 ? "" : fmt::format("window {}: ", window), error.what());
    }
  }

  const std::vector<LayerId>& layers = recorded.layers;
  if (layers.empty()) return recorded;
  if (layers.size() != recorded.windows[0].size())
    fail("it names {} layers, and has {}", layers.size(), recorded.windows[0].size());
  constexpr size_t kMostLayer = 4095;
  if (std::ranges::adjacent_find(layers, std::greater_equal()) != layers.end() ||
      index(layers.front()) > kMostLayer || index(layers.back()) > kMostLayer) {
    fail("the layers' numbers must ascend, within 0 to {}", kMostLayer);
  }
  return recorded;
}

RecordedLoads read_load_files(const std::vector<std::string>& paths, std::optional<int> first_layer) {
  RecordedLoads recorded;
  for (const std::string& path : paths)
    with_file(path, [&](std::string_view bytes) { recorded.append(read_loads(bytes)); });
  recorded.number_layers(first_layer);
  return recorded;
}

}  // namespace ballast
