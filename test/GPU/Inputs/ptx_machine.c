// Runs kernels that expand_nvptx.py has lowered. Each thread is a fiber, and a
// warp runs as far as it can before the next starts, which shows most missing
// barriers. Fragments follow the PTX ISA's "Warp-Level Matrix Instructions".

#define _GNU_SOURCE
#include "ptx_machine.h"

#include "expect.h"

#include <math.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>
#include <ucontext.h>

enum { kWarp = 32, kMaxThreads = 1024, kStack = 1 << 20, kMaxCopies = 256 };

typedef union Slot {
  int64_t number;
  uint32_t bits;
  int32_t integer;
  float real;
  uint16_t halves[2];
  uint8_t bytes[4];
  char *pointer;
} Slot;

typedef struct Thread {
  jmp_buf state;
  enum { kNew, kReady, kWaiting, kDone } status;
  const Slot *in;
  Slot *out;
  /// Copies happen as late as they may.
  struct {
    char *target, *source;
    int batch;
  } copies[kMaxCopies];
  int firstCopy, endCopy, batches;
} Thread;

_Alignas(128) char bq_shared[256 << 10];
static Thread threads[kMaxThreads], *self;
static jmp_buf scheduler;
static const Grid *grid;
static unsigned group, atBarrier, atWarp[kMaxThreads / kWarp];

// Fibers

static void suspend(int status) {
  self->status = status;
  if (!_setjmp(self->state))
    _longjmp(scheduler, 1);
}

static void runFiber(void) {
  // The kernel ignores the arguments that it does not have.
  typedef struct {
    int64_t onStack[kMaxArguments - 6];
  } Rest;
  for (;; suspend(kDone)) {
    const int64_t *a = grid->arguments;
    Rest rest;
    memcpy(&rest, a + 6, sizeof rest);
    ((void (*)(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t,
               Rest))grid->kernel)(a[0], a[1], a[2], a[3], a[4], a[5], rest);
  }
}

static void resume(Thread *thread) {
  self = thread;
  if (_setjmp(scheduler))
    return;
  if (self->status != kNew)
    _longjmp(self->state, 1);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = malloc(kStack), .ss_size = kStack};
  makecontext(&context, runFiber, 0);
  setcontext(&context);
}

static bool runWarp(Thread *warp) {
  bool ran = false;
  for (int lane = 0, idle = 0; idle < kWarp; lane = (lane + 1) % kWarp, ++idle)
    if (warp[lane].status <= kReady) {
      resume(&warp[lane]);
      ran = true;
      idle = -1;
    }
  return ran;
}

void runGrid(const Grid *launched) {
  grid = launched;
  EXPECT(grid->threads <= kMaxThreads && grid->threads % kWarp == 0);
  for (group = 0; group < grid->groups; ++group) {
    memset(bq_shared, 0xFF, grid->sharedBytes + 1);
    for (unsigned index = 0; index < grid->threads; ++index)
      if (threads[index].status == kDone)
        threads[index].status = kReady;
    for (bool ran = true; ran;) {
      ran = false;
      for (unsigned first = 0; first < grid->threads; first += kWarp)
        ran |= runWarp(threads +
                       (group % 2 ? grid->threads - kWarp - first : first));
    }
    for (unsigned index = 0; index < grid->threads; ++index)
      EXPECT(threads[index].status == kDone &&
             threads[index].firstCopy == threads[index].endCopy);
    EXPECT(bq_shared[grid->sharedBytes] == (char)0xFF);
  }
}

/// Returns true for the last to arrive, which goes on while the others wait.
static bool meet(Thread *first, unsigned count, unsigned *arrived) {
  if (++*arrived < count) {
    suspend(kWaiting);
    return false;
  }
  *arrived = 0;
  for (unsigned index = 0; index < count; ++index)
    first[index].status = kReady;
  return true;
}

#define DEFINE(function, name)                                                 \
  void function(const Slot *, Slot *) __asm__("ptx." name);                    \
  void function(const Slot *in, Slot *out)

/// The body runs once, for all the lanes of `warp`.
#define DEFINE_FOR_WARP(function, name)                                        \
  static void function##ForWarp(Thread *warp);                                 \
  DEFINE(function, name) {                                                     \
    self->in = in;                                                             \
    self->out = out;                                                           \
    long number = (self - threads) / kWarp;                                    \
    if (meet(threads + number * kWarp, kWarp, &atWarp[number]))                \
      function##ForWarp(threads + number * kWarp);                             \
  }                                                                            \
  static void function##ForWarp(Thread *warp)

DEFINE(threadId, "read.ptx.sreg.tid.x") { out->bits = self - threads; }
DEFINE(groupId, "read.ptx.sreg.ctaid.x") { out->bits = group; }
DEFINE(barrier, "barrier.cta.sync.aligned.all") {
  meet(threads, grid->threads, &atBarrier);
}
DEFINE(pass, "pass") {
  for (int index = 0; index < in[0].number; ++index)
    out[index] = in[2 + in[1].number + index];
}

