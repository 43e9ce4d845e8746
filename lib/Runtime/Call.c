//===- Call.c - Checks a call against its function's table ----------------===//

#include "Runtime.h"

#include <inttypes.h>
#include <string.h>

typedef struct Call {
  const BQRTFunction *function;
  void *const *buffers;
  /// The dynamic sizes of the inputs and then of the results.
  int64_t *sizes;
  /// The size of each buffer.
  int64_t *bytes;
} Call;

static int64_t countOperands(const BQRTFunction *function) {
  return function->numInputs + function->numResults;
}

/// The number of dynamic sizes in the operands before `end`.
static int64_t countSizes(const BQRTFunction *function, int64_t end) {
  int64_t count = 0;
  for (int64_t index = 0; index < end; ++index)
    for (int64_t dim = 0; dim < function->operands[index].rank; ++dim)
      count += function->operands[index].shape[dim] == BQRT_DYNAMIC;
  return count;
}

/// Returns a size of `operand`, taking a dynamic one from `*sizes`.
static int64_t takeSize(const BQRTOperand *operand, int64_t dim,
                        const int64_t **sizes) {
  return operand->shape[dim] == BQRT_DYNAMIC ? *(*sizes)++
                                             : operand->shape[dim];
}

static BQRTStatus refuse(const Call *call, int64_t index, const char *cause) {
  int64_t result = index - call->function->numInputs;
  return setError(BQRT_INVALID_ARGUMENT, "%s: %s %" PRId64 " %s",
                  call->function->name, result < 0 ? "input" : "result",
                  result < 0 ? index : result, cause);
}

/// Fills in `bytes` for the operands from `begin` to `end`.
static BQRTStatus measure(const Call *call, int64_t begin, int64_t end) {
  const int64_t *sizes = call->sizes + countSizes(call->function, begin);
  for (int64_t index = begin; index < end; ++index) {
    const BQRTOperand *operand = &call->function->operands[index];
    int64_t bytes = operand->elementBytes;
    for (int64_t dim = 0; dim < operand->rank; ++dim) {
      int64_t size = takeSize(operand, dim, &sizes);
      if (size < 0)
        return refuse(call, index, "has a negative size");
      if (__builtin_mul_overflow(bytes, size, &bytes))
        return refuse(call, index, "is too large to address");
    }
    call->bytes[index] = bytes;
  }
  return BQRT_OK;
}

/// Fills in `sizes` and `bytes`, given the dynamic sizes of the inputs.
static BQRTStatus resolveSizes(const Call *call, const int64_t *inputSizes) {
  const BQRTFunction *function = call->function;
  int64_t count = countSizes(function, function->numInputs);
  if (count > 0)
    memcpy(call->sizes, inputSizes, (size_t)count * sizeof *inputSizes);
  BQRTStatus status = measure(call, 0, function->numInputs);
  if (status != BQRT_OK)
    return status;
  if (function->inferSizes)
    function->inferSizes(call->buffers, call->sizes);
  return measure(call, function->numInputs, countOperands(function));
}

static bool overlap(const Call *call, int64_t first, int64_t second) {
  uintptr_t a = (uintptr_t)call->buffers[first];
  uintptr_t b = (uintptr_t)call->buffers[second];
  uintptr_t aBytes = (uintptr_t)call->bytes[first];
  uintptr_t bBytes = (uintptr_t)call->bytes[second];
  return aBytes && bBytes && (b - a < aBytes || a - b < bBytes);
}

static BQRTStatus checkBuffers(const Call *call) {
  for (int64_t index = 0; index < countOperands(call->function); ++index) {
    if (!call->buffers[index] && call->bytes[index] > 0)
      return refuse(call, index, "is null");
    if (index < call->function->numInputs)
      continue;
    for (int64_t earlier = 0; earlier < index; ++earlier)
      if (overlap(call, earlier, index))
        return refuse(call, index, "overlaps an input or another result");
  }
  return BQRT_OK;
}

static BQRTStatus writeResultShapes(const Call *call) {
  const BQRTFunction *function = call->function;
  const int64_t *sizes =
      call->sizes + countSizes(function, function->numInputs);
  for (int64_t index = function->numInputs; index < countOperands(function);
       ++index) {
    const BQRTOperand *operand = &function->operands[index];
    int64_t *shape = call->buffers[index];
    if (!shape && operand->rank > 0)
      return refuse(call, index, "has a null shape");
    for (int64_t dim = 0; dim < operand->rank; ++dim)
      shape[dim] = takeSize(operand, dim, &sizes);
  }
  return BQRT_OK;
}

// The arrays below have a spare element, because none may be empty.

BQRTStatus bqrt_call(const BQRTLibrary *library, const BQRTFunction *function,
                     void *const *buffers, const int64_t *sizes,
                     BQRTContext *context) {
  int64_t allSizes[countSizes(function, countOperands(function)) + 1];
  int64_t bytes[countOperands(function) + 1];
  Call call = {function, buffers, allSizes, bytes};
  // Without a context, nothing has checked that the CPU can run `inferSizes`.
  BQRTStatus status = checkContext(context, library, function);
  if (status == BQRT_OK)
    status = resolveSizes(&call, sizes);
  if (status == BQRT_OK)
    status = checkBuffers(&call);
  if (status == BQRT_OK)
    status = runInContext(context, function, buffers, allSizes);
  return status;
}

BQRTStatus bqrt_result_shapes(const BQRTLibrary *library,
                              const BQRTFunction *function,
                              void *const *buffers, const int64_t *sizes) {
  int64_t allSizes[countSizes(function, countOperands(function)) + 1];
  int64_t bytes[countOperands(function) + 1];
  Call call = {function, buffers, allSizes, bytes};
  BQRTStatus status = checkCpu(library->cpuFeatures);
  if (status == BQRT_OK)
    status = resolveSizes(&call, sizes);
  if (status == BQRT_OK)
    status = writeResultShapes(&call);
  return status;
}
