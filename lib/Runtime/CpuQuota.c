/* The CPU time that control groups allow the process. */
#include "Cpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first two numbers in a file. Whatever else stands there counts as 0. */
static void read_numbers(const char *folder, const char *name,
                         int64_t numbers[2]) {
  char path[PATH_MAX + 32], line[64] = "", *rest = line;
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  numbers[0] =
      file && fgets(line, sizeof line, file) ? strtoll(line, &rest, 10) : 0;
  numbers[1] = strtoll(rest, NULL, 10);
  if (file)
    fclose(file);
}

static uint64_t quota_of(const char *folder, bool is_first_version) {
  int64_t limit[3];
  read_numbers(folder, is_first_version ? "cpu.cfs_quota_us" : "cpu.max",
               limit);
  if (is_first_version)
    read_numbers(folder, "cpu.cfs_period_us", limit + 1);
  return limit[0] > 0 && limit[1] > 0
             ? (uint64_t)((limit[0] - 1) / limit[1] + 1)
             : UINT64_MAX;
}

/* Each group above the process's own limits it too. A container may show only
   the last few, as the top one. */
static uint64_t least_quota(const char *mount, const char *group,
                            bool is_first_version) {
  char folder[PATH_MAX];
  size_t top = (size_t)snprintf(folder, sizeof folder, "%s%s", mount,
                                is_first_version ? "/cpu" : "");
  snprintf(folder + top, sizeof folder - top, "%s", group);
  uint64_t least = quota_of(folder, is_first_version);
  for (char *slash; (slash = strrchr(folder + top, '/'));) {
    *slash = 0;
    least = kiln_min(least, quota_of(folder, is_first_version));
  }
  return least;
}

uint64_t kiln_cpu_quota(const char *groups, const char *mount) {
  FILE *file = fopen(groups, "re");
  if (!file)
    return UINT64_MAX;
  uint64_t least = UINT64_MAX;
  /* Each line is NUMBER:CONTROLLERS:GROUP; the second version names none. */
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    char *names = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    bool is_first_version = group && *names;
    while (group && names) {
      const char *name = strsep(&names, ",");
      if (!is_first_version || strcmp(name, "cpu") == 0)
        least = kiln_min(least, least_quota(mount, group, is_first_version));
    }
  }
  fclose(file);
  return least;
}