DEFINE_FOR_WARP(shuffle, "shfl.sync.bfly.i32") {
  for (int lane = 0; lane < kWarp; ++lane) {
    const Slot *in = warp[lane].in;
    EXPECT(in[0].integer == -1 && in[3].integer == kWarp - 1);
    *warp[lane].out = warp[lane ^ in[2].integer].in[1];
  }
}
DEFINE(shuffleFloat, "shfl.sync.bfly.f32") { shuffle(in, out); }

// Memory

static char *checkShared(char *pointer) {
  EXPECT((size_t)(pointer - bq_shared) + 16 <= grid->sharedBytes &&
         (uintptr_t)pointer % 16 == 0);
  return pointer;
}

DEFINE(startCopy, "cp.async.cg.shared.global.16") {
  EXPECT(self->endCopy - self->firstCopy < kMaxCopies &&
         in[1].number % 16 == 0);
  int entry = self->endCopy++ % kMaxCopies;
  self->copies[entry].target = memset(checkShared(in[0].pointer), 0xFF, 16);
  self->copies[entry].source = in[1].pointer;
  self->copies[entry].batch = self->batches;
}
DEFINE(endBatch, "cp.async.commit.group") { ++self->batches; }
DEFINE(awaitCopies, "cp.async.wait.group") {
  for (; self->firstCopy < self->endCopy; ++self->firstCopy) {
    int entry = self->firstCopy % kMaxCopies;
    if (self->copies[entry].batch >= self->batches - in->integer)
      return;
    memcpy(self->copies[entry].target, self->copies[entry].source, 16);
  }
}

/// A barrier's word is the number of its phase. These copies end that.
typedef struct BulkCopies {
  struct {
    char *target, *source;
    size_t bytes;
  } copies[16];
  size_t count, missingBytes;
} BulkCopies;

static BulkCopies *getCopies(const Slot *barrier) {
  static BulkCopies all[64];
  return &all[barrier->number / 8 % 64];
}

DEFINE(openBarrier, "mbarrier.init.shared.cta.b64") {
  *(int64_t *)in->pointer = 0;
}
DEFINE(expectBytes, "mbarrier.arrive.expect_tx.shared.cta.b64") {
  EXPECT(!getCopies(in)->count);
  getCopies(in)->missingBytes = in[1].bits;
}
DEFINE(startBulkCopy,
       "cp.async.bulk.shared.cluster.global.mbarrier.complete_tx.bytes") {
  BulkCopies *bulk = getCopies(&in[3]);
  EXPECT(bulk->count < 16 && (in[1].number | in[2].bits) % 16 == 0);
  bulk->copies[bulk->count].target =
      memset(checkShared(in[0].pointer), 0xFF, in[2].bits);
  bulk->copies[bulk->count].source = in[1].pointer;
  bulk->missingBytes -= bulk->copies[bulk->count++].bytes = in[2].bits;
}
DEFINE(awaitPhase, "mbarrier.try_wait.parity.shared.cta.b64") {
  int64_t *phase = (int64_t *)in->pointer;
  if (*phase % 2 != in[1].bits)
    return;
  BulkCopies *bulk = getCopies(in);
  EXPECT(bulk->count && !bulk->missingBytes);
  for (size_t index = 0; index < bulk->count; ++index)
    memcpy(bulk->copies[index].target, bulk->copies[index].source,
           bulk->copies[index].bytes);
  bulk->count = 0;
  ++*phase;
}

DEFINE_FOR_WARP(loadMatrices, "ldmatrix.sync.aligned.m8n8.x4.b16.p3") {
  for (int lane = 0; lane < kWarp; ++lane)
    for (int matrix = 0; matrix < 4; ++matrix)
      memcpy(&warp[lane].out[matrix],
             checkShared(warp[matrix * 8 + lane / 4].in->pointer) +
                 lane % 4 * 4,
             4);
}

// Conversions

static float fromBF16(uint16_t bits) {
  return (Slot){.bits = (uint32_t)bits << 16}.real;
}

static uint16_t toBF16(Slot x) {
  return isnan(x.real) ? 0x7FFF : (x.bits + 0x7FFF + (x.bits >> 16 & 1)) >> 16;
}

static float fromByte(uint8_t code, int fractionBits) {
  int exponent = (code & 0x7F) >> fractionBits, one = 1 << fractionBits;
  int fraction = code % one, bias = fractionBits == 3 ? 7 : 15;
  float x = ldexpf(exponent ? one + fraction : 2 * fraction,
                   exponent - bias - fractionBits);
  if (fractionBits == 3 ? (code & 0x7F) == 0x7F : exponent == 31)
    x = fraction ? NAN : INFINITY;
  return code & 0x80 ? -x : x;
}

/// Rounds to nearest even, and saturates.
static uint8_t toByte(float x, int fractionBits) {
  if (isnan(x))
    return 0x7F;
  int low = 0, high = fractionBits == 3 ? 0x7E : 0x7B;
  while (low < high) {
    int code = (low + high) / 2;
    float tie =
        (fromByte(code, fractionBits) + fromByte(code + 1, fractionBits)) / 2;
    if (fabsf(x) > tie || (fabsf(x) == tie && code % 2))
      low = code + 1;
    else
      high = code;
  }
  return low | (signbit(x) ? 0x80 : 0);
}

