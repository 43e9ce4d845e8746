//===- VulkanQueue.c - Records and runs a context's commands --------------===//
//
// Commands gather in one command buffer, with a barrier after each, until the
// host needs a result.
//
//===----------------------------------------------------------------------===//

#include "Vulkan.h"

#include <stdlib.h>
#include <string.h>

enum { kStagingBytes = 8 << 20 };

struct Queue {
  VkCommandPool pool;
  VkCommandBuffer commands;
  bool isRecording;
  VkFence fence;

  /// Bytes to and from the device pass through here.
  Buffer staging;
  char *staged;
  size_t stagedBytes;

  VkShaderModule shader;
  VkPipelineLayout layout;
  /// Each is compiled when it first runs.
  VkPipeline pipelines[];
};

const bool kQueuesOutlastCalls = false;
const int64_t kMaxArguments = BQRT_PUSH_CONSTANTS - 1;

static BQRTStatus createCommands(Queue *queue) {
  VkCommandPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = vk.family};
  TRY(requireSuccess(vk.CreateCommandPool(vk.device, &pool, NULL, &queue->pool),
                     "create a command pool"));
  VkCommandBufferAllocateInfo commands = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = queue->pool,
      .commandBufferCount = 1};
  TRY(requireSuccess(
      vk.AllocateCommandBuffers(vk.device, &commands, &queue->commands),
      "create a command buffer"));
  VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  return requireSuccess(vk.CreateFence(vk.device, &fence, NULL, &queue->fence),
                        "create a fence");
}

static BQRTStatus createShader(Queue *queue) {
  const BQRTKernel *kernel = bqrt_gpu_program.kernels;
  VkShaderModuleCreateInfo shader = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = (size_t)kernel->imageBytes,
      .pCode = kernel->image};
  TRY(requireSuccess(
      vk.CreateShaderModule(vk.device, &shader, NULL, &queue->shader),
      "load the kernels"));
  VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges =
          &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                 BQRT_PUSH_CONSTANTS * sizeof(int64_t)}};
  return requireSuccess(
      vk.CreatePipelineLayout(vk.device, &layout, NULL, &queue->layout),
      "create a pipeline layout");
}

BQRTStatus createQueue(int device, Queue **result) {
  Queue *queue = *result =
      calloc(1, sizeof *queue +
                    (size_t)bqrt_gpu_program.numKernels * sizeof(VkPipeline));
  if (!queue)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a context");
  TRY(createCommands(queue));
  TRY(createBuffer(&queue->staging, kStagingBytes, /*isForHost=*/true));
  TRY(requireSuccess(vk.MapMemory(vk.device, queue->staging.memory, 0,
                                  VK_WHOLE_SIZE, 0, (void **)&queue->staged),
                     "map memory"));
  return bqrt_gpu_program.numKernels > 0 ? createShader(queue) : BQRT_OK;
}

void destroyQueue(Queue *queue) {
  if (!queue)
    return;
  for (int64_t index = 0; index < bqrt_gpu_program.numKernels; ++index)
    vk.DestroyPipeline(vk.device, queue->pipelines[index], NULL);
  vk.DestroyPipelineLayout(vk.device, queue->layout, NULL);
  vk.DestroyShaderModule(vk.device, queue->shader, NULL);
  vk.DestroyFence(vk.device, queue->fence, NULL);
  vk.DestroyCommandPool(vk.device, queue->pool, NULL);
  destroyBuffer(&queue->staging);
  free(queue);
}

BQRTStatus setStream(Queue *queue, void *stream) {
  return setError(BQRT_INVALID_ARGUMENT, "Vulkan has no streams");
}

BQRTStatus enterQueue(Queue *queue, bool *isRecording) {
  *isRecording = false;
  return BQRT_OK;
}

void leaveQueue(Queue *queue) {}

//===----------------------------------------------------------------------===//
// Commands
//===----------------------------------------------------------------------===//

static BQRTStatus startCommand(Queue *queue) {
  if (queue->isRecording)
    return BQRT_OK;
  VkCommandBufferBeginInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  TRY(requireSuccess(vk.ResetCommandPool(vk.device, queue->pool, 0),
                     "reset its commands"));
  TRY(requireSuccess(vk.BeginCommandBuffer(queue->commands, &info),
                     "record commands"));
  queue->isRecording = true;
  return BQRT_OK;
}

static void endCommand(Queue *queue) {
  VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  VkAccessFlags writes =
      VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  VkMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = writes,
      .dstAccessMask = writes | VK_ACCESS_SHADER_READ_BIT |
                       VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT};
  vk.CmdPipelineBarrier(queue->commands, stages,
                        stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                        NULL, 0, NULL);
}

