//===- Cpu.c - Whether this CPU can run a library -------------------------===//

#include "Runtime.h"

#include <string.h>

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <sys/platform/x86.h>
#endif

static bool equals(const char *text, size_t length, const char *word) {
  return length == strlen(word) && memcmp(text, word, length) == 0;
}

/// An active feature is one that the operating system supports too.
static bool isActive(const char *name, size_t length) {
#ifdef __aarch64__
#define BQ_ARM_FEATURE(llvmName, entry, bit)                                   \
  if (equals(name, length, llvmName))                                          \
    return getauxval(entry) & (bit);
#include "bq/Runtime/ArmFeatures.def"
#else
#define BQ_X86_FEATURE(llvmName, glibcName)                                    \
  if (equals(name, length, llvmName))                                          \
    return CPU_FEATURE_ACTIVE(glibcName);
#include "bq/Runtime/X86Features.def"
#endif
  return false;
}

BQRTStatus checkCpu(const char *features) {
  for (const char *name = features; (name = strchr(name, '+'));) {
    size_t length = strcspn(++name, ",");
    if (!isActive(name, length))
      return setError(BQRT_UNSUPPORTED_CPU,
                      "the code uses %.*s instructions, which this CPU lacks; "
                      "compile it for an older target",
                      (int)length, name);
  }
  return BQRT_OK;
}
