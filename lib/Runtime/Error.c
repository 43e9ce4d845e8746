//===- Error.c - The thread's last error ----------------------------------===//

#include "Runtime.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char lastError[1024];

BQRTStatus setError(BQRTStatus status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(lastError, sizeof lastError, format, arguments);
  va_end(arguments);
  return status;
}

void failCall(BQRTStatus status, const char *format, ...) {
  char cause[sizeof lastError];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  const char *name = getCallName();
  abandonCall(name ? setError(status, "%s: %s", name, cause)
                   : setError(status, "%s", cause));
}

const char *bqrt_last_error(void) { return lastError; }
