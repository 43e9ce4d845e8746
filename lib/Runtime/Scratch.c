//===- Scratch.c - Temporary buffers that outlive a call ------------------===//
//
// Released blocks are kept for the next call. A request that no idle block fits
// replaces one, so there are never more blocks than were once in use together,
// and repeating a call soon allocates nothing.
//
//===----------------------------------------------------------------------===//

#include "Runtime.h"

#include <stdlib.h>

/// A cache line, and the widest vector.
enum { kMinAlignment = 64 };

typedef struct ScratchBlock {
  struct ScratchBlock *next;
  void *data;
  size_t bytes;
  bool inUse;
} ScratchBlock;

static bool fits(const ScratchBlock *block, size_t alignment, size_t bytes) {
  return block->data && block->bytes >= bytes &&
         ((uintptr_t)block->data & (alignment - 1)) == 0;
}

/// Returns the smallest idle block that fits, or else the largest idle one.
static ScratchBlock *chooseBlock(const Scratch *scratch, size_t alignment,
                                 size_t bytes) {
  ScratchBlock *best = NULL;
  ScratchBlock *largest = NULL;
  for (ScratchBlock *block = scratch->blocks; block; block = block->next) {
    if (block->inUse)
      continue;
    if (fits(block, alignment, bytes) && (!best || block->bytes < best->bytes))
      best = block;
    if (!largest || block->bytes > largest->bytes)
      largest = block;
  }
  return best ? best : largest;
}

static ScratchBlock *addBlock(Scratch *scratch) {
  ScratchBlock *block = calloc(1, sizeof *block);
  if (block) {
    block->next = scratch->blocks;
    scratch->blocks = block;
  }
  return block;
}

static void empty(const Scratch *scratch, ScratchBlock *block) {
  if (!scratch->free)
    free(block->data);
  else if (block->data)
    scratch->free(scratch->owner, block->data);
  block->data = NULL;
  block->bytes = 0;
}

static bool regrow(const Scratch *scratch, ScratchBlock *block,
                   size_t alignment, size_t bytes) {
  empty(scratch, block);
  if (alignment < kMinAlignment)
    alignment = kMinAlignment;
  // Even an empty buffer needs an address of its own.
  if (scratch->allocate)
    block->data = scratch->allocate(bytes ? bytes : 1);
  else if (posix_memalign(&block->data, alignment, bytes ? bytes : 1) != 0)
    block->data = NULL;
  block->bytes = block->data ? bytes : 0;
  return block->data != NULL;
}

void *acquireScratch(Scratch *scratch, size_t alignment, size_t bytes) {
  ScratchBlock *block = chooseBlock(scratch, alignment, bytes);
  if (!block)
    block = addBlock(scratch);
  if (!block || !(fits(block, alignment, bytes) ||
                  regrow(scratch, block, alignment, bytes)))
    return NULL;
  block->inUse = true;
  return block->data;
}

bool hasIdleScratch(const Scratch *scratch, size_t bytes) {
  const ScratchBlock *block = chooseBlock(scratch, 1, bytes);
  return block && fits(block, 1, bytes);
}

void releaseScratch(Scratch *scratch, const void *data) {
  for (ScratchBlock *block = scratch->blocks; block; block = block->next)
    if (block->data == data)
      block->inUse = false;
}

void releaseAllScratch(Scratch *scratch) {
  for (ScratchBlock *block = scratch->blocks; block; block = block->next)
    block->inUse = false;
}

void destroyScratch(Scratch *scratch) {
  while (scratch->blocks) {
    ScratchBlock *block = scratch->blocks;
    scratch->blocks = block->next;
    empty(scratch, block);
    free(block);
  }
}