static void widen(const Slot *in, Slot *out, int fractionBits) {
  _Float16 pair[] = {fromByte(in->bytes[0], fractionBits),
                     fromByte(in->bytes[1], fractionBits)};
  memcpy(out, pair, sizeof pair);
}

DEFINE(widenE4M3, "e4m3x2.to.f16x2.rn") { widen(in, out, 3); }
DEFINE(widenE5M2, "e5m2x2.to.f16x2.rn") { widen(in, out, 2); }
DEFINE(narrowE4M3, "ff.to.e4m3x2.rn") {
  out->bits = toByte(in[0].real, 3) << 8 | toByte(in[1].real, 3);
}
DEFINE(narrowE5M2, "ff.to.e5m2x2.rn") {
  out->bits = toByte(in[0].real, 2) << 8 | toByte(in[1].real, 2);
}
DEFINE(narrowBF16, "ff2bf16x2.rn") {
  out->bits = (uint32_t)toBF16(in[0]) << 16 | toBF16(in[1]);
}
DEFINE(exponential, "ex2.approx.ftz.f32") {
  out->real = in->real < -126 ? 0 : exp2f(in->real);
}
DEFINE(permute, "prmt") {
  for (int byte = 0; byte < 4; ++byte) {
    int nibble = in[2].bits >> byte * 4;
    int8_t chosen = in[nibble >> 2 & 1].bytes[nibble & 3];
    out->bytes[byte] = nibble & 8 ? chosen >> 7 : chosen;
  }
}

// Matrices

/// The register that holds an element, where each has `per` of them. Operands
/// start at slot `first`.
static Slot getLeft(const Thread *warp, int first, int per, int row, int k) {
  return warp[row % 8 * 4 + k / per % 4].in[first + row / 8 + k / per / 4 * 2];
}
static Slot getRight(const Thread *warp, int per, int k, int column) {
  return warp[column * 4 + k / per % 4].in[4 + k / per / 4];
}

#define FOR_EACH_SUM(count)                                                    \
  for (int lane = 0; lane < kWarp; ++lane)                                     \
    for (int sum = 0, row, column; row = lane / 4 + sum / 2 % 2 * 8,           \
             column = sum / 4 * 8 + lane % 4 * 2 + sum % 2, sum < (count);     \
         ++sum)

DEFINE_FOR_WARP(multiplyBF16, "mma.m16n8k16.row.col.bf16") {
  FOR_EACH_SUM(4) {
    double total = warp[lane].in[6 + sum].real;
    for (int k = 0; k < 16; ++k)
      total += (double)fromBF16(getLeft(warp, 0, 2, row, k).halves[k % 2]) *
               fromBF16(getRight(warp, 2, k, column).halves[k % 2]);
    warp[lane].out[sum].real = total;
  }
}

static void multiplyBytes(Thread *warp, bool isSigned) {
  FOR_EACH_SUM(4) {
    int32_t total = warp[lane].in[6 + sum].integer;
    for (int k = 0; k < 32; ++k) {
      uint8_t left = getLeft(warp, 0, 4, row, k).bytes[k % 4];
      total += (isSigned ? (int8_t)left : left) *
               (int8_t)getRight(warp, 4, k, column).bytes[k % 4];
    }
    warp[lane].out[sum].integer = total;
  }
}
DEFINE_FOR_WARP(multiplySigned, "mma.m16n8k32.row.col.s8") {
  multiplyBytes(warp, true);
}
DEFINE_FOR_WARP(multiplyUnsigned, "mma.m16n8k32.row.col.u8.s8") {
  multiplyBytes(warp, false);
}

/// Its operands are N, whether to accumulate, the left operand, the right one's
/// descriptor, and any sums. Each warp of four has 16 of the rows.
DEFINE_FOR_WARP(multiplyShared, "wgmma") {
  uint64_t descriptor = warp->in[6].number;
  EXPECT(descriptor >> 46 == 0); // No swizzling.
  char *first =
      bq_shared + (descriptor * 16 - (uintptr_t)bq_shared) % (1 << 18);
  int leading = (descriptor >> 16 & 0x3FFF) * 16;
  int stride = (descriptor >> 32 & 0x3FFF) * 16;
  FOR_EACH_SUM(warp->in[0].number / 2) {
    double total = warp->in[1].number ? warp[lane].in[7 + sum].real : 0;
    for (int k = 0; k < 16; ++k) {
      char *run =
          first + column / 8 * stride + k / 8 * leading + column % 8 * 16;
      total += (double)fromBF16(getLeft(warp, 2, 2, row, k).halves[k % 2]) *
               fromBF16(((uint16_t *)checkShared(run))[k % 8]);
    }
    warp[lane].out[sum].real = total;
  }
}
