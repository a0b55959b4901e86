// The pieces of what commands print for people.
#ifndef KILN_LIB_DRIVER_TEXT_H
#define KILN_LIB_DRIVER_TEXT_H

#include "kiln/Manifest/Manifest.h"
#include "kiln/Reference/Interpreter.h"

namespace kiln {

using TableRow = std::vector<std::string>;

/// Columns as wide as their widest cells. `sides` has an 'l' or an 'r' for
/// each.
void printTable(raw_ostream &os, StringRef sides, ArrayRef<TableRow> rows);

/// Three significant digits.
std::string formatNumber(double value);
/// "1.5 MB", for 1500000 of "B".
std::string formatAmount(int64_t amount, StringRef unit);
/// "1 kernel", "2 kernels".
std::string countOf(size_t count, StringRef noun);
/// "2 ulp, abs 1e-06, rel 1e-06", for a triple of the manifest.
std::string formatTolerance(const Json &triple);
/// "B=8, S=128".
std::string formatSizes(const Sizes &sizes);

/// One line on standard error that each message overwrites, and that is wiped
/// at the end. Only a terminal gets it.
class Progress {
public:
  Progress() = default;
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() { show(""); }
  static void show(StringRef message);
};

/// The "device" and the "variant" of a report.
std::string formatDevice(const Json &report);

} // namespace kiln

#endif // KILN_LIB_DRIVER_TEXT_H
