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

/// Returns the name of an extension that this CPU lacks, or null.
static const char *findMissing(const char *features) {
  for (const char *name = features; (name = strchr(name, '+'));) {
    size_t length = strcspn(++name, ",");
    if (!isActive(name, length))
      return name;
  }
  return NULL;
}

BQRTStatus checkCpu(const char *features) {
  const char *name = findMissing(features);
  if (!name)
    return BQRT_OK;
  return setError(BQRT_UNSUPPORTED_CPU,
                  "the code uses %.*s instructions, which this CPU lacks; "
                  "compile it for an older target",
                  (int)strcspn(name, ","), name);
}

int64_t bqrt_choose_level(const char *const *features, int64_t count) {
  // Threads that race here reach the same answer.
  static _Atomic int64_t chosen = -1;
  int64_t level = chosen;
  if (level >= 0)
    return level;
  for (level = count - 1; level > 0 && findMissing(features[level]);)
    --level;
  return chosen = level;
}
