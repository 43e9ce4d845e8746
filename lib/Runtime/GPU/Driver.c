//===- Driver.c - Loads a driver when it is first needed ------------------===//

#include "Driver.h"

#include <dlfcn.h>
#include <pthread.h>

static BQRTStatus load(const char *what, const char *const *libraries,
                       const char *const *names, void **functions) {
  void *library = NULL;
  for (; !library && *libraries; ++libraries)
    library = dlopen(*libraries, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return setError(BQRT_NO_DEVICE, "cannot load %s: %s", what, dlerror());
  for (; *names; ++names)
    if (!(*functions++ = dlsym(library, *names)))
      return setError(BQRT_NO_DEVICE, "%s is too old: it lacks %s", what,
                      *names);
  return BQRT_OK;
}

BQRTStatus loadDriver(const char *what, const char *const *libraries,
                      const char *const *names, void *functions) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static bool isLoaded;
  pthread_mutex_lock(&lock);
  BQRTStatus status =
      isLoaded ? BQRT_OK : load(what, libraries, names, functions);
  isLoaded = status == BQRT_OK;
  pthread_mutex_unlock(&lock);
  return status;
}
