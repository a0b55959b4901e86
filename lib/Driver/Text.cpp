#include "Text.h"

#include "llvm/Support/Format.h"

namespace kiln {

void printTable(raw_ostream &os, StringRef sides, ArrayRef<TableRow> rows) {
  std::vector<size_t> widths(sides.size());
  for (const TableRow &row : rows)
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      width = std::max(width, cell.size());
  for (const TableRow &row : rows) {
    std::string line;
    for (auto [side, width, cell] : llvm::zip_equal(sides, widths, row)) {
      std::string gap(width - cell.size(), ' ');
      line += (side == 'r' ? gap + cell : cell + gap) + "  ";
    }
    os << StringRef(line).rtrim() << '\n';
  }
}

std::string formatNumber(double value) {
  bool whole = std::abs(value) >= 100 && std::abs(value) < 1e7;
  return format("{0}", llvm::format(whole ? "%.0f" : "%.3g", value));
}

std::string formatAmount(int64_t amount, StringRef unit) {
  auto value = static_cast<double>(amount);
  size_t thousands = 0;
  for (; value >= 999.5; ++thousands)
    value /= 1000;
  return format("{0} {1}{2}", formatNumber(value),
                StringRef(" kMGTPE").substr(thousands, 1).trim(), unit);
}

std::string countOf(size_t count, StringRef noun) {
  return format("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

std::string formatTolerance(const Json &triple) {
  if (triple.is_null())
    return "none";
  SmallVector<std::string> parts;
  for (const char *part : {"abs", "rel"})
    if (triple.at(part) != 0)
      parts.push_back(format("{0} {1}", part, formatNumber(triple[part])));
  if (triple.at("ulp") != 0 || parts.empty())
    parts.insert(parts.begin(), formatNumber(triple["ulp"]) + " ulp");
  return llvm::join(parts, ", ");
}

std::string formatSizes(const Sizes &sizes) {
  SmallVector<std::string> parts;
  for (const auto &[name, size] : sizes)
    parts.push_back(format("{0}={1}", name, size));
  return llvm::join(parts, ", ");
}

void Progress::show(StringRef message) {
  if (llvm::errs().has_colors())
    llvm::errs() << "\r\033[K" << message.take_front(79);
}

std::string formatDevice(const Json &report) {
  return format("{0} ({1})", report["device"].get<std::string>(),
                report["variant"].get<std::string>());
}

} // namespace kiln
