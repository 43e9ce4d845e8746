//===- BFloat16.c - Rounding to bf16 without hardware support -------------===//
//
// LLVM calls these for bf16 arithmetic. libgcc has them only from version 13.
//
//===----------------------------------------------------------------------===//

#include "Runtime.h"

#include <math.h>

typedef union Float {
  float value;
  uint32_t bits;
} Float;

// A bf16 is returned in the low half of the register that returns a float.

// LLVM chooses the names, and adds its calls after unused code has gone.
BQRT_EXPORT __attribute__((used)) float __truncsfbf2(float value) {
  const uint32_t quietBit = 1U << 22;
  uint32_t bits = (Float){value}.bits;
  uint32_t rounded =
      isnan(value) ? bits | quietBit : bits + 0x7fff + (bits >> 16 & 1);
  return (Float){.bits = rounded >> 16}.value;
}

BQRT_EXPORT __attribute__((used)) float __truncdfbf2(double value) {
  // Rounding to odd first keeps the second rounding correct.
  Float narrow = {(float)value};
  if (!isnan(value) && narrow.value != value)
    narrow.bits = (narrow.bits - (fabsf(narrow.value) > fabs(value))) | 1;
  return __truncsfbf2(narrow.value);
}
