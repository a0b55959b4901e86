/* What the processor is, and how much of it the process may use. */
#include "Cpu.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EAX, EBX, ECX, EDX };

/* An instruction set is usable if CPUID lists it and the operating system
   saves its registers, which these bits of XCR0 say. */
enum { AVX_STATE = 0x06, AVX512_STATE = 0xe6, TILE_STATE = 0x60000 };

static const struct {
  char name[12];
  unsigned level, leaf, reg, bit, state;
} extensions[] = {
    {"CMPXCHG16B", 2, 1, ECX, bit_CMPXCHG16B, 0},
    {"POPCNT", 2, 1, ECX, bit_POPCNT, 0},
    {"SSSE3", 2, 1, ECX, bit_SSSE3, 0},
    {"SSE4.1", 2, 1, ECX, bit_SSE4_1, 0},
    {"SSE4.2", 2, 1, ECX, bit_SSE4_2, 0},
    {"AVX", 3, 1, ECX, bit_AVX, AVX_STATE},
    {"AVX2", 3, 7, EBX, bit_AVX2, AVX_STATE},
    {"BMI1", 3, 7, EBX, bit_BMI, 0},
    {"BMI2", 3, 7, EBX, bit_BMI2, 0},
    {"F16C", 3, 1, ECX, bit_F16C, AVX_STATE},
    {"FMA", 3, 1, ECX, bit_FMA, AVX_STATE},
    {"LZCNT", 3, 0x80000001, ECX, bit_LZCNT, 0},
    {"MOVBE", 3, 1, ECX, bit_MOVBE, 0},
    {"AVX512F", 4, 7, EBX, bit_AVX512F, AVX512_STATE},
    {"AVX512BW", 4, 7, EBX, bit_AVX512BW, AVX512_STATE},
    {"AVX512CD", 4, 7, EBX, bit_AVX512CD, AVX512_STATE},
    {"AVX512DQ", 4, 7, EBX, bit_AVX512DQ, AVX512_STATE},
    {"AVX512VL", 4, 7, EBX, bit_AVX512VL, AVX512_STATE},
};

/* A leaf that the processor does not have reads as zeros. */
static void cpuid(unsigned leaf, unsigned regs[4]) {
  if (!__get_cpuid_count(leaf, 0, regs + EAX, regs + EBX, regs + ECX,
                         regs + EDX))
    memset(regs, 0, 4 * sizeof *regs);
}

static unsigned saved_state(void) {
  unsigned regs[4];
  cpuid(1, regs);
  if (!(regs[ECX] & bit_OSXSAVE))
    return 0;
  __asm__ volatile("xgetbv" : "=a"(regs[EAX]), "=d"(regs[EDX]) : "c"(0));
  return regs[EAX];
}

static void read_brand(char *name) {
  unsigned words[13] = {0};
  for (unsigned i = 0; i < 3; ++i)
    cpuid(0x80000002 + i, words + 4 * i);
  const char *brand = (const char *)words;
  brand += strspn(brand, " ");
  size_t length = strlen(brand);
  while (length > 0 && brand[length - 1] == ' ')
    --length;
  if (length > 0) {
    memcpy(name, brand, length);
    name[length] = 0;
  }
}

static const char *missing_extension(unsigned level) {
  unsigned state = saved_state();
  for (size_t i = 0; i < KILN_COUNT(extensions); ++i) {
    if (extensions[i].level > level)
      break;
    unsigned regs[4];
    cpuid(extensions[i].leaf, regs);
    if (!(regs[extensions[i].reg] & extensions[i].bit) ||
        (extensions[i].state & ~state))
      return extensions[i].name;
  }
  return NULL;
}

/* What `features` asks for beyond a level, if the processor lacks it. */
static const char *missing_for_bf16(uint64_t features) {
  enum { BF16 = 1 << 5, AMX_BF16 = 1 << 22, REQUEST = 0x1023, TILE_DATA = 18 };
  unsigned regs[4] = {0};
  __get_cpuid_count(7, 1, regs + EAX, regs + EBX, regs + ECX, regs + EDX);
  if (features & KILN_CPU_AVX512_BF16 && !(regs[EAX] & BF16))
    return "AVX512-BF16";
  cpuid(7, regs);
  /* Linux lends the tiles only to a process that asks for them. */
  if (features & KILN_CPU_AMX_BF16 &&
      (!(regs[EDX] & AMX_BF16) || TILE_STATE & ~saved_state() ||
       syscall(SYS_arch_prctl, REQUEST, TILE_DATA) != 0))
    return "AMX-BF16";
  return NULL;
}

static kiln_status check_level(kiln_context *context) {
  const kiln_module *module = context->module;
  unsigned level = module->features & KILN_CPU_X86_64_V4   ? 4
                   : module->features & KILN_CPU_X86_64_V3 ? 3
                   : module->features & KILN_CPU_X86_64_V2 ? 2
                                                           : 1;
  const char *missing = missing_extension(level);
  if (!missing && module->features & (KILN_CPU_AVX512_BF16 | KILN_CPU_AMX_BF16))
    missing = missing_for_bf16(module->features);
  if (missing)
    return kiln_fail(KILN_UNSUPPORTED_DEVICE,
                     "%s was compiled for x86-64-v%u, but %s lacks %s",
                     module->name, level, context->device_name, missing);
  return KILN_OK;
}
#endif

kiln_status kiln_cpu_identify(kiln_context *context) {
  struct utsname system;
  if (uname(&system) == 0)
    snprintf(context->device_name, sizeof context->device_name, "%s processor",
             system.machine);
#ifdef __x86_64__
  read_brand(context->device_name);
  return kiln_choose_variant(context, check_level);
#else
  return KILN_OK;
#endif
}
