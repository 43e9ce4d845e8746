//===- Vulkan.h - The one Vulkan device of a library --------------*- C -*-===//

#ifndef BQ_LIB_RUNTIME_GPU_VULKAN_H
#define BQ_LIB_RUNTIME_GPU_VULKAN_H

#include "Driver.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define FUNCTIONS(X)                                                           \
  X(CreateInstance) X(DestroyInstance) X(EnumeratePhysicalDevices)             \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)               \
  X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties)           \
  X(GetPhysicalDeviceQueueFamilyProperties)                                    \
  X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit)            \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements)              \
  X(AllocateMemory) X(FreeMemory) X(BindBufferMemory) X(MapMemory)             \
  X(GetBufferDeviceAddress)                                                    \
  X(CreateShaderModule) X(DestroyShaderModule)                                 \
  X(CreatePipelineLayout) X(DestroyPipelineLayout)                             \
  X(CreateComputePipelines) X(DestroyPipeline)                                 \
  X(CreateCommandPool) X(DestroyCommandPool) X(ResetCommandPool)               \
  X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer)          \
  X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences)               \
  X(CmdPipelineBarrier) X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch)  \
  X(CmdCopyBuffer) X(CmdFillBuffer)
// clang-format on

#define DECLARE(name) PFN_vk##name name;
typedef struct Vulkan {
  struct {
    FUNCTIONS(DECLARE)
  };
  VkInstance instance;
  VkPhysicalDevice physical;
  VkDevice device;
  uint32_t family;
  VkQueue queue;
  VkPhysicalDeviceProperties properties;
  VkDeviceSize maxAllocation;
} Vulkan;

/// It does not change while the device is retained.
extern Vulkan vk;

typedef struct Buffer {
  VkBuffer buffer;
  VkDeviceMemory memory;
} Buffer;

BQRTStatus requireSuccess(VkResult result, const char *action);

/// After a failure, the buffer must still be destroyed.
BQRTStatus createBuffer(Buffer *buffer, size_t bytes, bool isForHost);
void destroyBuffer(const Buffer *buffer);
/// Finds what `allocateOnDevice` made for an address.
VkBuffer findBuffer(Address address, VkDeviceSize *offset);

BQRTStatus submit(VkCommandBuffer commands, VkFence fence);

#endif // BQ_LIB_RUNTIME_GPU_VULKAN_H
