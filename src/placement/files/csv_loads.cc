// A row for each layer and a column for each expert, perhaps under a title and a header, and after a column
// of labels.
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>
#include <charconv>
#include <cmath>
#include <regex>

#include "base/error.h"
#include "placement/files/recorded_loads.h"

namespace ballast {
namespace {

struct Row {
  size_t line;
  std::vector<std::string> cells;
};

constexpr size_t kLongestNumber = 64;

// `point` is the decimal mark. The other mark, spaces and apostrophes may part the thousands.
std::optional<double> parse_number(std::string text, char point) {
  if (text.size() > kLongestNumber) return {};
  if (text.find_first_not_of("0123456789") != std::string::npos) {
    for (const char* mark : {point == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"})
      boost::replace_all(text, mark, "_");
    std::ranges::replace(text, point, '.');
    static const std::regex kGrouped(R"([-+]?[1-9]\d{0,2}(_\d{2,3})*_\d{3}(\.\d*)?)");
    if (text.find('_') != std::string::npos && std::regex_match(text, kGrouped)) std::erase(text, '_');
    if (text.starts_with('+')) text.erase(0, 1);
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool has_digit(const std::string& text) { return text.find_first_of("0123456789") != std::string::npos; }
bool is_number(const std::string& cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

// Whichever comes first of those that most lines have.
char find_separator(const std::vector<std::string>& lines) {
  const auto filled = std::ranges::count_if(lines, has_digit);
  for (const char separator : {'\t', ';', '|', ','}) {
    const auto has_it = [&](const std::string& line) {
      return line.find(separator) != std::string::npos && has_digit(line);
    };
    if (2 * std::ranges::count_if(lines, has_it) >= filled) return separator;
  }
  return ' ';
}

// Leaves out empty rows, comments, and empty cells at the ends of rows.
std::vector<Row> split_rows(const std::vector<std::string>& lines, char separator) {
  const boost::escaped_list_separator<char> splitter("", std::string(1, separator), "\"");
  std::vector<Row> rows;
  for (size_t line = 0; line < lines.size(); ++line) {
    Row row{line + 1};
    for (const std::string& cell : boost::tokenizer(lines[line], splitter))
      row.cells.push_back(boost::trim_copy(cell));
    if (separator == ' ') std::erase(row.cells, "");
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty() && !row.cells[0].starts_with('#')) rows.push_back(std::move(row));
  }
  return rows;
}

// Whether the cells count up by one, from 0 or 1.
bool counts_up(std::span<const std::string> cells) {
  const int first = !cells.empty() && cells[0] == "1" ? 1 : 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(first + i)) return false;
  }
  return cells.size() >= 3;
}

bool numbers_experts(const Row& row) {
  const bool has_corner = !has_digit(row.cells[0]);
  const auto cells = std::span(row.cells).subspan(has_corner ? 1 : 0);
  return counts_up(cells.first(cells.size() - (!cells.empty() && !has_digit(cells.back()) ? 1 : 0)));
}

// A row of loads is mostly numbers, and not the experts' own.
bool is_heading(const Row& row) {
  const auto rest = std::span(row.cells).subspan(1);
  return rest.empty() || 2 * std::ranges::count_if(rest, is_number) < std::ssize(rest) ||
         numbers_experts(row);
}

bool has_labels(const Row* header, std::span<const Row> rows) {
  if (std::ranges::none_of(rows, [](const Row& row) { return is_number(row.cells[0]); })) return true;
  if (header != nullptr && header->cells.size() == rows[0].cells.size()) {
    // An expert's column is headed by its number, or by a name that has it.
    return !has_digit(header->cells[0]);
  }
  const auto skips = [](const Row& row, const Row& next) {
    return parse_number(row.cells[0], '.').value_or(-9) + 1 != parse_number(next.cells[0], '.');
  };
  if (rows.size() >= 3 && std::ranges::adjacent_find(rows, skips) == rows.end()) {
    fail("the first column counts up, and may be layers or loads: add a header such as layer,0,1,2 or 0,1,2");
  }
  return false;
}

// A column of numbers with no heading only counts the rows, as pandas writes it.
std::vector<LayerId> layer_numbers(const Row* header, std::span<const Row> rows) {
  if (is_number(rows[0].cells[0]) && (header == nullptr || !boost::icontains(header->cells[0], "layer")))
    return {};
  static const std::regex kLabel(R"(\D*(\d{1,6})(\.0+)?\D*)");
  std::vector<LayerId> layers;
  for (const Row& row : rows) {
    std::smatch found;
    if (row.cells[0].size() > kLongestNumber || !std::regex_match(row.cells[0], found, kLabel)) {
      if (layers.empty() && rows.size() == 1) return {};
      fail("line {}: {:.40?} does not name a layer by its number", row.line, row.cells[0]);
    }
    layers.push_back(static_cast<LayerId>(std::stoi(found[1])));
  }
  return layers;
}

// In a file with commas between the cells, the decimal mark is a point unless only a comma fits.
char find_point(std::span<const Row> rows, size_t first_column, char separator) {
  const Row* ambiguous = nullptr;
  std::string_view example;
  for (const Row& row : rows) {
    for (const std::string& cell : std::span(row.cells).subspan(first_column)) {
      if (cell.find_first_of(".,") == std::string::npos) continue;
      const auto with_point = parse_number(cell, '.');
      const auto with_comma = parse_number(cell, ',');
      if (with_point.has_value() != with_comma.has_value()) return with_point ? '.' : ',';
      if (with_point != with_comma) ambiguous = &row, example = cell;
    }
  }
  if (ambiguous != nullptr && separator != ',') {
    fail("line {}: {:?} may have decimals or thousands; save the numbers without thousands' marks",
         ambiguous->line, example);
  }
  return '.';
}

}  // namespace

RecordedLoads read_csv_loads(std::string_view text) {
  std::vector<std::string> lines;
  boost::split(lines, boost::replace_all_copy(std::string(text), "\r\n", "\n"), boost::is_any_of("\r\n"));
  const char separator = find_separator(lines);
  std::vector<Row> all = split_rows(lines, separator);
  auto first = all.begin();
  while (first != all.end() && is_heading(*first)) {
    if (numbers_experts(*first++)) break;  // a second such row is loads
  }
  const std::span<const Row> rows(first, all.end());
  if (rows.empty()) fail("it has no rows of numbers");
  const Row* const header = first == all.begin() ? nullptr : &first[-1];

  for (const Row& row : rows) {
    if (row.cells.size() == rows[0].cells.size()) continue;
    fail("line {} has {} cells, and line {} has {}", row.line, row.cells.size(), rows[0].line,
         rows[0].cells.size());
  }
  if (header != nullptr && boost::icontains(header->cells.back(), "total")) {
    fail("line {}: the column {:.40?} is no expert; remove it", header->line, header->cells.back());
  }
  const size_t first_column = has_labels(header, rows) ? 1 : 0;
  const char point = find_point(rows, first_column, separator);
  RecordedLoads recorded{{Loads()}};
  if (first_column != 0 && !rows[0].cells[0].empty()) recorded.layers = layer_numbers(header, rows);
  for (const Row& row : rows) {
    std::vector<double>& loads = recorded.windows[0].emplace_back();
    for (size_t column = first_column; column < row.cells.size(); ++column) {
      const std::optional<double> load = parse_number(row.cells[column], point);
      if (!load || !std::isfinite(*load) || *load < 0) {
        fail("line {}, column {}: {:.40?} is not a number of 0 or more", row.line, column + 1,
             row.cells[column]);
      }
      loads.push_back(*load);
    }
  }
  return recorded;
}

}  // namespace ballast
