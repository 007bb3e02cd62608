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

// Leaves out empty rows, comments, empty columns on the left, and empty cells at the ends of rows.
std::vector<Row> split_rows(const std::vector<std::string>& lines, char separator) {
  const boost::escaped_list_separator<char> splitter("", std::string(1, separator), "\"");
  std::vector<Row> rows;
  for (size_t line = 0; line < lines.size(); ++line) {
    Row row{line + 1};
    for (const std::string& cell : boost::tokenizer(lines[line], splitter))
      row.cells.push_back(boost::trim_copy(cell));
    if (separator == ' ') std::erase(row.cells, "");
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty() && !row.cells[0].starts_with("# ")) rows.push_back(std::move(row));
  }
  if (rows.empty()) return rows;
  const auto margin = [](const Row& row) {
    return std::ranges::find_if_not(row.cells, &std::string::empty) - row.cells.begin();
  };
  const auto narrowest = margin(std::ranges::min(rows, {}, margin));
  for (Row& row : rows) row.cells.erase(row.cells.begin(), row.cells.begin() + narrowest);
  return rows;
}

bool matches(const std::string& cell, const std::regex& pattern) {
  return cell.size() <= kLongestNumber && std::regex_match(cell, pattern);
}

// The one number in a heading or a label, such as 3 in "expert_3".
std::optional<int> number_in(const std::string& cell) {
  static const std::regex kNumbered(R"(\D*\d{1,6}(\.0+)?\D*)");
  if (!matches(cell, kNumbered)) return {};
  return std::stoi(cell.substr(cell.find_first_of("0123456789")));
}

bool heads_labels(const std::string& cell) {
  static const std::regex kLabels(R"(|unnamed: 0|index|\D*layer\D*|row labels)", std::regex::icase);
  return matches(cell, kLabels);
}

// Whether the cells are numbered one by one, from 0 or 1.
bool counts_up(std::span<const std::string> cells) {
  const int first = !cells.empty() && number_in(cells[0]) == 1 ? 1 : 0;
  for (int i = 0; i < std::ssize(cells); ++i) {
    if (number_in(cells[i]) != first + i) return false;
  }
  return true;
}

// A header may be numbers too: the experts' own. Text among a full row of numbers is a bad cell.
bool is_heading(const Row& row, size_t width) {
  if (heads_labels(row.cells[0]) || (row.cells.size() >= 3 && counts_up(row.cells))) return true;
  const auto numbers = std::ranges::count_if(row.cells, is_number);
  return numbers == 0 || (row.cells.size() < width && 2 * numbers <= std::ssize(row.cells));
}

struct Columns {
  size_t first_expert = 0;
  std::optional<size_t> layers;
};

Columns columns_without_header(std::span<const Row> rows) {
  if (std::ranges::none_of(rows, [](const Row& row) { return is_number(row.cells[0]); })) return {1, 0};
  const auto skips = [](const Row& row, const Row& next) {
    return parse_number(row.cells[0], '.').value_or(-9) + 1 != parse_number(next.cells[0], '.');
  };
  if (rows.size() >= 3 && std::ranges::adjacent_find(rows, skips) == rows.end()) {
    fail("the first column counts up, and may be layers or loads: add a header such as layer,0,1,2 or 0,1,2");
  }
  return {};
}

Columns columns_under(Row header, std::span<const Row> rows) {
  std::vector<std::string>& cells = header.cells;
  // R leaves out the heading of its row names.
  if (cells.size() + 1 == rows[0].cells.size() && !heads_labels(cells[0])) cells.insert(cells.begin(), "");
  if (cells.size() != rows[0].cells.size()) {
    fail("line {} has {} cells, and the header has {}", rows[0].line, rows[0].cells.size(), cells.size());
  }
  Columns columns;
  for (size_t& at = columns.first_expert;
       at + 1 < cells.size() && (heads_labels(cells[at]) || !is_number(rows[0].cells[at])); ++at) {
    // Unless it is named, a column from 0 or 1 only counts the rows.
    const std::string& top = rows[0].cells[at];
    if (boost::icontains(cells[at], "layer") || (!columns.layers && top != "0" && top != "1"))
      columns.layers = at;
  }

  const auto experts = std::span(cells).subspan(columns.first_expert);
  static const std::regex kNoExpert(R"(.*(layer|total).*|sum|all|mean|average|experts?([ _]id)?)",
                                    std::regex::icase);
  for (const std::string& cell : experts) {
    if (matches(cell, kNoExpert)) {
      fail(
          "line {}: the column {:?} is no expert; there must be a row for each layer and a column for each "
          "expert",
          header.line, cell);
    }
  }
  if (std::ranges::any_of(experts, has_digit) && !counts_up(experts)) {
    fail("line {}: the columns must be the experts in order, numbered from 0 or 1", header.line);
  }
  return columns;
}

std::vector<LayerId> layer_numbers(std::span<const Row> rows, size_t column) {
  std::vector<LayerId> layers;
  for (const Row& row : rows) {
    const std::optional<int> number = number_in(row.cells[column]);
    if (!number)
      fail("line {}: {:?} does not name a layer by its number", row.line, row.cells[column].substr(0, 40));
    layers.push_back(static_cast<LayerId>(*number));
  }
  return layers;
}

// Not a sum of the rows above, for instance.
void check_labels(std::span<const Row> rows, const Columns& columns) {
  for (size_t column = 0; column < columns.first_expert; ++column) {
    if (has_digit(rows[0].cells[column])) layer_numbers(rows, column);
  }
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
  const size_t width = all.empty() ? 0 : all.back().cells.size();
  const Row* header = nullptr;
  auto first = all.begin();
  // Below the header, only text is still a heading, such as a row of units.
  for (; first != all.end() &&
         (header ? std::ranges::none_of(first->cells, is_number) : is_heading(*first, width));
       ++first) {
    const bool numbered =
        has_digit(first->cells.back()) && first->cells.size() + 1 >= width && first->cells.size() > 1;
    if ((numbered || first->cells.size() >= width) && (!header || !has_digit(header->cells.back())))
      header = &*first;
  }
  const std::span<const Row> rows(first, all.end());
  if (rows.empty()) fail("it has no rows of numbers");

  for (const Row& row : rows) {
    if (row.cells.size() == rows[0].cells.size()) continue;
    fail("line {} has {} cells, and line {} has {}", row.line, row.cells.size(), rows[0].line,
         rows[0].cells.size());
  }
  const Columns columns = header ? columns_under(*header, rows) : columns_without_header(rows);
  check_labels(rows, columns);
  const size_t first_column = columns.first_expert;
  const char point = find_point(rows, first_column, separator);
  RecordedLoads recorded{{Loads()}};
  if (columns.layers) recorded.layers = layer_numbers(rows, *columns.layers);
  for (const Row& row : rows) {
    std::vector<double>& loads = recorded.windows[0].emplace_back();
    for (size_t column = first_column; column < row.cells.size(); ++column) {
      const std::optional<double> load = parse_number(row.cells[column], point);
      if (!load || !std::isfinite(*load) || *load < 0) {
        fail("line {}, column {}: {:?} is not a number of 0 or more", row.line, column + 1,
             row.cells[column].substr(0, 40));
      }
      loads.push_back(*load);
    }
  }
  return recorded;
}

}  // namespace ballast
