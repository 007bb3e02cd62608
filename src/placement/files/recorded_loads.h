#pragma once

#include <optional>
#include <string_view>

#include "placement/placement.h"

// Loads as Ballast, other engines and spreadsheets write them. The readers throw, naming the place.
namespace ballast {

struct RecordedLoads {
  std::vector<Loads> windows;
  std::vector<LayerId> layers;  // the model's own number of each row, or none if the file does not say
  bool has_dense_rows = false;  // the rows are all the model's layers, with experts or without

  Loads sum() const;
  // Adds later windows of the same shape.
  void append(RecordedLoads later);
  // Leaves only rows with experts, each with its number. `first` is the model's first layer that has them.
  void number_layers(std::optional<int> first);
};

// Tells the format from the contents.
RecordedLoads read_loads(std::string_view bytes);

// The windows of all these files, one after another, with their layers numbered.
RecordedLoads read_load_files(const std::vector<std::string>& paths, std::optional<int> first_layer);

RecordedLoads read_json_loads(std::string_view text);
RecordedLoads read_csv_loads(std::string_view text);
RecordedLoads read_npy_loads(std::string_view bytes);

}  // namespace ballast
