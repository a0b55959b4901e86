// Schedules that measurement chose over the planner's first.
#ifndef KILN_PLAN_TUNING_H
#define KILN_PLAN_TUNING_H

#include "kiln/Plan/Schedule.h"

namespace kiln {

class Tuning {
public:
  /// The text of a tuning file.
  static Expected<Tuning> parse(StringRef text);
  std::string print() const;

  void set(BlueprintOp blueprint, const Target &target,
           const Schedule &schedule);
  /// The schedule that was set, if the planner still offers it; else its first.
  Schedule choose(BlueprintOp blueprint, const Target &target) const;

private:
  /// For a target's name and a blueprint's hash, a schedule's description.
  std::map<std::string, std::map<std::string, std::string>> schedules;
};

} // namespace kiln

#endif // KILN_PLAN_TUNING_H