BQRTStatus finishQueue(Queue *queue) {
  if (!queue->isRecording)
    return BQRT_OK;
  queue->isRecording = false;
  queue->stagedBytes = 0;
  TRY(requireSuccess(vk.EndCommandBuffer(queue->commands), "record commands"));
  TRY(submit(queue->commands, queue->fence));
  TRY(requireSuccess(
      vk.WaitForFences(vk.device, 1, &queue->fence, VK_TRUE, UINT64_MAX),
      "finish its work"));
  return requireSuccess(vk.ResetFences(vk.device, 1, &queue->fence),
                        "reset a fence");
}

static BQRTStatus compile(Queue *queue, const Launch *launch) {
  const char *name = bqrt_gpu_program.kernels[launch->kernel].name;
  const VkPhysicalDeviceLimits *limits = &vk.properties.limits;
  if (launch->threads > limits->maxComputeWorkGroupSize[0] ||
      launch->threads > limits->maxComputeWorkGroupInvocations)
    return setError(
        BQRT_NO_DEVICE,
        "the kernel '%s' has more threads than the device '%s' allows", name,
        vk.properties.deviceName);
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = queue->shader,
                .pName = name},
      .layout = queue->layout};
  return requireSuccess(
      vk.CreateComputePipelines(vk.device, VK_NULL_HANDLE, 1, &info, NULL,
                                &queue->pipelines[launch->kernel]),
      "compile a kernel");
}

BQRTStatus launchKernel(Queue *queue, const Launch *launch) {
  if (!queue->pipelines[launch->kernel])
    TRY(compile(queue, launch));
  TRY(startCommand(queue));
  vk.CmdBindPipeline(queue->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                     queue->pipelines[launch->kernel]);
  int64_t constants[BQRT_PUSH_CONSTANTS] = {0};
  memcpy(constants + 1, launch->arguments,
         (size_t)launch->count * sizeof *constants);
  int64_t most = vk.properties.limits.maxComputeWorkGroupCount[0];
  for (; constants[0] < launch->groups; constants[0] += most) {
    int64_t left = launch->groups - constants[0];
    vk.CmdPushConstants(queue->commands, queue->layout,
                        VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                        constants);
    vk.CmdDispatch(queue->commands, (uint32_t)(left < most ? left : most), 1,
                   1);
  }
  endCommand(queue);
  return BQRT_OK;
}

/// Takes up to `bytes` of the staging buffer, and starts a command.
static BQRTStatus stage(Queue *queue, size_t bytes, VkDeviceSize *offset,
                        VkDeviceSize *size) {
  *size = bytes < kStagingBytes ? bytes : kStagingBytes;
  if (queue->stagedBytes + *size > kStagingBytes)
    TRY(finishQueue(queue));
  TRY(startCommand(queue));
  *offset = queue->stagedBytes;
  queue->stagedBytes += *size;
  return BQRT_OK;
}

BQRTStatus writeToDevice(Queue *queue, Address target, const void *source,
                         size_t bytes) {
  VkBufferCopy copy;
  for (size_t done = 0; done < bytes; done += copy.size) {
    TRY(stage(queue, bytes - done, &copy.srcOffset, &copy.size));
    memcpy(queue->staged + copy.srcOffset, (const char *)source + done,
           copy.size);
    VkBuffer buffer = findBuffer(target + done, &copy.dstOffset);
    vk.CmdCopyBuffer(queue->commands, queue->staging.buffer, buffer, 1, &copy);
    endCommand(queue);
  }
  return BQRT_OK;
}

BQRTStatus readFromDevice(Queue *queue, void *target, Address source,
                          size_t bytes) {
  VkBufferCopy copy;
  for (size_t done = 0; done < bytes; done += copy.size) {
    TRY(stage(queue, bytes - done, &copy.dstOffset, &copy.size));
    VkBuffer buffer = findBuffer(source + done, &copy.srcOffset);
    vk.CmdCopyBuffer(queue->commands, buffer, queue->staging.buffer, 1, &copy);
    endCommand(queue);
    TRY(finishQueue(queue));
    memcpy((char *)target + done, queue->staged + copy.dstOffset, copy.size);
  }
  return BQRT_OK;
}

BQRTStatus copyRows(Queue *queue, Rows target, Rows source, size_t bytes,
                    size_t count) {
  TRY(startCommand(queue));
  VkBufferCopy copy = {.size = bytes};
  VkBuffer from = findBuffer(source.first, &copy.srcOffset);
  VkBuffer to = findBuffer(target.first, &copy.dstOffset);
  for (size_t row = 0; row < count; ++row) {
    vk.CmdCopyBuffer(queue->commands, from, to, 1, &copy);
    copy.srcOffset += source.pitch;
    copy.dstOffset += target.pitch;
  }
  endCommand(queue);
  return BQRT_OK;
}

BQRTStatus zeroBytes(Queue *queue, Address target, size_t bytes) {
  TRY(startCommand(queue));
  VkDeviceSize offset;
  VkBuffer buffer = findBuffer(target, &offset);
  vk.CmdFillBuffer(queue->commands, buffer, offset, bytes, 0);
  endCommand(queue);
  return BQRT_OK;
}
