/* Preloaded, this interrupts a process as soon as it has renamed a file. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

int rename(const char *from, const char *to) {
  int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
  raise(SIGTERM);
  return result;
}
